"""Bring a truth and a result into one form: two tables of objects, and which is which."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation import points
from embryosim.experiments.evaluation.frames import Frame, Spacing, paired
from embryosim.experiments.evaluation.lineages import link_by_label, link_like, tracked_by_links
from embryosim.experiments.evaluation.masks import Comparison, Tick, compare
from embryosim.experiments.evaluation.settings import EvaluationSettings
from embryosim.experiments.evaluation.sources import Source
from embryosim.models.tracks.reading.reader import read_tracks
from embryosim.models.tracks.tracks import Tracks

_VOXEL_POSITION = [f"voxel_{axis}" for axis in POSITION]
_TABLE_COLUMNS = ("track_id", "radius", "depth", "snr", "density", "cycle_state", "cycle_length")


@dataclass(frozen=True, kw_only=True)
class Matching:
    true: pd.DataFrame
    """Each object's `t`, `label` and position; `before` and `track` if it is tracked; and what the
    simulation knows of it."""
    found: pd.DataFrame
    cover: np.ndarray
    """The found row that stands for each true object, or -1."""
    frames: range
    spacings: np.ndarray | None
    """(frames, 3) voxel sizes, if there are images."""
    masks: Comparison | None = None
    """Of `true` with `found`, if both are outlines."""
    outlines: Comparison | None = None
    """Of the truth's outlines, wherever it has them, with the result's."""


class Matcher:
    """Matches a truth to a result, whose objects `tracks` may link."""

    def __init__(
        self,
        truth: Source,
        result: Source,
        tracks: Source | None,
        settings: EvaluationSettings,
        tick: Tick,
    ) -> None:
        self.truth, self.result, self.tracks, self.settings = truth, result, tracks, settings
        self.voxel_size = settings.voxel_size or truth.voxel_size
        self.compare = partial(compare, voxel_size=self.voxel_size, tick=tick)
        self.reading = dict(settings.reading)
        self.notes = list(truth.notes)

    def match(self) -> Matching:
        truth, result = self.truth, self.result
        if self.tracks and (not result.labels or self.tracks.points is None):
            raise ValueError("--tracks takes a tracker's table for a result of label images")
        if truth.points is not None:
            return self._with_true_points()
        if not result.labels:
            return self._with_found_points()
        if not truth.labels:
            outlines = self._outlines()
            return self._matching(outlines, outlines.true, outlines.found, outlines)
        result.labels = paired(truth.labels, result.labels, "the result")
        masks = self.compare(truth.labels, result.labels)
        true, found = self._true(masks.true), self._found(masks, masks.found)
        return self._matching(masks, true, found, self._outlines() if truth.outlines else masks)

    def _matching(
        self, masks: Comparison, true: pd.DataFrame, found: pd.DataFrame, outlines: Comparison
    ) -> Matching:
        return Matching(
            true=true,
            found=found,
            cover=masks.cover(),
            frames=range(len(masks.spacings)),
            spacings=masks.spacings,
            masks=masks if masks is outlines else None,
            outlines=outlines,
        )

    def _outlines(self) -> Comparison:
        """Compare the frames or slices that the Challenge's SEG folder holds."""
        outlines, frames = self.truth.outlines, self.result.labels
        whole = all(part.z is None for part in outlines)
        if not self.truth.labels and whole and len(frames) == len(outlines):
            chosen = paired([part.frame for part in outlines], frames, "the result")
        elif outlines[-1].t >= len(frames):
            raise ValueError(
                f"the truth outlines frame {outlines[-1].t}, but the result has {len(frames)}"
            )
        else:
            chosen = [frames[part.t] for part in outlines]
        cut = [_slice(frame, part.z) for frame, part in zip(chosen, outlines, strict=True)]
        if not self.truth.labels:
            self.truth.labels, self.result.labels = [part.frame for part in outlines], cut
        return self.compare([part.frame for part in outlines], cut)

    def _linked(self, objects: pd.DataFrame, source: Source) -> pd.DataFrame:
        if source.track_list is None and not self.settings.linked:
            return objects
        objects = link_by_label(objects, source.track_list, source.name, self.notes)
        if self.tracks or not (self.truth.points is None and self.result.labels):
            return tracked_by_links(objects)
        return objects

    def _true(self, objects: pd.DataFrame) -> pd.DataFrame:
        """Link the truth's objects, and add the table's columns and `centre_z` and so on."""
        objects, table = self._linked(objects, self.truth), self.truth.table
        if table is None:
            return objects
        table = table.set_index(["t", "label"]).reindex(
            pd.MultiIndex.from_frame(objects[["t", "label"]])
        )
        centres = table[_VOXEL_POSITION].to_numpy() * self.voxel_size
        if np.isnan(centres).any():
            raise ValueError(f"{self.truth.name} has labels that its table lacks; was it edited?")
        columns = {name: table[name].to_numpy() for name in _TABLE_COLUMNS if name in table}
        return objects.assign(
            **columns, **{f"centre_{a}": centres[:, i] for i, a in enumerate("zyx")}
        )

    def _found(self, masks: Comparison, objects: pd.DataFrame) -> pd.DataFrame:
        """Link the result's objects, by their labels or by a tracker's table."""
        if not self.tracks:
            return self._linked(objects, self.result)
        if column := self.settings.label_column:  # read the labels in place of positions
            columns = self.reading["columns"] | {"z": "", "y": column, "x": column}
            tracks = read_tracks(
                self.tracks.points, **self.reading | {"columns": columns, "scale": 1}
            )
            points.check_frames(tracks, range(len(masks.spacings)), self.tracks.name, self.notes)
            keys = pd.MultiIndex.from_arrays([tracks.t, tracks.positions[:, 2]])
            rows = pd.MultiIndex.from_frame(objects[["t", "label"]]).get_indexer(keys)
            rows[keys.duplicated()] = -1
        else:  # the table was made from these images, so its µm can only be theirs
            tracks, _ = self._placed(self.tracks, masks, Source(name="the labels"))
            reach = np.maximum(objects["radius"].to_numpy(), masks.spacings[0].max())
            matches, _ = points.match_points(objects, points.point_objects(tracks), reach)
            rows = np.full(len(tracks), -1)
            rows[matches[matches >= 0]] = np.flatnonzero(matches >= 0)
        if lost := np.count_nonzero(rows < 0):
            text = f"{lost:,} of the {len(rows):,} points of {self.tracks.name} are on no label"
            if 2 * lost > len(rows):
                raise ValueError(f"{text}: check its coordinates, axes and frames")
            self.notes.append(f"{text}; links pass over them.")
        return link_like(objects, tracks, rows, self.notes)

    def _placed(self, source: Source, masks: Comparison, truth: Source) -> tuple[Tracks, str]:
        coordinates = self.settings.coordinates
        tracks, known = points.points_on_images(
            source,
            self.truth if coordinates == "table" else truth,
            coordinates=coordinates,
            voxel_size=masks.spacings[0],
            calibrated=masks.calibrated,
            reading={} if source is self.truth else self.reading,
        )
        self._note_reading(tracks)
        if known != "table":
            tracks = replace(tracks, positions=tracks.positions * [not masks.planar, 1, 1])
            points.check_frames(tracks, range(len(masks.spacings)), source.name, self.notes)
        return tracks, known

    def _note_reading(self, tracks: Tracks) -> None:
        self.notes += [note for note in tracks.notes if "no unit of length" not in note]

    def _with_found_points(self) -> Matching:
        truth = self.truth
        if truth.labels:
            masks = self.compare(truth.labels, None)
        elif truth.table is not None:
            masks = _unrendered(truth, truth.table)
        else:
            raise ValueError(
                f"{truth.name} has no TRA folder, which point tracks are scored against"
            )
        true, frames = self._true(masks.true), range(len(masks.spacings))
        tracks, coordinates = self._placed(self.result, masks, truth)
        found = points.point_objects(tracks)
        centres = []
        if "centre_z" in true:  # the field may cut a nucleus, and so move its centroid
            flat = masks.planar and coordinates != "table"
            centres = [true.filter(like="centre_").to_numpy() * [not flat, 1, 1]]
        reach = self._reach(true, radius=truth.table is not None)
        cover, true["distance"] = points.match_points(true, found, reach, centres=centres)
        kept = np.ones(len(found), bool)
        if coordinates == "table":  # such tracks also hold what was not filmed
            kept = self._filmed(tracks, frames)
            kept[cover[cover >= 0]] = True
        rows = np.where(kept, np.cumsum(kept) - 1, -1)
        if not kept.all():
            self.notes.append(f"{(~kept).sum():,} points outside the film were left out.")
        found = link_like(found[kept].reset_index(drop=True), tracks, rows, self.notes)
        cover = np.append(rows, -1)[cover]
        return Matching(true=true, found=found, cover=cover, frames=frames, spacings=masks.spacings)

    def _filmed(self, tracks: Tracks, frames: range) -> np.ndarray:
        voxels, shape = tracks.positions / self.voxel_size, np.array(self.truth.shape)
        inside = ((voxels >= -0.5) & (voxels <= shape - 0.5)).all(axis=1)
        return inside & (tracks.t >= 0) & (tracks.t < len(frames))

    def _with_true_points(self) -> Matching:
        spacings = None
        if self.result.labels:
            masks = self.compare(self.result.labels, None)
            tracks, _ = self._placed(self.truth, masks, self.truth)
            found, spacings = self._found(masks, masks.true), masks.spacings
            frames = range(len(spacings))
        else:
            tracks, other = points.points_beside_points(
                self.truth, self.result, coordinates=self.settings.coordinates, reading=self.reading
            )
            self._note_reading(other)
            frames = range(tracks.t.min(), tracks.t.max() + 1)
            points.check_frames(other, frames, self.result.name, self.notes)
            found = link_like(points.point_objects(other), other, np.arange(len(other)), self.notes)
        true = points.point_objects(tracks)
        if len(tracks.links):
            true = link_like(true, tracks, np.arange(len(tracks)), self.notes)
        true = true.join(tracks.attributes.filter(_TABLE_COLUMNS).reset_index(drop=True))
        reach = self._reach(true, radius="radius" in true)
        cover, true["distance"] = points.match_points(true, found, reach)
        return Matching(true=true, found=found, cover=cover, frames=frames, spacings=spacings)

    def _reach(self, true: pd.DataFrame, *, radius: bool) -> np.ndarray:
        if self.settings.max_distance:
            return np.full(len(true), self.settings.max_distance)
        if radius or not len(true):
            return true["radius"].to_numpy(float)
        nearest = pd.Series(points.nearest_distances(true))
        half = nearest.groupby(true["t"]).transform("median").fillna(nearest.median()) / 2
        reach = np.fmax(half, true.get("radius", np.nan)).to_numpy()
        if np.isnan(reach).any():
            raise ValueError(f"{self.truth.name} shows no size of its nuclei: give --max-distance")
        return reach


def _slice(frame: Frame, z: int | None) -> Frame:
    def read() -> tuple[Any, Spacing]:
        labels, spacing = frame.open()
        if np.ndim(labels) != 3 or z is None or z >= len(labels):
            raise ValueError(f"the truth outlines slice {z}; {frame.name} is {np.shape(labels)}")
        return labels[z], spacing

    return frame if z is None else Frame(frame.name, read)


def _unrendered(truth: Source, table: pd.DataFrame) -> Comparison:
    """Return a simulation's objects from its table alone."""
    planar = truth.shape is not None and truth.shape[0] == 1
    objects = table[["t", "label"]].reset_index(drop=True)
    objects[POSITION] = table[_VOXEL_POSITION].to_numpy() * truth.voxel_size * [not planar, 1, 1]
    spacings = np.tile(truth.voxel_size or 1, (len(truth.frames or ()), 1))
    return Comparison(objects, objects, pd.DataFrame(), pd.DataFrame(), spacings, True, planar)
