"""The frames of a running simulation, and the nuclei table that they make."""

from collections import defaultdict
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.columns import Columns, as_objects
from embryosim.agents.support.guards import MAX_FRAMES
from embryosim.agents.table import COLUMNS, FATES, FORMAT_VERSION, VECTORS, VERSION_COLUMN
from embryosim.models.results.hindsight import finished_cycles, first_and_last, turn_to_divisions

_TYPES = COLUMNS | {"density": "int32", "cycle_length": "float32", "cycle_state": "float32"}
"""Until the table is finished, cycles are in source frames."""


class Recording:
    """Keeps each frame of the agents' `columns`, and finishes the table when it is asked for."""

    def __init__(self, columns: Columns, frame_rate: float) -> None:
        self._columns, self._frame_rate = columns, frame_rate
        self.names = [*_TYPES, *columns.own, "fate", VERSION_COLUMN]
        self._blocks: dict[str, list[np.ndarray]] = defaultdict(list)
        self._fates: list[tuple[np.ndarray, ArrayLike]] = []
        self._table: pd.DataFrame | None = None

    def add_frame(self, t: int) -> None:
        """Record the agents as they are now."""
        columns, self._table = self._columns, None
        frame = {"t": np.full(len(columns), t), **columns.arrays}
        frame["cycle_length"] = np.minimum(frame["cycle_length"], MAX_FRAMES)
        for vector, names in VECTORS.items():
            frame.update(zip(names, columns[vector].T, strict=True))
        for name in (*_TYPES, *columns.own):
            self._blocks[name].append(frame[name].astype(_TYPES.get(name, frame[name].dtype)))

    def add_fates(self, track_ids: np.ndarray, fates: ArrayLike) -> None:
        """Note why tracks end, by indices into `FATES`."""
        self._fates.append((track_ids, fates))
        self._table = None

    def table(self) -> pd.DataFrame:
        """Return the nuclei table so far, with cycles and divisions as they turned out."""
        if self._table is None:
            self._table = pd.DataFrame(self._finish(), copy=False)
        return self._table.copy(deep=False)

    def _finish(self) -> dict[str, Any]:
        data = {name: _joined(blocks) for name, blocks in self._blocks.items()}
        ids, rate = data["track_id"], self._frame_rate
        first, last = first_and_last(ids, ids.max() + 1)
        fates, parents = np.zeros(len(first), np.int8), np.zeros(len(first), int)
        for ended, codes in self._fates:
            fates[ended] = codes
        parents[ids] = data["parent_track_id"]
        born, divides = parents > 0, fates == FATES.index("divided")
        expected = rate * data["cycle_length"][last].astype(float)
        elapsed = rate * (data["cycle_state"][first].astype(float) - 1)
        data |= finished_cycles(data["t"], ids, born, divides, expected, elapsed)
        data |= turn_to_divisions(data, ids, np.where(born, parents, -1), rate)
        data["fate"] = pd.Categorical.from_codes(fates[ids], FATES)
        data[VERSION_COLUMN] = np.full(len(ids), FORMAT_VERSION, np.int8)
        return data


def _joined(blocks: list[np.ndarray]) -> Any:
    """Join a column's blocks for good. Text becomes categories, missing before it was first set."""
    is_text = blocks[-1].dtype == object
    blocks[:] = [np.concatenate([as_objects(x) for x in blocks] if is_text else blocks)]
    if not is_text:
        return blocks[0]
    codes, values = pd.factorize(blocks[0])
    names = pd.Categorical([x.name if isinstance(x, Enum) else str(x) for x in values])
    return names.take(codes, allow_fill=True)
