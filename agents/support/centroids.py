"""The one pass over label images, which gives each label's size, centroid and spread."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.support.kernels import kernel
from embryosim.agents.table import POSITION


class LabelSums(NamedTuple):
    """Sums over the voxels of each pair of labels, in the order in which the pairs first occur."""

    labels: np.ndarray
    """(n, 2) the label in the first and in the second image. At most one of them is 0."""
    moments: np.ndarray
    """(n, 4, 4) the sums of p pᵀ, where p = (z, y, x, 1) in voxels."""

    @property
    def voxels(self) -> np.ndarray:
        """(n,) the number of voxels of each pair."""
        return self.moments[:, 3, 3].astype(np.int64)

    def centroids(self, side: int = 0) -> dict[str, np.ndarray]:
        """Return the sorted `label`, `voxels` and `z`, `y`, `x` of the objects in one image."""
        held = self.labels[:, side] > 0
        labels, rows = np.unique(self.labels[held, side], return_inverse=True)
        *sums, voxels = (np.bincount(rows, column) for column in self.moments[held, :, 3].T)
        centres = {axis: total / voxels for axis, total in zip(POSITION, sums, strict=True)}
        return {"label": labels, "voxels": voxels.astype(np.int64), **centres}


def centres_and_spreads(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 3) centroids and (n, 3, 3) covariances, in voxels, of `LabelSums.moments`.

    A voxel counts as a cube, whose own variance is 1/12.
    """
    means = moments / moments[:, 3:, 3:]
    centres = means[:, :3, 3]
    return centres, means[:, :3, :3] - centres[:, :, None] * centres[:, None] + np.eye(3) / 12


def label_centroids(labels: ArrayLike) -> pd.DataFrame:
    """Return the `label`, `voxels` and centroid `z`, `y`, `x` of each object, sorted by label.

    `labels` is (y, x) or (z, y, x). Centroids are in voxels, and z is 0 in 2D.
    """
    return pd.DataFrame(label_sums(as_labels(labels, "the image")).centroids())


def label_sums(first: np.ndarray, second: np.ndarray | None = None) -> LabelSums:
    """Sum over each label of `first`, or over each pair of labels that overlap in two images.

    The arrays are (z, y, x) of one shape, with whole labels as `as_labels` returns them, and
    neither is copied.
    """
    labels, sums = _sum_runs(first, first if second is None else second)
    return LabelSums(labels, sums[:, [[0, 1, 2, 3], [1, 4, 5, 6], [2, 5, 7, 8], [3, 6, 8, 9]]])


def as_labels(labels: ArrayLike, name: str) -> np.ndarray:
    """Return 2D or 3D labels as (z, y, x), of one of the few types for which kernels are made."""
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


@kernel
def _sum_runs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    depth, height, width = first.shape
    rows = {(0, 0): 0}
    labels, sums = np.zeros((width + 1, 2), np.int64), np.zeros((width + 1, 10))
    for z in range(depth):
        for y in range(height):
            if is_empty(first[z, y]) and is_empty(second[z, y]):
                continue
            if len(rows) + width > len(sums):
                labels = np.concatenate((labels, np.zeros_like(labels)))
                sums = np.concatenate((sums, np.zeros_like(sums)))
            _add_line(first[z, y], second[z, y], float(z), float(y), rows, labels, sums)
    return labels[1 : len(rows)].copy(), sums[1 : len(rows)].copy()


@kernel
def _add_line(
    first: np.ndarray,
    second: np.ndarray,
    z: float,
    y: float,
    rows: dict,
    labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each run of one pair of labels along x at once, as runs are far fewer than voxels."""
    end = 0
    while end < len(first):
        begin, one, other = end, first[end], second[end]
        while end < len(first) and first[end] == one and second[end] == other:
            end += 1
        if not (one or other):
            continue
        pair = (np.int64(one), np.int64(other))
        row = rows.setdefault(pair, len(rows))
        labels[row, 0], labels[row, 1] = pair
        n, x = float(end - begin), (begin + end - 1) / 2
        xx = x * x + (n * n - 1) / 12
        for place, mean in enumerate((z * z, z * y, z * x, z, y * y, y * x, y, xx, x, 1.0)):
            sums[row, place] += n * mean


@kernel
def is_empty(line: np.ndarray) -> bool:
    """Tell whether a row of voxels is all background."""
    some = False
    for x in range(len(line)):  # without an early exit, the loop is vectorised
        some |= line[x] != 0
    return not some
