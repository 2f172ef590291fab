"""The paper's steps before and after set covering, and its baseline."""

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_li, threshold_otsu
from skimage.segmentation import watershed

from embryosim.segmentation.profile import ImageProfile
from embryosim.segmentation.volume import Volume

BLUR, NOISE_LEFT = 0.04, 0.02
"""The Gaussian filter's least sigma, in radii, and the most noise that it leaves, in contrasts."""
MIN_COMPONENT = 5
"""Components of fewer pixels are ignored."""


def filtered(grid: Volume, profile: ImageProfile) -> np.ndarray:
    """Return the image after the Gaussian filter."""
    return grid.smoothed(profile.sigmas(grid, least=BLUR * profile.radius, noise=NOISE_LEFT)).values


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


def seeded_watershed(
    parts: np.ndarray, seeds: np.ndarray, spacing: np.ndarray, *, least: np.ndarray
) -> np.ndarray:
    """Share each component of `parts` among the seeds in it, along its distance transform.

    `seeds` are (n, 3) voxel indices, and seed `i` becomes label `i + 1`. A component without a
    seed is dropped, and a seed that gets fewer than its `least` voxels gives them up to the others.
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
        basins = watershed(-depth, markers, mask=inside)[inside]
        found, sizes = np.unique(basins, return_counts=True)
        slivers = found[(sizes < least[found - 1]) & (sizes < sizes.max())]
        if len(slivers):
            markers[np.isin(markers, slivers)] = 0
            basins = watershed(-depth, markers, mask=inside)[inside]
        labels[box][inside] = basins
    return labels


def otsu_labels(grid: Volume, profile: ImageProfile) -> np.ndarray:
    """Return the baseline: smooth, threshold by Otsu, fill holes and label the components."""
    smooth = filtered(grid, profile)
    return components(_without_holes(smooth > threshold_otsu(smooth.ravel())))


def _without_holes(mask: np.ndarray) -> np.ndarray:
    return ndimage.binary_fill_holes(mask[0] if len(mask) == 1 else mask).reshape(mask.shape)
