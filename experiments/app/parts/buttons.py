"""A row of buttons."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from embryosim.experiments.app.parts.part import Part, State


class Action(NamedTuple):
    label: str
    run: Callable[[], State | None]
    """It may return the `name` and `content` of a file for the browser to save."""
    enabled: bool = True
    beside: Sequence[str] = ()
    """Texts that stand before the button, in a row of their own."""
    help: str = ""


class Buttons(Part):
    """Shows `actions()`. The browser sends the entries that are still on their way first."""

    def __init__(self, actions: Callable[[], Sequence[Action]]) -> None:
        super().__init__("buttons")
        self._actions = actions

    def update(self) -> None:
        with self.lock:
            self.show(actions=[each._asdict() | {"run": None} for each in self._actions()])

    def answer(self, message: State, pieces: list[bytes]) -> State | None:
        pressed = (each for each in self._actions() if each.label == message["label"])
        return next((action.run() for action in pressed if action.enabled), None)
