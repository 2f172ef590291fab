"""The nuclei as a Mesa space, which holds no state of its own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from embryosim.agents.columns import Columns
from embryosim.agents.mesa_internals import ContinuousSpace
from embryosim.agents.nucleus import Nucleus
from embryosim.models.rules.neighbours import lengths


class EmbryoSpace(ContinuousSpace):
    """Mesa's continuous space in x, y, z, over the bounds of the real (n, 3) z, y, x `points`."""

    def __init__(self, columns: Columns, points: np.ndarray) -> None:
        self.columns = columns
        bounds = np.column_stack([points.min(axis=0) - 1, points.max(axis=0) + 1])[::-1]
        super().__init__(bounds, random=columns.model.random, n_agents=0)

    @property
    def active_agents(self) -> list[Nucleus]:
        """The nuclei, in the order of `agent_positions`."""
        return self.columns.agents.tolist()

    @active_agents.setter
    def active_agents(self, _: list[Nucleus]) -> None:
        """Mesa starts a list here, but the columns know who is in the space."""

    @property
    def agent_positions(self) -> np.ndarray:
        """(n, 3) x, y, z in µm."""
        return self.columns["position"][:, ::-1]

    @agent_positions.setter
    def agent_positions(self, _: np.ndarray) -> None:
        """Likewise."""

    def calculate_difference_vector(
        self, point: ArrayLike, agents: Iterable[Nucleus] | None = None
    ) -> np.ndarray:
        """Return the (n, 3) vectors from `point` to the `agents`, or to all."""
        places = self.agent_positions if agents is None else [agent.pos for agent in agents]
        return np.reshape(places, (-1, 3)) - np.asarray(point)

    def calculate_distances(
        self, point: ArrayLike, agents: Iterable[Nucleus] | None = None, **_: Any
    ) -> tuple[np.ndarray, list[Nucleus]]:
        """Return the distances in µm from `point` to the `agents`, or to all, and those agents."""
        agents = None if agents is None else list(agents)
        distances = lengths(self.calculate_difference_vector(point, agents))
        return distances, self.active_agents if agents is None else agents

    def get_agents_in_radius(
        self, point: ArrayLike, radius: float = 1
    ) -> tuple[list[Nucleus], np.ndarray]:
        """Return the nuclei within `radius` µm of `point`, and their distances."""
        distances = lengths(self.calculate_difference_vector(point))
        rows = np.flatnonzero(distances <= radius)
        return self.columns.agents_at(rows), distances[rows]
