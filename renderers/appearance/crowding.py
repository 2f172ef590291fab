"""How closely neighbours press on each nucleus, and what that does to its looks.

Real nuclei with close neighbours are smaller, flatter towards them and brighter than the others.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from embryosim.agents.table import POSITION
from embryosim.renderers.appearance.stages import flattening

_NEIGHBOURS = 6
_REACH = 0.8
"""In the frame's median distance to the nearest neighbour."""


def pressures(table: pd.DataFrame) -> np.ndarray:
    """Return each row's (3, 3) sum of u uᵀ exp(−d² / reach²) over neighbours d away along u,
    less the mean of its frame."""
    positions, sums = table[POSITION].to_numpy(float), np.zeros((len(table), 3, 3), np.float32)
    for rows in table.groupby("t").indices.values():
        if len(points := positions[rows]) > 1:
            ranks = np.arange(min(_NEIGHBOURS, len(rows) - 1)) + 2
            distances, near = KDTree(points, balanced_tree=False).query(points, ranks)
            distances += 1e-9
            weights = np.exp(-np.square(distances / (_REACH * np.median(distances[:, 0]))))
            directions = (points[near] - points[:, None]) / distances[..., None]
            own = (directions * weights[..., None]).mT @ directions
            sums[rows] = own - own.mean(axis=0)
    return sums


def pressed(
    pressure: np.ndarray, yielding: np.ndarray, *, planar: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the logarithms of each nucleus's stretch and brightness. `yielding` is what a unit of
    `pressure` does to those of size, flattening and brightness."""
    total, (size, flat, light) = np.trace(pressure, axis1=1, axis2=2), yielding
    stretch = size * total[:, None, None] * np.eye(3) + flat * flattening(pressure, planar=planar)
    return stretch, light * total
