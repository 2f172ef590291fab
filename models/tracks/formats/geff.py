"""GEFF, the graph exchange format: a Zarr store with arrays of nodes and edges."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import zarr

from embryosim.agents.support.guards import MAX_POINTS, check_limit
from embryosim.agents.support.images.zarr_arrays import guarded
from embryosim.agents.support.units import micrometres, minutes
from embryosim.agents.table import POSITION, VERSION_COLUMN
from embryosim.models.tracks.reading.assembly import own_links
from embryosim.models.tracks.reading.columns import check_columns, match_columns
from embryosim.models.tracks.reading.records import Records
from embryosim.models.tracks.reading.settings import ReadingSettings


def read_geff(path: Path, settings: ReadingSettings) -> Records:
    """Read a GEFF group, or the only one in a Zarr store.

    The arrays are opened with zarr itself, as each must be checked before it is decoded.
    """
    group = _find_group(path)
    metadata: Any = group.attrs["geff"]
    count = _array(group, "nodes/ids").size
    folder = Path(path, group.path, "nodes/props")
    names = sorted(entry.name for entry in folder.iterdir() if entry.is_dir())
    axes = _axes(metadata, names)
    chosen = {role: axis["name"] for role, axis in axes.items()}
    if "t" in chosen and (frame := match_columns(names, {}).get("frame")) is not None:
        chosen["frame"] = names[frame]
    if metadata.get("sphere"):
        chosen["radius"] = metadata["sphere"]
    chosen |= {str(role): name for role, name in settings.columns.items()}
    if VERSION_COLUMN in names:
        order = (metadata.get("extra") or {}).get("embryosim", {}).get("columns", [])
        names = [name for name in dict.fromkeys([*order, *names]) if name in names]
    found = match_columns(names, chosen)
    check_columns(found, names, chosen)
    wanted = found if VERSION_COLUMN in found else ["frame", "t", *POSITION, "radius"]
    points = pd.DataFrame(
        {role: _property(group, names[found[role]], count) for role in wanted if role in found},
        copy=False,
    )
    ids = _array(group, "nodes/ids")[...]
    points.index = pd.Index(ids, name="node")
    edges = _array(group, "edges/ids")[...].reshape(-1, 2)
    ends = pd.DataFrame(edges, columns=["source", "target"])
    records = Records("geff", points, ends, pd.Series(ids, name="id"))
    _apply_units(records, axes, settings)
    return records


def _find_group(path: Path) -> zarr.Group:
    root = zarr.open_group(path, mode="r", use_consolidated=False)
    if "geff" in root.attrs:
        return root
    inside = {name: group for name, group in root.groups() if "geff" in group.attrs}
    if len(inside) != 1:
        choice = f"; choose one of {', '.join(sorted(inside))}" if inside else ""
        raise ValueError(f"this Zarr store holds {len(inside)} GEFF graphs{choice}")
    return inside.popitem()[1]


def _axes(metadata: Any, names: list[str]) -> dict[str, Any]:
    """Return the axes by role: as hinted, or else by name, or else in the order z, y, x."""
    listed = {axis["name"]: axis for axis in metadata.get("axes") or []}
    hints = metadata.get("display_hints") or {}
    keys = {"t": "time", "z": "depth", "y": "vertical", "x": "horizontal"}
    named = {role: list(listed)[i] for role, i in match_columns(list(listed), {}).items()}
    named["t"] = next(
        (name for name, axis in listed.items() if axis.get("type") == "time"),
        named.get("t") or named.get("frame") or hints.get("display_time", ""),
    )
    space = [name for name, axis in listed.items() if axis.get("type") == "space"]
    if not {"y", "x"} <= set(named) or not set(space) <= set(named.values()):
        hinted = {role: hints.get(f"display_{keys[role]}") for role in POSITION}
        in_order = dict(zip("xyz", reversed(space), strict=False))
        named |= hinted if space and set(space) <= set(hinted.values()) else in_order
    return {role: listed[named[role]] for role in keys if named.get(role) in listed}


def _array(group: zarr.Group, name: str, shape: tuple[int, ...] | None = None) -> Any:
    if name not in group:
        raise ValueError(f"the array {name} is missing")
    array = guarded(group[name])
    check_limit(max(array.shape), MAX_POINTS, f"rows in {name}")
    if array.shape != (shape or array.shape) or array.size > 2 * MAX_POINTS:
        raise ValueError(f"the array {name} has the wrong shape, {array.shape}")
    return array


def _property(group: zarr.Group, name: str, count: int) -> pd.Series:
    values = _array(group, f"nodes/props/{name}/values", (count,))[...]
    column = pd.Series(values.astype(object) if values.dtype.kind == "T" else values, copy=False)
    if (missing := f"nodes/props/{name}/missing") in group:
        column = column.mask(_array(group, missing, (count,))[...].astype(bool))
    return column


def _apply_units(records: Records, axes: dict[str, Any], settings: ReadingSettings) -> None:
    """A value times `scale`, plus `offset`, is in `scaled_unit`, or else in `unit`."""
    lengths, stretch = [], []
    for role in POSITION:
        axis = axes.get(role, {})
        scale = float(axis.get("scale") or 1)
        unit = micrometres(axis.get("scaled_unit") or axis.get("unit"))
        lengths.append(unit and unit * scale)
        stretch.append(scale)
        if axis.get("offset") and settings.scale is None:
            records.points[role] = records.points[role] + float(axis["offset"]) / scale
    records.lengths, records.stretch = tuple(lengths), tuple(stretch)
    time = axes.get("t", {})
    if unit := minutes(time.get("scaled_unit") or time.get("unit")):
        records.time_unit = unit * float(time.get("scale") or 1)
    if time.get("unit") == "frame" and VERSION_COLUMN not in records.points:
        records.points["frame"] = records.points.get("frame", records.points["t"])


def write_geff(table: pd.DataFrame, path: Path) -> None:
    """Write each row as a node, numbered from 1, with every column as a property."""
    from geff.core_io import write_arrays
    from geff_spec import Axis, DisplayHint, GeffMetadata

    properties: Any = {}
    for name, column in table.items():
        if not str(name).isidentifier():
            raise ValueError(f"GEFF cannot hold a column named {name!r}")
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        kind = float if pd.api.types.is_numeric_dtype(column) else str
        properties[name] = {
            "values": column.to_numpy() if plain else np.array(column.tolist()).astype(kind),
            "missing": None if plain or not column.hasnans else column.isna().to_numpy(),
        }
    space = [Axis(name=axis, type="space", unit="micrometer") for axis in POSITION]
    metadata = GeffMetadata(
        directed=True,
        axes=[Axis(name="t", type="time", unit="frame"), *space],
        node_props_metadata={},
        edge_props_metadata={},
        sphere="radius" if "radius" in table else None,
        display_hints=DisplayHint(
            display_horizontal="x", display_vertical="y", display_depth="z", display_time="t"
        ),
        extra={"embryosim": {"columns": list(table.columns)}},
    )
    ids = np.arange(1, len(table) + 1, dtype=np.uint64)
    links = own_links(table, table["t"].to_numpy())
    write_arrays(path, ids, properties, ids[links], {}, metadata)
