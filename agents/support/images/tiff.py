"""Open a TIFF strictly."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tifffile
from defusedxml import ElementTree

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images.formats.tiff_metadata import metadata_file, voxel_sizes

_opening = threading.local()


def _hold_errors(record: logging.LogRecord) -> bool:
    errors = getattr(_opening, "errors", None)
    if errors is not None and record.levelno >= logging.ERROR:
        errors.append(record.getMessage())
    return errors is None


logging.getLogger("tifffile").addFilter(_hold_errors)


@contextmanager
def strictly() -> Iterator[None]:
    """Raise where tifffile would log an error and carry on with a part of the image."""
    _opening.errors = errors = list[str]()
    try:
        yield
    finally:
        _opening.errors = None
    if faults := [error for error in errors if "TiffTag" not in error]:
        raise ValueError(f"the TIFF is damaged or cut short ({faults[0]})")


@contextmanager
def strict_tiff(path: Path) -> Iterator[tuple[tifffile.TiffFile, tuple[Path, ...]]]:
    """Yield a TIFF that is whole and holds an image, and any other file that describes it."""
    with strictly(), ExitStack() as files:
        tiff = files.enter_context(tifffile.TiffFile(path))
        if other := metadata_file(path, tiff):
            tiff = files.enter_context(_described_by(path, other))
            ElementTree.fromstring(tiff.ome_metadata)  # refuses entities, unlike tifffile
        if not tiff.series:
            raise ValueError("the TIFF is damaged or holds no image")
        yield tiff, (other,) if other else ()


def _described_by(path: Path, other: Path) -> tifffile.TiffFile:
    if not other.is_file():
        raise ValueError(f"its description is in {other.name}, which is missing")
    if other.suffix.lower() in (".ome", ".xml"):
        return tifffile.TiffFile(path, omexml=other.read_text("utf-8"))
    return tifffile.TiffFile(other)


@contextmanager
def open_tiff(path: Path) -> Iterator[tuple[tifffile.TiffFile, dict[str, float]]]:
    """Yield the file, and the voxel's size in µm along the axes for which it is stated."""
    with strict_tiff(path) as (tiff, _):
        check_limit(tiff.series[0].keyframe.size, MAX_VOXELS_AT_ONCE, "pixels in one plane")
        sizes, in_micrometres = voxel_sizes(tiff, tiff.series[0])
        yield tiff, sizes if in_micrometres else {}
