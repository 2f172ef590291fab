"""Distances between the outlines of two (z, y, x) label images, without a copy of either."""

import numpy as np

from embryosim.agents.support.centroids import is_empty
from embryosim.agents.support.kernels import inlined, kernel


@kernel
def rim_distances(
    own: np.ndarray, other: np.ndarray, labels: np.ndarray, partners: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """Return the mean distance from the rim of each of the sorted `labels` in `own` to the rim of
    its partner in `other`. `size` is a voxel's."""
    sums, counts = np.zeros(len(labels)), np.zeros(len(labels))
    label, row = 0, 0
    for z in range(own.shape[0]):
        for y in range(own.shape[1]):
            line = own[z, y]
            if is_empty(line):
                continue
            for x in range(len(line)):
                if not line[x]:
                    continue
                if line[x] != label:
                    label = line[x]
                    row = min(np.searchsorted(labels, label), len(labels) - 1)
                if labels[row] == label and _on_rim(own, z, y, x):
                    counts[row] += 1
                    if other[z, y, x] != partners[row] or not _on_rim(other, z, y, x):
                        sums[row] += _to_rim(other, partners[row], z, y, x, size)
    return sums / counts


@kernel
def _to_rim(image: np.ndarray, label: int, z: int, y: int, x: int, size: np.ndarray) -> float:
    """Search ever larger balls around a voxel for the rim of `label`."""
    depth, height, width = image.shape
    reach = 1.5 * min(size[1], size[2])
    while True:
        best = limit = reach * reach
        dz, dy, dx = int(reach / size[0]), int(reach / size[1]), int(reach / size[2])
        for k in range(max(z - dz, 0), min(z + dz + 1, depth)):
            for j in range(max(y - dy, 0), min(y + dy + 1, height)):
                across = ((k - z) * size[0]) ** 2 + ((j - y) * size[1]) ** 2
                if across >= best:
                    continue
                for i in range(max(x - dx, 0), min(x + dx + 1, width)):
                    if image[k, j, i] == label:
                        square = across + ((i - x) * size[2]) ** 2
                        if square < best and _on_rim(image, k, j, i):
                            best = square
        if best < limit:
            return np.sqrt(best)
        reach *= 1.7


@inlined
def _on_rim(image: np.ndarray, z: int, y: int, x: int) -> bool:
    depth, height, width = image.shape
    label = image[z, y, x]
    return (
        not (0 < y < height - 1 and 0 < x < width - 1 and (depth == 1 or 0 < z < depth - 1))
        or image[z, y, x - 1] != label
        or image[z, y, x + 1] != label
        or image[z, y - 1, x] != label
        or image[z, y + 1, x] != label
        or (depth > 1 and (image[z - 1, y, x] != label or image[z + 1, y, x] != label))
    )
