"""The table and the graph of napari's tracks layer."""

import ast
import re
from os import PathLike
from pathlib import Path

import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.models.tracks.formats.table import write_csv
from embryosim.models.tracks.reading.cells import is_number
from embryosim.models.tracks.reading.columns import find_columns
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.text_table import TextTable, unpacked

LAYER_COLUMNS = ["track_id", "t", *POSITION]


def read_without_header(text: TextTable, settings: ReadingSettings) -> RawTracks:
    """Read a table without a header: as `columns` says, or else in napari's order."""
    start = next(i for i, row in enumerate(text.rows) if sum(map(is_number, row)) >= 3)
    row = text.rows[start]
    filled = [i for i, cell in enumerate(row) if cell]
    if [row[i] for i in filled] == list(map(str, range(len(filled)))):
        start += 1  # the header that pandas gives an array
    notes = []
    if settings.columns:
        names = list(map(str, range(1, len(row) + 1)))
        places = find_columns(names, settings.columns)
    elif len(filled) in (4, 5):
        roles = [role for role in LAYER_COLUMNS if role != "z" or len(filled) == 5]
        places = dict(zip(roles, filled, strict=True))
        notes.append(f"There is no header, so the columns were taken as {', '.join(roles)}.")
    else:
        raise ValueError(
            f"it has {len(filled)} columns and no header; add one, or give their numbers from 1, "
            "as in columns={track_id=1, t=2, z=3, y=4, x=5}"
        )
    return RawTracks("napari", text.read(start, places, width=len(row)), notes=notes)


def graph_beside(path: Path) -> Path | None:
    """Find cells_graph.txt or .json for cells.csv, cells_data.csv or cells_tracks.csv."""
    stem = unpacked(path).stem
    stems = [f"{stem}_graph", re.sub("(data|tracks)$", "graph", stem)]
    names = [name + suffix for name in stems if name != stem for suffix in (".txt", ".json")]
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def read_graph(path: Path) -> pd.DataFrame:
    """Read `{child: [parents]}`, as JSON or as Python prints it. It is parsed and never run."""
    text = re.sub(r"np\.\w+\(([\d.]+)\)", r"\1", path.read_text("utf-8-sig").strip())
    try:
        pairs = [
            (str(child), str(parent))
            for child, parents in ast.literal_eval(text).items()
            for parent in (parents if isinstance(parents, list | tuple) else [parents])
        ]
    except (ValueError, SyntaxError, AttributeError):
        raise ValueError("the graph is not of the form {child: [parent, ...], ...}") from None
    index = pd.RangeIndex(1, len(pairs) + 1, name="the graph's entry")
    return pd.DataFrame(pairs, index, ["child", "parent"], dtype=str)


def napari_tracks(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, list[int]]]:
    """Turn a nuclei `table` into the arguments of `viewer.add_tracks(data, graph=graph)`.

    Returns
    -------
    data : DataFrame
        `track_id`, `t`, and `z`, `y`, `x` in µm, sorted by track and time.
    graph : dict
        The list of parents of each track whose parent is in the table.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.models import napari_tracks
    >>> table = pd.DataFrame(dict(track_id=[1, 2], parent_track_id=[0, 1], t=[0, 1], z=0, y=0, x=0))
    >>> napari_tracks(table)[1]
    {2: [1]}
    """
    table = table.sort_values(["track_id", "t"], ignore_index=True)
    tracks = table.drop_duplicates("track_id")
    tracks = tracks[tracks["parent_track_id"].isin(tracks["track_id"])]
    pairs = tracks[["track_id", "parent_track_id"]].to_numpy().tolist()
    return table[LAYER_COLUMNS], {child: [parent] for child, parent in pairs}


def write_napari(
    table: pd.DataFrame, path: str | PathLike[str], graph_path: str | PathLike[str]
) -> None:
    """Write a nuclei `table` for napari: CSV at `path`, and a Python literal at `graph_path`.

    `read_tracks` finds the graph of NAME.csv at NAME_graph.txt.

    Examples
    --------
    >>> import pandas as pd
    >>> from embryosim.models import write_napari
    >>> table = pd.DataFrame(dict(track_id=[1, 2], parent_track_id=[0, 1], t=[0, 1], z=0, y=0, x=0))
    >>> write_napari(table, "cells.csv", "cells_graph.txt")
    """
    data, graph = napari_tracks(table)
    write_csv(data, Path(path))
    Path(graph_path).write_bytes(f"{graph}\n".encode())
