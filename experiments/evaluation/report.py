"""An evaluation as a page and as tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from embryosim.agents.support.atomic import atomic
from embryosim.experiments.evaluation.breakdown import ERRORS, FACTORS
from embryosim.experiments.evaluation.cases import worst_cases
from embryosim.experiments.evaluation.summary import (
    PAGE,
    check_output,
    score_rows,
)
from embryosim.experiments.reports.page import Picture, Section, write_page
from embryosim.models.tracks.formats.table import write_csv

if TYPE_CHECKING:
    from embryosim.experiments.evaluation.evaluating import Evaluation

_COLOURS = dict(zip(ERRORS, ("#d55e00", "#e69f00", "#56b4e9", "#999999"), strict=True))
_CASES = {
    "missed": "The nuclei that are furthest from being found, large and bright ones first.",
    "merged": "One object of the result holds several nuclei.",
    "split": "Several objects of the result lie in one nucleus.",
    "misshapen": "An object overlaps the nucleus, but by no more than half of their union.",
    "false": "The largest objects where there is no nucleus.",
    "wrong link": "Before and after. The result takes the nucleus for another one.",
    "missing link": "Before and after. The result starts a new track.",
    "missed division": "The mother and her daughters.",
}


def save(evaluation: "Evaluation", path: Path, *, overwrite: bool) -> Path:
    """Write the page, and into a folder the scores and the tables too. Return the page's path."""
    files = check_output(path, overwrite=overwrite)
    title = f"{evaluation.result.name} against {evaluation.truth.name}"
    write_page(files[PAGE], title, _sections(evaluation))
    for name in files.keys() - {PAGE}:
        with atomic(files[name]) as staged:
            if staged.suffix == ".json":
                staged.write_text(evaluation.to_json(), encoding="utf-8")
            else:
                write_csv(getattr(evaluation, staged.stem), staged)
    return files[PAGE]


def _sections(evaluation: "Evaluation") -> list[Section]:
    bins = evaluation.breakdown
    sections = [Section(text=f"Note: {note}") for note in evaluation.notes]
    sections.append(Section("Scores", table=score_rows(evaluation.scores)))
    findings = evaluation.findings or ["No factor makes a clear difference."]
    sections += [Section("Where it fails"), *(Section(text=line) for line in findings)]
    plots = [Picture(_errors(bins, factor)) for factor in bins["factor"].unique()]
    sections.append(Section(pictures=plots, across=3))
    if len(evaluation.frames) > 1:
        sections.append(Section("Frame by frame", pictures=[Picture(_course(evaluation))]))
    if cases := worst_cases(evaluation):
        key = (
            "A slice through each: the truth is green, the result magenta, and blue where they "
            "agree. Of a link, yellow rings mark the true ends and crosses the result's, also in "
            "other slices."
        )
        sections.append(Section("Worst cases", key))
    for kind, pictures in cases.items():
        across = 2 if " " in kind else 4
        sections.append(Section(kind.capitalize(), _CASES[kind], pictures=pictures, across=across))
    rows = [list(map(_cell, row)) for row in bins.itertuples(index=False)]
    header = [name.replace("_", " ") for name in bins]
    return [*sections, Section("All bins", header=header, table=rows)] if rows else sections


def _errors(table: pd.DataFrame, factor: str) -> Figure:
    """Plot each bin's errors: those of nuclei as stacked bars, the others as lines."""
    bins = table[table["factor"] == factor]
    figure = Figure((4.4, 3.5), layout="constrained")
    edges = np.r_[np.union1d(bins["low"], bins["high"][:-1]), bins["high"].iloc[-1]]
    places = edges[:-1].searchsorted(bins["low"]) + 0.5
    axes, bottom = figure.subplots(), np.zeros(len(bins))
    for kind, colour in _COLOURS.items():
        if table[kind].any():
            share = 100 * (bins[kind] / bins["nuclei"]).to_numpy()
            axes.bar(places, share, 0.9, bottom=bottom, color=colour, label=kind)
            bottom += share
    lines = _lines(table)
    for (name, values), colour in zip(lines.items(), ("#cc79a7", "#0b3c6f"), strict=False):
        if values.any():
            axes.plot(places, 100 * values[bins.index], "o-", color=colour, label=name)
    highest = max(1, *(100 * v.max() for v in (1 - table["recall"], *lines.values())))
    axes.set_xticks(range(len(edges)), [f"{e:.2g}" if e < 1 else f"{e:.3g}" for e in edges])
    axes.set(xlabel=FACTORS[factor], ylabel="errors (%)", ylim=(0, 1.05 * highest))
    axes.set_xlim(0, len(edges) - 1)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return figure


def _lines(table: pd.DataFrame) -> Mapping[str, pd.Series]:
    lines = {"false objects": table["false"] / table["nuclei"]}
    return lines | ({"bad links": 1 - table["link_recall"]} if "links" in table else {})


def _course(evaluation: "Evaluation") -> Figure:
    frames, nuclei = evaluation.frames.set_index("t"), evaluation.nuclei
    figure = Figure((12, 3), layout="constrained")
    left, right = figure.subplots(1, 2)
    style = ".-" if len(frames) < 60 else "-"
    for name in ("recall", "precision"):
        left.plot(frames[name], style, label=name)
    if "link" in nuclei:
        judged = nuclei[nuclei["link"].isin(["right", "wrong", "missing"])]
        left.plot(
            (judged["link"] == "right").groupby(judged["t"]).mean(), style, label="link recall"
        )
    for name, colour in (("true", "#009e73"), ("found", "#cc3fb0")):
        right.plot(frames[name], style, color=colour, label=f"{name} objects")
    for axes in (left, right):
        axes.set_xlabel("frame")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    return figure


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
