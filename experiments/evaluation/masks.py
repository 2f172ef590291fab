"""Measure how two series of label images overlap, with two frames of each in memory at most."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.support.centroids import as_labels
from embryosim.agents.support.guards import MAX_VOXELS_AT_ONCE, check_limit
from embryosim.agents.support.images.frames import ImageFrame
from embryosim.agents.support.images.reading import Image
from embryosim.agents.table import POSITION
from embryosim.segmentation.metrics.label_overlaps import Overlaps, find_overlaps
from embryosim.segmentation.metrics.scores import voxel_measures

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
                f"the labels have {shape[0]} slices, so the voxel size must be Z,Y,X; "
                "for a 2D movie, give --axes TYX"
            )
        best = max(images, key=lambda image: (image.calibrated, image.spacing is not None))
        sizes = voxel_size or best.spacing or (1, 1, 1)
        spacing = np.array((sizes[-1], *sizes)[-3:], float)
        return cls(shape, spacing, bool(voxel_size) or best.calibrated)

    @property
    def planar(self) -> bool:
        return bool(self.shape[0] == 1)

    def flattened(self, positions: np.ndarray) -> np.ndarray:
        return positions * [not self.planar, 1, 1]

    def edge_distances(self, positions: np.ndarray) -> np.ndarray:
        """Return how far (n, 3) positions lie inside the field, in µm; below 0 outside it."""
        gaps = np.minimum(
            positions / self.spacing + 0.5, self.shape - 0.5 - positions / self.spacing
        )
        return (gaps * self.spacing)[:, int(self.planar) :].min(axis=1)


@dataclass(frozen=True)
class MaskOverlaps(Overlaps):
    """The overlaps of all frames. Objects also have `t`, and in µm a `radius` and the distance to
    the field's `edge`; their centroids are in µm too."""

    frames: pd.DataFrame
    """Each frame's measures of voxels."""
    fields: list[Field]
    notes: list[str]


class _FrameOverlaps(NamedTuple):
    true: dict[str, np.ndarray]
    found: dict[str, np.ndarray]
    pairs: dict[str, np.ndarray]
    measures: dict[str, float]
    field: Field
    notes: list[str]


def measure_masks(
    truth: Sequence[ImageFrame],
    result: Sequence[ImageFrame] = (),
    *,
    voxel_size: Sequence[float] | None = None,
    tick: Callable[[], None] = lambda: None,
) -> MaskOverlaps:
    """Measure frames that are paired. Without a `result`, only the truth's objects are measured."""

    def work(t: int) -> _FrameOverlaps:
        return _measure_frame(t, [side[t] for side in (truth, result) if side], voxel_size)

    parts = []
    pool = ThreadPoolExecutor(_FRAMES_AT_ONCE)
    try:
        for part in pool.map(work, range(len(truth))):
            parts.append(part)
            tick()
    finally:
        pool.shutdown(cancel_futures=True)
    true, found, pairs = map(_joined, zip(*(part[:3] for part in parts), strict=True))
    for side, objects in (("true", true), ("found", found)):
        pairs[side] += objects["t"].searchsorted(pairs["t"])
    measures, fields = pd.DataFrame([part.measures for part in parts]), [p.field for p in parts]
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    return MaskOverlaps(true, found, pairs, measures, fields, notes)


def _joined(tables: Sequence[dict[str, np.ndarray]]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([t[name] for t in tables]) for name in tables[0]})


def _measure_frame(
    t: int, frames: list[ImageFrame], voxel_size: Sequence[float] | None
) -> _FrameOverlaps:
    images, arrays = [frame.read() for frame in frames], []
    for frame, image in zip(frames, images, strict=True):
        voxels = np.prod(np.shape(image.frames[0]), dtype=float)
        check_limit(voxels, MAX_VOXELS_AT_ONCE, "voxels in a frame")
        arrays.append(as_labels(image.frames[0], frame.name))
    first, second = arrays[0], arrays[-1]
    if first.shape != second.shape:
        shapes = [array.shape[len(array) == 1 :] for array in arrays]
        raise ValueError(
            f"the truth has the shape {shapes[0]} in {frames[0].name}, "
            f"but the result {shapes[1]} in {frames[1].name}"
        )
    field, overlaps = Field.of(images, voxel_size), find_overlaps(first, second)
    true, found = (_placed(t, side, field) for side in (overlaps.true, overlaps.found))
    pairs = {"t": np.full(len(overlaps.pairs["iou"]), t), **overlaps.pairs}
    measures = voxel_measures(first, second, overlaps, field.spacing) if len(frames) > 1 else {}
    notes = [note for image in images for note in image.notes]
    return _FrameOverlaps(true, found, pairs, measures, field, notes)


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
