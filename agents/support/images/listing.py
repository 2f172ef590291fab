"""Find the distinct images, or label images, of a file or a folder."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from embryosim.agents.support.guards import is_zarr, reading, visible_files
from embryosim.agents.support.images.names import is_by_product, mask_names, plain_name
from embryosim.agents.support.images.opening import (
    FORMATS,
    LOSSY_SUFFIXES,
    TIFF_SUFFIXES,
    UNREAD_SUFFIXES,
    container_of,
    is_image_file,
    stored_arrays,
)
from embryosim.agents.support.images.stored import StoredArray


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
    inner: str = ""
    """Its name within a file of several images, which `file.lif/NAME` chooses."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What the listing left out beside it."""
    header: StoredArray | None = field(default=None, compare=False, repr=False)
    """What its file says of it, which spares opening the file again."""

    def __str__(self) -> str:
        return str(self.path / self.inner)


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
    >>> from pathlib import Path
    >>> from embryosim.agents import image_files
    >>> for name in ("t10.tif", "t2.tif", "notes.txt"):
    ...     Path(name).touch()
    >>> [path.name for path in image_files(".")]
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
        A file, a Zarr store or a folder of them, or one image of a file as `file.lif/NAME`.

    Returns
    -------
    list of StoredImage
        At least one, with t2 before t10. Each has a unique `name`, and `read_image` reads it.

    Examples
    --------
    >>> import numpy as np, tifffile
    >>> from embryosim.agents import find_images
    >>> for name in ("a.tif", "a_cp_masks.tif"):
    ...     _ = tifffile.imwrite(name, np.ones((8, 8), np.uint8))
    >>> [image.name for image in find_images(".")]
    ['a']
    """
    return _listed(Path(path), labels=False)


def find_labels(path: str | PathLike[str]) -> list[StoredImage]:
    """List the label images of a file or a folder, as `find_images` lists its images.

    Where masks lie beside their images, or inside an OME-Zarr image, these are the masks.
    """
    return _listed(Path(path), labels=True)


def has_labels(path: str | PathLike[str]) -> bool:
    """Tell whether masks lie beside the images of a folder, or inside an OME-Zarr image."""
    images, labels = ({image.path for image in find(path)} for find in (find_images, find_labels))
    return bool(labels - images)


def _listed(path: Path, *, labels: bool) -> list[StoredImage]:
    file = container_of(path)
    file.stat()
    if file.is_dir() and not is_zarr(file) and not file.name.lower().endswith(UNREAD_SUFFIXES):
        images = _in_folder(path, labels=labels)
    else:
        images = _in_container(file, labels=labels)
        images = [image for image in images if file in image.parts] or images  # of a set of files
    if not images:
        folders = filter(Path.is_dir, visible_files(file)) if file.is_dir() else ()
        hints = (f"; give a folder in it, such as {f.name}" for f in folders if image_files(f))
        raise ValueError(f"{file} holds no {FORMATS} image{next(hints, '')}")
    if file == path:
        return _named_uniquely(images)
    inner = path.relative_to(file).as_posix()
    if chosen := [image for image in images if image.inner == inner or str(image.series) == inner]:
        return _named_uniquely(chosen)
    names = ", ".join(image.inner for image in images[:10])
    raise ValueError(f"{file} has no image {inner!r}" + f"; it holds {names}" * (len(images) > 1))


def _in_folder(folder: Path, *, labels: bool) -> list[StoredImage]:
    files, notes = _wanted_files(folder, labels=labels)
    images, claimed = list[StoredImage](), set[Path]()
    for file in files:
        if file not in claimed:
            try:
                found = _in_container(file, labels=labels)
            except (ValueError, OSError):
                found = [StoredImage(file, file.stem)]
            claimed.update(part for image in found for part in image.parts if part != file)
            images += found
    return [replace(image, notes=notes) for image in images if image.path not in claimed]


def _wanted_files(folder: Path, *, labels: bool) -> tuple[list[Path], tuple[str, ...]]:
    """Return the images or the masks of a folder, or whichever it has, and a note on the rest."""
    files = [
        file
        for file in visible_files(folder)
        if is_image_file(file)
        or file.name.lower().endswith(UNREAD_SUFFIXES)
        or (file.suffix.lower() in TIFF_SUFFIXES and not file.exists())  # a broken link
    ]
    names = [file.stem for file in files]
    masks, plain = mask_names(names), set(map(plain_name, names))
    usable = [file for file in files if not is_by_product(file.stem, plain)]
    if labels:
        usable = [file for file in usable if file.suffix.lower() not in (*LOSSY_SUFFIXES, ".gif")]
    wanted = [file for file in usable if (file.stem in masks) == labels] or usable or files
    if not (rest := sorted(set(files) - set(wanted))):
        return wanted, ()
    kind = "labels" if labels else "images"
    return wanted, (
        f"Files such as {rest[0].name} were not taken for {kind} ({len(rest)} in all).",
    )


def _in_container(path: Path, *, labels: bool) -> list[StoredImage]:
    with reading(path):
        return _in_zarr(path, labels=labels) if is_zarr(path) else _in_file(path)


def _in_file(path: Path) -> list[StoredImage]:
    arrays = stored_arrays(path)
    homes = [(array.files or (path,))[0] for array in arrays]
    sharing, names, images = Counter(homes), Counter(array.name for array in arrays), []
    for series, (array, home) in enumerate(zip(arrays, homes, strict=True)):
        name = home.stem if sharing[home] == 1 else _joined(home, array.name or str(series))
        inner = array.name if names[array.name] == 1 and Path(array.name).parts else str(series)
        inner *= len(arrays) > 1
        images.append(StoredImage(path, name, series, array.files, inner, header=array.header()))
    return images


def _in_zarr(store: Path, *, labels: bool) -> list[StoredImage]:
    from embryosim.agents.support.images.formats.ome_zarr import image_paths, label_path

    paths, named = image_paths(store), store if store.stem.strip(".") else store.resolve()
    inside = {path: inner for path in paths if labels and (inner := label_path(path))}
    return [
        StoredImage(
            chosen,
            named.stem if len(paths) == 1 else _joined(named, str(path.relative_to(store))),
            parts=stored_arrays(chosen)[0].files,
        )
        for path, chosen in (inside or {path: path for path in paths}).items()
    ]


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
