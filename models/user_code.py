"""Call what a user has plugged into a model, and check what comes back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embryosim.agents.columns import Columns
from embryosim.agents.mesa_internals import Model
from embryosim.agents.nucleus import Nucleus


def checked_class(agent_class: type[Nucleus]) -> type[Nucleus]:
    """Return the class of the nuclei."""
    if not (isinstance(agent_class, type) and issubclass(agent_class, Nucleus)):
        raise ValueError(f"`agent_class` must be a subclass of Nucleus, got {agent_class!r}")
    return agent_class


def reporters(*given: Mapping[str, Any] | None) -> list[Mapping[str, Any]]:
    """Return each mapping of reporters, or an empty one."""
    for mapping in given:
        if not isinstance(mapping, Mapping | None):
            raise ValueError(
                f"reporters must be a dictionary, got {mapping!r}; "
                "`mesa.batch_run` takes one apart unless it stands in a list"
            )
    return [mapping or {} for mapping in given]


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


def mothers(model: Model, count: int) -> np.ndarray:
    """Return the rows that the user's division rule picks, given that `count` should divide."""
    rows = np.asarray(model.division_rule(model, count))
    try:
        return np.unique(np.arange(len(model.columns))[rows if rows.size else slice(0)])
    except IndexError as error:
        raise ValueError(f"a division rule must return rows or a mask: {error}") from None


def check_values(columns: Columns) -> None:
    """Refuse the values that a user's code must not leave in the agents."""
    for name in ("position", "rotation", "cycle_state"):
        if not np.isfinite(columns[name]).all():
            raise ValueError(f"a nucleus was given a `{name}` that is not finite")
    if not (np.isfinite(columns["radius"]) & (columns["radius"] > 0)).all():
        raise ValueError("a nucleus was given a `radius` that is not a positive number")
    if not (columns["cycle_length"] > 0).all():
        raise ValueError("a nucleus was given a `cycle_length` that is not positive")
