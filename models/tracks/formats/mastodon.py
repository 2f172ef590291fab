"""Mastodon's projects, and the header of its CSV export."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from defusedxml import ElementTree

from embryosim.agents.support.guards import MAX_POINTS, check_limit
from embryosim.agents.support.units import micrometres
from embryosim.models.tracks.formats.bigdataviewer import apply_world_unit, dataset_beside
from embryosim.models.tracks.formats.table import read_text_table
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.text_table import TextTable

_SPOT = np.dtype([("xyz", "<f8", 3), ("t", "<i4"), ("covariance", "<f8", 6), ("bound", "<f8")])
_LINK = np.dtype([("source", ">i4"), ("target", ">i4"), ("ranks", ">i4", 2)])
_FEWEST = 10  # fewer spots may have been given one radius on purpose
_LENGTH_BYTES = {b"\x77": 1, b"\x7a": 4}
"""The tags of the short and the long block of plain data in a Java object stream."""


class _Blocks:
    """The plain data at the start of a Java object stream. No object is ever decoded."""

    def __init__(self, stream: IO[bytes]) -> None:
        if stream.read(4) != b"\xac\xed\x00\x05":
            raise ValueError("model.raw is not a Java object stream")
        self._stream, self._left = stream, 0

    def read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            if not self._left and (width := _LENGTH_BYTES.get(self._stream.read(1))):
                self._left = int.from_bytes(self._stream.read(width))
            if not (part := self._stream.read(min(self._left, size - len(data), 2**20))):
                raise ValueError("model.raw ends before its last spot or link")
            data += part
            self._left -= len(part)
        return data

    def records(self, dtype: np.dtype, what: str) -> np.ndarray:
        check_limit(count := int.from_bytes(self.read(4)), MAX_POINTS, what)
        return np.frombuffer(self.read(count * dtype.itemsize), dtype)


def read_mastodon(project: Path | zipfile.Path, path: Path) -> RawTracks:
    """Read a project, which is a zip or a folder. The files that it names lie beside `path`."""
    with (project / "model.raw").open("rb") as stream:
        blocks = _Blocks(stream)
        spots, links = blocks.records(_SPOT, "spots"), blocks.records(_LINK, "links")
        while stream.read(2**20):  # a zip's checksum is tested at the end
            pass
    xml = project / "project.xml"
    stated = ElementTree.fromstring(xml.read_bytes() if xml.exists() else "<MamutProject/>")
    points = pd.DataFrame(spots["xyz"], columns=["x", "y", "z"]).rename_axis("spot")
    points["frame"] = spots["t"]
    with np.errstate(all="ignore"):  # the radius of a ball as large as the ellipsoid
        matrices = spots["covariance"][:, [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]
        points["radius"] = np.linalg.det(matrices) ** (1 / 6)
    edges = pd.DataFrame({end: links[end].astype(np.int64) for end in ("source", "target")})
    lengths = (micrometres(stated.findtext("SpaceUnits")),) * 3
    raw = RawTracks("mastodon", points, edges, points.index.to_series(name="id"), lengths=lengths)
    dataset: Path | zipfile.Path | None = project / "dataset.xml.backup"
    if not (dataset and dataset.exists()):
        dataset = dataset_beside(path, stated.findtext("SpimDataFile") or "")
    apply_world_unit(raw, dataset)
    if not (project / "features/Detection quality.raw").exists():
        raw.drop_placeholder_radius(fewest=_FEWEST)
    return raw


def mastodon_header(text: TextTable) -> int | None:
    """Return the row of features, which has their projections (X, Y, Z) below it."""
    for i, (row, below) in enumerate(zip(text.rows, text.rows[1:], strict=False)):
        if "spot position" in map(str.lower, row) and "x" in map(str.lower, below):
            return i
    return None


def read_mastodon_csv(text: TextTable, header: int, settings: ReadingSettings) -> RawTracks:
    """Read the table of spots, whose names take two rows."""
    features, projections = text.rows[header : header + 2]
    names, feature = [], ""
    for above, below in zip(features, projections + [""] * len(features), strict=False):
        feature = above or feature
        names.append(f"{feature} {below}".strip() if above or below else "")
    raw = read_text_table(text, header + 1, settings, format="mastodon-csv", names=names)
    if "radius" in raw.points and "Detection quality" not in features:
        raw.drop_placeholder_radius(fewest=_FEWEST)
    return raw
