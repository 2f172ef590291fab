"""What moves a nucleus: the paper's Eq. 3 to 7, individual motion, and the pull to its share.

Every force is a velocity, (n, 3) in µm per source frame.
"""

import numpy as np

from embryosim.models.learning import Learned
from embryosim.models.neighbours import capped, close_pairs, lengths
from embryosim.models.shares import P, Surroundings


def flow(around: Surroundings) -> np.ndarray:
    """Eq. 3: the mean step of the K nearest real nuclei."""
    nearest = around.nearest[:, : around.neighbours]
    return around.real.velocities.take(nearest.T, axis=0).mean(axis=0)


def pair_repulsion(offsets: np.ndarray, contact: np.ndarray) -> np.ndarray:
    """Eq. 4 and 5: the push on i from j at `offsets` = x_j − x_i, with R_N = `contact`.

    R_M is 2 R_N. Centres that coincide have no direction and give no push.
    """
    distance, membrane = lengths(offsets), 2 * contact
    c = (1 - contact / membrane) ** 2 - 1
    outer = np.clip(1 - distance / membrane, 0, None) ** 2
    push = np.where(distance <= contact, c * distance / contact + 1, outer)
    return -(push / np.where(distance > 0, distance, 1))[:, None] * offsets


def repulsion(positions: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The sum in Eq. 7: the pushes on each nucleus from all that are within reach."""
    i, j = close_pairs(positions, 4 * radii.max()).T
    pushes, n = pair_repulsion(positions[j] - positions[i], radii[i] + radii[j]), len(radii)
    return np.column_stack([np.bincount(i, p, n) - np.bincount(j, p, n) for p in pushes.T])


def attraction(around: Surroundings, directed: np.ndarray, *, weight: float) -> np.ndarray:
    """Eq. 6 as weighted in Eq. 7: towards the nearest real nucleus, no faster than the flow."""
    offsets = around.real.positions[around.nearest[:, 0]] - around.positions
    return capped(weight * offsets, lengths(directed))


def individual_motion(around: Surroundings, directed: np.ndarray) -> np.ndarray:
    """How the nearest real nucleus departs from the flow; a leap of a false link is cut short."""
    own = around.real.velocities.take(around.nearest[:, 0], axis=0)
    return capped(own - directed, around.spacing / around.real.interval)


def share_pull(around: Surroundings, *, weight: float) -> np.ndarray:
    """Towards the centre of the nucleus's share, no faster than most of a typical real step."""
    real = around.real
    typical = np.median(lengths(real.velocities))
    return capped(weight * around.offsets / real.interval, P["CAP"] * typical)


def velocities(around: Surroundings, radii: np.ndarray, learned: Learned) -> np.ndarray:
    """Eq. 7, and the two forces that the paper does not have."""
    settings, directed = learned.settings, flow(around)
    total = settings.flow_weight * directed
    if settings.repulsion_weight:
        total += settings.repulsion_weight * repulsion(around.positions, radii)
    if settings.attraction_weight:
        total += attraction(around, directed, weight=settings.attraction_weight)
    if settings.share_weight:
        total += share_pull(around, weight=settings.share_weight)
    if learned.individual_motion and learned.real_individual_motion:
        scale = learned.individual_motion / learned.real_individual_motion
        total += P["IND"] * scale * individual_motion(around, directed)
    return total
