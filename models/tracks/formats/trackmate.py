"""The XML of TrackMate and MaMuT, and TrackMate's plain export of tracks."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from embryosim.agents.support.units import micrometres, minutes
from embryosim.agents.table import VERSION_COLUMN
from embryosim.models.tracks.formats.bigdataviewer import apply_world_unit, dataset_beside
from embryosim.models.tracks.reading.cells import numbers
from embryosim.models.tracks.reading.raw_tracks import RawTracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.reading.xml_elements import Collector, walk

FEATURES = {"z": "POSITION_Z", "y": "POSITION_Y", "x": "POSITION_X", "radius": "RADIUS"}
PREFIX = "NUCLEUS_"
"""Of the features that hold the further columns of a nuclei table."""


class _Model:
    """Gathers the elements as they pass."""

    def __init__(self) -> None:
        self.spots = Collector("spot", ["ID", "FRAME", "VISIBILITY", *FEATURES.values()])
        self.edges = Collector("edge", ["SPOT_SOURCE_ID", "SPOT_TARGET_ID", "TRACK_ID"])
        self.declared: dict[str, dict[str, str]] = {}
        self.kept_tracks: list[str] = []
        self.last: dict[str, dict[str, str]] = {"SpotsInFrame": {}, "Track": {}}

    def add(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "Spot":
            if "FRAME" not in attributes:
                attributes["FRAME"] = self.last["SpotsInFrame"].get("frame", "")
            self.spots.add(attributes)
        elif tag == "Edge":
            attributes["TRACK_ID"] = self.last["Track"].get("TRACK_ID", "")
            self.edges.add(attributes)
        elif tag == "TrackID":
            self.kept_tracks.append(attributes.get("TRACK_ID", ""))
        elif tag == "Feature" and attributes.get("feature", "").startswith(PREFIX):
            self.declared[attributes["feature"]] = attributes
        else:
            self.last[tag] = attributes
            if tag == "AllSpots" and PREFIX + VERSION_COLUMN in self.declared:
                self.spots.names += self.declared


def read_trackmate(path: Path, settings: ReadingSettings) -> RawTracks:
    """Read every spot and edge, or with `visible_only` those of the tracks that TrackMate shows."""
    model = _Model()
    walk(path, model.add)
    spots, edges, notes = model.spots.table(), model.edges.table(), []
    edges.columns = ["source", "target", "track"]
    hidden = numbers(spots["VISIBILITY"], required=False) == 0
    filtered = ~edges["track"].isin(model.kept_tracks) & ("FilteredTracks" in model.last)
    if settings.visible_only:
        edges = edges[~filtered]
        tracked = spots["ID"].isin(edges["source"]) | spots["ID"].isin(edges["target"])
        spots = spots[tracked if len(filtered) else ~hidden]
    elif hidden.any() or filtered.any():
        notes.append(
            f"TrackMate's filters hide {hidden.sum():,} of the spots and {filtered.sum():,} of the "
            "links. They were read all the same; `visible_only` leaves them out."
        )
    if ours := PREFIX + VERSION_COLUMN in spots:
        spots = spots.iloc[np.argsort(numbers(spots["ID"]), kind="stable")]
    roles = {"t" if ours else "frame": "FRAME", **FEATURES}
    points = pd.DataFrame({role: spots[name] for role, name in roles.items()}, copy=False)
    for name, declaration in model.declared.items() if ours else ():
        points[name.removeprefix(PREFIX)] = _further_column(spots[name], declaration)

    units, image = model.last.get("Model", {}), model.last.get("ImageData", {})
    format = "mamut" if "SetupAssignments" in model.last else "trackmate-xml"
    raw = RawTracks(format, points, edges, spots["ID"], notes=notes)
    _state_units(raw, units.get("spatialunits"), units.get("timeunits"), image.get("timeinterval"))
    if (name := image.get("filename", "")).endswith(".xml"):  # MaMuT's, or exported from Mastodon
        apply_world_unit(raw, dataset_beside(path, f"{image.get('folder') or '.'}/{name}"))
    if not ours and "RADIUS" not in model.last.get("DetectorSettings", {}):  # the user's estimate
        raw.drop_placeholder_radius()
    return raw


def _further_column(cells: pd.Series, declaration: dict[str, str]) -> pd.Series:
    values = pd.Series(numbers(cells, required=False), cells.index)
    if texts := declaration.get("name", "").partition(" ")[2]:
        return values.map(dict(enumerate(json.loads(texts))))
    whole = declaration.get("isint") == "true" and not values.hasnans
    return values.astype(np.int64) if whole else values


def read_particles(path: Path) -> RawTracks:
    """Read "Export tracks to XML file", and the Particle Tracking Challenge's files alike."""
    detections = Collector("detection", ["particle", "t", "z", "y", "x"])
    header: dict[str, str] = {}
    particle = 0

    def add(tag: str, attributes: dict[str, str]) -> None:
        nonlocal particle
        if tag == "detection":
            detections.add(attributes | {"particle": str(particle)})
        elif tag == "particle":
            particle += 1
        else:
            header.update(attributes)

    walk(path, add)
    points = detections.table().rename(columns={"particle": "track_id", "t": "frame"})
    raw = RawTracks("trackmate-tracks", points)
    _state_units(raw, *map(header.get, ("spaceUnits", "timeUnits", "frameInterval")))
    return raw


def _state_units(raw: RawTracks, space: str | None, time: str | None, interval: str | None) -> None:
    raw.lengths = (micrometres(space),) * 3
    if interval and (unit := minutes(time)):
        raw.frame_interval = unit * float(interval) or None
