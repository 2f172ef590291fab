"""Where blocks are rendered: in threads, on a local cluster or on one that is already running."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import numba

Submit = Callable[..., Future[Any]]
"""Takes the name of one of the job's methods, and its arguments."""

MAX_WORKERS = 1024
_PATIENCE = "10s"


@dataclass(frozen=True, kw_only=True)
class Workers:
    """By default, one thread for each core."""

    threads: int | None = None
    """In this process, or in each of the `processes`."""
    processes: int | None = None
    """Start a dask cluster of this many on loopback."""
    scheduler: str | None = None
    """Join the dask cluster at this address; its workers must see the output folder."""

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
            from distributed import Client

            try:
                Client(self.scheduler, timeout=_PATIENCE, set_as_default=False).close()
            except OSError as error:
                raise OSError(f"No dask scheduler answers at {self.scheduler}") from error

    @contextmanager
    def running(self, job: object) -> Iterator[tuple[Submit, Callable[[], int]]]:
        """Yield a way to call `job`'s methods, and one to learn how many calls run at once."""
        if self.processes or self.scheduler:
            with self._cluster(job) as cluster:
                yield cluster
            return
        threads = self.threads or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        pool = ThreadPoolExecutor(threads)
        try:
            yield (lambda method, *args: pool.submit(getattr(job, method), *args)), lambda: threads
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def _cluster(self, job: object) -> Iterator[tuple[Submit, Callable[[], int]]]:
        from distributed import Client, LocalCluster

        from embryosim.experiments.generation.worker_plugin import JobPlugin, call

        with ExitStack() as stack:
            address = self.scheduler or stack.enter_context(
                LocalCluster(
                    n_workers=self.processes,
                    threads_per_worker=self.threads or 1,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    memory_limit=None,
                    silence_logs=logging.CRITICAL,
                )
            )
            client = stack.enter_context(Client(address, set_as_default=False))
            name = f"embryosim-{uuid4().hex}"
            client.register_plugin(JobPlugin(job), name=name)
            stack.callback(client.unregister_worker_plugin, name)
            executor = client.get_executor(pure=False)
            stack.callback(executor.shutdown)
            yield (
                lambda method, *args: executor.submit(call, name, method, *args),
                lambda: sum(client.nthreads().values()),
            )
