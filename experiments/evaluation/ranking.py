"""What a comparison found: each score with its interval, and where the results differ."""

import json
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.assessment import Assessment, as_json
from embryosim.experiments.evaluation.breakdown import FACTORS
from embryosim.experiments.evaluation.findings import (
    MEASURES,
    as_text,
    hard_conditions,
    judged_values,
)
from embryosim.experiments.evaluation.resampling import RESAMPLES, Bootstrap
from embryosim.experiments.evaluation.scoring import all_scores
from embryosim.experiments.evaluation.summary import LOWER_IS_BETTER, MAIN_SCORES, shown

_JUDGED = {
    "recall": "recall",
    "iou": "SEG",
    "link_recall": "link_recall",
    "division_recall": "BC(1)",
}
"""The score that ranks the results for each measure of single nuclei."""


class Ranking:
    """All of a `Comparison` but its page, which is drawn from this."""

    def __init__(self, evaluations: Mapping[str, Assessment]) -> None:
        self.evaluations = dict(evaluations)
        self._first = first = next(iter(evaluations.values()))
        for name, other in evaluations.items():
            if not other.nuclei[["t", "label"]].equals(first.nuclei[["t", "label"]]):
                raise ValueError(f"{name} covers other frames than the first result")
        self._bootstrap = bootstrap = Bootstrap(first.matching.true)
        self._samples = {
            name: all_scores(bootstrap.grouped(evaluation.matching), bootstrap.tally)
            for name, evaluation in evaluations.items()
        }

    def __repr__(self) -> str:
        """The main scores and the findings, as the command prints them."""
        table = self.table.T.reset_index().T.rename({"index": ""}).reset_index().to_numpy(str)
        widths = np.strings.str_len(table).max(axis=0)
        rows = ["   ".join(np.strings.ljust(row, widths)).rstrip() for row in table]
        return "\n".join([*rows, "", self.method, *[""] * bool(self.findings), *self.findings])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each `result` and `score`, with its `value` and its 95% interval from `low` to `high`."""
        rows = [
            (name, score, self.evaluations[name].scores[score], *_interval(samples))
            for name, scores in self._samples.items()
            for score, samples in scores.items()
        ]
        return pd.DataFrame(rows, columns=["result", "score", "value", "low", "high"])

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each main `score` of a `first` result minus that of a `second`, with the 95% interval of
        that `difference`, which is `clear` if the interval leaves out 0."""
        rows = [
            (score, first, second, (a[score] - b[score])[0], *_interval(a[score] - b[score]))
            for score in MAIN_SCORES
            for (first, a), (second, b) in combinations(self._samples.items(), 2)
            if score in a and score in b
        ]
        table = pd.DataFrame(
            rows, columns=["score", "first", "second", "difference", "low", "high"]
        )
        return table.assign(clear=(table["low"] > 0) | (table["high"] < 0))

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """The breakdown of each `result`."""
        tables = {name: evaluation.breakdown for name, evaluation in self.evaluations.items()}
        return pd.concat(tables, names=["result"]).reset_index("result").reset_index(drop=True)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The main scores as text. A star marks the results that no other clearly beats."""
        cells: dict[str, dict[str, str]] = {}
        main = self.scores[self.scores["score"].isin(MAIN_SCORES)].dropna(subset="value")
        for result, score, value, low, high in main.itertuples(index=False):
            beaten, digits = self.beaten(score), 0 if score == "identity_switches" else 4
            text = shown(value, digits) + "*" * bool(beaten and result not in beaten)
            interval = f" ({low:.{digits}f}–{high:.{digits}f})" if low < high else ""
            cells.setdefault(score, {})[result] = text + interval
        table = pd.DataFrame.from_dict(cells, orient="index", columns=list(self.evaluations))
        return table.loc[[score for score in MAIN_SCORES if score in cells]].fillna("")

    def beaten(self, score: str) -> set[str]:
        """Return the results that another one clearly beats in a score."""
        rows = self.differences[(self.differences["score"] == score) & self.differences["clear"]]
        first_wins = (rows["low"] > 0) != (score in LOWER_IS_BETTER)
        return set(rows["second"].where(first_wins, rows["first"]))

    @property
    def method(self) -> str:
        return (
            f"In brackets: the 95% interval, from {RESAMPLES:,} resamples of the truth's "
            f"{self._bootstrap.count:,} {self._bootstrap.unit}. A star marks the results that no "
            "other clearly beats on the same resamples, in the scores that tell any apart."
        )

    @cached_property
    def findings(self) -> list[str]:
        """Where each result falls furthest behind the best, and where it is ahead of it."""
        values = {name: judged_values(each.nuclei) for name, each in self.evaluations.items()}
        lines = []
        for measure, score in _JUDGED.items():
            scored = self.scores[self.scores["score"] == score].dropna(subset="value")
            ranked = scored.sort_values("value", ascending=False, kind="stable")["result"]
            names = [name for name in ranked if measure in values[name]]
            for name in names[1:]:
                pair = pd.DataFrame({key: values[key][measure] for key in (name, names[0])})
                lines += self._contrast(measure, pair.where(pair.notna().all(axis=1), axis=0))
        return lines

    def _contrast(self, measure: str, pair: pd.DataFrame) -> list[str]:
        """Compare a result, in the first column, with the best one on the nuclei of both."""
        lines, nuclei, (name, best) = [], self._first.nuclei, pair.columns
        for sign, verb in ((1, "falls behind"), (-1, "is ahead of")):
            lead = sign * (pair[name] - pair[best])
            for condition in hard_conditions(lead, nuclei, self._first.individuals, below=0)[0][:1]:
                hard, known = condition.holds(nuclei), nuclei[condition.factor].notna()
                there, elsewhere = (
                    " against ".join(as_text(measure, mean) for mean in pair[rows & known].mean())
                    for rows in (hard, ~hard)
                )
                lines.append(
                    f"{MEASURES[measure]}: {name} {verb} {best} where the "
                    f"{FACTORS[condition.factor]} is {condition}, with {there}; elsewhere it has "
                    f"{elsewhere}."
                )
        return lines

    @cached_property
    def notes(self) -> list[str]:
        """The results' notes. Those that all of them share are given once."""
        every = {name: evaluation.notes for name, evaluation in self.evaluations.items()}
        shared = [note for note in self._first.notes if all(note in own for own in every.values())]
        notes = [
            f"{name}: {note}" for name, own in every.items() for note in own if note not in shared
        ]
        if len({"distance" in evaluation.scores for evaluation in self.evaluations.values()}) > 1:
            notes.append("Points match by distance and labels by overlap, which is often harder.")
        return shared + notes

    def to_json(self) -> str:
        """Return each result's own JSON with its `intervals`, the differences and the findings."""
        results = {}
        for name, rows in self.scores.groupby("result", sort=False):
            intervals = {row.score: [row.low, row.high] for row in rows.dropna().itertuples()}
            results[name] = json.loads(self.evaluations[name].to_json()) | {"intervals": intervals}
        parts = {"differences": self.differences, "findings": self.findings, "notes": self.notes}
        return as_json({"results": results} | parts)


def _interval(samples: np.ndarray) -> tuple[float, float]:
    """Return the middle 95% of the resamples in which a score is defined."""
    drawn = samples[1:][~np.isnan(samples[1:])]
    low, high = np.percentile(drawn, [2.5, 97.5]).round(12) if len(drawn) else (np.nan, np.nan)
    return low, high
