"""What a network sees: the image at the size that it was trained for, with its contrast evened out.

Training and segmenting both come through here, so that the two cannot drift apart.
"""

from typing import Final

import numpy as np

from embryosim.agents.support.filters import bin_means, gaussian, resampled

RADIUS: Final = {2: np.array([1.0, 7.0, 7.0]), 3: np.array([2.5, 5.0, 5.0])}
"""The typical nucleus's radius along z, y, x, in voxels of a 2D and of a 3D network's input."""
CELL: Final = np.array([1, 2, 2])
"""The voxels of one cell. A network gives one answer for each cell."""
ALIGNMENT: Final = {2: np.array([1, 16, 16]), 3: np.array([4, 8, 8])}
"""The sides of an input are multiples of this many voxels."""
FAINT = 0.06
"""Structure below this fraction of the nuclei's contrast is not amplified to full strength."""
WINDOW: Final = np.array([4.5, 1.5, 1.5])
"""The sigmas, in radii, of the window in which the contrast is evened out. It is long along z,
where the rise and fall of a long PSF's light is all that tells a nucleus's height."""


def normalised(values: np.ndarray, ndim: int, faint: float) -> np.ndarray:
    """Return asinh((value − local mean) / (local deviation + `faint`)) for a (z, y, x) volume."""
    bins = np.maximum(RADIUS[ndim] * 0.8, 1).astype(int)
    sigmas = WINDOW * RADIUS[ndim] / bins * (np.array(values.shape) > 1)

    def local_mean(of: np.ndarray) -> np.ndarray:
        return gaussian(bin_means(of, bins), sigmas)

    def on_voxels(coarse: np.ndarray) -> np.ndarray:
        return resampled(coarse, 1 / bins, values.shape)

    deviation = values - on_voxels(local_mean(values))
    deviation /= on_voxels(np.sqrt(local_mean(np.square(deviation))) + np.float32(faint + 1e-30))
    return np.arcsinh(deviation, out=deviation)


def padded(values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Return a volume with zeros behind it, up to `shape`."""
    whole = np.zeros(shape, values.dtype)
    whole[tuple(map(slice, values.shape))] = values
    return whole


def as_cells(values: np.ndarray) -> np.ndarray:
    """Turn a (z, y, x) volume into (4, z, y / 2, x / 2), a channel for each voxel of a cell."""
    return np.stack([values[:, j::2, i::2] for j in range(2) for i in range(2)])


def as_voxels(cells: np.ndarray) -> np.ndarray:
    """Undo `as_cells`."""
    values = np.empty(CELL * cells.shape[1:], cells.dtype)
    for (j, i), channel in zip(np.ndindex(2, 2), cells, strict=True):
        values[:, j::2, i::2] = channel
    return values
