"""Agents as views of rows, so that rules can work on whole NumPy columns."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import mesa
import numpy as np
from numpy.typing import ArrayLike, DTypeLike


class Columns:
    """Equally long arrays by name, with one agent for each row.

    A type such as `(float, 3)` makes a column of vectors.
    """

    def __init__(
        self, model: mesa.Model, agent_class: type["RowAgent"], types: Mapping[str, DTypeLike]
    ) -> None:
        self.model = model
        self.agent_class = agent_class
        self.arrays = {name: np.zeros(0, dtype) for name, dtype in types.items()}
        # A list, because the garbage collector cannot see cycles that pass through an array.
        self._agents: list[RowAgent] = []
        self._serials = np.empty(0, dtype=np.int64)
        self._next_serial = 0

    def __len__(self) -> int:
        return len(self._agents)

    @property
    def agents(self) -> np.ndarray:
        """The agent of each row."""
        return np.fromiter(self._agents, object, len(self))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        self.arrays[name][...] = values

    def row(self, serial: int) -> int:
        """Return the row that an agent holds now; rows move up when others are removed."""
        row = int(self._serials.searchsorted(serial))
        if row == len(self._serials) or self._serials[row] != serial:
            raise LookupError("this agent has been removed from its model")
        return row

    def add(self, count: int, **values: ArrayLike) -> None:
        """Append `count` rows and their agents. Columns that are not given start at zero."""
        for name, array in self.arrays.items():
            rows = np.zeros((count, *array.shape[1:]), array.dtype)
            rows[...] = values.get(name, 0)
            self.arrays[name] = np.concatenate([array, rows])
        serials = np.arange(self._next_serial, self._next_serial + count)
        self._next_serial += count
        self._serials = np.concatenate([self._serials, serials])
        self._agents += [self.agent_class(self.model, self, serial) for serial in serials.tolist()]

    def remove(self, gone: np.ndarray) -> None:
        """Drop the rows where the mask `gone` is true, and take their agents out of the model."""
        for row in np.flatnonzero(gone).tolist():
            mesa.Agent.remove(self._agents[row])
        kept = ~gone
        self.arrays = {name: array.compress(kept, axis=0) for name, array in self.arrays.items()}
        self._agents = list(compress(self._agents, kept.tolist()))
        self._serials = self._serials[kept]


class RowAgent(mesa.Agent):
    """A Mesa agent whose `Column` attributes live in one row of a `Columns`."""

    def __init__(self, model: mesa.Model, columns: Columns, serial: int) -> None:
        super().__init__(model)
        self._columns = columns
        self._serial = serial


class Column:
    """An agent's attribute that reads and writes the column of the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: RowAgent | None, owner: type) -> Any:
        if agent is None:
            return self
        return agent._columns[self.name][agent._columns.row(agent._serial)]

    def __set__(self, agent: RowAgent, value: ArrayLike) -> None:
        agent._columns[self.name][agent._columns.row(agent._serial)] = value
