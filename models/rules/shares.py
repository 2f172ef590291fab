"""Shares: the real nuclei that each simulated one stands for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.support.kernels import kernel
from embryosim.models.guidance.reference import RealFrame
from embryosim.models.rules.neighbours import nearest, quick_tree

ROUNDS = 10
WIDTH = 0.2  # of the spacing: the distance at which a claim falls to a quarter
SHARES_IN_REACH, FEWEST, MOST = 4, 6, 400  # how many real nuclei each nucleus looks at


@dataclass(frozen=True)
class Surroundings:
    """The real nuclei around each simulated one."""

    real: RealFrame
    positions: np.ndarray
    """(n, 3) the simulated nuclei."""
    neighbours: int
    """K of Eq. 3."""
    spacing: float
    """Distance between simulated nuclei if they were spread like the real ones, in µm."""

    @cached_property
    def real_tree(self) -> KDTree:
        """The search tree of the real nuclei."""
        return quick_tree(self.real.positions)

    @cached_property
    def simulated_tree(self) -> KDTree:
        """The search tree of the simulated nuclei."""
        return quick_tree(self.positions)

    @cached_property
    def nearest(self) -> np.ndarray:
        """(n, k) rows of the nearest real nuclei, nearest first; k is `neighbours` or more."""
        in_reach = round(SHARES_IN_REACH * len(self.real.positions) / len(self.positions))
        count = max(self.neighbours, np.clip(in_reach, FEWEST, MOST))
        return nearest(self.real_tree, self.positions, count)

    @property
    def offsets(self) -> np.ndarray:
        """(n, 3) from each nucleus to the centre of its share, in µm."""
        return self._shares[0]

    @property
    def loads(self) -> np.ndarray:
        """(n,) how crowded each nucleus's share will be in the next frame; 1 is typical."""
        return self._shares[1]

    @cached_property
    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Each nucleus claims its nearest real ones, and adopts those that no other claims."""
        real, (count, each) = self.real, self.nearest.shape
        claims = np.bincount(self.nearest.ravel(), minlength=len(real.positions))
        orphans = np.flatnonzero(claims == 0)
        adopters = self.simulated_tree.query(real.positions[orphans])[1]
        rows = np.insert(self.nearest.ravel(), each * (adopters + 1), orphans)
        starts = np.r_[0, np.cumsum(each + np.bincount(adopters, minlength=count))]
        edges = rows.astype(np.uint32), starts.astype(np.uint64)  # unsigned indices are faster
        return _sinkhorn(
            self.positions, real.positions, real.successors, *edges, WIDTH * self.spacing
        )


@kernel
def _sinkhorn(
    positions: np.ndarray,
    real: np.ndarray,
    growth: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    width: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Scale the claims so that, in turn, each real nucleus is given out and shares are equal.

    Nucleus i claims the real ones in `rows[starts[i] : starts[i + 1]]`.
    """
    count, weights, claims = len(positions), np.empty(len(rows)), np.zeros(len(real))
    for i in range(count):
        for edge in range(starts[i], starts[i + 1]):
            squared = 0.0
            for axis in range(3):
                squared += (real[rows[edge], axis] - positions[i, axis]) ** 2
            weights[edge] = 1 / (1 + squared / width**2) ** 2
            claims[rows[edge]] += weights[edge]
    shares, equal = np.empty(count), len(real) / count
    for _ in range(ROUNDS):
        parts, claims = 1 / claims, np.zeros(len(real))
        for i in range(count):
            share = 0.0
            for edge in range(starts[i], starts[i + 1]):
                share += weights[edge] * parts[rows[edge]]
            shares[i], appetite = share, equal / share
            for edge in range(starts[i], starts[i + 1]):
                claims[rows[edge]] += weights[edge] * appetite
    offsets, loads = np.zeros((count, 3)), np.zeros(count)
    for i in range(count):
        for edge in range(starts[i], starts[i + 1]):
            row, part = rows[edge], weights[edge] * parts[rows[edge]]
            loads[i] += part * growth[row] / equal
            for axis in range(3):
                offsets[i, axis] += part / shares[i] * (real[row, axis] - positions[i, axis])
    return offsets, loads
