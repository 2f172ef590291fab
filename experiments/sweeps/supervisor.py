"""Watch over a batch from outside, so that a run that crashes or hangs takes no other with it."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import cloudpickle
import numba
import psutil

from embryosim.experiments.sweeps.plan import Plan
from embryosim.experiments.sweeps.records import LOG, Records

PLAN = "plan.pickle"
_THREAD_SETTINGS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_POLL_SECONDS, _EXIT_SECONDS = 0.1, 3


def complete(plan: Plan, records: Records, processes: int, progress: Callable[[], None]) -> None:
    """Start batches until each run has a record."""
    runs = sorted({run.id: run for run in plan.runs}.values(), key=lambda run: run.replicate)
    while pending := [run for run in runs if not records.has(run.id)]:
        shutil.rmtree(records.work, ignore_errors=True)
        records.work.mkdir()
        try:
            _batch(replace(plan, runs=pending), records, min(processes, len(pending)), progress)
        finally:
            shutil.rmtree(records.work, ignore_errors=True)
        if not any(records.has(run.id) for run in pending):
            raise OSError(f"The runs could not be started; see {records.folder / LOG}")


def environment(processes: int) -> dict[str, str]:
    """Return a batch's variables, which share out the cores that this process may use."""
    threads = max(numba.config.NUMBA_NUM_THREADS // processes, 1)  # type: ignore[attr-defined]
    limits = dict.fromkeys(_THREAD_SETTINGS if processes > 1 else (), str(threads))
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)  # noqa: PTH100
    return {**limits, **os.environ, "PYTHONPATH": paths}


def _batch(plan: Plan, records: Records, processes: int, progress: Callable[[], None]) -> None:
    try:
        (records.work / PLAN).write_bytes(cloudpickle.dumps(plan))
    except (TypeError, cloudpickle.pickle.PicklingError) as error:
        raise ValueError(f"The method cannot be sent to another process: {error}") from error
    command = [sys.executable, "-P", "-u", "-m", f"{__package__}.batch"]
    waiting = {run.id for run in plan.runs}
    with (
        (records.folder / LOG).open("ab") as log,
        subprocess.Popen(
            [*command, str(records.folder), str(processes)],
            cwd=plan.folder,
            env=environment(processes),
            stdin=subprocess.PIPE,  # which closes however this process ends
            stdout=log,
            stderr=log,
            start_new_session=True,  # so that Ctrl-C does not pass for a run's failure
        ) as batch,
    ):
        try:
            alive, lost = True, False
            while alive and waiting:
                time.sleep(_POLL_SECONDS + len(plan.runs) / 20_000)
                alive = batch.poll() is None
                lost |= _record_losses(records, plan.settings.timeout)
                waiting -= records.ids()
                progress()
            if not lost:  # a pool waits for ever for a run that it lost
                with suppress(subprocess.TimeoutExpired):
                    batch.wait(_EXIT_SECONDS)
        finally:
            if batch.poll() is None:
                end_process(batch.pid)


def _record_losses(records: Records, timeout: float | None) -> bool:
    """Record the runs that crashed or took too long, and tell whether there were any."""
    lost = False
    for run, process, seconds, scratch in list(records.running()):
        if not _is_alive(process):
            error = "its process ended abruptly: it crashed, or ran out of memory"
        elif timeout and seconds > timeout:
            error = f"it took more than the timeout of {timeout:g} s"
        else:
            continue
        if not records.has(run):
            end_process(process)
            records.write(run, error=error)
            lost = True
        shutil.rmtree(scratch, ignore_errors=True)
    return lost


def _is_alive(process: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    return False


def end_process(process: int) -> None:
    """Kill a process of the batch and all that it started, but for the one that cleans up."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process)
        family = root.children(recursive=True)
        for member in [*family, root] if process == os.getpid() else [root, *family]:
            with suppress(psutil.Error):
                if "multiprocessing.resource_tracker" not in " ".join(member.cmdline()):
                    member.kill()
