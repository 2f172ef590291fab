"""Do a sweep's runs on dask workers, so that one that crashes or hangs takes no other with it."""

import faulthandler
import os
import pickle
import random
import shutil
import sys
import threading
import traceback
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle
import dask
import numpy as np
from distributed import KilledWorker, get_worker

from embryosim.experiments.generation.cluster import cluster_pool
from embryosim.experiments.generation.worker_plugin import isolate
from embryosim.experiments.generation.workers import Workers
from embryosim.experiments.sweeps.outcomes import Outcome, failure
from embryosim.experiments.sweeps.plan import Run

_ABRUPT = "its process ended abruptly: it crashed, or ran out of memory"
_ONE_AT_A_TIME = threading.Lock()
"""A run has its process to itself: the folder, the output, the global generators and the blame."""


@dataclass
class SweepJob:
    """The job that each worker holds.

    Dask gives the task of a dead worker to another one, which learns from the notes in `scratch`
    that the run was tried before, and how it ended.
    """

    pickled_runs: list[bytes]
    """Unpickled within a run, so that a method that a worker cannot load fails only its runs."""
    folder: Path
    scratch: Path
    log: Path
    attempts: int
    has_begun: bool = False

    def run(self, number: int, timeout: float | None) -> Outcome:
        if timeout and not get_worker().nanny:
            raise ValueError("A `timeout` ends its worker, so the workers need dask's nanny")
        notes = self.scratch / str(number)
        with _ONE_AT_A_TIME:
            notes.mkdir(exist_ok=True)
            overdue, tried = notes / "overdue", len(list(notes.glob("attempt-*")))
            if overdue.exists() and (stack := overdue.read_text(errors="replace")):
                with _output_into(self.log):
                    print(stack, file=sys.stderr)
                return failure(f"it took more than the timeout of {timeout:g} s")
            if tried >= self.attempts:
                return failure(_ABRUPT)
            (place := notes / f"attempt-{tried}").mkdir()
            if get_worker().nanny:
                isolate()
            with chdir(self.folder), _output_into(self.log), dask.config.set(scheduler="threads"):
                return self._measured(number, place, overdue)

    def _measured(self, number: int, place: Path, overdue: Path) -> Outcome:
        from embryosim.experiments.sweeps import measuring

        if not self.has_begun:  # a worker may outlive a sweep, and the user's files may change
            self.has_begun = True
            measuring.forget_earlier_runs()
        description = "A run"
        try:
            run = pickle.loads(self.pickled_runs[number])
            description = f"The run with {run.point} and seed {run.config.seed}"
            # A user's method may draw from the global generators.
            random.seed(run.config.seed)
            np.random.seed(run.config.seed % 2**32)  # noqa: NPY002
            with _exit_after(run.sweep.timeout, overdue):
                return {"scores": measuring.Measurement(run, place).scores(), "error": ""}
        except BaseException as error:
            print(f"{description}:\n{traceback.format_exc()}", file=sys.stderr)
            plain = type(error) is ValueError and str(error).strip()
            return failure(plain or f"{type(error).__name__}: {error}")


@contextmanager
def _exit_after(seconds: float | None, note: Path) -> Iterator[None]:
    """End the process if time runs out, even in compiled code, and note where it was."""
    with ExitStack() as stack:
        if seconds:
            file = stack.enter_context(note.open("wb"))
            faulthandler.dump_traceback_later(seconds, exit=True, file=file)
            stack.callback(faulthandler.cancel_dump_traceback_later)
        yield


@contextmanager
def _output_into(log: Path) -> Iterator[None]:
    """Append to `log` what this process, its libraries and the programs that it starts print."""
    with ExitStack() as stack:
        file = stack.enter_context(log.open("ab"))
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, descriptor)
            stack.callback(stream.flush)
            os.dup2(file.fileno(), descriptor)
        yield


def outcomes(
    runs: list[Run], workers: Workers, *, folder: Path, scratch: Path, log: Path
) -> Generator[tuple[Run, Outcome], None, None]:
    """Yield each run as it ends. The user's code runs in `folder`."""
    try:
        pickled = [cloudpickle.dumps(run) for run in runs]
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(f"The method cannot be sent to another process: {error}") from error
    # On a shared cluster a worker also ends through no fault of its run, as when its time is up.
    job = SweepJob(pickled, folder, scratch, log, attempts=2 if workers.scheduler else 1)
    waiting, running = deque(range(len(runs))), dict[Any, int]()
    if not workers.scheduler:
        workers = replace(workers, processes=min(workers.processes or 1, len(runs)))
    with cluster_pool(job, workers) as pool:
        while waiting or running:
            while waiting and len(running) < len(pool.workers):
                number = waiting.popleft()
                running[pool.submit("run", number, runs[number].sweep.timeout)] = number
            for future in pool.wait():
                number = running.pop(future)
                try:
                    outcome = future.result()
                except KilledWorker:
                    outcome = failure(_ABRUPT)
                shutil.rmtree(scratch / str(number), ignore_errors=True)
                yield runs[number], outcome
