"""Compare two series of label images, with two frames of each in memory at most."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.frames import Frame, Spacing
from embryosim.experiments.evaluation.voxels import overlap_sums, rim_distances
from embryosim.segmentation.metrics import MATCHING_IOU, PRECISION_IOUS

Tick = Callable[[], None]
_THREADS = 2


@dataclass(frozen=True)
class Comparison:
    true: pd.DataFrame
    """Each object's `t`, `label`, `voxels`, and in µm its centroid, `radius` and `edge`."""
    found: pd.DataFrame
    pairs: pd.DataFrame
    """The rows of a `true` and a `found` object that overlap, their shared `voxels` and `iou`."""
    frames: pd.DataFrame
    """Each frame's measures."""
    spacings: np.ndarray
    """(frames, 3) voxel sizes."""
    calibrated: bool
    """Whether the voxel sizes were stated."""
    planar: bool

    def holding(self, side: str) -> pd.DataFrame:
        """Return the pairs that hold more than half of their `true` or their `found` object."""
        sizes = getattr(self, side)["voxels"].to_numpy()[self.pairs[side]]
        return self.pairs[2 * self.pairs["voxels"] > sizes]

    def cover(self) -> np.ndarray:
        """Return the Challenge's matching: the found row that holds each true object, or -1."""
        rows, pairs = np.full(len(self.true), -1), self.holding("true")
        rows[pairs["true"]] = pairs["found"]
        return rows

    def outcomes(self) -> pd.DataFrame:
        """Return each true object's best `iou` and its `outcome`, as `match_objects` names them."""
        iou = self.best_iou("true")
        holding, pieces = self.holding("true"), self.holding("found")
        outcomes = {
            "matched": iou > MATCHING_IOU,
            "merged": self.true.index.isin(
                holding["true"][holding["found"].duplicated(keep=False)]
            ),
            "split": self.true.index.isin(pieces["true"][pieces["true"].duplicated()]),
            "misshapen": iou >= 0.1,
        }
        outcome = np.select(list(outcomes.values()), list(outcomes), "missed")
        return pd.DataFrame({"iou": iou, "outcome": outcome})

    def best_iou(self, side: str) -> np.ndarray:
        best = np.zeros(len(getattr(self, side)))
        np.maximum.at(best, self.pairs[side].to_numpy(), self.pairs["iou"].to_numpy())
        return best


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
    pool = ThreadPoolExecutor(_THREADS)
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
    size, planar = np.array(spacing or (1, 1, 1), float), len(first) == 1
    sums = overlap_sums(first, second)
    true, found = (_objects(t, sums, side, size, first.shape) for side in (0, 1))
    both = sums[(sums[:, 0] > 0) & (sums[:, 1] > 0)]
    a, b = true["label"].searchsorted(both[:, 0]), found["label"].searchsorted(both[:, 1])
    shared = both[:, 2]
    iou = shared / (true["voxels"][a] + found["voxels"][b] - shared)
    pairs = {"t": np.full(len(a), t), "true": a, "found": b, "voxels": shared, "iou": iou}
    measures = {}
    if result:
        measures = object_measures(len(true["t"]), len(found["t"]), iou)
        total = true["voxels"].sum() + found["voxels"].sum()
        measures["dice"] = 2 * shared.sum() / total if total else 1.0
        measures["hausdorff"] = _hausdorff(first, second, both[iou > MATCHING_IOU], size)
        sizes = (true["voxels"], found["voxels"], sums[:, 2])
        measures["adjusted_rand_index"] = _adjusted_rand_index(sizes, first.size)
    return _Part(true, found, pairs, measures, spacing, planar)


def _objects(
    t: int, sums: np.ndarray, side: int, size: np.ndarray, shape: tuple[int, ...]
) -> dict[str, np.ndarray]:
    sums = sums[sums[:, side] > 0]
    labels, rows = np.unique(sums[:, side], return_inverse=True)
    voxels, *moments = (np.bincount(rows, column) for column in sums[:, 2:].T)
    centres = np.column_stack(moments) / voxels[:, None] * size
    planar = shape[0] == 1
    margins = np.minimum(centres + size / 2, (np.array(shape) - 0.5) * size - centres)
    area, volume = voxels * size[1:].prod(), voxels * size.prod()
    return {
        "t": np.full(len(labels), t),
        "label": labels,
        "voxels": voxels.astype(np.int64),
        **dict(zip(POSITION, centres.T, strict=True)),
        "edge": margins[:, int(planar) :].min(axis=1),
        "radius": np.sqrt(area / np.pi) if planar else np.cbrt(0.75 * volume / np.pi),
    }


def object_measures(true: int, found: int, ious: np.ndarray) -> dict[str, float]:
    """Return the measures that count matches. Two empty frames agree perfectly."""
    hits = (ious[:, None] > PRECISION_IOUS).sum(axis=0)

    def share(part: float, whole: float) -> float:
        return float(part / whole) if whole else float(true == found)

    return {
        "f1": share(2 * hits[0], true + found),
        "recall": share(hits[0], true),
        "precision": share(hits[0], found),
        "false_negative_rate": 1 - share(hits[0], true),
        "average_precision": float(np.mean([share(hit, true + found - hit) for hit in hits])),
    }


def _hausdorff(first: np.ndarray, second: np.ndarray, pairs: np.ndarray, size: np.ndarray) -> float:
    if not len(pairs):
        return np.nan
    distances = np.empty((2, len(pairs)))
    for side, images in enumerate([(first, second), (second, first)]):
        order = np.argsort(pairs[:, side])
        distances[side, order] = rim_distances(
            *images, pairs[order, side], pairs[order, 1 - side], size
        )
    return float(distances.max(axis=0).mean())


def _adjusted_rand_index(sizes: Sequence[np.ndarray], voxels: int) -> float:
    """`sizes` are those of the true objects, the found ones and their overlaps."""
    counts = [np.append(part, voxels - part.sum()).astype(float) for part in sizes]
    true, found, both = ((count * (count - 1) / 2).sum() for count in counts)
    expected, most = true * found / max(voxels * (voxels - 1) / 2, 1), (true + found) / 2
    return (both - expected) / (most - expected) if most != expected else 1.0
