"""Read an image as time points of one channel, with the axes z, y, x."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from embryosim.agents.support.guards import reading
from embryosim.agents.support.images import stored
from embryosim.agents.support.images.axes import name_axes
from embryosim.agents.support.images.lazy_frame import LazyFrame
from embryosim.agents.support.images.listing import StoredImage, find_images, find_labels
from embryosim.agents.support.images.masks import instance_labels
from embryosim.agents.support.images.opening import stored_arrays
from embryosim.agents.support.images.stored import StoredArray


@dataclass(frozen=True)
class Image:
    """One channel of an image."""

    frames: Sequence[Any]
    """A 2D or 3D array for each time point. Those of a large file are `LazyFrame`s."""
    spacing: tuple[float, ...] | None
    """The voxel's size in µm along each axis of a frame, or None if it is not known."""
    notes: tuple[str, ...] = ()
    """What the reader had to assume."""
    calibrated: bool = False
    """Whether `spacing` was stated in a unit of length. If not, it gives the voxel's shape."""


def read_image(
    path: str | PathLike[str] | StoredImage,
    *,
    channel: int | None = None,
    axes: str | None = None,
    voxel_size: Sequence[float] | None = None,
) -> Image:
    """Read one channel of an image, with its time points and its voxel size.

    Parameters
    ----------
    path : path or StoredImage
        A file or Zarr store that holds one image, or an item of `find_images`.
    channel : int, optional
        Counted from 0. It may be left out if the channels are all alike or only one is used.
    axes : str, optional
        The file's axes in their stored order, such as "TZCYX", in place of what the file says.
    voxel_size : sequence of float, optional
        (z, y, x) in µm, or (y, x) for a 2D image, in place of what the file says.

    Returns
    -------
    Image
        `frames` has a (y, x) or (z, y, x) array for each time point, and `spacing` is the voxel's
        size in µm or None. The frames of a file above 128 MB are read when they are sliced.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> from embryosim.agents import read_image
    >>> _ = tifffile.imwrite("movie.tif", np.ones((5, 32, 32), np.uint8))
    >>> image = read_image("movie.tif", axes="TYX", voxel_size=(0.5, 0.5))
    >>> len(image.frames), image.frames[0].shape, image.spacing
    (5, (32, 32), (0.5, 0.5))
    """
    image = path if isinstance(path, StoredImage) else _only(find_images(path), path)
    return open_image(image, channel=channel, axes=axes, voxel_size=voxel_size)


def read_labels(
    path: str | PathLike[str] | StoredImage,
    *,
    axes: str | None = None,
    voxel_size: Sequence[float] | None = None,
) -> Image:
    """Read a label image into memory, in which 0 is background and each nucleus has a number.

    An OME-Zarr image gives the labels inside it. A binary mask is split into its connected pieces.
    A grey image, or a mask of classes, is refused.

    Parameters
    ----------
    path : path or StoredImage
        A file or Zarr store that holds one label image.
    axes, voxel_size : optional
        As in `read_image`.

    Returns
    -------
    Image
        Its `frames` are (y, x) or (z, y, x) arrays of integers.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> from embryosim.agents import read_labels
    >>> _ = tifffile.imwrite("mask.tif", np.uint8([[255, 0, 255], [255, 0, 255]]))
    >>> read_labels("mask.tif").frames[0].tolist()
    [[1, 0, 2], [1, 0, 2]]
    """
    found = path if isinstance(path, StoredImage) else _only(find_labels(path), path)
    image = open_image(found, axes=axes, voxel_size=voxel_size, labels=True)
    checked = [instance_labels(frame, str(found)) for frame in image.frames]
    notes = dict.fromkeys([*image.notes, *(note for _, notes in checked for note in notes)])
    return replace(image, frames=[frame for frame, _ in checked], notes=tuple(notes))


