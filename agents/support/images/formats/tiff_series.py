"""The images of a TIFF: plain, ImageJ, OME, Micro-Manager, Zeiss LSM and their relatives."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC

from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images import stored
from embryosim.agents.support.images.axes import FEW_CHANNELS, MOST_CHANNELS
from embryosim.agents.support.images.formats.tiff_metadata import (
    description,
    missing_files,
    voxel_sizes,
)
from embryosim.agents.support.images.formats.tiff_opening import strict_tiff, strictly
from embryosim.agents.support.images.stored import StoredArray, palette_brightness

_TIFFFILE_IMAGEJ = "1.11a"
"""The version of ImageJ that tifffile puts in its files."""
_AXES = dict(zip("TCZYXSERMPA", "TCZYXSCPPPP", strict=True))
"""tifffile's wavelengths are channels, and its regions, tiles, positions and angles are images."""


def open_arrays(path: Path) -> list[StoredArray]:
    """Open each series of a TIFF, except thumbnails."""
    with strict_tiff(path) as (tiff, describing):
        wanted = [series for series in tiff.series if not series.keyframe.is_reduced]
        wanted = wanted or tiff.series
        arrays = [_described(path, tiff, series, describing) for series in wanted]
        alike = len({(array.shape, array.dtype) for array in arrays}) == 1
        if len(arrays) == 1 or not alike or wanted[0].kind not in ("shaped", "generic"):
            return arrays

    def stack() -> np.ndarray:  # the file was written piece by piece
        check_limit(sum(series.size for series in wanted), MAX_VOXELS_AT_ONCE, "voxels")
        return np.stack([_whole(series) for series in wanted])

    first = arrays[0]
    guess = first.axes_if_one_channel and "Q" + first.axes_if_one_channel
    shape, axes = (len(arrays), *first.shape), "Q" + first.axes
    return [replace(first, load=stack, shape=shape, axes=axes, axes_if_one_channel=guess)]


def _described(path: Path, tiff: Any, series: Any, describing: tuple[Path, ...]) -> StoredArray:
    check_limit(series.keyframe.size, MAX_VOXELS_AT_ONCE, "pixels in one plane")
    axes = "".join(_AXES.get(axis, "Q") for axis in series.axes.upper())
    sizes, in_micrometres = voxel_sizes(tiff, series)
    files: tuple[Path, ...] = (path,)
    load = partial(_load, series)
    if series.kind in ("ome", "mmstack", "ndtiff"):  # these can span several files
        pages = list(series)
        files = _files(path, [page for page in pages if page is not None]) + describing
        if lost := sum(page is None for page in pages):
            load = partial(_refuse_gaps, lost, len(pages), missing_files(tiff))
    elif series.kind == "generic" and (others := missing_files(tiff)):
        raise ValueError(f"its description names {others[0]}, which is missing; was it renamed?")
    return StoredArray(
        load,
        series.shape,
        series.dtype,
        axes,
        sizes,
        in_micrometres,
        *_axes_if_one_channel(tiff, series, axes),
        name=series.name if series.kind == "ome" else "",
        files=files,
        to_light=_to_light(tiff, series.keyframe),
    )


def _files(path: Path, pages: list[Any]) -> tuple[Path, ...]:
    """Name the files of these pages as the listing of `path`'s folder would."""
    own = path.resolve()
    homes = map(Path, dict.fromkeys(page.parent.filehandle.path for page in pages))
    return tuple(
        path if home == own else path.parent / os.path.relpath(home, path.parent.resolve())
        for home in homes
    )


def _axes_if_one_channel(tiff: Any, series: Any, axes: str) -> tuple[str | None, bool]:
    """Return the axes without tifffile's defaults, and whether these are the likelier ones.

    It stores 3 or 4 slices as planes of colour, and those of an ImageJ or OME stack as channels.
    """
    if "SYX" in axes and series.kind in ("shaped", "generic", "uniform"):
        return axes.replace("S", "Q"), True
    if ome := tiff.ome_metadata:
        by_default = 'Creator="tifffile' in ome and not re.search(r"<Channel [^>]*Name=", ome)
    else:
        by_default = description(tiff).get("ImageJ") == _TIFFFILE_IMAGEJ
    if not by_default or axes not in ("CYX", "ZCYX"):
        return None, False
    has_spacing = axes == "CYX" and "spacing" in description(tiff)
    most = FEW_CHANNELS if has_spacing else MOST_CHANNELS
    return "Q" * (len(axes) - 2) + "YX", series.shape[-3] > most


def _refuse_gaps(lost: int, planes: int, files: list[str]) -> None:
    cause = f"{files[0]} is missing" if files else "it is damaged or cut short"
    raise ValueError(f"{lost:,} of its {planes:,} planes cannot be found: {cause}")


def _load(series: Any) -> Any:
    if series.nbytes <= stored.IN_MEMORY_BYTES:
        return _whole(series)
    with _reopened(series) as owner:
        if series.dataoffset is not None and not series.is_multifile:
            dtype = series.dtype.newbyteorder(owner.byteorder)
            return np.memmap(owner.filehandle.path, dtype, "r", series.dataoffset, series.shape)
        from embryosim.agents.support.images.zarr_arrays import tiff_array

        return tiff_array(series)


def _whole(series: Any) -> np.ndarray:
    with _reopened(series) as owner:
        return owner.asarray(series=series).reshape(series.shape)


@contextmanager
def _reopened(series: Any) -> Iterator[Any]:
    """Open the file in which a series begins, which in a set of files may be any of them."""
    owner = series.keyframe.parent
    with ExitStack() as handles, strictly():
        for tiff in (owner, series.parent):
            tiff.filehandle.open()
            handles.callback(tiff.filehandle.close)
        yield owner


def _to_light(tiff: Any, page: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    """Undo a scale on which higher values are not brighter.

    ImageJ stores its display's colours in this way, and tifffile its masks, with the values intact.
    """
    if tiff.is_imagej or page.bitspersample == 1:
        return None
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        black = {"u": 2**page.bitspersample - 1, "i": -1}.get(page.dtype.kind, 1)
        return lambda values: black - values
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        light = palette_brightness(page.colormap.T)
        if light is not None and (np.diff(light.astype(int)) < 0).any():
            return (light // 257 if page.dtype == np.uint8 and light.max() > 255 else light).take
    return None
