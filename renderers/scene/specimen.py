"""The specimen: the table's nuclei, with their brightness, and the debris and beads among them."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.support.guards import check_limit
from embryosim.agents.support.kernels import kernel
from embryosim.agents.table import COLUMNS, POSITION, ROTATION
from embryosim.renderers.randomness import key, keyed_draws
from embryosim.renderers.scene.bodies import Rows
from embryosim.renderers.scene.membranes import CELL_RADIUS
from embryosim.renderers.settings import SpecimenSettings
from embryosim.renderers.videos.cycle import cycle_phase

MAX_RENDERED_FRAMES = 100_000
DRIFT = [f"drift_{axis}" for axis in POSITION]
_BRIGHTEST = 1e6
_BEAD_BRIGHTNESS = 40.0


class Specimen:
    """All that glows in each frame. `table` is the nuclei table in the order of `t`."""

    def __init__(self, table: pd.DataFrame, settings: SpecimenSettings, seed: int) -> None:
        if missing := [name for name in COLUMNS if name not in table]:
            raise ValueError(f"The nuclei table lacks the columns {', '.join(missing)}")
        if table.empty:
            raise ValueError("There is no nucleus to render")
        if not (table["radius"] > 0).all():
            raise ValueError(f"Every radius must be positive, but one is {table['radius'].min()}")
        self.table = table.sort_values("t", kind="stable", ignore_index=True)
        self.settings, self.seed = settings, seed
        self.t = self.table["t"].to_numpy()
        self.frames = range(self.t[0], self.t[-1] + 1)
        check_limit(len(self.frames), MAX_RENDERED_FRAMES, "frames to render")
        if "brightness" not in self.table:
            self.table["brightness"] = inherited_brightness(self.table, settings, seed)
        brightness = pd.to_numeric(self.table["brightness"], errors="coerce")
        if not brightness.between(0, _BRIGHTEST).all():
            raise ValueError(f"The column brightness must hold numbers from 0 to {_BRIGHTEST:g}")
        self.drift = np.outer(np.arange(len(self.frames)), settings.drift)
        self.drift += self._rng("jitter").normal(size=self.drift.shape) * settings.jitter
        if set(DRIFT) <= set(table) and not self.drift.any():  # as when it was rendered before
            self.drift[self.t - self.t[0]] = np.nan_to_num(self.table[DRIFT].to_numpy(float))
        self.table = self.table.drop(columns=DRIFT, errors="ignore")
        self.planar = bool(np.ptp(self.table["z"].to_numpy()) == 0)
        self.drift[:, 0] *= not self.planar
        self.nuclei = {
            "position": self.table[POSITION].to_numpy(float) + self.drift[self.t - self.t[0]],
            "rotation": self.table[ROTATION].to_numpy(np.float32),
            "radius": self.table["radius"].to_numpy(np.float32),
            "video": self.table["video_id"].to_numpy() - 1,
            "phase": cycle_phase(*self.table[["cycle_state", "cycle_length"]].to_numpy().T),
            "brightness": self.table["brightness"].to_numpy(np.float32),
        }
        self.small_radius = float(np.quantile(self.nuclei["radius"], 0.1))
        self._debris, self._beads = self._scatter_debris(), self._scatter_beads()

    def rows_in(self, first: int, stop: int) -> slice:
        """Return the table's rows of the frames from `first` up to `stop`."""
        return slice(*self.t.searchsorted([first, stop]).tolist())

    def select(self, rows: slice | np.ndarray) -> Rows:
        return {name: column[rows] for name, column in self.nuclei.items()}

    def unbleached(self, t: int) -> float:
        """Return the share of the fluorescence that is left in frame `t`."""
        return (1 - self.settings.bleaching) ** (t - self.frames.start)

    def debris(self, t: int) -> Rows:
        """Return the specks of frame `t`, each swaying about its own place."""
        age, debris = t - self.frames.start, self._debris
        sway = np.sin(debris["rate"] * age + debris["rotation"]) * 2 * self.small_radius
        return debris | {"position": debris["position"] + sway + self.drift[age]}

    def beads(self, t: int, pixel: float) -> Rows:
        """Return the beads of frame `t`, a little smaller than two pixels of `pixel` µm across."""
        position = self._beads["position"] + self.drift[t - self.frames.start]
        return self._beads | {"position": position, "radius": np.full(len(position), 0.8 * pixel)}

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(key(self.seed, purpose))

    def _scatter_debris(self) -> dict[str, np.ndarray]:
        rng, count = self._rng("debris"), self.settings.debris
        near = self.table[POSITION].iloc[rng.integers(len(self.table), size=count)].to_numpy(float)
        return _random_looks(rng, count) | {
            "position": near + rng.normal(size=(count, 3)) * 3 * self.small_radius,
            "radius": rng.uniform(0.12, 0.4, count) * self.small_radius,
            "brightness": rng.lognormal(0.7, 0.5, count),
            "rate": rng.uniform(0.02, 0.2, (count, 3)),
        }

    def _scatter_beads(self) -> dict[str, np.ndarray]:
        rng, count = self._rng("beads"), self.settings.beads
        places = np.empty((0, 3))
        if count:
            embryo = self.table[POSITION].iloc[:: len(self.table) // 200_000 + 1].to_numpy(float)
            reach = self.small_radius * np.array([not self.planar, 1, 1])
            places = rng.uniform(
                embryo.min(axis=0) - reach, embryo.max(axis=0) + reach, (8 * count, 3)
            )
            clearance = CELL_RADIUS * self.nuclei["radius"].mean()
            distance, _ = KDTree(embryo).query(places, distance_upper_bound=clearance)
            places = places[np.argsort(-distance, kind="stable")[:count]]
        looks = _random_looks(rng, count)
        return looks | {"position": places, "brightness": np.full(count, _BEAD_BRIGHTNESS)}


def _random_looks(rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    return {
        "rotation": rng.normal(size=(count, 3)) * 2,
        "video": rng.integers(2**16, size=count),
        "phase": rng.uniform(0.2, 0.8, count),
    }


def inherited_brightness(table: pd.DataFrame, settings: SpecimenSettings, seed: int) -> np.ndarray:
    """Return each row's brightness exp(spread × b), with median 1 and constant along a track.

    b is standard normal. With the correlation c, a child's is c × its mother's
    + √(1 − c²) × a draw of its own.
    """
    rows, ids = pd.factorize(table["track_id"].to_numpy())  # mothers come before their children
    parents = np.zeros(len(ids), np.int64)
    parents[rows] = table["parent_track_id"]
    mothers = pd.Index(ids).get_indexer(parents)
    _, draws = keyed_draws(key(seed, "brightness"), ids.astype(np.int64))
    _inherit(draws, mothers, settings.brightness_inheritance)
    return np.exp(np.float32(settings.brightness_spread) * draws)[rows]


@kernel
def _inherit(draws: np.ndarray, mothers: np.ndarray, correlation: float) -> None:
    for child in range(len(draws)):
        if mothers[child] >= 0:
            own = np.sqrt(1 - correlation**2) * draws[child]
            draws[child] = correlation * draws[mothers[child]] + own
