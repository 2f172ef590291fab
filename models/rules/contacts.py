"""Push apart the nuclei that have come too close."""

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.models.rules.neighbours import close_pairs, distances, lengths

SKIN = 0.6  # of the largest radius: how far a nucleus may move before pairs are listed again
GAP = 1.02  # nuclei are pushed a little further than needed, so that crowds settle in few sweeps
CLOSE = 1.2  # spacings within which a pair counts as close


def separate(positions: np.ndarray, radii: np.ndarray, *, rounds: int = 25) -> None:
    """Move (n, 3) `positions` in place until no two balls overlap, for at most `rounds` tries."""
    largest = radii.max(initial=0)
    for _ in range(rounds):
        before = positions.copy()
        pairs = close_pairs(positions, 2 * largest * (1 + SKIN))
        settled = push_apart(positions, pairs, radii[pairs].sum(axis=1), np.zeros(len(radii), bool))
        if settled and lengths(positions - before).max(initial=0) <= SKIN * largest:
            return


def match_closest_pairs(
    positions: np.ndarray, real: np.ndarray, pinned: np.ndarray, spacing: float, crowding: float
) -> None:
    """Move `positions` in place until the k-th closest pair is no closer than the real k-th.

    Ranks are taken in proportion to the counts, and real distances times `crowding`. The nuclei
    in the mask `pinned` stay, and their neighbours give way.
    """
    reach = CLOSE * spacing
    wanted = np.append(np.sort(distances(real, close_pairs(real, reach))), reach)
    pairs = close_pairs(positions, crowding * reach)
    pairs = pairs[np.argsort(distances(positions, pairs), kind="stable")]
    ranks = np.arange(len(pairs)) * len(real) // max(len(positions), 1)
    least = crowding * wanted[np.minimum(ranks, len(wanted) - 1)] / GAP
    push_apart(positions, pairs, least, pinned)


@kernel
def push_apart(
    positions: np.ndarray, pairs: np.ndarray, least: np.ndarray, pinned: np.ndarray
) -> bool:
    """Part each pair in turn to its `least` distance, and return whether all have settled.

    Those not `pinned` move along the line between them, so points in a plane stay in it.
    """
    moved = np.zeros(len(positions), np.int32)
    for sweep in range(40):
        settled = True
        for pair in range(len(pairs)):
            i, j = pairs[pair, 0], pairs[pair, 1]
            if (moved[i] < sweep and moved[j] < sweep) or (pinned[i] and pinned[j]):
                continue
            z = positions[j, 0] - positions[i, 0]
            y = positions[j, 1] - positions[i, 1]
            x = positions[j, 2] - positions[i, 2]
            distance = np.sqrt(z * z + y * y + x * x)
            if distance >= least[pair] * (1 + 1e-6):
                continue
            settled = False
            moved[i] = moved[j] = sweep + 1
            push = (GAP * least[pair] - distance) / (1 if pinned[i] or pinned[j] else 2)
            if distance == 0:
                y, x, distance = np.sin(pair), np.cos(pair), 1.0
            for axis, offset in enumerate((z, y, x)):
                positions[i, axis] -= (not pinned[i]) * push * offset / distance
                positions[j, axis] += (not pinned[j]) * push * offset / distance
        if settled:
            return True
    return False
