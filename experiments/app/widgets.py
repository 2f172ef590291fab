"""The widgets that carry a session's parts to the scripts in `browser/`.

States go straight into a widget. Solara's own rendering gives up when one thread changes its state
faster than another can render it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from anywidget import AnyWidget
from traitlets import Dict

from embryosim.experiments.app.parts.part import Box, Part, State, parts_in
from embryosim.experiments.app.session import Session

BROWSER = Path(__file__).with_name("browser")


def _script(name: str) -> str:
    return (BROWSER / f"{name}.js").read_text("utf-8")


class Identity(AnyWidget):
    """Tells `found` the key that this tab of the browser keeps through reloads."""

    _esm = _script("identity")

    def __init__(self, found: Callable[[str], None]) -> None:
        super().__init__()
        self.on_msg(lambda _, message, __: found(str(message["key"])))


class Area(AnyWidget):
    """Shows the parts in a box, each from a trait of its own, until `leave` is called."""

    def __init__(self, session: Session, box: Box) -> None:
        self._session = session
        self._parts = {f"part{number}": part for number, part in enumerate(parts_in(box))}
        scripts = [
            f"SCRIPTS.{name} = (() => {{\n{_script(name)}\nreturn render;\n}})();\n"
            for name in {part.script for part in self._parts.values()}
        ]
        self._esm = "".join([_script("common"), *scripts, _script("area")])
        self.add_traits(**{key: Dict().tag(sync=True) for key in ("boxes", *self._parts)})
        super().__init__(boxes=self._described(box))
        self._ends = [part.watch(partial(self.set_trait, key)) for key, part in self._parts.items()]
        self.on_msg(self._receive)

    def leave(self) -> None:
        for end in self._ends:
            end()

    def _described(self, item: Part | Box) -> State:
        if isinstance(item, Box):
            return {"classes": item.classes, "children": list(map(self._described, item.children))}
        key = next(key for key, part in self._parts.items() if part is item)
        return {"key": key, "script": item.script}

    def _receive(self, _: Any, request: State, pieces: list[bytes]) -> None:
        answer = self._session.receive(self._parts[request["key"]], request["message"], pieces)
        content = [answer.pop("content")] if "content" in answer else []
        self.send({"serial": request["serial"], "answer": answer}, content)
