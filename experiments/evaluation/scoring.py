"""All the scores of a matching."""

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation import challenge
from embryosim.experiments.evaluation.lineage_scores import lineage_scores
from embryosim.experiments.evaluation.matching import ERRORS, JUDGED_LINKS, Matching
from embryosim.experiments.evaluation.tally import Scores, Tally, ratio
from embryosim.segmentation.metrics.scores import PRECISION_IOUS, object_measures


def all_scores(matching: Matching, tally: Tally) -> Scores:
    """Return the scores. Those of voxels are the same in each sample, and have one value."""
    true, found, outlines = matching.true, matching.found, matching.outlines
    scores = {"SEG": challenge.seg(outlines, tally)} if outlines else {}
    scores |= challenge.graph_scores(matching, tally)
    if matching.tracked:
        judged, right = np.isin(matching.links, JUDGED_LINKS), matching.links == "right"
        scores["link_recall"] = ratio(tally(true, right), tally(true, judged))
        scores |= challenge.division_scores(matching, tally) | lineage_scores(matching, tally)
    measures, weights = frame_measures(matching, tally)
    for name, values in measures.items():
        scores[name] = ratio((values * weights).sum(axis=1), weights.sum(axis=1))
    if outlines and matching.outlined:
        scores |= {name: np.array([mean]) for name, mean in outlines.frames.mean().items()}
    if "distance" in true:
        matched = true["outcome"] == "matched"
        scores["distance"] = ratio(
            tally(true, true["distance"].where(matched, 0.0)), tally(true, matched)
        )
    nuclei, objects = matching.detections
    for outcome in ("matched", *ERRORS, "border"):
        scores[f"{outcome}_nuclei"] = tally(nuclei, nuclei["outcome"] == outcome)
    return scores | {
        "flawed_objects": tally(objects, objects["outcome"] == "flawed"),
        "false_objects": tally(objects, objects["outcome"] == "false"),
        "frames": np.array([len(matching.frames)]),
        "true_objects": tally(true),
        "found_objects": tally(found),
    }


def frame_measures(matching: Matching, tally: Tally) -> tuple[Scores, np.ndarray]:
    """Return the measures that count matches, and how much of each frame a sample holds. All are
    (samples, frames), and leave out what lies at the border."""
    nuclei, objects = matching.detections

    def count(table: pd.DataFrame, chosen: pd.Series) -> np.ndarray:
        return tally.by(table, table["t"], len(matching.frames), chosen)

    true, found = (count(table, table["outcome"] != "border") for table in (nuclei, objects))
    matched = nuclei["outcome"] == "matched"
    hits = [matched & (nuclei["iou"] > iou) for iou in PRECISION_IOUS] if "iou" in nuclei else []
    measures = object_measures(true, found, np.stack([count(nuclei, h) for h in hits or [matched]]))
    if not hits:
        del measures["average_precision"]
    # An empty frame counts as perfect, but one that holds nothing but border nuclei does not count.
    empty = np.bincount(nuclei["t"], minlength=len(matching.frames)) == 0
    weights = ratio(true + found, true[0] + found[0])
    return measures, np.where(np.isnan(weights), empty, weights)
