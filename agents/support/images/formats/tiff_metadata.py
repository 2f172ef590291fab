"""What a TIFF's tags and descriptions say about its voxels and its files."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml import ElementTree

from embryosim.agents.support.images.stored import in_one_unit
from embryosim.agents.support.units import micrometres

_COARSEST_PIXEL = 15.0
"""In µm. A plain TIFF's resolution that is coarser is a screen's or a printer's."""
_INCH = 25_400.0
_RESOLUTION_UNITS = {2: _INCH, 3: 1e4, 4: 1e3, 5: 1.0}


def description(tiff: Any) -> dict[str, Any]:
    """Return what ImageJ or tifffile noted about the image."""
    return tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]


def voxel_sizes(tiff: Any, series: Any) -> tuple[dict[str, float], bool]:
    """Return the voxel's size by axis, as far as it is stated, and whether it is in µm."""
    if tiff.is_lsm:
        return {axis: tiff.lsm_metadata[f"VoxelSize{axis}"] * 1e6 for axis in "ZYX"}, True
    if tiff.is_ome and (stated := _ome_sizes(tiff, series))[0]:
        return stated
    return _tag_sizes(series.keyframe, description(tiff))


def metadata_file(path: Path, tiff: Any) -> Path | None:
    """Return the file that describes an OME-TIFF which holds only pixels."""
    link = ElementTree.fromstring(tiff.ome_metadata or "<OME/>").find("{*}BinaryOnly")
    return None if link is None or tiff.is_mmstack else path.parent / link.attrib["MetadataFile"]


def missing_files(tiff: Any) -> list[str]:
    """Return the files that an OME-TIFF refers to and that are not there."""
    return _missing(tiff, ElementTree.fromstring(tiff.ome_metadata)) if tiff.is_ome else []


def _missing(tiff: Any, element: Any) -> list[str]:
    names = dict.fromkeys(link.get("FileName", "") for link in element.iterfind(".//{*}UUID"))
    return [name for name in names if not Path(tiff.filehandle.dirname, name).exists()]


def _ome_sizes(tiff: Any, series: Any) -> tuple[dict[str, float], bool]:
    images = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels")
    if len(images) != len(tiff.series):  # tifffile leaves out those without pixels
        images = [pixels for pixels in images if not _missing(tiff, pixels)] or images
    if not images:
        return {}, False
    stated = images[series._index if len(images) == len(tiff.series) else 0].attrib
    keys = {axis: key for axis in "ZYX" if (key := f"PhysicalSize{axis}") in stated}
    sizes = {axis: float(stated[key]) for axis, key in keys.items()}
    return in_one_unit(sizes, {axis: stated.get(f"{key}Unit", "µm") for axis, key in keys.items()})


def _tag_sizes(page: Any, stated: dict[str, Any]) -> tuple[dict[str, float], bool]:
    """ImageJ keeps the unit and the slice spacing in its description, and omits a spacing of 1."""
    tags = {axis: page.tags.valueof(f"{axis}Resolution", (1, 1)) for axis in "YX"}
    sides = {axis: length / pixels for axis, (pixels, length) in tags.items() if pixels}
    spacing = np.abs(np.array(stated.get("spacing", ()), float, ndmin=1)).tolist()
    depth = dict(zip("YX" if len(spacing) == 2 else "ZYX", spacing, strict=False))
    if unit := micrometres(stated.get("unit")):
        return {
            axis: size * (micrometres(stated.get(f"{axis.lower()}unit")) or unit)
            for axis, size in ({"Z": 1.0} | sides | depth).items()
        }, True
    if stated.get("unit") == "inch":
        sizes = {axis: size * _INCH for axis, size in (sides | depth).items()}
        return sizes if sizes.get("X", math.inf) < _COARSEST_PIXEL else {}, True
    unit = _RESOLUTION_UNITS.get(page.resolutionunit, math.inf)
    if fine := {axis: size * unit for axis, size in sides.items() if size * unit < _COARSEST_PIXEL}:
        return fine | depth, True
    is_dpi = unit < math.inf
    return ((dict.fromkeys("YX", 1.0) if is_dpi else sides) | depth if depth else {}), False
