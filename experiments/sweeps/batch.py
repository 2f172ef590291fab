"""The process in which `mesa.batch_run` goes through a sweep's runs."""

import os
import pickle
import random
import shutil
import sys
import threading
import traceback
from functools import cache
from pathlib import Path
from typing import Any

import mesa
import numpy as np

from embryosim.experiments.sweeps.plan import Plan
from embryosim.experiments.sweeps.records import Records
from embryosim.experiments.sweeps.supervisor import PLAN, end_process


class Trial(mesa.Model):
    """One run of a sweep as a model of one step, which leaves its record in `folder`."""

    def __init__(self, folder: str, number: int, rng: Any = None) -> None:
        self.records = Records(Path(folder))
        plan = _plan(self.records.work / PLAN)
        self.sweep, self.run = plan.settings, plan.runs[number]
        super().__init__(rng=self.run.config.seed)
        self.error = ""
        self.datacollector = mesa.DataCollector({"error": "error"})

    def step(self) -> None:
        from embryosim.experiments.sweeps.measuring import Measurement

        run, scores = self.run, None
        scratch = self.records.scratch(run.id)
        scratch.mkdir()
        # A user's method may draw from the global generators.
        random.seed(run.config.seed)
        np.random.seed(run.config.seed % 2**32)  # noqa: NPY002
        try:
            scores = Measurement(self.sweep, run, scratch).scores()
        except (Exception, SystemExit) as error:
            trace = traceback.format_exc()
            print(f"Run with {run.point} and seed {run.config.seed}:\n{trace}", file=sys.stderr)
            plain = type(error) is ValueError and str(error).strip()
            self.error = plain or f"{type(error).__name__}: {error}"
        self.records.write(run.id, scores=scores, error=self.error)
        shutil.rmtree(scratch, ignore_errors=True)
        self.datacollector.collect(self)
        self.running = False


@cache
def _plan(path: Path) -> Plan:
    """Load what the supervisor of this batch has just written."""
    return pickle.loads(path.read_bytes())


def main(folder: str, processes: str) -> None:
    threading.Thread(target=_end_with_supervisor, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    numbers = range(len(_plan(Records(Path(folder)).work / PLAN).runs))
    mesa.batch_run(
        Trial,
        {"folder": folder, "number": numbers},
        number_processes=int(processes),
        display_progress=False,
    )


def _end_with_supervisor(pipe: int) -> None:
    os.read(pipe, 1)
    end_process(os.getpid())


if __name__ == "__main__":
    main(*sys.argv[1:])
