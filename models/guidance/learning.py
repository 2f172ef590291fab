"""Learn from the tracks what the paper sets by hand."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, median_filter

from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.counts import count_noise, steady_counts
from embryosim.models.guidance.crossings import Crossings
from embryosim.models.guidance.divisions import RealDivisions
from embryosim.models.guidance.reference import ReferenceTracks
from embryosim.models.guidance.reshaping import reshaped
from embryosim.models.guidance.spacing import SAMPLED_POINTS, median_spacing
from embryosim.models.rules.neighbours import lengths, quick_tree
from embryosim.models.settings import EmbryoSettings, embryo_settings
from embryosim.models.tracks.tracks import Tracks

if TYPE_CHECKING:
    from embryosim.models.keywords import EmbryoKeywords

LONE_PACKING, MAX_PACKING = 0.36, 0.65  # radius over spacing
LONE_RADIUS = 5.0  # µm, where no frame holds two nuclei and the source gives no radius
ROOMY_FRACTION = 1.5  # above this, nuclei of the real size would no longer fit
MAX_SWELLING = 1.5  # nuclei do not grow to fill the room that others leave
DENSITY_SPACINGS = 2.5
NEIGHBOURHOODS = (2, 3, 4, 6, 8, 10)
SAMPLED_FRAMES = 96
TURNOVER_FROM = 1.25  # real divisions for each that the count's growth explains


class Learned:
    """The model's parameters: each is the user's setting, or else comes from the tracks.

    Curves have one value for each of `reference.times`; `at` reads them in between.
    """

    def __init__(self, tracks: Tracks, settings: EmbryoSettings) -> None:
        self.tracks, self.settings, self.reference = tracks, settings, ReferenceTracks(tracks)
        self._times = self.reference.times.astype(float)
        count = settings.initial_count
        self.fraction = settings.fraction if count is None else count / float(self.counts[0])
        self.dimensions = 3 if self.reference.flat_axis is None else 2

    def at(self, curve: np.ndarray, time: float) -> float:
        """Return a curve's value at `time`, in source frames."""
        return float(np.interp(time, self._times, curve))

    def cycles_at(self, time: float) -> tuple[float, float]:
        """Return the shortest and the longest cycle at `time`, in source frames."""
        return self.at(self.cycle_range[0], time), self.at(self.cycle_range[1], time)

    @cached_property
    def spacing(self) -> np.ndarray:
        """Distance between neighbouring real nuclei, in µm."""
        if self.settings.spacing is not None:
            return np.full(len(self._times), self.settings.spacing)
        measured = self._curve([median_spacing(self.reference.positions(i)) for i in self._sampled])
        if measured is not None:
            return measured
        radius = LONE_RADIUS if self._source_radius is None else self._source_radius
        return np.full(len(self._times), radius / LONE_PACKING)

    @cached_property
    def radius(self) -> np.ndarray:
        """Mean radius in µm: the source's or that of the stage, if the spacing has room for it."""
        settings, given = self.settings, self._source_radius
        if settings.radius is not None:
            return np.full(len(self._times), settings.radius)
        spacing = self.spacing * min(1, ROOMY_FRACTION / self.fraction) ** (1 / self.dimensions)
        if settings.packing is None and given is not None:
            return np.minimum(given, MAX_PACKING * spacing)
        spacing = np.minimum(spacing, MAX_SWELLING * np.minimum.accumulate(spacing))
        radius = (settings.packing or self._packing) * spacing
        return radius if given is None else np.minimum(radius, given)

    @property
    def crowding(self) -> float:
        """The factor by which distances shrink, so that more nuclei than the real ones fit."""
        return min(1, 1 / self.fraction) ** (1 / self.dimensions)

    @cached_property
    def crossings(self) -> Crossings:
        """The real nuclei that enter and leave through the edges of the field of view."""
        return Crossings(self.reference, self.spacing)

    @cached_property
    def divisions(self) -> RealDivisions:
        """Where the real daughters appear."""
        return RealDivisions(self.reference, self.spacing)

    @cached_property
    def density_radius(self) -> float:
        """Reach of the density, in µm; one value, so that frames can be compared."""
        typical = np.average(self.spacing, weights=self.reference.counts)
        return self.settings.density_radius or float(DENSITY_SPACINGS * typical)

    @cached_property
    def count_tolerance(self) -> float:
        """Proportion of the real count that is taken for noise."""
        if self.settings.count_tolerance is not None:
            return self.settings.count_tolerance
        return count_noise(self.reference, self.crossings.entered, self.crossings.left)

    @cached_property
    def counts(self) -> np.ndarray:
        """The real count without its noise."""
        return steady_counts(self.reference, self.crossings.influx, self.count_tolerance)

    @cached_property
    def growth(self) -> np.ndarray:
        """The rise of the count so far, apart from what the field's edges bring and take."""
        inner = self.counts - self.crossings.influx
        return np.diff(inner, prepend=inner[0]).clip(0).cumsum()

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
        if divisions[-1] < TURNOVER_FROM * self.growth[-1]:
            return none
        # What the count makes up for later was only a lag.
        return np.minimum.accumulate((divisions - self.growth)[::-1])[::-1].clip(0)

    @cached_property
    def never_divides(self) -> bool:
        """Whether the tracks show nuclei that come and go, rather than a tissue that grows."""
        linked = 2 * len(self.tracks.links) > len(self.tracks)
        grows = self.counts[-1] - self.crossings.influx[-1] > 1.5 * self.counts[0]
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
            "entering": int(self.crossings.entered[-1]),
            "leaving": int(self.crossings.left[-1]),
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

    @property
    def _packing(self) -> np.ndarray:
        """Radius over spacing, which rises as cleavage divides the cytoplasm among more nuclei.

        The curve passes through a worm's values from 2 to 374 nuclei, and ends at packed tissue's.
        """
        counts = self._curve(self.reference.counts[self._sampled].tolist())
        if counts is None or counts.max() < 1.01:
            return np.array(LONE_PACKING)
        return 0.5 / (1 + (7.5 / np.maximum.accumulate(counts)) ** 0.55)

    @cached_property
    def _source_radius(self) -> np.ndarray | None:
        if "radius" not in self.tracks.attributes or not self.settings.source_radii:
            return None
        radii, medians = self.tracks.attributes["radius"].to_numpy(float), []
        for rows in map(self.reference.rows, self._sampled):
            given = radii[rows[rows < len(radii)]]
            medians.append(float(np.median(given[given > 0])) if (given > 0).any() else np.nan)
        return self._curve(medians)

    @cached_property
    def _doubling_time(self) -> float:
        """The cycle that the growth of the count implies, in source frames."""
        doublings = np.log2(1 + np.diff(self.growth) / self.counts[:-1]).sum()
        return float(max((self._times[-1] - self._times[0]) / max(doublings, 0.5), 4))

    @property
    def _divisions_are_real(self) -> bool:
        """Trackers split nuclei falsely; then there are far more divisions than growth."""
        explained = self.count_tolerance < 0.02 or self.tracks.divisions < 2 * self.growth[-1]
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
                tree = quick_tree(frame.positions)
                near = frame.velocities[tree.query(frame.positions[rows], others + 1)[1][:, 1:]]
                misses.append([lengths(steps - near[:, :size].mean(axis=1)) for size in sizes])
        speed = float(np.median(np.concatenate(speeds))) if speeds else 0.0
        if not misses:
            return 1, 0.0, speed
        miss = np.concatenate(misses, axis=1)
        best = int(miss.mean(axis=1).argmin())
        return sizes[best], float(np.median(miss[best]) or miss[best].mean()), speed


@takes_settings(EmbryoSettings)
def learned_values(tracks: Tracks, **settings: "Unpack[EmbryoKeywords]") -> dict[str, Any]:
    """Return what the model would learn from tracks.

    Parameters
    ----------
    tracks : Tracks
        The real tracks.

    Returns
    -------
    dict
        Plain values in µm and source frames, ready for JSON. Those that change over time are pairs,
        for the first and the last frame.

    Examples
    --------
    >>> from embryosim.models import learned_values, read_tracks
    >>> learned_values(read_tracks("zebrafish"), radius=6)["radius"]
    [6.0, 6.0]
    """
    chosen = embryo_settings(None, settings)
    return Learned(reshaped(tracks, chosen), chosen).summary()


def _short(number: float) -> float:
    return float(f"{number:.4g}")
