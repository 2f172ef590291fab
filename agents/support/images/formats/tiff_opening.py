"""Open a TIFF strictly."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tifffile
from defusedxml import ElementTree

from embryosim.agents.support.images.formats.tiff_metadata import metadata_file

_TOLERATED = re.compile("TiffTag|OME series failed to read|data are zeroed")
"""A faulty tag does no harm, and each series is checked for missing planes by itself."""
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
    if faults := [error for error in errors if not _TOLERATED.search(error)]:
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
