"""Find the distinct images, or label images, of a file or a folder."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from embryosim.agents.support.guards import is_zarr, reading, visible_files
from embryosim.agents.support.images.names import is_by_product, is_mask_name, plain_name
from embryosim.agents.support.images.opening import (
    FORMATS,
    UNREAD_SUFFIXES,
    is_image_file,
    stored_arrays,
)


@dataclass(frozen=True)
class StoredImage:
    """One image on disk, with all its time points and channels. `read_image` reads it."""

    path: Path
    """The file or Zarr group to open."""
    name: str
    """Unique in its listing and safe as a file's name. For most images it is the file's stem."""
    series: int = 0
    """Its place among the images that `path` describes."""
    parts: tuple[Path, ...] = ()
    """The files and folders that hold it."""

    def files(self) -> list[Path]:
        """Return every file on which the pixels and the voxel size depend, in a fixed order."""
        parts = dict.fromkeys(self.parts or (self.path,))
        found = [file for part in parts for file in (part, *sorted(part.rglob("*")))]
        return [file for file in found if file.is_file()]

    def __str__(self) -> str:
        is_whole = self.name == self.path.stem or self.path.is_dir()
        return str(self.path) if is_whole else f"{self.path} ({self.name})"


def image_files(folder: str | PathLike[str]) -> list[Path]:
    """Return the image files in a folder, with t2 before t10.

    Parameters
    ----------
    folder : path
        A Zarr store counts as one file, and stands for itself.

    Returns
    -------
    list of Path
        Hidden files are left out. See `find_images` for images that span or share files.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("t10.tif", "t2.tif", "notes.txt"):
    ...         Path(folder, name).touch()
    ...     [path.name for path in image_files(folder)]
    ['t2.tif', 't10.tif']
    """
    folder = Path(folder)
    return [folder] if is_zarr(folder) else list(filter(is_image_file, visible_files(folder)))


def find_images(path: str | PathLike[str]) -> list[StoredImage]:
    """List the distinct images of a file or a folder, without reading their pixels.

    A series that spans several files is one image. Each stage position, scene or field of a plate
    is an image of its own. Masks that lie beside their images, such as `a_cp_masks.tif`, are left
    out. A file that cannot be opened is listed too, and reading it raises the cause.

    Parameters
    ----------
    path : path
        A file, a Zarr store or a folder of them.

    Returns
    -------
    list of StoredImage
        At least one, with t2 before t10. Each has a unique `name`, and `read_image` reads it.

    Examples
    --------
    >>> import numpy as np, tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("a.tif", "a_cp_masks.tif"):
    ...         _ = tifffile.imwrite(Path(folder, name), np.ones((8, 8), np.uint8))
    ...     [image.name for image in find_images(folder)]
    ['a']
    """
    path = Path(path)
    images, masks = _sorted_files(path)
    return _listed(path, images or masks, labels=False)


def find_labels(path: str | PathLike[str]) -> list[StoredImage]:
    """List the label images of a file or a folder, as `find_images` lists its images.

    Where masks lie beside their images, or inside an OME-Zarr image, these are the masks.
    """
    path = Path(path)
    images, masks = _sorted_files(path)
    return _listed(path, masks or images, labels=True)


def has_labels(path: str | PathLike[str]) -> bool:
    """Tell whether masks lie beside the images of a folder, or inside an OME-Zarr image."""
    images, labels = ({image.path for image in find(path)} for find in (find_images, find_labels))
    return images != labels


def _sorted_files(path: Path) -> tuple[list[Path], list[Path]]:
    """Return the files that are named as images, and those that are named as masks."""
    path.stat()
    if is_zarr(path) or not path.is_dir() or path.name.lower().endswith(UNREAD_SUFFIXES):
        return [path], []
    files = [
        file
        for file in visible_files(path)
        if is_image_file(file) or file.name.lower().endswith(UNREAD_SUFFIXES)
    ]
    names = {plain_name(file.stem) for file in files}
    files = [file for file in files if not is_by_product(file.stem, names)]
    masks = [file for file in files if is_mask_name(file.stem)]
    return [file for file in files if not is_mask_name(file.stem)], masks


def _listed(path: Path, files: list[Path], *, labels: bool) -> list[StoredImage]:
    images, seen = list[StoredImage](), set[Path]()
    for file in files:
        if file in seen:
            continue
        try:
            with reading(file):
                found = _in_zarr(file, labels=labels) if is_zarr(file) else _in_file(file)
        except (ValueError, OSError):
            if file == path:
                raise
            found = [StoredImage(file, file.stem)]
        if file == path:  # of a set of files, the user chose this one
            found = [image for image in found if file in image.parts] or found
        seen.update(part for image in found for part in image.parts)
        images += found
    if not images:
        raise ValueError(f"{path} holds no {FORMATS} image")
    return _named_uniquely(images)


def _in_file(path: Path) -> list[StoredImage]:
    arrays = stored_arrays(path)
    homes = [(array.files or (path,))[0] for array in arrays]
    sharing = Counter(homes)
    return [
        StoredImage(
            path,
            home.stem if sharing[home] == 1 else _joined(home, array.name or str(series)),
            series,
            array.files,
        )
        for series, (array, home) in enumerate(zip(arrays, homes, strict=True))
    ]


def _in_zarr(store: Path, *, labels: bool) -> list[StoredImage]:
    from embryosim.agents.support.images.formats.ome_zarr import image_paths, label_paths

    images, paths = [], image_paths(store)
    for path in paths:
        inner = label_paths(path) if labels else []
        if len(inner) > 1:
            names = ", ".join(label.name for label in inner)
            raise ValueError(f"it holds the labels {names}; give one of them, as in {inner[0]}")
        name = store.stem if len(paths) == 1 else _joined(store, str(path.relative_to(store)))
        chosen = inner[0] if inner else path
        images.append(StoredImage(chosen, name, parts=stored_arrays(chosen)[0].files))
    return images


def _joined(file: Path, inner: str) -> str:
    inner = re.sub(r"[^\w-]+", "_", inner).strip("_")[:100]
    return f"{file.stem.removesuffix('.ome')}_{inner}"


def _named_uniquely(images: list[StoredImage]) -> list[StoredImage]:
    """Tell images of one name apart by their files' suffixes, or else by their places."""
    counts = Counter(image.name.casefold() for image in images)
    kinds = Counter((image.name.casefold(), image.path.suffix.casefold()) for image in images)
    if max(counts.values()) == 1:
        return images
    renamed = []
    for place, image in enumerate(images):
        name, suffix = image.name.casefold(), image.path.suffix.casefold()
        ending = suffix.lstrip(".") if kinds[name, suffix] == 1 else place
        renamed.append(replace(image, name=f"{image.name}_{ending}") if counts[name] > 1 else image)
    return _named_uniquely(renamed)
