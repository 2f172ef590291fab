"""A Mesa `DataCollector` that keeps whole columns instead of a tuple for each agent."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from enum import Enum
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.mesa_internals import DataCollector, Model, serve_records
from embryosim.agents.support.guards import MAX_FRAMES
from embryosim.agents.table import (
    COLUMNS,
    FATES,
    FORMAT_VERSION,
    POSITION,
    ROTATION,
    VERSION_COLUMN,
)
from embryosim.models.results.cycles import finished_cycles
from embryosim.models.results.spindles import turn_to_divisions

Reporters = Mapping[str, Any]

MODEL_REPORTERS = (
    "t", "nucleus_count", "real_count", "divisions", "entries", "exits", "random_seed"
)  # fmt: skip
VECTORS = {"position": POSITION, "rotation": ROTATION}
_RECORDED = ("track_id", "parent_track_id", "radius", "video_id", "density")
_TYPES = {**COLUMNS, "density": "int32"}


class TableCollector(DataCollector):
    """Shows a finished nuclei table, as far as the model has got, in the ways that Mesa expects."""

    def __init__(
        self, table: pd.DataFrame, model_reporters: Reporters, agent_reporters: Reporters
    ) -> None:
        super().__init__(agent_reporters=dict(agent_reporters))
        names = [*MODEL_REPORTERS, *table.columns, *model_reporters, *agent_reporters]
        for name in [*model_reporters, *agent_reporters]:
            if names.count(name) > 1:
                raise ValueError(f"`{name}` is recorded already; give your reporter another name")
        self._totals = DataCollector({name: name for name in MODEL_REPORTERS} | {**model_reporters})
        self.model_reporters, self.model_vars = (
            self._totals.model_reporters,
            self._totals.model_vars,
        )
        self._reports: dict[str, list] = {name: [] for name in agent_reporters}
        self.agent_reporters: dict[str, Any] = {
            **{name: attrgetter(name) for name in table.columns},
            **self.agent_reporters,
        }
        self.steps: list[int] = []
        serve_records(self, _Records(self), self.steps)
        self._table, self._ends = table, [0]

    def collect(self, model: Model) -> None:
        """Record the model's current frame. The model calls this, and further calls do nothing."""
        if self.model_vars["t"][-1:] != [model.t]:
            self._totals.collect(model)
            self._collect_nuclei(model)

    @property
    def nuclei(self) -> pd.DataFrame:
        """The nuclei table of the frames so far."""
        return self._table.iloc[: self._ends[-1]]

    def rows(self, first: int, stop: int) -> pd.DataFrame:
        """Return the nuclei and the user's reports of the steps from `first` up to `stop`."""
        rows = slice(self._ends[first], self._ends[stop])
        reports = {name: values[rows] for name, values in self._reports.items()}
        return self.nuclei.iloc[rows].assign(**reports)

    def get_agent_vars_dataframe(self) -> pd.DataFrame:
        """Return the nuclei table and the user's reports, under Mesa's Step and AgentID."""
        table = self.rows(0, len(self.steps))
        index = [np.repeat(self.steps, np.diff(self._ends)), table["track_id"]]
        return table.set_index(pd.MultiIndex.from_arrays(index, names=["Step", "AgentID"]))

    def _collect_nuclei(self, model: Model) -> None:
        for name, values in self._reports.items():
            values += [deepcopy(self.agent_reporters[name](a)) for a in self._in_table_order(model)]
        self.steps.append(len(self.steps))
        self._ends.append(self._ends[-1] + len(model.columns))

    def _in_table_order(self, model: Model) -> np.ndarray:
        return model.columns.agents[np.argsort(model.columns["track_id"])]


