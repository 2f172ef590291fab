"""Score a result against the truth."""

import itertools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.support.images.frames import ImageFrame
from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.progress import Progress
from embryosim.agents.support.validation import validated
from embryosim.experiments.evaluation.assessment import Assessment
from embryosim.experiments.evaluation.masks import MaskOverlaps, measure_masks
from embryosim.experiments.evaluation.matcher import Matcher
from embryosim.experiments.evaluation.matching import Matching
from embryosim.experiments.evaluation.opening import grid_of_labels, named_view, open_side
from embryosim.experiments.evaluation.pairing import with_images
from embryosim.experiments.evaluation.saving import save_page
from embryosim.experiments.evaluation.settings import EvaluationSettings
from embryosim.experiments.evaluation.sides import Side, open_frames

if TYPE_CHECKING:
    from typing import Unpack

    from embryosim.experiments.generation.benchmark import Benchmark
    from embryosim.experiments.generation.dataset import Dataset
    from embryosim.experiments.keywords import EvaluationKeywords
    from embryosim.models.tracks.tracks import Tracks

Images: TypeAlias = "str | PathLike[str] | ArrayLike | Sequence[ArrayLike]"
Points: TypeAlias = "str | PathLike[str] | pd.DataFrame | Tracks"
Scorable: TypeAlias = "Images | Points | Dataset | Benchmark | Side"
_FAR_OFF = 0.25


class Evaluation(Assessment):
    """What `evaluate` found. docs/evaluation.md explains each score and column.

    Attributes
    ----------
    scores : dict
        Each score by name. NaN stands for what the truth leaves undefined.
    findings, notes : list of str
        Where the result is worst, and what had to be assumed.
    frames, nuclei, false_objects, breakdown, lineages : pandas.DataFrame
        A row for each frame, true nucleus in a frame, false object, bin of a factor, and number of
        frames that a lineage is followed. Lengths are in µm.
    matching, truth, result
        Which object is which, and the two sides as they were opened.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.experiments import evaluate
    >>> evaluation = evaluate(np.array([[1, 1, 0, 2, 2, 0, 3]]), np.array([[7, 7, 0, 0, 0, 0, 9]]))
    >>> evaluation.nuclei[["label", "result_label", "outcome"]]
       label  result_label  outcome
    0      1             7  matched
    1      2             0   missed
    2      3             9  matched
    """

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the page to a path that ends in .html, or else the page, scores.json and the tables
        into that folder. Return the page's path."""
        from embryosim.experiments.evaluation.pages.report import sections

        names = ("frames", "nuclei", "false_objects", "breakdown", "lineages")
        return save_page(
            path,
            f"{self.result.name} against {self.truth.name}",
            lambda: sections(self),
            scores=self.to_json(),
            tables={name: getattr(self, name) for name in names},
            overwrite=overwrite,
        )


@takes_settings(EvaluationSettings)
def evaluate(
    truth: Scorable,
    result: Scorable,
    *,
    tracks: "Points | None" = None,
    images: "Images | None" = None,
    progress: Progress | None = None,
    **settings: "Unpack[EvaluationKeywords]",
) -> Evaluation:
    """Score a segmentation or a tracking against the truth, and find out where it fails.

    Parameters
    ----------
    truth, result : path, Dataset, Benchmark, DataFrame, Tracks, array or sequence of arrays
        Label images or point tracks. One array is a (y, x) or (z, y, x) frame or a (t, z, y, x)
        movie, and a sequence holds a frame in each item.
    tracks : path, DataFrame or Tracks, optional
        A tracker's table, which links the objects of the result's label images.
    images : path, array or sequence of arrays, optional
        The images for the page's pictures, if the truth has none.
    progress : callable, optional
        Called with the number of frames that are done, and their total.

    Returns
    -------
    Evaluation
        Its `scores` are a dict, its tables say what became of each nucleus, and its `save` writes
        a page.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.experiments import evaluate
    >>> truth = np.zeros((8, 32), np.uint16)
    >>> truth[2:6, 2:6], truth[2:6, 12:16] = 1, 2
    >>> scores = evaluate(truth, np.where(truth == 2, 0, truth)).scores
    >>> scores["recall"], scores["precision"], scores["SEG"]
    (0.5, 1.0, 0.5)
    """
    chosen = validated(EvaluationSettings, settings)
    return evaluate_each(truth, [(result, tracks)], images, chosen, progress)[0]


