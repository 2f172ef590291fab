"""Choose the opener for a file."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from embryosim.agents.support.guards import is_zarr
from embryosim.agents.support.images.stored import StoredArray

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk")
OPENERS = {
    **dict.fromkeys(TIFF_SUFFIXES, "tiff_series"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), "pictures"),
}
"""The module in `formats` for each suffix."""
UNREAD_SUFFIXES = (
    *(".avi", ".dcm", ".dm3", ".dm4", ".dv", ".gif", ".ics", ".jp2", ".klb", ".lof", ".mha"),
    *(".mhd", ".mov", ".mp4", ".mrc", ".n5", ".nii", ".nii.gz", ".nrrd", ".oib", ".oif", ".oir"),
    *(".pgm", ".sld", ".v3draw", ".vsi", ".webp", ".zvi"),
)
"""Images in these formats are refused, so that none is passed over unseen."""
FORMATS = "TIFF, PNG, JPEG or OME-Zarr"


def is_image_file(path: Path) -> bool:
    """Tell by its name whether a path is an image or a Zarr store in a format that is read."""
    if is_zarr(path):
        return path.suffix.lower() != ".geff"
    return path.suffix.lower() in OPENERS and path.is_file()


def stored_arrays(path: Path) -> list[StoredArray]:
    """Return the images of one file or Zarr image, with one for each stage position."""
    opener = "ome_zarr" if is_zarr(path) else OPENERS.get(path.suffix.lower())
    if opener is None:
        raise ValueError(f"this is no {FORMATS} image; Fiji can save most images as a TIFF")
    arrays = import_module(f"{__package__}.formats.{opener}").open_arrays(path)
    return [position for array in arrays for position in _positions(array)]


def _positions(array: StoredArray) -> list[StoredArray]:
    axes = [i for i, axis in enumerate(array.axes) if axis == "P"]
    places = list(np.ndindex(*(array.shape[i] for i in axes)))
    return [
        replace(
            array,
            fixed=dict(zip(axes, place, strict=True)),
            name=f"{array.name}_p{number}".lstrip("_") if len(places) > 1 else array.name,
        )
        for number, place in enumerate(places)
    ]
