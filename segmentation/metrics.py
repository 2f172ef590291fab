"""Measures of a label image against the truth. Label 0 is the background.

Two objects match when their intersection over union (IoU) is above 0.5, so each has at most one
partner. Label values need not be consecutive.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree

MATCHING_IOU = 0.5
PRECISION_IOUS = np.arange(50, 100, 5) / 100


def overlaps(truth: ArrayLike, result: ArrayLike) -> pd.DataFrame:
    """Return a row for each pair of labels that share voxels, the background included.

    Columns: `truth`, `result`, `voxels` (shared), `truth_size`, `result_size` and `iou`.
    """
    truth, result = _checked(truth, result)
    some = (truth > 0) | (result > 0)
    true_index, true_ids = pd.factorize(truth[some])
    found_index, found_ids = pd.factorize(result[some])
    width = max(len(found_ids), 1)
    index, codes = pd.factorize(true_index * width + found_index)
    pairs = pd.DataFrame(
        {
            "truth": np.append(true_ids[codes // width].astype(np.int64), 0),
            "result": np.append(found_ids[codes % width].astype(np.int64), 0),
            "voxels": np.append(np.bincount(index), truth.size - len(index)),
        }
    )
    pairs = pairs[pairs["voxels"] > 0].sort_values(["truth", "result"], ignore_index=True)
    for side in ("truth", "result"):
        pairs[f"{side}_size"] = pairs.groupby(side)["voxels"].transform("sum")
    pairs["iou"] = pairs["voxels"] / (pairs["truth_size"] + pairs["result_size"] - pairs["voxels"])
    return pairs


def match_objects(truth: ArrayLike, result: ArrayLike) -> pd.DataFrame:
    """Return a row for each true object, then one for each found object without a match.

    `truth` and `result` are labels (0 for none): a true object stands beside the found object
    that has the highest `iou` with it. `seg` is its term of the SEG measure. `outcome` is
    `matched`; `merged` (one found object holds most of it and of another); `split` (two found
    objects lie mostly in it); `misshapen` (any other overlap of a tenth or more); `missed`; or,
    in the rows of found objects, `false`.
    """
    pairs = overlaps(truth, result)
    both = pairs[(pairs["truth"] > 0) & (pairs["result"] > 0)]
    holding = both[2 * both["voxels"] > both["truth_size"]]
    pieces = both[2 * both["voxels"] > both["result_size"]]
    ids = pd.Index(pairs["truth"][pairs["truth"] > 0].unique(), name="truth")
    best = both.sort_values("iou", kind="stable").drop_duplicates("truth", keep="last")
    rows = best.set_index("truth")[["result", "iou"]].reindex(ids, fill_value=0)
    rows["seg"] = holding.set_index("truth")["iou"].reindex(ids, fill_value=0.0)
    outcomes = {
        "matched": rows["iou"] > MATCHING_IOU,
        "merged": ids.isin(holding["truth"][holding["result"].duplicated(keep=False)]),
        "split": ids.isin(pieces["truth"][pieces["truth"].duplicated()]),
        "misshapen": rows["iou"] >= 0.1,
    }
    rows["outcome"] = np.select(list(outcomes.values()), list(outcomes), "missed")
    false = np.setdiff1d(pairs["result"][pairs["result"] > 0], rows["result"][outcomes["matched"]])
    extra = pd.DataFrame({"truth": 0, "result": false, "iou": 0.0, "seg": 0.0, "outcome": "false"})
    return pd.concat([rows.reset_index(), extra], ignore_index=True)


def score(
    truth: ArrayLike, result: ArrayLike, *, spacing: Sequence[float] | None = None
) -> dict[str, float]:
    """Return every measure of one image. Two empty images agree perfectly.

    Of objects: `f1`, `recall`, `precision`, `false_negative_rate`, `average_precision` (over IoUs
    of 0.5 to 0.95) and the Cell Tracking Challenge's `seg`. Of voxels: `dice` (of the foreground)
    and `adjusted_rand_index`. `hausdorff` is the mean modified Hausdorff distance between the
    outlines of matched objects, in the unit of `spacing`; it is NaN without a match.
    """
    truth, result = _checked(truth, result)
    pairs = overlaps(truth, result)
    is_true, is_found = pairs["truth"] > 0, pairs["result"] > 0
    true, found = pairs["truth"][is_true].nunique(), pairs["result"][is_found].nunique()
    both = pairs[is_true & is_found]
    hits = (both["iou"].to_numpy()[:, None] > PRECISION_IOUS).sum(axis=0)

    def share(part: float, whole: float) -> float:
        return float(part / whole) if whole else float(true == found)

    recall = share(hits[0], true)
    voxels = pairs["voxels"]
    return {
        "f1": share(2 * hits[0], true + found),
        "recall": recall,
        "precision": share(hits[0], found),
        "false_negative_rate": 1 - recall,
        "average_precision": float(np.mean([share(hit, true + found - hit) for hit in hits])),
        "seg": share(both["iou"][2 * both["voxels"] > both["truth_size"]].sum(), true),
        "dice": share(2 * both["voxels"].sum(), voxels[is_true].sum() + voxels[is_found].sum()),
        "hausdorff": _mean_hausdorff(truth, result, both[both["iou"] > MATCHING_IOU], spacing),
        "adjusted_rand_index": _adjusted_rand_index(pairs),
    }


def modified_hausdorff(first: np.ndarray, second: np.ndarray) -> float:
    """Return the larger of the two mean distances from a set of points to the other set."""
    there, back = KDTree(second).query(first)[0], KDTree(first).query(second)[0]
    return float(max(there.mean(), back.mean()))


def _mean_hausdorff(
    truth: np.ndarray, result: np.ndarray, matches: pd.DataFrame, spacing: Sequence[float] | None
) -> float:
    if matches.empty:
        return float("nan")
    true, found = _outlines(truth, spacing), _outlines(result, spacing)
    partners = zip(matches["truth"], matches["result"], strict=True)
    return float(np.mean([modified_hausdorff(true[a], found[b]) for a, b in partners]))


def _outlines(labels: np.ndarray, spacing: Sequence[float] | None) -> dict[int, np.ndarray]:
    """Return the positions of each label's voxels that touch another label or the border."""
    inner = ndimage.generate_binary_structure(labels.ndim, 1)
    where = np.nonzero(labels)
    values, padded = labels[where], np.pad(labels, 1)
    rim = np.zeros(len(values), bool)
    for offset in np.argwhere(inner):
        rim |= padded[tuple(at + step for at, step in zip(where, offset, strict=True))] != values
    points = np.column_stack(where)[rim] * np.asarray(1.0 if spacing is None else spacing)
    order = np.argsort(values[rim], kind="stable")
    ids, starts = np.unique(values[rim][order], return_index=True)
    return dict(zip(ids.tolist(), np.split(points[order], starts[1:]), strict=True))


