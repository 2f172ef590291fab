"""Show a finished nuclei table as agents, one frame after another."""

import numpy as np
import pandas as pd

from embryosim.agents.columns import Columns
from embryosim.models.results.collector import VECTORS

UNCHANGEABLE = 'a replay shows the tracks as they are; use mode="simulate" to change its nuclei'


class Replay:
    """Makes the agents in `columns` those of a frame of `table`, which is sorted by `t` and id."""

    def __init__(self, table: pd.DataFrame, columns: Columns, frame_rate: float) -> None:
        self.table, self.columns, self._frame_rate = table, columns, frame_rate
        self.divisions = self.entries = self.exits = 0
        self._shown: dict[str, np.ndarray] = {}

    def frame(self, t: int) -> pd.DataFrame:
        """Return the rows of frame `t`."""
        return self.table.iloc[slice(*self.table["t"].to_numpy().searchsorted([t, t + 1]))]

    def show(self, t: int) -> None:
        """Show frame `t`, unless a user's code has changed the agents."""
        columns, frame = self.columns, self.frame(t)
        if not all(np.array_equal(columns[name], shown) for name, shown in self._shown.items()):
            raise ValueError(UNCHANGEABLE)
        ids, parents = frame["track_id"].to_numpy(), frame["parent_track_id"].to_numpy()
        gone, new = ~np.isin(columns["track_id"], ids), ~np.isin(ids, columns["track_id"])
        mothers, litters = np.unique(parents[new], return_counts=True)
        self.divisions += int(np.isin(columns["track_id"][gone], mothers[litters > 1]).sum())
        self.exits += int((~np.isin(columns["track_id"][gone], mothers)).sum())
        if self._shown:
            self.entries += int((~np.isin(parents[new], columns["track_id"])).sum())
        if gone.any():
            columns.remove(gone)
        if new.any():
            columns.add(int(new.sum()), track_id=ids[new])
        rows = ids.searchsorted(columns["track_id"])
        for name in ("parent_track_id", "radius", "video_id", "density"):
            columns[name] = frame[name].to_numpy()[rows]
        for name in ("cycle_length", "cycle_state"):
            columns[name] = frame[name].to_numpy()[rows] / self._frame_rate
        for vector, names in VECTORS.items():
            columns[vector] = np.column_stack([frame[name].to_numpy()[rows] for name in names])
        self._shown = {name: columns[name].copy() for name in columns}
