"""Agents as views of rows, so that rules can work on whole NumPy columns."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from embryosim.agents.mesa_internals import Agent, Model, drop_id_counter


class Arrays:
    """Equally long arrays by name. A type such as `(float, 3)` makes a column of vectors.

    As with a `DataFrame`, `len` counts the rows and iterating gives the names.
    """

    def __init__(self, types: Mapping[str, DTypeLike]) -> None:
        self._arrays = {name: np.zeros(0, dtype) for name, dtype in types.items()}

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The columns themselves, which are replaced whenever rows come or go."""
        return self._arrays

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        self.arrays[name][...] = values

    def add(self, count: int, /, **values: Any) -> None:
        """Append `count` rows. Columns that are not given start at zero."""
        for name, array in self.arrays.items():
            rows = np.zeros((count, *array.shape[1:]), array.dtype)
            rows[...] = values.get(name, 0)
            self._arrays[name] = np.concatenate([array, rows])

    def remove(self, gone: np.ndarray) -> None:
        """Drop the rows that `gone` lists, or in which it is true."""
        if len(kept := np.delete(np.arange(len(self)), gone)) < len(self):
            self._arrays = {name: array.take(kept, axis=0) for name, array in self._arrays.items()}


class Columns(Arrays):
    """Arrays with one agent for each row. `own` has the default of each column of a user's."""

    def __init__(
        self,
        model: Model,
        agent_class: type["RowAgent"],
        types: Mapping[str, DTypeLike],
        own: Mapping[str, Any] | None = None,
    ) -> None:
        self.model, self.agent_class, self.own = model, agent_class, dict(own or {})
        super().__init__({**types, **{name: _dtype(value) for name, value in self.own.items()}})
        self.removed: dict[int, dict[str, Any]] = {}
        """The last values of the agents whose `remove` was called, until the model clears them."""
        # A list, because the garbage collector cannot see cycles that pass through an array.
        self._agents: list[RowAgent] = []
        self._serials = np.empty(0, dtype=np.int64)
        self._next_serial = 0
        self._vacated: list[int] = []

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The columns. The rows of removed agents are dropped here, all at once."""
        if self._vacated:
            gone, self._vacated = np.array(self._vacated), []
            self.remove(gone)
        return self._arrays

    @property
    def agents(self) -> np.ndarray:
        """The agent of each row."""
        count = len(self)
        return np.fromiter(self._agents, object, count)

    def agents_at(self, rows: np.ndarray) -> list[Any]:
        """Return the agents of a few rows."""
        return [self._agents[row] for row in rows.tolist()]

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        if name in self.own and np.asarray(values).dtype.kind in "OU":
            self._allow_text(name)
        super().__setitem__(name, values)

    def add(self, count: int, classes: Sequence[type["RowAgent"]] = (), /, **values: Any) -> None:
        """Append `count` rows and their agents, of `classes` or else of the usual class."""
        agents = [kind.__new__(kind) for kind in classes or [self.agent_class] * count]
        self.attach(agents, **values)
        for agent in agents:
            type(agent).__init__(agent, self.model)

    def attach(self, agents: list["RowAgent"], **values: Any) -> None:
        """Append a row for each of these new agents."""
        super().add(len(agents), **self.own | values)
        serials = np.arange(self._next_serial, self._next_serial + len(agents))
        self._next_serial += len(agents)
        self._serials = np.concatenate([self._serials, serials])
        self._agents += agents
        for agent, serial in zip(agents, serials.tolist(), strict=True):
            agent._columns, agent._serial = self, serial

    def remove(self, gone: np.ndarray) -> None:
        """Drop the rows, and take their agents out of the model."""
        kept = np.ones(len(self), bool)
        kept[gone] = False
        super().remove(gone)
        for agent in self.agents_at(np.flatnonzero(~kept)):
            Agent.remove(agent)
        self._agents = list(compress(self._agents, kept.tolist()))
        self._serials = self._serials[kept]

    def read(self, serial: int, name: str) -> Any:
        """Return one agent's value; a vector is a view."""
        if serial in self.removed:
            return self.removed[serial][name]
        return self._arrays[name][self._row(serial)]

    def write(self, serial: int, name: str, value: Any) -> None:
        """Set one agent's value."""
        if serial in self.removed:
            self.removed[serial][name] = value
            return
        if name in self.own and isinstance(value, str | Enum):
            self._allow_text(name)
        self._arrays[name][self._row(serial)] = value

    def vacate(self, serial: int) -> None:
        """Give up one agent's row, unless that has been done."""
        row = int(self._serials.searchsorted(serial))
        if serial not in self.removed and serial in self._serials[row : row + 1]:
            self._vacated.append(row)
            self.removed[serial] = {
                name: array[row].copy() if array.ndim > 1 else array[row]
                for name, array in self._arrays.items()
            }

    def _row(self, serial: int) -> int:
        row = int(self._serials.searchsorted(serial))
        if row == len(self._serials) or self._serials[row] != serial:
            raise LookupError("this agent has divided or been removed from its model")
        return row

    def _allow_text(self, name: str) -> None:
        """Turn a column of numbers into one of objects."""
        if (array := self._arrays[name]).dtype != object:
            self._arrays[name], self.own[name] = as_objects(array), self.own[name] or None


class RowAgent(Agent):
    """A Mesa agent whose `Column` attributes live in one row of a `Columns`."""

    _columns: Columns
    _serial: int

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.unique_id = self._serial + 1
        drop_id_counter(model)

    def remove(self) -> None:
        """Leave the model at once."""
        self._columns.vacate(self._serial)
        super().remove()


class Column:
    """An attribute of a `Nucleus` subclass that daughters inherit and the nuclei table records.

    `model.columns[name]` holds its values for all nuclei, as one array.

    Parameters
    ----------
    default : float, bool, str or enum member, default 0.0
        The value of a nucleus without a mother. Text and enum members are recorded as categories.

    Examples
    --------
    >>> from embryosim.agents import Column, Nucleus
    >>> class Cell(Nucleus):
    ...     damage = Column()
    ...     cell_type = Column("epiblast")
    >>> Cell.own_columns()
    {'cell_type': 'epiblast', 'damage': 0.0}
    """

    def __init__(self, default: float | bool | str | Enum | None = 0.0) -> None:
        if not isinstance(default, float | int | str | Enum | None):
            raise ValueError(f"a column's default must be a number or text, got {default!r}")
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: RowAgent | None, owner: type) -> Any:
        if agent is None:
            return self
        value = agent._columns.read(agent._serial, self.name)
        if isinstance(value, np.ndarray):
            vector = value.copy().view(_Vector)
            vector.owner = agent, self.name
            return vector
        return value

    def __set__(self, agent: RowAgent, value: Any) -> None:
        agent._columns.write(agent._serial, self.name, value)


class _Vector(np.ndarray):
    """A copy, so that collectors keep what they saw, on which `agent.position[0] = 5` works."""

    owner: tuple[RowAgent, str] | None = None

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        if self.owner:
            agent, name = self.owner
            agent._columns.read(agent._serial, name)[index] = value

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def as_objects(array: np.ndarray) -> np.ndarray:
    """Return the numbers of a column that turns out to hold text, with None for each unset 0."""
    return array if array.dtype == object else np.where(array, array, np.array(None))


def _dtype(default: Any) -> type:
    if isinstance(default, str | Enum | None):
        return object
    return bool if isinstance(default, bool) else float
