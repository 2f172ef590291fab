"""Segment an image that does not fit in memory, a block at a time and with no seams.

Each block finds its nuclei with a margin around it. One more minimisation over all of them settles
those that two blocks found. Only then are they outlined, each from all the voxels that it needs.
"""

import math
from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.support.filters import TRUNCATE
from embryosim.agents.support.progress import Progress
from embryosim.segmentation.ellipsoids.blobs import blob_response
from embryosim.segmentation.ellipsoids.candidates import overlapping_ellipsoids
from embryosim.segmentation.ellipsoids.outlines import outline, outline_blur, outline_reach
from embryosim.segmentation.ellipsoids.survey import ImageProfile, profile_image
from embryosim.segmentation.metrics.measurements import Measurements, label_type
from embryosim.segmentation.model import SetCoverModel
from embryosim.segmentation.scheduler import Rows, joined, select
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.solver import minimize
from embryosim.segmentation.volume import Volume, shape_3d

SURVEYED_SHARE = 1 / 8
"""Of the blocks, those with the most structure. The most convincing survey speaks for all."""
MARGIN = 1.3
"""What a block sees beyond itself, in radii of the largest nucleus."""
SHARED_STRIP = 0.5
"""Nuclei centred this many typical radii outside a block count as its own too."""

Box = np.ndarray
"""The first voxel and the one past the last, (2, 3)."""


def segment_blocks(
    image: Any,
    spacing: np.ndarray,
    settings: SegmentationSettings,
    *,
    random_seed: int,
    allocate: Callable[..., Any],
    progress: Progress,
) -> tuple[Any, pd.DataFrame]:
    """Return the labels, in an array from `allocate(shape, dtype=)`, and their measurements."""
    shape = shape_3d(image)
    boxes = split(shape, spacing, settings.block_voxels)

    def read(box: Box) -> Volume:
        return Volume.of(image, spacing, _slices(np.clip(box, 0, shape)))

    structure = []
    for box in boxes:
        grid = read(box)
        coarse = grid.binned(4 * grid.pixel)
        structure.append(blob_response(coarse, 2 * coarse.pixel).var(dtype=float))
        progress(len(structure), 6 * len(boxes))
    richest = np.argsort(structure)[-math.ceil(SURVEYED_SHARE * len(boxes)) :]
    surveys = (profile_image(read(boxes[index]), settings) for index in richest)
    survey = max(surveys, key=lambda survey: survey.votes)
    margin = MARGIN * survey.largest * np.array([survey.tallness, 1, 1])
    margin[0] += TRUNCATE * survey.restoration.sigma if survey.restoration else 0
    margin = np.ceil(margin / spacing)
    seeds = np.random.default_rng(random_seed).integers(2**31, size=len(boxes))
    found = []
    for box, seed in zip(boxes, seeds, strict=True):
        found.append(_find(read(box + np.outer([-1, 1], margin)), box, survey, settings, seed))
        progress(len(boxes) + 4 * len(found), 6 * len(boxes))
    rows = joined(found)
    rows = select(rows, minimize(rows["cost"], overlapping_ellipsoids(rows, grid.ndim)))

    labels = allocate(image.shape, dtype=label_type(len(rows["cost"])))
    sums = Measurements(rows["confidence"], shape, spacing)
    reach = outline_reach(rows) / spacing + 1
    bounds = rows["center"][:, None] / spacing + np.stack([-reach, reach], axis=1)
    blur = TRUNCATE * outline_blur(grid, survey) / spacing + 2 if len(bounds) else np.zeros(3)
    for done, box in enumerate(boxes, 1):
        needed = np.concatenate([box, *bounds[_meeting(bounds, box)]])
        window = np.array([needed.min(axis=0) - blur, needed.max(axis=0) + blur])
        window = np.clip(window, 0, shape).astype(int)
        grid, near = read(window), _meeting(bounds, window)
        own = _slices(box - window[0])
        block = outline(grid, select(rows, near), survey, settings.outline_level)[own]
        block = np.append(0, near + 1).astype(np.int32)[block]
        sums.add(block, grid.values[own].copy(), box[0])
        labels[_slices(box)[-image.ndim :]] = block.reshape(block.shape[-image.ndim :])
        progress(5 * len(boxes) + done, 6 * len(boxes))
    numbers = sums.consecutive_labels()
    for box in boxes if numbers[-1] < len(numbers) - 1 else ():
        where = _slices(box)[-image.ndim :]
        labels[where] = numbers[labels[where]]
    return labels, sums.table()


def split(shape: tuple[int, ...], spacing: np.ndarray, voxels: int) -> list[Box]:
    """Tile a shape with equal boxes of at most `voxels`, as nearly cubic in µm as can be."""
    counts, sizes = np.ones(3, int), np.array(shape)
    while (sides := np.ceil(sizes / counts)).prod() > voxels:
        counts[np.argmax((sides - 1) * spacing)] += 1
    cuts = (np.arange(count + 1) * size // count for size, count in zip(sizes, counts, strict=True))
    return [np.transpose(spans) for spans in product(*map(pairwise, cuts))]


def _find(
    grid: Volume, box: Box, survey: ImageProfile, settings: SegmentationSettings, seed: int
) -> Rows:
    model = SetCoverModel(
        grid.values, spacing=grid.spacing, random_seed=seed, survey=survey, **settings.model_dump()
    )
    model.run_model()
    rows = model.scheduler.optimum()
    model.release()
    rows["center"] += grid.origin
    last = grid.origin + (np.array(grid.values.shape) - 1) * grid.spacing
    seen_at = np.clip(rows["center"], grid.origin, last)
    low, high = (box - 0.5) * grid.spacing + np.array([[-1], [1]]) * SHARED_STRIP * survey.radius
    return select(rows, ((seen_at >= low) & (seen_at <= high)).all(axis=1))


def _meeting(bounds: np.ndarray, box: Box) -> np.ndarray:
    return np.flatnonzero(((bounds[:, 0] < box[1]) & (bounds[:, 1] > box[0])).all(axis=1))


def _slices(box: Box) -> tuple[slice, ...]:
    return tuple(slice(int(start), int(stop)) for start, stop in box.T)
