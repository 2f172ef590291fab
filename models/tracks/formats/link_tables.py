"""Links in a table of their own: between points (TrackMate, Mastodon) or tracks (LapTrack)."""

import re
from pathlib import Path

import pandas as pd

from embryosim.agents.support.guards import visible_files
from embryosim.models.tracks.reading.columns import split_unit
from embryosim.models.tracks.reading.text_table import TextTable

_PARTNERS = [
    ("(all[ _-]?)?spots?|vertices|nodes?|points?", "edges?|links?"),
    ("tracks?", "splits?"),
]
"""Words in the name of a table of points, and what the table of its links has in their place."""
_ENDS = {
    **{end: f"(spot)?{end}(spot|node)?id|{end}" for end in ("source", "target")},
    **{end: f"{end}track(id)?" for end in ("parent", "child")},
}


def link_columns(text: TextTable) -> tuple[int, dict[str, int]] | None:
    """Return the row that names both ends of the links, and the places of their columns."""
    for i, row in enumerate(text.rows[:20]):
        names = [split_unit(cell)[0] for cell in row]
        places = {
            end: place
            for end, pattern in _ENDS.items()
            for place, name in reversed(list(enumerate(names)))
            if re.fullmatch(pattern, name)
        }
        for ends in (("source", "target"), ("parent", "child")):
            if set(ends) <= set(places) and "x" not in names:
                return i, {end: places[end] for end in ends}
    return None


def read_links(text: TextTable) -> pd.DataFrame:
    """Return the columns `source` and `target` of points, or `parent` and `child` of tracks."""
    if (found := link_columns(text)) is None:
        raise ValueError(
            "there are no columns source and target, or parent_track_id and child_track_id"
        )
    header, places = found
    start = text.first_data_row(header, places.values())
    if start == len(text.rows) and not any("spot" in cell.lower() for cell in text.rows[header]):
        start = header + 1  # the ids are names
    return text.read(start, places, width=len(text.rows[header]))


def partner(path: Path, *, links: bool) -> Path | None:
    """Return the table of `links` beside a table of points, or the other way round."""
    for own, other in (words if links else words[::-1] for words in _PARTNERS):
        for word in reversed(list(re.finditer(own, path.name, re.IGNORECASE))):
            before, after = map(re.escape, (path.name[: word.start()], path.name[word.end() :]))
            for candidate in visible_files(path.parent):
                if re.fullmatch(f"{before}({other}){after}", candidate.name, re.IGNORECASE):
                    return candidate
    return None
