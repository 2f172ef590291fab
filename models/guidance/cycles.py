"""How often the real nuclei divide. Cycles are in source frames."""

import numpy as np
import pandas as pd

from embryosim.models.settings import EmbryoSettings
from embryosim.models.tracks.tracks import Tracks

TURNOVER_FROM = 1.25  # real divisions for each that the count's growth explains
Range = tuple[np.ndarray, np.ndarray]


class RealCycles:
    """The cycles of `tracks`, whose steadied `counts` and `influx` are given at `times`."""

    def __init__(
        self, tracks: Tracks, times: np.ndarray, counts: np.ndarray, influx: np.ndarray
    ) -> None:
        self._tracks, self._times, self._counts = tracks, times, counts
        self._inner = counts - influx
        self._growth = np.diff(self._inner, prepend=self._inner[0]).clip(0).cumsum()
        self._ends, self.lengths = _completed(tracks)
        # Cells divide by a clock; random splits have a median of 0.3 of their 90th percentile.
        self._regular = len(self.lengths) >= 10 and np.median(self.lengths) > max(
            0.55 * np.quantile(self.lengths, 0.9), 4
        )

    def range(self, count_tolerance: float) -> Range:
        """Return the short and the long cycles that end at each time."""
        # Trackers split nuclei falsely; then there are far more divisions than growth.
        explained = count_tolerance < 0.02 or self._tracks.divisions < 2 * self._growth[-1]
        if len(self.lengths) >= 3 and (explained or self._regular):
            width = max(9, len(self.lengths) // 10)
            window = pd.Series(self.lengths).rolling(width, center=True, min_periods=1)
            low, high = (np.interp(self._times, self._ends, window.quantile(q)) for q in (0.1, 0.9))
            return low, high
        doublings = np.log2(1 + np.diff(self._growth) / self._counts[:-1]).sum()
        cycle = np.full(len(self._times), max(np.ptp(self._times) / max(doublings, 0.5), 4.0))
        return 0.7 * cycle, 1.3 * cycle

    def turnover(self) -> np.ndarray:
        """Return the divisions so far that the count hides, since as many nuclei went meanwhile."""
        if self._regular:
            seen = np.sort(self._tracks.t[self._tracks.successor_counts > 1])
            false = self._ends[self.lengths < np.median(self.lengths) / 4]
            divisions = seen.searchsorted(self._times) - false.searchsorted(self._times)
            if divisions[-1] >= TURNOVER_FROM * self._growth[-1]:
                # What the count makes up for later was only a lag.
                return np.minimum.accumulate((divisions - self._growth)[::-1])[::-1].clip(0)
        return np.zeros(len(self._times))

    def never_divides(self) -> bool:
        """Tell whether the tracks show nuclei that come and go, rather than a tissue that grows."""
        linked = 2 * len(self._tracks.links) > len(self._tracks)
        grows = self._inner[-1] > 1.5 * self._counts[0]
        return linked and not grows and not self._tracks.divisions


def within(cycles: Range, settings: EmbryoSettings) -> Range:
    """Apply `cycle_min` and `cycle_max`. If only one is set, the other keeps its ratio to it."""
    (low, high), shortest, longest = cycles, settings.cycle_min, settings.cycle_max
    if shortest is not None:
        low, high = np.full_like(low, shortest), shortest * high / low
    if longest is not None:
        low, high = low if shortest else longest * low / high, np.full_like(high, longest)
    return np.maximum(low, 1), np.maximum(high, 1)


def _completed(tracks: Tracks) -> tuple[np.ndarray, np.ndarray]:
    """Return when each cycle that is seen from birth to division ends, in order, and its length."""
    divides = tracks.successor_counts > 1
    rows = mothers = np.flatnonzero(divides)
    ends, lengths = [np.empty(0)], [np.empty(0)]
    while len(rows):  # walk back from all mothers at once
        rows = tracks.predecessors[rows]
        born = (rows >= 0) & divides[rows]
        ends.append(tracks.t[mothers[born]])
        lengths.append(ends[-1] - tracks.t[rows[born]])
        further = (rows >= 0) & ~born
        rows, mothers = rows[further], mothers[further]
    order = np.argsort(np.concatenate(ends), kind="stable")
    return np.concatenate(ends)[order], np.concatenate(lengths)[order]
