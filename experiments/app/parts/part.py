"""The base of all parts, and the boxes that arrange them."""

from collections.abc import Callable, Sequence
from threading import RLock
from typing import Any, NamedTuple

State = dict[str, Any]


class Part:
    """Something that `browser/{script}.js` draws from `state`, on each page that watches it."""

    def __init__(self, script: str) -> None:
        self.script = script
        self.state: State = {}
        self.watchers: list[Callable[[State], None]] = []
        self.lock = RLock()
        """Is held while a state is worked out or sent, so that an older one never comes last."""

    def watch(self, watcher: Callable[[State], None]) -> None:
        """Call `watcher` with the state, now and whenever it changes."""
        with self.lock:
            self.watchers.append(watcher)
            watcher(self.state)

    def show(self, state: State) -> None:
        with self.lock:
            self.state = state
            for watcher in list(self.watchers):
                watcher(state)

    def update(self) -> None:
        """Bring the state up to date, if the part works it out itself."""

    def answer(self, message: State, pieces: list[bytes]) -> State:
        """Act on a message from the browser. A `content` in the answer is sent as bytes."""
        return {}

    def phrases(self) -> dict[str, str]:
        """Return how messages refer to this part, by the names of the settings that it sets."""
        return {}

    def close(self) -> None:
        """Remove what the part keeps on disk."""


class Box(NamedTuple):
    """Parts and other boxes, with their CSS classes."""

    classes: str
    children: Sequence["Part | Box"]

    def parts(self) -> list[Part]:
        nested = (child.parts() if isinstance(child, Box) else [child] for child in self.children)
        return [part for parts in nested for part in parts]
