"""Work that only needs to be up to date."""

from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar

from embryosim.experiments.app.solara_internals import start_thread

_Result = TypeVar("_Result")


def remembering(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Like `lru_cache(1)`, for arguments that compare but have no hash, as a config does."""
    last: list[Any] = []

    def remembered(*arguments: Any) -> _Result:
        if not last or last[0] != arguments:
            last[:] = arguments, function(*arguments)
        return last[1]

    return remembered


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
