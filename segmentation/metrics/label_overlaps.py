"""Which objects of two label images overlap, and what became of each true one.

Two objects match when their intersection over union (IoU) is above 0.5, so each has at most one
partner. Label 0 is the background, and label values need not be consecutive.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embryosim.agents.table import POSITION
from embryosim.segmentation.metrics.label_passes import overlap_sums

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
    """Compare two arrays of one shape from `as_labels`. Centroids are in voxels."""
    sums = overlap_sums(truth, result)
    true, found = _objects(sums, 0), _objects(sums, 1)
    both = sums[(sums[:, 0] > 0) & (sums[:, 1] > 0)]
    a, b = true["label"].searchsorted(both[:, 0]), found["label"].searchsorted(both[:, 1])
    shared = both[:, 2]
    iou = shared / (true["voxels"][a] + found["voxels"][b] - shared)
    return Overlaps(true, found, {"true": a, "found": b, "voxels": shared, "iou": iou})


def _objects(sums: np.ndarray, side: int) -> dict[str, np.ndarray]:
    sums = sums[sums[:, side] > 0]
    labels, rows = np.unique(sums[:, side], return_inverse=True)
    voxels, *moments = (np.bincount(rows, column) for column in sums[:, 2:].T)
    centroids = {axis: moment / voxels for axis, moment in zip(POSITION, moments, strict=True)}
    return {"label": labels, "voxels": voxels.astype(np.int64), **centroids}


def as_labels(labels: ArrayLike, name: str) -> np.ndarray:
    """Return 2D or 3D labels as (z, y, x), of one of the few types that the kernels take."""
    array = np.asarray(labels)
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(f"{name} has the shape {array.shape}, not 2D or 3D labels")
    array, kind = array.reshape(-1, *array.shape[-2:]), array.dtype.kind
    if kind not in "buif" or (kind == "f" and not all(map(_is_whole, array))):
        raise ValueError(f"{name} holds labels that are not whole numbers")
    if kind in "if" and array.min() < 0:
        raise ValueError(f"{name} holds negative labels")
    size = 8 if kind == "f" else array.dtype.itemsize
    if size == 8 and int(array.max()) >= 2**63:
        raise ValueError(f"{name} holds labels of 2^63 or more")
    dtype = {4: np.uint32, 8: np.int64}.get(size, np.uint16)
    return np.require(array.view(dtype) if array.dtype == np.int32 else array, dtype, ["C", "W"])


def _is_whole(plane: np.ndarray) -> bool:
    return bool((np.isfinite(plane) & (plane == np.trunc(plane))).all())
