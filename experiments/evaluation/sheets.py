"""The scores of one result, and those of several side by side. Every task has such sheets."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.saving import Report
from embryosim.experiments.evaluation.tally import Scores
from embryosim.experiments.reports.page import Section


class Measure(NamedTuple):
    meaning: str
    digits: int = 4
    better: int = 1
    """1 if higher is better, -1 if lower is, and 0 if it only describes the result."""

    def text(self, value: float) -> str:
        rounded = round(float(value), self.digits) + 0.0  # which is never -0
        return "none" if np.isnan(value) else f"{rounded:,.{self.digits}f}"


class Sheet(Report):
    """What was found of one result."""

    MEASURES: ClassVar[Mapping[str, Measure]]
    """The scores that are shown."""
    TABLES: ClassVar[tuple[str, ...]]
    """The attributes that are tables."""
    samples: Scores
    """Each score, followed by its value in each resample of the truth, if there are any."""

    @cached_property
    def scores(self) -> dict[str, float]:
        """Each score by name. NaN stands for what the truth leaves undefined."""
        return {name: np.nan if np.isnan(v[0]) else v[0].item() for name, v in self.samples.items()}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in self.TABLES}


class SheetComparison(Report):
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

    findings: Sequence[str] = ()

    def __init__(self, evaluations: Mapping[str, Any], summary: str) -> None:
        """The `samples` of all results must be drawn alike."""
        self.evaluations, self._first = dict(evaluations), next(iter(evaluations.values()))
        self.summary = (
            f"{summary} A star marks the results that no other clearly beats, in the scores that "
            "tell any apart."
        )
        samples = {name: sheet.samples for name, sheet in evaluations.items()}
        rows = [
            (name, score, *_with_interval(values))
            for name, scores in samples.items()
            for score, values in scores.items()
        ]
        self.scores = pd.DataFrame(rows, columns=["result", "score", "value", "low", "high"])
        pairs = [
            (score, first, second, *_with_interval(a[score] - b[score]))
            for score, measure in self._first.MEASURES.items()
            for (first, a), (second, b) in combinations(samples.items(), 2)
            if measure.better and score in a and score in b
        ]
        columns = ["score", "first", "second", "difference", "low", "high"]
        table = pd.DataFrame(pairs, columns=columns)
        self.differences = table.assign(clear=(table["low"] > 0) | (table["high"] < 0))
        notes = {name: sheet.notes for name, sheet in evaluations.items()}
        shared = [note for note in self._first.notes if all(note in own for own in notes.values())]
        others = [f"{name}: {note}" for name in notes for note in notes[name] if note not in shared]
        self.notes = shared + others

    def __repr__(self) -> str:
        cells = [["", *self.evaluations], *self.table.reset_index().to_numpy()]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        rows = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n\n".join(filter(None, ["\n".join(rows), self.summary, "\n".join(self.findings)]))

    @property
    def title(self) -> str:
        return f"Scores of {', '.join(self.evaluations)}"

    @cached_property
    def table(self) -> pd.DataFrame:
        """The main scores as text, with a column for each result."""
        cells: dict[str, dict[str, str]] = {}
        for score, measure in self._first.MEASURES.items():
            rows = self.scores[self.scores["score"] == score].dropna(subset="value")
            beaten = self.beaten(score)
            for name, _, *numbers in rows.itertuples(index=False):
                value, low, high = map(measure.text, numbers)
                interval = f" ({low}–{high})" if measure.better and low != high else ""
                star = " *" if beaten and name not in beaten else ""
                cells.setdefault(score, {})[name] = value + star + interval
        table = pd.DataFrame(list(cells.values()), list(cells), list(self.evaluations))
        return table.fillna("")

    def beaten(self, score: str) -> set[str]:
        """Return the results that another one clearly beats in a score."""
        rows = self.differences[(self.differences["score"] == score) & self.differences["clear"]]
        first_wins = rows["low"] * self._first.MEASURES[score].better > 0
        return set(rows["second"].where(first_wins, rows["first"]))

    def joined(self, name: str) -> pd.DataFrame:
        """Return one table of all results, with a column `result`."""
        parts = {result: getattr(sheet, name) for result, sheet in self.evaluations.items()}
        return pd.concat(parts, names=["result"]).reset_index("result").reset_index(drop=True)

    def content(self) -> dict[str, Any]:
        results = {
            name: own.content() | {"intervals": {}} for name, own in self.evaluations.items()
        }
        for row in self.scores.dropna().itertuples():
            results[row.result]["intervals"][row.score] = [row.low, row.high]
        return {"results": results, "differences": self.differences, "notes": self.notes}

    def tables(self) -> dict[str, pd.DataFrame]:
        own = {"scores": self.scores, "differences": self.differences}
        return own | {name: self.joined(name) for name in self._first.TABLES}

    def sections(self) -> list[Section]:
        return self.score_sections() + self._first.details(self.evaluations)

    def score_sections(self) -> list[Section]:
        unbroken = self.table.replace("–", "\N{WORD JOINER}–\N{WORD JOINER}", regex=True)
        rows = [(*row, self._first.MEASURES[row[0]].meaning) for row in unbroken.itertuples()]
        return [*self.note_sections(), Section("Scores", self.summary, ["", *unbroken, ""], rows)]


def _with_interval(samples: np.ndarray) -> tuple[float, ...]:
    """Return a score, and the middle 95% of the resamples in which it is defined."""
    drawn = samples[1:][~np.isnan(samples[1:])]
    ends = np.percentile(drawn, [2.5, 97.5]).round(12) if len(drawn) else (np.nan, np.nan)
    return samples[0], *ends
