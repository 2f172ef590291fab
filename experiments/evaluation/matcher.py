"""Match a result to the truth, whether each is label images or points."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from embryosim.agents.support.images.frames import ImageFrame
from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation import pairing, placing, points
from embryosim.experiments.evaluation.breakdown import track_factors
from embryosim.experiments.evaluation.label_columns import named_rows, read_label_column
from embryosim.experiments.evaluation.lineages import link_by_label, link_like, tracked_by_links
from embryosim.experiments.evaluation.masks import Field, MaskOverlaps
from embryosim.experiments.evaluation.matching import Matching, with_outcomes
from embryosim.experiments.evaluation.settings import EvaluationSettings
from embryosim.experiments.evaluation.sides import Side
from embryosim.models.tracks.tracks import Tracks

Measure = Callable[[Sequence[ImageFrame], Sequence[ImageFrame]], MaskOverlaps]
_VOXEL_POSITION = [f"voxel_{axis}" for axis in POSITION]
_TABLE_COLUMNS = ("track_id", "radius", "depth", "snr", "density", "cycle_state", "cycle_length")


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
        measure: Measure,
    ) -> None:
        self.truth = replace(truth, labels=pairing.unstacked(truth.labels, result.labels))
        self.result = replace(result, labels=pairing.unstacked(result.labels, truth.labels))
        self.tracks, self.settings, self.measure = tracks, settings, measure
        self.voxel_size = settings.voxel_size or truth.voxel_size
        self.reading, self.notes = dict(settings.reading), list(truth.notes)
        self.all_frames, self.scored = self.result.labels, list(range(len(self.result.labels)))

    def match(self) -> Matching:
        truth, result = self.truth, self.result
        if self.tracks and (not result.labels or self.tracks.points is None):
            raise ValueError("--tracks takes a tracker's table for a result of label images")
        if truth.points is not None:
            return self._points_with_labels() if result.labels else self._points_with_points()
        if not result.labels:
            return self._labels_with_points()
        if not truth.labels:  # only some frames or slices are outlined
            truth.labels = [part.frame for part in truth.outlines]
            result.labels = pairing.outlined_parts(truth.outlines, result.labels, "the result")
            masks = self._measured(truth.labels, result.labels)
            return self._matching(masks, masks.true, masks.found, masks.cover(), outlines=masks)
        self._keep(pairing.partners(truth.labels, result.labels, "the result"))
        masks = outlines = self._measured(truth.labels, result.labels)
        if truth.outlines:
            pairs = zip(truth.labels, result.labels, strict=True)
            renamed = [replace(b, number=a.number, key=a.key) for a, b in pairs]
            parts = pairing.outlined_parts(truth.outlines, renamed, "its TRA folder")
            outlines = self._measured([part.frame for part in truth.outlines], parts)
        true, found = self._true(masks), self._found(masks.found, masks.fields[0])
        return self._matching(masks, true, found, masks.cover(), outlines=outlines)

    def _matching(
        self,
        masks: MaskOverlaps,
        true: pd.DataFrame,
        found: pd.DataFrame,
        cover: np.ndarray,
        *,
        outlines: MaskOverlaps | None = None,
    ) -> Matching:
        labels, margin = self.truth.labels or self.result.labels, self.settings.margin
        frames = pairing.numbers_of(labels) if labels else np.arange(len(masks.fields))
        if outlines is masks:
            true, found = with_outcomes(true, found, cover, masks, margin)
            outlines = replace(masks, true=true, found=found)
            return Matching(true, found, cover, frames, masks.fields, outlines, outlined=True)
        if outlines:
            own = with_outcomes(outlines.true, outlines.found, outlines.cover(), outlines, margin)
            outlines = replace(outlines, true=own[0], found=own[1])
        parts = [(frame.number, z) for frame, z in self.truth.outlines]
        outlined = bool(outlines) and parts == [(t, None) for t in frames]
        true, found = with_outcomes(true, found, cover, None, margin)
        return Matching(true, found, cover, frames, masks.fields, outlines, outlined)

    def _keep(self, places: list[int]) -> None:
        """Score only these of the result's frames."""
        self.scored, self.result.labels = places, [self.all_frames[i] for i in places]
        if left := len(self.all_frames) - len(places):
            if self.truth.table is not None:  # a simulation's truth is never an excerpt
                raise ValueError(
                    f"the truth has {len(places)} frames but the result {len(self.all_frames)}"
                )
            self.notes.append(f"{left:,} frames of the result have no truth, and were left out.")

    def _measured(self, first: Sequence[ImageFrame], second: Sequence[ImageFrame]) -> MaskOverlaps:
        masks = self.measure(first, second)
        self.notes += masks.notes
        return masks

    def _linked(self, objects: pd.DataFrame, side: Side) -> pd.DataFrame:
        if side.track_list is None and not self.settings.linked:
            return objects
        excerpt = side is self.result and len(self.scored) < len(self.all_frames)
        numbers = None if excerpt or not side.labels else pairing.numbers_of(side.labels)
        objects = link_by_label(objects, side.track_list, numbers, side.name, self.notes)
        if self.tracks or self.truth.points is not None or not self.result.labels:
            return tracked_by_links(objects)
        return objects

    def _true(self, masks: MaskOverlaps) -> pd.DataFrame:
        """Link the truth's objects, and add the table's columns and `centre_z` and so on."""
        objects, table = self._linked(masks.true, self.truth), self.truth.table
        if table is None:
            return objects
        keys = pd.MultiIndex.from_frame(objects[["t", "label"]])
        table = table.set_index(["t", "label"]).reindex(keys)
        centres = table[_VOXEL_POSITION].to_numpy() * masks.fields[0].spacing
        if np.isnan(centres).any():
            raise ValueError(f"{self.truth.name} has labels that its table lacks; was it edited?")
        columns = {name: table[name].to_numpy() for name in _TABLE_COLUMNS if name in table}
        columns |= {f"centre_{axis}": centres[:, i] for i, axis in enumerate(POSITION)}
        return objects.assign(**columns, edge=masks.fields[0].edge_distances(centres))

    def _found(self, objects: pd.DataFrame, field: Field) -> pd.DataFrame:
        """Link the result's objects, by their labels or by a tracker's table."""
        if not self.tracks:
            return self._linked(objects, self.result)
        name, column = self.tracks.name, self.settings.label_column
        if column:
            tracks, values, positions = read_label_column(self.tracks, column, self.reading)
            tracks = self._on_frames(replace(tracks, notes=()), name, self.all_frames)
        else:  # the table was made from these images, so its µm can only be theirs
            simulation = self.truth if self.settings.coordinates == "table" else None
            tracks, _ = self._placed(self.tracks, simulation, field, self.all_frames)
        tracks = replace(tracks, t=pd.Index(self.scored).get_indexer(tracks.t))
        if column:
            what = f"the column {column} of {name}"
            rows = named_rows(objects, tracks.t, values, positions, what, self.notes)
        else:
            reach = np.maximum(objects["radius"].to_numpy(), field.spacing.max())
            reach = np.full(len(objects), self.settings.max_distance or reach)
            matches, _ = points.match_points(objects, points.point_objects(tracks), reach)
            rows = np.full(len(tracks), -1)
            rows[matches[matches >= 0]] = np.flatnonzero(matches >= 0)
        count = np.count_nonzero(tracks.t >= 0)
        if lost := count - np.count_nonzero(rows >= 0):
            text = f"{lost:,} of the {count:,} points of {name} are on no label"
            if 2 * lost > count:
                raise ValueError(f"{text}: check its coordinates, axes and frames")
            self.notes.append(f"{text}; links pass over them.")
        return link_like(objects, tracks, rows, self.notes)

    def _placed(
        self, side: Side, simulation: Side | None, field: Field, frames: Sequence[ImageFrame]
    ) -> tuple[Tracks, str]:
        """Read points as µm from the first voxel, with `t` as places among `frames` or -1."""
        reading = {} if side is self.truth and self.tracks else self.reading
        tracks, coordinates = placing.points_on_images(
            side, simulation, field, coordinates=self.settings.coordinates, reading=reading
        )
        if coordinates != "table":
            return self._on_frames(tracks, side.name, frames), coordinates
        return self._noted(tracks), coordinates

    def _on_frames(self, tracks: Tracks, name: str, frames: Sequence[ImageFrame]) -> Tracks:
        numbers = pairing.numbers_of(frames) if frames else np.arange(len(self.truth.frames or ()))
        named = all(frame.key and frame.number is not None for frame in frames)
        return self._noted(
            pairing.on_frames(tracks, numbers, name, excerpt=named and self.truth.table is None)
        )

    def _noted(self, tracks: Tracks) -> Tracks:
        self.notes += [note for note in tracks.notes if "no unit of length" not in note]
        return tracks

    def _objects(self, tracks: Tracks, kept: np.ndarray, name: str) -> pd.DataFrame:
        """Return the points that are `kept`, linked across the others."""
        if not kept.all():
            self.notes.append(
                f"{(~kept).sum():,} points of {name} are outside the frames or the field that are "
                "scored, and were left out."
            )
        objects = points.point_objects(tracks).join(
            tracks.attributes.filter(_TABLE_COLUMNS).reset_index(drop=True)
        )
        rows = np.where(kept, np.cumsum(kept) - 1, -1)
        return link_like(objects[kept].reset_index(drop=True), tracks, rows, self.notes)

    def _labels_with_points(self) -> Matching:
        truth, simulated = self.truth, self.truth.table is not None
        if not truth.labels and not simulated:
            raise ValueError(f"{truth.name} has no TRA folder, against which points are scored")
        masks = self._measured(truth.labels, ()) if truth.labels else _unrendered(truth)
        true, field = self._true(masks), masks.fields[0]
        simulation = truth if simulated else None
        tracks, coordinates = self._placed(self.result, simulation, field, truth.labels)
        centres = []
        if simulated:  # the field may cut a nucleus, and so move its centroid
            centre = true.filter(like="centre_").to_numpy()
            centres = [centre if coordinates == "table" else field.flattened(centre)]
        reach, everything = (
            points.reaches(true, self.settings.max_distance, radius=simulated),
            points.point_objects(tracks),
        )
        cover, distances = points.match_points(true, everything, reach, centres=centres)
        kept = tracks.t >= 0
        if coordinates == "table":  # such tracks also hold what lies outside the field
            kept &= (
                abs(tracks.positions / field.spacing - (field.shape - 1) / 2) <= field.shape / 2
            ).all(axis=1)
            kept[cover[cover >= 0]] = True
        found = self._objects(tracks, kept, self.result.name)
        found["edge"] = field.edge_distances(found[POSITION].to_numpy())
        cover = np.where(cover >= 0, np.cumsum(kept)[cover] - 1, -1)
        return self._matching(masks, true.assign(distance=distances), found, cover)

    def _points_with_labels(self) -> Matching:
        field = Field.of([self.all_frames[0].read()], self.voxel_size)
        tracks, _ = self._placed(self.truth, None, field, self.all_frames)
        self._keep(np.unique(tracks.t[tracks.t >= 0]).tolist())
        tracks = replace(tracks, t=pd.Index(self.scored).get_indexer(tracks.t))
        masks, true = self._measured(self.result.labels, ()), self._true_points(tracks)
        true["edge"] = field.edge_distances(true[POSITION].to_numpy())
        found = self._found(masks.true, field)
        reach = points.reaches(true, self.settings.max_distance, radius="radius" in true)
        cover, true["distance"] = points.match_points(true, found, reach)
        return self._matching(masks, true, found, cover)

    def _points_with_points(self) -> Matching:
        if self.settings.margin:
            raise ValueError("two sets of points show no field, so there can be no --margin")
        ours, theirs = placing.points_beside_points(
            self.truth, self.result, coordinates=self.settings.coordinates, reading=self.reading
        )
        frames, places = np.unique(pairing.stated_times(ours), return_inverse=True)
        theirs = self._noted(pairing.on_frames(theirs, frames, self.result.name, excerpt=True))
        true = self._true_points(replace(ours, t=places))
        found = self._objects(theirs, theirs.t >= 0, self.result.name)
        reach = points.reaches(true, self.settings.max_distance, radius="radius" in true)
        cover, true["distance"] = points.match_points(true, found, reach)
        return Matching(*with_outcomes(true, found, cover, None, 0), cover, frames, [])

    def _true_points(self, tracks: Tracks) -> pd.DataFrame:
        true = self._objects(tracks, tracks.t >= 0, self.truth.name)
        if not len(tracks.links):
            return true.drop(columns=["before", "track"])
        if (tracks.t >= 0).all():
            return true
        # The frames that are left out still tell how fast a nucleus moves, and when it divides.
        whole = replace(tracks, t=pairing.stated_times(tracks))
        linked = link_like(points.point_objects(whole), whole, np.arange(len(whole)), [])
        return true.join(track_factors(linked, whole.t)[tracks.t >= 0].reset_index(drop=True))


def _unrendered(truth: Side) -> MaskOverlaps:
    """Return a simulation's objects from its table alone."""
    field = Field(np.array(truth.shape), np.array(truth.voxel_size), calibrated=True)
    table = pd.DataFrame(truth.table).reset_index(drop=True)
    objects = table[["t", "label"]].copy()
    objects[POSITION] = field.flattened(table[_VOXEL_POSITION].to_numpy() * field.spacing)
    fields = [field] * len(truth.frames or ())
    return MaskOverlaps(objects, objects, pd.DataFrame(), pd.DataFrame(), fields, [])
