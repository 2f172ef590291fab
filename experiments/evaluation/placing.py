"""Read point tracks, and bring them into the coordinates of the other side."""

from dataclasses import replace
from typing import Any

import numpy as np

from embryosim.experiments.evaluation.masks import Field
from embryosim.experiments.evaluation.pairing import stated_times, with_times
from embryosim.experiments.evaluation.settings import Coordinates
from embryosim.experiments.evaluation.sides import Side
from embryosim.models.tracks.reading.reader import read_tracks
from embryosim.models.tracks.tracks import Tracks

_CHOICES = {
    "voxels": "voxels (of the images)",
    "image": "image (µm from the first voxel)",
    "table": "table (as in the truth's table)",
}


def points_on_images(
    side: Side,
    simulation: Side | None,
    field: Field,
    *,
    coordinates: Coordinates | None,
    reading: dict[str, Any],
) -> tuple[Tracks, Coordinates]:
    """Read tracks as µm from the first voxel, and say what they were in. If that is the table of
    the `simulation`, their `t` now counts its frames from 0."""
    coordinates = coordinates or side.coordinates
    if coordinates == "voxels":
        _check_scale(reading.get("scale"), field)
        reading = reading | {"scale": tuple(field.spacing)}
    tracks = read_tracks(side.points, **reading)
    coordinates = coordinates or _implied(tracks, side.name, simulation is not None)
    if coordinates == "image" and not field.calibrated:
        raise ValueError(
            f"{side.name} is in µm, and the images state no voxel size: give --voxel-size"
        )
    if coordinates == "table":
        return _from_table(tracks, simulation, field), coordinates
    if not field.planar and any("There is no z" in note for note in tracks.notes):
        raise ValueError(
            f"{side.name} has no z, but the labels have {field.shape[0]} slices: name its column "
            "with --set columns.z=NAME, or give --axes TYX if the labels are a 2D movie"
        )
    return replace(tracks, positions=field.flattened(tracks.positions)), coordinates


def _check_scale(scale: tuple[float, ...] | None, field: Field) -> None:
    axes = slice(int(field.planar), 3)
    if scale and not np.allclose(scale[axes], field.spacing[axes], rtol=1e-3):
        given, own = (",".join(f"{size:g}" for size in s) for s in (scale, field.spacing))
        remedy = "--coordinates image" if field.calibrated else "--voxel-size in place of scale"
        raise ValueError(
            f"scale={given} contradicts --coordinates voxels, as the images' voxels measure {own}: "
            f"leave out scale, or give {remedy}"
        )


def _implied(tracks: Tracks, name: str, simulated: bool) -> Coordinates:
    if simulated and "voxel_x" in tracks.attributes:
        return "table"
    if not simulated and tracks.calibrated and tracks.nuclei is None:
        return "image"
    choices = list(_CHOICES.values())[tracks.calibrated : 2 + simulated]
    unknown = "where its origin is" if tracks.calibrated else "its unit"
    raise ValueError(f"{name} does not say {unknown}: give --coordinates {' or '.join(choices)}")


def _from_table(tracks: Tracks, truth: Side | None, field: Field) -> Tracks:
    if truth is None or truth.affine is None or truth.frames is None or truth.drift is None:
        raise ValueError("only a generated dataset has a table: use coordinates image or voxels")
    if np.isin(stated := stated_times(tracks), truth.frames).all():
        tracks = with_times(tracks, stated)
    t = tracks.t - truth.frames.start
    positions = tracks.positions + truth.drift.reindex(t).fillna(0).to_numpy(float)
    voxels = positions @ truth.affine[:3, :3].T + truth.affine[:3, 3]
    t = np.where((t >= 0) & (t < len(truth.frames)), t, -1)
    return replace(tracks, t=t, positions=voxels * field.spacing)


def points_beside_points(
    truth: Side, result: Side, *, coordinates: Coordinates | None, reading: dict[str, Any]
) -> tuple[Tracks, Tracks]:
    """Read two sets of tracks that must share their coordinates."""
    true, found = read_tracks(truth.points), read_tracks(result.points, **reading)
    if coordinates not in (None, "table"):
        raise ValueError(
            f"{truth.name} has no images, so {result.name} cannot be in {coordinates!r}: give the "
            "dataset as the truth, or --coordinates table if both are alike"
        )
    if coordinates is None and (
        not (true.calibrated and found.calibrated) or result.coordinates == "image"
    ):
        raise ValueError(
            f"it is not known that {result.name} has the unit and origin of {truth.name}: "
            "give --coordinates table if it does, with --set scale=Z,Y,X if its unit differs"
        )
    return true, found
