"""What a network should answer for a patch, from the patch's labels."""

from typing import NamedTuple

import numpy as np

from embryosim.agents.support.centroids import centres_and_spreads, label_sums
from embryosim.segmentation.learned.inputs import CELL, RADIUS, as_cells
from embryosim.segmentation.learned.network import TRIANGLE

_ENTRIES = np.unique(TRIANGLE, return_index=True)[1]


class Targets(NamedTuple):
    """`foreground` is for all cells. The rest has a row for each cell that lies in a nucleus."""

    foreground: np.ndarray
    """(4, z, y, x): whether each voxel of each cell is labelled."""
    inside: np.ndarray
    """(z, y, x): the cells that have a row."""
    offsets: np.ndarray
    """(n, 3) to the centre of what the patch shows of the nucleus, in typical radii."""
    shapes: np.ndarray
    """(n, 6): the logarithm of the axes of the ellipsoid with the same second moments."""
    inverses: np.ndarray
    """(n, 3, 3): the inverse of those axes."""
    sizes: np.ndarray
    """(n,) the nucleus's size over that of the patch's median one."""


def targets_of(labels: np.ndarray, ndim: int) -> Targets:
    """Return the targets for (z, y, x) labels. A cell belongs to a label that holds half of it."""
    voxels = as_cells(labels)
    ordered = np.sort(voxels, axis=0)
    owners = np.where((ordered[2] == ordered[3]) | (ordered[2] == ordered[1]), ordered[2], 0)
    inside = owners > 0
    sums, radius = label_sums(labels), RADIUS[ndim]
    order = np.argsort(sums.labels[:, 0])
    rows = order[sums.labels[order, 0].searchsorted(owners[inside])]
    centers, spread = centres_and_spreads(sums.moments)
    squares = (ndim + 2) * spread / np.outer(radius, radius)
    squares[:, 0, 0] = squares[:, 0, 0] if ndim == 3 else 1
    values, vectors = np.linalg.eigh(squares)
    shapes, inverses = (
        (vectors * scale[:, None]) @ vectors.transpose(0, 2, 1)
        for scale in (np.log(values) / 2, values**-0.5)
    )
    places = np.argwhere(inside) * CELL + (CELL - 1) / 2
    columns = (
        (centers[rows] - places) / radius,
        shapes.reshape(-1, 9)[:, _ENTRIES][rows],
        inverses[rows],
        sums.voxels[rows] / (np.median(sums.voxels) if len(rows) else 1),
    )
    return Targets(voxels > 0, inside, *(column.astype(np.float32) for column in columns))
