"""Open a TIFF strictly, and find its voxel size. Images and masks of tracks both need this."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tifffile
from defusedxml import ElementTree

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.units import micrometres

COARSEST_PIXEL = 15.0
"""In µm. A plain TIFF's resolution that is coarser is a screen's or a printer's."""

_opening = threading.local()


def _hold_errors(record: logging.LogRecord) -> bool:
    errors = getattr(_opening, "errors", None)
    if errors is not None and record.levelno >= logging.ERROR:
        errors.append(record.getMessage())
    return errors is None


logging.getLogger("tifffile").addFilter(_hold_errors)


@contextmanager
def open_tiff(path: Path) -> Iterator[tuple[tifffile.TiffFile, dict[str, float]]]:
    """Yield the file, and the voxel's size in µm along those of Z, Y and X for which it is stated.

    Where tifffile would log an error and carry on with a part of the image, this raises.
    """
    _opening.errors = errors = list[str]()
    try:
        with tifffile.TiffFile(path) as tiff:
            ome = ElementTree.fromstring(tiff.ome_metadata) if tiff.ome_metadata else None
            if not tiff.series:
                raise ValueError("the TIFF holds no image")
            if faults := [error for error in errors if "TiffTag" not in error]:
                raise ValueError(f"the TIFF is damaged or cut short ({faults[0]})")
            page = tiff.series[0].keyframe
            check_limit(page.size, MAX_VOXELS_AT_ONCE, "pixels in one plane")
            yield tiff, _tag_sizes(page, description(tiff)) if ome is None else _ome_sizes(ome)
    finally:
        _opening.errors = None


def description(tiff: tifffile.TiffFile) -> dict[str, Any]:
    """Return what ImageJ or tifffile noted about the image."""
    return tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]


def _ome_sizes(ome: Any) -> dict[str, float]:
    pixels = ome.find(".//{*}Pixels")
    stated = {} if pixels is None else pixels.attrib
    return {
        axis: float(stated[f"PhysicalSize{axis}"]) * unit
        for axis in "ZYX"
        if f"PhysicalSize{axis}" in stated
        and (unit := micrometres(stated.get(f"PhysicalSize{axis}Unit", "µm")))
    }


def _tag_sizes(page: Any, stated: dict[str, Any]) -> dict[str, float]:
    """ImageJ keeps the unit and the slice spacing in its description, and omits a spacing of 1."""
    tags = {axis: page.tags.valueof(f"{axis}Resolution", (1, 1)) for axis in "YX"}
    sizes = {axis: length / pixels for axis, (pixels, length) in tags.items() if pixels}
    if unit := micrometres(stated.get("unit")):
        sizes["Z"] = abs(float(stated.get("spacing", 1)))
        return {
            axis: size * (micrometres(stated.get(f"{axis.lower()}unit")) or unit)
            for axis, size in sizes.items()
        }
    unit = {2: 25_400.0, 3: 1e4, 4: 1e3, 5: 1.0}.get(page.resolutionunit, math.inf)
    sizes = {axis: size * unit for axis, size in sizes.items() if size * unit < COARSEST_PIXEL}
    if sizes and "spacing" in stated:
        sizes["Z"] = abs(float(stated["spacing"]))
    return sizes
