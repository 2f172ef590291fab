"""Score a result against the truth."""

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.progress import Progress
from embryosim.agents.support.validation import validated
from embryosim.experiments.evaluation.assessment import Assessment
from embryosim.experiments.evaluation.masks import Measurer
from embryosim.experiments.evaluation.matcher import Matcher
from embryosim.experiments.evaluation.matching import Matching
from embryosim.experiments.evaluation.opening import open_frames, open_side, open_view
from embryosim.experiments.evaluation.pairing import with_images
from embryosim.experiments.evaluation.settings import EvaluationSettings
from embryosim.experiments.evaluation.sides import Side
from embryosim.experiments.evaluation.simulations import SimulatedView
from embryosim.experiments.generation.dataset import Dataset, view_number
from embryosim.experiments.reports.page import Section
from embryosim.renderers.scene.views import FUSED

if TYPE_CHECKING:
    from typing import Unpack

    from embryosim.experiments.generation.benchmark import Benchmark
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

    def sections(self) -> list[Section]:
        from embryosim.experiments.evaluation.pages.report import sections

        return sections(self)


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
    opening = partial(open_side, axes=settings.axes, channel=settings.channel)
    named = [view for result, _ in results if (view := _named_view(result)) is not None]
    view = named[0] if settings.view is None and named else settings.view
    ours = opening(truth, "the truth", view=view)
    if len(set(named)) > 1 and ours.view:
        raise ValueError("the results are of different views: compare those of one view at a time")
    number = ours.view.number if ours.view else None
    given = {id(result): result for result, _ in results}
    opened = {key: opening(given[key], "the result", view=number, whole=False) for key in given}
    if view is None and ours.view and _on_fused_grid(ours.view, opened.values()):
        ours = open_view(ours.view.simulation, FUSED, ours.name)
    tables = [None if t is None else open_side(t, "the tracks", whole=False) for _, t in results]
    _check_use(settings, [ours, *opened.values()], tables)
    options = {"axes": settings.axes, "channel": settings.channel}
    shown = () if images is None else open_frames(images, "the images", **options)

    counts = [len(side.labels) for side in opened.values()]
    total = (len(ours.labels) or sum(counts)) + len(ours.outlines) * len(opened)
    done = itertools.count(1)
    measure = Measurer(
        settings.voxel_size or ours.voxel_size,
        lambda: progress(min(next(done), total), total) if progress else None,
    )
    matchers = [
        Matcher(ours, opened[id(result)], table, settings, measure)
        for (result, _), table in zip(results, tables, strict=True)
    ]
    paired = [each.result.labels for each in matchers if each.truth.labels is ours.labels]
    if ours.labels:
        measure.prepare(ours.labels, paired)
    evaluations = []
    for matcher in matchers:
        matching, theirs = matcher.match(), matcher.result
        illustrated = with_images(matcher.truth, theirs, shown, matching.fields)
        own = dict.fromkeys([*ours.notes, *matcher.notes, *_remarks(matching, matcher)])
        evaluations.append(Evaluation(matching, illustrated, theirs, list(own)))
    return evaluations


def _named_view(given: object) -> int | None:
    """Return the view that a path belongs to by its name, as 02_RES or 02_tracks.csv do."""
    name = Path(given).resolve().name if isinstance(given, str | PathLike) else ""
    match = re.fullmatch(r"(?!00)(\d\d|FUSED)_(RES|GT|tracks\.\w+)", name)
    return view_number(match[1]) if match else None


def _on_fused_grid(view: SimulatedView, results: Iterable[Side]) -> bool:
    """Tell whether the results' labels have the shape of the fused truth, and not the view's."""
    first = next((result.labels[0] for result in results if result.labels), None)
    fused = view.simulation.fused_shape
    if not first or view.number or fused in (None, view.shape):
        return False
    return (1, *np.shape(first.read().frames[0]))[-3:] == fused


def _check_use(settings: EvaluationSettings, sides: list[Side], tables: list[Side | None]) -> None:
    """Refuse settings that would be dropped unseen."""
    if settings.label_column and not any(tables):
        raise ValueError("--label-column names a column of --tracks, which is not given")
    if not any(tables) and all(side.points is None for side in sides):
        if settings.reading.model_fields_set:
            raise ValueError("--set says how tracks are read, but both sides are label images")
        if settings.max_distance:
            raise ValueError("--max-distance is for points, but both sides are label images")


def _remarks(matching: Matching, matcher: Matcher) -> list[str]:
    """Point out what the scores leave out, and what looks like a slip."""
    true, found, outlines = matching.true, matching.found, matching.outlines
    truth, result = matcher.truth, matcher.result
    inside = true["outcome"][true["outcome"] != "border"]
    remarks = {
        "No voxel size in µm is stated, so lengths count as voxels; --voxel-size gives it.": any(
            not field.calibrated for field in matching.fields
        ),
        "The truth has no links, so the result's are not scored.": not matching.tracked
        and (matcher.tracks or np.any(found.get("before", -1) >= 0)),
        "Where a truth outlines only some nuclei, the others count as false.": truth.outlines
        and "iou" in true,
        "Only some frames have outlines, so F1 counts the markers that are covered.": outlines
        and not matching.outlined,
        "The truth holds no nucleus.": true.empty,
        "The result is a simulation and the truth is not: the truth comes first.": result.view
        and not truth.view,
        "Few nuclei are found: check the view, the frames and the coordinates.": len(found)
        and (inside != "missed").sum() < _FAR_OFF * len(inside),
    }
    return [text for text, applies in remarks.items() if applies]
