"""The camera, from the noise in the nuclei and the histogram of the darkest background.

Variance grows with the mean by gain × excess noise factor. That line cannot tell the offset from
dark photons, nor read noise from their shot noise, but the histogram's shape can: read noise is
symmetric and shot noise is not.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import fft
from scipy.optimize import least_squares

from embryosim.experiments.calibration.background import Darkness
from embryosim.experiments.calibration.nuclei import Crop
from embryosim.renderers.camera.amplification import EXCESS_NOISE

_SHARP = 0.85
"""Blur in voxels, below which some texture reaches the finest detail."""
_BRIGHT = 150
"""Photons, above which that texture stands out of the noise."""
_ORDERS = (1, 2, 2), (2, 4, 4), (6, 8, 8)
"""Differences of a higher order pass less texture, but leave less of the noise to fit."""
_MOST_BINS = 400
_SLOPE_ERROR = 0.005
_NO_OFFSET = 8.0
"""The log-likelihood by which an offset must do better than none."""
_MOST_PHOTONS = 1e5


@dataclass(frozen=True)
class NoiseLine:
    """variance = `dark_variance` + `slope` × counts above the background."""

    slope: float
    dark_variance: float
    points: np.ndarray
    """(2, n): each nucleus's counts above the background, and its variance."""

    def deviation(self, counts: float) -> float:
        return float(np.sqrt(self.dark_variance + self.slope * max(counts, 0)))


