"""Fit the voxels and the field of view to an embryo."""

import numpy as np
from scipy import ndimage

from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import MAX_SIDE, FieldSettings

MAX_FRAME_VOXELS = 10**12
_BODY_REACH = 1.7
"""No built-in nucleus reaches further from its centre, in radii."""
_BORDER = 4
_FEWEST_VOXELS = 16**3
_LARGEST_DERIVED_FRAME = 2**28
_BINS_IN_A_FIELD = 9
_MOST_BINS = 128
_SMALLEST_SIDE = 128
"""Of a cropped field, in pixels."""
_SAMPLE = 500_000
"""As many positions show where most nuclei are."""


def fit_views(
    field: FieldSettings,
    positions: np.ndarray,
    radii: np.ndarray,
    *,
    small_radius: float,
    most_voxels: float,
) -> list[View]:
    """Return views of one shape, centred on the embryo.

    A derived voxel size resolves `small_radius`. Cropping and coarsening keep all views of a frame
    within `most_voxels`.
    """
    planar = bool(np.ptp(positions[:, 0]) == 0)
    reach = _BODY_REACH * radii[:, None]
    box = np.array([(positions - reach).min(axis=0), (positions + reach).max(axis=0)])
    centre = box.mean(axis=0)
    turned = (
        View(a, (1, 1, 1), (1, 1, 1), tuple(centre)).to_voxels(positions) for a in field.views
    )
    extent = 2 * np.max([(np.abs(offsets) + reach).max(axis=0) for offsets in turned], axis=0)
    room = min(most_voxels / len(field.views), _LARGEST_DERIVED_FRAME)
    voxel_size = field.voxel_size or _fitting_voxel_size(
        small_radius, extent, room if field.coarsen else None, planar=planar
    )
    sample = positions[:: len(positions) // _SAMPLE + 1]
    if shape := field.shape:
        centre = _filled_centre(box, sample, np.multiply(shape, voxel_size))
    else:
        whole, smallest = extent, _SMALLEST_SIDE * min(voxel_size) if field.crop else np.inf
        while (extent / voxel_size)[planar:].prod() > room and extent.max() > smallest:
            extent = np.minimum(extent, 0.98 * extent.max())
        centre = centre if extent is whole else _densest(box, sample, extent)
        sides = np.ceil(extent / voxel_size) + _BORDER
        shape = (1 if planar else int(sides[0]), int(sides[1]), int(sides[2]))
    if max(shape) > MAX_SIDE or np.prod(shape, dtype=float) > MAX_FRAME_VOXELS:
        raise ValueError(
            f"A frame of {shape} voxels of {voxel_size} µm is past the limit of {MAX_SIDE} a side "
            f"and {MAX_FRAME_VOXELS:.0e} in all: choose a larger voxel_size or a smaller shape"
        )
    planar = planar and shape[0] == 1
    if planar and any(angle % 180 for angle in field.views):
        raise ValueError(f"2D tracks can be viewed only at 0 and 180 degrees, not {field.views}")
    return [View(angle, voxel_size, shape, tuple(centre.tolist()), planar) for angle in field.views]


def _fitting_voxel_size(
    radius: float, extent: np.ndarray, most_voxels: float | None, *, planar: bool
) -> tuple[float, ...]:
    """Return voxels that resolve a nucleus of `radius` as real experiments do, or else the finest
    of which `most_voxels` hold `extent`."""
    pixel = radius / (10 if planar else 5 if most_voxels is None else 7)
    while True:
        sizes = tuple(
            float(f"{size:.2g}") for size in (max(radius / 2.5, 1.5 * pixel), pixel, pixel)
        )
        if most_voxels is None:
            return sizes
        sides = (np.ceil(extent / sizes) + _BORDER)[planar:]
        if sides.prod() <= max(most_voxels, _FEWEST_VOXELS) and sides.max() <= MAX_SIDE:
            return sizes
        pixel *= 1.03


def _filled_centre(box: np.ndarray, sample: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Return the middle of `box`, or the densest place if a field of `extent` is nearly empty
    there, as inside a hollow embryo or between an embryo and a distant point."""
    middle, densest = box.mean(axis=0), _densest(box, sample, extent)
    few, most = ((abs(sample - at) <= extent / 2).all(axis=1).sum() for at in (middle, densest))
    return densest if few < most / 10 else middle


def _densest(box: np.ndarray, sample: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Return the centre of the field of `extent` inside `box` that holds most nuclei."""
    own = box[1] - box[0]
    bins = np.minimum(np.ceil(own / extent * _BINS_IN_A_FIELD), _MOST_BINS).astype(int)
    counts, _ = np.histogramdd(sample, bins, box.T.tolist())
    window = (np.minimum(extent / own, 1) * bins).astype(int) // 2 * 2 + 1
    seen = ndimage.uniform_filter(counts, window, mode="constant")
    centre = box[0] + (np.unravel_index(seen.argmax(), bins) + np.array(0.5)) * own / bins
    half = np.minimum(extent, own) / 2
    return np.minimum(np.maximum(centre, box[0] + half), box[1] - half)
