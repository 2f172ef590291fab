"""Name the conditions under which a result is worst, and tell them from those that go with them.

Bright nuclei may fare badly only because nuclei in mitosis are bright. So a factor is named only if
it still explains a third as much among nuclei that are alike in the other factors that are named.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from embryosim.experiments.evaluation.breakdown import FACTORS, quantile_edges
from embryosim.experiments.evaluation.matching import JUDGED_LINKS

MEASURES = {
    "recall": "Nuclei matched",
    "noticed": "Nuclei found in any shape",
    "iou": "Mean IoU",
    "clean": "Nuclei with no false object beside them",
    "link_recall": "Links right",
    "division_recall": "Divisions found",
}
NO_FINDING = "The errors are too few, or too evenly spread, to blame any factor with confidence."
_CYCLE = ("phase", "mitosis")
_THRESHOLDS, _STRATA, _MOST = 100, 12, 3
_PHASE_ENDS = np.array([0, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5])
_LEAST_GAP, _STANDARD_ERRORS, _FEWEST_NUCLEI, _LEAST_REMAINING = 0.01, 4, 5, 1 / 3


def judged_values(nuclei: pd.DataFrame) -> pd.DataFrame:
    """Return each nucleus's part in the `MEASURES`: 1 is best, and NaN where it has no say."""
    outcome = nuclei["outcome"]
    values = pd.DataFrame({"recall": outcome == "matched"}, dtype=float)
    if "iou" in nuclei:
        if (outcome == "misshapen").sum() > (outcome == "missed").sum() > 0:
            values["noticed"] = 1.0 * (outcome != "missed")
        values["iou"] = nuclei["iou"].where(outcome != "missed")
    values["clean"] = 1.0 * (nuclei["false_beside"] == 0)
    if "link" in nuclei:
        link, division = nuclei["link"], nuclei["division"]
        values["link_recall"] = (1.0 * (link == "right")).where(link.isin(JUDGED_LINKS))
        values["division_recall"] = (1.0 * (division == "found")).where(division != "none")
    return values.where(outcome != "border", axis=0)


