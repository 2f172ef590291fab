"""Show the given tracks as agents, one frame after another."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.mesa_internals import Model
from embryosim.agents.nucleus import Nucleus
from embryosim.agents.table import POSITION, VECTORS
from embryosim.models.results.replay_table import replay_table

UNCHANGEABLE = 'a replay shows the tracks as they are; use mode="simulate" to change its nuclei'


class Replay:
    """Makes a model's agents those of a finished table, which is sorted by `t` and id."""

    def __init__(self, model: Model) -> None:
        self.model, self._table = model, replay_table(model.learned, model.rng)
        self.names = list(self._table)
        model.real_counts = np.bincount(self._table["t"] - model.t, minlength=model.frame_count)
        self._show()
        model.entries = 0

    def advance(self) -> None:
        """Show the next frame, unless a user's code has changed the agents."""
        if not all(np.array_equal(self.model.columns[name], x) for name, x in self._shown.items()):
            raise ValueError(UNCHANGEABLE)
        self.model.t += 1
        self._show()

    def admit(self, nucleus: Nucleus, position: ArrayLike | None) -> None:
        """Refuse a nucleus that the user is making."""
        raise ValueError(UNCHANGEABLE)

    def table(self) -> pd.DataFrame:
        """Return the nuclei table up to the present frame."""
        return self._frames(self.model.frames[0], self.model.t)

    def agents(self) -> np.ndarray:
        """Return the agents in the order of the table."""
        return self.model.columns.agents[np.argsort(self.model.columns["track_id"])]

    def real_positions(self, t: int) -> np.ndarray:
        """Return the (n, 3) positions in frame `t`."""
        return self._frames(t, t)[POSITION].to_numpy()

    def _frames(self, first: int, last: int) -> pd.DataFrame:
        return self._table.iloc[slice(*self._table["t"].to_numpy().searchsorted([first, last + 1]))]

    def _show(self) -> None:
        model, columns = self.model, self.model.columns
        frame, before = self._frames(model.t, model.t), columns["track_id"]
        ids, parents = frame["track_id"].to_numpy(), frame["parent_track_id"].to_numpy()
        gone, new = ~np.isin(before, ids), ~np.isin(ids, before)
        mothers, litters = np.unique(parents[new], return_counts=True)
        model.divisions += int(np.isin(before[gone], mothers[litters > 1]).sum())
        model.exits += int((~np.isin(before[gone], mothers)).sum())
        model.entries += int((~np.isin(parents[new], before)).sum())
        columns.remove(gone)
        columns.add(int(new.sum()), track_id=ids[new])
        rows = ids.searchsorted(columns["track_id"])
        for name in ("parent_track_id", "radius", "video_id", "density"):
            columns[name] = frame[name].to_numpy()[rows]
        for name in ("cycle_length", "cycle_state"):
            columns[name] = frame[name].to_numpy()[rows] / model.settings.frame_rate
        for vector, names in VECTORS.items():
            columns[vector] = np.column_stack([frame[name].to_numpy()[rows] for name in names])
        self._shown = {name: columns[name].copy() for name in columns}
