"""A job's tasks on dask workers."""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from multiprocessing import forkserver, resource_tracker
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any
from unittest import mock
from uuid import uuid4

import dask
import numba
from distributed import Client, KilledWorker, LocalCluster

from embryosim.experiments.generation.worker_plugin import JobPlugin, call

if TYPE_CHECKING:
    from embryosim.experiments.generation.workers import Workers

_CONNECT_SECONDS, _POLL_SECONDS, _RESTART_SECONDS = 10.0, 0.5, 300
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_CARRY_ON = "What is finished is kept, and the same command carries on"


class ClusterPool:
    """A `Pool` that gives up once the scheduler is gone, or all workers for `patience` seconds.

    It waits for the first worker for as long as that takes, since a queued job may start late.
    """

    def __init__(self, client: Client, plugin: str, patience: float) -> None:
        self._client, self._plugin, self._patience = client, plugin, patience
        self._ended: SimpleQueue[Any] = SimpleQueue()
        self._futures: dict[Any, Future[Any]] = {}
        self._asked, self._seen = 0.0, float("inf")
        self.workers: dict[str, int] = {}
        """The number of threads of each worker, by its address."""
        self._count_workers()
        if not self.workers:
            logging.getLogger(__name__).warning("The cluster has no workers yet. Waiting for one.")

    def submit(self, method: str, *arguments: Any) -> Future[Any]:
        task = self._client.submit(call, self._plugin, method, *arguments, pure=False)
        future = self._futures[task.key] = Future[Any]()
        task.add_done_callback(self._ended.put)
        return future

    def wait(self) -> list[Future[Any]]:
        if time.monotonic() - self._asked > _POLL_SECONDS:
            self._count_workers()
        try:
            task = self._ended.get(timeout=_POLL_SECONDS)
        except Empty:
            return []
        future = self._futures[task.key]
        try:
            future.set_result(task.result(timeout=_POLL_SECONDS))
        except Exception as error:
            if isinstance(error, TimeoutError) and task.status != "error":
                task.add_done_callback(self._ended.put)  # the result was lost with its worker
                return []
            future.set_exception(error)
        task.release()  # or dask would run it again if its worker died later
        return [self._futures.pop(task.key)]

    def threads(self) -> int:
        return sum(self.workers.values())

    def _count_workers(self) -> None:
        if self._client.status != "running":
            raise CancelledError
        self.workers, self._asked = self._client.nthreads(), time.monotonic()
        if self.workers:
            self._seen = self._asked
        elif self._asked - self._seen > self._patience:
            raise OSError(
                f"All workers of the cluster are gone, and none came within {self._patience:g} s. "
                + _CARRY_ON
            )


def connected(address: Any) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise OSError(f"No dask scheduler answers at {address}") from error


@contextmanager
def cluster_pool(job: object, workers: "Workers") -> Iterator[ClusterPool]:
    """Join the scheduler of `workers` or start their processes, and hand `job` to each worker."""
    scheduler = workers.scheduler
    with ExitStack() as stack:
        local = _local_cluster(workers)
        client = stack.enter_context(connected(scheduler or stack.enter_context(local)))
        name = f"embryosim-{uuid4().hex}"
        try:
            client.register_plugin(JobPlugin(job, own_workers=not scheduler), name=name)
            yield ClusterPool(client, name, workers.patience if scheduler else _RESTART_SECONDS)
        except CancelledError as error:
            raise OSError(f"The scheduler at {scheduler} is gone. {_CARRY_ON}") from error
        except ImportError as error:
            raise OSError(
                f"The workers need the same embryosim as this process: {error}"
            ) from error
        except KilledWorker as error:
            raise OSError(
                f"Workers keep dying on one task, perhaps for lack of memory. {_CARRY_ON}"
            ) from error
        finally:
            if scheduler and client.status == "running":
                with suppress(OSError):
                    client.unregister_worker_plugin(name)


def cores_of_each(processes: int) -> int:
    """Divide among `processes` the cores that this process may use."""
    return max(numba.config.NUMBA_NUM_THREADS // processes, 1)  # type: ignore[attr-defined]


@contextmanager
def forking(module: str, workers: "Workers") -> Iterator[None]:
    """Import `module` in the background, in one process that the workers are then copied from.

    Python has one such process for the whole program, so this is for commands.
    """
    with mock.patch.dict(os.environ, _threads(workers) | _quiet()):
        forkserver.set_forkserver_preload([module])
        resource_tracker.ensure_running()  # first, as it lets Ctrl+C through again
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # which is inherited
        try:
            forkserver.ensure_running()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        yield


def _threads(workers: "Workers") -> dict[str, str]:
    cores = workers.threads or cores_of_each(workers.processes or 1)
    return dict.fromkeys([*_THREAD_SETTINGS, "NUMBA_NUM_THREADS"], str(cores))


def _quiet() -> dict[str, str]:
    """A worker that is killed leaves a semaphore, which Python frees with a needless warning."""
    filters = f"{os.environ.get('PYTHONWARNINGS', '')},ignore:resource_tracker".lstrip(",")
    return {"PYTHONWARNINGS": filters}


@contextmanager
def _local_cluster(workers: "Workers") -> Iterator[LocalCluster]:
    threads = _threads(workers)
    settings = {
        "distributed.worker.daemon": False,  # so that a user's method may start processes
        "distributed.scheduler.worker-ttl": None,  # and may hold the interpreter for long
        "distributed.deploy.lost-worker-timeout": "1000d",  # a worker may be slow to restart
        "distributed.worker.profile.enabled": False,
        "distributed.nanny.pre-spawn-environ": {name: threads[name] for name in _THREAD_SETTINGS}
        | {"PYTHONUNBUFFERED": "1"},
    }
    with (
        dask.config.set(settings),
        # Dask sets the workers' variables in this process, and this puts them back.
        mock.patch.dict(os.environ, _quiet()),
        # A new process then does not run the user's script again, so that needs no main guard.
        mock.patch.object(sys.modules["__main__"], "__spec__", ModuleSpec("__main__", None)),
        LocalCluster(
            n_workers=workers.processes or 1,
            threads_per_worker=workers.threads or 1,
            env=threads,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster
