"""A row of buttons."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.parts.part import Part, State


class File(NamedTuple):
    """What the browser saves."""

    name: str
    content: bytes


class Action(NamedTuple):
    label: str
    run: Callable[[], File | None]
    enabled: bool = True
    beside: Sequence[str] = ()
    """Texts that stand before the button, in a row of their own."""
    help: str = ""


class Buttons(Part):
    """Shows `actions()`. The browser sends the entries that are still on their way first."""

    def __init__(self, notice: Notice, actions: Callable[[], Sequence[Action]]) -> None:
        super().__init__("buttons")
        self._notice, self._actions = notice, actions

    def update(self) -> None:
        with self.lock:
            self.show({"actions": [each._asdict() | {"run": None} for each in self._actions()]})

    def answer(self, message: State, pieces: list[bytes]) -> State:
        file = None
        with self._notice.guard("Working"):
            for action in self._actions():
                if action.label == message["label"] and action.enabled:
                    file = action.run()
        self.update()
        return file._asdict() if file else {}
