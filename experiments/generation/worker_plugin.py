"""Keeps a job on each dask worker, so that a task carries only the name of its piece of work."""

import os
import subprocess
import sys
from functools import cache
from typing import Any

from distributed import Worker, WorkerPlugin, get_worker

from embryosim.agents.support import version

_END_THE_REST = """
import os, sys
os.read(0, 1)
if hasattr(os, "killpg"):
    os.killpg(0, 9)
import psutil
for child in psutil.process_iter(["ppid"]):
    if child.info["ppid"] == int(sys.argv[1]) and child.pid != os.getpid():
        for process in [*child.children(recursive=True), child]:
            process.kill()
"""


class JobPlugin(WorkerPlugin):
    """The scheduler sends it once to each worker, also to one that joins or restarts later."""

    def __init__(self, job: object, *, own_workers: bool) -> None:
        self.job, self.own_workers, self.version = job, own_workers, version.VERSION

    def setup(self, worker: Worker) -> None:
        if self.own_workers:
            isolate()


def call(plugin: str, method: str, *arguments: Any) -> Any:
    held: Any = get_worker().plugins[plugin]
    if held.version != version.VERSION:
        raise ValueError(f"A worker has embryosim {version.VERSION}, and it needs {held.version}")
    return getattr(held.job, method)(*arguments)


@cache
def isolate() -> subprocess.Popen[bytes]:
    """Keep Ctrl+C from this process, and end all that it has started once it ends in any way."""
    if hasattr(os, "setpgid") and os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    command = [sys.executable, "-P", "-c", _END_THE_REST, str(os.getpid())]
    return subprocess.Popen(command, stdin=subprocess.PIPE)  # the pipe closes with this process
