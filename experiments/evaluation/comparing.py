"""Compare several results on one truth."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.progress import Progress
from embryosim.agents.support.validation import validated
from embryosim.experiments.evaluation import evaluating
from embryosim.experiments.evaluation.evaluating import Evaluation, Images, Points, Scorable
from embryosim.experiments.evaluation.findings import contrasts, judged_values
from embryosim.experiments.evaluation.resampling import RESAMPLES, Bootstrap
from embryosim.experiments.evaluation.scoring import all_scores
from embryosim.experiments.evaluation.settings import EvaluationSettings
from embryosim.experiments.evaluation.sheets import SheetComparison
from embryosim.experiments.reports.page import Section

if TYPE_CHECKING:
    from typing import Unpack

    from embryosim.experiments.keywords import EvaluationKeywords

_RANKING_SCORES = {
    "recall": "recall",
    "iou": "SEG",
    "link_recall": "link_recall",
    "division_recall": "BC(1)",
}
"""The score that ranks the results for each measure of single nuclei."""


class Comparison(SheetComparison):
    """What `compare` found. Printing it shows the main scores.

    Attributes
    ----------
    evaluations : dict
        The `Evaluation` of each result, by name.
    scores : pandas.DataFrame
        Each `result` and `score`, with its `value` and its 95% interval from `low` to `high`.
    differences : pandas.DataFrame
        Each main `score` of a `first` result minus that of a `second`, with the 95% interval of
        that `difference`, which is `clear` if the interval leaves out 0.
    breakdown : pandas.DataFrame
        The errors of each `result` in bins of depth, crowding, speed and more.
    findings, notes : list of str
        Where the results differ, and what had to be assumed.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.experiments import compare
    >>> truth = np.arange(1, 101).reshape(10, 10).repeat(5, 0).repeat(5, 1)
    >>> comparison = compare(truth, {"all": truth, "half": truth * (truth % 2)})
    >>> comparison.differences.query("score == 'recall'")[["first", "difference", "clear"]]
      first  difference  clear
    1   all         0.5   True
    """

    def __init__(self, evaluations: Mapping[str, Evaluation]) -> None:
        first = next(iter(evaluations.values()))
        for name, other in evaluations.items():
            if not other.nuclei[["t", "label"]].equals(first.nuclei[["t", "label"]]):
                raise ValueError(f"{name} covers other frames than the first result")
        bootstrap = Bootstrap(first.matching.true)
        for each in evaluations.values():
            each.samples = all_scores(bootstrap.grouped(each.matching), bootstrap.tally)
        summary = (
            f"In brackets: the 95% interval, from {RESAMPLES:,} resamples of the truth's "
            f"{bootstrap.count:,} {bootstrap.unit}, which are the same for all results."
        )
        super().__init__(evaluations, summary)
        self.breakdown = self.joined("breakdown")
        if len({"distance" in each.scores for each in evaluations.values()}) > 1:
            self.notes += ["Points match by distance and labels by overlap, which is often harder."]

    @property
    def title(self) -> str:
        return f"{len(self.evaluations)} results against {self._first.truth.name}"

    @cached_property
    def findings(self) -> list[str]:  # type: ignore[override]
        """Where each result falls furthest behind the best, and where it is ahead of it."""
        values = {name: judged_values(each.nuclei) for name, each in self.evaluations.items()}
        lines = []
        for measure, score in _RANKING_SCORES.items():
            scored = self.scores[self.scores["score"] == score].dropna(subset="value")
            ranked = scored.sort_values("value", ascending=False, kind="stable")["result"]
            names = [name for name in ranked if measure in values[name]]
            for name in names[1:]:
                pair = pd.DataFrame({key: values[key][measure] for key in (name, names[0])})
                lines += contrasts(measure, pair, self._first.nuclei, self._first.individuals)
        return lines

    def content(self) -> dict[str, Any]:
        return super().content() | {"findings": self.findings}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in ("scores", "differences", "breakdown")}

    def sections(self) -> list[Section]:
        from embryosim.experiments.evaluation.pages.comparison import sections

        return sections(self)


@takes_settings(EvaluationSettings)
def compare(
    truth: Scorable,
    results: Mapping[str, Scorable] | Sequence[Scorable],
    *,
    tracks: Mapping[str, Points] | Sequence[Points] = (),
    images: "Images | None" = None,
    progress: Progress | None = None,
    **settings: "Unpack[EvaluationKeywords]",
) -> Comparison:
    """Score several results against one truth, with confidence intervals and where they differ.

    Parameters
    ----------
    truth : path, Dataset, Benchmark, DataFrame, Tracks, array or sequence of arrays
        As in `evaluate`.
    results : dict or list
        The results by name, each as in `evaluate`. Those in a list are named after their paths.
    tracks : dict or list, optional
        Trackers' tables that link label images: one for each result, or several for a single one.
    images : path, array or sequence of arrays, optional
        The images for the pages of the single evaluations, if the truth has none.
    progress : callable, optional
        Called with the number of frames that are done, and their total.

    Returns
    -------
    Comparison
        Its `scores` and `differences` are tables, and its `save` writes a page.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.experiments import compare
    >>> truth = np.arange(1, 101).reshape(10, 10).repeat(5, 0).repeat(5, 1)
    >>> comparison = compare(truth, {"all": truth, "half": truth * (truth % 2)})
    >>> comparison.scores.query("score == 'recall'").round(1).set_index("result")
             score  value  low  high
    result
    all     recall    1.0  1.0   1.0
    half    recall    0.5  0.4   0.6
    """
    chosen = validated(EvaluationSettings, settings)
    pairs = _pairs(by_name(results, "result"), by_name(tracks, "tracks"))
    evaluations = evaluating.evaluate_each(truth, list(pairs.values()), images, chosen, progress)
    return Comparison(dict(zip(pairs, evaluations, strict=True)))


def _pairs(results: dict[str, Any], tracks: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return each method's result and table by its name."""
    if len(results) == 1 < len(tracks):
        return {name: (*results.values(), table) for name, table in tracks.items()}
    if len(results) < 2:
        raise ValueError("a comparison needs two results or more, or several tables of tracks")
    if tracks and len(tracks) != len(results):
        raise ValueError(
            f"{len(results)} results need as many tables of --tracks, or none, not {len(tracks)}"
        )
    if set(tracks) != set(results):  # they go by their order
        tracks = dict(zip(results, tracks.values(), strict=False))
    return {name: (result, tracks.get(name)) for name, result in results.items()}


def by_name(items: Mapping[str, Any] | Sequence[Any], what: str) -> dict[str, Any]:
    """Name paths by what they do not share, and anything else by its place."""
    if isinstance(items, Mapping):
        return {str(name): item for name, item in items.items()}
    if not isinstance(items, list | tuple):
        raise ValueError(f"give each {what} as an item of a list or a dict")
    names = [f"{what} {i + 1}" for i in range(len(items))]
    if items and all(isinstance(item, str | PathLike) for item in items):
        parts = [Path(item).resolve().parts for item in items]
        folders = zip(*(part[:-1] for part in parts), strict=False)
        shared = sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, folders))
        names = ["/".join(part[shared:]) for part in parts]
    names = [f"{name} ({i + 1})" if names.count(name) > 1 else name for i, name in enumerate(names)]
    return dict(zip(names, items, strict=True))
