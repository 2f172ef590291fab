"""The scores of a fusion or a registration, alone or beside those of others."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.assessment import as_json
from embryosim.experiments.evaluation.saving import save_page
from embryosim.experiments.evaluation.summary import shown

if TYPE_CHECKING:
    from embryosim.experiments.reports.page import Section


class Measure(NamedTuple):
    meaning: str
    digits: int
    better: int = 0
    """1 if higher is better, -1 if lower is, and 0 if it only describes the result."""

    def text(self, value: float) -> str:
        return shown(round(float(value), self.digits) + 0.0, self.digits)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sheet:
    """What was found of one result. Printing it shows the scores."""

    MEASURES: ClassVar[Mapping[str, Measure]]
    TABLES: ClassVar[tuple[str, ...]]
    """The attributes that are tables. The first is printed, and is part of the JSON."""
    CAPTION: ClassVar[str]
    """Of that first table."""

    name: str
    summary: str
    """A sentence on what the result was scored against."""
    resampled: Mapping[str, np.ndarray]
    """Each score, followed by its value in each resample of the truth, if there are any."""
    notes: list[str]

    @cached_property
    def scores(self) -> dict[str, float]:
        """Each score by name. NaN stands for what the truth leaves undefined."""
        return {name: float(values[0]) for name, values in self.resampled.items()}

    @staticmethod
    def sections(sheets: Mapping[str, Any]) -> list["Section"]:
        """Return what a page shows of these results below their scores."""
        raise NotImplementedError

    def __repr__(self) -> str:
        rows = self._rows()
        lines = [f"{name:<20}{value:>9}  {meaning}" for name, value, meaning in rows]
        table = getattr(self, self.TABLES[0]).dropna(axis=1, how="all")
        details = [
            "",
            self.CAPTION,
            table.to_string(index=False, float_format="{:.3f}".format),
        ] * bool(len(table))
        return "\n".join([self.summary, "", *lines, *details])

    def _rows(self) -> list[tuple[str, str, str]]:
        return [
            (name, measure.text(self.scores[name]), measure.meaning)
            for name, measure in self.MEASURES.items()
            if not np.isnan(self.scores[name])
        ]

    def content(self) -> dict[str, Any]:
        return self.scores | {self.TABLES[0]: getattr(self, self.TABLES[0]), "notes": self.notes}

    def to_json(self) -> str:
        """Return the scores, the main table and the notes; NaN becomes null."""
        return as_json(self.content())

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the page to a path that ends in .html, or else the page, scores.json and the tables
        into that folder. Return the page's path."""
        tables = {name: getattr(self, name) for name in self.TABLES}
        return _save(self, {self.name: self}, (), self._rows(), tables, path, overwrite)


