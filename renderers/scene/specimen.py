"""The specimen: the table's nuclei, with their looks, in an outline that may drift."""

from copy import copy

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import check_limit
from embryosim.agents.table import COLUMNS, POSITION, ROTATION, check_columns
from embryosim.renderers.randomness import key
from embryosim.renderers.scene.bodies import BODY, place
from embryosim.renderers.scene.outline import Outline
from embryosim.renderers.scene.packing import MOST_SWELLING, cell_walls
from embryosim.renderers.scene.stage import next_steps
from embryosim.renderers.scene.traits import inherited_traits
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import SpecimenSettings
from embryosim.renderers.videos.cycle import Rows, cycle_phase
from embryosim.renderers.videos.library import NucleusLibrary

MAX_RENDERED_FRAMES = 100_000
DRIFT = [f"drift_{axis}" for axis in POSITION]
_BRIGHTEST = 1e6
_SHAPED_BEYOND_THE_FIELD = 2.0
"""Nuclei further from the field than this many times their reach are not worth pressing."""
_NUCLEI_FOR_AN_OUTLINE, _MOST_FRAMES_AHEAD = 300, 200


class Specimen:
    """The nuclei of each frame. `table` is the nuclei table in the order of `t`, with `frame_rate`
    frames for each of the source."""

    def __init__(
        self, table: pd.DataFrame, settings: SpecimenSettings, seed: int, frame_rate: float = 1.0
    ) -> None:
        check_columns(table, *COLUMNS)
        if table.empty:
            raise ValueError("There is no nucleus to render")
        if not (table["radius"] > 0).all():
            raise ValueError(f"Every radius must be positive, but one is {table['radius'].min()}")
        self.table = table.sort_values("t", kind="stable", ignore_index=True)
        self.settings, self.seed = settings, seed
        self.t = self.table["t"].to_numpy()
        self.frames = range(self.t[0], self.t[-1] + 1)
        check_limit(len(self.frames), MAX_RENDERED_FRAMES, "frames to render")
        self._tracks, self._traits = inherited_traits(self.table, settings, seed)
        self.draws_brightness = "brightness" not in self.table
        if self.draws_brightness:
            self.table["brightness"] = self._traits["brightness"][self._tracks]
        brightness = pd.to_numeric(self.table["brightness"], errors="coerce")
        if not brightness.between(0, _BRIGHTEST).all():
            raise ValueError(f"The column brightness must hold numbers from 0 to {_BRIGHTEST:g}")
        self.drift = np.outer(np.arange(len(self.frames)), settings.drift)
        rng = np.random.default_rng(key(seed, "jitter"))
        self.drift += rng.normal(size=self.drift.shape) * settings.jitter
        if set(DRIFT) <= set(table) and not self.drift.any():  # as when it was rendered before
            self.drift[self.t - self.t[0]] = np.nan_to_num(self.table[DRIFT].to_numpy(float))
        self.table = self.table.drop(columns=DRIFT, errors="ignore")
        self.planar = bool(np.ptp(self.table["z"].to_numpy()) == 0)
        self.drift[:, 0] *= not self.planar
        state, length = self.table[["cycle_state", "cycle_length"]].to_numpy().T
        has_clock = settings.mitosis_clock == "own"
        stages = np.multiply(settings.mitosis_frames, frame_rate) if has_clock else None
        self.nuclei = {
            "position": self.table[POSITION].to_numpy(float) + self.drift[self.t - self.t[0]],
            "rotation": self.table[ROTATION].to_numpy(np.float32),
            "radius": self.table["radius"].to_numpy(np.float32),
            "video": self.table["video_id"].to_numpy() - 1,
            "phase": cycle_phase(state, length, stages),
            "brightness": self.table["brightness"].to_numpy(np.float32),
        }
        self.small_radius = float(np.quantile(self.nuclei["radius"], 0.1))
        if settings.dying_frames and "fate" in self.table:
            self.nuclei["dying"] = self._dying(settings.dying_frames * frame_rate)

    def later(self, lags: list[float]) -> list["Specimen"]:
        """Return the specimen as it is each of `lags` of a frame later: its nuclei have moved."""
        steps, specimens = next_steps(self.table) if any(lags) else 0, {0.0: self}
        for lag in set(lags) - {0}:
            moved = specimens[lag] = copy(self)
            moved.nuclei = self.nuclei | {"position": self.nuclei["position"] + lag * steps}
        return [specimens[lag] for lag in lags]

    def rows_in(self, first: int, stop: int) -> slice:
        """Return the table's rows of the frames from `first` up to `stop`."""
        return slice(*self.t.searchsorted([first, stop]).tolist())

    def select(self, rows: slice | np.ndarray) -> Rows:
        """Return the columns of `nuclei` for some rows, and the traits of their tracks."""
        tracks = self._tracks[rows]
        traits = {name: values[tracks] for name, values in self._traits.items()}
        return traits | {name: column[rows] for name, column in self.nuclei.items()}

    def bodies(
        self, rows: np.ndarray, view: View, library: NucleusLibrary, *, shaped: bool = True
    ) -> np.ndarray:
        """Return the bodies of some `rows` of one frame, `shaped` by the other nuclei or alone."""
        settings, bodies = self.settings, np.empty(len(rows), BODY)
        outside = view.distance_outside(self.nuclei["position"][rows])
        is_pressed = outside < _SHAPED_BEYOND_THE_FIELD * self.reaches(rows, library)
        is_pressed &= shaped and (settings.flatten_contacts or settings.tissue_aspect != 1)
        for part in filter(np.any, (is_pressed, ~is_pressed)):
            among, own = None, self.select(rows[part])
            if part is is_pressed:
                frame = self.rows_in(self.t[rows[0]], self.t[rows[0]] + 1)
                centres, radii = self.nuclei["position"][frame], self.nuclei["radius"][frame]
                among = cell_walls(centres, radii, rows[part] - frame.start), settings
            bodies[part] = place(own, view, library, photons=settings.photons, among=among)
        return bodies

    def reaches(self, rows: slice | np.ndarray, library: NucleusLibrary) -> np.ndarray:
        """Return a distance in µm from each nucleus's centre that its body does not pass."""
        settings, columns = self.settings, self.select(rows)
        reach = 1.3 * library.atlas.reaches.max() * MOST_SWELLING**settings.flatten_contacts
        if "axes" in columns:
            return reach * np.linalg.norm(columns["axes"], axis=(1, 2))
        reach *= library.aspects.max() * max(settings.tissue_aspect, 1 / settings.tissue_aspect)
        return reach * columns["elongation"] * columns["radius"]

    def outline(self, t: int) -> Outline:
        """Return the outline in frame `t`. While nuclei are too few to show it, those of the
        frames that follow count as well, as an egg keeps its shape through cleavage."""
        ahead = self.t.searchsorted(t + np.arange(_MOST_FRAMES_AHEAD))
        enough = np.flatnonzero(np.diff(ahead) >= _NUCLEI_FOR_AN_OUTLINE)
        rows = slice(min(ahead[0], len(self.t) - 1), ahead[enough[0] + 1 if len(enough) else -1])
        if rows.stop == rows.start:  # a long gap in the table
            rows = slice(rows.start, rows.start + 1)
        centres = self.undrifted(rows) + self.drift[t - self.frames.start]
        return Outline.around(centres, self.nuclei["radius"][rows], planar=self.planar)

    def undrifted(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return the positions of `rows` without the specimen's drift."""
        return self.nuclei["position"][rows] - self.drift[self.t[rows] - self.frames.start]

    def unbleached(self, t: int) -> float:
        """Return the fraction of the fluorescence that is left in frame `t`."""
        return (1 - self.settings.bleaching) ** (t - self.frames.start)

    def _dying(self, frames: float) -> np.ndarray:
        """Return a value that rises from 0 to 1 over the last `frames` of each track that dies."""
        last = np.zeros(self._tracks.max() + 1, np.int64)
        last[self._tracks] = self.t
        progress = (1 - (last[self._tracks] - self.t) / frames).clip(0)
        return (progress * (self.table["fate"] == "died").to_numpy(bool)).astype(np.float32)
