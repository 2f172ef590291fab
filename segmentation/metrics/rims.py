"""The rims of the objects in a (z, y, x) label image, and the distances between two of them."""

import numpy as np

from embryosim.agents.support.centroids import is_empty
from embryosim.agents.support.kernels import inlined, kernel


def find_rims(image: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Return the sorted (n, 3) rim voxels of each of the image's sorted `labels`."""
    counts = np.zeros(len(labels), np.int64)
    _gather(image, labels, counts, np.empty((0, 3), np.int32))
    starts, voxels = np.cumsum(counts) - counts, np.empty((counts.sum(), 3), np.int32)
    _gather(image, labels, starts.copy(), voxels)
    return np.split(voxels, starts[1:])


@kernel
def _gather(image: np.ndarray, labels: np.ndarray, places: np.ndarray, voxels: np.ndarray) -> None:
    """Advance a label's place for each voxel of its rim, and note it there if there is room."""
    label, row = 0, 0
    for z in range(image.shape[0]):
        for y in range(image.shape[1]):
            if is_empty(image[z, y]):
                continue
            for x in range(image.shape[2]):
                if image[z, y, x] and _on_rim(image, z, y, x):
                    if image[z, y, x] != label:
                        label = image[z, y, x]
                        row = np.searchsorted(labels, label)
                    place = places[row]
                    if place < len(voxels):
                        voxels[place, 0], voxels[place, 1], voxels[place, 2] = z, y, x
                    places[row] += 1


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
def mean_distance(own: np.ndarray, other: np.ndarray, size: np.ndarray) -> float:
    """Return the mean distance from the voxels of one rim to another rim. `size` is a voxel's.

    Each voxel searches the other rim's lines along x that lie within a growing reach of its own.
    """
    front, top = other[0, 0], other[:, 1].min()
    depth, height = other[-1, 0] - front + 1, other[:, 1].max() - top + 1
    starts = np.zeros(depth * height + 1, np.int64)  # of each line in `other`
    for i in range(len(other)):
        starts[(other[i, 0] - front) * height + other[i, 1] - top + 1] += 1
    starts, total = starts.cumsum(), 0.0
    for n in range(len(own)):
        z, y, x = own[n, 0], own[n, 1], own[n, 2]
        reach, square = 0.0, np.inf
        while True:
            dz, dy = int(reach / size[0]), int(reach / size[1])
            low, high = min(max(y - top - dy, 0), height), min(max(y - top + dy + 1, 0), height)
            for k in range(max(z - front - dz, 0), min(z - front + dz + 1, depth)):
                along_z = ((k + front - z) * size[0]) ** 2
                for i in range(starts[k * height + low], starts[k * height + high]):
                    across = ((other[i, 1] - y) * size[1]) ** 2 + ((other[i, 2] - x) * size[2]) ** 2
                    square = min(square, along_z + across)
            if np.sqrt(square) <= reach:
                break
            reach = min(np.sqrt(square), 2 * reach + 2 * size[1])
        total += np.sqrt(square)
    return total / len(own)
