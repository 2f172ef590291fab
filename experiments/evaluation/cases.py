"""Pictures of the worst errors."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from skimage.segmentation import find_boundaries

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.breakdown import ERRORS
from embryosim.experiments.evaluation.frames import Frame
from embryosim.experiments.evaluation.points import nearest_distances
from embryosim.experiments.reports.page import Picture
from embryosim.renderers.plots.overlays import grey

if TYPE_CHECKING:
    from embryosim.experiments.evaluation.evaluating import Evaluation

TRUE, FOUND, BOTH, MARK = (40, 220, 120), (255, 70, 220), (90, 150, 255), (255, 210, 40)
_SIDE, _RADII, _MOST = 210, 3.5, 4
_FACTS = {"iou": "IoU {:.2f}", "depth": "depth {:.0f} µm", "snr": "SNR {:.1f}"}
_LINK_FACTS = {"speed": "{:.1f} µm a frame", "crowding": "{:.0f} neighbours"}


class _Panel(NamedTuple):
    """A slice through `centre`, which reaches `half` µm to each side."""

    t: int
    centre: np.ndarray
    half: float
    true: np.ndarray = np.empty((0, 3))
    """Positions to mark."""
    found: np.ndarray = np.empty((0, 3))


def worst_cases(evaluation: "Evaluation") -> dict[str, list[Picture]]:
    """Return a few pictures of each kind of error that occurs, each of another nucleus."""
    cases = _Cases(evaluation).all()
    panels = [panel for kind in cases.values() for _, pair in kind for panel in pair]
    drawn: dict[int, np.ndarray] = {}
    for t in sorted({panel.t for panel in panels}):
        now = [panel for panel in panels if panel.t == t]
        drawn |= dict(zip(map(id, now), _draw_frame(evaluation, t, now), strict=True))
    gap = ((0, 0), (0, 3), (0, 0))
    return {
        kind: [
            Picture(np.hstack([np.pad(drawn[id(p)], gap, constant_values=255) for p in pair]), text)
            for text, pair in chosen
        ]
        for kind, chosen in cases.items()
        if chosen
    }


class _Cases:
    def __init__(self, evaluation: "Evaluation") -> None:
        self.evaluation, self.nuclei = evaluation, evaluation.nuclei
        self.true, self.found = evaluation.matching.true, evaluation.matching.found
        self.ours, self.theirs = self.true[POSITION].to_numpy(), self.found[POSITION].to_numpy()
        self.cover = evaluation.matching.cover
        self.radii = np.ones(len(self.true))
        if "radius" in self.true and (evaluation.matching.masks or not evaluation.truth.outlines):
            self.radii = self.true["radius"].to_numpy()
        elif (nearest := pd.Series(nearest_distances(self.true)).dropna().median()) > 0:
            self.radii *= nearest / 2

    def all(self) -> dict[str, list[tuple[str, list[_Panel]]]]:
        nuclei, false = self.nuclei, self.evaluation.false_objects
        size = self.true.get("voxels", 0) * nuclei.get("snr", 1)
        ranked = nuclei.assign(size=size, iou=nuclei.get("iou", 0))
        ranked = ranked.sort_values(["iou", "size"], ascending=[True, False])
        again = ranked.duplicated(["t", "result_label", "outcome"])
        ranked = ranked[~again | (ranked["outcome"] != "merged")]
        cases = {
            kind: [self._nucleus(row) for row in self._first(ranked[ranked["outcome"] == kind])]
            for kind in ERRORS
        }
        false = false.sort_values("radius", ascending=False) if "radius" in false else false
        cases["false"] = [self._false(row) for row in false.index[:_MOST]]
        if "link" in nuclei:
            ranked = nuclei.sort_values("speed", ascending=False)
            for kind in ("wrong", "missing"):
                rows = self._first(ranked[ranked["link"] == kind])
                cases[f"{kind} link"] = [self._link(row) for row in rows]
            rows = self._first(ranked[ranked["division"] == "missed"])
            cases["missed division"] = [self._division(row) for row in rows]
        return cases

    def _first(self, ranked: pd.DataFrame) -> pd.Index:
        """Take the first few, with those that the field's edge cuts as a last resort."""
        if "edge" in ranked:
            cut = ranked["edge"] < self.radii[ranked.index]
            ranked = ranked.loc[cut.sort_values(kind="stable").index]
        key = "label" if "before" in self.true else ["t", "label"]
        return ranked.drop_duplicates(key).index[:_MOST]

    def _caption(self, row: int, facts: dict[str, str]) -> str:
        nucleus, labels = self.nuclei.loc[row], self.evaluation.truth.labels
        frame = labels[nucleus["t"]].name if labels else f"frame {nucleus['t']}"
        known = [text.format(nucleus[name]) for name, text in facts.items() if name in nucleus]
        return ", ".join([f"{frame}: label {nucleus['label']}", *known])

    def _nucleus(self, row: int) -> tuple[str, list[_Panel]]:
        panel = _Panel(self.true["t"][row], self.ours[row], _RADII * self.radii[row])
        return self._caption(row, _FACTS), [panel]

    def _false(self, row: int) -> tuple[str, list[_Panel]]:
        t, at = self.found["t"][row], self.theirs[row]
        usual = np.median(self.radii) if len(self.radii) else 1
        radius = max(usual, self.found["radius"][row] / 2 if "radius" in self.found else 0)
        caption = f"frame {t}: result {self.found['label'][row]}"
        return caption, [_Panel(t, at, _RADII * radius)]

    def _link(self, row: int) -> tuple[str, list[_Panel]]:
        chosen = self.found["before"][self.cover[row]]
        earlier = [self.true["before"][row]], [chosen] if chosen >= 0 else []
        return self._caption(row, _LINK_FACTS), self._step(earlier, ([row], [self.cover[row]]))

    def _division(self, row: int) -> tuple[str, list[_Panel]]:
        mother = [self.cover[row]] if self.cover[row] >= 0 else []
        daughters = np.flatnonzero(self.true["before"] == row).tolist()
        chosen = np.flatnonzero(self.found["before"].isin(mother)).tolist()
        return self._caption(row, _LINK_FACTS), self._step(([row], mother), (daughters, chosen))

    def _step(self, *ends: tuple[list[int], list[int]]) -> list[_Panel]:
        """Show the same place before and after. Each end is its true rows and its found rows."""
        marks = [(self.ours[true], self.theirs[found]) for true, found in ends]
        every = np.vstack([positions for pair in marks for positions in pair])
        middle = (every.min(axis=0) + every.max(axis=0)) / 2
        half = np.ptp(every[:, 1:], axis=0).max() / 2 + _RADII * self.radii[ends[0][0][0]]
        return [
            _Panel(self.true["t"][rows[0]], np.r_[true[0, 0], middle[1:]], half, true, found)
            for (rows, _), (true, found) in zip(ends, marks, strict=True)
        ]


