"""Choose the opener for a file."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from embryosim.agents.support.guards import is_zarr
from embryosim.agents.support.images.stored import StoredArray

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".stk")
LOSSY_SUFFIXES = (".jpg", ".jpeg")
_OPENERS = {
    **dict.fromkeys(TIFF_SUFFIXES, "tiff_series"),
    **dict.fromkeys((".png", ".bmp", *LOSSY_SUFFIXES), "pictures"),
    **dict.fromkeys((".h5", ".hdf5", ".ims", ".xml"), "hdf5"),
    ".czi": "zeiss",
    ".nd2": "nikon",
    ".lif": "leica",
}
"""The module in `formats` for each suffix."""
_EXTRA_LIBRARIES = ("czifile", "h5py", "hdf5plugin", "liffile", "nd2")
UNREAD_SUFFIXES = (
    *(".dcm", ".dm3", ".dm4", ".dv", ".gif", ".ics", ".jp2", ".klb", ".lof", ".mha", ".mhd"),
    *(".mrc", ".n5", ".nii", ".nii.gz", ".nrrd", ".oib", ".oif", ".oir", ".ozx", ".pgm", ".sld"),
    *(".v3draw", ".vsi", ".webp", ".zarr.zip", ".zvi"),
)
"""Images in these formats are refused, so that none is passed over unseen."""
FORMATS = "TIFF, PNG, JPEG, OME-Zarr, CZI, ND2, LIF, Imaris or HDF5"


def is_image_file(path: Path) -> bool:
    """Tell whether a path is a Zarr store, a file in a format that is read, or a part of one."""
    path = container_of(path)
    if is_zarr(path):
        return path.suffix.lower() != ".geff"
    if path.suffix.lower() not in _OPENERS or not path.is_file():
        return False
    if path.suffix.lower() == ".xml":  # only BigDataViewer's
        with path.open("rb") as file:
            return bool(re.search(rb"<SpimData.*\.(h5|hdf5)<", file.read(2**14), re.DOTALL))
    return True


def container_of(path: Path) -> Path:
    """Return the file in a path such as `plate.lif/Series002`, or else the path itself."""
    return path if path.exists() else next(filter(Path.is_file, path.parents), path)


def stored_arrays(path: Path) -> list[StoredArray]:
    """Return the images of one file or Zarr image, with one for each stage position."""
    opener = "ome_zarr" if is_zarr(path) else _OPENERS.get(path.suffix.lower())
    if opener is None:
        raise ValueError(f"this is no {FORMATS} image; Fiji can save most images as a TIFF")
    try:
        module = import_module(f"{__package__}.formats.{opener}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRA_LIBRARIES:
            raise
        raise ValueError(
            f"reading {path.suffix} files needs {error.name}; in embryosim's folder, run "
            "pip install '.[formats]'"
        ) from None
    arrays = module.open_arrays(path)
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
