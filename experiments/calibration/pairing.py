"""Find the images' frames, and each one's labels."""

from pathlib import Path
from typing import Any

from embryosim.agents.support.images.frames import ImageFrame, list_frames
from embryosim.agents.support.images.listing import has_labels, image_files
from embryosim.agents.support.images.pairing import pair_frames
from embryosim.experiments.generation.dataset import CONFIG

Pair = tuple[ImageFrame, ImageFrame | None]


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
