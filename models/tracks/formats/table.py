"""Tables of points: CSV and TSV, Parquet and DataFrames. Also those of ultrack and btrack."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from embryosim.agents.support.guards import MAX_POINTS, check_limit
from embryosim.agents.support.units import micrometres, minutes
from embryosim.agents.table import COLUMNS, POSITION, VERSION_COLUMN
from embryosim.models.tracks.reading.cells import first_cell, is_number, numbers
from embryosim.models.tracks.reading.columns import (
    LAST_RESORT_IDS,
    find_columns,
    match_columns,
    split_unit,
)
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.text_table import TextTable, from_arrow

_FORMULA = r"'*[=+\-@\t\r]"
"""Text that a spreadsheet would run. It is written behind an apostrophe."""


def read_dataframe(table: pd.DataFrame, settings: ReadingSettings) -> RawTracks:
    """Read a DataFrame, whose named index counts as columns."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    if levels and not {VERSION_COLUMN, "track_id", "t"} <= set(table):
        table = table.reset_index(levels)
    names = list(table.columns)
    found = find_columns(names, settings.columns)
    points = pd.DataFrame({role: table.iloc[:, i].array for role, i in found.items()})
    return _with_units("table", points, found, names, [])


def read_parquet(path: Path, settings: ReadingSettings) -> RawTracks:
    """Read the columns of a Parquet file that are needed."""
    with pyarrow.parquet.ParquetFile(path) as file:
        check_limit(file.metadata.num_rows, MAX_POINTS, "points")
        schema = file.schema_arrow
        # pandas keeps an index of evenly spaced numbers in the metadata alone.
        levels = (schema.pandas_metadata or {}).get("index_columns", [])
        ranges = {r["name"]: r for r in levels if isinstance(r, dict) and r["name"]}
        names = list(dict.fromkeys([*schema.names, *ranges]))
        found = find_columns(names, settings.columns)
        wanted = {names[i] for i in found.values()}
        table = from_arrow(file.read([name for name in schema.names if name in wanted]))
    for name in wanted - set(table):
        table[name] = pd.RangeIndex(*(ranges[name][key] for key in ("start", "stop", "step")))
    points = pd.DataFrame({role: table[names[i]] for role, i in found.items()}, copy=False)
    return _with_units("parquet", points, found, names, [])


def find_header(text: TextTable, settings: ReadingSettings) -> int | None:
    """Return the row that names most columns, or None if there are only numbers."""
    by_name = {role: name for role, name in settings.columns.items() if isinstance(name, str)}
    counts = [(sum(map(is_number, row)), sum(map(bool, row))) for row in text.rows]
    data = [i for i, (figures, cells) in enumerate(counts) if figures >= max(3, cells / 2)]
    scores = {
        i: len(match_columns(row, by_name))
        for i, row in enumerate(text.rows)
        if i not in data and counts[i][1] > 1
    }
    best = max(scores, key=scores.__getitem__, default=0)
    if not data or scores.get(best, 0) > 1:
        return best
    width = len(text.rows[data[0]])
    return next((i for i in scores if i < data[0] and len(text.rows[i]) == width), None)


def read_text_table(
    text: TextTable,
    header: int,
    settings: ReadingSettings,
    *,
    format: str = "table",
    names: Sequence[str] | None = None,
    further: Mapping[str, int] | None = None,
) -> RawTracks:
    """Read the points below row `header`, and the `further` columns at the places given."""
    names = names or text.rows[header]
    found = find_columns(names, settings.columns)
    start = text.first_data_row(header, found.values())
    points = text.read(start, {**found, **(further or {})}, width=len(names))
    _check_thousands(points, text.delimiter)
    if points.iloc[-1:].astype(str).stack().str.match(r"(?i)(grand )?total|sum\b").any():
        raise ValueError(f"line {points.index[-1]} holds totals, not a point; delete it")
    if VERSION_COLUMN in points:
        for name in points.columns.difference(list(COLUMNS)):
            points[name] = _restored(points[name])
    return _with_units(format, points, found, names, text.rows[header + 1 : start])


def _check_thousands(points: pd.DataFrame, delimiter: str) -> None:
    """Refuse a table in which a comma or a point may separate thousands."""
    columns = [points[role] for role in ("frame", "t", *POSITION) if role in points]
    if all(column.dtype.kind != "O" for column in columns):
        return
    cells = pd.concat(column.dropna().astype(str).str.strip() for column in columns)
    commas, dots = (cells[cells.str.contains(mark, regex=False)] for mark in ",.")
    grouped = delimiter == "," and commas.str.fullmatch(r"-?[1-9]\d?\d?,\d{3}").all()
    if len(commas) and (grouped or len(dots)):
        raise ValueError(
            f"{' in '.join(first_cell(commas))} has a comma, which may mark a fraction or "
            "thousands; save all numbers with decimal points and no thousands separators"
        )


def _with_units(
    format: str,
    points: pd.DataFrame,
    found: Mapping[str, int],
    names: Sequence[Any],
    below: list[list[str]],
) -> RawTracks:
    """Find each column's unit in its name, or in the rows `below` that."""
    units = {}
    for role, i in found.items():
        stated = [split_unit(names[i])[1], *(row[i] for row in below[-2:] if i < len(row))]
        units[role] = next((unit for unit in stated if micrometres(unit) or minutes(unit)), "")
    lengths = tuple(micrometres(units.get(axis)) for axis in POSITION)
    if minutes(units.get("frame")) and "t" not in points:
        points, units["t"] = points.rename(columns={"frame": "t"}), units["frame"]
    raw = RawTracks(format, points, lengths=lengths, time_unit=minutes(units.get("t")))
    raw.radius_unit = micrometres(units.get("radius"))
    if "id" in found and split_unit(name := names[found["id"]])[0] in LAST_RESORT_IDS:
        raw.notes.append(f"The column {name!r} was taken for the id.")
    return raw


def _restored(column: pd.Series) -> pd.Series:
    """Undo what a text file does to a further column of the nuclei table."""
    if pd.api.types.is_numeric_dtype(column) or column.isna().all():
        return column
    values = pd.Series(numbers(column, required=False), column.index)
    if values.count() == column.count():
        return values
    return column.astype("str").str.replace(f"^'({_FORMULA})", r"\1", regex=True)


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    """Write Parquet. Dictionaries would only slow down columns of floats."""
    repeating = [name for name in table if table[name].dtype.kind != "f"]
    pyarrow.parquet.write_table(
        pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata(),
        path,
        use_dictionary=repeating,
    )


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write CSV with the shortest digits that read back to the same numbers."""
    table = table.copy(deep=False)
    for name in table.columns.difference(list(COLUMNS)):
        if table[name].dtype.kind == "f":  # a reader cannot know that it was single precision
            table[name] = table[name].astype(float)
        elif not pd.api.types.is_numeric_dtype(table[name]):
            table[name] = _as_text(table[name])
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(_as_text(table.columns.to_series()))
    with path.open("wb") as file:
        file.write(header.getvalue().encode())
        rows = pa.Table.from_pandas(table, preserve_index=False)
        pyarrow.csv.write_csv(rows, file, pyarrow.csv.WriteOptions(include_header=False))


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype("string").str.replace(f"^({_FORMULA})", r"'\1", regex=True)
