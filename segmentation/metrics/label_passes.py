"""The two passes over a pair of (z, y, x) label images. Neither makes a copy of them."""

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel


@kernel
def overlap_sums(truth: np.ndarray, result: np.ndarray) -> np.ndarray:
    """Return a row for each pair of labels that share voxels, but for that of the backgrounds:
    the two labels, the number of voxels, and the sums of their z, y and x."""
    depth, height, width = truth.shape
    places = {(0, 0): 0}
    sums = np.zeros((width + 1, 6), np.int64)
    for z in range(depth):
        for y in range(height):
            true, found = truth[z, y], result[z, y]
            if _is_empty(true) and _is_empty(found):
                continue
            if len(places) + width > len(sums):
                sums = np.concatenate((sums, np.zeros_like(sums)))
            _add_runs(true, found, z, y, places, sums)
    return sums[1 : len(places)].copy()


@kernel
def _add_runs(
    true: np.ndarray, found: np.ndarray, z: int, y: int, places: dict, sums: np.ndarray
) -> None:
    x = 0
    while x < len(true):
        start, first, second = x, true[x], found[x]
        while x < len(true) and true[x] == first and found[x] == second:
            x += 1
        if first or second:
            pair, length = (np.int64(first), np.int64(second)), x - start
            row = places.setdefault(pair, len(places))
            sums[row, 0], sums[row, 1] = pair
            sums[row, 2] += length
            sums[row, 3] += length * z
            sums[row, 4] += length * y
            sums[row, 5] += length * (start + x - 1) // 2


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
            if _is_empty(line):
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


@kernel
def _is_empty(line: np.ndarray) -> bool:
    some = False
    for x in range(len(line)):  # without an early exit, the loop is vectorised
        some |= line[x] != 0
    return not some
