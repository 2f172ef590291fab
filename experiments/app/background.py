"""Work that only needs to be up to date."""

from collections.abc import Callable
from threading import Lock

from embryosim.experiments.app.solara_internals import start_thread


class Refresher:
    """Runs `job` in a thread after each call. Calls that come meanwhile make one more run."""

    def __init__(self, job: Callable[[], None]) -> None:
        self._job, self._lock = job, Lock()
        self._due = self._working = False

    def __call__(self) -> None:
        with self._lock:
            self._due = True
            if not self._working:
                self._working = True
                start_thread(self._work)

    def _work(self) -> None:
        while True:
            with self._lock:
                self._working, self._due = self._due, False
                if not self._working:
                    return
            self._job()
