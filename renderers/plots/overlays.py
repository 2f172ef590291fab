"""Pictures of labels drawn as outlines on their image."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from skimage.color import hsv2rgb

from embryosim.agents.support.atomic import atomic

GOLDEN_RATIO = (1 + 5**0.5) / 2


def outline_overlay(
    image: "ArrayLike", labels: "ArrayLike", *, color: tuple[int, int, int] | None = None
) -> np.ndarray:
    """Draw the outline of each label on a 2D image.

    Parameters
    ----------
    image, labels : array_like
        A (y, x) image, and labels of the same shape with 0 for the background.
    color : tuple of int, optional
        One RGB colour, from 0 to 255, for all outlines. By default each label has its own hue,
        which is the same in every picture.

    Returns
    -------
    numpy.ndarray
        (y, x, 3) uint8, with the image in grey.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.renderers import outline_overlay
    >>> labels = np.pad(np.ones((4, 4), int), 2)
    >>> picture = outline_overlay(100 * labels, labels, color=(255, 0, 0))
    >>> picture.shape, picture[2, 2].tolist()
    ((8, 8, 3), [255, 0, 0])
    """
    from skimage.segmentation import find_boundaries  # which is slow to import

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
        Image.fromarray(outline_overlay(image, labels)).save(staged)


def grey(image: np.ndarray) -> np.ndarray:
    """Stretch the contrast, with a gamma that keeps dim nuclei visible beside bright ones."""
    values = np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(values, [0.5, 99.9])
    if high <= low:
        high = max(values.max(), low + 1)
    return np.rint(255 * np.clip((values - low) / (high - low), 0, 1) ** 0.7).astype(np.uint8)


def hues(labels: np.ndarray) -> np.ndarray:
    """Return the (n, 3) uint8 colour of each label."""
    hsv = np.ones((len(labels), 3))
    hsv[:, 0], hsv[:, 1] = labels * GOLDEN_RATIO % 1, 0.8
    return np.rint(255 * hsv2rgb(hsv)).astype(np.uint8)
