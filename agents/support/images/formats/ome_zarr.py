"""OME-Zarr images, label images, plates and collections, and bare Zarr arrays."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from embryosim.agents.support.guards import is_zarr, visible_files
from embryosim.agents.support.images.stored import StoredArray, in_one_unit
from embryosim.agents.support.images.zarr_arrays import guarded


def image_paths(path: Path) -> list[Path]:
    """Return the images of a store: itself, the fields of a plate, or the members of a group."""
    node = zarr.open(path, mode="r")
    attributes = _attributes(node)
    if isinstance(node, zarr.Array) or "multiscales" in attributes:
        return [path]
    if "geff" in attributes:
        return []
    listed = attributes.get("plate", {}).get("wells") or attributes.get("well", {}).get("images")
    members = [path / entry["path"] for entry in listed or ()]
    if lost := [member for member in members if not is_zarr(member)]:
        raise ValueError(f"it lists {lost[0].relative_to(path)}, which is missing")
    members = members or list(filter(is_zarr, visible_files(path)))
    return [image for member in members for image in image_paths(member)]


def label_path(image: Path) -> Path | None:
    """Return the label image that lies inside an OME-Zarr image, if there is one."""
    folder = image / "labels"
    paths = list(filter(is_zarr, visible_files(folder))) if folder.is_dir() else []
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        raise ValueError(f"it holds the labels {names}; give one of them, as in {paths[0]}")
    return paths[0] if paths else None


def open_arrays(path: Path) -> list[StoredArray]:
    """Open the finest level of an image or a label image, another level, or a bare array."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        group = zarr.open(path.parent, mode="r") if is_zarr(path.parent) else node
        for pyramid in _attributes(group).get("multiscales", ()):
            for level in pyramid["datasets"]:
                if level["path"] == path.name:
                    return [_level(path.parent, group, pyramid, level)]
        names: Any = getattr(node.metadata, "dimension_names", None)
        names = names or node.attrs.get("_ARRAY_DIMENSIONS") or ()
        axes = "".join(_letter({"name": name}) for name in names)
        if not {"Y", "X"} <= set(axes):
            axes = "Q" * (node.ndim - 2) + "YX"
        array = guarded(node)
        return [StoredArray(lambda: array, array.shape, array.dtype, axes, files=(path,))]
    if "multiscales" not in _attributes(node):
        inside = ", ".join(sorted(node.keys())[:10]) or "nothing"
        raise ValueError(f"this Zarr group is no OME-Zarr image; it holds {inside}")
    pyramid = _attributes(node)["multiscales"][0]
    return [_level(path, node, pyramid, pyramid["datasets"][0])]


def _attributes(node: Any) -> Any:
    return node.attrs.get("ome", node.attrs)


def _level(path: Path, group: Any, pyramid: dict[str, Any], level: dict[str, Any]) -> StoredArray:
    array = guarded(group[level["path"]])
    system = pyramid.get("coordinateSystems", [pyramid])[0]  # from version 0.6
    described = system.get("axes", "tczyx")  # fixed before version 0.3, and bare names in it
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in described]
    if len(described) != array.ndim:
        raise ValueError(f"{len(described)} axes are named for an array of shape {array.shape}")
    scale = np.ones(array.ndim)
    for owner in (level, pyramid):
        for transform in owner.get("coordinateTransformations") or []:
            for step in transform.get("transformations", [transform]):
                scale *= step.get("scale", 1)
    axes = [_letter(axis) for axis in described]
    spatial = [i for i, axis in enumerate(described) if axis.get("type") == "space"]
    for i, name in zip(reversed(spatial), "XYZ", strict=False):
        axes[i] = axes[i].replace("Q", name)
    sizes, in_micrometres = in_one_unit(
        {name: float(size) for name, size in zip(axes, scale, strict=True) if name in "ZYX"},
        {name: axis.get("unit") for name, axis in zip(axes, described, strict=True)},
    )
    files = (path / level["path"], *filter(Path.is_file, (path / "zarr.json", path / ".zattrs")))
    return StoredArray(
        lambda: array, array.shape, array.dtype, "".join(axes), sizes, in_micrometres, files=files
    )


def _letter(axis: dict[str, Any]) -> str:
    name = str(axis["name"]).upper()
    if name in tuple("TCZYX"):
        return name
    return {"time": "T", "channel": "C"}.get(axis.get("type", name.lower()), "Q")
