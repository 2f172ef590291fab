"""A Mesa `DataCollector` that serves the nuclei table instead of a tuple for each agent."""

from collections.abc import Mapping
from copy import deepcopy
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.mesa_internals import DataCollector, Model, serve_records
from embryosim.models.replay import Replay
from embryosim.models.simulation import Simulation

Reporters = Mapping[str, Any]

TOTALS = ("t", "nucleus_count", "real_count", "divisions", "entries", "exits", "random_seed")


class TableCollector(DataCollector):
    """Shows the table of a run, and the values of a user's reporters, as Mesa expects them."""

    agent_reporters: dict[str, Any]

    def __init__(
        self, run: Simulation | Replay, model_reporters: Reporters, agent_reporters: Reporters
    ) -> None:
        for given in (model_reporters, agent_reporters):
            if not isinstance(given, Mapping):
                raise ValueError(
                    f"reporters must be a dictionary, got {given!r}; "
                    "`mesa.batch_run` takes one apart unless it stands in a list"
                )
        taken = [*TOTALS, *run.names, *model_reporters, *agent_reporters]
        for name in [*model_reporters, *agent_reporters, *run.model.columns.own]:
            if taken.count(name) > 1:
                raise ValueError(f"`{name}` is recorded already; give yours another name")
        super().__init__(agent_reporters=dict(agent_reporters))
        self._run = run
        self._totals = DataCollector({name: name for name in TOTALS} | {**model_reporters})
        self.model_reporters = self._totals.model_reporters
        self.model_vars = self._totals.model_vars
        self._reporters = self.agent_reporters
        self.agent_reporters = {name: attrgetter(name) for name in run.names} | self._reporters
        self._reports: dict[str, list] = {name: [] for name in agent_reporters}
        self._steps: list[int] = []
        self._ends = [0]  # of each step's rows in the table
        serve_records(self, self._records, self._steps)

    def collect(self, model: Model) -> None:
        """Record the model's current frame. The model calls this, and further calls do nothing."""
        if self.model_vars["t"][-1:] == [model.t]:
            return
        self._totals.collect(model)
        for name, report in self._reporters.items():
            self._reports[name] += [deepcopy(report(agent)) for agent in self._run.agents()]
        self._steps.append(len(self._steps))
        self._ends.append(self._ends[-1] + len(model.columns))

    def get_agent_vars_dataframe(self) -> pd.DataFrame:
        """Return the nuclei table and the user's reports, under Mesa's Step and AgentID."""
        table = self._rows(slice(0, self._ends[-1]))
        index = [np.repeat(self._steps, np.diff(self._ends)), table["track_id"]]
        return table.set_index(pd.MultiIndex.from_arrays(index, names=["Step", "AgentID"]))

    def _rows(self, rows: slice) -> pd.DataFrame:
        reports = {name: values[rows] for name, values in self._reports.items()}
        return self._run.table().iloc[rows].assign(**reports)

    def _records(self, step: int) -> list[tuple]:
        """Return a tuple for each agent of a step, as `mesa.batch_run` reads them."""
        frame = self._rows(slice(*self._ends[step : step + 2]))
        columns = [frame[name].tolist() for name in ("track_id", *frame.columns)]
        return list(zip([step] * len(frame), *columns, strict=True))
