"""StarryNite and AceTree: a list of nuclei for each frame, in a folder or a zip."""

from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from embryosim.agents.support.guards import check_limit, reading
from embryosim.models.tracks.formats.frame_files import File, join_frames
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.xml_elements import walk

FILE_NAME = r"t(\d+)-nuclei(?:\.txt|\.csv)?"
MAX_FILE_BYTES = 2**28
_PLACES = {"id": 0, "valid": 1, "parent": 2, "x": 5, "y": 6, "z": 7, "radius": 8}


def read_starrynite(files: Mapping[int, File], config: Path | None) -> RawTracks:
    """Read the lists. x and y are pixels and z is planes, whose sizes only `config` can give."""
    frames = {number - (0 not in files): path for number, path in files.items()}
    raw = join_frames("starrynite", frames, _nuclei)
    if config and (resolution := _elements(config).get("resolution")):
        raw.lengths = tuple(float(resolution[key]) for key in ("zRes", "xyRes", "xyRes"))
        raw.notes.append(f"The voxel size is that of {config.name}.")
    else:
        raw.notes.append("StarryNite's z is in planes, and its x and y are in pixels.")
    return raw


def _nuclei(file: File) -> pd.DataFrame:
    with file.open("rb") as stream:
        check_limit(len(data := stream.read(MAX_FILE_BYTES + 1)), MAX_FILE_BYTES, "bytes")
    text = data.decode("utf-8-sig", "replace")
    lines = [line for line in text.splitlines() if line.strip(", \t")]
    values = np.empty((0, len(_PLACES)))
    if lines:
        values = np.loadtxt(lines, delimiter=",", usecols=list(_PLACES.values()), ndmin=2)
    table = pd.DataFrame(values, columns=list(_PLACES))
    if not (abs(values[:, :3]) < 2**31).all():
        raise ValueError("the first three columns must be whole numbers")
    parent = table["parent"].where(table["parent"] > 0, -1)
    return table.assign(valid=table["valid"] > 0, radius=table["radius"] / 2, parent=parent)


def configured_nuclei(config: Path) -> Path:
    """Return the zip that an AceTree configuration names, looking beside it first."""
    named = PureWindowsPath(_elements(config).get("nuclei", {}).get("file", ""))
    for path in (config.parent / named.name, config.parent / named.as_posix()):
        if path.is_file():
            return path
    raise ValueError(f"the nuclei that it names, {named.name!r}, are not beside it")


def _elements(config: Path) -> dict[str, dict[str, str]]:
    elements: dict[str, dict[str, str]] = {}
    with reading(config.name):
        walk(config, elements.setdefault)
    return elements
