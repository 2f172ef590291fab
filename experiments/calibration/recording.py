"""The user's images: which frames there are, whether they make a video, and how to read one."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from embryosim.agents.support.filters import bin_means
from embryosim.agents.support.images.frames import ImageFrame, list_frames
from embryosim.agents.support.images.listing import has_labels, image_files
from embryosim.agents.support.images.masks import is_label_image
from embryosim.agents.support.images.pairing import pair_frames
from embryosim.experiments.generation.dataset import CONFIG

Pair = tuple[ImageFrame, ImageFrame | None]
MOST_VOXELS_IN_ONE = 15_000_000
_THINNEST_SLAB = 128
_ALIKE = 0.3
"""The correlation of successive frames, seen coarsely, from which they are taken for a video."""


class Recording:
    """Numbered frames of one shape make a video, if they are `tracked` or look alike. All else is
    a set of still images, whose `times` only count them."""

    def __init__(self, pairs: list[Pair], *, tracked: bool) -> None:
        self._example = example = pairs[len(pairs) // 2][0].read()
        frame, self.notes, self.labelled = example.frames[0], list[str](), bool(pairs[0][1])
        sizes = example.spacing or (1.0,) * 3
        self.voxel_size = tuple(float(f"{size:.6g}") for size in (sizes[-1], *sizes)[-3:])
        """z, y, x in µm; 2D images have x for z."""
        if not example.calibrated:
            self.notes += ["No voxel size is stated, so a pixel counts as 1 µm; see --voxel-size."]
        self.shape, self.voxels = (1, *frame.shape)[-3:], min(frame.size, MOST_VOXELS_IN_ONE)
        self._box, numbers = _window(frame), [image.number for image, _ in pairs]
        if tracked and None in numbers:
            raise ValueError(
                f"Tracks need numbered frames, as in t006.tif, and {pairs[0][0].name} has no number"
            )
        self.is_video = tracked or (None not in numbers and self._are_alike(pairs))
        times: Any = numbers if self.is_video else range(len(pairs))
        self._pairs: dict[int, Pair] = dict(zip(times, pairs, strict=True))
        self.times = np.sort(times)
        start = (0, *(span.start or 0 for span in self._box))[-3:]
        self.start = np.array(start) * self.is_video
        """The first voxel of the part of a video that is read."""
        if frame.size > MOST_VOXELS_IN_ONE:
            self.notes.append("The images are large, so only their brightest part was measured.")

    def _are_alike(self, pairs: list[Pair]) -> bool:
        frames = [pairs[i][0].read().frames[0] for i in (0, len(pairs) // 2 - 1)]
        frames.append(self._example.frames[0])
        if len(pairs) < 2 or len({frame.shape for frame in frames}) > 1:
            return False
        volumes = [np.array(frame[self._box], np.float32, ndmin=3) for frame in frames[1:]]
        glances = [bin_means(each, np.array(each.shape) // 24 + 1).ravel() for each in volumes]
        with np.errstate(invalid="ignore"):
            return bool(np.corrcoef(glances)[0, 1] > _ALIKE)

    def read(self, t: int) -> tuple[str, np.ndarray, np.ndarray | None]:
        """Return a frame's name, its z, y, x image, and its labels if it has any."""
        source, partner = self._pairs[t]
        image, masks = source.read(), partner.read_labels() if partner else None
        name, frame, other = source.name, image.frames[0], self._example
        stated = image.spacing, other.spacing
        if is_label_image(frame):
            raise ValueError(f"{name} holds labels, not an image; give it as --labels")
        if frame.ndim != other.frames[0].ndim:
            raise ValueError(f"{name} is {frame.ndim}D, unlike other images beside it")
        if stated[0] and stated[1] and not np.allclose(stated[0], stated[1], 0.02):
            raise ValueError(
                f"{name} has voxels of {stated[0]} µm and another image of {stated[1]}: calibrate "
                "them apart, or give a voxel size"
            )
        if self.is_video and frame.shape != other.frames[0].shape:
            raise ValueError(f"{name} has the shape {frame.shape}, unlike the video's other frames")
        if min(frame.shape[-2:]) < 16:
            raise ValueError(f"{name} has the shape {frame.shape}; 16 pixels a side are needed")
        if masks and masks.frames[0].shape != frame.shape:
            shapes = f"{masks.frames[0].shape}, not {frame.shape}"
            raise ValueError(f"The labels of {name} have the shape {shapes}")
        self.notes += image.notes + (masks.notes if masks else ())
        box = self._box if self.is_video else _window(frame)
        return name, np.array(frame[box], ndmin=3), masks.frames[0][box] if masks else None


def paired_frames(
    images: Path, labels: Path | None, *, channel: int | None = None, **options: Any
) -> list[Pair]:
    """Return the frames of `images` that have labels, or all of them if no labels are given.

    A dataset in the Cell Tracking Challenge's layout stands for its first sequence.
    """
    images = _inner(images, "01")
    if (images / CONFIG).is_file():
        images = _inner(images, "01.ome.zarr")
    frames = list_frames(images, channel=channel, **options)
    if labels is None:
        return [(frame, None) for frame in frames]
    labels = _inner(_inner(labels, f"{images.name}_GT"), "SEG")
    if (labels / CONFIG).is_file():
        labels = _inner(labels, "01.ome.zarr")
    if labels.resolve() == images.resolve() and not has_labels(images):
        raise ValueError(f"{labels} holds no labels beside its images, named like a_masks.tif")
    return list(pair_frames(frames, list_frames(labels, labels=True, **options)))


def _inner(path: Path, name: str) -> Path:
    """Zarr stores beside the folder `name`, such as a dataset's OME-Zarr, do not hide it."""
    is_wanted = (path / name).is_dir() and not any(map(Path.is_file, image_files(path)))
    return path / name if is_wanted else path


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
