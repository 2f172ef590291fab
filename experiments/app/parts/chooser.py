"""A button for the user's files."""

from collections.abc import Callable
from pathlib import Path

from embryosim.experiments.app.parts.files import Upload
from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.parts.part import Part, State


class Chooser(Part):
    """Copies the chosen files into a new folder of `parent`, in place of the last ones.

    `check` may refuse an upload, or with None, that the present one is put away. `changed` is
    called after either has been accepted. `given` is a path from the command line.
    """

    def __init__(
        self,
        label: str,
        parent: Path,
        notice: Notice,
        changed: Callable[[], None],
        *,
        check: Callable[[Upload | None], None] = lambda upload: None,
        given: Path | None = None,
        named: bool = True,
    ) -> None:
        super().__init__("chooser")
        self.upload: Upload | None = None
        self._label, self._parent, self._notice = label, parent, notice
        self._changed, self._check, self._given, self._named = changed, check, given, named
        self._arriving: Upload | None = None

    @property
    def path(self) -> Path | None:
        return self.upload.path if self.upload else self._given

    @property
    def name(self) -> str:
        return self.upload.name if self.upload else self._given.name if self._given else ""

    @property
    def stem(self) -> str:
        """A name for what is made of the files."""
        return self.name.partition(".")[0]

    def update(self) -> None:
        self.show({"label": self._label, "chosen": self.name * self._named})

    def answer(self, message: State, pieces: list[bytes]) -> State:
        accepted = False
        with self._notice.guard("Reading the file" if "done" in message else None):
            if "failure" in message:
                raise OSError(message["failure"])
            if "names" in message:
                self._abandon()
                self._arriving = Upload(self._parent, message["names"], message["size"])
            elif self._arriving and pieces:
                self._arriving.append(message["file"], pieces[0])
            else:
                self.choose(self._arriving if "done" in message else None)
            accepted = True
        if not accepted:
            self._abandon()
        return {"accepted": accepted}

    def choose(self, upload: Upload | None) -> None:
        self._check(upload)
        old, self.upload, self._given, self._arriving = self.upload, upload, None, None
        if old:
            old.discard()
        self.update()
        self._changed()

    def close(self) -> None:
        self._abandon()
        if self.upload:
            self.upload.discard()

    def _abandon(self) -> None:
        if self._arriving:
            self._arriving.discard()
        self._arriving = None
