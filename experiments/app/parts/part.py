"""The base of all parts, and the boxes that arrange them."""

from collections.abc import Callable, Iterator
from threading import RLock
from typing import Any

State = dict[str, Any]


class Part:
    """Something that `browser/{script}.js` draws from `state`, on each page that watches it."""

    doing = "Working"
    """What the page says while `answer` takes long."""

    def __init__(self, script: str, **state: Any) -> None:
        self.script, self.state = script, state
        self.watchers: list[Callable[[State], None]] = []
        self.lock = RLock()
        """Is held while a state is worked out or sent, so that an older one never comes last."""

    def watch(self, watcher: Callable[[State], None]) -> Callable[[], None]:
        """Call `watcher` with the state, now and at each change. Return what ends that."""
        with self.lock:
            self.watchers.append(watcher)
            watcher(self.state)
        return lambda: self.watchers.remove(watcher)

    def show(self, **state: Any) -> None:
        with self.lock:
            self.state = state
            for watcher in list(self.watchers):
                watcher(state)

    def update(self) -> None:
        """Bring the state up to date, if the part works it out itself."""

    def answer(self, message: State, pieces: list[bytes]) -> State | None:
        """Act on a message from the browser. A `content` in the answer is sent as bytes."""

    def phrases(self) -> dict[str, str]:
        """Return how messages refer to this part, by the names of the settings that it sets."""
        return {}

    def close(self) -> None:
        """Remove what the part keeps on disk."""


class Box:
    """Parts and other boxes, with their CSS classes."""

    def __init__(self, classes: str, *children: "Part | Box") -> None:
        self.classes, self.children = classes, children


def parts_in(*items: Part | Box) -> Iterator[Part]:
    for item in items:
        yield from parts_in(*item.children) if isinstance(item, Box) else [item]
