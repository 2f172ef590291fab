"""Links in a table of their own, as TrackMate and Mastodon export them."""

import re
from pathlib import Path

import pandas as pd

from embryosim.agents.support.guards import visible_files
from embryosim.models.tracks.formats.table import first_data_row
from embryosim.models.tracks.reading.columns import split_unit
from embryosim.models.tracks.reading.sheet import Sheet

POINTS = "(all[ _-]?)?spots?|vertices|nodes?|points?"
LINKS = "edges?|links?"


def edge_columns(sheet: Sheet) -> tuple[int, dict[str, int]] | None:
    """Return the row that names the source and target columns, and their places."""
    for i, row in enumerate(sheet.rows[:20]):
        names = [split_unit(cell)[0] for cell in row]
        places = {
            end: place
            for end in ("source", "target")
            for place, name in reversed(list(enumerate(names)))
            if re.fullmatch(f"(spot)?{end}(spot|node)?id|{end}", name)
        }
        if len(places) == 2 and "x" not in names:
            return i, places
    return None


def read_edges(sheet: Sheet) -> pd.DataFrame:
    """Return the columns `source` and `target`."""
    if (found := edge_columns(sheet)) is None:
        raise ValueError("there are no columns source and target")
    header, places = found
    ends = list(places.values())
    start = first_data_row(sheet, header, ends)
    if start == len(sheet.rows) and not any("spot" in cell.lower() for cell in sheet.rows[header]):
        start = header + 1  # the ids are names
    return sheet.read(start, places, width=len(sheet.rows[header]))


def partner(path: Path, own: str, other: str) -> Path | None:
    """Return the file beside `path` whose name has a word of `other` for one of `own`."""
    for word in reversed(list(re.finditer(own, path.name, re.IGNORECASE))):
        before, after = map(re.escape, (path.name[: word.start()], path.name[word.end() :]))
        for candidate in visible_files(path.parent):
            if re.fullmatch(f"{before}({other}){after}", candidate.name, re.IGNORECASE):
                return candidate
    return None
