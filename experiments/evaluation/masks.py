"""Compare two series of label images, with two frames of each in memory at most."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.frames import Frame, Spacing
from embryosim.segmentation.metrics.label_overlaps import Overlaps, find_overlaps
from embryosim.segmentation.metrics.scores import measures

Tick = Callable[[], None]
_FRAMES_AT_ONCE = 2


@dataclass(frozen=True)
class Comparison(Overlaps):
    """The overlaps of all frames. Objects also have `t`, and in µm a `radius` and the distance to
    the field's `edge`; their centroids are in µm too."""

    frames: pd.DataFrame
    """Each frame's measures."""
    spacings: np.ndarray
    """(frames, 3) voxel sizes."""
    calibrated: bool
    """Whether the voxel sizes were stated."""
    planar: bool


class _Part(NamedTuple):
    """One frame's share of a comparison."""

    true: dict[str, np.ndarray]
    found: dict[str, np.ndarray]
    pairs: dict[str, np.ndarray]
    measures: dict[str, float]
    spacing: Spacing
    planar: bool


def compare(
    truth: Sequence[Frame],
    result: Sequence[Frame] | None,
    *,
    voxel_size: Spacing = None,
    tick: Tick = lambda: None,
) -> Comparison:
    """Compare frames that are paired. Without a `result`, only the truth's objects are measured."""

    def work(t: int) -> _Part:
        return _compare_frame(t, truth[t], result[t] if result else None, voxel_size)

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
    return Comparison(
        true,
        found,
        pairs,
        pd.DataFrame([part.measures for part in parts]),
        np.array([part.spacing or (1.0, 1.0, 1.0) for part in parts]),
        all(part.spacing for part in parts),
        all(part.planar for part in parts),
    )


def _joined(tables: Sequence[dict[str, np.ndarray]]) -> pd.DataFrame:
    return pd.DataFrame({name: np.concatenate([t[name] for t in tables]) for name in tables[0]})


def _compare_frame(t: int, truth: Frame, result: Frame | None, voxel_size: Spacing) -> _Part:
    first, stated = truth.labels()
    second, also_stated = result.labels() if result else (first, None)
    if result and first.shape != second.shape:
        shapes = [array.shape[len(array) == 1 :] for array in (first, second)]
        raise ValueError(
            f"the truth has the shape {shapes[0]} in {truth.name}, "
            f"but the result {shapes[1]} in {result.name}"
        )
    spacing = voxel_size or stated or also_stated
    size, overlaps = np.array(spacing or (1, 1, 1), float), find_overlaps(first, second)
    true, found = (_placed(t, side, size, first.shape) for side in (overlaps.true, overlaps.found))
    pairs = {"t": np.full(len(overlaps.pairs["iou"]), t), **overlaps.pairs}
    scores = measures(first, second, overlaps, size) if result else {}
    scores.pop("seg", None)  # the Challenge takes the mean over objects, not over frames
    return _Part(true, found, pairs, scores, spacing, len(first) == 1)


def _placed(
    t: int, objects: dict[str, np.ndarray], size: np.ndarray, shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    voxels, centres = objects["voxels"], np.column_stack([objects[a] for a in POSITION]) * size
    planar = shape[0] == 1
    margins = np.minimum(centres + size / 2, (np.array(shape) - 0.5) * size - centres)
    area, volume = voxels * size[1:].prod(), voxels * size.prod()
    return {
        "t": np.full(len(voxels), t),
        **objects,
        **dict(zip(POSITION, centres.T, strict=True)),
        "edge": margins[:, int(planar) :].min(axis=1),
        "radius": np.sqrt(area / np.pi) if planar else np.cbrt(0.75 * volume / np.pi),
    }
