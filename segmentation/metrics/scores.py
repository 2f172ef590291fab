"""Measures of a 2D or 3D label image against the truth."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.segmentation.metrics.label_overlaps import (
    MATCHING_IOU,
    Overlaps,
    as_labels,
    find_overlaps,
)
from embryosim.segmentation.metrics.label_passes import rim_distances

PRECISION_IOUS = np.arange(50, 100, 5) / 100


def score(
    truth: ArrayLike, result: ArrayLike, *, spacing: Sequence[float] | None = None
) -> dict[str, float]:
    """Return every measure of one image. Two empty images agree perfectly.

    Of objects: `f1`, `recall`, `precision`, `false_negative_rate`, `average_precision` (over IoUs
    of 0.5 to 0.95) and the Cell Tracking Challenge's `seg`. Of voxels: `dice` (of the foreground)
    and `adjusted_rand_index`. `hausdorff` is the mean modified Hausdorff distance between the
    outlines of matched objects, in the unit of `spacing`; it is NaN without a match.
    """
    first, second = _checked(truth, result)
    sides = np.atleast_1d(np.asarray(1 if spacing is None else spacing, float))
    if sides.shape not in ((1,), (np.ndim(truth),)) or not (np.isfinite(sides) & (sides > 0)).all():
        raise ValueError(f"`spacing` must be a positive size for each axis, got {spacing}")
    size = np.pad(sides, (3 - len(sides), 0), "edge")
    return measures(first, second, find_overlaps(first, second), size)


def match_objects(truth: ArrayLike, result: ArrayLike) -> pd.DataFrame:
    """Return a row for each true object, then one for each found object without a match.

    `truth` and `result` are labels (0 for none): a true object stands beside the found object
    that has the highest `iou` with it. `seg` is its term of the SEG measure. `outcome` is
    `matched`, `merged`, `split`, `misshapen` or `missed`, as `Overlaps.outcomes` explains them, or,
    in the rows of found objects, `false`.
    """
    overlaps = find_overlaps(*_checked(truth, result))
    true, found = overlaps.true["label"], overlaps.found["label"]
    pairs = pd.DataFrame(overlaps.pairs).assign(result=found[overlaps.pairs["found"]])
    pairs["seg"] = pairs["iou"] * overlaps.held("true")
    by_true = pairs.sort_values(["iou", "result"]).groupby("true")
    rows = by_true.agg({"result": "last", "iou": "last", "seg": "sum"})
    rows = rows.reindex(range(len(true)), fill_value=0).assign(outcome=overlaps.outcomes())
    rows.insert(0, "truth", true)
    false = found[overlaps.best_iou("found") <= MATCHING_IOU]
    extra = pd.DataFrame({"truth": 0, "result": false, "iou": 0.0, "seg": 0.0, "outcome": "false"})
    return pd.concat([rows, extra], ignore_index=True)


def measures(
    truth: np.ndarray, result: np.ndarray, overlaps: Overlaps, size: np.ndarray
) -> dict[str, float]:
    """Return those of `score`, from the `overlaps` of two arrays whose voxels have that `size`."""
    true, found, shared = (t["voxels"] for t in (overlaps.true, overlaps.found, overlaps.pairs))
    ious, total = overlaps.pairs["iou"], true.sum() + found.sum()
    return object_measures(len(true), len(found), ious) | {
        "seg": _share(ious[overlaps.held("true")].sum(), len(true), empty=not total),
        "dice": _share(2 * shared.sum(), total, empty=not total),
        "hausdorff": _hausdorff(truth, result, overlaps, size),
        "adjusted_rand_index": _adjusted_rand_index(overlaps, truth.size),
    }


def object_measures(true: int, found: int, ious: np.ndarray) -> dict[str, float]:
    """Return the measures that count matches, among so many `true` and `found` objects."""
    hits, empty = (ious[:, None] > PRECISION_IOUS).sum(axis=0), not true + found
    precisions = [_share(hit, true + found - hit, empty=empty) for hit in hits]
    recall = _share(hits[0], true, empty=empty)
    return {
        "f1": _share(2 * hits[0], true + found, empty=empty),
        "recall": recall,
        "precision": _share(hits[0], found, empty=empty),
        "false_negative_rate": 1 - recall,
        "average_precision": float(np.mean(precisions)),
    }


def _share(part: float, whole: float, *, empty: bool) -> float:
    """A share of nothing is 1 if both images are `empty`, and else 0."""
    return float(part / whole) if whole else float(empty)


def _hausdorff(
    truth: np.ndarray, result: np.ndarray, overlaps: Overlaps, size: np.ndarray
) -> float:
    """Of each match, the larger of the two mean distances from one outline to the other."""
    matched = overlaps.pairs["iou"] > MATCHING_IOU
    if not matched.any():
        return np.nan
    true = truth, overlaps.true["label"][overlaps.pairs["true"][matched]]
    found = result, overlaps.found["label"][overlaps.pairs["found"][matched]]
    distances = np.empty((2, matched.sum()))
    for side, ((own, labels), (other, partners)) in enumerate([(true, found), (found, true)]):
        order = np.argsort(labels)
        distances[side, order] = rim_distances(own, other, labels[order], partners[order], size)
    return float(distances.max(axis=0).mean())


def _adjusted_rand_index(overlaps: Overlaps, voxels: int) -> float:
    """The background counts as one more object on each side."""

    def couples(*parts: np.ndarray) -> float:
        sizes = np.concatenate(parts)
        sizes = np.append(sizes, voxels - sizes.sum()).astype(float)
        return float((sizes * (sizes - 1) / 2).sum())

    shared = overlaps.pairs["voxels"]
    sizes = {"true": overlaps.true["voxels"], "found": overlaps.found["voxels"]}
    alone = [s - np.bincount(overlaps.pairs[side], shared, len(s)) for side, s in sizes.items()]
    true, found, both = couples(sizes["true"]), couples(sizes["found"]), couples(shared, *alone)
    expected, most = true * found / max(voxels * (voxels - 1) / 2, 1), (true + found) / 2
    return (both - expected) / (most - expected) if most != expected else 1.0


def _checked(truth: ArrayLike, result: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    if np.shape(truth) != np.shape(result):
        raise ValueError(f"the truth has shape {np.shape(truth)} but the result {np.shape(result)}")
    return as_labels(truth, "the truth"), as_labels(result, "the result")
