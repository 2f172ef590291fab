"""Which objects of two label images overlap, and what became of each true one.

Two objects match when their intersection over union (IoU) is above 0.5, so each has at most one
partner. Label 0 is the background, and label values need not be consecutive.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from embryosim.agents.support.centroids import label_sums

MATCHING_IOU = 0.5
TOUCHING_IOU = 0.1
"""Below this, an object stands for no nucleus in any shape."""


@dataclass(frozen=True)
class Overlaps:
    """Three tables, each a dictionary of columns or a DataFrame. A `side` is `true` or `found`."""

    true: Any
    """Each object's `label`, `voxels` and centroid."""
    found: Any
    pairs: Any
    """The rows of a `true` and a `found` object that overlap, their shared `voxels` and `iou`."""

    def held(self, side: str) -> np.ndarray:
        """Tell the pairs that share more than half of that side's object."""
        return 2 * np.asarray(self.pairs["voxels"]) > self._sizes(side)[self._rows(side)]

    def cover(self) -> np.ndarray:
        """Return the Challenge's matching: the found row that holds each true object, or -1."""
        rows, held = np.full(len(self._sizes("true")), -1), self.held("true")
        rows[self._rows("true")[held]] = self._rows("found")[held]
        return rows

    def best_iou(self, side: str) -> np.ndarray:
        """Return the highest IoU of each of that side's objects."""
        best = np.zeros(len(self._sizes(side)))
        np.maximum.at(best, self._rows(side), np.asarray(self.pairs["iou"]))
        return best

    def outcomes(self) -> np.ndarray:
        """Say what became of each true object.

        It is `matched`; `merged` (one found object holds most of it and of another); `split` (two
        found objects lie mostly in it); `misshapen` (any other overlap of a tenth or more); or
        `missed`.
        """
        iou, cover = self.best_iou("true"), self.cover()
        outcomes = {
            "matched": iou > MATCHING_IOU,
            "merged": (cover >= 0) & (np.bincount(cover + 1)[cover + 1] > 1),
            "split": np.bincount(self._rows("true")[self.held("found")], minlength=len(iou)) > 1,
            "misshapen": iou >= TOUCHING_IOU,
        }
        return np.select(list(outcomes.values()), list(outcomes), "missed")

    def _sizes(self, side: str) -> np.ndarray:
        return np.asarray(getattr(self, side)["voxels"])

    def _rows(self, side: str) -> np.ndarray:
        return np.asarray(self.pairs[side])


def find_overlaps(truth: np.ndarray, result: np.ndarray) -> Overlaps:
    """Compare two label images of one shape. Centroids are in voxels."""
    sums = label_sums(truth, result)
    true, found = sums.centroids(0), sums.centroids(1)
    both = sums.labels.all(axis=1)
    a, b = (
        side["label"].searchsorted(sums.labels[both, i]) for i, side in enumerate((true, found))
    )
    shared = sums.voxels[both]
    iou = shared / (true["voxels"][a] + found["voxels"][b] - shared)
    return Overlaps(true, found, {"true": a, "found": b, "voxels": shared, "iou": iou})
