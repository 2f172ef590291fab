"""Tell a nuclei table that can be rendered as it is from tracks that a replay must complete."""

from pathlib import Path

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import reading
from embryosim.agents.table import COLUMNS, FORMAT_VERSION, VERSION_COLUMN, VIDEO_COUNT
from embryosim.experiments.config.settings import Config

_RESHAPING = ("frame_rate", "flatten", "neighbour_distance", "radius", "density_radius")
_RESAMPLING = ("fraction", "initial_count")


def finished(table: pd.DataFrame) -> pd.DataFrame | None:
    """Return a sound nuclei table in the renderer's order and types, or None for any other."""
    if table.empty or not {*COLUMNS, "density", "fate", VERSION_COLUMN} <= set(table):
        return None
    for name, kind in COLUMNS.items():
        values = table[name].to_numpy()
        if not (np.can_cast(values.dtype, kind, "same_kind") and np.isfinite(values).all()):
            return None
    table = table.astype(COLUMNS).sort_values(["t", "track_id"], ignore_index=True)
    is_valid = (
        (table[VERSION_COLUMN] == FORMAT_VERSION)
        & (table["track_id"] > 0)
        & (table["parent_track_id"] >= 0)
        & (table["radius"] > 0)
        & table["video_id"].between(1, VIDEO_COUNT)
        & table["cycle_state"].between(1, table["cycle_length"])
    )
    has_every_frame = table["t"].diff().fillna(0).max() <= 1
    return table if is_valid.all() and has_every_frame and _is_a_lineage(table) else None


def _is_a_lineage(table: pd.DataFrame) -> bool:
    """Tell whether each track covers consecutive frames, and starts after its one parent ends."""
    tracks = table.groupby("track_id")
    steps, parents = tracks["t"].diff().dropna(), tracks["parent_track_id"]
    parents_end = parents.first().map(tracks["t"].max())
    starts_too_early = parents_end >= tracks["t"].min()
    return (steps == 1).all() and parents.min().equals(parents.max()) and not starts_too_early.any()


def stored_table(config: Config) -> pd.DataFrame | None:
    """Return the finished table that `tracks` names, unless the settings ask to change it."""
    path, default = Path(config.tracks or ""), Config()
    if path.suffix.lower() != ".parquet" or not path.is_file() or config.embryo.mode == "simulate":
        return None
    changing = (config.value(name) != default.value(name) for name in (*_RESHAPING, *_RESAMPLING))
    if config.reading != default.reading or any(changing):
        return None
    with reading(path):
        return finished(pd.read_parquet(path))


def as_our_own(table: pd.DataFrame) -> pd.DataFrame:
    """Mark a table with our ids as a nuclei table, so that a replay keeps its ids and radii."""
    keys = table.reindex(columns=["track_id", "t"])
    if VERSION_COLUMN in table or not all(map(pd.api.types.is_integer_dtype, keys.dtypes)):
        return table
    if "parent_id" in table or not (keys["track_id"] > 0).all():
        return table
    mothers = table.get("parent_track_id", pd.Series(0, table.index)).fillna(0)
    return table.assign(parent_track_id=mothers.clip(lower=0), **{VERSION_COLUMN: FORMAT_VERSION})
