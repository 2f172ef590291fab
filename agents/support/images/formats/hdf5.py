"""HDF5: Imaris, BigDataViewer, and single datasets such as ilastik's."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from embryosim.agents.support.images.formats import bigdataviewer, imaris
from embryosim.agents.support.images.formats.blocks import BlockArray
from embryosim.agents.support.images.formats.volumes import open_hdf5
from embryosim.agents.support.images.stored import StoredArray, in_one_unit

_NARROWEST_IMAGE = 16
"""A narrower dataset of two unnamed axes is a table."""


def open_arrays(path: Path) -> list[StoredArray]:
    """Open an HDF5 file, or the one that BigDataViewer's XML describes."""
    xml = path if path.suffix.lower() == ".xml" else path.with_suffix(".xml")
    path = bigdataviewer.data_file(xml) if path == xml else path
    with open_hdf5(path) as file:
        if imaris.FINEST_LEVEL in file:
            return [imaris.described(path, file)]
        if times := bigdataviewer.time_points(file):
            return bigdataviewer.described(path, xml, file, times)
        found = list[Any]()
        file.visititems(lambda name, node: found.append(node))
        return [_dataset(path, node) for node in found if _is_image(node)]


def _is_image(node: Any) -> bool:
    if not isinstance(node, h5py.Dataset) or node.dtype.kind not in "buif" or node.ndim < 2:
        return False
    return "axistags" in node.attrs or node.ndim > 2 or min(node.shape) >= _NARROWEST_IMAGE


def _dataset(path: Path, node: Any) -> StoredArray:
    tags = json.loads(node.attrs.get("axistags", "{}")).get("axes", [])
    names = [tag["key"].upper() for tag in tags] or [axis.label.upper() for axis in node.dims]
    axes = "".join(name if name in tuple("TCZYX") else "Q" for name in names)
    if len(axes) != node.ndim or not {"Y", "X"} <= set(axes):
        axes = "Q" * (node.ndim - 2) + "YX"
    sizes, in_micrometres = _voxel_sizes(node.attrs, tags)
    name = node.name.lstrip("/")
    return StoredArray(
        partial(_load, path, name), node.shape, node.dtype, axes, sizes, in_micrometres, name=name
    )


def _load(path: Path, name: str) -> BlockArray:
    dataset = open_hdf5(path)[name]
    return BlockArray(dataset.shape, dataset.dtype, 0, lambda _, box: dataset[box])


def _voxel_sizes(attributes: Any, tags: list[dict[str, Any]]) -> tuple[dict[str, float], bool]:
    if "element_size_um" in attributes:  # from Fiji's HDF5 plugin
        return dict(zip("XYZ", attributes["element_size_um"][::-1].tolist(), strict=False)), True
    units = {
        key.upper(): unit for key, unit in json.loads(attributes.get("axis_units", "{}")).items()
    }
    sizes = {tag["key"].upper(): tag.get("resolution", 0) for tag in tags if tag["key"] in "zyx"}
    return in_one_unit(sizes, units)
