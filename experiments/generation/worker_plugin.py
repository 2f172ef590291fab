"""Keeps a job on each dask worker, so that a task carries only its block's position."""

from typing import Any

from distributed import WorkerPlugin, get_worker


class JobPlugin(WorkerPlugin):
    """The scheduler sends it once to each worker, also to one that joins or restarts later."""

    def __init__(self, job: object) -> None:
        self.job = job


def call(plugin: str, method: str, *arguments: Any) -> Any:
    held: Any = get_worker().plugins[plugin]
    return getattr(held.job, method)(*arguments)