def _adjusted_rand_index(pairs: pd.DataFrame) -> float:
    def couples(sizes: ArrayLike) -> float:
        counts = np.asarray(sizes, float)
        return float((counts * (counts - 1) / 2).sum())

    true, found = (couples(pairs.groupby(side)["voxels"].sum()) for side in ("truth", "result"))
    expected = true * found / max(couples(pairs["voxels"].sum()), 1)
    most = (true + found) / 2
    return (couples(pairs["voxels"]) - expected) / (most - expected) if most != expected else 1.0


def _checked(truth: ArrayLike, result: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, result = _whole_numbers(truth, "truth"), _whole_numbers(result, "result")
    if truth.shape != result.shape:
        raise ValueError(f"the truth has shape {truth.shape} but the result {result.shape}")
    return truth, result


def _whole_numbers(labels: ArrayLike, name: str) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.dtype.kind not in "iu":
        if not (np.isfinite(labels).all() and (labels == np.trunc(labels)).all()):
            raise ValueError(f"the {name} holds labels that are not whole numbers")
        labels = labels.astype(np.int64)
    if labels.dtype.kind == "i" and labels.min(initial=0) < 0:
        raise ValueError(f"the {name} holds negative labels")
    return labels.astype(labels.dtype.newbyteorder("="), copy=False)
