"""Find the objects that the rows of a tracker's table stand for."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.masks import Field
from embryosim.experiments.evaluation.points import match_points
from embryosim.experiments.evaluation.sides import Side
from embryosim.models.tracks.reading.reader import read_tracks
from embryosim.models.tracks.tracks import Tracks

_OFFSETS = (0, 1)
"""TrackMate's label images hold each spot's or track's ID + 1, as its IDs begin at 0."""


def rows_by_position(
    objects: pd.DataFrame, points: pd.DataFrame, field: Field, max_distance: float | None
) -> np.ndarray:
    """Return the object that each point lies on, or -1."""
    reach = np.maximum(objects["radius"].to_numpy(), field.spacing.max())
    matches, _ = match_points(objects, points, np.full(len(objects), max_distance or reach))
    rows = np.full(len(points), -1)
    rows[matches[matches >= 0]] = np.flatnonzero(matches >= 0)
    return rows


def read_label_column(
    table: Side, column: str, reading: dict[str, Any]
) -> tuple[Tracks, np.ndarray, np.ndarray | None]:
    """Return the table's tracks, the column's values, and the rows' positions if it has any."""
    columns = reading["columns"] | {"z": "", "y": column, "x": column}
    in_place_of_positions: dict[str, Any] = reading | {"columns": columns, "scale": 1}
    tracks = replace(read_tracks(table.points, **in_place_of_positions), notes=())
    values, positions = tracks.positions[:, 2], None
    if (values != tracks.positions[:, 1]).any() or (values % 1).any():  # the file is no table
        if column.lower() == "id" and tracks.point_ids is not None:
            return tracks, tracks.point_ids, tracks.positions
        raise ValueError(
            f"{table.name} has no column {column} of whole numbers: without --label-column, its "
            "points go to the labels by position"
        )
    with suppress(ValueError):  # it needs no positions
        positions = read_tracks(table.points, **reading).positions
    return tracks, values, positions if positions is None or len(positions) == len(values) else None


def rows_by_label(
    objects: pd.DataFrame,
    t: np.ndarray,
    values: np.ndarray,
    positions: np.ndarray | None,
    name: str,
    notes: list[str],
) -> np.ndarray:
    """Return the object that each of the `values` names in its frame `t`, or -1.

    Of the values as they are and plus one, those count that name more objects at their `positions`.
    """
    labels, choices = pd.MultiIndex.from_frame(objects[["t", "label"]]), []
    for offset in _OFFSETS:
        keys = pd.MultiIndex.from_arrays([t, values + offset])
        rows = np.where(keys.duplicated(), -1, labels.get_indexer(keys))
        named = np.flatnonzero(rows >= 0)
        agreeing = len(named)
        if positions is not None and agreeing:
            agreeing = _in_place(objects.iloc[rows[named]], positions[named])
        choices.append((agreeing, -offset, len(named), rows))
    agreeing, offset, named_count, rows = max(choices, key=lambda choice: choice[:2])
    if 2 * agreeing < named_count:
        raise ValueError(
            f"the labels in {name} lie elsewhere than their rows' positions: give another "
            "--label-column, or none to go by position"
        )
    if offset:
        notes.append(f"The labels are the values in {name} plus one, as TrackMate writes them.")
    return rows


def _in_place(objects: pd.DataFrame, positions: np.ndarray) -> int:
    """Count the objects that lie at their positions, in whichever axes, units and drift."""
    t = objects["t"].to_numpy()
    ours, theirs = (
        (table - table.groupby(t).transform("mean")).to_numpy()
        for table in (objects[POSITION], pd.DataFrame(positions))
    )
    misses = np.linalg.norm(ours - theirs @ np.linalg.lstsq(theirs, ours)[0], axis=1)
    return int(np.count_nonzero(misses <= objects["radius"].to_numpy()))
