"""Minimise `sum(cost[i] x[i]) + sum(penalty[i, j] x[i] x[j])` over x in {0, 1}.

Penalties are positive, and infinite for two candidates that exclude each other.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from embryosim.agents.support.kernels import kernel

SWEEPS = 10
"""Forward and backward passes of TRW-S."""

Graph = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Interactions(NamedTuple):
    """Pairs of candidates, each listed once, and what choosing both adds to the energy."""

    first: np.ndarray
    second: np.ndarray
    penalty: np.ndarray


def energy(costs: np.ndarray, pairs: Interactions, chosen: np.ndarray) -> float:
    """Return the energy of the candidates in the mask `chosen` (Eq. 1)."""
    both = chosen[pairs.first] & chosen[pairs.second]
    return float(costs[chosen].sum() + pairs.penalty[both].sum())


def minimize(
    costs: np.ndarray, pairs: Interactions, *, previous: np.ndarray | None = None
) -> np.ndarray:
    """Return the mask of a low energy, never above that of the mask `previous`.

    TRW-S is exact on trees, but its relaxation is loose where three candidates exclude each
    other. So its answer and `previous` are both improved by exchanges, and each connected group
    of candidates takes the better of the two.
    """
    graph = adjacency(costs, pairs)
    order, starts, neighbors, penalties, _ = graph
    answers = (
        trws(costs, *graph, SWEEPS),
        np.zeros(len(costs), bool) if previous is None else previous.copy(),
    )
    links = coo_array((np.ones(len(pairs.first), bool), pairs[:2]), shape=(len(costs),) * 2)
    count, group = connected_components(links, directed=False)
    energies = []
    for chosen in answers:
        margins = _exchange(costs, order, starts, neighbors, penalties, chosen)
        energies.append(np.bincount(group, chosen * (costs + margins) / 2, count))
    return np.where((energies[0] < energies[1])[group], *answers)


def adjacency(costs: np.ndarray, pairs: Interactions) -> Graph:
    """Return the nodes best first, and each one's edges: neighbours, penalties, reverse edges."""
    count = len(pairs.first)
    # Any penalty above what the two could gain forbids the pair, and keeps sums finite.
    forbidding = 2 * (np.abs(costs[pairs.first]) + np.abs(costs[pairs.second])) + 1e-9
    source = np.concatenate([pairs.first, pairs.second]).astype(np.int64)
    edges = np.argsort(source, kind="stable")
    position = np.empty_like(edges)
    position[edges] = np.arange(2 * count)
    return (
        np.argsort(costs, kind="stable"),
        np.searchsorted(source[edges], np.arange(len(costs) + 1)),
        np.roll(source, count)[edges],
        np.tile(np.minimum(pairs.penalty, forbidding), 2)[edges],
        np.roll(position, count)[edges],
    )


@kernel
def trws(
    costs: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    neighbors: np.ndarray,
    penalties: np.ndarray,
    reverse: np.ndarray,
    sweeps: int,
) -> np.ndarray:
    """Return the mask that sequential tree-reweighted message passing (Kolmogorov) chooses.

    A message is one number: what choosing its receiver costs the sender's side.
    """
    count = len(costs)
    rank = np.empty(count, np.int64)
    for place in range(count):
        rank[order[place]] = place
    incoming = np.zeros(len(neighbors))
    for sweep in range(2 * sweeps):
        forward = sweep % 2 == 0
        for place in range(count):
            node = order[place if forward else count - 1 - place]
            belief, later = costs[node], 0
            for edge in range(starts[node], starts[node + 1]):
                belief += incoming[edge]
                later += rank[neighbors[edge]] > rank[node]
            chains = max(later, starts[node + 1] - starts[node] - later, 1)
            for edge in range(starts[node], starts[node + 1]):
                if (rank[neighbors[edge]] > rank[node]) == forward:
                    own = belief / chains - incoming[edge]
                    incoming[reverse[edge]] = min(0.0, own + penalties[edge]) - min(0.0, own)
    chosen = np.zeros(count, np.bool_)
    for node in order:
        belief = costs[node]
        for edge in range(starts[node], starts[node + 1]):
            other = neighbors[edge]
            belief += (
                incoming[edge] if rank[other] > rank[node] else penalties[edge] * chosen[other]
            )
        chosen[node] = belief < 0
    return chosen


@kernel
def _exchange(
    costs: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    neighbors: np.ndarray,
    penalties: np.ndarray,
    chosen: np.ndarray,
) -> np.ndarray:
    """Improve `chosen` in place: add a candidate, drop its rivals, fill the room that they leave.

    Returns each candidate's margin: its cost plus its penalties with the chosen.
    """
    margins = costs.copy()
    flips = np.empty(2 * len(costs) + 1, np.int64)

    def flip(node: int) -> float:
        sign = -1.0 if chosen[node] else 1.0
        chosen[node] = not chosen[node]
        for edge in range(starts[node], starts[node + 1]):
            margins[neighbors[edge]] += sign * penalties[edge]
        return sign * margins[node]

    for node in order:
        if chosen[node]:
            chosen[node] = False
            flip(node)
    improved = True
    while improved:
        improved = False
        for node in order:
            if chosen[node] and margins[node] > 0:
                flip(node)
            if chosen[node] or costs[node] >= 0:
                continue
            change, flips[0], dropped = flip(node), node, 1
            for edge in range(starts[node], starts[node + 1]):
                rival = neighbors[edge]
                if chosen[rival] and margins[rival] > 0:
                    change += flip(rival)
                    flips[dropped] = rival
                    dropped += 1
            done = dropped
            while True:
                best, lowest = -1, 0.0
                for rival in flips[1:dropped]:
                    for other in neighbors[starts[rival] : starts[rival + 1]]:
                        if not chosen[other] and margins[other] < lowest:
                            best, lowest = other, margins[other]
                if best < 0:
                    break
                change += flip(best)
                flips[done] = best
                done += 1
            if change < 1e-6 * costs[node]:
                improved = True
            else:
                for undone in flips[:done]:
                    flip(undone)
    return margins
