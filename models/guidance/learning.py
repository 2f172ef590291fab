"""Learn from the tracks what the paper sets by hand."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, median_filter
from scipy.spatial import KDTree

from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.counts import count_noise, steady_counts
from embryosim.models.guidance.reference import ReferenceTracks
from embryosim.models.guidance.reshaping import reshaped
from embryosim.models.guidance.spacing import SAMPLED_POINTS, median_spacing
from embryosim.models.rules.neighbours import lengths
from embryosim.models.settings import EmbryoSettings, embryo_settings
from embryosim.models.tracks.tracks import Tracks

RADIUS_PER_SPACING = 0.36
LONE_RADIUS = 5.0  # µm, where no frame holds two nuclei and the source gives no radius
ROOMY_FRACTION = 1.5  # above this, nuclei of the real size would no longer fit
MAX_SWELLING = 1.5  # nuclei do not grow to fill the room that others leave
DENSITY_SPACINGS = 2.5
NEIGHBOURHOODS = (2, 3, 4, 6, 8, 10)
SAMPLED_FRAMES = 96
TURNOVER_FROM = 1.25  # real divisions for each that the count's growth explains


class Learned:
    """The model's parameters: each is the user's setting, or else comes from the tracks.

    Curves have one value for each of `guide.times`; `at` reads them in between.
    """

    def __init__(self, tracks: Tracks, settings: EmbryoSettings) -> None:
        self.tracks, self.settings, self.reference = tracks, settings, ReferenceTracks(tracks)
        count = settings.initial_count
        self.fraction = settings.fraction if count is None else count / float(self.counts[0])
        self.dimensions = 3 if self.reference.flat_axis is None else 2
        self._times = self.reference.times.astype(float)

    def at(self, curve: np.ndarray, time: float) -> float:
        """Return a curve's value at `time`, in source frames."""
        return float(np.interp(time, self._times, curve))

    @cached_property
    def spacing(self) -> np.ndarray:
        """Distance between neighbouring real nuclei, in µm."""
        if self.settings.spacing is not None:
            return np.full(len(self._times), self.settings.spacing)
        measured = self._curve([median_spacing(self.reference.positions(i)) for i in self._sampled])
        if measured is not None:
            return measured
        radius = LONE_RADIUS if self._source_radius is None else self._source_radius
        return np.full(len(self._times), radius / RADIUS_PER_SPACING)

    @cached_property
    def radius(self) -> np.ndarray:
        """Mean radius in µm: the source's, but no more than the spacing has room for."""
        if self.settings.radius is not None:
            return np.full(len(self._times), self.settings.radius)
        crowding = min(1, ROOMY_FRACTION / self.fraction) ** (1 / self.dimensions)
        spacing = np.minimum(self.spacing, MAX_SWELLING * np.minimum.accumulate(self.spacing))
        room = RADIUS_PER_SPACING * crowding * spacing
        return room if self._source_radius is None else np.minimum(room, self._source_radius)

    @cached_property
    def density_radius(self) -> float:
        """Reach of the density, in µm; one value, so that frames can be compared."""
        typical = np.average(self.spacing, weights=self.reference.counts)
        return self.settings.density_radius or float(DENSITY_SPACINGS * typical)

    @cached_property
    def count_tolerance(self) -> float:
        """Share of the real count that is taken for noise."""
        chosen = self.settings.count_tolerance
        return count_noise(self.reference) if chosen is None else chosen

    @cached_property
    def counts(self) -> np.ndarray:
        """The real count without its noise."""
        return steady_counts(self.reference.times, self.reference.counts, self.count_tolerance)

    @cached_property
    def turnover(self) -> np.ndarray:
        """The real divisions so far that the count hides, since as many nuclei went meanwhile."""
        none = np.zeros(len(self._times))
        if not self._cycles_are_regular:
            return none
        (ends, cycles), tracks = self.real_cycles, self.tracks
        false = ends[cycles < np.median(cycles) / 4]
        divisions = np.sort(tracks.t[tracks.successor_counts > 1]).searchsorted(self._times)
        divisions -= false.searchsorted(self._times)
        growth = np.diff(self.counts, prepend=self.counts[0]).clip(0).cumsum()
        if divisions[-1] < TURNOVER_FROM * growth[-1]:
            return none
        # What the count makes up for later was only a lag.
        return np.minimum.accumulate((divisions - growth)[::-1])[::-1].clip(0)

    @cached_property
    def never_divides(self) -> bool:
        """Whether the tracks show nuclei that come and go, rather than a tissue that grows."""
        linked = 2 * len(self.tracks.links) > len(self.tracks)
        grows = self.counts[-1] > 1.5 * self.counts[0]
        return linked and not grows and not self.tracks.divisions

    @cached_property
    def real_cycles(self) -> tuple[np.ndarray, np.ndarray]:
        """When each real cycle ends, and its length, for nuclei seen from birth to division."""
        tracks = self.tracks
        if not tracks.divisions:
            return np.empty(0), np.empty(0)
        before, mothers = tracks.predecessors, np.flatnonzero(tracks.successor_counts > 1)
        rows, ends, cycles = mothers, [], []
        while len(rows):
            rows = before[rows]
            born = (rows >= 0) & (tracks.successor_counts[rows] > 1)
            ends.append(tracks.t[mothers[born]])
            cycles.append(ends[-1] - tracks.t[rows[born]])
            further = (rows >= 0) & ~born
            rows, mothers = rows[further], mothers[further]
        order = np.argsort(np.concatenate(ends), kind="stable")
        return np.concatenate(ends)[order], np.concatenate(cycles)[order]

    @cached_property
    def cycle_range(self) -> tuple[np.ndarray, np.ndarray]:
        """The short and the long cycles that end at each time, in source frames."""
        ends, cycles = self.real_cycles
        if len(cycles) >= 3 and self._divisions_are_real:
            window = pd.Series(cycles).rolling(
                max(9, len(cycles) // 10), center=True, min_periods=1
            )
            low, high = (np.interp(self._times, ends, window.quantile(q)) for q in (0.1, 0.9))
        else:
            low, high = (np.full(len(self._times), x * self._doubling_time) for x in (0.7, 1.3))
        shortest, longest = self.settings.cycle_min, self.settings.cycle_max
        if shortest is not None:
            low, high = np.full_like(low, shortest), shortest * high / low
        if longest is not None:
            low = low if shortest else longest * low / high
            high = np.full_like(high, longest)
        return np.maximum(low, 1), np.maximum(high, 1)

    @property
    def neighbours(self) -> int:
        """How many neighbours predict a real nucleus's step best."""
        return self.settings.neighbours or self._motion[0]

    @property
    def real_individual_motion(self) -> float:
        """Median departure of a real step from its neighbours' mean, in µm per source frame."""
        return self._motion[1]

    @property
    def individual_motion(self) -> float:
        """The departure that simulated nuclei are given, in µm per source frame."""
        chosen = self.settings.individual_motion
        return self.real_individual_motion if chosen is None else chosen

    @property
    def speed(self) -> float:
        """Median real step, in µm per source frame."""
        return self._motion[2]

    def summary(self) -> dict[str, Any]:
        """Return plain values for TOML or JSON. A curve is given by its first and last value."""
        low, high = self.cycle_range
        curves = {
            "spacing": self.spacing,
            "radius": self.radius,
            "cycle_min": low,
            "cycle_max": high,
        }
        numbers = {
            "density_radius": self.density_radius,
            "speed": self.speed,
            "individual_motion": self.individual_motion,
            "count_tolerance": self.count_tolerance,
        }
        return {
            "dimensions": self.dimensions,
            **{name: [_short(curve[0]), _short(curve[-1])] for name, curve in curves.items()},
            "completed_cycles": len(self.real_cycles[1]),
            "turnover": round(self.turnover[-1]),
            "neighbours": self.neighbours,
            **{name: _short(number) for name, number in numbers.items()},
        }

    @cached_property
    def _sampled(self) -> np.ndarray:
        return evenly(len(self._times), SAMPLED_FRAMES)

    def _curve(self, samples: list[float]) -> np.ndarray | None:
        """Return a smooth curve through positive values at the sampled frames, if there are any."""
        values = np.array(samples)
        known = np.isfinite(values)
        if not known.any():
            return None
        logs = median_filter(np.log(values[known]), 7, mode="nearest")
        logs = gaussian_filter1d(logs, 2.5, mode="nearest")
        return np.exp(np.interp(self._times, self._times[self._sampled][known], logs))

    @cached_property
    def _source_radius(self) -> np.ndarray | None:
        if "radius" not in self.tracks.attributes:
            return None
        radii, medians = self.tracks.attributes["radius"].to_numpy(float), []
        for rows in map(self.reference.rows, self._sampled):
            given = radii[rows[rows < len(radii)]]
            medians.append(float(np.median(given[given > 0])) if (given > 0).any() else np.nan)
        return self._curve(medians)

    @cached_property
    def _doubling_time(self) -> float:
        """The cycle that the growth of the count implies, in source frames."""
        doublings = np.diff(np.log2(self.counts)).clip(0).sum()
        return float(max((self._times[-1] - self._times[0]) / max(doublings, 0.5), 4))

    @property
    def _divisions_are_real(self) -> bool:
        """Trackers split nuclei falsely; then there are far more divisions than growth."""
        growth = np.diff(self.counts).clip(0).sum()
        explained = self.count_tolerance < 0.02 or self.tracks.divisions < 2 * growth
        return explained or self._cycles_are_regular

    @property
    def _cycles_are_regular(self) -> bool:
        """Cells divide by a clock; random splits have a median of 0.3 of their 90th percentile."""
        cycles = self.real_cycles[1]
        return len(cycles) >= 10 and np.median(cycles) > max(0.55 * np.quantile(cycles, 0.9), 4)

    @cached_property
    def _motion(self) -> tuple[int, float, float]:
        """The best neighbourhood, the departure from its mean, and the speed."""
        sizes = [self.settings.neighbours] if self.settings.neighbours else list(NEIGHBOURHOODS)
        misses, speeds = [], []
        for index in evenly(len(self._times) - 1, 12):
            frame = self.reference.at(self._times[index])
            rows = evenly(len(frame.positions), SAMPLED_POINTS)
            steps, others = frame.velocities[rows], min(sizes[-1], len(frame.positions) - 1)
            speeds.append(lengths(steps))
            if others:
                tree = KDTree(frame.positions, balanced_tree=False, compact_nodes=False)
                near = frame.velocities[tree.query(frame.positions[rows], others + 1)[1][:, 1:]]
                misses.append([lengths(steps - near[:, :size].mean(axis=1)) for size in sizes])
        speed = float(np.median(np.concatenate(speeds))) if speeds else 0.0
        if not misses:
            return 1, 0.0, speed
        miss = np.concatenate(misses, axis=1)
        best = int(miss.mean(axis=1).argmin())
        return sizes[best], float(np.median(miss[best]) or miss[best].mean()), speed


def learned_values(tracks: Tracks, **settings: Any) -> dict[str, Any]:
    """Return what the model learns from `tracks`, in µm and source frames, ready for JSON.

    Values that change over time are pairs, for the first and the last frame.
    """
    chosen = embryo_settings(None, settings)
    return Learned(reshaped(tracks, chosen), chosen).summary()


def _short(number: float) -> float:
    return float(f"{number:.4g}")
