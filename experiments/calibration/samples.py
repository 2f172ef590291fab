"""Choose a bounded sample of the images, and pair it with its labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from embryosim.agents.support.images.reading import Image
from embryosim.experiments.calibration.nuclei import numbered, spread_evenly
from embryosim.experiments.calibration.outlines import find_nuclei
from embryosim.experiments.calibration.pairing import paired_frames

MOST_IMAGES, ENOUGH_NUCLEI = 24, 2000
MOST_VOXELS, MOST_SEGMENTED_VOXELS = 150_000_000, 56_000_000
"""In all samples together."""
MOST_VOXELS_IN_ONE = 24_000_000
_FEWEST_IMAGES, _THINNEST_SLAB = 4, 128
_RESCALED_TOP = 4000


@dataclass(frozen=True, eq=False)
class Sample:
    """One image, or a part of it, with the axes z, y, x; a 2D image has one slice."""

    name: str
    image: np.ndarray
    labels: np.ndarray
    """Numbered from 1."""
    depths: np.ndarray
    """Of each slice, from 0 for the whole image's first to 1 for its last."""
    frame: int = 0
    """Its place among the frames of all files."""
    start: tuple[int, ...] = (0, 0, 0)
    """Its first voxel in the whole image."""
    given: np.ndarray | None = None
    """For each of the `labels`, its value in the user's file."""


@dataclass(frozen=True)
class Survey:
    samples: list[Sample]
    voxel_size: tuple[float, ...]
    """z, y, x in µm; 2D images have x for z."""
    notes: list[str]
    segmented: bool = False
    """Whether the labels are our own."""
    more: bool = False
    """Whether a `thorough` reading would hold many more frames."""


