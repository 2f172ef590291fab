"""The page of one result."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.assessment import Assessment
from embryosim.experiments.evaluation.findings import MEASURES, NO_FINDING, judged_values
from embryosim.experiments.evaluation.pages import plots
from embryosim.experiments.evaluation.pages.cases import worst_cases
from embryosim.experiments.evaluation.summary import score_groups, size_line
from embryosim.experiments.reports.page import Section

_CASES = {
    "missed": "The nuclei that are furthest from being found.",
    "merged": "One object of the result holds several nuclei.",
    "split": "Several objects of the result lie in one nucleus.",
    "misshapen": "An object overlaps the nucleus, but by no more than half of their union.",
    "poor outline": "The matched nuclei with the lowest IoU.",
    "false": "The largest objects where there is no nucleus.",
    "wrong link": "The result takes the nucleus for another one.",
    "missing link": "The result starts a new track.",
    "missed division": "The result does not give the mother her daughters.",
}
_COURSES = {
    "recall": MEASURES["recall"],
    "precision": "Objects that match a nucleus",
    "iou": MEASURES["iou"],
    "link_recall": MEASURES["link_recall"],
}
_LINK_KEY = (
    " Yellow rings follow the true nucleus through the frames around the error, and yellow crosses "
    "the result's track. Each view projects the slices between them."
)


def sections(assessment: Assessment) -> list[Section]:
    bins, scores = assessment.breakdown, assessment.scores
    page = [Section(text=size_line(scores)), *assessment.note_sections()]
    page += [
        Section("Where it fails", items=assessment.findings or [NO_FINDING]),
        Section("Scores"),
    ]
    page += [Section(text=f"{rule}.", table=rows) for rule, rows in score_groups(scores).items()]
    if len(bins) and bins[list(plots.ERROR_COLOURS)].any(axis=None):
        page.append(Section("Errors by factor", pictures=[plots.errors_by_factor(bins)]))
    page += trend_sections({"the result": assessment}, ["iou", "link_recall"])
    page += _case_sections(assessment)
    rows = [list(map(_cell, row)) for row in bins.itertuples(index=False)]
    header = [name.replace("_", " ") for name in bins]
    return [*page, Section("All bins", header=header, table=rows, folded=True)] if rows else page


def trend_sections(results: Mapping[str, Assessment], measures: list[str]) -> list[Section]:
    """Plot the `measures` by factor, then the results frame by frame and along their lineages.
    What is perfect in every result gets no plot."""
    page, tables = [], {name: result.breakdown for name, result in results.items()}
    for measure in measures:
        lowest = [bins[measure].min() if measure in bins else np.nan for bins in tables.values()]
        if np.min(lowest) < 1:  # and none is NaN
            plot = plots.measure_by_factor(tables, measure, MEASURES[measure])
            page.append(Section(f"{MEASURES[measure]}, by factor", pictures=[plot]))
    courses = {name: _course(result) for name, result in results.items()}
    titles = {
        column: title
        for column, title in _COURSES.items()
        if all(column in course and len(course) > 1 for course in courses.values())
        and any((course[column] < 1).any() for course in courses.values())
    }
    if titles:
        page.append(Section("Frame by frame", pictures=[plots.curves(courses, titles, "frame")]))
    if all(len(result.lineages) > 1 for result in results.values()):
        tables = {name: result.lineages.set_index("frames") for name, result in results.items()}
        plot = plots.curves(tables, {"error_free": "Lineages without an error"}, "frames followed")
        text = "From any nucleus on, with all its descendants."
        page.append(Section("Along a lineage", text, pictures=[plot]))
    return page


def _course(assessment: Assessment) -> pd.DataFrame:
    frames = assessment.frames.drop_duplicates("t").set_index("t")
    means = judged_values(assessment.nuclei).groupby(assessment.nuclei["t"]).mean()
    table = frames[["recall", "precision"]].join(means.filter(["iou", "link_recall"]))
    return table.dropna(axis=1, how="all")


def _case_sections(assessment: Assessment) -> list[Section]:
    key = "The truth is green and the result magenta."
    if assessment.truth.labels and assessment.result.labels:
        key += " Outlines are blue where they agree."
    cases = worst_cases(assessment)
    page = [Section("Worst cases", key)] if cases else []
    for kind, pictures in cases.items():
        text = _CASES[kind] + _LINK_KEY * kind.endswith(("link", "division"))
        height, width, _ = np.asarray(pictures[0].content).shape
        across = 4 if width == height else 2
        page.append(Section(kind.capitalize(), text, pictures=pictures, across=across))
    return page


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