def evaluate_each(
    truth: Scorable,
    results: Sequence[tuple[Scorable, "Points | None"]],
    images: "Images | None",
    settings: EvaluationSettings,
    progress: Progress | None,
) -> list[Evaluation]:
    """Score each pair of a result and its tracks. What several of them share is measured once."""
    named = [view for result, _ in results if (view := named_view(result)) is not None]
    view = named[0] if settings.view is None and named else settings.view
    axes, channel = settings.axes, settings.channel
    ours = open_side(truth, "the truth", view=view, axes=axes, channel=channel)
    if len(set(named)) > 1 and ours.view is not None:
        raise ValueError("the results are of different views: compare those of one view at a time")
    distinct = {id(result): result for result, _ in results}
    opened = {
        key: open_side(
            result, "the result", view=ours.view, whole=False, axes=axes, channel=channel
        )
        for key, result in distinct.items()
    }
    ours = ours if view is not None else grid_of_labels(truth, ours, opened.values())
    tables = [None if t is None else open_side(t, "the tracks", whole=False) for _, t in results]
    _check_use(settings, [ours, *opened.values()], tables)
    shown = () if images is None else open_frames(images, "the images", axes=axes, channel=channel)

    passes = [side for side in opened.values() if side.labels] or [ours]
    total = sum(len(ours.labels or side.labels) + len(ours.outlines) for side in passes)
    done, measured = itertools.count(1), dict[tuple, MaskOverlaps]()

    def measure(first: Sequence[ImageFrame], second: Sequence[ImageFrame]) -> MaskOverlaps:
        if (key := (tuple(first), tuple(second))) not in measured:
            measured[key] = measure_masks(
                first,
                second,
                voxel_size=settings.voxel_size or ours.voxel_size,
                tick=lambda: progress(min(next(done), total), total) if progress else None,
            )
        return measured[key]

    evaluations = []
    for (result, _), table in zip(results, tables, strict=True):
        matcher = Matcher(ours, opened[id(result)], table, settings, measure)
        matching, theirs = matcher.match(), matcher.result
        illustrated = with_images(matcher.truth, theirs, shown)
        notes = dict.fromkeys([*matcher.notes, *_remarks(matching, illustrated, theirs)])
        evaluations.append(Evaluation(matching, illustrated, theirs, list(notes)))
    return evaluations


def _check_use(settings: EvaluationSettings, sides: list[Side], tables: list[Side | None]) -> None:
    """Refuse settings that would be dropped unseen."""
    if settings.label_column and not any(tables):
        raise ValueError("--label-column names a column of --tracks, which is not given")
    if not any(tables) and all(side.points is None for side in sides):
        if settings.reading.model_fields_set:
            raise ValueError("--set says how tracks are read, but both sides are label images")
        if settings.max_distance:
            raise ValueError("--max-distance is for points, but both sides are label images")


def _remarks(matching: Matching, truth: Side, result: Side) -> list[str]:
    """Point out what the scores leave out, and what looks like a slip."""
    true, found, outlines = matching.true, matching.found, matching.outlines
    inside = true["outcome"][true["outcome"] != "border"]
    remarks = {
        "No voxel size in µm is stated, so lengths count as voxels; --voxel-size gives it.": any(
            not field.calibrated for field in matching.fields
        ),
        "The truth has no links, so the result's are not scored.": not matching.tracked
        and np.any(found.get("before", -1) >= 0),
        "Where a truth outlines only some nuclei, the others count as false.": truth.outlines
        and "iou" in true,
        "Only some frames have outlines, so F1 counts the markers that are covered.": outlines
        and not matching.outlined,
        "The truth holds no nucleus.": true.empty,
        "The result is a simulation and the truth is not: the truth comes first.": truth.table
        is None
        and result.table is not None,
        "Few nuclei are found: check the view, the frames and the coordinates.": len(found)
        and (inside != "missed").sum() < _FAR_OFF * len(inside),
    }
    return [text for text, applies in remarks.items() if applies]
