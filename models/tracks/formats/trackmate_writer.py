"""Write TrackMate's XML, with every element that its reader looks for."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO
from xml.sax.saxutils import quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from embryosim.agents.table import COLUMNS
from embryosim.models.tracks.formats.trackmate import FEATURES, PREFIX
from embryosim.models.tracks.image_info import ImageInfo
from embryosim.models.tracks.reading.track_links import table_links
from embryosim.models.tracks.tracks import components

_BATCH = 2**16
_DECLARED = {
    "Spot": [
        ("QUALITY", "Quality", "QUALITY", False),
        *((f"POSITION_{axis}", axis, "POSITION", False) for axis in "XYZ"),
        ("POSITION_T", "T", "TIME", False),
        ("FRAME", "Frame", "NONE", True),
        ("RADIUS", "Radius", "LENGTH", False),
        ("VISIBILITY", "Visibility", "NONE", True),
    ],
    "Edge": [
        ("SPOT_SOURCE_ID", "Source spot ID", "NONE", True),
        ("SPOT_TARGET_ID", "Target spot ID", "NONE", True),
        ("LINK_COST", "Edge cost", "COST", False),
    ],
    "Track": [("TRACK_INDEX", "Track index", "NONE", True), ("TRACK_ID", "Track ID", "NONE", True)],
}
_SETTINGS = """  <Settings>
    <ImageData filename={file} folder="" width="{shape[2]}" height="{shape[1]}" \
nslices="{shape[0]}" nframes="{frames}" pixelwidth="{voxel[2]}" pixelheight="{voxel[1]}" \
voxeldepth="{voxel[0]}" timeinterval="1.0" />
    <BasicSettings xstart="0" xend="{last[2]}" ystart="0" yend="{last[1]}" zstart="0" \
zend="{last[0]}" tstart="0" tend="{last[3]}" />
    <DetectorSettings DETECTOR_NAME="MANUAL_DETECTOR" RADIUS="{radius}" />
    <InitialSpotFilter feature="QUALITY" value="0.0" isabove="true" />
    <SpotFilterCollection />
    <TrackerSettings TRACKER_NAME="MANUAL_TRACKER" />
    <TrackFilterCollection />
    <AnalyzerCollection>
      <SpotAnalyzers />
      <EdgeAnalyzers>
        <Analyzer key="Edge target" />
      </EdgeAnalyzers>
      <TrackAnalyzers>
        <Analyzer key="Track index" />
      </TrackAnalyzers>
    </AnalyzerCollection>
  </Settings>
  <GUIState state="ConfigureViews" />
  <DisplaySettings />
</TrackMate>
"""


def write_trackmate(table: pd.DataFrame, path: Path, *, image: ImageInfo | None = None) -> None:
    """Write a spot for each row, with the row's number as its ID, and a track for each lineage."""
    if "radius" not in table:
        raise ValueError("TrackMate's spots need the column radius")
    further = [name for name in table if name not in ("t", *FEATURES)]
    table, titles = table.copy(deep=False), {}
    for name in further:
        if not re.fullmatch(r"\w+", str(name), re.ASCII):
            raise ValueError(f"TrackMate cannot hold a column named {name!r}")
        titles[name] = name
        if table[name].dtype.kind not in "biuf":  # features are numbers: the title lists the texts
            table[name], texts = pd.factorize(table[name].astype("string"))
            titles[name] = f"{name} {json.dumps(texts.tolist())}"
    settings = _settings(table, image)
    with path.open("wb") as file:
        file.write(_head(table, titles).encode())
        _write_spots(file, table, further)
        _write_tracks(file, table_links(table, table["t"].to_numpy()), len(table))
        file.write(settings.encode())


def _head(table: pd.DataFrame, titles: dict[str, str]) -> str:
    ours = [(PREFIX + key, titles[key], "NONE", table[key].dtype.kind != "f") for key in titles]
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<TrackMate version="7.14.0">',
        "  <Log>Simulated by embryosim.</Log>",
        '  <Model spatialunits="micron" timeunits="frame">',
        "    <FeatureDeclarations>",
    ]
    for kind, features in (_DECLARED | {"Spot": _DECLARED["Spot"] + ours}).items():
        lines.append(f"      <{kind}Features>")
        lines += (
            f'        <Feature feature="{key}" name={quoteattr(name)} '
            f'shortname="{name.partition(" [")[0]}" '
            f'dimension="{dimension}" isint="{str(whole).lower()}" />'
            for key, name, dimension, whole in features
        )
        lines.append(f"      </{kind}Features>")
    return "\n".join([*lines, "    </FeatureDeclarations>\n"])


