"""The simulated embryo beside the real one."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from embryosim.experiments.app.colours import COLOURINGS
from embryosim.experiments.app.config_forms import presets, setting
from embryosim.experiments.app.displays import line, plots
from embryosim.experiments.app.embryo_run import EVENTS, EmbryoRun
from embryosim.experiments.app.parts.buttons import Action, Buttons
from embryosim.experiments.app.parts.form import Control, Options, listed, must, stops
from embryosim.experiments.app.parts.part import Box, Part, State
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.models.rules.neighbours import lengths

SETTINGS = [
    presets("rules"),
    setting("mode", "Mode"),
    setting("fraction", "Fraction", slider=stops(0.05, 2, 0.05)),
    setting("frame_rate", "Frame rate", slider=stops(0.25, 4, 0.25)),
    setting("flow_weight", "Flow", slider=stops(0, 2, 0.05)),
    setting("share_weight", "Pull to share", slider=stops(0, 1, 0.05)),
    setting("division_rule", "Division rule"),
    setting("embryo.radius", "Radius, µm"),
    setting("seed", "Seed"),
]
_REACH = Control(
    "reach",
    "Within, µm",
    value=0,
    help="A click also takes the nuclei whose centres lie within this distance.",
    check=must(lambda distance: distance >= 0, "A distance cannot be negative"),
)
_UNFOLLOWED_SIZE, _UNFOLLOWED_LIGHT = 0.45, 0.4


class Clouds(Part):
    """The two embryos. `clicked` gets a `cloud`, a nucleus's `id` and its centred `position`."""

    def __init__(self, clicked: Callable[..., None]) -> None:
        super().__init__("embryos")
        self._clicked = clicked

    def answer(self, message: State, pieces: list[bytes]) -> None:
        self._clicked(message["cloud"], message["id"], message["position"])


class EmbryoTab(Tab):
    name = "Embryo"

    def build(self) -> None:
        self.view, self._notes, self._plots = Clouds(self._click), Part("report"), Part("plots")
        self._tools = Options(self.notice, self._controls)
        settings = Box("es-card", self.forms.form(*SETTINGS))
        self.sidebar = [self.forms.tracks, Box("es-notes", self._notes), settings]
        self.main = [Box("es-toolbar", self._tools, Buttons(self._actions)), self.view, self._plots]

    @property
    def run(self) -> EmbryoRun:
        return self.experiment.scene.run

    def draw(self) -> None:
        _, run, palette, _ = self.experiment.scene
        moment, model, name = run.moment, run.model, self.experiment.tracks_name
        nuclei, real = moment.nuclei, moment.real
        colours = palette.colours(moment, self._tools["colouring"])
        title = "Replayed" if self._is_replay else "Simulated"
        title += f": {model.agent_class.__name__}" * (model.agent_class.__name__ != "Nucleus")
        balls = _balls(nuclei["position"] - palette.centre, nuclei["radius"])
        own = _cloud(title, nuclei["track_id"], balls, colours.simulated, moment.followed)
        if ablated := sum(len(ids) for _, ids in run.ablations):
            own["title"] += f" · {ablated:,} ablated"
        balls = _balls(real.positions - palette.centre, moment.real_radius)
        marked = palette.as_replayed(moment, moment.followed, run.real_lineages.followed[real.rows])
        self.view.show(
            clouds=[own, _cloud(f"Real: {name}", real.rows, balls, colours.real, marked)],
            reach=palette.reach + float(model.learned.radius.max()),
            unit="µm" if run.tracks.calibrated else "µm (assumed)",
            subject=f"{name} {palette.reach}",
            caption=f"Frame {moment.t} of {model.frames[-1]}",
            legend=colours.legend,
        )
        self._plots.show(**history_plots(run))
        self._notes.show(items=[self.notice.words(note) for note in model.tracks.notes])

    @property
    def _is_replay(self) -> bool:
        return self.run.model.mode == "replay"

    def _click(self, is_real: int, number: int, position: list[float]) -> None:
        """Ablate or follow the nucleus with this id, or in the real cloud, with this row."""
        _, run, palette, _ = self.experiment.scene
        nuclei, real = run.moment.nuclei, run.moment.real
        centre, reach = palette.centre + position, self._tools["reach"] + 1e-3
        near = nuclei["track_id"][lengths(nuclei["position"] - centre) < reach].tolist()
        near += [] if is_real else [number]
        if self._tools["click"] == "ablate" and not self._is_replay:
            if is_real:
                raise ValueError("The real embryo cannot be changed; click the simulated one")
            run.ablate(near)
        elif is_real and not self._is_replay:
            rows = real.rows[lengths(real.positions - centre) < reach]
            run.real_lineages.follow(np.append(rows, number))
        else:
            run.follow(near)

    def _controls(self) -> list[Control]:
        colourings = listed([*COLOURINGS, *self.run.model.columns.own])
        clicks, inert = (
            ["follow", "ablate"],
            "follow (a replay cannot be changed)" * self._is_replay,
        )
        return [
            Control("colouring", "Colour by", "choice", COLOURINGS[0], choices=colourings),
            Control("click", "Click to", "choice", clicks[0], choices=listed(clicks), inert=inert),
            _REACH,
        ]

    def _actions(self) -> list[Action]:
        run, moment = self.run, self.run.moment
        followed = moment.nuclei["track_id"][moment.followed].tolist()
        is_following = bool(followed or run.real_lineages.followed.any())
        can_ablate = bool(followed) and not self._is_replay
        return [
            Action("Follow none", run.follow_none, is_following),
            Action("Ablate the followed", lambda: run.ablate(followed), can_ablate),
            Action("Undo ablation", self._undo, bool(run.ablations)),
        ]

    def _undo(self) -> None:
        self.experiment.replace_run(self.run.without_last_ablation())


def history_plots(run: EmbryoRun) -> State:
    model, past = run.model, run.history
    reference, fraction, t = model.learned.reference, model.learned.fraction, past["t"]
    # Between two source frames, the nuclei of the earlier one are drawn.
    real_counts = reference.counts[reference.times.searchsorted(model.source_times, "right") - 1]
    real = "real" if fraction == 1 else f"real × {fraction:.3g}"
    charts = {
        "Nuclei": [
            line("simulated", t, past["nuclei"]),
            line(real, model.frames, fraction * real_counts, wide=True),
        ],
        "Events so far": [line(name, t, past[name]) for name in EVENTS],
        "Speed, µm a frame": [
            line("simulated", t, past["speed"]),
            line("real", t, past["real_speed"], wide=True),
        ],
    }
    return plots("frame", model.frames, charts)


def _balls(positions: np.ndarray, radii: ArrayLike) -> np.ndarray:
    balls = np.empty((len(positions), 4), "<f4")
    balls[:, :3], balls[:, 3] = positions, radii
    return balls


def _cloud(
    title: str, ids: np.ndarray, balls: np.ndarray, rgb: np.ndarray, followed: np.ndarray
) -> State:
    """Return a cloud as bytes. Beside lineages that are followed, the others are small and dim."""
    title += f" · {len(ids):,} nuclei"
    if followed.any():
        title += f" · {followed.sum():,} followed"
        balls[~followed, 3] *= _UNFOLLOWED_SIZE
        rgb = np.where(followed[:, None], rgb / rgb.max(axis=1)[:, None], _UNFOLLOWED_LIGHT * rgb)
    arrays = {"ids": ids.astype("<f8"), "balls": balls, "colours": np.rint(255 * rgb).astype("u1")}
    return {"title": title} | {name: array.tobytes() for name, array in arrays.items()}
