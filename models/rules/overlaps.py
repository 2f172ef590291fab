"""Push overlapping nuclei apart."""

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.models.rules.neighbours import close_pairs, lengths

SKIN = 0.6  # share of the largest radius that a nucleus may move before pairs are listed again
GAP = 1.02  # nuclei are pushed a little further than contact, so that crowds settle in few sweeps


def separate(positions: np.ndarray, radii: np.ndarray, *, rounds: int = 25) -> None:
    """Move (n, 3) `positions` in place until no two nuclei overlap, for at most `rounds` tries.

    Both of a pair move along the line between them, so points in a plane stay in it.
    """
    largest = radii.max(initial=0)
    for _ in range(rounds):
        before = positions.copy()
        pairs = close_pairs(positions, 2 * largest * (1 + SKIN))
        settled = _push(positions, radii, pairs)
        if settled and lengths(positions - before).max(initial=0) <= SKIN * largest:
            return


@kernel
def _push(positions: np.ndarray, radii: np.ndarray, pairs: np.ndarray) -> bool:
    """Sweep over the pairs, parting each in turn. Return whether none overlaps any more."""
    moved = np.zeros(len(radii), np.int32)
    for sweep in range(40):
        settled = True
        for pair in range(len(pairs)):
            i, j = pairs[pair, 0], pairs[pair, 1]
            if moved[i] < sweep and moved[j] < sweep:
                continue
            z = positions[j, 0] - positions[i, 0]
            y = positions[j, 1] - positions[i, 1]
            x = positions[j, 2] - positions[i, 2]
            contact, distance = radii[i] + radii[j], np.sqrt(z * z + y * y + x * x)
            if distance >= contact * (1 + 1e-6):
                continue
            settled = False
            moved[i] = moved[j] = sweep + 1
            push = (GAP * contact - distance) / 2
            if distance == 0:
                y, x, distance = np.sin(pair), np.cos(pair), 1.0
            for axis, offset in enumerate((z, y, x)):
                positions[i, axis] -= push * offset / distance
                positions[j, axis] += push * offset / distance
        if settled:
            return True
    return False
