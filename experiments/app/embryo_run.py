"""An embryo that is being watched: its model, its present frame, its history and its ablations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from threading import Lock

import numpy as np
import pandas as pd

from embryosim.agents.nucleus import Nucleus
from embryosim.agents.table import POSITION, ROTATION
from embryosim.experiments.app.lineages import RealLineages, SimulatedLineages
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import new_model
from embryosim.models import EmbryoModel, Tracks
from embryosim.models.guidance.reference import RealFrame
from embryosim.models.rules.neighbours import lengths

Ablations = tuple[tuple[int, frozenset[int]], ...]
"""The frame and the track ids of each ablation, in their order."""

_SHOWN = ("track_id", "parent_track_id", "position", "radius", "rotation", "video_id", "density")
_CYCLE = ("cycle_length", "cycle_state")
EVENTS = ("divisions", "exits", "entries")
_HISTORY = np.dtype([(name, float) for name in ("t", "nuclei", *EVENTS, "speed", "real_speed")])


@dataclass(frozen=True, eq=False)
class Moment:
    """One frame, which other threads may draw while the model moves on."""

    t: int
    source_time: float
    nuclei: dict[str, np.ndarray]
    """The model's columns, and each nucleus's `founder` and where that began, its `origin`."""
    own: dict[str, np.ndarray]
    """The columns of the user's class."""
    followed: np.ndarray
    """Whether each nucleus belongs to a lineage that is followed."""
    real: RealFrame
    real_radius: float
    typical_cycle: float

    def table(self) -> pd.DataFrame:
        """Return a nuclei table of this frame alone."""
        nuclei = self.nuclei
        columns = {name: nuclei[name] for name in ("track_id", "radius", "video_id")}
        columns |= {name: nuclei[name].round().clip(1).astype(int) for name in _CYCLE}
        columns |= dict(zip(POSITION, nuclei["position"].T, strict=True))
        columns |= dict(zip(ROTATION, nuclei["rotation"].T, strict=True))
        return pd.DataFrame(columns).assign(t=self.t, parent_track_id=0)


class EmbryoRun:
    def __init__(
        self, config: Config, tracks: Tracks, agent_class: type[Nucleus] = Nucleus
    ) -> None:
        self.anew = partial(EmbryoRun, config, tracks, agent_class)
        self._new_model = partial(new_model, config, tracks, agent_class)
        self.tracks, self.model, self._lock = tracks, self._new_model(), Lock()
        self.lineages = SimulatedLineages()
        self.real_lineages = RealLineages(self.model.learned.reference)
        self.ablations: Ablations = ()
        self.history = np.full(self.model.frame_count, np.nan, _HISTORY)
        """For each frame: `t`, `nuclei`, the events so far, and speeds in µm an output frame."""
        self.moment = self._capture()

    @property
    def running(self) -> bool:
        return self.model.running and self.moment.t < self.model.frames[-1]

    @property
    def perturbed(self) -> bool:
        """Whether the embryo differs from the one that its config describes."""
        return bool(self.ablations) or self.model.agent_class is not Nucleus

    def step(self) -> None:
        with self._lock:
            if not self.running:
                return
            try:
                self.model.step()
            except Exception:
                self.model.running = False  # it is half way through a frame
                raise
            now = self._capture()
            record = self.history[now.t - self.model.frames.start]
            record["speed"], record["real_speed"] = self._speeds(self.moment, now)
            self.moment = now

    def ablate(self, track_ids: Iterable[int]) -> None:
        """Remove these nuclei, or their descendants if they have divided since they were drawn."""
        with self._lock:
            family = self.lineages.with_descendants(track_ids)
            if alive := family.intersection(self.model.columns["track_id"].tolist()):
                _remove(self.model, alive)
                self.ablations += ((self.model.t, frozenset(alive)),)
                self.moment = self._capture()

    def follow(self, track_ids: Iterable[int]) -> None:
        """Mark these nuclei and all their descendants too."""
        with self._lock:
            self.lineages.followed |= self.lineages.with_descendants(track_ids)
            self.moment = self._capture()

    def follow_none(self) -> None:
        self.lineages.followed, self.real_lineages.followed[:] = set(), False
        self.follow(())

    def without_last_ablation(self) -> "EmbryoRun":
        """Return the run as it would be in this frame without its last ablation."""
        run = self.anew()
        for t, track_ids in (*self.ablations[:-1], (self.moment.t, frozenset())):
            while run.running and run.moment.t < t:
                run.step()
            run.ablate(track_ids)
        run.follow(self.lineages.followed)
        run.real_lineages.followed = self.real_lineages.followed
        return run

    def rerun(self, ablations: Ablations) -> Iterator[EmbryoModel]:
        """Run the embryo anew with `ablations`, and yield its model in each frame."""
        model = self._new_model()
        for t in model.frames:
            yield model
            for track_ids in (ids for frame, ids in ablations if frame == t):
                _remove(model, track_ids)
            model.step()

    def _capture(self) -> Moment:
        """Return the model's present frame, and enter its counts into the history."""
        model = self.model
        record = self.history[model.t - model.frames.start]
        record["nuclei"] = model.nucleus_count
        for name in ("t", *EVENTS):
            record[name] = getattr(model, name)
        nuclei = {name: model.columns[name].copy() for name in (*_SHOWN, *_CYCLE)}
        ids = nuclei["track_id"]
        founders = self.lineages.founders(ids, nuclei["parent_track_id"], nuclei["position"])
        return Moment(
            t=model.t,
            source_time=model.source_time,
            nuclei=nuclei | {"founder": founders, "origin": self.lineages.origins[founders]},
            own={name: model.columns[name].copy() for name in model.columns.own},
            followed=np.isin(ids, list(self.lineages.followed)),
            real=model.learned.reference.at(model.source_time),
            real_radius=model.mean_radius,
            typical_cycle=sum(model.cycle_range) / 2,
        )

    def _speeds(self, before: Moment, now: Moment) -> list[float]:
        """Return the median step of the simulated and of the real nuclei between two frames."""
        tracks = self.real_lineages.tracks
        own = _steps(
            *((each.nuclei["track_id"], each.nuclei["position"]) for each in (before, now))
        )
        real = _steps(*((tracks[each.real.rows], each.real.positions) for each in (before, now)))
        if not len(real):  # points without links have only an estimated flow
            real = before.real.velocities * (now.source_time - before.source_time)
        return [np.median(lengths(steps)) if len(steps) else np.nan for steps in (own, real)]


def _steps(before: tuple[np.ndarray, ...], now: tuple[np.ndarray, ...]) -> np.ndarray:
    """Return how the nuclei moved that are in both frames, each given as ids and positions."""
    _, earlier, later = np.intersect1d(before[0], now[0], assume_unique=True, return_indices=True)
    return now[1][later] - before[1][earlier]


def _remove(model: EmbryoModel, track_ids: Iterable[int]) -> None:
    for agent in model.columns.agents[np.isin(model.columns["track_id"], list(track_ids))]:
        agent.remove()
