"""GEFF, the graph exchange format: a Zarr store with arrays of nodes and edges."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import MAX_POINTS, check_limit
from embryosim.agents.support.units import micrometres, minutes
from embryosim.agents.table import POSITION, VERSION_COLUMN
from embryosim.models.tracks.reading.columns import find_columns, match_columns
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.track_links import table_links
from embryosim.models.tracks.tracks import components

_HINTS = {
    "t": "display_time",
    "z": "display_depth",
    "y": "display_vertical",
    "x": "display_horizontal",
}
_UNITS = {"t": "frame"} | dict.fromkeys([*POSITION, "radius"], "micrometer")


def is_geff(folder: Path) -> bool:
    """Tell a GEFF group by its attributes, in Zarr 2 or 3."""
    files = [path for path in (folder / ".zattrs", folder / "zarr.json") if path.is_file()]
    contents = (json.loads(path.read_bytes()) for path in files)
    return any("geff" in content.get("attributes", content) for content in contents)


def groups_in(folder: Path, depth: int = 3) -> list[Path]:
    """Find the GEFF groups in a store, whose own folders need not be marked as Zarr groups."""
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.isdigit())
    found = [path for path in inner if is_geff(path)]
    return found or [group for path in inner if depth > 1 for group in groups_in(path, depth - 1)]


def read_geff(path: Path, settings: ReadingSettings) -> RawTracks:
    """Read a GEFF group with zarr itself, as each array must be checked before it is decoded."""
    import zarr

    group = zarr.open_group(path, mode="r", use_consolidated=False)
    metadata: Any = group.attrs["geff"]
    names = sorted(entry.name for entry in (path / "nodes/props").iterdir() if entry.is_dir())
    axes = _axes(metadata, names)
    chosen = {role: axis["name"] for role, axis in axes.items()}
    if "t" in chosen and (frame := match_columns(names, {}).get("frame")) is not None:
        chosen["frame"] = names[frame]
    if metadata.get("sphere"):
        chosen["radius"] = metadata["sphere"]
    chosen |= {str(role): name for role, name in settings.columns.items()}
    if VERSION_COLUMN in names:
        order = (metadata.get("extra") or {}).get("embryosim", {}).get("columns", [])
        added = {*(metadata.get("track_node_props") or {}).values()} - {*order, "track_id"}
        names = [name for name in dict.fromkeys([*order, *names]) if name in {*names} - added]
    found = find_columns(names, chosen)
    if VERSION_COLUMN not in found:
        parents = ["parent_id"] if "solution" in found else []
        roles = ["frame", "t", *POSITION, "radius", "solution", *parents]
        found = {role: found[role] for role in roles if role in found}
    ids = _array(group, "nodes/ids")[...]
    columns = {role: _property(group, "nodes", names[i], len(ids)) for role, i in found.items()}
    points = pd.DataFrame(columns, copy=False).set_axis(pd.Index(ids, name="node"))
    edges = pd.DataFrame(
        _array(group, "edges/ids")[...].reshape(-1, 2), columns=["source", "target"]
    )
    if "solution" in found and VERSION_COLUMN not in found:
        edges = _chosen_edges(group, edges, points, names[found["solution"]])
    raw = RawTracks("geff", points, edges, pd.Series(ids, name="id"))
    _apply_units(raw, axes, settings)
    if "radius" in found:
        declared = (metadata.get("node_props_metadata") or {}).get(names[found["radius"]], {})
        raw.radius_unit = micrometres(declared.get("unit"))
    return raw


def _chosen_edges(group: Any, edges: pd.DataFrame, points: pd.DataFrame, flag: str) -> pd.DataFrame:
    """Keep the edges of the solution. ultrack may flag every edge, but also names each parent."""
    if "parent_id" in points:
        parents = points["parent_id"].reindex(edges["target"]).to_numpy(float)
        return edges[parents == edges["source"]]
    if f"edges/props/{flag}" in group:
        return edges[_property(group, "edges", flag, len(edges)).ne(0)]
    return edges


def _axes(metadata: Any, names: list[str]) -> dict[str, Any]:
    """Return the axes by role: as hinted, or else by name, or else in the order z, y, x."""
    listed = {axis["name"]: axis for axis in metadata.get("axes") or []}
    hints = metadata.get("display_hints") or {}
    named = {role: list(listed)[i] for role, i in match_columns(list(listed), {}).items()}
    named["t"] = next(
        (name for name, axis in listed.items() if axis.get("type") == "time"),
        named.get("t") or named.get("frame") or hints.get("display_time", ""),
    )
    space = [name for name, axis in listed.items() if axis.get("type") == "space"]
    if not {"y", "x"} <= set(named) or not set(space) <= set(named.values()):
        hinted = {role: hints.get(_HINTS[role]) for role in POSITION}
        in_order = dict(zip("xyz", reversed(space), strict=False))
        named |= hinted if space and set(space) <= set(hinted.values()) else in_order
    return {role: listed[named[role]] for role in _HINTS if named.get(role) in listed}


def _array(group: Any, name: str, shape: tuple[int, ...] | None = None) -> Any:
    from embryosim.agents.support.images.zarr_arrays import guarded

    if name not in group:
        raise ValueError(f"the array {name} is missing")
    array = guarded(group[name])
    check_limit(max(array.shape), MAX_POINTS, f"rows in {name}")
    if array.shape != (shape or array.shape) or array.size > 2 * MAX_POINTS:
        raise ValueError(f"the array {name} has the wrong shape, {array.shape}")
    return array


def _property(group: Any, kind: str, name: str, count: int) -> pd.Series:
    values = _array(group, f"{kind}/props/{name}/values", (count,))[...]
    column = pd.Series(values.astype(object) if values.dtype.kind == "T" else values, copy=False)
    if (missing := f"{kind}/props/{name}/missing") in group:
        column = column.mask(_array(group, missing, (count,))[...].astype(bool))
    return column


def _apply_units(raw: RawTracks, axes: dict[str, Any], settings: ReadingSettings) -> None:
    """A value times `scale`, plus `offset`, is in `scaled_unit`, or else in `unit`."""
    lengths, stretch = [], []
    for role in POSITION:
        axis = axes.get(role, {})
        scale = float(axis.get("scale") or 1)
        unit = micrometres(axis.get("scaled_unit") or axis.get("unit"))
        lengths.append(unit and unit * scale)
        stretch.append(scale)
        if axis.get("offset") and settings.scale is None:
            raw.points[role] = raw.points[role] + float(axis["offset"]) / scale
    raw.lengths, raw.stretch = tuple(lengths), tuple(stretch)
    time = axes.get("t", {})
    if unit := minutes(time.get("scaled_unit") or time.get("unit")):
        raw.time_unit = unit * float(time.get("scale") or 1)
    if time.get("unit") == "frame" and VERSION_COLUMN not in raw.points:
        raw.points["frame"] = raw.points.get("frame", raw.points["t"])


def write_geff(table: pd.DataFrame, path: Path) -> None:
    """Write each row as a node, numbered from 1, with every column as a property."""
    import zarr
    from geff_spec import GeffMetadata

    if path.is_dir() and any(path.iterdir()):
        raise FileExistsError(f"{path} exists already; remove it or choose another name")
    links = table_links(table, table["t"].to_numpy())
    ids = np.arange(1, len(table) + 1, dtype=np.uint64)
    arrays, declared = {"nodes/ids": ids, "edges/ids": ids[links]}, {}
    groupings, added = _groupings(table, links)
    for name, column in table.assign(**added).items():
        if not str(name).isidentifier():
            raise ValueError(f"GEFF cannot hold a column named {name!r}")
        values = column.to_numpy()
        if not (isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"):
            numeric = pd.api.types.is_numeric_dtype(column)
            values = column.to_numpy(float, na_value=np.nan) if numeric else values.astype(str)
            if column.hasnans:
                arrays[f"nodes/props/{name}/missing"] = column.isna().to_numpy()
        arrays[f"nodes/props/{name}/values"] = values
        dtype = "str" if values.dtype.kind == "U" else values.dtype.name
        declared[name] = {"identifier": name, "dtype": dtype, "unit": _UNITS.get(str(name))}
    axes = [
        {"name": name, "type": "time" if name == "t" else "space", "unit": _UNITS[name]}
        | (table[name].agg(["min", "max"]).to_dict() if len(table) else {})
        for name in _HINTS
    ]
    metadata = {
        "directed": True,
        "axes": axes,
        "node_props_metadata": declared,
        "edge_props_metadata": {},
        "sphere": "radius" if "radius" in table else None,
        "track_node_props": groupings,
        "display_hints": {hint: name for name, hint in _HINTS.items()},
        "extra": {"embryosim": {"columns": list(table.columns)}},
    }
    attributes = {"geff": GeffMetadata.model_validate(metadata).model_dump(mode="json")}
    group = zarr.open_group(path, mode="w-", zarr_format=2, attributes=attributes)
    group.require_group("edges/props")
    for name, values in arrays.items():
        group.create_array(
            name, data=values, chunks=(min(len(values), 2**20) or 1, *values.shape[1:])
        )


def _groupings(table: pd.DataFrame, links: np.ndarray) -> tuple[dict[str, str], dict[str, Any]]:
    """Return the names of the tracklet and lineage properties, and those that must be added.

    A tracklet ends only at a division or a merge, whereas a track of ours also ends at a gap.
    """
    plain = np.logical_and(*(np.bincount(ends)[ends] == 1 for ends in links.T))
    names, added = {"tracklet": "track_id"}, {}
    for kind, joining in (("tracklet", links[plain]), ("lineage", links)):
        same_track = np.equal(*table["track_id"].to_numpy()[links.T])
        if kind == "lineage" or (same_track != plain).any():
            names[kind] = f"{kind}_id" if f"{kind}_id" not in table else f"geff_{kind}_id"
            added[names[kind]] = components(joining, len(table)) + 1
    return names, added
