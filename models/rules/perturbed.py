"""The rules for agents that a user's code has taken off the control embryo's course."""

import numpy as np
from scipy.spatial.transform import Rotation

from embryosim.agents.columns import Columns
from embryosim.models.rules.births import Traits, newborn_rotations, touching
from embryosim.models.rules.contacts import push_apart
from embryosim.models.rules.control import Control
from embryosim.models.rules.neighbours import close_pairs, distances

CLOSEST = 0.7  # spacings: the 5th percentile of the distance to the nearest real neighbour


def own_daughters(
    agents: Columns, mothers: np.ndarray, control: Control, age: float, rng: np.random.Generator
) -> Traits:
    """Return daughters like their `mothers`, which are rows that each stand twice.

    They lie along her major axis, and her cycle is lengthened as the real ones were in her life.
    """
    learned = control.learned
    traits = {name: agents[name][mothers] for name in ("radius", "video_id", "spin")}
    rotations = agents["rotation"][mothers[::2]]
    offsets = touching(control, rotations, traits["radius"])
    normals = Rotation.from_rotvec(rotations).apply([0, 1.0, 0])
    if control.flat_axis is not None:
        normals[:] = np.eye(3)[control.flat_axis]
    births = control.time - agents["cycle_state"][mothers]
    then = np.interp(births, learned.reference.times, np.add(*learned.cycle_range))
    return traits | {
        "position": agents["position"][mothers] + offsets,
        "cycle_length": agents["cycle_length"][mothers] * sum(control.cycle_range) / then,
        "cycle_state": np.full(len(mothers), age),
        "rotation": newborn_rotations(control, offsets, normals, rng),
        "counterpart": np.full(len(mothers), -1),
    }


def make_room(agents: Columns, control: Control) -> None:
    """Part the agents that are closer than real nuclei come, and than their counterparts are."""
    learned, positions, rows = control.learned, agents["position"], agents["counterpart"]
    if control.settings.allow_overlap or not len(control):
        return
    places, radii = control["position"].take(rows, axis=0), control["radius"][rows]
    if (rows >= 0).all() and (positions == places).all() and (agents["radius"] <= radii).all():
        return
    closest = CLOSEST * control.spacing * learned.crowding
    clearance = control.settings.clearance or closest / 2 / control.radius
    pairs = close_pairs(positions, 2.5 * clearance * agents["radius"].max())
    contact = agents["radius"][pairs].sum(axis=1)
    natural = 0.999 * distances(places, pairs) / radii[pairs].sum(axis=1)
    natural[(rows[pairs] < 0).any(axis=1)] = np.inf
    least = contact * np.minimum(clearance, natural)
    push_apart(positions, pairs, least, np.zeros(len(rows), bool))
