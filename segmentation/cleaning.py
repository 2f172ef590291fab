"""Undo what a camera or a program did to an image: hot pixels, padding and inversion."""

from dataclasses import dataclass, replace

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.threads import in_slabs
from embryosim.segmentation.volume import Volume

_QUIET_FRACTION, _QUIET_MEAN = 0.8, 0.558
"""The mean size of the smallest 80% of standard normal values."""
_HOT_SPREADS, _HOT_NOISE = 4, 8
"""A hot pixel exceeds its neighbours by this many times their range, plus this many noises."""
_SAMPLED = 300_000


@dataclass(frozen=True)
class Cleaning:
    """One way to read an image, the same for all its blocks."""

    noise: float
    floor: float = -np.inf
    """Lower values are padding, and are raised to this one."""
    inverted: bool = False

    def applied(self, image: Volume) -> Volume:
        """Return the image with bright nuclei, and without padding or hot pixels."""
        values = np.maximum(image.values, np.float32(self.floor))
        in_slabs(_remove_hot_pixels, (np.float32(self.noise),), values)
        return replace(image, values=np.negative(values, out=values) if self.inverted else values)


def cleanings(image: Volume) -> list[Cleaning]:
    """Return the ways in which the image might have to be read, the likeliest first."""
    plain = Cleaning(noise_level(image))
    sample = image.values.ravel()[:: 2 * (image.values.size // (2 * _SAMPLED)) + 1]
    lowest = sample.min()
    rest = sample[sample > lowest]
    if len(rest):
        floor, middle = np.quantile(rest, [0.01, 0.5])
        if floor - lowest > middle - floor:
            unpadded = replace(plain, floor=float(floor))
            return [unpadded, plain, replace(unpadded, inverted=True)]
    return [plain, replace(plain, inverted=True)]


def noise_level(image: Volume) -> float:
    """Return the standard deviation of a voxel's noise, from second differences along x."""
    rows = image.values.reshape(-1, image.values.shape[-1])
    steps = np.abs(np.diff(rows[:: max(1, rows.size // _SAMPLED)], 2, axis=1)).ravel()
    if not steps.size:
        return 0.0
    changes = steps[steps > 0].astype(float)
    if 0 < 2 * len(changes) < steps.size:  # with few photons or grey levels, most voxels are alike
        spread = np.sqrt(np.square(changes.clip(0, 2 * np.median(changes))).sum() / steps.size)
    else:
        count = int(_QUIET_FRACTION * steps.size)
        spread = np.partition(steps, count)[: count + 1].mean() / _QUIET_MEAN
    rounding = np.finfo(np.float32).eps * np.abs(rows[:: max(1, len(rows) // 64)]).max()
    return float(max(spread / 6**0.5, 8 * rounding))


@kernel
def _remove_hot_pixels(noise: np.float32, _: np.ndarray, values: np.ndarray) -> None:
    """Lower each hot pixel to its second brightest neighbour, since the brightest may be hot."""
    depth, height, width = values.shape
    least = _HOT_NOISE * noise
    for k in range(depth if min(height, width) > 2 else 0):
        for j in range(height):
            line, above, below = values[k, j], values[k, abs(j - 1)], values[k, (j + 1) % height]
            for i in range(width):
                value = line[i]
                if (
                    value - max(above[i], below[i]) <= least
                    and value - max(line[abs(i - 1)], line[min(i + 1, width - 1)]) <= least
                ):
                    continue
                lowest, second, highest = np.inf, -np.inf, -np.inf
                for y in range(max(j - 1, 0), min(j + 2, height)):
                    for x in range(max(i - 1, 0), min(i + 2, width)):
                        if y != j or x != i:
                            other = values[k, y, x]
                            lowest, second = min(lowest, other), max(second, min(highest, other))
                            highest = max(highest, other)
                if value - second > _HOT_SPREADS * (second - lowest) + least:
                    line[i] = second
