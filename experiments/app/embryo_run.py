"""An embryo that is being watched: its model, its present frame, its history and its ablations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from threading import Lock

import numpy as np
import pandas as pd

from embryosim.agents.nucleus import Nucleus
from embryosim.agents.table import POSITION, ROTATION
from embryosim.experiments.config.settings import Config
from embryosim.models import EmbryoModel, Tracks
from embryosim.models.guidance.reference import RealFrame
from embryosim.models.rules.neighbours import lengths

Ablations = tuple[tuple[int, frozenset[int]], ...]
"""The frame and the track ids of each ablation, in their order."""

_SHOWN = ("track_id", "parent_track_id", "position", "radius", "rotation", "video_id", "density")
_CYCLE = ("cycle_length", "cycle_state")


@dataclass(frozen=True)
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
    real_rows: np.ndarray
    """The row of each real nucleus among the points of the reference tracks."""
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
        self._config, self._tracks, self._agent_class = config, tracks, agent_class
        self.model = self._new_model()
        config.kept_frames(self.model.frames)
        self.ablations: Ablations = ()
        self.history: list[dict[str, float]] = []
        """For each frame: `t`, `nuclei`, the events so far, and speeds in µm an output frame."""
        self._lock = Lock()
        self._mothers: dict[int, int] = {}
        self._founders: dict[int, int] = {}
        self._followed: set[int] = set()
        self._origins = np.empty((0, 3))
        self.moment = self._capture()
        self._record(np.nan, np.nan)

    @property
    def running(self) -> bool:
        return self.model.running and self.moment.t < self.model.frames[-1]

    @property
    def perturbed(self) -> bool:
        """Whether the embryo differs from the one that its config describes."""
        return bool(self.ablations) or self._agent_class is not Nucleus

    def step(self) -> None:
        with self._lock:
            if not self.running:
                return
            before = self.moment
            try:
                self.model.step()
            except Exception:
                self.model.running = False  # it is half way through a frame
                raise
            now = self._capture()
            _, earlier, later = np.intersect1d(
                before.nuclei["track_id"], now.nuclei["track_id"], True, return_indices=True
            )
            steps = now.nuclei["position"][later] - before.nuclei["position"][earlier]
            real_steps = before.real.velocities * (now.source_time - before.source_time)
            self._record(_median_length(steps), _median_length(real_steps))
            self.moment = now

    def ablate(self, track_ids: Iterable[int]) -> None:
        """Remove these nuclei, or their descendants if they have divided since they were drawn."""
        with self._lock:
            alive = self._with_descendants(track_ids) & {*self.model.columns["track_id"].tolist()}
            if alive:
                _remove(self.model, alive)
                self.ablations += ((self.model.t, frozenset(alive)),)
                self.history[-1]["nuclei"] = self.model.nucleus_count
                self.moment = self._capture()

    def follow(self, track_ids: Iterable[int] | None) -> None:
        """Mark these nuclei and all their descendants too; with None, mark none any more."""
        with self._lock:
            self._followed = (
                set() if track_ids is None else self._followed | self._with_descendants(track_ids)
            )
            self.moment = self._capture()

    def without_last_ablation(self) -> "EmbryoRun":
        """Return the run as it would be in this frame without its last ablation."""
        run = EmbryoRun(self._config, self._tracks, self._agent_class)
        for t, track_ids in (*self.ablations[:-1], (self.moment.t, frozenset())):
            while run.running and run.moment.t < t:
                run.step()
            run.ablate(track_ids)
        run.follow(self._followed)
        return run

    def rerun(self, ablations: Ablations) -> Iterator[EmbryoModel]:
        """Run the embryo anew with `ablations`, and yield its model in each frame."""
        model = self._new_model()
        for t in model.frames:
            yield model
            for track_ids in (ids for frame, ids in ablations if frame == t):
                _remove(model, track_ids)
            model.step()

    def _new_model(self) -> EmbryoModel:
        seed, settings = self._config.seed, dict(self._config.embryo)
        return EmbryoModel(
            self._tracks, random_seed=seed, agent_class=self._agent_class, **settings
        )

    def _with_descendants(self, track_ids: Iterable[int]) -> set[int]:
        family = set(track_ids)
        for daughter, mother in self._mothers.items():  # in the order of their births
            if mother in family:
                family.add(daughter)
        return family

    def _record(self, speed: float, real_speed: float) -> None:
        model = self.model
        counts = {name: getattr(model, name) for name in ("t", "divisions", "entries", "exits")}
        speeds = {"speed": speed, "real_speed": real_speed}
        self.history.append({"nuclei": model.nucleus_count, **counts, **speeds})

    def _capture(self) -> Moment:
        model, reference = self.model, self.model.learned.reference
        nuclei = {name: model.columns[name].copy() for name in (*_SHOWN, *_CYCLE)}
        nuclei["founder"] = self._trace(nuclei)
        nuclei["origin"] = self._origins[nuclei["founder"]]
        index = int(reference.times.searchsorted(model.source_time, "right")) - 1
        # A frame of the reference and its rows hold the same points, in orders of their own.
        orders = reference.positions(index), reference.at(reference.times[index]).positions
        listed, shown = (
            np.argsort(z + 2**0.5 * y + np.pi * x) for z, y, x in map(np.transpose, orders)
        )
        real_rows = np.empty_like(listed)
        real_rows[shown] = reference.rows(index)[listed]
        return Moment(
            t=model.t,
            source_time=model.source_time,
            nuclei=nuclei,
            own={name: model.columns[name].copy() for name in model.columns.own},
            followed=np.isin(nuclei["track_id"], list(self._followed)),
            real=reference.at(model.source_time),
            real_rows=real_rows,
            real_radius=model.mean_radius,
            typical_cycle=sum(model.cycle_range) / 2,
        )

    def _trace(self, nuclei: dict[str, np.ndarray]) -> np.ndarray:
        """Return each nucleus's founder as a row of `_origins`; one without a mother is new."""
        known, ids = self._founders, nuclei["track_id"]
        founders = np.array([known.get(track, -1) for track in ids.tolist()], int)
        new = np.flatnonzero(founders < 0)
        mothers = dict(zip(ids[new].tolist(), nuclei["parent_track_id"][new].tolist(), strict=True))
        founders[new] = [known.get(mother, -1) for mother in mothers.values()]
        first = np.flatnonzero(founders < 0)
        founders[first] = len(self._origins) + np.arange(len(first))
        self._origins = np.concatenate([self._origins, nuclei["position"][first]])
        known.update(zip(mothers, founders[new].tolist(), strict=True))
        self._mothers |= mothers
        self._followed |= {track for track, mother in mothers.items() if mother in self._followed}
        return founders


def _remove(model: EmbryoModel, track_ids: Iterable[int]) -> None:
    for agent in model.columns.agents[np.isin(model.columns["track_id"], list(track_ids))]:
        agent.remove()


def _median_length(vectors: np.ndarray) -> float:
    return float(np.median(lengths(vectors))) if len(vectors) else np.nan