def fine_noise(
    counts: np.ndarray, orders: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, tuple[slice, ...]]:
    """Return the finest detail, which blur leaves to the noise alone, the mean that goes with its
    variance, and the part of the last three axes that they cover."""
    detail: Any = counts.astype(np.float32)
    mean, box = detail, []
    for axis, order in zip((-3, -2, -1), orders, strict=True):
        order = min(order, (counts.shape[axis] - 1) // 2 * 2)
        taps = np.poly(np.ones(order)) if order else np.ones(1)
        taps = (taps / np.linalg.norm(taps)).astype(np.float32)
        length, rest = counts.shape[axis] - order, (slice(None),) * (-axis - 1)
        parts = [(..., slice(i, i + length), *rest) for i in range(order + 1)]
        detail = sum(tap * detail[part] for tap, part in zip(taps, parts, strict=True))
        mean = sum(tap**2 * mean[part] for tap, part in zip(taps, parts, strict=True))
        box.append(slice(order // 2, order // 2 + length))
    return detail, mean, tuple(box)


def _variance(detail: np.ndarray) -> float:
    """Leave out hot pixels."""
    squares = detail.ravel() ** 2
    typical = np.minimum(squares, 30 * np.median(squares) + 1).mean()
    return float(squares[squares <= 25 * typical].mean())


def fit_line(
    crops: list[Crop], floors: np.ndarray, darkness: Darkness, *, ceiling: int, blur: np.ndarray
) -> NoiseLine:
    """`floors` is the level of the background in each crop's image; `blur` is in voxels."""
    sharpness = 2 if blur[2] < _SHARP else 1 if blur[0] < _SHARP else 0
    line = _line(crops, floors, darkness, ceiling, _ORDERS[max(sharpness - 1, 0)])
    if sharpness and np.median(line.points[0]) > _BRIGHT * line.slope:
        return _line(crops, floors, darkness, ceiling, _ORDERS[sharpness])
    return line


def _line(
    crops: list[Crop], floors: np.ndarray, darkness: Darkness, ceiling: int, orders: tuple[int, ...]
) -> NoiseLine:
    detail = fine_noise(darkness.blocks[:30_000], orders)[0]
    dark_variance = float(np.mean(np.minimum(detail**2, 100 * _variance(detail) + 1)))
    rows = []
    for crop, floor in zip(crops, floors, strict=True):
        detail, mean, box = fine_noise(crop.counts, orders)
        inside = crop.mask[box] & (mean < 0.9 * ceiling)
        if inside.sum() >= 5:
            saturated = crop.counts[crop.mask].max() >= ceiling
            rows.append(
                (mean[inside].mean() - floor, _variance(detail[inside]), inside.sum(), saturated)
            )
    table = np.array(rows, float).reshape(-1, 4)
    table = table[table[:, 0] > 0]
    if not len(table):
        raise ValueError("The nuclei are saturated, or no brighter than their background")
    above, variance, voxels, _ = table[table[:, 3] <= np.quantile(table[:, 3], 0.2)].T
    slope = _slope(above, variance - dark_variance, voxels, dark_variance)
    least = np.median(above) / _MOST_PHOTONS
    return NoiseLine(max(slope, least), dark_variance, np.stack([above, variance]))


def _slope(above: np.ndarray, added: np.ndarray, voxels: np.ndarray, dark: float) -> float:
    """Fit added = slope × above + c × above², where c is for texture that outlasts the blur."""
    slope = max(np.median(added / above), 1e-9)
    weights = np.sqrt(np.minimum(voxels, 2000)) / (dark + slope * above)
    terms = np.column_stack([above, above**2]) * weights[:, None]
    target, kept = added * weights, np.ones(len(above), bool)
    for columns in (2, 1) if len(above) >= 20 else (1,):
        for _ in range(3):
            used = terms[kept, :columns]
            inverse = np.linalg.pinv(used.T @ used)
            fitted = inverse @ used.T @ target[kept]
            misses = np.abs(target - terms[:, :columns] @ fitted)
            kept = misses <= 14 * np.median(misses) + 1e-9
        error = np.sqrt(np.mean(misses[kept] ** 2) * inverse[-1, -1])
        if columns == 2 and fitted[1] > 4 * error and fitted[0] > 0:
            break
    return float(fitted[0])


class _Fit(NamedTuple):
    cost: float
    detector: str
    gain: float
    offset: float
    read_noise: float
    dark: float


def fit_camera(line: NoiseLine, darkness: Darkness) -> dict[str, Any]:
    """Return the camera's settings, but for its bit depth."""
    values = darkness.values
    if np.ptp(values) == 0:
        level = {"offset": float(values[0]), "read_noise": 0.0, "dark": 0.0}
        return {"detector": "scmos", "gain": line.slope, **level}
    histogram = _Histogram(values, darkness.unevenness)
    plain, *amplified = (histogram.fit(detector, line.slope) for detector in EXCESS_NOISE)
    best = min(amplified)
    if best.cost > 0.6 * plain.cost - 15:
        best = plain
    settings = best._asdict()
    del settings["cost"]
    pattern = min(darkness.pattern, best.read_noise)
    return settings | {
        "read_noise": np.sqrt(best.read_noise**2 - pattern**2),
        "offset_pattern": pattern,
    }


class _Histogram:
    """Counts of the background, and the camera's exact distribution to compare them with."""

    def __init__(self, values: np.ndarray, unevenness: float) -> None:
        low, high = np.quantile(values[:: len(values) // 200_000 + 1], [0.0005, 0.9995])
        top = int(high + 1)
        kept = values[values <= top]
        self.mean, self.variance, self.unevenness = kept.mean(), kept.var(), unevenness
        self.third = np.mean((kept[:: len(kept) // 1_000_000 + 1] - self.mean) ** 3)
        # A bin holds whole levels. The first is open below, as the camera clips at 0.
        step = int(np.gcd.reduce(np.unique(kept[:100_000]).astype(int) - int(kept[0]))) or 1
        width = step * int((top - low) / step / _MOST_BINS + 1)
        first = int(kept[0]) - (int(kept[0]) - int(low)) // step * step
        self.edges = first + step / 2 + width * np.arange((top - first) // width + 1)
        below = np.bincount(kept, minlength=top + step).cumsum()[self.edges.astype(int)]
        self.counts = np.diff(below, prepend=0)
        span = 4 * (top - low + 4 * step)
        self.grid = np.linspace(low - span / 4, low + 3 * span / 4, 4096, endpoint=False)
        self.waves = 2 * np.pi * fft.rfftfreq(len(self.grid), span / len(self.grid))

    def shares(self, excess: float, gain: float, offset: float, read: float, dark: float) -> Any:
        """Return each bin's probability, from the characteristic function of the counts."""
        phase, step = -1j * self.waves, self.grid[1] - self.grid[0]
        photon = (1 - excess * gain * phase) ** (-1 / excess) if excess else np.exp(gain * phase)
        # Light that is uneven over the background, as a gamma distribution of this scale.
        scale = min(max(self.unevenness / gain**2 / (dark + 1e-9), 1e-6), dark + 1e-6)
        logs = -dark / scale * np.log1p(scale * (1 - photon)) + phase * (offset - self.grid[0])
        density = fft.irfft(np.exp(logs - 0.5 * self.waves**2 * (read**2 + step**2)))
        below = np.interp(self.edges, self.grid + step / 2, density.cumsum())
        return np.diff(below, prepend=0).clip(0) / max(below[-1], 1e-9)

    def fit(self, detector: str, slope: float) -> _Fit:
        factor, deviation = EXCESS_NOISE[detector], np.sqrt(self.variance)

        def settings(x: np.ndarray) -> tuple[float, float, float, float]:
            """`x`: the slope's correction, the mean, the deviation, and shot noise's share."""
            gain, variance = slope * np.exp(x[0]) / factor, (deviation * x[2]) ** 2
            mean = self.mean + deviation * x[1]
            dark = min(x[3] * variance / (factor * gain**2), max(mean, 0) / gain)
            read = np.sqrt(max(variance - dark * factor * gain**2, 0))
            return gain, round(mean - gain * dark, 9), read, dark

        def misses(x: np.ndarray) -> np.ndarray:
            expected = self.shares(factor - 1, *settings(x)) * self.counts.sum()
            bins = 2 * (np.sqrt(self.counts + 0.4) - np.sqrt(expected + 0.4))
            # Where the shape says nothing, the slope holds and the background is offset.
            return np.append(bins, [x[0] / _SLOPE_ERROR, 2 * x[3]])

        share = self.third / slope / self.variance * factor / (2 * factor - 1)
        start = [0, 0, 1, np.clip(share, 0.02, 0.98)]
        bounds = [-0.04, -3, 0.05, 0], [0.04, 1, 3, 1]
        result = least_squares(misses, start, bounds=bounds, max_nfev=40)
        best = result.x
        # Under much dark light, a small offset cannot be told from none, which is the likelier.
        if settings(best)[1] < self.mean / 2:
            low, high = (bound[:3] for bound in bounds)
            plain = least_squares(lambda x: misses(np.append(x, 1)), best[:3], bounds=(low, high))
            if plain.cost < result.cost + _NO_OFFSET and settings(np.append(plain.x, 1))[2]:
                best = np.append(plain.x, 1)
        gain, offset, read, dark = settings(best)
        return _Fit(2 * result.cost, detector, gain, max(offset, 0), read, dark)
