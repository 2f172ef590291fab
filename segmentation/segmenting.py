"""Segment an image in one call."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embryosim.segmentation.model import SetCoverModel


def segment(
    image: Any, *, spacing: ArrayLike | None = None, random_seed: int = 0, **settings: Any
) -> np.ndarray:
    """Return the labels of the nuclei in a 2D or 3D image; 0 is the background."""
    model = SetCoverModel(image, spacing=spacing, random_seed=random_seed, **settings)
    model.run_model()
    return model.labels
