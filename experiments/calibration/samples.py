"""Choose a bounded sample of the images, and pair it with its labels."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from embryosim.renderers.formats.images import Image, image_files, read_image

MOST_IMAGES = 24
MOST_VOXELS = 48_000_000
"""In all samples together."""
MOST_VOXELS_IN_ONE = 24_000_000
_THINNEST_SLAB = 128
_RESCALED_TOP = 4000


@dataclass(frozen=True, eq=False)
class Sample:
    """One image, or a part of it, with the axes z, y, x; a 2D image has one slice."""

    name: str
    image: np.ndarray
    labels: np.ndarray | None
    depths: np.ndarray
    """Of each slice, from 0 for the whole image's first to 1 for its last."""


@dataclass(frozen=True)
class Survey:
    samples: list[Sample]
    voxel_size: tuple[float, ...]
    """z, y, x in µm; 2D images have x for z."""
    notes: list[str]


def read_samples(
    images: Path, labels: Path | None, voxel_size: Sequence[float] | None, channel: int | None
) -> Survey:
    """Read frames that are spread evenly over the files and their time points."""
    pairs = paired(_files(images), _files(labels) if labels else None)
    first = read_image(pairs[0][0], channel=channel)
    size = min(first.frames[0].size, MOST_VOXELS_IN_ONE)
    wanted = min(MOST_VOXELS // size, MOST_IMAGES)
    pairs = [pairs[i] for i in spread_evenly(len(pairs), wanted)]
    samples, spacings, notes = [], {}, []
    for path, label_path in pairs:
        image = read_image(path, channel=channel)
        masks = _masks(label_path, image, path) if label_path else None
        spacings[path.name] = image.spacing
        notes += image.notes
        for t in spread_evenly(len(image.frames), wanted // len(pairs)):
            name = path.name + f", frame {t}" * (len(image.frames) > 1)
            samples.append(_sample(name, image.frames[t], masks[t] if masks else None, notes))
    flat = [sample.name for sample in samples if len(sample.image) == 1]
    if 0 < len(flat) < len(samples):
        raise ValueError(f"{images} mixes volumes with 2D images, such as {flat[0]}")
    sizes = _voxel_size(voxel_size, spacings, 2 if flat else 3, notes)
    return Survey(_as_counts(samples, notes), sizes, list(dict.fromkeys(notes)))


def spread_evenly(total: int, wanted: int) -> list[int]:
    """Return the middles of at most `wanted` equal parts of `range(total)`."""
    count = min(total, wanted)
    return [(2 * i + 1) * total // (2 * count) for i in range(count)]


def paired(images: list[Path], labels: list[Path] | None) -> list[tuple[Path, Path | None]]:
    """Pair files by their stems, or else by the numbers in them. Images without labels drop out."""
    if labels is None:
        return [(image, None) for image in images]
    if len(images) == len(labels) == 1 and not (_numbers(images[0]) and _numbers(labels[0])):
        return [(images[0], labels[0])]
    for name_of in (_stem, _numbers, lambda path: _numbers(path)[-1:]):
        named = {name_of(path): path for path in labels}
        if len(named) == len(labels) and len(set(map(name_of, images))) == len(images):
            found = [(path, named.get(name_of(path))) for path in images if name_of(path)]
            if found := [pair for pair in found if pair[1]]:
                return found
    for image_mark in ("", "_"):  # a.tif beside a_masks.tif
        named = {_stem(path).rpartition("_")[0]: path for path in labels}
        stems = (_stem(path).rpartition("_")[0] if image_mark else _stem(path) for path in images)
        found = [(path, named.get(stem)) for path, stem in zip(images, stems, strict=True) if stem]
        found = [pair for pair in found if pair[1]]
        if found and len(named) == len(labels) and len(dict(map(reversed, found))) == len(found):
            return found
    raise ValueError(
        f"No labels pair with an image by name or frame number: {images[0].name} and "
        f"{labels[0].name} come first"
    )


def _stem(path: Path) -> str:
    return path.stem.removesuffix(".ome")


def _numbers(path: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", path.stem)))


def _files(path: Path) -> list[Path]:
    path.stat()
    if files := image_files(path) if path.is_dir() else [path]:
        return files
    hint = f"; did you mean {path / '01'}?" if (path / "01").is_dir() else ""
    raise ValueError(f"{path} holds no TIFF, PNG or OME-Zarr image{hint}")


def _masks(path: Path, image: Image, image_path: Path) -> Sequence[Any]:
    masks = read_image(path).frames
    shapes = [(len(frames), *frames[0].shape) for frames in (masks, image.frames)]
    if shapes[0] != shapes[1]:
        found, wanted = (shape[shape[0] == 1 :] for shape in shapes)
        raise ValueError(f"The labels {path} have the shape {found}, but {image_path} has {wanted}")
    return masks


def _sample(name: str, frame: Any, mask: Any, notes: list[str]) -> Sample:
    box = _window(frame)
    image = np.array(frame[box], ndmin=3)
    if image.size < frame.size:
        notes.append("Of images too large to read quickly, the brightest part was used.")
    if not np.isfinite(image).all():
        raise ValueError(f"{name} holds values that are not finite")
    if min(image.shape[1:]) < 16:
        raise ValueError(f"{name} has the shape {frame.shape}; 16 pixels a side are needed")
    labels = None if mask is None else np.array(mask[box], ndmin=3)
    if labels is not None and (labels.min() < 0 or labels.dtype.kind == "f" and (labels % 1).any()):
        raise ValueError(f"The labels of {name} are not whole numbers from 0")
    depths = np.linspace(0, 1, len(frame))[box[0]] if frame.ndim == 3 else np.zeros(1)
    return Sample(name, image, labels, depths)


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


def _voxel_size(
    given: Sequence[float] | None, stated: dict[str, Any], dimensions: int, notes: list[str]
) -> tuple[float, ...]:
    if given is not None:
        if len(given) not in (dimensions, 3) or not all(0 < size < math.inf for size in given):
            axes = "Z,Y,X"[-2 * dimensions + 1 :]
            raise ValueError(f"The voxel size must be {axes}, positive and in µm, not {given}")
        sizes = tuple(given)
    elif known := {name: spacing for name, spacing in stated.items() if spacing}:
        first, sizes = next(iter(known.items()))
        for name, other in known.items():
            if not np.allclose(other, sizes, rtol=0.02):
                raise ValueError(
                    f"{first} has voxels of {sizes} µm and {name} of {other}: calibrate them "
                    "apart, or give a voxel size"
                )
    else:
        notes.append("The images state no voxel size, so a voxel counts as 1 µm; see --voxel-size.")
        sizes = (1.0,) * dimensions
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
    shift, scale = max(-low, 0.0), 1.0
    if high + shift > 65_535 or (high - low < 255 and not whole):
        shift, scale = -low, _RESCALED_TOP / (high - low)
    if (shift, scale) != (0, 1):
        notes.append(f"Values were brought to 16 bits as (value + {shift:.4g}) × {scale:.4g}.")
    return [
        replace(sample, image=np.rint((sample.image + np.float64(shift)) * scale).astype(np.uint16))
        for sample in samples
    ]
