"""An embryo that is being watched: its model, its present frame and its history."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, ROTATION
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import new_model
from embryosim.models import Tracks
from embryosim.models.guidance.reference import RealFrame
from embryosim.models.rules.neighbours import lengths

_SHOWN = ("track_id", "parent_track_id", "position", "radius", "rotation", "video_id", "density")
_CYCLE = ("cycle_length", "cycle_state")


@dataclass(frozen=True)
class Moment:
    """One frame, which other threads may draw while the model moves on."""

    t: int
    source_time: float
    nuclei: dict[str, np.ndarray]
    """The model's columns, and each nucleus's `founder` and where that began, its `origin`."""
    real: RealFrame
    source_index: int
    """Among the guide's `times`, of the last source frame so far."""
    source_positions: np.ndarray
    """Where the nuclei of `real` were in that frame."""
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
    def __init__(self, config: Config, tracks: Tracks) -> None:
        self.model = new_model(config, tracks)
        self.history: list[tuple[float, ...]] = []
        """For each frame: t, nuclei, divisions and exits so far, speed and real speed."""
        self._lock = Lock()
        self._founders: dict[int, int] = {}
        self._origins = np.empty((0, 3))
        self.moment = self._capture()
        self._record(np.nan, np.nan)

    @property
    def running(self) -> bool:
        return self.model.running and self.moment.t < self.model.frames[-1]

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
            velocities = steps / (now.source_time - before.source_time)
            self._record(_median_length(velocities), _median_length(before.real.velocities))
            self.moment = now

    def _record(self, speed: float, real_speed: float) -> None:
        model = self.model
        counts = model.nucleus_count, model.divisions, model.exits
        self.history.append((model.t, *counts, speed, real_speed))

    def _capture(self) -> Moment:
        model = self.model
        nuclei = {name: model.columns[name].copy() for name in (*_SHOWN, *_CYCLE)}
        nuclei["founder"] = self._trace(nuclei)
        nuclei["origin"] = self._origins[nuclei["founder"]]
        reference = model.learned.reference
        index = int(reference.times.searchsorted(model.source_time, "right")) - 1
        return Moment(
            t=model.t,
            source_time=model.source_time,
            nuclei=nuclei,
            real=reference.at(model.source_time),
            source_index=index,
            source_positions=reference.at(reference.times[index]).positions,
            real_radius=model.mean_radius,
            typical_cycle=sum(model.cycle_range) / 2,
        )

    def _trace(self, nuclei: dict[str, np.ndarray]) -> np.ndarray:
        """Return each nucleus's founder as a row of `_origins`; one without a mother is new."""
        known, ids = self._founders, nuclei["track_id"].tolist()
        founders = np.array([known.get(track, -1) for track in ids], int)
        new = np.flatnonzero(founders < 0)
        founders[new] = [
            known.get(mother, -1) for mother in nuclei["parent_track_id"][new].tolist()
        ]
        first = np.flatnonzero(founders < 0)
        founders[first] = len(self._origins) + np.arange(len(first))
        self._origins = np.concatenate([self._origins, nuclei["position"][first]])
        known.update((ids[row], int(founders[row])) for row in new.tolist())
        return founders


def _median_length(vectors: np.ndarray) -> float:
    return float(np.median(lengths(vectors))) if len(vectors) else np.nan
