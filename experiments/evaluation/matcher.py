"""Match a result to the truth, whether each is label images or points."""

from dataclasses import replace

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation import pairing
from embryosim.experiments.evaluation.breakdown import track_factors
from embryosim.experiments.evaluation.lineages import link_by_label, link_like, tracked_by_links
from embryosim.experiments.evaluation.masks import Field, Frames, MaskOverlaps, Measurer
from embryosim.experiments.evaluation.matching import Matching, judged_by_cover, judged_by_outlines
from embryosim.experiments.evaluation.placing import TABLE_COLUMNS, Placer
from embryosim.experiments.evaluation.points import match_points, reaches
from embryosim.experiments.evaluation.settings import EvaluationSettings
from embryosim.experiments.evaluation.sides import Side
from embryosim.experiments.evaluation.simulations import VOXEL_POSITION, SimulatedView
from embryosim.experiments.evaluation.tracker_tables import (
    read_label_column,
    rows_by_label,
    rows_by_position,
)


class Matcher:
    """Matches a truth to a result, whose objects `tracks` may link.

    Afterwards its `truth` and `result` hold just the frames that are scored.
    """

    def __init__(
        self,
        truth: Side,
        result: Side,
        tracks: Side | None,
        settings: EvaluationSettings,
        measure: Measurer,
    ) -> None:
        if tracks and (not result.labels or tracks.points is None):
            raise ValueError("--tracks takes a tracker's table for a result of label images")
        self.truth = replace(truth, labels=pairing.unstacked(truth.labels, result.labels))
        self.result = replace(result, labels=pairing.unstacked(result.labels, truth.labels))
        self.tracks, self.settings, self.measure = tracks, settings, measure
        self.reading, self.notes = dict(settings.reading), list[str]()
        self.placer = Placer(settings.coordinates, truth.view, self.notes)
        self.all_frames, self.scored = self.result.labels, pd.RangeIndex(len(self.result.labels))
        if truth.labels and result.labels:
            self._keep(pairing.partners(self.truth.labels, self.all_frames, "the result"))

    def match(self) -> Matching:
        if self.truth.points is not None:
            return self._points_with_labels() if self.result.labels else self._points_with_points()
        if not self.result.labels:
            return self._labels_with_points()
        return self._markers_with_labels() if self.truth.outlines else self._labels_with_labels()

    def _labels_with_labels(self) -> Matching:
        masks = self._measured(self.truth.labels, self.result.labels)
        found = self._found(masks.found, masks.fields[0])
        return self._by_outlines(replace(masks, true=self._true(masks), found=found))

    def _markers_with_labels(self) -> Matching:
        """Score against the Challenge's SEG folder, and against any markers in its TRA folder."""
        truth, result = self.truth, self.result
        outlined = [part.frame for part in truth.outlines]
        if not truth.labels:
            truth.labels = outlined
            result.labels = pairing.outlined_parts(truth.outlines, result.labels, "the result")
            return self._by_outlines(self._measured(outlined, result.labels))
        pairs = zip(truth.labels, result.labels, strict=True)
        renamed = [replace(b, number=a.number, key=a.key) for a, b in pairs]
        parts = pairing.outlined_parts(truth.outlines, renamed, "its TRA folder")
        masks = self._measured(truth.labels, result.labels)
        outlines = judged_by_outlines(self._measured(outlined, parts), self.settings.margin)
        true, found = self._true(masks), self._found(masks.found, masks.fields[0])
        matching = self._by_cover(true, found, masks.cover(), masks.fields)
        covered = [(frame.number, z) for frame, z in truth.outlines]
        is_whole = covered == [(t, None) for t in matching.frames]
        return replace(matching, outlines=outlines, outlined=is_whole)

    def _labels_with_points(self) -> Matching:
        truth, view = self.truth, self.truth.view
        if not truth.labels and not view:
            raise ValueError(f"{truth.name} has no TRA folder, against which points are scored")
        masks = _unrendered(view) if view and not truth.labels else self._measured(truth.labels)
        true, field = self._true(masks), masks.fields[0]
        points, coordinates = self.placer.on_images(
            self.result, self.reading, field, truth.labels, two_origins=bool(view)
        )
        centres = []
        if view:  # the field may cut a nucleus, and so move its centroid
            centre = true.filter(like="centre_").to_numpy()
            centres = [centre if coordinates == "table" else field.flattened(centre)]
        reach = reaches(true, self.settings.max_distance, radius=bool(view))
        cover, distances = match_points(true, points, reach, centres=centres)
        kept = points["t"].to_numpy() >= 0
        if coordinates == "table":  # such tracks also hold what lies outside the field
            voxels = points[POSITION].to_numpy() / field.spacing
            kept &= ((voxels >= -0.5) & (voxels <= field.shape - 0.5)).all(axis=1)
            kept[cover[cover >= 0]] = True
        found = self._kept(points, kept, self.result.name)
        found["edge"] = field.edge_distances(found[POSITION].to_numpy())
        cover = np.where(cover >= 0, np.cumsum(kept)[cover] - 1, -1)
        return self._by_cover(true.assign(distance=distances), found, cover, masks.fields)

    def _points_with_labels(self) -> Matching:
        field = Field.of([self.all_frames[0].read()], self.measure.voxel_size)
        reading = {} if self.tracks else self.reading
        points, _ = self.placer.on_images(self.truth, reading, field, self.all_frames)
        self._keep(np.unique(points["t"][points["t"] >= 0]).tolist())
        points["t"] = self.scored.get_indexer(points["t"])
        points["edge"] = field.edge_distances(points[POSITION].to_numpy())
        masks = self._measured(self.result.labels)
        true, found = self._true_points(points), self._found(masks.true, field)
        return self._by_cover(true, found, self._nearest(true, found), masks.fields)

    def _points_with_points(self) -> Matching:
        if self.settings.margin:
            raise ValueError("two sets of points show no field, so there can be no --margin")
        ours, theirs, frames = self.placer.beside_points(self.truth, self.result, self.reading)
        true = self._true_points(ours)
        found = self._kept(theirs, theirs["t"].to_numpy() >= 0, self.result.name)
        cover = self._nearest(true, found)
        return Matching(*judged_by_cover(true, found, cover, 0), cover, frames, [])

    def _by_outlines(self, masks: MaskOverlaps) -> Matching:
        masks = judged_by_outlines(masks, self.settings.margin)
        frames = pairing.numbers_of(self.truth.labels)
        return Matching(masks.true, masks.found, masks.cover(), frames, masks.fields, masks, True)

    def _by_cover(
        self, true: pd.DataFrame, found: pd.DataFrame, cover: np.ndarray, fields: list[Field]
    ) -> Matching:
        labels = self.truth.labels or self.result.labels
        frames = pairing.numbers_of(labels) if labels else np.arange(len(fields))
        true, found = judged_by_cover(true, found, cover, self.settings.margin)
        return Matching(true, found, cover, frames, fields)

    def _nearest(self, true: pd.DataFrame, found: pd.DataFrame) -> np.ndarray:
        """Return the object that each true point matches, and give the points their `distance`."""
        reach = reaches(true, self.settings.max_distance, radius="radius" in true)
        cover, true["distance"] = match_points(true, found, reach)
        return cover

    def _keep(self, places: list[int]) -> None:
        """Score only these of the result's frames."""
        self.scored, self.result.labels = pd.Index(places), [self.all_frames[i] for i in places]
        if left := len(self.all_frames) - len(places):
            if self.truth.view:  # a simulation's truth is never an excerpt
                raise ValueError(
                    f"the truth has {len(places)} frames but the result {len(self.all_frames)}"
                )
            self.notes.append(f"{left:,} frames of the result have no truth, and were left out.")

    def _measured(self, first: Frames, second: Frames = ()) -> MaskOverlaps:
        masks = self.measure(first, second)
        self.notes += masks.notes
        return masks

    def _linked(self, objects: pd.DataFrame, side: Side) -> pd.DataFrame:
        """Link objects by their labels, if these follow the nuclei."""
        if side.track_list is None and not self.settings.linked:
            return objects
        excerpt = side is self.result and len(self.scored) < len(self.all_frames)
        numbers = None if excerpt or not side.labels else pairing.numbers_of(side.labels)
        objects = link_by_label(objects, side.track_list, numbers, side.name, self.notes)
        has_points = self.tracks or self.truth.points is not None or not self.result.labels
        return tracked_by_links(objects) if has_points else objects

    def _true(self, masks: MaskOverlaps) -> pd.DataFrame:
        """Link the truth's objects, and add the table's columns and `centre_z` and so on."""
        objects, table = self._linked(masks.true, self.truth), self.truth.table
        if table is None:
            return objects
        keys = pd.MultiIndex.from_frame(objects[["t", "label"]])
        table = table.set_index(["t", "label"]).reindex(keys)
        centres = table[VOXEL_POSITION].to_numpy() * masks.fields[0].spacing
        if np.isnan(centres).any():
            raise ValueError(f"{self.truth.name} has labels that its table lacks; was it edited?")
        columns = {name: table[name].to_numpy() for name in TABLE_COLUMNS if name in table}
        columns |= {f"centre_{axis}": centres[:, i] for i, axis in enumerate(POSITION)}
        return objects.assign(**columns, edge=masks.fields[0].edge_distances(centres))

    def _found(self, objects: pd.DataFrame, field: Field) -> pd.DataFrame:
        """Link the result's objects, by their labels or by a tracker's table."""
        if not (table := self.tracks):
            return self._linked(objects, self.result)
        if column := self.settings.label_column:
            tracks, labels, places = read_label_column(table, column, self.reading)
            points = self.placer.on_frames(tracks, table.name, self.all_frames)
            t, what = self.scored.get_indexer(points["t"]), f"the column {column} of {table.name}"
            rows = rows_by_label(objects, t, labels, places, what, self.notes)
        else:
            points, _ = self.placer.on_images(table, self.reading, field, self.all_frames)
            t = points["t"] = self.scored.get_indexer(points["t"])
            rows = rows_by_position(objects, points, field, self.settings.max_distance)
        count = np.count_nonzero(t >= 0)
        if lost := count - np.count_nonzero(rows >= 0):
            text = f"{lost:,} of the {count:,} points of {table.name} are on no label"
            if 2 * lost > count:
                raise ValueError(f"{text}: check its coordinates, axes and frames")
            self.notes.append(f"{text}; links pass over them.")
        return link_like(objects, points, rows)

    def _kept(self, points: pd.DataFrame, kept: np.ndarray, name: str) -> pd.DataFrame:
        """Return the points that are `kept`, linked across the others."""
        if not kept.all():
            self.notes.append(
                f"{(~kept).sum():,} points of {name} are outside the frames or the field that are "
                "scored, and were left out."
            )
        rows = np.where(kept, np.cumsum(kept) - 1, -1)
        return link_like(points[kept].reset_index(drop=True), points, rows)

    def _true_points(self, points: pd.DataFrame) -> pd.DataFrame:
        kept, is_linked = points["t"].to_numpy() >= 0, (points["before"] >= 0).any()
        if is_linked and not kept.all():  # the other frames still tell speeds and divisions
            whole = tracked_by_links(points.assign(t=points["frame"]))
            points = points.join(track_factors(whole, whole["t"].to_numpy()))
        true = self._kept(points, kept, self.truth.name)
        return true if is_linked else true.drop(columns=["before", "track"])


def _unrendered(view: SimulatedView) -> MaskOverlaps:
    """Return a simulation's objects from its table alone."""
    field = Field(np.array(view.shape), np.array(view.voxel_size), calibrated=True)
    objects = view.table[["t", "label"]].reset_index(drop=True)
    objects[POSITION] = field.flattened(view.table[VOXEL_POSITION].to_numpy() * field.spacing)
    return MaskOverlaps(objects, objects, None, None, [field] * len(view.frames), [])