@dataclass(frozen=True)
class Condition:
    """A factor's values below `low` and from `high` up or, if not `outside`, those between."""

    factor: str
    low: float
    high: float
    outside: bool

    def holds(self, nuclei: pd.DataFrame) -> np.ndarray:
        values = nuclei[self.factor].to_numpy(float)
        return ((values < self.low) | (values >= self.high)) == self.outside

    def parts(self, nuclei: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Tell the nuclei for which it holds, and the others whose factor is known."""
        holds, known = self.holds(nuclei), nuclei[self.factor].notna().to_numpy()
        return holds & known, ~holds & known

    def __str__(self) -> str:
        limits = {"below": self.low, "at least": self.high}
        ends = " or ".join(f"{word} {x:g}" for word, x in limits.items() if np.isfinite(x))
        values = ends if self.outside else f"{self.low:g} to {self.high:g}"
        return f"the {FACTORS[self.factor]} is {values}"


def findings(nuclei: pd.DataFrame, individuals: np.ndarray) -> list[str]:
    """Say for each measure where it falls, in a sentence for each factor that matters."""
    lines = []
    for measure, values in judged_values(nuclei).items():
        causes, companions = _hard_conditions(values, nuclei, individuals)
        for condition in causes:
            there, rest = (_as_text(measure, values[r].mean()) for r in condition.parts(nuclei))
            lines.append(
                f"{MEASURES[measure]}: {there} where {condition}, against {rest} elsewhere."
            )
        if companions:
            names = " and of ".join(FACTORS[factor].partition(" (")[0] for factor in companions)
            these = "These factors explain" if len(causes) > 1 else "This explains"
            lines[-1] += f" {these} most of the apparent effect of {names}."
    return lines


def contrasts(
    measure: str, pair: pd.DataFrame, nuclei: pd.DataFrame, individuals: np.ndarray
) -> list[str]:
    """Compare the values of a result, in the first column, with those of the best one."""
    lines, (name, best), pair = [], pair.columns, pair.where(pair.notna().all(axis=1), axis=0)
    for sign, verb in ((1, "falls furthest behind"), (-1, "is ahead of")):
        lead = sign * (pair[name] - pair[best])
        for condition in _hard_conditions(lead, nuclei, individuals, below=0)[0][:1]:
            there, elsewhere = (
                " against ".join(_as_text(measure, mean) for mean in pair[rows].mean())
                for rows in condition.parts(nuclei)
            )
            lines.append(
                f"{MEASURES[measure]}: {name} {verb} {best} where {condition}, with {there}; "
                f"elsewhere it has {elsewhere}."
            )
    return lines


def _as_text(measure: str, mean: float) -> str:
    return f"{mean:.2f}" if measure == "iou" else f"{mean:.1%}"


def _hard_conditions(
    values: pd.Series, nuclei: pd.DataFrame, individuals: np.ndarray, below: float = np.inf
) -> tuple[list[Condition], list[str]]:
    """Return the conditions under which `values` are clearly lower, the foremost first, and the
    factors that only seem to matter, as they go with these. The values must be clearly `below`
    that there, too."""
    rows = values.notna().to_numpy()
    table, y = nuclei.filter(FACTORS)[rows], values.to_numpy(float)[rows]
    individuals = pd.factorize(individuals[rows])[0]
    conditions = {}
    for factor, x in table.items():
        if condition := _worst_part(factor, x.to_numpy(float), y):
            there = y[condition.parts(table)[0]]
            if there.mean() + _STANDARD_ERRORS * there.std() / np.sqrt(len(there)) < below:
                conditions[factor] = condition
    levels = {factor: _levels(condition, table) for factor, condition in conditions.items()}

    def explained(factor: str, given: list[str]) -> float:
        known, strata = table[factor].notna().to_numpy(), np.zeros(len(y), np.int64)
        for other in given:
            strata = strata * (levels[other].max() + 1) + levels[other]
        hard = conditions[factor].holds(table)
        return _explained(y[known], hard[known], strata[known], individuals[known])

    def lasts(factor: str, given: list[str]) -> bool:
        return explained(factor, given) >= _LEAST_REMAINING * alone[factor]

    alone = {factor: found for factor in conditions if (found := explained(factor, []))}
    chosen, left = list[str](), list(alone)
    while left and len(chosen) < _MOST:
        # The next is the one of which most remains, whichever rival is held fixed as well.
        remains = {
            factor: min(explained(factor, [*chosen, *{rival} - {factor}]) for rival in left)
            for factor in left
        }
        # A division makes nuclei bright, small and fast, so these must not explain it away.
        strong = [
            f for f in left if remains[f] and alone[f] >= _LEAST_REMAINING * max(alone.values())
        ]
        rivals = [factor for factor in strong if factor in _CYCLE] or left
        chosen.append(max(rivals, key=lambda factor: (remains[factor], alone[factor])))
        left = [factor for factor in left if factor not in chosen and lasts(factor, chosen)]
    for factor in chosen[:0:-1]:  # a later one may explain an earlier one
        if not lasts(factor, [other for other in chosen if other != factor]):
            chosen.remove(factor)
    chosen.sort(key=lambda factor: (factor not in _CYCLE, -alone[factor]))
    return [conditions[factor] for factor in chosen], [f for f in alone if f not in chosen + left]


def _worst_part(factor: str, x: np.ndarray, y: np.ndarray) -> Condition | None:
    """Split at the threshold that explains most. The phase is a circle, so it may have two."""
    order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]
    if len(order) < 2 * _FEWEST_NUCLEI:
        return None
    x, sums = x[order], np.r_[0, np.cumsum(y[order] - y[order].mean())]
    cuts = [(edge, np.inf) for edge in quantile_edges(x, _THRESHOLDS)[1:-1]]
    if factor == "phase":
        ends = product([-np.inf, *_PHASE_ENDS[1:]], [np.inf, *(1 - _PHASE_ENDS[1:-1]).round(2)])
        cuts = [*ends, *(cut for cut in cuts if 0.1 < cut[0] < 0.9)]
    starts, stops = x.searchsorted(np.reshape(cuts, (-1, 2))).T
    counts, excess = stops - starts, sums[stops] - sums[starts]
    usable = np.minimum(counts, len(x) - counts) >= _FEWEST_NUCLEI
    if not usable.any():
        return None
    best = np.argmax(np.where(usable, excess**2 / np.maximum(counts * (len(x) - counts), 1), -1))
    (low, high), outside = cuts[best], bool(excess[best] > 0)
    if not outside and np.isinf([low, high]).any():  # the rest of one end is the other end
        (low, high), outside = (-np.inf, low) if np.isinf(high) else (high, np.inf), True
    return Condition(factor, low, high, outside)


def _levels(condition: Condition, table: pd.DataFrame) -> np.ndarray:
    """Number the nuclei that are alike in a factor. The hard part has bins of its own."""
    hard, values = condition.holds(table), table[condition.factor]
    if condition.factor == "phase":  # all that happens is near its ends
        from_end = np.minimum(values, 1 - values).fillna(1)
        return 4 * _PHASE_ENDS.searchsorted(from_end) + 2 * (values > 0.5).to_numpy() + hard
    ranks = values.groupby(hard).rank(method="min", pct=True).fillna(-1).to_numpy()
    return pd.factorize(2 * np.ceil(ranks * _STRATA / 2) + hard)[0]


def _explained(
    y: np.ndarray, hard: np.ndarray, strata: np.ndarray, individuals: np.ndarray
) -> float:
    """Return the sum of squares of `y` that `hard` explains within strata, or 0 if chance could.

    As a nucleus's errors repeat from frame to frame, the standard error is the larger of the plain
    one and that over individuals, both for the case that there is no gap.
    """
    strata = pd.factorize(strata)[0]
    counts = np.bincount(strata)
    y, x = (v - (np.bincount(strata, v) / counts)[strata] for v in (y, hard.astype(float)))
    if (spread := x @ x) < 1:
        return 0
    slope = x @ y / spread
    clustered = np.square(np.bincount(individuals, x * y)).sum() / spread**2
    error = np.sqrt(max(clustered, y @ y / max(len(y) - len(counts), 1) / spread))
    clear = -slope > max(_STANDARD_ERRORS * error, _LEAST_GAP)
    return slope**2 * spread * clear