class NucleiCollector(TableCollector):
    """Records a running simulation, and finishes the table when it is asked for."""

    def __init__(self, frame_rate: float, own_columns: list[str], *reporters: Reporters) -> None:
        if taken := [name for name in own_columns if name in MODEL_REPORTERS]:
            raise ValueError(f"`{taken[0]}` is recorded already; give your column another name")
        self._names = [*_TYPES, *own_columns, "fate", VERSION_COLUMN]
        super().__init__(pd.DataFrame(columns=self._names), *reporters)
        self._frame_rate = frame_rate
        self._recorded = [*_RECORDED, *own_columns]
        self._blocks: dict[str, list[np.ndarray]] = {}
        self._debuts: list[np.ndarray] = []
        self._cycles: list[np.ndarray] = []
        self._finished_fates = 0
        self._fates: list[tuple[np.ndarray, ArrayLike]] = []

    def record_fates(self, track_ids: np.ndarray, fates: ArrayLike) -> None:
        """Note why tracks end, by indices into `FATES`."""
        self._fates.append((track_ids, fates))

    @property
    def nuclei(self) -> pd.DataFrame:
        """The nuclei table of the frames so far, with cycles and divisions as they turned out."""
        if len(self._table) != self._ends[-1] or self._finished_fates != len(self._fates):
            self._table, self._finished_fates = self._finish(), len(self._fates)
        return self._table.copy(deep=False)

    def _in_table_order(self, model: Model) -> np.ndarray:
        return model.columns.agents

    def _collect_nuclei(self, model: Model) -> None:
        super()._collect_nuclei(model)
        columns = model.columns
        block = {"t": np.full(len(columns), model.t)} | {n: columns[n] for n in self._recorded}
        for vector, names in VECTORS.items():
            block.update(zip(names, columns[vector].T, strict=True))
        for name, values in block.items():
            self._blocks.setdefault(name, []).append(values.astype(_TYPES.get(name, values.dtype)))
        new = ~columns["seen"]
        debut = [columns[n][new] for n in ("track_id", "cycle_state")]
        self._debuts.append(np.array([*debut, block["t"][new], columns["parent_track_id"][new]]))
        changed = new | (columns["counterpart"] < 0)
        self._cycles.append(np.array([columns[n][changed] for n in ("track_id", "cycle_length")]))

    def _finish(self) -> pd.DataFrame:
        data = {name: _joined(blocks) for name, blocks in self._blocks.items()}
        ids, debuts = data["track_id"], np.concatenate(self._debuts, axis=1)
        frames = np.bincount(ids)
        tracks = np.zeros((3, len(frames)))
        tracks[:, debuts[0].astype(int)] = debuts[1:]
        state, first, parents = tracks
        expected, cycles = np.zeros(len(frames)), np.concatenate(self._cycles, axis=1)
        expected[cycles[0].astype(int)] = np.minimum(cycles[1], MAX_FRAMES)
        fates = np.zeros(len(frames), np.int8)
        for ended, codes in self._fates:
            fates[ended] = codes
        rate, divides = self._frame_rate, fates == FATES.index("divided")
        length, head = finished_cycles(
            frames, parents > 0, divides, expected * rate, (state - 1) * rate
        )
        data["cycle_length"] = length[ids]
        data["cycle_state"] = (data["t"] + (head + 1 - first.astype(int))[ids]).astype(np.int32)
        data |= turn_to_divisions(data, ids, parents.astype(int) - (parents == 0), rate)
        data["fate"] = pd.Categorical.from_codes(fates[ids], FATES)
        data[VERSION_COLUMN] = np.full(len(ids), FORMAT_VERSION, np.int8)
        return pd.DataFrame({name: data[name] for name in self._names}, copy=False)


def _joined(blocks: list[np.ndarray]) -> Any:
    """Join a column's blocks for good. Text becomes categories, missing before it was first set."""
    if blocks[-1].dtype != object:
        blocks[:] = [np.concatenate(blocks)]
        return blocks[0]
    unset = np.array(None)
    blocks[:] = [
        np.concatenate([x if x.dtype == object else np.where(x, x, unset) for x in blocks])
    ]
    codes, values = pd.factorize(blocks[0])
    names = pd.Categorical([x.name if isinstance(x, Enum) else str(x) for x in values])
    return names.take(codes, allow_fill=True)


class _Records(Mapping[int, list[tuple]]):
    """The tuples of each step, as `mesa.batch_run` reads them, made on demand."""

    def __init__(self, collector: TableCollector) -> None:
        self.collector = collector

    def __len__(self) -> int:
        return len(self.collector.steps)

    def __iter__(self) -> Iterator[int]:
        return iter(self.collector.steps)

    def __getitem__(self, step: int) -> list[tuple]:
        if not 0 <= step < len(self):
            raise KeyError(step)
        frame = self.collector.rows(int(step), int(step) + 1)
        columns = [frame[name].tolist() for name in ("track_id", *frame.columns)]
        return list(zip([step] * len(frame), *columns, strict=True))
