"""The line that floats over the page."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from logging import getLogger

from embryosim.experiments.app.parts.part import Part


class Notice(Part):
    """Says what is under way, and what went wrong. `words` puts a text into the page's words."""

    def __init__(self, words: Callable[[str], str]) -> None:
        super().__init__("notice")
        self.words, self._serials = words, count()

    def explain(self, error: Exception) -> str:
        if isinstance(error, ValueError | OSError | MemoryError):
            return self.words(str(error) or "There is not enough memory")
        getLogger(__name__).exception("Unexpected failure", exc_info=error)
        return f"{type(error).__name__}: {error}"

    @contextmanager
    def guard(self, doing: str | None = None) -> Iterator[None]:
        """Turn a failure into a message. `doing` is shown meanwhile, in place of the last."""
        if doing:
            self.show({"doing": doing})
        try:
            yield
        except Exception as error:
            self.show({"error": self.explain(error), "serial": next(self._serials)})
        else:
            if doing and "doing" in self.state:
                self.show({})
