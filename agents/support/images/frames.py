"""The frames of a file, a folder or an array, which are read one at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from embryosim.agents.support.guards import is_zarr, reading
from embryosim.agents.support.images.axes import name_axes
from embryosim.agents.support.images.listing import StoredImage, find_images, find_labels
from embryosim.agents.support.images.masks import instance_labels
from embryosim.agents.support.images.names import frame_numbers, plain_name
from embryosim.agents.support.images.opening import stored_arrays
from embryosim.agents.support.images.reading import Image, open_image


@dataclass(frozen=True)
class ImageFrame:
    """One time point of an image or a label image, not read yet."""

    name: str
    """For messages, such as `t007.tif` or `frame 7 of movie.tif`."""
    read: Callable[[], Image]
    """Returns an image with this one frame, which may be lazy."""
    number: int | None = None
    """The number in its file's name, or its place in the only movie. None if neither is clear."""
    key: str = ""
    """The name by which it pairs. The frames of the only movie, or of an array, have none."""
    image: StoredImage | None = None
    is_chosen: bool = False
    """Whether the user gave this very frame, and not a folder or a movie that holds it."""

    def read_labels(self, *, split: bool = True) -> Image:
        """Return the frame in memory as instance labels; see `instance_labels`."""
        image = self.read()
        labels, notes = instance_labels(image.frames[0], self.name, split=split)
        return replace(image, frames=[labels], notes=image.notes + notes)


def list_frames(
    path: str | PathLike[str],
    *,
    labels: bool = False,
    channel: int | None = None,
    axes: str | None = None,
    voxel_size: Sequence[float] | None = None,
) -> list[ImageFrame]:
    """Return every time point of the images, or of the `labels`, of a file or a folder.

    The other options are those of `read_image`.
    """
    images = find_labels(path) if labels else find_images(path)
    read = partial(open_image, channel=channel, axes=axes, voxel_size=voxel_size, labels=labels)
    read_movie = lru_cache(maxsize=1)(read)

    def time_point(image: StoredImage, t: int) -> Image:
        movie = read_movie(image)
        return replace(movie, frames=[movie.frames[t]])

    frames = []
    for image in images:
        with reading(image):
            array = image.header or stored_arrays(image.path)[image.series]
            names, _ = name_axes(array, given=axes, channel=channel, labels=labels)
        count = array.shape[names.index("T")] if "T" in names else 1
        is_file = image.inner or image.name == image.path.stem
        name = Path(image.path.name, image.inner).as_posix() if is_file else image.name
        key = plain_name(image.name)
        if count == 1:
            frames.append(ImageFrame(name, partial(read, image), None, key, image))
            continue
        for t in range(count):
            time = array.times[t] if array.times else t
            number, own = (time, "") if len(images) == 1 else (None, f"{key}_t{time}")
            read_one = partial(time_point, image, t)
            frames.append(ImageFrame(f"frame {time} of {name}", read_one, number, own, image))
    if len(frames) > len(images):
        return frames
    numbers = frame_numbers([image.name for image in images])
    is_chosen = len(frames) == 1 and (is_zarr(Path(path)) or not Path(path).is_dir())
    return [
        replace(frame, number=numbers[i] if numbers else None, is_chosen=is_chosen)
        for i, frame in enumerate(frames)
    ]


def array_frames(
    arrays: Any, name: str, spacing: tuple[float, ...] | None = None
) -> list[ImageFrame]:
    """Return the items of a sequence, or the first axis of an array, as frames from 0."""

    def read(t: int) -> Image:
        return Image([arrays[t]], spacing, calibrated=spacing is not None)

    return [ImageFrame(f"frame {t} of {name}", partial(read, t), t) for t in range(len(arrays))]
