"""Labels for images that come without any."""

import numpy as np
from scipy import ndimage

from embryosim.experiments.calibration.blur import blurred
from embryosim.experiments.calibration.nuclei import numbered
from embryosim.segmentation import segment

_EDGE = 0.45
"""Brightness at a nucleus's edge, over its peak. Blur takes a curved edge below half."""
_SMOOTHING = 0.1
"""In radii."""


def find_nuclei(image: np.ndarray, voxel_size: tuple[float, ...]) -> np.ndarray:
    """Segment a z, y, x image. A segment may hold the blur around its nucleus, so each is redrawn
    where the nucleus ended before the blur."""
    flat = len(image) == 1
    found = segment(image[0] if flat else image, spacing=voxel_size[flat:])
    labels = numbered(found.reshape(image.shape))
    boxes = ndimage.find_objects(labels)
    if not boxes:
        return labels
    radius = np.median([span.stop - span.start for *_, span in boxes]) * voxel_size[2] / 2
    sigma, result = _SMOOTHING * radius / np.array(voxel_size), np.zeros_like(labels)
    for label, tight in enumerate(boxes, 1):
        box = tuple(slice(max(span.start - 3, 0), span.stop + 3) for span in tight)
        smooth, around = blurred(image[box].astype(np.float32), sigma), labels[box]
        smooth -= np.quantile(smooth[around == 0], 0.25) if not around.all() else smooth.min()
        inside = around == label
        whole = inside | (ndimage.binary_dilation(inside) & (around == 0))
        for _ in range(3):
            inside = whole & (smooth >= _EDGE * np.quantile(smooth[inside], 0.95))
            inside = inside if inside.any() else whole
        filled = ndimage.binary_fill_holes(inside[0] if flat else inside)
        result[box][whole & filled] = label
    return result
