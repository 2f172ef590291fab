"""Segment an image in one call."""

from __future__ import annotations

import math
from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.progress import Progress
from embryosim.segmentation.blocks import segment_blocks
from embryosim.segmentation.model import SetCoverModel
from embryosim.segmentation.settings import SegmentationSettings, checked_settings
from embryosim.segmentation.volume import checked_input

if TYPE_CHECKING:
    from embryosim.segmentation.keywords import SegmentationKeywords


class Segmentation(NamedTuple):
    """A label image, numbered from 1 with 0 for the background, and a row for each label."""

    labels: Any
    measurements: pd.DataFrame


@takes_settings(SegmentationSettings)
def segment(
    image: ArrayLike | str | PathLike[str],
    *,
    spacing: ArrayLike | None = None,
    random_seed: int = 0,
    **settings: Unpack[SegmentationKeywords],
) -> np.ndarray:
    """Label the nuclei of a 2D or 3D image. No setting is needed.

    Parameters
    ----------
    image : (y, x) or (z, y, x) array, or path
        A file must hold one time point of one channel.
    spacing : float or sequence of float, optional
        The voxel size in µm. By default, what the file states, or 1.
    random_seed : int
        Decides which candidates are sampled.

    Returns
    -------
    ndarray
        Unsigned labels of the image's shape, numbered from 1, with 0 for the background.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.segmentation import segment
    >>> image = 100.0 * (np.hypot(*np.indices((64, 64)) - 30) < 9)
    >>> labels = segment(image)
    >>> labels.shape, int(labels.max())
    ((64, 64), 1)
    """
    return segment_and_measure(image, spacing=spacing, random_seed=random_seed, **settings).labels


@takes_settings(SegmentationSettings)
def segment_and_measure(
    image: ArrayLike | str | PathLike[str],
    *,
    spacing: ArrayLike | None = None,
    random_seed: int = 0,
    allocate: Callable[..., Any] = np.zeros,
    progress: Progress = lambda done, total: None,
    **settings: Unpack[SegmentationKeywords],
) -> Segmentation:
    """Label the nuclei of a 2D or 3D image, and measure each.

    Parameters
    ----------
    image : (y, x) or (z, y, x) array, or path
        One of more than `block_voxels` is only ever sliced, so it may be a Zarr or dask array.
    spacing : float or sequence of float, optional
        The voxel size in µm. By default, what the file states, or 1.
    random_seed : int
        Decides which candidates are sampled.
    allocate : callable
        `allocate(shape, dtype=...)` gives the zeros, perhaps on disk, that receive the labels of
        an image of more than `block_voxels`.
    progress : callable
        Is called with the work that is done, and the total.

    Returns
    -------
    labels : array
        Of the image's shape, numbered from 1, with 0 for the background.
    measurements : DataFrame
        A row for each `label`: its centroid `z`, `y`, `x` in µm from the first voxel's centre,
        `voxels`, `area` or `volume`, `radius`, `major_radius` and `minor_radius` in µm,
        `mean_intensity`, `on_border`, and `confidence` from 0 to 1.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.segmentation import segment_and_measure
    >>> image = 100.0 * (np.hypot(*np.indices((64, 64)) - 30) < 9)
    >>> labels, nuclei = segment_and_measure(image, spacing=0.5)
    >>> nuclei[["y", "x"]].round().to_numpy().tolist()
    [[15.0, 15.0]]
    """
    checked = checked_settings(**settings)
    array, sides = checked_input(image, spacing)
    if checked.method == "cover" and math.prod(array.shape) > checked.block_voxels:
        labels, table = segment_blocks(
            array, sides, checked, random_seed=random_seed, allocate=allocate, progress=progress
        )
        return Segmentation(labels, table)
    model = SetCoverModel(array, spacing=sides[-array.ndim :], random_seed=random_seed, **settings)
    while model.running:
        model.step()
        progress(model.steps, model.rounds + 1)
    result = Segmentation(*model.result())
    model.release()
    return result
