"""Measures of a 2D or 3D label image against the truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.support.centroids import as_labels
from embryosim.segmentation.metrics.label_overlaps import MATCHING_IOU, Overlaps, find_overlaps
from embryosim.segmentation.metrics.rims import find_rims, mean_distance

PRECISION_IOUS = np.arange(50, 100, 5) / 100


def score(
    truth: "ArrayLike", result: "ArrayLike", *, spacing: Sequence[float] | None = None
) -> dict[str, float]:
    """Return every measure of one label image against its truth.

    Two objects match if their intersection over union (IoU) is above 0.5. Two empty images agree
    perfectly. To score many frames or a tracking, use `embryosim.experiments.evaluate`.

    Parameters
    ----------
    truth, result : array_like
        Labels of one shape, (y, x) or (z, y, x), with 0 for the background.
    spacing : sequence of float, optional
        A voxel's size along each axis, in µm. By default, distances are in voxels.

    Returns
    -------
    dict
        Of objects: `f1`, `recall`, `precision`, `false_negative_rate`, `average_precision` (over
        IoUs of 0.5 to 0.95) and the Cell Tracking Challenge's `seg`. Of voxels: `dice` (of the
        foreground) and `adjusted_rand_index`. `hausdorff` is the mean modified Hausdorff distance
        between the outlines of matched objects, in the unit of `spacing`, or NaN without a match.

    Examples
    --------
    >>> from embryosim.segmentation import score
    >>> scores = score([[1, 1, 1, 1, 0, 2, 2]], [[5, 5, 5, 0, 0, 0, 0]])
    >>> scores["recall"], scores["precision"], scores["seg"]
    (0.5, 1.0, 0.375)
    """
    first, second = _checked(truth, result)
    sides = np.atleast_1d(np.asarray(1 if spacing is None else spacing, float))
    if sides.shape not in ((1,), (np.ndim(truth),)) or not (np.isfinite(sides) & (sides > 0)).all():
        raise ValueError(f"`spacing` must be a positive size for each axis, got {spacing}")
    size = np.pad(sides, (3 - len(sides), 0), "edge")
    overlaps = find_overlaps(first, second)
    true, found = len(overlaps.true["label"]), len(overlaps.found["label"])
    ious = overlaps.pairs["iou"]
    scores = object_measures(true, found, (ious[:, None] > PRECISION_IOUS).sum(axis=0))
    scores["seg"] = _fraction(ious[overlaps.held("true")].sum(), true, not true + found)
    plain = {name: float(value) for name, value in scores.items()}
    return plain | voxel_measures(first, second, overlaps, size)


def match_objects(truth: "ArrayLike", result: "ArrayLike") -> pd.DataFrame:
    """Say what became of each object of a label image.

    Parameters
    ----------
    truth, result : array_like
        Labels of one shape, (y, x) or (z, y, x), with 0 for the background.

    Returns
    -------
    pandas.DataFrame
        A row for each true object, then one for each found object without a match. `truth` and
        `result` are labels, 0 for none: a true object stands beside the found object that has the
        highest `iou` with it. `seg` is its term of the SEG measure. `outcome` is `matched` (an IoU
        above 0.5), `merged` (one found object holds most of it and of another), `split` (two found
        objects lie mostly in it), `misshapen` (any other IoU of 0.1 or more), `missed` or, in the
        rows of found objects, `false`.

    Examples
    --------
    >>> from embryosim.segmentation import match_objects
    >>> match_objects([[1, 1, 1, 1, 0, 2, 2]], [[5, 5, 5, 0, 0, 0, 0]])
       truth  result   iou   seg  outcome
    0      1       5  0.75  0.75  matched
    1      2       0  0.00  0.00   missed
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


def object_measures(true: Any, found: Any, hits: np.ndarray) -> dict[str, np.ndarray]:
    """Return the measures that count matches among so many `true` and `found` objects.

    `hits` holds the matches at each of `PRECISION_IOUS` along its first axis. The counts may be
    arrays, with a number for each image.
    """
    empty = true + found == 0
    recall = _fraction(hits[0], true, empty)
    return {
        "f1": _fraction(2 * hits[0], true + found, empty),
        "recall": recall,
        "precision": _fraction(hits[0], found, empty),
        "false_negative_rate": 1 - recall,
        "average_precision": _fraction(hits, true + found - hits, empty).mean(axis=0),
    }


def voxel_measures(
    truth: np.ndarray, result: np.ndarray, overlaps: Overlaps, size: np.ndarray
) -> dict[str, float]:
    """Return the measures of voxels and outlines of two arrays whose voxels have that `size`."""
    total = overlaps.true["voxels"].sum() + overlaps.found["voxels"].sum()
    return {
        "dice": float(_fraction(2 * overlaps.pairs["voxels"].sum(), total, not total)),
        "hausdorff": _hausdorff(truth, result, overlaps, size),
        "adjusted_rand_index": _adjusted_rand_index(overlaps, truth.size),
    }


def _fraction(part: Any, whole: Any, empty: Any) -> np.ndarray:
    """A fraction of nothing is 1 if both images are `empty`, and else 0."""
    return np.where(whole > 0, part / np.maximum(whole, 1), empty)


def _hausdorff(
    truth: np.ndarray, result: np.ndarray, overlaps: Overlaps, size: np.ndarray
) -> float:
    """Of each match, the larger of the two mean distances from one outline to the other."""
    matched = overlaps.pairs["iou"] > MATCHING_IOU
    if not matched.any():
        return np.nan
    ours = find_rims(truth, overlaps.true["label"])
    theirs = find_rims(result, overlaps.found["label"])
    distances = [
        max(mean_distance(ours[i], theirs[j], size), mean_distance(theirs[j], ours[i], size))
        for i, j in zip(*(overlaps.pairs[side][matched] for side in ("true", "found")), strict=True)
    ]
    return float(np.mean(distances))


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
