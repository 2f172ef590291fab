"""Recognise a table's columns by their names."""

import re
import unicodedata
from collections.abc import Container, Mapping, Sequence
from typing import Any

from embryosim.agents.support.units import micrometres, minutes
from embryosim.agents.table import COLUMNS, POSITION, VERSION_COLUMN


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
        return {
            _snake_case(n) if _snake_case(n) in ours else n: i for i, n in enumerate(exact) if n
        }
    plain = [split_unit(name)[0] for name in exact]
    found = {}
    for role, name in chosen.items():
        if isinstance(name, int):
            if 0 < name <= len(names):
                found[role] = name - 1
        elif name and name in exact:
            found[role] = exact.index(name)
        elif name and split_unit(name)[0] in plain:
            found[role] = plain.index(split_unit(name)[0])
    skipped = {*chosen, *(["frame"] if "t" in chosen and chosen["t"] != "" else [])}
    for role, spellings in _NAMES.items():
        if role not in skipped:
            _match(found, role, spellings.split(), plain, exact)
    if not {"id", "track_id"} & {*found, *chosen}:
        _match(found, "id", LAST_RESORT_IDS, plain, exact)
    elif "track_id" not in {*found, *chosen}:  # beside each point's id, a cell's is its track's
        _match(found, "track_id", ["cellid", "cell"], plain, exact)
    if not {"y", "x"} & {*found, *chosen}:  # scikit-image and napari number the axes
        axes = [i for i, name in enumerate(plain) if re.fullmatch(r"(centroid|axis)\d", name)]
        axes.sort(key=plain.__getitem__)
        roles = ["z", "y", "x"] if {"t", "frame"} & set(found) else ["t", "z", "y", "x"]
        if len(axes) == len(roles) - 1:
            roles.remove("z")
        if len(axes) == len(roles):
            found |= dict(zip(roles, axes, strict=True))
    return found


def _match(
    found: dict[str, int], role: str, spellings: list[str], plain: list[str], exact: list[str]
) -> None:
    # An id may also serve as a coordinate, which is how a tracker's labels are read.
    taken = [i for other, i in found.items() if not (other in POSITION and role.endswith("id"))]
    for spelling in filter(plain.__contains__, spellings):
        places = [i for i, name in enumerate(plain) if name == spelling and i not in taken]
        if places:
            # Of x in pixels and x in µm, take the latter.
            found[role] = min(places, key=lambda i: not micrometres(split_unit(exact[i])[1]))
            return


def check_nuclei_columns(names: Container[str]) -> None:
    """Name the first column that a nuclei table needs and lacks."""
    for name in ("track_id", "t", *POSITION, "parent_track_id"):
        if name not in names:
            raise ValueError(f"the nuclei table has no column {name}")


def find_columns(names: Sequence[Any], chosen: Mapping[Any, str | int]) -> dict[str, int]:
    """Match the columns, and name the first one that is needed and absent."""
    found = match_columns(names, chosen)
    listed = ", ".join(str(name).strip()[:30] for name in names[:20])
    if is_nuclei_table(names):
        check_nuclei_columns(found)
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
