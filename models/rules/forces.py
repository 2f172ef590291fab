"""What moves a nucleus: the paper's Eq. 3 to 7, individual motion, and the pull to its share.

Every force is a velocity, (n, 3) in µm per source frame.
"""

import numpy as np

from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.learning import Learned
from embryosim.models.rules.neighbours import close_pairs, lengths
from embryosim.models.rules.orientation import directions
from embryosim.models.rules.shares import Surroundings

PULL_LIMITS = 0.3, 0.55  # of a typical real step: a stronger pull turns nuclei from the flow
SHORT_STEP, LEADERS = 0.35, 4  # spacings that no neighbour obstructs; real steps to choose among
BULK_GAIN, QUANTILES = 3.0, 12
SCALES = np.linspace(0.2, 1.3, 12)
_DIAGONALS = [[1, 1, 0], [1, -1, 0], [1, 0, 1], [1, 0, -1], [0, 1, 1], [0, 1, -1]]
AXES = np.concatenate([np.eye(3), np.array(_DIAGONALS) / np.sqrt(2)])


def flow(around: Surroundings) -> np.ndarray:
    """Eq. 3: the mean step of the K nearest real nuclei."""
    ranks = around.nearest.T[: around.neighbours]
    return np.asarray(sum(around.real.velocities.take(rows, axis=0) for rows in ranks)) / len(ranks)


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


def leaders(around: Surroundings, pull: np.ndarray) -> np.ndarray:
    """Return the real nucleus whose step each one copies: the nearest, unless that is obstructed.

    A step that had room among the real nuclei must not lead into a simulated neighbour's place.
    """
    real, chosen = around.real, around.nearest[:, 0].copy()
    steps = real.interval * (real.velocities.take(chosen, axis=0) + pull)
    rows = np.flatnonzero(lengths(steps) > SHORT_STEP * around.spacing)
    if len(rows):
        near = around.nearest[rows, :LEADERS]
        steps = real.interval * real.velocities[near]
        ends = around.positions[rows, None] + steps + real.interval * pull[rows, None]
        ours = around.simulated_tree.query(ends)[1] != rows[:, None]
        theirs = (
            around.real_tree.query(real.positions[near[:, 0]] + steps[:, 0], [1])[1] != near[:, :1]
        )
        chosen[rows] = near[np.arange(len(rows)), (ours & ~theirs).argmin(axis=1)]
    return chosen


def individual_motion(around: Surroundings, directed: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """How its leader departs from the flow; the leap of a false link is cut short.

    It is scaled so that, with the flow and the `pull`, nuclei are as fast as the real ones.
    """
    real, rows = around.real, evenly(len(directed), 1000)
    own = real.velocities.take(leaders(around, pull), axis=0)
    departure = capped(own - directed, around.spacing / real.interval)
    trials = directed[rows] + pull[rows] + SCALES[:, None, None] * departure[rows]
    misses = abs(_typical(trials) - _typical(real.velocities[around.nearest[rows, 0]]))
    return SCALES[np.argmin(misses + 1e-9 * abs(SCALES - 1))] * departure


def bulk_offsets(positions: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Return the smooth (n, 3) shifts that give a cloud the real one's quantiles along nine axes.

    Shares see only their neighbours; this sees that a whole region has too many nuclei.
    """
    # Unlike `@`, `einsum` wakes no BLAS threads, which would spin through the rest of the step.
    ours, theirs = (np.einsum("ak,kn->an", AXES, cloud.T.copy()) for cloud in (positions, real))
    count = min(QUANTILES, len(positions))
    levels, offsets = (np.arange(count) + 0.5) / count, np.empty_like(ours)
    for row, (values, targets) in enumerate(zip(ours, theirs, strict=True)):
        here, there = (
            np.interp(levels * len(x) - 0.5, np.arange(len(x)), np.sort(x))
            for x in (values, targets)
        )
        offsets[row] = np.interp(values, here, there - here)
    return np.einsum("an,ak->kn", offsets, AXES).T * (3 / len(AXES))


def share_pull(around: Surroundings, *, weight: float, limit: float) -> np.ndarray:
    """Towards where nuclei are missing, near and far, no faster than `limit`."""
    real = around.real
    bulk = BULK_GAIN * bulk_offsets(around.positions, real.positions)
    if real.flat_axis is not None:
        bulk[:, real.flat_axis] = 0
    offsets = around.offsets + capped(bulk, around.spacing)
    return capped(weight * offsets / real.interval, limit)


def jostling(around: Surroundings, rng: np.random.Generator, *, length: float) -> np.ndarray:
    """A step of this `length` in a random direction."""
    return length * directions(len(around.positions), around.real.flat_axis, rng)


def velocities(
    around: Surroundings, radii: np.ndarray, learned: Learned, *, straying: float
) -> np.ndarray:
    """Eq. 7, and the two forces that the paper does not have.

    The pull also makes up for `straying`, the length of any random step that is added.
    """
    settings, directed = learned.settings, flow(around)
    total, pull = settings.flow_weight * directed, np.zeros_like(directed)
    if settings.repulsion_weight:
        total += settings.repulsion_weight * repulsion(around.positions, radii)
    if settings.attraction_weight:
        total += attraction(around, directed, weight=settings.attraction_weight)
    if settings.share_weight:
        # The pull may turn nuclei about as far from the flow as real ones stray from it.
        limit = np.clip(1.2 * learned.real_individual_motion / (learned.speed or 1), *PULL_LIMITS)
        real = around.real.velocities
        limit = limit * _typical(real[evenly(len(real), 1000)]) + straying
        pull = share_pull(around, weight=settings.share_weight, limit=limit)
    if learned.individual_motion and learned.real_individual_motion:
        scale = learned.individual_motion / learned.real_individual_motion
        total += scale * individual_motion(around, directed, pull)
    return total + pull


def capped(vectors: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    """Return (n, 3) vectors, shortened where they are longer than `limit`."""
    return vectors * np.minimum(1, limit / np.maximum(lengths(vectors), 1e-300))[:, None]


def _typical(vectors: np.ndarray) -> np.ndarray:
    """Return the mean of the middle half of the lengths; a median sticks to whole voxels."""
    ordered = np.sort(lengths(vectors))
    quarter = (ordered.shape[-1] + 1) // 4
    return ordered[..., quarter : ordered.shape[-1] - quarter].mean(axis=-1)
