"""Noise that neighbouring pixels share, as after resampling or in a slow amplifier."""

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.renderers.arithmetic import f32, fma, u64

REACH = 2
"""In pixels."""


@kernel
def add_grain(
    counts: np.ndarray,
    light: np.ndarray,
    grain: np.ndarray,
    gain: float,
    floor: float,
    ceiling: float,
) -> None:
    """Filter the `counts`' departure from `floor` + `gain` × `light` within each slice, in place.

    `grain[j, i]` weighs the pixels ±j rows and ±i columns away. Beyond the border, it repeats.
    """
    _, height, width = counts.shape
    noise, total = np.empty((height, width + 2 * REACH), f32), np.empty(width, f32)
    rows = np.empty(width + 2 * REACH, f32)
    for z in range(len(counts)):
        for y in range(height):
            for x in range(width):
                expected = min(fma(light[z, y, x], gain, floor), ceiling)
                noise[y, u64(x + REACH)] = f32(counts[z, y, x]) - expected
            for x in range(REACH):
                noise[y, x], noise[y, -1 - x] = noise[y, REACH], noise[y, -1 - REACH]
        for y in range(height):
            for x in range(width):
                total[x] = f32(counts[z, y, x]) - noise[y, u64(x + REACH)]
            for j in range(REACH + 1):
                above, below = noise[max(y - j, 0)], noise[min(y + j, height - 1)]
                for x in range(len(rows)):
                    rows[x] = above[x] + below[x] if j else above[x]
                middle, near, far = grain[j, 0], grain[j, 1], grain[j, 2]
                for x in range(width):
                    value = fma(middle, rows[u64(x + 2)], total[x])
                    value = fma(near, rows[u64(x + 1)] + rows[u64(x + 3)], value)
                    total[x] = fma(far, rows[u64(x)] + rows[u64(x + 4)], value)
            for x in range(width):
                counts[z, y, x] = np.int32(min(max(np.rint(total[x]), f32(0)), ceiling))
