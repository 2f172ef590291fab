"""Where a job's tasks run: in threads, on a local cluster or on one that is already running."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Protocol

import numba

MAX_WORKERS = 1024


class Pool(Protocol):
    """Runs the methods of one job. A call is repeated if its worker dies."""

    def submit(self, method: str, *arguments: Any) -> Future[Any]:
        """Start a call, and return its future."""

    def wait(self) -> list[Future[Any]]:
        """Return the futures that have ended since the last time. There may be none yet."""

    def threads(self) -> int:
        """Return how many calls can run at once."""


@dataclass(frozen=True, kw_only=True)
class Workers:
    """Where `generate`, `segment` and `sweep` do their work. The results are the same anywhere.

    By default `generate` uses one thread for each core, and `sweep` one process.

    Parameters
    ----------
    threads : int, optional
        The number of threads in this process, or in each of the `processes`.
    processes : int, optional
        Start a dask cluster of this many processes, on loopback.
    scheduler : str, optional
        Join the dask cluster at this address. Its workers must see the output folder.
    patience : float, default 30
        Seconds to wait for a new worker once all workers of that cluster are gone.

    Examples
    --------
    >>> from embryosim.experiments import Workers
    >>> Workers(processes=4, threads=2).processes
    4
    """

    threads: int | None = None
    processes: int | None = None
    scheduler: str | None = None
    patience: float = 30

    def __post_init__(self) -> None:
        if self.processes and self.scheduler:
            raise ValueError("Either start workers or join a scheduler, not both")
        for name, count in (("threads", self.threads), ("workers", self.processes)):
            if count is not None and not 1 <= count <= MAX_WORKERS:
                raise ValueError(
                    f"The number of {name} must be from 1 to {MAX_WORKERS}, not {count}"
                )

    def check(self) -> None:
        """Fail now if the scheduler does not answer, and not once a folder has been cleared."""
        if self.scheduler:
            from embryosim.experiments.generation.cluster import connected

            connected(self.scheduler).close()

    @contextmanager
    def running(self, job: object) -> Iterator[Pool]:
        """Yield a pool that calls the methods of `job`."""
        if self.processes or self.scheduler:
            from embryosim.experiments.generation.cluster import cluster_pool

            with cluster_pool(job, self) as cluster:
                yield cluster
            return
        pool = _Threads(job, self.threads or numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
        try:
            yield pool
        finally:
            pool.executor.shutdown(cancel_futures=True)


class _Threads:
    def __init__(self, job: object, count: int) -> None:
        self.job, self.count, self.executor = job, count, ThreadPoolExecutor(count)
        self.ended: SimpleQueue[Future[Any]] = SimpleQueue()

    def submit(self, method: str, *arguments: Any) -> Future[Any]:
        future = self.executor.submit(getattr(self.job, method), *arguments)
        future.add_done_callback(self.ended.put)
        return future

    def wait(self) -> list[Future[Any]]:
        return [self.ended.get()]

    def threads(self) -> int:
        return self.count
