"""Read point tracks, and bring them into the coordinates and frames of the other side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.support.images.frames import ImageFrame
from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.masks import Field
from embryosim.experiments.evaluation.pairing import numbers_of
from embryosim.experiments.evaluation.settings import Coordinates
from embryosim.experiments.evaluation.sides import Side
from embryosim.experiments.evaluation.simulations import SimulatedView
from embryosim.models.tracks.reading.reader import read_tracks
from embryosim.models.tracks.tracks import Tracks

TABLE_COLUMNS = ("track_id", "radius", "depth", "snr", "density", "cycle_state", "cycle_length")
"""What an evaluation takes from a table of nuclei."""
_CHOICES = (
    "voxels (of the images)",
    "image (µm from the first voxel)",
    "table (as in the truth's table)",
)


class Placer:
    """Makes tables of points, and adds to `notes`. `view` is the truth's, if that is simulated.

    Each point has a position, the `label` of its track, the row `before` it or -1, the `frame` as
    its file numbers it, and `t`, which is its place among the other side's frames or -1.
    """

    def __init__(
        self, coordinates: Coordinates | None, view: SimulatedView | None, notes: list[str]
    ) -> None:
        self.coordinates, self.view, self.notes = coordinates, view, notes

    def on_images(
        self,
        side: Side,
        reading: dict[str, Any],
        field: Field,
        frames: Sequence[ImageFrame],
        *,
        two_origins: bool = False,
    ) -> tuple[pd.DataFrame, Coordinates]:
        """Return points in µm from the first voxel, and what they were in. If they can have
        `two_origins`, that of the table or of the images, a unit does not tell which."""
        coordinates = self.coordinates or side.coordinates
        if coordinates == "voxels":
            _check_scale(reading.get("scale"), field)
            reading = reading | {"scale": tuple(field.spacing)}
        tracks = read_tracks(side.points, **reading)
        coordinates = coordinates or _implied(tracks, side.name, two_origins)
        if coordinates == "table":
            return self._from_table(tracks, field), coordinates
        if coordinates == "image" and not field.calibrated:
            raise ValueError(
                f"{side.name} is in µm, and the images state no voxel size: give --voxel-size"
            )
        if not field.planar and any("There is no z" in note for note in tracks.notes):
            raise ValueError(
                f"{side.name} has no z, but the labels have {field.shape[0]} slices: name its "
                "column with --set columns.z=NAME, or give --axes TYX if the labels are a 2D movie"
            )
        points = self.on_frames(tracks, side.name, frames)
        points[POSITION] = field.flattened(tracks.positions)
        return points, coordinates

    def beside_points(
        self, truth: Side, result: Side, reading: dict[str, Any]
    ) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
        """Return two sets of points that must share their coordinates, and the truth's frames."""
        true, found = read_tracks(truth.points), read_tracks(result.points, **reading)
        if self.coordinates not in (None, "table"):
            raise ValueError(
                f"{truth.name} has no images, so {result.name} cannot be in {self.coordinates!r}: "
                "give the dataset as the truth, or --coordinates table if both are alike"
            )
        are_alike = true.calibrated and found.calibrated and result.coordinates != "image"
        if not (self.coordinates or are_alike):
            raise ValueError(
                f"it is not known that {result.name} has the unit and origin of {truth.name}: "
                "give --coordinates table if it does, with --set scale=Z,Y,X if its unit differs"
            )
        numbers, places = np.unique(_stated_frames(true), return_inverse=True)
        ours = self._points(true, places)
        return ours, self._numbered(found, result.name, numbers, excerpt=True), numbers

    def on_frames(self, tracks: Tracks, name: str, frames: Sequence[ImageFrame]) -> pd.DataFrame:
        """Lay tracks on these frames, or on all those of a simulation that is not rendered."""
        if self.view:
            numbers = numbers_of(frames) if frames else np.arange(len(self.view.frames))
            return self._numbered(tracks, name, numbers, excerpt=False)
        are_named = all(frame.key and frame.number is not None for frame in frames)
        return self._numbered(tracks, name, numbers_of(frames), excerpt=are_named)

    def _numbered(
        self, tracks: Tracks, name: str, numbers: np.ndarray, *, excerpt: bool
    ) -> pd.DataFrame:
        """As with images, all the frames of one side must be on the other, and points may have more
        only if the frames can be an `excerpt`. Failing that, points from 0 go by their order."""
        stated, frames = _stated_frames(tracks), pd.Index(numbers)
        places, span = frames.get_indexer(stated), f"{numbers[0]} to {numbers[-1]}"
        if (places >= 0).all() or (excerpt and frames.isin(stated).all()):
            return self._points(tracks, places)
        if (tracks.t.min(), tracks.t.max()) != (0, len(numbers) - 1):
            raise ValueError(
                f"{name} has frames {stated.min()} to {stated.max()}, and the other side {span}: "
                f"nothing goes with frame {stated[places < 0].min()}"
            )
        points = self._points(tracks, tracks.t, as_stated=False)
        self.notes.append(f"The frames of {name} went to frames {span} by their order.")
        return points

    def _from_table(self, tracks: Tracks, field: Field) -> pd.DataFrame:
        if not self.view:
            raise ValueError(
                "only a generated dataset has a table: use coordinates image or voxels"
            )
        frames, stated = pd.Index(self.view.frames), _stated_frames(tracks)
        as_stated = bool(np.isin(stated, frames).all())
        t = stated if as_stated else tracks.t
        points = self._points(tracks, frames.get_indexer(t), as_stated=as_stated)
        points[POSITION] = self.view.voxels_of(t, tracks.positions) * field.spacing
        return points

    def _points(self, tracks: Tracks, t: np.ndarray, *, as_stated: bool = True) -> pd.DataFrame:
        """If `t` follows the frames `as_stated`, the reader's renumbering is worth no note."""
        outdated = ["no unit of length"]
        if as_stated and tracks.stated_frames is not None:
            outdated.append("turned into frames")
        self.notes += [note for note in tracks.notes if not any(text in note for text in outdated)]
        if merges := len(tracks.links) - np.count_nonzero(tracks.predecessors >= 0):
            self.notes.append(
                f"{merges:,} links that merge tracks were left out; the first link counts."
            )
        known = tracks.attributes.filter(TABLE_COLUMNS).reset_index(drop=True)
        labels = known["track_id"] if "track_id" in known else tracks.lineage()[0]
        points = pd.DataFrame(tracks.positions, columns=POSITION).join(known)
        return points.assign(
            t=t, frame=_stated_frames(tracks), label=labels, before=tracks.predecessors
        )


def _stated_frames(tracks: Tracks) -> np.ndarray:
    return tracks.t if tracks.stated_frames is None else tracks.stated_frames


def _check_scale(scale: tuple[float, ...] | None, field: Field) -> None:
    axes = slice(int(field.planar), 3)
    if scale and not np.allclose(scale[axes], field.spacing[axes], rtol=1e-3):
        given, own = (",".join(f"{size:g}" for size in s) for s in (scale, field.spacing))
        remedy = "--coordinates image" if field.calibrated else "--voxel-size in place of scale"
        raise ValueError(
            f"scale={given} contradicts --coordinates voxels, as the images' voxels measure {own}: "
            f"leave out scale, or give {remedy}"
        )


def _implied(tracks: Tracks, name: str, two_origins: bool) -> Coordinates:
    if two_origins and "voxel_x" in tracks.attributes:
        return "table"
    if not two_origins and tracks.calibrated and tracks.nuclei is None:
        return "image"
    choices = _CHOICES[tracks.calibrated : 2 + two_origins]
    unknown = "where its origin is" if tracks.calibrated else "its unit"
    raise ValueError(f"{name} does not say {unknown}: give --coordinates {' or '.join(choices)}")
