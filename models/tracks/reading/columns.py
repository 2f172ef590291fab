"""Recognise a table's columns by their names."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from embryosim.agents.support.units import micrometres, minutes
from embryosim.agents.table import COLUMNS, POSITION, TRACK_COLUMNS, VERSION_COLUMN, check_columns


def _axis_names(axis: str) -> str:
    before = ["", "position", "pos", "spotposition", "centroid", "center", "centre", "location"]
    after = ["pos", "position", "coord", "coordinate", "centroid", "center", "centre"]
    others = ["locationcenter", "cell", "coord"]
    return " ".join([word + axis for word in before + others] + [axis + word for word in after])


_NAMES = {
    "frame": "frame spotframe frameid frameindex framenumber frameno timepoint timeindex tp",
    "t": "t time positiont post",
    **{axis: _axis_names(axis) for axis in POSITION},
    "id": "id nodeid spotid pointid cellid nucleusid objectid",
    "parent_id": "parentid parent parentnodeid parentspotid parentcellid parentlabel motherid "
    "mother predecessor",
    "track_id": "trackid spottrackid track trackletid tracklet trackn trackno tracknumber "
    "trajectory particle",
    "parent_track_id": "parenttrackid parenttrack parenttrackletid trackparent",
    "radius": "radius spotradius",
    "solution": "solution insolution selected visibility",
}
"""For each role, its names in order of preference, in lower case and without punctuation."""
LAST_RESORT_IDS = ["cell", "cellname", "label", "name"]
_PIXELS = ("px", "pixel", "pixels", "voxel", "voxels", "frame", "frames")


def split_unit(name: object) -> tuple[str, str]:
    """Split "Position X (µm)" or "time_min" into a plain name and a unit."""
    text, unit = unicodedata.normalize("NFKC", str(name)[:200]).strip(), ""
    if match := re.fullmatch(r"(.+?)[(\[]([^(\[]*)[)\]]", text):
        text, unit = match.groups()
    elif match := re.fullmatch(r"(.+?)(?:[ _]in)?[ _/.]([^ _/.]+)", text):
        stem, last = match.groups()
        measured = re.search("(?i)([xyz]|time|radius|^t)$", stem.strip())
        if measured and (micrometres(last) or minutes(last) or last.lower() in _PIXELS):
            text, unit = stem, last
    return re.sub(r"[\W_]", "", text.lower()), unit


def is_nuclei_table(names: Sequence[Any]) -> bool:
    """Tell our own table by its version column."""
    return VERSION_COLUMN in map(_snake_case, names)


def _snake_case(name: object) -> str:
    return "_".join(str(name).lower().split())


def match_columns(names: Sequence[Any], chosen: Mapping[Any, str | int]) -> dict[str, int]:
    """Return the place in `names` of each role that is found, with the user's choices first."""
    exact = [str(name).strip() for name in names]
    if is_nuclei_table(names):
        ours = (*COLUMNS, VERSION_COLUMN)
        exact = [_snake_case(name) if _snake_case(name) in ours else name for name in exact]
        return {name: i for i, name in enumerate(exact) if name}
    plain = [split_unit(name)[0] for name in exact]
    found: dict[str, int] = {}

    def match(role: str, spellings: list[str]) -> None:
        # An id may also serve as a coordinate, which is how a tracker's labels are read.
        taken = [i for other, i in found.items() if not (other in POSITION and role.endswith("id"))]
        places = [i for i, name in enumerate(plain) if name in spellings and i not in taken]
        if places and role not in chosen:
            places.sort(key=lambda i: not micrometres(split_unit(exact[i])[1]))  # µm before pixels
            found[role] = min(places, key=lambda i: spellings.index(plain[i]))

    for role, name in chosen.items():
        if isinstance(name, int):
            if 0 < name <= len(names):
                found[role] = name - 1
        elif name and split_unit(name)[0] in plain:
            found[role] = exact.index(name) if name in exact else plain.index(split_unit(name)[0])
    for role, spellings in _NAMES.items():
        if role != "frame" or not chosen.get("t"):
            match(role, spellings.split())
    if not {"id", "track_id"} & {*found, *chosen}:
        match("id", LAST_RESORT_IDS)
    elif "track_id" not in found:  # beside each point's id, a cell's is its track's
        match("track_id", ["cellid", "cell"])
    if not {"y", "x"} & {*found, *chosen}:
        found |= _numbered_axes(plain, with_time=not {"t", "frame"} & set(found))
    return found


def _numbered_axes(plain: list[str], *, with_time: bool) -> dict[str, int]:
    """Return the places of the axes that scikit-image and napari number."""
    axes = [i for i, name in enumerate(plain) if re.fullmatch(r"(centroid|axis)\d", name)]
    for space in (["z", "y", "x"], ["y", "x"]):
        if len(roles := ["t", *space] if with_time else space) == len(axes):
            return dict(zip(roles, sorted(axes, key=plain.__getitem__), strict=True))
    return {}


def find_columns(names: Sequence[Any], chosen: Mapping[Any, str | int]) -> dict[str, int]:
    """Match the columns, and name the first one that is needed and absent."""
    found = match_columns(names, chosen)
    listed = ", ".join(str(name).strip()[:30] for name in names[:20])
    if is_nuclei_table(names):
        check_columns(found, *TRACK_COLUMNS)
        return found
    for role, wanted in chosen.items():
        if wanted != "" and role not in found:
            raise ValueError(f"there is no column {wanted!r} for {role}; the columns are {listed}")
    for role in ("x", "y", "t"):
        if role not in found and not (role == "t" and "frame" in found):
            raise ValueError(
                f"there is no column {role} among {listed}; "
                f'if it has another name, set columns.{role}="NAME"'
            )
    return found
