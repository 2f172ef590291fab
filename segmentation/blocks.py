"""Segment an image that does not fit in memory, a block at a time and with no seams.

Each block is read with a margin. It keeps the nuclei that are centred in it and that no earlier
block has kept, and outlines them whole, also where they reach into its neighbours.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.support.progress import Progress
from embryosim.agents.support.region import Region
from embryosim.segmentation.learned.answers import input_steps
from embryosim.segmentation.learned.candidates import scale_factors
from embryosim.segmentation.metrics.measurements import Measurements
from embryosim.segmentation.model import SetCoverModel
from embryosim.segmentation.profile import ImageProfile, profile_image
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.tiling import grown, split
from embryosim.segmentation.volume import Volume, shape_3d

PROFILED = 1 / 8
"""The fraction of the blocks, those with the most structure, that are profiled. The most convincing
profile speaks for all."""
MARGIN = 3.0
"""What a block sees beyond itself, in radii of the nuclei of its coarsest scale."""
COMMON_STRIP = 0.5
"""Nuclei centred this many typical radii outside a block count as its own too."""
TAKEN = 0.3
"""A nucleus is known already if earlier blocks have labelled this fraction of it."""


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
    shape, ndim = shape_3d(image), 2 if shape_3d(image)[0] == 1 else 3
    profile = _profile(image, spacing, settings)
    factors = scale_factors(shape, spacing, ndim, profile, settings)
    margin = MARGIN * max(factors) * profile.radii / spacing
    # Small nuclei are enlarged for the network, which takes memory in proportion.
    shrinking = min(input_steps(spacing, ndim, min(factors) * profile.radii).prod(), 1)
    blocks = split(shape, spacing / profile.radii, max(settings.block_voxels * shrinking, 4096))
    seeds = np.random.default_rng(random_seed).integers(2**31, size=len(blocks))
    labels, confidence = allocate(image.shape, dtype=np.uint32), list[float]()
    for done, (block, seed) in enumerate(zip(blocks, seeds, strict=True), 1):
        seen = grown(block, margin, shape)
        where, volume = seen.slices()[-image.ndim :], Volume.of(image, spacing, seen)
        own, confidences = _own_nuclei(volume, block, profile, settings, seed)
        earlier = np.array(labels[where]).reshape(own.shape)
        new = _without_known(own, earlier, len(confidences))
        numbers = ((len(confidence) + np.cumsum(new)) * new).astype(np.uint32)
        labels[where] = np.where(earlier, earlier, numbers[own]).reshape(own.shape[-image.ndim :])
        confidence.extend(confidences[new[1:]])
        progress(done, len(blocks) + 1)
    sums = Measurements(np.array(confidence), shape, spacing)
    for block in blocks:
        part = np.ascontiguousarray(labels[block.slices()[-image.ndim :]]).reshape(block.shape)
        sums.add(part, Volume.of(image, spacing, block).values, block.start)
    return labels, sums.table()


def _profile(image: Any, spacing: np.ndarray, settings: SegmentationSettings) -> ImageProfile:
    def structure(block: Region) -> float:
        volume = Volume.of(image, spacing, block)
        coarse = volume.binned(4 * volume.pixel)
        return float((coarse.values - coarse.smoothed(2 * coarse.pixel).values).var(dtype=float))

    blocks = sorted(split(shape_3d(image), spacing, settings.block_voxels), key=structure)
    richest = blocks[-math.ceil(PROFILED * len(blocks)) :]
    profiles = (profile_image(Volume.of(image, spacing, block), settings)[0] for block in richest)
    return max(profiles, key=lambda profile: profile.votes)


def _own_nuclei(
    volume: Volume, block: Region, profile: ImageProfile, settings: SegmentationSettings, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of the nuclei that are centred in `block`, and each label's confidence."""
    model = SetCoverModel(
        volume.values,
        spacing=volume.spacing,
        random_seed=seed,
        profile=profile,
        **settings.model_dump(),
    )
    model.run_model()
    rows = model.scheduler.optimum()
    labels = model.family.labels(rows)
    model.release()
    centers = volume.origin + rows["center"].clip(0, volume.extent - volume.spacing)
    low, high = (np.array(block) - 0.5) * volume.spacing
    strip = COMMON_STRIP * profile.radii
    is_own = np.append(False, ((centers >= low - strip) & (centers <= high + strip)).all(axis=1))
    return labels * is_own[labels], rows["confidence"]


def _without_known(own: np.ndarray, earlier: np.ndarray, count: int) -> np.ndarray:
    """Return, for the labels from 0 to `count`, which are in `own` and new."""
    sizes = np.bincount(own[own > 0], minlength=count + 1)
    return np.bincount(own[earlier > 0], minlength=count + 1) < TAKEN * sizes
