"""Long work in the background, with its buttons, its progress and its outcome."""

from collections.abc import Callable
from threading import Event, Thread

from embryosim.agents.support.progress import Progress
from embryosim.experiments.app.parts.buttons import Action, Buttons
from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.parts.part import Box, Part, State
from embryosim.experiments.app.solara_internals import start_thread

Work = Callable[[], State]
"""Does the job, and returns what a report shows of it."""


class Stopped(Exception):
    """Is raised in a job's thread after Stop."""


class Job(Box):
    """A button calls `prepare`, which refuses or returns the work. Another stops it."""

    def __init__(self, label: str, notice: Notice, prepare: Callable[[], Work]) -> None:
        self.running, self.report, self._stop = False, Part("report"), Event()
        self.ended: Callable[[], None] = lambda: None
        self._label, self._notice, self._prepare = label, notice, prepare
        self._thread: Thread | None = None
        super().__init__("es-job", Buttons(self._actions), self.report)

    def stage(self, text: str, **shown: object) -> Progress:
        """Begin a stage of the work, and return the function that reports on it."""

        def progress(done: int, total: int) -> None:
            if self._stop.is_set():
                raise Stopped
            percent = 100 * done // max(total, 1)
            self.report.show(text=f"{text}: {percent}%", percent=percent, **shown)

        progress(0, 1)
        return progress

    def check_idle(self) -> None:
        """Refuse to replace what the job is reading."""
        if self.running:
            raise ValueError("Wait for the work in this tab to end, or stop it")

    def wait(self, *, stop: bool = False) -> None:
        if stop:
            self._stop.set()
        if self._thread:
            self._thread.join()

    def _actions(self) -> list[Action]:
        return [
            Action(self._label, self._start, enabled=not self.running),
            Action("Stop", self._stop.set, enabled=self.running and not self._stop.is_set()),
        ]

    def _start(self) -> None:
        work = self._prepare()
        self._stop.clear()
        self.running = True
        self.report.show()
        self._thread = start_thread(lambda: self._run(work))

    def _run(self, work: Work) -> None:
        try:
            outcome = {"text": "Done.", **work()}
        except Stopped as stopped:
            outcome = {"text": f"Stopped. {stopped}"}
        except Exception as error:
            outcome = {"error": self._notice.explain(error)}
        self.running = False
        self.ended()
        self.report.show(**outcome)
