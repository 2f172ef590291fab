"""Call what a user has plugged into a model, and check what comes back."""

import numpy as np
from numpy.typing import ArrayLike

from embryosim.agents.columns import Columns
from embryosim.agents.mesa_internals import AgentSet, Model
from embryosim.agents.nucleus import Nucleus


def checked_start(model: Model, nucleus: Nucleus, position: ArrayLike | None) -> np.ndarray:
    """Return the position of a nucleus that a user adds."""
    place = np.asarray(position, float)
    if place.shape != (3,) or not np.isfinite(place).all():
        raise ValueError(f"a new nucleus needs a `position` of z, y and x in µm, got {position!r}")
    if missing := sorted(nucleus.own_columns().keys() - model.columns.own.keys()):
        raise ValueError(f"the model's `agent_class` has no column `{missing[0]}`")
    return place


def velocities(model: Model) -> np.ndarray | float:
    """Return the sum of the user's forces, in µm per source frame."""
    total: np.ndarray | float = 0.0
    shape = model.columns["position"].shape
    for force in model.forces if shape[0] else ():
        velocity = np.asarray(force(model), float)
        if velocity.shape not in (shape, (3,)) or not np.isfinite(velocity).all():
            raise ValueError(
                f"force {getattr(force, '__name__', force)} must return finite numbers "
                f"of shape {shape}, got shape {velocity.shape}"
            )
        total = total + velocity
    return total


def step_agents(model: Model) -> None:
    """Run the `step` of subclasses. A newborn waits until a frame has shown it."""
    kinds = [kind for kind in model.agent_types if issubclass(kind, Nucleus)]
    if any(kind.step is not Nucleus.step for kind in kinds):
        acting = model.columns["seen"] | (model.columns["parent_track_id"] == 0)
        for agent in list(AgentSet(model.columns.agents[acting], model.random).shuffle()):
            if agent in model.agents:
                agent.step()


def mothers(model: Model, count: int) -> np.ndarray:
    """Return the mask of those that the user's division rule picks, when `count` should divide."""
    rows, chosen = np.asarray(model.division_rule(model, count)), np.zeros(len(model.columns), bool)
    try:
        chosen[rows if rows.size else slice(0)] = True
    except IndexError as error:
        raise ValueError(f"a division rule must return rows or a mask: {error}") from None
    return chosen


def check_values(columns: Columns) -> None:
    """Refuse the values that a user's code must not leave in the agents."""
    for name in ("position", "rotation", "cycle_state"):
        if not np.isfinite(columns[name]).all():
            raise ValueError(f"a nucleus was given a `{name}` that is not finite")
    if not (np.isfinite(columns["radius"]) & (columns["radius"] > 0)).all():
        raise ValueError("a nucleus was given a `radius` that is not a positive number")
    if not (columns["cycle_length"] > 0).all():
        raise ValueError("a nucleus was given a `cycle_length` that is not positive")