def _draw_frame(evaluation: "Evaluation", t: int, panels: list[_Panel]) -> list[np.ndarray]:
    matching, truth = evaluation.matching, evaluation.truth
    spacing = np.ones(3) if matching.spacings is None else matching.spacings[t]
    pictures = [np.full((_SIDE, _SIDE, 3), 24, np.uint8) for _ in panels]
    if 0 <= t < len(truth.images):
        pictures = [np.dstack([grey(cut)] * 3) for cut in _cuts(truth.images[t], panels, spacing)]
    sides = (truth, matching.true, TRUE), (evaluation.result, matching.found, FOUND)
    for source, _, colour in sides:
        for i, cut in enumerate(_cuts(source.labels[t], panels, spacing) if source.labels else ()):
            rim = find_boundaries(cut)
            agreed = rim & (pictures[i] == TRUE).all(axis=2)
            pictures[i][rim], pictures[i][agreed] = colour, BOTH
    for i, panel in enumerate(panels):
        picture = Image.fromarray(pictures[i])
        pen = ImageDraw.Draw(picture)
        for source, objects, colour in sides:
            positions = objects.loc[objects["t"] == t, POSITION].to_numpy()
            near = (abs(positions - panel.centre) < panel.half * np.array([0.35, 1, 1])).all(axis=1)
            for y, x in () if source.labels else _pixels(positions[near], panel):
                size = 5 if colour == TRUE else 3
                pen.ellipse((x - size, y - size, x + size, y + size), outline=colour, width=2)
        for y, x in _pixels(panel.true, panel):
            pen.ellipse((x - 8, y - 8, x + 8, y + 8), outline=MARK, width=2)
        for y, x in _pixels(panel.found, panel):
            pen.line((x - 5, y - 5, x + 5, y + 5), MARK, 2)
            pen.line((x - 5, y + 5, x + 5, y - 5), MARK, 2)
        pictures[i] = np.asarray(picture)
    return pictures


def _pixels(positions: np.ndarray, panel: _Panel) -> np.ndarray:
    return ((positions - panel.centre)[:, 1:] / panel.half + 1) * _SIDE / 2


def _cuts(frame: Frame, panels: list[_Panel], spacing: np.ndarray) -> list[np.ndarray]:
    """Return each panel's part of a frame, enlarged. Beyond the frame lies its lowest value."""
    array, cuts = frame.open()[0], []
    offsets = (np.arange(_SIDE) + 0.5) / _SIDE * 2 - 1
    for panel in panels:
        z = int(np.clip(round(panel.centre[0] / spacing[0]), 0, len(array) - 1))
        plane = np.asarray(array[z] if np.ndim(array) == 3 else array)
        y, x = (np.rint((panel.centre[i] + offsets * panel.half) / spacing[i]) for i in (1, 2))
        rows, columns = y.clip(0, plane.shape[0] - 1), x.clip(0, plane.shape[1] - 1)
        cut = plane[np.ix_(rows.astype(int), columns.astype(int))]
        cut[(y != rows)[:, None] | (x != columns)] = plane.min()
        cuts.append(cut)
    return cuts
