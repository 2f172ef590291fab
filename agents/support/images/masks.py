"""Tell instance labels from grey images, binary masks and masks of classes."""

import math
from typing import Any

import numpy as np

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit

_MOST_CLASSES = 4
_BINARY_VALUES = {1, 255, 65_535}
_PLANES, _SIDE = 8, 512
"""How many planes, and how much of the fullest, are looked at."""
_FEWEST_PAIRS = 100
_FRAGMENT = 0.1
"""A piece that is smaller than this, relative to its value's largest, is no object of its own."""


def instance_labels(frame: Any, name: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a 2D or 3D frame as integers with one value for each object, and notes on it.

    Instance labels come back unchanged, and a binary mask as its connected pieces. Anything else
    is refused with a message that begins with `name`.
    """
    check_limit(math.prod(np.shape(frame)), MAX_VOXELS_AT_ONCE, "voxels in a frame of labels")
    labels = _whole_numbers(np.asarray(frame), name)
    plane = _fullest_part(labels)
    if is_grey(plane):
        raise ValueError(f"{name} is a grey image, not labels with one value for each nucleus")
    if np.count_nonzero(np.unique(plane)) > _MOST_CLASSES or not (values := _few_values(labels)):
        return labels, ()
    objects = sum(_count_objects(labels == value) for value in values)
    if len(values) == 1 and objects > (1 if values <= _BINARY_VALUES else 2):
        from scipy import ndimage

        note = "A binary mask was split into its connected pieces; nuclei that touch count as one."
        return ndimage.label(labels)[0], (note,)
    if objects > 2 * len(values) or (objects > len(values) and labels.all()):
        raise ValueError(
            f"{name} is a mask of classes, not labels with one value for each nucleus: "
            f"{objects} separate objects share {len(values)} values"
        )
    return labels, ()


def _whole_numbers(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    if array.dtype.kind == "f" and np.isfinite(array).all() and (array == np.rint(array)).all():
        array = array.astype(np.int64)
    if array.dtype.kind not in "iu" or (array.dtype.kind == "i" and array.min(initial=0) < 0):
        raise ValueError(f"{name} is no label image: labels are whole numbers from 0")
    return array


def _fullest_part(labels: np.ndarray) -> np.ndarray:
    planes = labels.reshape(-1, *labels.shape[-2:])
    step = -(-len(planes) // _PLANES)
    plane = max(planes[step // 2 :: step], key=np.count_nonzero)
    corners = [range(0, max(side - _SIDE // 2, 1), _SIDE) for side in plane.shape]
    tiles = (plane[y : y + _SIDE, x : x + _SIDE] for y in corners[0] for x in corners[1])
    return max(tiles, key=np.count_nonzero)


def is_grey(plane: np.ndarray) -> bool:
    """Labels are flat within objects. Grey values change from pixel to pixel, and recur."""
    inside = (plane[:, 1:] > 0) & (plane[:, :-1] > 0)
    if np.count_nonzero(inside) < _FEWEST_PAIRS:
        return False
    changes = np.mean((plane[:, 1:] != plane[:, :-1])[inside])
    if changes < 0.05 or changes > 0.75:
        return bool(changes > 0.75)
    from skimage.measure import label

    values = np.count_nonzero(np.unique(plane))
    return values > _MOST_CLASSES and label(plane, connectivity=1).max() > 3 * values


def _few_values(labels: np.ndarray) -> set[int]:
    """Return the values other than 0, or none if there are more than classes would have."""
    values = set[int]()
    for plane in labels.reshape(-1, *labels.shape[-2:]):
        values.update(np.unique(plane[plane > 0]).tolist())
        if len(values) > _MOST_CLASSES:
            return set()
    return values


def _count_objects(mask: np.ndarray) -> int:
    from scipy import ndimage

    mask = mask[ndimage.find_objects(mask.view(np.uint8))[0]]
    sizes = np.bincount(ndimage.label(mask, np.ones((3,) * mask.ndim))[0][mask])
    return int(np.count_nonzero(sizes >= _FRAGMENT * sizes.max()))
