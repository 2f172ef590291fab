"""Measure how two series of label images overlap, with two frames of each in memory at most."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.support.centroids import as_labels
from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images.frames import ImageFrame
from embryosim.agents.support.images.reading import Image
from embryosim.agents.table import POSITION
from embryosim.segmentation.metrics.label_overlaps import Overlaps, find_overlaps
from embryosim.segmentation.metrics.scores import voxel_measures

Frames = Sequence[ImageFrame]
_FRAMES_AT_ONCE = 2


class Field(NamedTuple):
    """The voxels of a frame, as z, y, x. A 2D frame has one slice."""

    shape: np.ndarray
    spacing: np.ndarray
    calibrated: bool
    """Whether `spacing` is known to be in µm."""

    @classmethod
    def of(cls, images: Sequence[Image], voxel_size: Sequence[float] | None) -> "Field":
        """Take the `voxel_size` if it is given, or else the best that one of the frames states."""
        shape = np.array((1, *np.shape(images[0].frames[0]))[-3:])
        if voxel_size and len(voxel_size) < 3 and shape[0] > 1:
            raise ValueError(
                f"the images have {shape[0]} slices, so the voxel size must be Z,Y,X; "
                "for a 2D movie, give --axes TYX"
            )
        best = max(images, key=lambda image: (image.calibrated, image.spacing is not None))
        sizes = voxel_size or best.spacing or (1, 1, 1)
        spacing = np.array((sizes[-1], *sizes)[-3:], float)
        return cls(shape, spacing, bool(voxel_size) or best.calibrated)

    @property
    def planar(self) -> bool:
        return bool(self.shape[0] == 1)

    def fits(self, frame: Any) -> bool:
        return (1, *np.shape(frame))[-3:] == tuple(self.shape)

    def flattened(self, positions: np.ndarray) -> np.ndarray:
        return positions * [not self.planar, 1, 1]

    def edge_distances(self, positions: np.ndarray) -> np.ndarray:
        """Return how far (n, 3) positions lie inside the field, in µm; below 0 outside it."""
        voxels = positions / self.spacing
        gaps = np.minimum(voxels + 0.5, self.shape - 0.5 - voxels) * self.spacing
        return gaps[:, int(self.planar) :].min(axis=1)


@dataclass(frozen=True)
class MaskOverlaps(Overlaps):
    """The overlaps of all frames. Objects also have `t`, and in µm a `radius` and the distance to
    the field's `edge`; their centroids are in µm too."""

    frames: Any
    """Each frame's measures of voxels."""
    fields: list[Field]
    notes: list[str]


class Measurer:
    """Measures paired series of frames, each pair once. `tick` is called after each frame."""

    def __init__(self, voxel_size: Sequence[float] | None, tick: Callable[[], None]) -> None:
        self.voxel_size, self._tick = voxel_size, tick
        self._known: dict[tuple[Frames, Frames], MaskOverlaps] = {}

    def __call__(self, truth: Frames, result: Frames = ()) -> MaskOverlaps:
        """Without a `result`, only the truth's objects are measured."""
        self.prepare(truth, [result])
        return self._known[tuple(truth), tuple(result)]

    def prepare(self, truth: Frames, results: Sequence[Frames]) -> None:
        """Measure several results in one pass over the truth."""
        truth = tuple(truth)
        new = [key for key in dict.fromkeys(map(tuple, results)) if (truth, key) not in self._known]

        def measure(t: int) -> list[MaskOverlaps]:
            ours = _read(truth[t])
            return [
                _measure_frame(t, [ours, _read(result[t])] if result else [ours], self.voxel_size)
                for result in new
            ]

        rows, pool = [], ThreadPoolExecutor(_FRAMES_AT_ONCE)
        try:
            for row in pool.map(measure, range(len(truth) if new else 0)):
                rows.append(row)
                self._tick()
        finally:
            pool.shutdown(cancel_futures=True)
        for i, result in enumerate(new):
            self._known[truth, result] = _joined([row[i] for row in rows])


def _read(frame: ImageFrame) -> tuple[str, Image, np.ndarray]:
    image = frame.read()
    check_limit(math.prod(np.shape(image.frames[0])), MAX_VOXELS_AT_ONCE, "voxels in a frame")
    return frame.name, image, as_labels(image.frames[0], frame.name)


def _measure_frame(t: int, sides: list[tuple], voxel_size: Sequence[float] | None) -> MaskOverlaps:
    """Return plain columns in place of tables, which take long to build for many small frames."""
    names, images, arrays = zip(*sides, strict=True)
    first, second = arrays[0], arrays[-1]
    if first.shape != second.shape:
        shapes = [array.shape[len(array) == 1 :] for array in arrays]
        raise ValueError(
            f"the truth has the shape {shapes[0]} in {names[0]}, "
            f"but the result {shapes[1]} in {names[1]}"
        )
    field, overlaps = Field.of(images, voxel_size), find_overlaps(first, second)
    true, found = (_placed(t, side, field) for side in (overlaps.true, overlaps.found))
    pairs = {"t": np.full(len(overlaps.pairs["iou"]), t), **overlaps.pairs}
    measures = voxel_measures(first, second, overlaps, field.spacing) if len(sides) > 1 else {}
    notes = [note for image in images for note in image.notes]
    return MaskOverlaps(true, found, pairs, measures, [field], notes)


def _joined(parts: Sequence[MaskOverlaps]) -> MaskOverlaps:
    true, found, pairs = (
        pd.DataFrame({name: np.concatenate([each[name] for each in tables]) for name in tables[0]})
        for tables in zip(*((part.true, part.found, part.pairs) for part in parts), strict=True)
    )
    for side, objects in (("true", true), ("found", found)):
        pairs[side] += objects["t"].searchsorted(pairs["t"])
    measures, fields = pd.DataFrame([p.frames for p in parts]), [p.fields[0] for p in parts]
    notes = [note for part in parts for note in part.notes]
    return MaskOverlaps(true, found, pairs, measures, fields, notes)


def _placed(t: int, objects: dict[str, np.ndarray], field: Field) -> dict[str, np.ndarray]:
    voxels, size = objects["voxels"], field.spacing
    centres = np.column_stack([objects[axis] for axis in POSITION]) * size
    area, volume = voxels * size[1:].prod(), voxels * size.prod()
    return {
        "t": np.full(len(voxels), t),
        **objects,
        **dict(zip(POSITION, centres.T, strict=True)),
        "edge": field.edge_distances(centres),
        "radius": np.sqrt(area / np.pi) if field.planar else np.cbrt(0.75 * volume / np.pi),
    }