def _write_spots(file: BinaryIO, table: pd.DataFrame, further: list[str]) -> None:
    t = table["t"].to_numpy()
    spots = {"ID": np.arange(len(t)), "FRAME": t, "POSITION_T": t}
    spots |= {feature: table[name].to_numpy() for name, feature in FEATURES.items()}
    for name in further:
        wide = float if table[name].dtype.kind == "f" or table[name].hasnans else np.int64
        spots[PREFIX + name] = table[name].to_numpy(None if name in COLUMNS else wide)
    file.write(f'    <AllSpots nspots="{len(t)}">\n'.encode())
    tags = ('<SpotsInFrame frame="{}">', '<Spot VISIBILITY="1" QUALITY="1.0"', "</SpotsInFrame>")
    _write_groups(file, t, tags, spots)
    file.write(b"    </AllSpots>\n")


def _write_tracks(file: BinaryIO, links: np.ndarray, count: int) -> None:
    lineages, names = pd.factorize(components(links, count)[links[:, 0]])
    file.write(b"    <AllTracks>\n")
    opening = '<Track name="Lineage_{}" TRACK_ID="{}" TRACK_INDEX="{}">'
    edges = {"SPOT_SOURCE_ID": links[:, 0], "SPOT_TARGET_ID": links[:, 1]}
    _write_groups(file, lineages, (opening, '<Edge LINK_COST="0.0"', "</Track>"), edges)
    file.write(b"    </AllTracks>\n    <FilteredTracks>\n")
    file.writelines(f'      <TrackID TRACK_ID="{i}" />\n'.encode() for i in range(len(names)))
    file.write(b"    </FilteredTracks>\n  </Model>\n")


def _write_groups(
    file: BinaryIO, keys: np.ndarray, tags: tuple[str, ...], attributes: Mapping[str, np.ndarray]
) -> None:
    """Write the middle tag for each row, and the outer ones around the rows that have one key."""
    opening, element, closing = f"      {tags[0]}\n", f"        {tags[1]}", f"      {tags[2]}\n"
    order = np.argsort(keys, kind="stable")
    edges = np.r_[True, np.diff(keys[order]) != 0, True]
    for start in range(0, len(order), _BATCH):
        rows = order[start : start + _BATCH]
        first, last = edges[start:][: len(rows)], edges[start + 1 :][: len(rows)]
        before = np.full(len(rows), element, object)
        before[first] = [opening.replace("{}", str(key)) + element for key in keys[rows[first]]]
        parts = [pa.array(before, pa.string())]
        for name, values in attributes.items():
            parts += [f' {name}="', _java_numbers(values[rows]), '"']
        parts.append(pc.if_else(last, " />\n" + closing, " />\n"))
        lines = pc.binary_join_element_wise(*parts, "")
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _java_numbers(values: np.ndarray) -> pa.Array:
    text = pa.array(values).cast(pa.string())
    if not np.isfinite(values).all():
        text = pc.replace_substring(pc.replace_substring(text, "nan", "NaN"), "inf", "Infinity")
    return text


def _settings(table: pd.DataFrame, image: ImageInfo | None) -> str:
    """Given no file, TrackMate shows the tracks on an empty image."""
    image = image or ImageInfo(file="", shape=(1, 1, 1), voxel_size=(1.0, 1.0, 1.0))
    if not image.file.isprintable():
        raise ValueError(f"XML cannot hold the file name {image.file!r}")
    frames = int(table["t"].to_numpy().max(initial=0)) + 1
    return _SETTINGS.format(
        file=quoteattr(image.file),
        shape=image.shape,
        voxel=[float(size) for size in image.voxel_size],
        frames=frames,
        last=[length - 1 for length in (*image.shape, frames)],
        radius=float(table["radius"].median()) if len(table) else 1.0,
    )
