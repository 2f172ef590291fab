"""What the page says: what is under way, and what went wrong, in the words of its controls."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from logging import getLogger
from pathlib import Path

from embryosim.experiments.app.parts.part import Part
from embryosim.experiments.config.settings import SECTIONS

_NAME = re.compile(
    rf"""`(?:--set\ )?(?P<quoted>[^`]+)`
    | (?<![\w./“'-]) (?P<bare> --[a-z][a-z-]+ | (?:{"|".join(SECTIONS)})\.\w+ | [a-z]+(?:_[a-z]+)+ )
    (?![\w/=-] | \.\w)""",
    re.VERBOSE,
)


class Notice(Part):
    """The line that floats over the page."""

    def __init__(self, uploads: Path) -> None:
        super().__init__("notice")
        self.controls: dict[str, str] = {}
        """How to refer to the controls in sight, by the names of their settings."""
        self._upload, self._serials = re.escape(f"{uploads}{os.sep}") + r"[\w+-]+", count()

    @contextmanager
    def guard(self, doing: str = "") -> Iterator[None]:
        """Turn a failure into a message. `doing` is shown meanwhile, in place of the last."""
        if doing:
            self.show(doing=doing)
        try:
            yield
        except Exception as error:
            self.show(error=self.explain(error), serial=next(self._serials))
        if doing and "doing" in self.state:
            self.show()

    def explain(self, error: Exception) -> str:
        if isinstance(error, ValueError | OSError | MemoryError):
            return self.words(str(error) or "There is not enough memory")
        getLogger(__name__).exception("Unexpected failure", exc_info=error)
        return f"{type(error).__name__}: {error}"

    def words(self, text: str) -> str:
        """Name settings and options by their controls, and uploads by their files."""
        text = re.sub(self._upload + re.escape(os.sep), "", text)
        return _NAME.sub(self._phrase, re.sub(self._upload, "The upload", text))

    def _phrase(self, match: re.Match[str]) -> str:
        name = match["quoted"] or match["bare"]
        key = name.removeprefix("--").replace("-", "_").rpartition(".")[2]
        if key in self.controls:
            return self.controls[key]
        if name.startswith("--"):
            return f"{name} (on the command line)"
        return f"“{name}”" if match["quoted"] else name
