"""The Cell Tracking Challenge's technical scores (Matula et al. 2015) and its F1 of divisions.

They keep the Challenge's rules: a found object covers each true one of which it holds more than
half, and nuclei at the border count like any others.
"""

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.lineages import mothers
from embryosim.experiments.evaluation.masks import MaskOverlaps
from embryosim.experiments.evaluation.matching import TOLERANCES, Matching
from embryosim.experiments.evaluation.tally import Scores, Tally, ratio

OBJECT_COSTS = {"NS": 5, "FN": 10, "FP": 1}
"""Of splitting, adding and deleting an object."""
LINK_COSTS = {"ED": 1, "EA": 1.5, "EC": 1}
"""Of deleting a link, adding one, and changing whether it continues a track."""


def seg(outlines: MaskOverlaps, tally: Tally) -> np.ndarray:
    """Return the mean IoU of the true objects with those that cover them, 0 for the uncovered."""
    true, pairs = outlines.true, outlines.pairs
    ious = np.bincount(pairs["true"], pairs["iou"] * outlines.held("true"), len(true))
    return ratio(tally(true, ious.astype(float)), tally(true))


def graph_scores(matching: Matching, tally: Tally) -> Scores:
    """Return DET and, of a tracking, TRA and LNK, with the operations that they weigh.

    Each is 1 − cost / cost from scratch, and no less than 0.
    """
    true, found, cover = matching.true, matching.found, matching.cover
    covered = np.bincount(cover[cover >= 0], minlength=len(found))
    counts = {
        "NS": tally(found, np.maximum(covered - 1, 0)),
        "FN": tally(true, cover < 0),
        "FP": tally(found, covered == 0),
    }
    cost = sum(counts[name] * weight for name, weight in OBJECT_COSTS.items())
    scratch = OBJECT_COSTS["FN"] * tally(true)
    costs = {"DET": (cost, scratch)}
    if matching.tracked:
        counts |= _link_operations(matching, tally)
        link_cost = sum(counts[name] * weight for name, weight in LINK_COSTS.items())
        link_scratch = LINK_COSTS["EA"] * tally(true, true["before"] >= 0)
        costs["TRA"] = cost + link_cost, scratch + link_scratch
        costs["LNK"] = link_cost, link_scratch
    scores = {name: np.maximum(1 - ratio(*pair), 0) for name, pair in costs.items()}
    return scores | {f"AOGM_{name}": count for name, count in counts.items()}


def _link_operations(matching: Matching, tally: Tally) -> Scores:
    """Links of false or merging objects go with those objects, at no further cost."""
    true, found, partner = matching.true, matching.found, matching.partner
    right, earlier = matching.links == "right", found["before"].to_numpy()
    alone, kept = np.zeros((2, len(found)), bool)
    alone[partner[partner >= 0]], kept[partner[right]] = True, True
    changed = right & (_continues(true) != np.append(_continues(found), False)[partner])
    return {
        "ED": tally(found, (earlier >= 0) & alone & alone[earlier] & ~kept),
        "EA": tally(true, (true["before"] >= 0) & ~right),
        "EC": tally(true, changed),
    }


def _continues(objects: pd.DataFrame) -> np.ndarray:
    before, track = objects["before"].to_numpy(), objects["track"].to_numpy()
    return (before >= 0) & (track[before] == track)


def division_scores(matching: Matching, tally: Tally) -> Scores:
    """Return BC(i), and the recall and precision that BC(1) is made of."""
    true, found = matching.true, matching.found
    real, claimed = tally(true, mothers(true)), tally(found, mothers(found))
    counts = [tally(true, hit) for hit in matching.divisions]
    both = np.where(real > 0, real + claimed, 0)
    return {f"BC({i})": ratio(2 * counts[i], both) for i in TOLERANCES} | {
        "division_recall": ratio(counts[1], real),
        "division_precision": ratio(counts[1], claimed),
        "true_divisions": real,
        "found_divisions": claimed,
    }
