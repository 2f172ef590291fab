"""Open a TIFF strictly."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tifffile
from defusedxml import ElementTree

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images.formats.tiff_metadata import voxel_sizes

_opening = threading.local()


def _hold_errors(record: logging.LogRecord) -> bool:
    errors = getattr(_opening, "errors", None)
    if errors is not None and record.levelno >= logging.ERROR:
        errors.append(record.getMessage())
    return errors is None


logging.getLogger("tifffile").addFilter(_hold_errors)


@contextmanager
def strict_tiff(path: Path) -> Iterator[tifffile.TiffFile]:
    """Open a TIFF, and raise where tifffile would log an error and carry on with a part of it."""
    _opening.errors = errors = list[str]()
    try:
        with tifffile.TiffFile(path) as tiff:
            if tiff.ome_metadata:
                ElementTree.fromstring(tiff.ome_metadata)  # refuses entities, unlike tifffile
            if not tiff.series:
                raise ValueError("the TIFF holds no image")
            if faults := [error for error in errors if "TiffTag" not in error]:
                raise ValueError(f"the TIFF is damaged or cut short ({faults[0]})")
            yield tiff
    finally:
        _opening.errors = None


@contextmanager
def open_tiff(path: Path) -> Iterator[tuple[tifffile.TiffFile, dict[str, float]]]:
    """Yield the file, and the voxel's size in µm along the axes for which it is stated."""
    with strict_tiff(path) as tiff:
        check_limit(tiff.series[0].keyframe.size, MAX_VOXELS_AT_ONCE, "pixels in one plane")
        sizes, in_micrometres = voxel_sizes(tiff, tiff.series[0])
        yield tiff, sizes if in_micrometres else {}
