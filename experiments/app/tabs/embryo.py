"""The simulated embryo beside the real one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.experiments.app.colours import COLOURINGS, Palette
from embryosim.experiments.app.displays import line, plots
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.app.experiment import Experiment, presets, setting
from embryosim.experiments.app.parts.buttons import Action, Buttons
from embryosim.experiments.app.parts.form import Control, listed, stops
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
_UNFOLLOWED_SIZE, _UNFOLLOWED_LIGHT = 0.45, 0.4


class Clouds(Part):
    """The two embryos. `clicked` gets a cloud's number, a nucleus's id and its centred position."""

    def __init__(self, clicked: Callable[[int, int, list[float]], None]) -> None:
        super().__init__("embryos")
        self._clicked = clicked

    def answer(self, message: State, pieces: list[bytes]) -> State:
        self._clicked(message["cloud"], message["id"], message["position"])
        return {}


class EmbryoTab(Tab):
    name = "Embryo"

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment, Clouds(self.click))
        self._notes, self._plots = Part("report"), Part("plots")
        self._real_followed: tuple[Palette, np.ndarray] | None = None
        tools = [self.form(self._tools, _checked), Buttons(self.notice, self._actions)]
        settings = Box("es-card", [experiment.form(SETTINGS)])
        self.sidebar = [experiment.tracks_box, Box("es-notes", [self._notes]), settings]
        self.main = [Box("es-toolbar", tools), self.view, self._plots]
        self._buttons = tools[1]

    @property
    def run(self) -> EmbryoRun:
        return self.experiment.scene.run

    def click(self, cloud: int, number: int, position: list[float]) -> None:
        """Ablate or follow the nucleus with this id, or in the real cloud, with this row."""
        *_, run, palette, _ = self.experiment.scene
        moment, centre, reach = run.moment, palette.centre + position, self.values["reach"]
        near = moment.nuclei["track_id"][lengths(moment.nuclei["position"] - centre) < reach + 1e-3]
        with self.notice.guard("Working"):
            if self._is_ablating and cloud:
                raise ValueError("The real embryo cannot be changed; click the simulated one")
            if self._is_ablating:
                run.ablate([number, *near.tolist()])
            elif not cloud or run.model.mode == "replay":
                run.follow([number] * (not cloud) + near.tolist())
            else:
                rows = moment.real_rows[lengths(moment.real.positions - centre) < reach]
                marked = palette.real_descendants(np.append(rows, number))
                self._real_followed = palette, marked | self._marked(palette)
        self.experiment.changed()

    def draw(self) -> None:
        _, tracks, run, palette, _ = self.experiment.scene
        moment, model = run.moment, run.model
        colours = palette.colours(moment, self.values["colouring"])
        real_followed = np.take(self._marked(palette), moment.real_rows, mode="clip")
        real_followed = palette.as_replayed(moment, moment.followed, real_followed)
        own = "Replayed" if model.mode == "replay" else "Simulated"
        own += f": {model.agent_class.__name__}" * (model.agent_class.__name__ != "Nucleus")
        nuclei = moment.nuclei
        simulated = _cloud(
            own,
            nuclei["track_id"],
            _balls(nuclei["position"] - palette.centre, nuclei["radius"]),
            colours.simulated,
            moment.followed,
        )
        if ablated := sum(len(ids) for _, ids in run.ablations):
            simulated["title"] += f" · {ablated:,} ablated"
        balls = _balls(moment.real.positions - palette.centre, moment.real_radius)
        name = f"Real: {self.experiment.tracks_name}"
        reach = palette.reach + float(model.learned.radius.max())
        self.view.show(
            {
                "clouds": [
                    simulated,
                    _cloud(name, moment.real_rows, balls, colours.real, real_followed),
                ],
                "reach": reach,
                "unit": "µm" if tracks.calibrated else "µm (assumed)",
                "subject": f"{self.experiment.tracks_name} {palette.reach}",
                "caption": f"Frame {moment.t} of {model.frames[-1]}",
                "legend": colours.legend,
            }
        )
        self._plots.show(history_plots(run))
        self._notes.show({"items": [self.notice.words(note) for note in model.tracks.notes]})
        self._buttons.update()

    @property
    def _is_ablating(self) -> bool:
        return self.values["click"] == "ablate" and self.run.model.mode != "replay"

    def _marked(self, palette: Palette) -> np.ndarray:
        """Tell which real points are followed. One value stands for all."""
        known = self._real_followed
        return known[1] if known and known[0] is palette else np.zeros(1, bool)

    def _tools(self) -> list[Control]:
        model = self.run.model
        colourings = listed([*COLOURINGS, *model.columns.own])
        inert = "follow (a replay cannot be changed)" * (model.mode == "replay")
        clicks = listed(["follow", "ablate"])
        reach = "A click also takes the nuclei whose centres lie within this distance."
        return [
            Control("colouring", "Colour by", "choice", COLOURINGS[0], choices=colourings),
            Control("click", "Click to", "choice", "follow", choices=clicks, inert=inert),
            Control("reach", "Within, µm", value=0, help=reach),
        ]

    def _actions(self) -> list[Action]:
        *_, run, palette, _ = self.experiment.scene
        following = bool(run.moment.followed.any())
        return [
            Action("Follow none", self._unfollow, following or bool(self._marked(palette).any())),
            Action("Ablate the followed", self._ablate, following and run.model.mode != "replay"),
            Action("Undo ablation", self._undo, bool(run.ablations)),
        ]

    def _unfollow(self) -> None:
        self.run.follow(None)
        self._real_followed = None
        self.experiment.changed()

    def _ablate(self) -> None:
        moment = self.run.moment
        self.run.ablate(moment.nuclei["track_id"][moment.followed].tolist())
        self.experiment.changed()

    def _undo(self) -> None:
        self.experiment.replace_run(self.run.without_last_ablation())
        self.experiment.changed()


def history_plots(run: EmbryoRun) -> State:
    model, past = run.model, pd.DataFrame(run.history[:])
    reference, fraction, t = model.learned.reference, model.learned.fraction, past["t"]
    # Between two source frames, the nuclei of the earlier one are drawn.
    real_counts = reference.counts[reference.times.searchsorted(model.source_times, "right") - 1]
    real = "real" if fraction == 1 else f"real × {fraction:.3g}"
    charts = {
        "Nuclei": [
            line("simulated", t, past["nuclei"]),
            line(real, model.frames, fraction * real_counts, wide=True),
        ],
        "Events so far": [line(name, t, past[name]) for name in ("divisions", "exits", "entries")],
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


def _checked(name: str, value: Any) -> Any:
    if name == "reach" and value < 0:
        raise ValueError("A distance cannot be negative")
    return value
