"""Series of images that are read one at a time, and how two series pair up."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images.reading import image_files, read_image
from embryosim.segmentation.metrics.label_overlaps import as_labels

Spacing = tuple[float, ...] | None


@dataclass(frozen=True)
class Frame:
    """One image, not yet read."""

    name: str
    open: Callable[[], tuple[Any, Spacing]]
    """Returns a 2D or 3D array, which may be lazy, and its voxel size if that is known."""
    path: Path | None = None
    """The file, if it holds this frame alone."""

    def labels(self) -> tuple[np.ndarray, Spacing]:
        """Read it as (z, y, x) labels, of one of the few types that the kernels are made for."""
        array, spacing = self.open()
        check_limit(np.prod(np.shape(array), dtype=float), MAX_VOXELS_AT_ONCE, "voxels in a frame")
        return as_labels(array, self.name), spacing and (spacing[-1], *spacing)[-3:]


def frames_at(path: Path, *, channel: int | None = None) -> list[Frame]:
    """Return the images of a folder, or the time points of one file."""
    files = image_files(path) if path.is_dir() else [path]
    if len(files) != 1:
        return [file_frame(file, channel=channel) for file in files]
    image = read_image(files[0], channel=channel)
    if len(image.frames) == 1:
        return [file_frame(files[0], channel=channel)]
    return frames_of(image.frames, files[0].name, image.spacing)


def file_frame(path: Path, *, channel: int | None = None) -> Frame:
    def read() -> tuple[Any, Spacing]:
        image = read_image(path, channel=channel)
        if len(image.frames) > 1:
            raise ValueError(f"{path} holds {len(image.frames)} time points: give this file alone")
        return image.frames[0], image.spacing

    return Frame(path.name, read, path)


def frames_of(arrays: Any, name: str, spacing: Spacing = None) -> list[Frame]:
    """Return the items of a sequence, or the first axis of an array, as frames."""
    return [
        Frame(f"frame {t} of {name}", partial(lambda t: (arrays[t], spacing), t))
        for t in range(len(arrays))
    ]


def paired(truth: Sequence[Frame], other: Sequence[Frame], what: str) -> list[Frame]:
    """Return the frames of `other`, which is called `what`, in the order of the truth's.

    Names pair up by what is left without their shared beginning and ending, so man_seg007.tif goes
    with t7.tif and well_a.png with well_a_masks.tif.
    """
    if len(other) == 1 < len(truth):
        stack, spacing = other[0].open()
        if np.shape(stack) == (len(truth), *np.shape(truth[0].open()[0])):
            return frames_of(stack, other[0].name, spacing and spacing[1:])
    named = all(frame.path for frame in (*truth, *other))
    ours, theirs = (_keys(frames) if named else {} for frames in (truth, other))
    lone = [frame.name for frame, key in zip(truth, ours, strict=False) if key not in theirs]
    if len(truth) != len(other):
        example = f"; nothing goes with {lone[0]}" if lone and len(other) > 1 else ""
        raise ValueError(f"the truth has {len(truth)} frames but {what} {len(other)}{example}")
    if len(truth) == 1 or not named:
        return list(other)
    if not lone and len(theirs) == len(other):
        return [other[theirs[key]] for key in ours]
    numbers = all(key.isdecimal() for key in (*ours, *theirs)) and len(ours) == len(theirs)
    if numbers and len({int(a) - int(b) for a, b in zip(ours, theirs, strict=True)}) == 1:
        return list(other)  # one of them counts from 1, or from where an excerpt starts
    raise ValueError(
        f"the names do not pair up: nothing in {what}, which begins with {other[0].name}, "
        f"goes with {lone[0] if lone else truth[0].name} alone"
    )


def _keys(frames: Sequence[Frame]) -> dict[str, int]:
    """Return each frame's place by the part of its name that tells it from the others."""
    stems = [re.sub(r"(\.ome)?\.\w+$", "", frame.name.lower()) for frame in frames]
    words = [re.findall(r"[0-9]+|[^0-9]", stem) for stem in stems]
    start = _shared_length(words)
    end = _shared_length([parts[start:][::-1] for parts in words])
    keys = ["".join(parts[start : len(parts) - end]) for parts in words]
    return {str(int(key)) if key.isdecimal() else key: i for i, key in enumerate(keys)}


def _shared_length(words: Sequence[list[str]]) -> int:
    alike = [len(set(parts)) == 1 for parts in zip(*words, strict=False)]
    return [*alike, False].index(False)
