"""Segment an image in one call."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.support.progress import Progress
from embryosim.segmentation.blocks import segment_blocks
from embryosim.segmentation.model import SetCoverModel
from embryosim.segmentation.settings import checked_settings
from embryosim.segmentation.volume import checked_input


class Segmentation(NamedTuple):
    """A label image, numbered from 1 with 0 for the background, and a row for each label."""

    labels: Any
    measurements: pd.DataFrame


def segment(
    image: Any, *, spacing: ArrayLike | None = None, random_seed: int = 0, **settings: Any
) -> np.ndarray:
    """Return the labels of the bright nuclei in a 2D (y, x) or 3D (z, y, x) image.

    `spacing` is the voxel size in µm, and `settings` are the fields of `SegmentationSettings`.
    """
    return segment_and_measure(image, spacing=spacing, random_seed=random_seed, **settings).labels


def segment_and_measure(
    image: Any,
    *,
    spacing: ArrayLike | None = None,
    random_seed: int = 0,
    allocate: Callable[..., Any] = np.zeros,
    progress: Progress = lambda done, total: None,
    **settings: Any,
) -> Segmentation:
    """Like `segment`, with measurements. `progress` is told the work done and the total.

    An image of more than `block_voxels` is only ever sliced, so it may be a Zarr or dask array.
    Its labels go into `allocate(shape, dtype=...)`, which may be on disk too.
    """
    checked = checked_settings(**settings)
    image, sides = checked_input(image, spacing)
    if checked.method == "cover" and math.prod(image.shape) > checked.block_voxels:
        labels, table = segment_blocks(
            image, sides, checked, random_seed=random_seed, allocate=allocate, progress=progress
        )
        return Segmentation(labels, table)
    model = SetCoverModel(image, spacing=sides[-image.ndim :], random_seed=random_seed, **settings)
    while model.running:
        model.step()
        progress(model.steps, model.rounds + 1)
    result = Segmentation(*model.result())
    model.release()
    return result
