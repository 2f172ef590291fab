"""Open TIFF, PNG and OME-Zarr files, and find out what their axes mean."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images.tiff import description, open_tiff
from embryosim.agents.support.units import micrometres

IN_MEMORY_BYTES = 2**27
"""Smaller images are read at once."""
MOST_CHANNELS = 8
"""More than this, in a stack that tifffile wrote, are taken for slices."""
TIFFFILE_IMAGEJ = "1.11a"
"""The version of ImageJ that tifffile puts in its files."""


@dataclass
class Source:
    """An array as stored."""

    array: Any
    axes: str
    """One of T, C, Z, Y, X for each axis; S for colour samples and Q where the file is silent."""
    sizes: dict[str, float] = field(default_factory=dict)
    """The voxel's size in µm, by axis."""
    notes: list[str] = field(default_factory=list)


def png_source(path: Path) -> Source:
    """Read a PNG. A palette in colour is a way to show the values, which are kept."""
    import imagecodecs
    from PIL.PngImagePlugin import PngImageFile

    with PngImageFile(path) as picture:
        check_limit(math.prod(picture.size), MAX_VOXELS_AT_ONCE, "pixels")
        if picture.mode in ("P", "1"):
            array = np.array(picture, np.uint8)
            palette = np.array(picture.getpalette() or [], np.uint8).reshape(-1, 3)
            if len(palette) and (palette == palette[:, :1]).all():
                array = palette[array, 0]
        else:
            array = imagecodecs.png_decode(path.read_bytes())
            if picture.mode not in ("RGB", "RGBA") and array.ndim == 3:
                array = array[..., 0]
    return Source(array, "YXS"[: array.ndim])


def tiff_source(path: Path, *, has_channels: bool) -> Source:
    """Open a TIFF; `has_channels` says that the user expects a channel axis."""
    with open_tiff(path) as (tiff, sizes):
        series, stated, notes = tiff.series[0], description(tiff), []
        axes = "".join(axis if axis in "TCZYXS" else "Q" for axis in series.axes)

        # Unless told otherwise, tifffile stores 3 or 4 slices as planes of colour, and the slices
        # of an ImageJ or OME stack as channels.
        if "SYX" in axes and not tiff.is_ome and not has_channels:
            axes = axes.replace("S", "Q")
        if axes in ("CYX", "ZCYX") and _axes_may_be_defaults(tiff) and not has_channels:
            count = series.shape[-3]
            if count > MOST_CHANNELS or (axes == "CYX" and "spacing" in stated):
                axes = "Q" * (len(axes) - 2) + "YX"
                notes.append(f"The {count} channels were taken for slices.")

        alike = all(other.shape == series.shape for other in tiff.series)
        if len(tiff.series) > 1 and alike and not tiff.is_ome:  # written slice by slice
            check_limit(len(tiff.series) * series.size, MAX_VOXELS_AT_ONCE, "voxels")
            array, axes = np.stack([other.asarray() for other in tiff.series]), "Q" + axes
        else:
            if len(tiff.series) > 1:
                notes.append(f"Only the first of {len(tiff.series)} images in the file was read.")
            array = _tiff_array(path, series)
    return Source(array, axes, sizes, notes)


def _axes_may_be_defaults(tiff: Any) -> bool:
    if ome := tiff.ome_metadata:
        return 'Creator="tifffile' in ome and not re.search(r"<Channel [^>]*Name=", ome)
    return description(tiff).get("ImageJ") == TIFFFILE_IMAGEJ


def _tiff_array(path: Path, series: Any) -> Any:
    if series.nbytes <= IN_MEMORY_BYTES:
        return series.asarray().reshape(series.shape)
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(series.parent.byteorder)
        return np.memmap(path, dtype, "r", series.dataoffset, series.shape)
    import zarr

    return zarr.open_array(series.aszarr(level=0), mode="r")


def zarr_source(path: Path) -> Source:
    """Open the finest level of an OME-Zarr image or label image, or a bare Zarr array."""
    import zarr

    from embryosim.agents.support.images.zarr_arrays import guarded

    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return Source(guarded(node), "Q" * (node.ndim - 2) + "YX")
    attributes: Any = node.attrs.get("ome", node.attrs)
    if "bioformats2raw.layout" in attributes and "multiscales" not in attributes:
        return zarr_source(path / "0")
    if "multiscales" not in attributes:
        inside = ", ".join(sorted(node.keys())[:10]) or "nothing"
        raise ValueError(f"this Zarr group is no OME-Zarr image; it holds {inside}")
    pyramid = attributes["multiscales"][0]
    level = pyramid["datasets"][0]
    array = guarded(node[level["path"]])
    described = pyramid.get("axes", "tczyx")  # fixed before version 0.3, and bare names in it
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in described]
    if len(described) != array.ndim:
        raise ValueError(f"{len(described)} axes are named for an array of shape {array.shape}")
    scale = np.ones(array.ndim)
    for owner in (level, pyramid):
        for transform in owner.get("coordinateTransformations") or []:
            scale *= transform.get("scale", 1)
    spatial = [i for i, axis in enumerate(described) if axis.get("type") == "space"]
    axes, sizes = "", {}
    for i, axis in enumerate(described):
        name = axis["name"].upper()
        if name not in tuple("TCZYX"):
            name = {"time": "T", "channel": "C"}.get(axis.get("type"), "Q")
            name = "ZYX"[spatial.index(i) - len(spatial)] if i in spatial else name
        axes += name
        if unit := micrometres(axis.get("unit")):
            sizes[name] = float(scale[i]) * unit
    return Source(array, axes, sizes)
