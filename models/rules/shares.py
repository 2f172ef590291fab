"""Shares: the real nuclei that each simulated one stands for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree as CoarseTree
from sklearn.neighbors import KDTree

from embryosim.agents.support.kernels import kernel
from embryosim.models.guidance.reference import RealFrame
from embryosim.models.rules.neighbours import quick_tree, spatial_order

ROUNDS = 10
WIDTH = 0.2  # of the spacing: the distance at which a claim falls to a quarter
SHARES_IN_REACH, FEWEST, MOST = 4, 6, 400  # how many real nuclei each nucleus looks at


@dataclass(frozen=True)
class Surroundings:
    """The real nuclei around each simulated one, from one scikit-learn query."""

    real: RealFrame
    positions: np.ndarray
    """(n, 3) the simulated nuclei."""
    neighbours: int
    """K of Eq. 3."""
    spacing: float
    """Distance between simulated nuclei if they were spread like the real ones, in µm."""

    @cached_property
    def tree(self) -> KDTree:
        """The search tree of the real nuclei."""
        return KDTree(self.real.positions, leaf_size=30)

    @cached_property
    def simulated_tree(self) -> CoarseTree:
        """The search tree of the simulated nuclei."""
        return quick_tree(self.positions)

    @cached_property
    def nearest(self) -> np.ndarray:
        """(n, k) rows of the nearest real nuclei, nearest first; k is `neighbours` or more."""
        ranks, _, nearest = self._query
        return nearest.take(ranks, axis=0)

    @property
    def offsets(self) -> np.ndarray:
        """(n, 3) from each nucleus to the centre of its share, in µm."""
        return self._shares[0]

    @property
    def loads(self) -> np.ndarray:
        """(n,) how crowded each nucleus's share will be in the next frame; 1 is typical."""
        return self._shares[1]

    @cached_property
    def _query(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each nucleus's rank in spatial order, and positions and `nearest` in that order."""
        total, order = len(self.real.positions), spatial_order(self.positions)
        reach = np.clip(round(SHARES_IN_REACH * total / len(order)), FEWEST, MOST)
        ranks, positions = np.empty_like(order), self.positions.take(order, axis=0)
        ranks[order] = np.arange(len(order))
        k = min(max(self.neighbours, reach), total)
        return ranks, positions, self.tree.query(positions, k, return_distance=False)

    @cached_property
    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        real, (ranks, positions, nearest) = self.real.positions, self._query
        owners, rows = np.repeat(np.arange(len(nearest)), nearest.shape[1]), nearest.ravel()
        orphans = np.flatnonzero(np.bincount(rows, minlength=len(real)) == 0)
        if len(orphans):
            owners = np.concatenate([owners, ranks[self.simulated_tree.query(real[orphans])[1]]])
            rows = np.concatenate([rows, orphans])
        width = WIDTH * self.spacing
        offsets, loads = _sinkhorn(positions, real, self.real.successors, owners, rows, width)
        return offsets.take(ranks, axis=0), loads[ranks]


@kernel
def _sinkhorn(
    positions: np.ndarray,
    real: np.ndarray,
    growth: np.ndarray,
    owners: np.ndarray,
    rows: np.ndarray,
    width: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Scale the edges so that, in turn, each real nucleus is given out and shares are equal."""
    count, weights = len(positions), np.empty(len(rows))
    for edge in range(len(rows)):
        squared = 0.0
        for axis in range(3):
            squared += (real[rows[edge], axis] - positions[owners[edge], axis]) ** 2
        weights[edge] = 1 / (1 + squared / width**2) ** 2
    appetite, claims, shares = np.ones(count), np.zeros(len(real)), np.zeros(count)
    for _ in range(ROUNDS):
        for row in range(len(real)):
            claims[row] = 0
        for edge in range(len(rows)):
            claims[rows[edge]] += weights[edge] * appetite[owners[edge]]
        for row in range(len(real)):
            claims[row] = 1 / claims[row]
        for owner in range(count):
            shares[owner] = 0
        for edge in range(len(rows)):
            shares[owners[edge]] += weights[edge] * claims[rows[edge]]
        for owner in range(count):
            appetite[owner] = len(real) / count / shares[owner]
    offsets, loads = np.zeros((count, 3)), np.zeros(count)
    for edge in range(len(rows)):
        owner, row = owners[edge], rows[edge]
        part = weights[edge] * claims[row] / shares[owner]
        loads[owner] += part * growth[row] / appetite[owner]
        for axis in range(3):
            offsets[owner, axis] += part * (real[row, axis] - positions[owner, axis])
    return offsets, loads