class SheetComparison:
    """Several results on one truth. Printing it shows their scores side by side.

    Attributes
    ----------
    evaluations : dict
        What was found of each result, by name.
    scores : pandas.DataFrame
        Each `result` and `score`, with its `value` and its 95% interval from `low` to `high`.
    differences : pandas.DataFrame
        Each `score` of a `first` result minus that of a `second`, with the 95% interval of that
        `difference`, which is `clear` if the interval leaves out 0.
    """

    def __init__(self, evaluations: Mapping[str, Sheet]) -> None:
        self.evaluations = sheets = dict(evaluations)
        self._first = first = next(iter(sheets.values()))
        rows = [
            (name, score, *_with_interval(values))
            for name, sheet in sheets.items()
            for score, values in sheet.resampled.items()
        ]
        self.scores = pd.DataFrame(rows, columns=["result", "score", "value", "low", "high"])
        pairs = [
            (score, a, b, *_with_interval(sheets[a].resampled[score] - sheets[b].resampled[score]))
            for score, measure in first.MEASURES.items()
            for a, b in combinations(sheets if measure.better else (), 2)
        ]
        table = pd.DataFrame(
            pairs, columns=["score", "first", "second", "difference", "low", "high"]
        )
        self.differences = table.assign(clear=(table["low"] > 0) | (table["high"] < 0))
        shared = [note for note in first.notes if all(note in s.notes for s in sheets.values())]
        own = [f"{name}: {n}" for name, s in sheets.items() for n in s.notes if n not in shared]
        self.notes = shared + own
        self.summary = f"{first.summary} A star marks the results that no other clearly beats."
        if len(next(iter(first.resampled.values()))) > 1:
            self.summary += " In brackets: the 95% interval, from resamples of the truth's places."

    @cached_property
    def table(self) -> pd.DataFrame:
        """The scores as text, with a column for each result."""
        cells: dict[str, dict[str, str]] = {}
        for name, score, value, low, high in self.scores.dropna().itertuples(index=False):
            measure, beaten = self._first.MEASURES[score], self.beaten(score)
            text, ends = measure.text(value), [measure.text(end) for end in (low, high)]
            text += f" ({ends[0]}–{ends[1]})" * bool(measure.better and ends[0] != ends[1])
            cells.setdefault(score, {})[name] = text + " *" * bool(beaten and name not in beaten)
        return pd.DataFrame.from_dict(cells, "index", columns=list(self.evaluations)).fillna("")

    def beaten(self, score: str) -> set[str]:
        """Return the results that another one clearly beats in a score."""
        rows = self.differences[(self.differences["score"] == score) & self.differences["clear"]]
        first_wins = rows["low"] * self._first.MEASURES[score].better > 0
        return set(rows["second"].where(first_wins, rows["first"]))

    def __repr__(self) -> str:
        widths = {name: len(name) + 2 for name in self.evaluations}
        return f"{self.table.to_string(col_space=widths)}\n\n{self.summary}"

    def to_json(self) -> str:
        """Return each result's own JSON with its `intervals`, and the differences."""
        results: dict[str, Any] = {
            name: sheet.content() | {"intervals": {}} for name, sheet in self.evaluations.items()
        }
        for row in self.scores.dropna().itertuples():
            results[row.result]["intervals"][row.score] = [row.low, row.high]
        return as_json({"results": results, "differences": self.differences, "notes": self.notes})

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the page to a path that ends in .html, or else the page, scores.json and the tables
        into that folder. Return the page's path."""
        tables = {"scores": self.scores, "differences": self.differences}
        for kind in self._first.TABLES:
            parts = {name: getattr(sheet, kind) for name, sheet in self.evaluations.items()}
            tables[kind] = pd.concat(parts, names=["result"]).reset_index("result")
        measures, header = self._first.MEASURES, ("", *self.evaluations, "")
        rows = [
            (score, *cells, measures[score].meaning) for score, *cells in self.table.itertuples()
        ]
        return _save(self, self.evaluations, header, rows, tables, path, overwrite)


def _with_interval(values: np.ndarray) -> tuple[float, ...]:
    """Return a score and the middle 95% of its resamples. One without resamples is exact."""
    defined = values[~np.isnan(values)]
    ends = np.percentile(defined, [2.5, 97.5]).round(6) if len(defined) else (np.nan, np.nan)
    return values[0], *ends


def _save(
    found: Sheet | SheetComparison,
    sheets: Mapping[str, Sheet],
    header: tuple[str, ...],
    rows: list,
    tables: Mapping[str, pd.DataFrame],
    path: str | PathLike[str],
    overwrite: bool,
) -> Path:
    from embryosim.experiments.reports.page import Section

    def sections() -> list[Section]:
        notes = [Section(text=f"Note: {note}") for note in found.notes]
        details = next(iter(sheets.values())).sections(sheets)
        return [*notes, Section("Scores", found.summary, header, rows), *details]

    title = f"Scores of {', '.join(sheets)}"
    return save_page(
        path, title, sections, scores=found.to_json(), tables=tables, overwrite=overwrite
    )
