"""Cut a field of view that would be too large down to where most nuclei are."""

import numpy as np
from scipy import ndimage

from embryosim.renderers.scene.views import field_extent

_BINS_IN_A_FIELD = 9
_MOST_BINS = 128
_SMALLEST_SIDE = 128
"""In pixels."""


def cropped_box(
    box: np.ndarray,
    positions: np.ndarray,
    voxel_size: tuple[float, ...],
    most_voxels: float,
    *,
    planar: bool,
) -> np.ndarray:
    """Return `box` from `turned_boxes`, with its longest sides cut until `most_voxels` hold it."""
    whole = extent = field_extent(box)
    smallest = _SMALLEST_SIDE * min(voxel_size)
    while (extent / voxel_size)[planar:].prod() > most_voxels and extent.max() > smallest:
        extent = np.minimum(extent, 0.98 * extent.max())
    if extent is whole:
        return box
    own = box[0, 1] - box[0, 0]
    bins = np.minimum(np.ceil(own / extent * _BINS_IN_A_FIELD), _MOST_BINS).astype(int)
    counts, _ = np.histogramdd(positions[:: len(positions) // 500_000 + 1], bins, box[0].T)
    window = (np.minimum(extent / own, 1) * bins).astype(int) // 2 * 2 + 1
    seen = ndimage.uniform_filter(counts, window, mode="constant")
    centre = box[0, 0] + (np.unravel_index(seen.argmax(), bins) + np.array(0.5)) * own / bins
    half = np.minimum(extent, own) / 2
    centre = np.minimum(np.maximum(centre, box[0, 0] + half), box[0, 1] - half)
    corners = np.array([-extent, extent]) / 2
    return np.stack([centre + corners, *[corners] * (len(box) - 1)])
