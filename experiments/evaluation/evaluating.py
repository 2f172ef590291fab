"""Score a result against the truth."""

import itertools
import json
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.support.progress import Progress
from embryosim.agents.support.validation import validated
from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation import breakdown, challenge
from embryosim.experiments.evaluation.lineages import link_outcomes, mothers
from embryosim.experiments.evaluation.matching import Matcher, Matching
from embryosim.experiments.evaluation.settings import EvaluationSettings
from embryosim.experiments.evaluation.sources import (
    Source,
    add_images,
    named_view,
    open_source,
    outlines_all,
)
from embryosim.segmentation.metrics.label_overlaps import TOUCHING_IOU
from embryosim.segmentation.metrics.scores import object_measures

_FAR_OFF = 0.25


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found. docs/evaluation.md explains each score and column."""

    scores: dict[str, float]
    """NaN stands for what the truth leaves undefined, such as BC without any division."""
    frames: pd.DataFrame = field(repr=False)
    """The measures of each frame."""
    nuclei: pd.DataFrame = field(repr=False)
    """Each true nucleus in each frame: what makes it hard, and what became of it."""
    false_objects: pd.DataFrame = field(repr=False)
    """The result's objects that stand for no nucleus."""
    notes: list[str]
    truth: Source = field(repr=False)
    result: Source = field(repr=False)
    matching: Matching = field(repr=False)

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """The errors in bins of depth, signal-to-noise ratio, crowding, speed, phase and more."""
        return breakdown.breakdown(self.nuclei)

    @property
    def findings(self) -> list[str]:
        """Where the result is worst, in a few sentences."""
        return breakdown.findings(self.breakdown)

    def to_json(self) -> str:
        """Return the scores, the breakdown and the notes; NaN becomes null."""
        scores = {name: None if np.isnan(value) else value for name, value in self.scores.items()}
        bins = json.loads(self.breakdown.to_json(orient="records"))
        return json.dumps(scores | {"breakdown": bins, "notes": self.notes}, indent=2)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the page to a path that ends in .html, or else the page and the tables into that
        folder. Return the page's path."""
        from embryosim.experiments.evaluation.report import save

        return save(self, Path(path), overwrite=overwrite)


def evaluate(
    truth: Any,
    result: Any,
    *,
    tracks: Any = None,
    images: Any = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Evaluation:
    """Score label images or tracks against the truth.

    Each side is a path, a `Dataset`, a `Benchmark`, a table of tracks, one 2D or 3D array of labels
    or a sequence of them. `tracks` is a tracker's table that links the result's labels, `images`
    are for the page's pictures, and `settings` are those of `EvaluationSettings`.
    """
    chosen = validated(EvaluationSettings, settings)
    view = named_view(result) if chosen.view is None else chosen.view
    ours = open_source(truth, "the truth", view=view)
    theirs = open_source(result, "the result", view=ours.view, whole=False)
    table = None if tracks is None else open_source(tracks, "the tracks", whole=False)
    if images is not None:
        add_images(ours, images)
    done, total = itertools.count(1), len(ours.labels or theirs.labels) + len(ours.outlines)
    report = progress or (lambda done, total: None)
    matcher = Matcher(ours, theirs, table, chosen, lambda: report(next(done), total))
    return _scored(matcher.match(), ours, theirs, matcher.notes)


def _scored(matching: Matching, truth: Source, result: Source, notes: list[str]) -> Evaluation:
    true, found, cover = matching.true, matching.found, matching.cover
    tracked = "before" in true and "before" in found
    nuclei = true.filter(["t", "label", "track_id", *POSITION]).join(breakdown.factors(true))
    nuclei["result_label"] = np.append(found["label"].to_numpy(), 0)[cover]
    if masks := matching.masks:
        nuclei = nuclei.assign(iou=masks.best_iou("true"), outcome=masks.outcomes())
        false = found[masks.best_iou("found") < TOUCHING_IOU].drop(index=cover, errors="ignore")
    else:
        shared = np.bincount(cover + 1, minlength=1)[cover + 1] > 1
        nuclei = nuclei.join(true.filter(["distance"]))
        nuclei["outcome"] = np.select([cover < 0, shared], ["missed", "merged"], "matched")
        false = found.drop(index=cover, errors="ignore")
    nuclei["false_beside"] = breakdown.false_beside(true, false)

    scores: dict[str, float] = {}
    if outlines := matching.outlines:
        ious = outlines.pairs["iou"].to_numpy()[outlines.held("true")]
        scores["SEG"] = challenge.seg(len(outlines.true), ious)
    scores |= challenge.graph_scores(true, found, cover, tracked=tracked)
    if tracked:
        divisions, rows = challenge.division_scores(true, found, cover)
        scores |= divisions
        nuclei["link"] = link_outcomes(true, found, cover)
        outcomes = [nuclei.index.isin(rows), mothers(true)]
        nuclei["division"] = np.select(outcomes, ["found", "missed"], "none")
        judged = nuclei["link"][nuclei["link"].isin(["right", "wrong", "missing"])]
        scores["link_recall"] = float((judged == "right").mean())
    elif "before" in found and (found["before"] >= 0).any():
        notes.append("The truth has no links, so the result's are not scored.")
    frames = _frame_measures(matching, nuclei, truth, notes)
    scores |= frames.drop(columns=["t", "name", "true", "found"]).mean().to_dict()
    if "distance" in nuclei:
        scores["distance"] = float(nuclei["distance"].mean())
    scores |= {"frames": len(frames), "true_objects": len(true), "found_objects": len(found)}
    if true.empty:
        notes.append("The truth holds no nucleus.")
    elif result.table is not None and truth.table is None:
        notes.append("The result is a simulation and the truth is not: the truth comes first.")
    elif result.labels and found["label"].nunique() == 1 and true["t"].duplicated().any():
        notes.append("The result has one label; in a binary mask, label each object first.")
    elif len(found) and (nuclei["outcome"] != "missed").mean() < _FAR_OFF:
        notes.append("Few nuclei are found: check the view, the frames and the coordinates.")
    nuclei = nuclei.astype(
        dict.fromkeys(nuclei.filter(["outcome", "link", "division"]), "category")
    )
    false = false.filter(["t", "label", *POSITION, "radius"])
    return Evaluation(scores, frames, nuclei, false, notes, truth, result, matching)


def _frame_measures(
    matching: Matching, nuclei: pd.DataFrame, truth: Source, notes: list[str]
) -> pd.DataFrame:
    times, outlines = matching.frames, matching.outlines
    sides = {
        "true": nuclei,
        "found": matching.found,
        "hits": nuclei[nuclei["outcome"] == "matched"],
    }
    counts = {
        side: np.bincount(objects["t"] - times.start, minlength=len(times))
        for side, objects in sides.items()
    }
    names = [frame.name for frame in truth.labels] or [f"frame {t}" for t in times]
    frames = pd.DataFrame({"t": times, "name": names, **counts})
    hits = frames.pop("hits")
    if outlines and (matching.masks or outlines_all(truth.outlines, len(times))):
        if truth.outlines and matching.masks:
            notes.append("Where a truth outlines only some nuclei, the others count as false.")
        return frames.join(outlines.frames)
    if outlines:
        notes.append("Only some frames have outlines, so F1 counts the markers that are covered.")
    rows = zip(frames["true"], frames["found"], map(np.ones, hits), strict=True)
    measures = pd.DataFrame([object_measures(*row) for row in rows])
    return frames.join(measures.drop(columns="average_precision"))
