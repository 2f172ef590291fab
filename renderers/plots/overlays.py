"""Pictures of labels drawn as outlines on their image."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from skimage.color import hsv2rgb
from skimage.io import imsave
from skimage.segmentation import find_boundaries

from embryosim.agents.support.atomic import atomic

GOLDEN_RATIO = (1 + 5**0.5) / 2


def outline_overlay(
    image: ArrayLike, labels: ArrayLike, *, color: tuple[int, int, int] | None = None
) -> np.ndarray:
    """Return a 2D image in grey as (y, x, 3) uint8, with the rim of each label drawn on it.

    Each label has its own hue, the same in every picture, unless one `color` is given.
    """
    image, labels = np.asarray(image), np.asarray(labels)
    if image.ndim != 2 or image.shape != labels.shape:
        raise ValueError(
            f"an overlay needs a 2D image and labels of one shape, got {image.shape} "
            f"and {labels.shape}"
        )
    picture = np.repeat(grey(image)[..., None], 3, axis=2)
    rim = find_boundaries(labels, mode="inner")
    picture[rim] = hues(labels[rim]) if color is None else color
    return picture


def save_overlay(path: Path, image: ArrayLike, labels: ArrayLike) -> None:
    """Write `outline_overlay` as a PNG."""
    with atomic(path) as staged:
        imsave(staged, outline_overlay(image, labels), check_contrast=False)


def grey(image: np.ndarray) -> np.ndarray:
    """Stretch the contrast, with a gamma that keeps dim nuclei visible beside bright ones."""
    values = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(values, [0.5, 99.9])
    if high <= low:
        high = max(values.max(), low + 1)
    return np.rint(255 * np.clip((values - low) / (high - low), 0, 1) ** 0.7).astype(np.uint8)


def hues(labels: np.ndarray) -> np.ndarray:
    hsv = np.ones((len(labels), 3))
    hsv[:, 0], hsv[:, 1] = labels * GOLDEN_RATIO % 1, 0.8
    return np.rint(255 * hsv2rgb(hsv)).astype(np.uint8)
