"""Algorithm 1 of Markowsky et al.: sample, join, minimise, reweight."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import DTypeLike

from embryosim.agents.columns import Columns
from embryosim.segmentation.solver import Interactions, energy, minimize

Rows = dict[str, np.ndarray]
"""Candidates as columns by name."""


class Family(Protocol):
    """All the candidates of one method on one image, with their weights."""

    columns: ClassVar[Mapping[str, DTypeLike]]
    """What a sampled candidate holds besides the columns of every `Candidate`."""
    rounds: int
    """How many rounds the method takes by default."""
    drawn: int
    """How many candidates have been drawn so far."""

    def sample(self, rng: np.random.Generator) -> Rows:
        """Draw new candidates in proportion to their weights."""

    def costs(self, rows: Rows) -> np.ndarray:
        """Return the data term of each candidate."""

    def interactions(self, rows: Rows) -> Interactions:
        """Return the overlap term."""

    def reweight(self, rows: Rows, rng: np.random.Generator) -> float:
        """Update the weights, and return the share of object pixels under chosen candidates."""

    def weight_map(self) -> np.ndarray:
        """Return, for each voxel, the log weight of the best candidate centred there."""

    def labels(self, rows: Rows) -> np.ndarray:
        """Return the label volume in which the candidate of row `i` is `i + 1`."""


class SetCoverScheduler:
    """Decides which candidates exist as agents: the last optimum and this round's sample."""

    def __init__(self, family: Family, candidates: Columns, rng: np.random.Generator) -> None:
        self.family = family
        self.candidates = candidates
        self.rng = rng
        self.energy = 0.0
        self.coverage = 0.0

    def step(self) -> None:
        """Run one round. The rejected candidates stay, to be looked at, until the next."""
        self._join(self.family.sample(self.rng))
        self._minimize()
        self.coverage = self.family.reweight(self.candidates.arrays, self.rng)

    def optimum(self) -> Rows:
        """Return the chosen candidates."""
        return select(self.candidates.arrays, self.candidates["chosen"])

    def _join(self, sample: Rows) -> None:
        self.candidates.remove(~self.candidates["chosen"])
        if sample:
            self.candidates.add(len(sample["radius"]), **sample)

    def _minimize(self) -> None:
        rows = self.candidates
        rows["cost"] = self.family.costs(rows.arrays)
        pairs = self.family.interactions(rows.arrays)
        rows["chosen"] = minimize(rows["cost"], pairs, previous=rows["chosen"])
        self.energy = energy(rows["cost"], pairs, rows["chosen"])


def select(rows: Rows, which: np.ndarray) -> Rows:
    """Return some rows, by mask or index."""
    return {name: column[which] for name, column in rows.items()}


def joined(parts: Sequence[Rows]) -> Rows:
    """Return the rows of all parts."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` indices in proportion to `weights`, one from each equal share of the total."""
    cumulative = np.cumsum(weights, dtype=float)
    shares = (np.arange(count) + rng.random(count)) / max(count, 1)
    return np.minimum(cumulative.searchsorted(shares * cumulative[-1], "right"), len(weights) - 1)
