"""Delimited text as people and programs save it."""

import csv
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from embryosim.agents.support.guards import MAX_POINTS, check_limit
from embryosim.models.tracks.reading.cells import is_number

HEAD_BYTES = 2**20
HEAD_LINES = 200
PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def open_bytes(path: Path) -> pa.NativeFile:
    """Open a file, which is unpacked if its suffix says so."""
    return pa.input_stream(str(path), compression=PACKINGS.get(path.suffix.lower()))


def unpacked(path: Path) -> Path:
    """Return cells.csv for cells.csv.gz."""
    return path.with_suffix("") if path.suffix.lower() in PACKINGS else path


class TextTable:
    """A text table, which may be compressed. `rows` holds its first lines, split into cells."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_bytes(self.path) as stream:
            head = stream.read(HEAD_BYTES)
        if b"\0" in head:
            raise ValueError("not a known format of tracks; a table must be saved as UTF-8 text")
        lines = re.split("\r\n|\r|\n", head.decode("utf-8-sig", "replace"), maxsplit=HEAD_LINES)
        if len(head) == HEAD_BYTES or len(lines) > HEAD_LINES:
            lines.pop()
            # Later rows may be longer, so only an estimate far past the limit is refused unread.
            rows = path.stat().st_size / len(head) * head.count(b"\n")
            check_limit(rows if rows > 2 * MAX_POINTS else 0, MAX_POINTS, "rows or so")
        if not any(line.strip() for line in lines):
            raise ValueError("it is empty")
        # Commas come last, as they may also be decimal marks.
        counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
        most = max(*counts.values(), sum(bool(line.strip()) for line in lines) // 2, 1)
        self.delimiter = next((mark for mark, n in counts.items() if n > most / 2), " ")
        self.rows = [self._split(line) for line in lines]

    def _split(self, line: str) -> list[str]:
        line = line.removeprefix("# ")  # as NumPy puts before a header
        line = " ".join(line.split()) if self.delimiter == " " else line
        cells = next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]

    def first_data_row(self, header: int, places: Collection[int]) -> int:
        """Skip what lies between the header and the numbers: units, other names and blank rows."""
        for i, row in enumerate(self.rows[header + 1 :], header + 1):
            if any(is_number(row[at]) for at in places if at < len(row)):
                return i
        return len(self.rows)

    def read(self, start: int, places: Mapping[str, int], *, width: int) -> pd.DataFrame:
        """Read the columns at `places` from row `start` on, indexed by line, without blank rows."""
        first = self.rows[start] if start < len(self.rows) else []
        if any(first[width:]):
            raise ValueError(
                f"line {start + 1} has more cells than there are columns; name each, also one of "
                "row names"
            )
        width = max(width, len(first))
        wanted = sorted(set(places.values()))
        try:
            table = self._read_regular(start, wanted, width)
        except pa.ArrowInvalid:
            table = self._read_ragged(start, wanted, width)
        table = pd.DataFrame({name: table[str(i)] for name, i in places.items()}, copy=False)
        table.index = pd.RangeIndex(start + 1, start + 1 + len(table), name="line")
        if all(table[name].hasnans for name in table):
            table = table.dropna(how="all")
        return table

    def _read_regular(self, start: int, wanted: list[int], width: int) -> pd.DataFrame:
        with open_bytes(self.path) as stream:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(skip_rows=start, column_names=list(map(str, range(width)))),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=list(map(str, wanted)),
                    strings_can_be_null=True,
                    null_values=["", " ", "NaN", "nan"],
                ),
            )
        check_limit(len(table), MAX_POINTS, "rows")
        if self.delimiter == " " and any(column.null_count for column in table.columns):
            raise pa.ArrowInvalid("runs of spaces")
        if any(pa.types.is_binary(kind) for kind in table.schema.types):
            raise pa.ArrowInvalid("not UTF-8")
        return from_arrow(table)

    def _read_ragged(self, start: int, wanted: list[int], width: int) -> pd.DataFrame:
        """Rows may be short, or end in empty cells; one with further values is misaligned."""
        spare = max(width, *map(len, self.rows[start:]), 0) + 2
        with open_bytes(self.path) as stream:
            table = pd.read_csv(
                stream,
                sep=r"\s+" if self.delimiter == " " else self.delimiter,
                skiprows=start,
                names=list(map(str, range(spare))),
                dtype=str,
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                encoding_errors="replace",
                nrows=MAX_POINTS + 1,
            )
        if not isinstance(table.index, pd.RangeIndex):
            raise ValueError(f"line {start + 1} has more cells than there are columns")
        if (long := table.iloc[:, width:].notna().any(axis=1)).any():
            line = start + 1 + long.argmax()
            raise ValueError(f"line {line} has more cells than there are columns")
        return table[list(map(str, wanted))]


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Convert without copying floats, and without rounding the ids of a column with gaps."""
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        gaps = column.null_count and pa.types.is_integer(column.type)
        keep = gaps or pa.types.is_floating(column.type)
        columns[name] = column.to_pandas(types_mapper=pd.ArrowDtype if keep else None)
    return pd.DataFrame(columns, copy=False)
