"""A Mesa `DataCollector` that keeps whole columns instead of a tuple for each agent."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import mesa
import numpy as np
import pandas as pd

from embryosim.agents.table import (
    COLUMNS,
    FATES,
    FORMAT_VERSION,
    POSITION,
    ROTATION,
    VERSION_COLUMN,
)
from embryosim.models.results.cycles import finished_cycles

if TYPE_CHECKING:
    from embryosim.models.embryo import EmbryoModel

MODEL_REPORTERS = ("t", "nucleus_count", "real_count", "divisions", "exits", "random_seed")
VECTORS = {"position": POSITION, "rotation": ROTATION}
_RECORDED = ("track_id", "parent_track_id", "radius", "video_id", "density")
_TYPES = {**COLUMNS, "density": "int32"}


class TableCollector(mesa.DataCollector):
    """Shows a finished nuclei table, as far as the model has got, in the ways that Mesa expects."""

    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__(model_reporters={name: attrgetter(name) for name in MODEL_REPORTERS})
        self.agent_reporters = {name: attrgetter(name) for name in table.columns}
        self._agent_records = _Records(self)
        self._collection_steps: list[int] = []
        self._table = table
        self._ends = [0]

    def collect(self, model: "EmbryoModel") -> None:
        """Record the model's current frame."""
        self._collection_steps.append(len(self._collection_steps))
        self._ends.append(self._ends[-1] + len(model.columns))
        for name, reporter in self.model_reporters.items():
            self.model_vars[name].append(reporter(model))

    @property
    def nuclei(self) -> pd.DataFrame:
        """The nuclei table of the frames so far."""
        return self._table.iloc[: self._ends[-1]]

    def frame(self, step: int) -> pd.DataFrame:
        """Return the rows that were collected after `step` steps."""
        return self.nuclei.iloc[self._ends[step] : self._ends[step + 1]]

    def get_agent_vars_dataframe(self) -> pd.DataFrame:
        """Return the nuclei table under Mesa's index of Step and AgentID."""
        steps = np.repeat(self._collection_steps, np.diff(self._ends))
        index = [steps, self.nuclei["track_id"]]
        return self.nuclei.set_index(pd.MultiIndex.from_arrays(index, names=["Step", "AgentID"]))


class NucleiCollector(TableCollector):
    """Records a running simulation, and finishes the table when it is asked for."""

    def __init__(self, *, frame_rate: float, own_columns: list[str]) -> None:
        self._names = [*_TYPES, *own_columns, "fate", VERSION_COLUMN]
        super().__init__(pd.DataFrame(columns=self._names))
        self._frame_rate = frame_rate
        self._recorded = [*_RECORDED, *own_columns]
        self._blocks: dict[str, list[np.ndarray]] = {}
        self._debuts: list[np.ndarray] = []
        self._fates: list[tuple[np.ndarray, str]] = []

    def collect(self, model: "EmbryoModel") -> None:
        """Record the model's current frame."""
        super().collect(model)
        columns = model.columns
        block = {"t": np.full(len(columns), model.t)} | {n: columns[n] for n in self._recorded}
        for vector, names in VECTORS.items():
            block.update(zip(names, columns[vector].T, strict=True))
        for name, values in block.items():
            self._blocks.setdefault(name, []).append(values.astype(_TYPES.get(name, "float64")))
        new = ~columns["seen"]
        debut = [columns[n][new] for n in ("track_id", "cycle_length", "cycle_state")]
        self._debuts.append(np.array([*debut, block["t"][new], columns["parent_track_id"][new]]))

    def record_fate(self, track_ids: np.ndarray, fate: str) -> None:
        """Note why tracks end."""
        self._fates.append((track_ids, fate))

    @property
    def nuclei(self) -> pd.DataFrame:
        """The nuclei table of the frames so far, with cycles as they turned out."""
        if len(self._table) != self._ends[-1]:
            self._table = self._finish()
        return self._table.copy(deep=False)

    def _finish(self) -> pd.DataFrame:
        data: dict[str, Any] = {}
        for name, blocks in self._blocks.items():
            blocks[:] = [np.concatenate(blocks)]
            data[name] = blocks[0]
        ids, debuts = data["track_id"], np.concatenate(self._debuts, axis=1)
        frames = np.bincount(ids)
        tracks = np.zeros((4, len(frames)))
        tracks[:, debuts[0].astype(int)] = debuts[1:]
        expected, state, first, parents = tracks
        fates = np.zeros(len(frames), np.int8)
        for ended, fate in self._fates:
            fates[ended] = FATES.index(fate)
        rate, divides = self._frame_rate, fates == FATES.index("divided")
        length, head = finished_cycles(
            frames, parents > 0, divides, expected * rate, (state - 1) * rate
        )
        data["cycle_length"] = length[ids]
        data["cycle_state"] = (data["t"] + (head + 1 - first.astype(int))[ids]).astype(np.int32)
        data["fate"] = pd.Categorical.from_codes(fates[ids], FATES)
        data[VERSION_COLUMN] = np.full(len(ids), FORMAT_VERSION, np.int8)
        return pd.DataFrame({name: data[name] for name in self._names}, copy=False)


class _Records(Mapping[int, list[tuple]]):
    """The tuples of each step, as `mesa.batch_run` reads them, made on demand."""

    def __init__(self, collector: TableCollector) -> None:
        self.collector = collector

    def __len__(self) -> int:
        return len(self.collector._collection_steps)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __getitem__(self, step: int) -> list[tuple]:
        if not 0 <= step < len(self):
            raise KeyError(step)
        frame = self.collector.frame(int(step))
        columns = [frame[name].tolist() for name in ("track_id", *frame.columns)]
        return list(zip([step] * len(frame), *columns, strict=True))
