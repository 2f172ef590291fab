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


def instance_labels(
    frame: Any, name: str, *, split: bool = True
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a 2D or 3D frame as integers with one value for each object, and notes on it.

    Instance labels come back unchanged, and a binary mask as its connected pieces if it may be
    `split`. Anything else is refused with a message that begins with `name`.
    """
    check_limit(math.prod(np.shape(frame)), MAX_VOXELS_AT_ONCE, "voxels in a frame of labels")
    labels = _whole_numbers(np.asarray(frame), name)
    part = _fullest_part(labels)
    if is_grey(part):
        raise ValueError(f"{name} is a grey image, not labels with one value for each nucleus")
    if len(np.unique(part[part > 0])) > _MOST_CLASSES or not (values := _few_values(labels)):
        return labels, ()
    objects = sum(_count_objects(labels == value) for value in values)
    if len(values) == 1 and objects > (1 if values <= _BINARY_VALUES else 2):
        from scipy import ndimage

        note = "A binary mask was split into its connected pieces; nuclei that touch count as one."
        return (ndimage.label(labels)[0], (note,)) if split else (labels, ())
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


def _fullest_part(frame: Any) -> np.ndarray:
    """Return a small frame whole, and of a large one the fullest tile of a few planes."""
    if frame.size <= _SIDE**2:
        return frame[...]
    step = -(-len(frame) // _PLANES)
    planes = frame[step // 2 :: step] if frame.ndim == 3 else [frame[...]]
    plane = max(planes, key=np.count_nonzero)
    corners = [range(0, max(side - _SIDE // 2, 1), _SIDE) for side in plane.shape]
    tiles = (plane[y : y + _SIDE, x : x + _SIDE] for y in corners[0] for x in corners[1])
    return max(tiles, key=np.count_nonzero)


def _neighbours(part: np.ndarray) -> tuple[int, int]:
    """Count the neighbours along x that are both above 0, and those of them that differ."""
    left, right = part[..., :-1], part[..., 1:]
    inside = (left > 0) & (right > 0)
    return int(np.count_nonzero(inside)), int(np.count_nonzero(inside & (left != right)))


def is_grey(part: np.ndarray) -> bool:
    """Tell grey values, which change from pixel to pixel and recur, from flat labels."""
    pairs, changes = _neighbours(part)
    if pairs < _FEWEST_PAIRS or changes < 0.05 * pairs:
        return False
    if changes > 0.75 * pairs and pairs > 0.8 * np.count_nonzero(part):
        return True  # solid areas in which each pixel differs
    from skimage.measure import label

    values = np.count_nonzero(np.unique(part))
    return bool(values > _MOST_CLASSES and label(part).max() > 3 * values)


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


def is_label_image(frame: Any) -> bool:
    """Tell whether a frame that was given as an image is flat objects on a background of 0."""
    if frame.dtype.kind not in "biu":
        return False
    part = _fullest_part(frame)
    pairs, changes = _neighbours(part)
    return changes < 0.2 * pairs and not part.all() and not is_grey(part)
