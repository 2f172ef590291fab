"""What new nuclei are like, and where daughters appear."""

import numpy as np

from embryosim.agents.table import VIDEO_COUNT
from embryosim.models.guidance.divisions import NEIGHBOURS, SURFACE, Sites, sites
from embryosim.models.rules.contacts import GAP
from embryosim.models.rules.control import Control
from embryosim.models.rules.neighbours import lengths, nearest
from embryosim.models.rules.orientation import directions, major_axes, oriented, spins

Traits = dict[str, np.ndarray]

FIRST_PARTING = 0.5  # of their offsets: the least with which daughters appear, at any frame rate


def founders(control: Control, positions: np.ndarray, rng: np.random.Generator) -> Traits:
    """Return nuclei without a mother at (n, 3) `positions`, anywhere in their cycles."""
    count, flat_axis = len(positions), control.flat_axis
    traits, axes = _drawn(control, count, rng), directions(2 * count, flat_axis, rng)
    return traits | {
        "position": positions,
        "cycle_state": rng.integers(1, traits["cycle_length"], endpoint=True),
        "rotation": oriented(axes[:count], axes[count:], flat_axis, rng),
    }


def daughters(control: Control, mothers: np.ndarray, duration: float) -> Traits:
    """Return two daughters for each of these rows, which divided in the last `duration`."""
    rng, rows, age = control.rng, np.repeat(mothers, 2), min(duration, 1)
    traits, places = _drawn(control, len(rows), rng), control["position"][rows]
    at = _sites(control, mothers)
    if control.settings.daughters == "touching":
        offsets, part = touching(control, control["rotation"][mothers], traits["radius"]), 1.0
    else:
        spacing = control.spacing * control.learned.crowding
        offsets = control.learned.divisions.draw(control.time, at, spacing, rng).reshape(-1, 3)
        carried = at.places + at.flows * duration / control.surroundings.real.interval
        places, part = np.repeat(carried, 2, axis=0), max(age, FIRST_PARTING)
    return traits | {
        "parent_track_id": control["track_id"][rows],
        "position": places + part * offsets,
        "parting": offsets * (1 - part) / (1 - age or 1),
        "cycle_state": np.full(len(rows), age),
        "rotation": newborn_rotations(control, offsets, at.normals, rng),
    }


def touching(control: Control, rotations: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return the (2n, 3) offsets of daughters with `radii` along their mothers' major axes."""
    axes = major_axes(rotations, control.flat_axis)
    half = GAP * radii.reshape(-1, 2).mean(axis=1, keepdims=True) * axes
    return np.stack([half, -half], axis=1).reshape(-1, 3)


def newborn_rotations(
    control: Control, offsets: np.ndarray, normals: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return rotations with own axis 2 along each division, and the major axis in the tissue."""
    axes = offsets[::2] - offsets[1::2]
    axes /= lengths(axes)[:, None]
    axes, majors = (np.repeat(x, 2, axis=0) for x in (axes, np.cross(axes, normals)))
    return oriented(axes, majors, control.flat_axis, rng)


def _sites(control: Control, rows: np.ndarray) -> Sites:
    around, real = control.surroundings, control.surroundings.real
    near = nearest(around.real_tree, around.positions[rows], SURFACE)
    flows = real.interval * real.velocities[near[:, :NEIGHBOURS]].mean(axis=1)
    flows *= control.settings.flow_weight
    at = sites(around.simulated_tree, rows, real.positions[near], flows)
    if control.flat_axis is not None:
        at.normals[:] = np.eye(3)[control.flat_axis]
    return at


def _drawn(control: Control, count: int, rng: np.random.Generator) -> Traits:
    (low, high), spread = control.cycle_range, control.settings.radius_spread
    return {
        "radius": control.radius * rng.uniform(1 - spread, 1 + spread, count),
        "cycle_length": rng.integers(round(low), round(high), count, endpoint=True),
        "video_id": rng.integers(1, VIDEO_COUNT, count, endpoint=True),
        "spin": spins(count, control.flat_axis, rng),
    }
