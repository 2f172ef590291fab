"""Choose the worst errors of each kind, and the views that show them."""

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.assessment import Assessment
from embryosim.experiments.evaluation.matching import ERRORS
from embryosim.experiments.evaluation.pages.views import Grid, View, draw
from embryosim.experiments.evaluation.points import nearest_distances
from embryosim.experiments.reports.page import Picture

_RADII, _MOST, _MOST_LINKS, _POOR_IOU = 3.0, 4, 2, 0.9
_FACTS = {
    "iou": "IoU {:.2f}",
    "depth": "depth {:.0f} µm",
    "snr": "SNR {:.1f}",
    "phase": "phase {:.2f}",
}
_LINK_FACTS = {"speed": "{:.1f} µm a frame", "crowding": "{:.0f} neighbours"}
Case = tuple[str, Grid]


def worst_cases(assessment: Assessment) -> dict[str, list[Picture]]:
    """Return a few pictures of each kind of error that occurs, each of another nucleus."""
    cases = _Cases(assessment).all()
    drawn = iter(draw(assessment, [grid for chosen in cases.values() for _, grid in chosen]))
    return {
        kind: [Picture(next(drawn), caption) for caption, _ in chosen]
        for kind, chosen in cases.items()
        if chosen
    }


class _Cases:
    def __init__(self, assessment: Assessment) -> None:
        self.assessment, self.nuclei = assessment, assessment.nuclei
        self.matching = matching = assessment.matching
        self.true, self.found = matching.true, matching.found
        self.ours, self.theirs = self.true[POSITION].to_numpy(), self.found[POSITION].to_numpy()
        flat = not self.ours[:, 0].any() and not self.theirs[:, 0].any()
        self.planes = ["xy"] if flat else ["xy", "xz", "yz"]
        self.radii = np.ones(len(self.true))
        if "radius" in self.true and ("iou" in self.true or not assessment.truth.outlines):
            self.radii = self.true["radius"].to_numpy()
        elif (nearest := pd.Series(nearest_distances(self.true)).dropna().median()) > 0:
            self.radii *= nearest / 2

    def all(self) -> dict[str, list[Case]]:
        nuclei, false = self.nuclei, self.assessment.false_objects
        size = self.true.get("voxels", 0) * nuclei.get("snr", 1)
        ranked = nuclei.assign(size=size, iou=nuclei.get("iou", 1))
        ranked = ranked.sort_values(["iou", "size"], ascending=[True, False])
        outcome = ranked["outcome"]
        again = ranked.duplicated(["t", "result_label", "outcome"]) & (outcome == "merged")
        kinds = {kind: (outcome == kind) & ~again for kind in ERRORS}
        kinds["poor outline"] = (outcome == "matched") & (ranked["iou"] < _POOR_IOU)
        cases = {
            kind: [self._nucleus(row) for row in self._distinct(ranked[chosen])[:_MOST]]
            for kind, chosen in kinds.items()
        }
        false = false.sort_values("radius", ascending=False) if "radius" in false else false
        cases["false"] = [self._false(row) for row in false.index[:_MOST]]
        if self.matching.tracked:
            ranked = nuclei.sort_values("speed", ascending=False)
            for kind in ("wrong", "missing"):
                rows = self._distinct(ranked[ranked["link"] == kind])[:_MOST_LINKS]
                cases[f"{kind} link"] = [self._story(row, self.true["t"][row]) for row in rows]
            rows = self._distinct(ranked[ranked["division"] == "missed"])[:_MOST_LINKS]
            cases["missed division"] = [self._story(row, self.true["t"][row] + 1) for row in rows]
        return cases

    def _distinct(self, ranked: pd.DataFrame) -> pd.Index:
        """Keep each nucleus once, and put last those that the field's edge cuts."""
        if "edge" in ranked:
            cut = ranked["edge"] < self.radii[ranked.index]
            ranked = ranked.loc[cut.sort_values(kind="stable").index]
        return ranked.drop_duplicates("label" if "before" in self.true else ["t", "label"]).index

    def _caption(self, row: int, facts: dict[str, str]) -> str:
        nucleus, name = self.nuclei.loc[row], self.assessment.frames["name"][self.true["t"][row]]
        known = nucleus.filter(facts).dropna()
        texts = [facts[fact].format(value) for fact, value in known.items()]
        return ", ".join([f"{name}: label {nucleus['label']}", *texts])

    def _slices(self, t: int, centre: np.ndarray, radius: float) -> Grid:
        return [[View(t, plane, centre, _RADII * radius, title=plane) for plane in self.planes]]

    def _nucleus(self, row: int) -> Case:
        grid = self._slices(self.true["t"][row], self.ours[row], self.radii[row])
        return self._caption(row, _FACTS), grid

    def _false(self, row: int) -> Case:
        t, usual = self.found["t"][row], np.median(self.radii) if len(self.radii) else 1
        radius = max(usual, self.found["radius"][row] / 2 if "radius" in self.found else 0)
        caption = f"{self.assessment.frames['name'][t]}: object {self.found['label'][row]}"
        return caption, self._slices(t, self.theirs[row], radius)

    def _story(self, row: int, after: int) -> Case:
        """Show one place in the two frames before `after` and the two from it on, and mark whom
        the truth and the result take for the ancestors and descendants of the object in `row`."""
        times = [t for t in range(after - 2, after + 2) if 0 <= t < len(self.matching.frames)]
        ours = _relatives(self.true, row, times)
        theirs = _relatives(self.found, self.matching.cover[row], times)
        marks = [(self.ours[ours[t]], self.theirs[theirs[t]]) for t in times]
        every = np.vstack([positions for pair in marks for positions in pair])
        middle, reach = (every.min(axis=0) + every.max(axis=0)) / 2, np.ptp(every, axis=0) / 2
        half = reach.max() + 2 * self.radii[row]
        return self._caption(row, _LINK_FACTS), [
            [
                View(t, plane, middle, half, depth, *pair, f"frame {number}, {plane}")
                for t, number, pair in zip(times, self.matching.frames[times], marks, strict=True)
            ]
            for plane, depth in zip(self.planes[:2], reach, strict=False)
        ]


def _relatives(objects: pd.DataFrame, row: int, times: list[int]) -> dict[int, np.ndarray]:
    """Return the rows, in each of these frames, of an object, its ancestors and descendants."""
    t, before = objects["t"].to_numpy(), objects["before"].to_numpy()
    earlier = later = rows = np.array([row] if row >= 0 else [], int)
    for _ in range(2):
        earlier = before[earlier][before[earlier] >= 0]
        later = np.flatnonzero(np.isin(before, later))
        rows = np.r_[rows, earlier, later]
    return {time: rows[t[rows] == time] for time in times}
