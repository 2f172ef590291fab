"""Find each image's file of labels."""

import re
from collections.abc import Callable
from pathlib import Path

from embryosim.agents.support.images.reading import image_files
from embryosim.experiments.generation.dataset import CONFIG


def paired_files(images: Path, labels: Path | None) -> list[tuple[Path, Path | None]]:
    """Pair two files, or those of two folders. Images without labels drop out.

    Partners have the same stem, or one up to a last part such as `_masks`, or the same numbers.
    A dataset in the Cell Tracking Challenge's layout stands for its first sequence.
    """
    images = _inner(images, "01")
    if (images / CONFIG).is_file():
        images = _inner(images, "01.ome.zarr")
    pictures = _files(images)
    if labels is None:
        return [(path, None) for path in pictures]
    labels = _inner(_inner(labels, f"{images.name}_GT"), "SEG")
    masks = _files(labels)
    if pictures == [images] and masks == [labels]:
        return [(images, labels)]
    if labels.resolve() in (images.resolve(), pictures[0].parent.resolve()):
        raise ValueError(f"{labels} cannot hold both the images and the labels: keep them apart")
    rules: list[tuple[Callable[[Path], object], Callable[[Path], object]]] = [
        (_stem, _stem),
        (_stem, _front),
        (_front, _front),
        (_numbers, _numbers),
        (_last_number, _numbers),
    ]
    for picture_name, mask_name in rules:
        first = {picture_name(path): path for path in pictures}
        second = {mask_name(path): path for path in masks}
        names = [name for name in first if name and name in second]
        telling = len(pictures) > 1 or picture_name is not _front  # emb_t1 is not emb_t2
        if names and telling and (len(first), len(second)) == (len(pictures), len(masks)):
            return [(first[name], second[name]) for name in names]
    if len(pictures) == len(masks) == 1 and not (_numbers(pictures[0]) and _numbers(masks[0])):
        return [(pictures[0], masks[0])]
    raise ValueError(
        f"No labels pair with an image by name or frame number: {pictures[0].name} and "
        f"{masks[0].name} come first"
    )


def _stem(path: Path) -> str:
    return path.stem.removesuffix(".ome")


def _front(path: Path) -> str:
    return _stem(path).rpartition("_")[0]


def _numbers(path: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", path.stem)))


def _last_number(path: Path) -> tuple[int, ...]:
    return _numbers(path)[-1:]


def _inner(path: Path, name: str) -> Path:
    """Zarr stores beside the folder `name`, such as a dataset's OME-Zarr, do not hide it."""
    is_wanted = (path / name).is_dir() and not any(map(Path.is_file, image_files(path)))
    return path / name if is_wanted else path


def _files(path: Path) -> list[Path]:
    path.stat()
    if files := image_files(path) if path.is_dir() else [path]:
        return files
    raise ValueError(f"{path} holds no TIFF, PNG or OME-Zarr image")