def read_samples(
    images: Path,
    labels: Path | None,
    *,
    voxel_size: Sequence[float] | None = None,
    channel: int | None = None,
    axes: str | None = None,
    thorough: bool = False,
    progress: Callable[[float], None] = lambda share: None,
) -> Survey:
    """Read frames from all over the files and their time points, until they hold enough nuclei."""
    pairs = paired_frames(images, labels, channel=channel, axes=axes, voxel_size=voxel_size)
    first = pairs[len(pairs) // 2][0].read()
    shape, notes = first.frames[0].shape, list[str]()
    sizes = _voxel_size(first, notes)
    budget = MOST_VOXELS if labels or thorough else MOST_SEGMENTED_VOXELS
    total, size = len(pairs), min(math.prod(shape), MOST_VOXELS_IN_ONE)
    runs = _runs(total, min(budget // size, MOST_IMAGES), volumes=len(shape) == 3)
    picks, starts = [pick for run in runs for pick in run], {run[0] for run in runs}
    samples: dict[int, Sample] = {}
    nuclei, voxels = 0, 0
    for pick in picks:
        enough = nuclei >= ENOUGH_NUCLEI * (1 + 2 * thorough) and len(samples) >= _FEWEST_IMAGES
        if pick in starts and (enough or voxels >= budget):
            break
        frame, partner = pairs[pick]
        image, masks = frame.read(), partner.read_labels() if partner else None
        _check_alike(frame.name, image, first, masks)
        notes += image.notes + (masks.notes if masks else ())
        mask = masks.frames[0] if masks else None
        sample = _sample(frame.name, image.frames[0], mask, sizes, notes)
        samples[pick] = replace(sample, frame=pick)
        nuclei, voxels = nuclei + int(sample.labels.max()), voxels + sample.image.size
        progress(len(samples) / len(picks))
    ordered = _as_counts([samples[key] for key in sorted(samples)], notes)
    more = min(total, MOST_VOXELS // size, MOST_IMAGES) >= 1.5 * len(ordered)
    return Survey(ordered, sizes, list(dict.fromkeys(notes)), labels is None, more)


def _runs(total: int, wanted: int, *, volumes: bool) -> list[range]:
    """Choose frames. Volumes come in runs of two or three, so that nuclei can be followed."""
    length = 2 + (wanted >= 9) if volumes else 1
    runs = -(-total // length) if total <= wanted else total // length
    chosen = spread_evenly(runs, runs if total <= wanted else wanted // length)
    return _coarse_to_fine([range(total)[i * length : (i + 1) * length] for i in chosen])


def _coarse_to_fine(items: list[range]) -> list[range]:
    """Put the middle first, then the middles of both halves, so that any start is spread out."""
    if len(items) < 2:
        return items
    middle = len(items) // 2
    halves = zip_longest(_coarse_to_fine(items[:middle]), _coarse_to_fine(items[middle + 1 :]))
    return [items[middle], *(item for pair in halves for item in pair if item is not None)]


def _check_alike(name: str, image: Image, other: Image, masks: Image | None) -> None:
    shape, stated = image.frames[0].shape, (image.spacing, other.spacing)
    if len(shape) != other.frames[0].ndim:
        raise ValueError(f"{name} is {len(shape)}D, unlike other images beside it")
    if stated[0] and stated[1] and not np.allclose(stated[0], stated[1], 0.02):
        raise ValueError(
            f"{name} has voxels of {stated[0]} µm and another image of {stated[1]}: calibrate "
            "them apart, or give a voxel size"
        )
    if masks and masks.frames[0].shape != shape:
        raise ValueError(
            f"The labels of {name} have the shape {masks.frames[0].shape}, not {shape}"
        )


def _sample(name: str, frame: Any, mask: Any, sizes: tuple[float, ...], notes: list[str]) -> Sample:
    box = _window(frame)
    image = np.array(frame[box], ndmin=3)
    if image.size < frame.size:
        notes.append("Of images too large to read quickly, the brightest part was used.")
    if not np.isfinite(image).all():
        raise ValueError(f"{name} holds values that are not finite")
    if min(image.shape[1:]) < 16:
        raise ValueError(f"{name} has the shape {frame.shape}; 16 pixels a side are needed")
    labels = find_nuclei(image, sizes) if mask is None else np.array(mask[box], ndmin=3)
    if not labels.min() >= 0 or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise ValueError(f"The labels of {name} are not whole numbers from 0")
    depths = np.linspace(0, 1, len(frame))[box[0]] if frame.ndim == 3 else np.zeros(1)
    numbers, start = numbered(labels), (0, *(span.start or 0 for span in box))[-3:]
    given, inside = np.zeros(int(numbers.max()) + 1, np.int64), np.flatnonzero(numbers)
    given[numbers.flat[inside]] = labels.flat[inside]
    is_named = mask is not None and len(np.unique(given)) == len(given)
    return Sample(name, image, numbers, depths, start=start, given=given if is_named else None)


def _window(frame: Any) -> tuple[slice, ...]:
    """Return the box to read. It is cut along y first, as light travels along x and z."""
    shape = list(frame.shape)
    if frame.size <= MOST_VOXELS_IN_ONE:
        return (slice(None),) * frame.ndim
    thinnest = _THINNEST_SLAB if frame.ndim == 3 else math.isqrt(MOST_VOXELS_IN_ONE)
    for axis, least in ((-2, thinnest), (-1, 4 * _THINNEST_SLAB), (0, 1)):
        room = MOST_VOXELS_IN_ONE * shape[axis] // math.prod(shape)
        shape[axis] = min(shape[axis], max(room, least))
    steps = [max(side // 512, 1) for side in frame.shape]
    steps[0] = max(len(frame) // 6, 1) if frame.ndim == 3 else steps[0]
    glance = np.nan_to_num(frame[tuple(slice(step // 2, None, step) for step in steps)])
    sides = np.maximum(np.divide(shape, steps), 1).astype(int)
    light = ndimage.uniform_filter(glance - np.float32(np.median(glance)), sides, mode="constant")
    centre = (np.array(np.unravel_index(light.argmax(), light.shape)) + 0.5) * steps
    starts = (centre - np.divide(shape, 2)).clip(0, np.subtract(frame.shape, shape)).astype(int)
    return tuple(slice(at, at + side) for at, side in zip(starts.tolist(), shape, strict=True))


def _voxel_size(image: Image, notes: list[str]) -> tuple[float, ...]:
    if not image.calibrated:
        notes.append("The images state no voxel size, so a pixel counts as 1 µm; see --voxel-size.")
    sizes = image.spacing or (1.0,) * 3
    return tuple(float(f"{size:.6g}") for size in (sizes[-1], *sizes)[-3:])


def _as_counts(samples: list[Sample], notes: list[str]) -> list[Sample]:
    """Bring values that no 16-bit camera gives onto such a camera's range."""
    images = [sample.image for sample in samples]
    low, high = float(min(map(np.min, images))), float(max(map(np.max, images)))
    if low == high:
        raise ValueError(f"The images are blank: every value is {low:g}")
    if all(image.dtype in (np.uint8, np.uint16) for image in images):
        return samples
    whole = all(image.dtype.kind != "f" or not (image % 1).any() for image in images)
    shift, scale = min(low, 0.0), 1.0
    if high - shift > 65_535 or (high - low < 255 and not whole):
        shift, scale = low, _RESCALED_TOP / (high - low)
    if (shift, scale) != (0, 1):
        notes.append(f"Values were brought to 16 bits as (value − {shift:.4g}) × {scale:.4g}.")
    return [
        replace(sample, image=np.rint((sample.image - np.float64(shift)) * scale).astype(np.uint16))
        for sample in samples
    ]
