"""Widgets that are drawn in the browser, by the scripts in `browser/`.

Frames go straight into a widget's `state`. Solara's own rendering gives up when one thread changes
its state faster than another can render it.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from logging import getLogger
from pathlib import Path
from typing import Any

from anywidget import AnyWidget
from traitlets import Dict

from embryosim.experiments.app.files import Upload
from embryosim.experiments.app.forms import Control

BROWSER = Path(__file__).with_name("browser")


def _script(name: str) -> str:
    return "".join((BROWSER / f"{part}.js").read_text("utf-8") for part in ("common", name))


class Display(AnyWidget):
    state = Dict().tag(sync=True)

    def show(self, state: dict[str, Any]) -> None:
        self.state = state


class Embryos(Display):
    _esm = _script("embryos")


class Plots(Display):
    _esm = _script("plots")


class Pictures(Display):
    _esm = _script("pictures")


class Report(Display):
    _esm = _script("report")


class Notice(Display):
    """Says what is under way, and what went wrong."""

    _esm = _script("notice")
    _serials = count()

    @contextmanager
    def guard(self, doing: str | None = None) -> Iterator[None]:
        """Turn a failure into a message. `doing` is shown meanwhile, in place of the last."""
        if doing:
            self.show({"doing": doing})
        try:
            yield
        except Exception as error:
            text = str(error)
            if not isinstance(error, ValueError | OSError):
                getLogger(__name__).exception("Unexpected failure")
                text = f"{type(error).__name__}: {text}"
            self.show({"error": text, "serial": next(self._serials)})
        else:
            if doing and "doing" in self.state:
                self.show({})


class Form(Display):
    """Controls. The browser waits for the answer to one change before it sends the next."""

    _esm = _script("form")

    def __init__(self, controls: list[Control], on_change: Callable[[str, Any], None]) -> None:
        super().__init__(state={"controls": controls, "values": {}})
        self._on_change = on_change
        self.on_msg(self._receive)

    def show_values(self, values: dict[str, Any], **choices: list[Any]) -> None:
        own = {control["name"]: values.get(control["name"]) for control in self.state["controls"]}
        self.show(self.state | {"values": own, "choices": choices})

    def _receive(self, _: Any, message: dict[str, Any], __: Any) -> None:
        self._on_change(message["name"], message["value"])
        self.send({})


class Download(Display):
    """Saves what `text` returns. Solara's `FileDownload` saves "null" on a quick second click."""

    _esm = _script("download")

    def __init__(self, label: str, name: str, text: Callable[[], str]) -> None:
        super().__init__(state={"label": label, "name": name})
        self.on_msg(lambda *_: self.send({"text": text()}))


class FilePicker(Display):
    """Stores the chosen files under `parent`, and keeps them if `on_upload` returns true."""

    _esm = _script("picker")

    def __init__(
        self, label: str, parent: Path, notice: Notice, on_upload: Callable[[Path], bool]
    ) -> None:
        super().__init__(state={"label": label})
        self._parent, self._notice, self._on_upload = parent, notice, on_upload
        self._upload: Upload | None = None
        self.on_msg(self._receive)

    def abandon(self) -> None:
        if self._upload:
            self._upload.discard()
        self._upload = None

    def _receive(self, _: Any, message: dict[str, Any], pieces: list[bytes]) -> None:
        accepted = False
        with self._notice.guard("Reading the file" if "done" in message else None):
            if "failure" in message:
                raise OSError(message["failure"])
            if "names" in message:
                self.abandon()
                self._upload = Upload(self._parent, message["names"], message["size"])
            elif self._upload and pieces:
                self._upload.append(message["file"], pieces[0])
            elif self._upload:
                self._finish(self._upload)
            accepted = True
        if not accepted:
            self.abandon()
        self.send({"accepted": accepted})

    def _finish(self, upload: Upload) -> None:
        try:
            if self._on_upload(upload.path):
                self._upload = None
        except ValueError as error:  # name the files as the user knows them
            raise ValueError(str(error).replace(f"{upload.path.parent}{os.sep}", "")) from None
        self.abandon()
