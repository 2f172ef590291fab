"""The paper's steps before and after set covering, and its baseline."""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_li, threshold_otsu
from skimage.segmentation import watershed

from embryosim.segmentation.grid import Grid

BLUR = 0.1
"""The Gaussian filter's sigma, in radii."""
MIN_COMPONENT = 5
"""Components of fewer pixels are ignored."""


def object_mask(smooth: np.ndarray) -> np.ndarray:
    """Return the object pixels P. Li's threshold is conservative: it lies below Otsu's."""
    if not np.ptp(smooth):
        return np.zeros(smooth.shape, bool)
    sample = smooth.ravel()[:: max(1, smooth.size // 100_003)]
    return _without_holes(smooth > threshold_li(sample, tolerance=np.ptp(sample) / 2000))


def components(mask: np.ndarray) -> np.ndarray:
    """Label the connected components that are large enough, from 1."""
    labels, _ = ndimage.label(mask)
    kept = np.bincount(labels.ravel()) >= MIN_COMPONENT
    kept[0] = False
    return (np.cumsum(kept) * kept).astype(np.int32)[labels]


def seeded_watershed(parts: np.ndarray, seeds: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Share each component of `parts` among the seeds in it, along its distance transform.

    `seeds` are (n, 3) voxel indices, and seed `i` becomes label `i + 1`. A component without a
    seed is dropped.
    """
    labels = np.zeros(parts.shape, np.int32)
    labels[tuple(seeds.T)] = np.arange(1, len(seeds) + 1)
    labels[parts == 0] = 0
    margins = [(int(size > 1),) * 2 for size in parts.shape]
    for part, box in enumerate(ndimage.find_objects(parts), 1):
        inside = parts[box] == part
        markers = labels[box] * inside
        if np.count_nonzero(markers) < 2:
            labels[box][inside] = markers.max()
            continue
        depth = ndimage.distance_transform_edt(np.pad(inside, margins), spacing)
        depth = depth[tuple(slice(side, -side or None) for side, _ in margins)]
        labels[box][inside] = watershed(-depth, markers, mask=inside)[inside]
    return labels


def otsu_labels(grid: Grid, radius: float) -> np.ndarray:
    """Return the baseline: smooth, threshold by Otsu, fill holes and label the components."""
    smooth = grid.smoothed(BLUR * radius).values
    return components(_without_holes(smooth > threshold_otsu(smooth.ravel())))


def _without_holes(mask: np.ndarray) -> np.ndarray:
    return ndimage.binary_fill_holes(mask[0] if len(mask) == 1 else mask).reshape(mask.shape)