def read_one_frame(path: str | PathLike[str]) -> Image:
    """Read the file of a setting, such as a PSF, for which no channel or axes can be chosen."""
    try:
        image = read_image(path)
    except ValueError as error:
        cause, advice = str(error), "; save it as an ImageJ TIFF with one channel"
        raise ValueError(re.sub("; (choose a channel|name them with).*", advice, cause)) from error
    if len(image.frames) != 1:
        raise ValueError(f"{path} holds {len(image.frames)} time points, not one")
    return image


def open_image(
    image: StoredImage,
    *,
    channel: int | None = None,
    axes: str | None = None,
    voxel_size: Sequence[float] | None = None,
    labels: bool = False,
) -> Image:
    """Read an image, or a label image whose values are not checked yet."""
    with reading(image):
        described = stored_arrays(image.path)[image.series]
        names, notes = name_axes(described, given=axes, channel=channel, labels=labels)
        array = described.load()
        small = math.prod(array.shape) * array.dtype.itemsize <= stored.IN_MEMORY_BYTES
        if small and channel is None and not described.fixed:
            array = np.asarray(array)  # so that its channels can be compared
        fixed = described.fixed | _choose_channel(array, names, channel, labels=labels)
        spacing = _spacing(described, names, voxel_size, notes)
    time = names.find("T")
    times = [{time: t} for t in range(array.shape[time])] if time >= 0 else [{}]
    to_light = None if labels else described.to_light
    frames = [LazyFrame(image, array, names, fixed | t, to_light) for t in times]
    return Image(
        [frame[...] for frame in frames] if small else frames,
        spacing,
        (*image.notes, *described.notes, *notes),
        spacing is not None and (voxel_size is not None or described.in_micrometres),
    )


def _only(images: list[StoredImage], path: object) -> StoredImage:
    if len(images) > 1:
        raise ValueError(f"{path} holds {len(images)} images; give one of them, as in {images[0]}")
    return images[0]


def _choose_channel(array: Any, axes: str, channel: int | None, *, labels: bool) -> dict[int, int]:
    places = [i for i, axis in enumerate(axes) if axis in "CS" and array.shape[i] > 1]
    if len(places) > 1:
        raise ValueError("each of its channels is in colour; save one of them in grey")
    if not places:
        if channel:
            raise ValueError(f"it has one channel, so there is no channel {channel}")
        return {}
    (place,) = places
    count = array.shape[place]
    if channel is None and isinstance(array, np.ndarray):
        planes = np.moveaxis(array, place, 0)
        if axes[place] == "S":
            planes = planes[: 1 if count == 2 else 3]  # without opacity
        used = [i for i, plane in enumerate(planes) if plane.any()] or [0]
        if all(np.array_equal(planes[i], planes[used[0]]) for i in used[1:]):
            channel = used[0]
    if channel is None and labels:
        raise ValueError(f"it has {count} channels or colours, but a label image has one")
    if channel is None or not 0 <= channel < count:
        raise ValueError(
            f"it has {count} channels; choose a channel from 0 to {count - 1}, or see --axes"
        )
    return {place: channel}


def _spacing(
    array: StoredArray, names: str, given: Sequence[float] | None, notes: list[str]
) -> tuple[float, ...] | None:
    axes = "ZYX" if "Z" in names else "YX"
    if given is not None:
        if not len(axes) <= len(given) <= 3 or not all(0 < size < math.inf for size in given):
            raise ValueError(
                f"it is {len(axes)}D, so the voxel size must be {','.join(axes)}, positive and in "
                f"µm, not {','.join(f'{size:g}' for size in given)}"
            )
        return tuple(map(float, given[-len(axes) :]))
    was = {name: old for name, old in zip(names, array.axes, strict=True) if old in "ZYX"}
    sizes = tuple(float(f"{array.sizes.get(was.get(axis, axis), 0):.12g}") for axis in axes)
    stated = [0 < size < math.inf for size in sizes]
    if not any(stated) or (not array.in_micrometres and set(sizes) <= {0, 1}):
        return None
    if not all(stated):
        notes.append("The file gives the voxel size along some axes only; none was used.")
        return None
    if not array.in_micrometres:
        notes.append("The file gives its voxel size no unit of length, so it counts as µm.")
    return sizes
