"""A button for the user's files."""

from collections.abc import Callable
from pathlib import Path

from embryosim.experiments.app.parts.files import Upload
from embryosim.experiments.app.parts.part import Part, State


class Chooser(Part):
    """Copies the chosen files into a new folder of `parent`, in place of the last ones.

    `accept` is told of each upload, or with None that the files are put away, and may refuse.
    `path` is one from the command line. Unless `named`, the page does not show what is chosen.
    """

    doing = "Reading the file"

    def __init__(
        self,
        label: str,
        parent: Path,
        accept: Callable[[Upload | None], None],
        path: Path | None = None,
        *,
        named: bool = True,
    ) -> None:
        super().__init__("chooser")
        self.path, self.name = path, path.name if path else ""
        self.upload: Upload | None = None
        self._label, self._parent, self._accept, self._named = label, parent, accept, named
        self._arriving: Upload | None = None

    @property
    def stem(self) -> str:
        """A name for what is made of the files."""
        return self.name.partition(".")[0]

    def update(self) -> None:
        self.show(label=self._label, chosen=self.name * self._named)

    def answer(self, message: State, pieces: list[bytes]) -> State:
        arriving, self._arriving = self._arriving, None
        try:
            if "failure" in message:
                raise OSError(message["failure"])
            if "names" in message:
                self._arriving = Upload(self._parent, message["names"], message["size"])
            elif not message:
                self.choose(None)
            elif not arriving:
                raise OSError("The upload was interrupted: open the files again")
            elif pieces:
                arriving.append(message["file"], pieces[0])
                self._arriving = arriving
            else:
                self.choose(arriving)
        finally:
            if arriving and arriving not in (self._arriving, self.upload):
                arriving.discard()
        return {"accepted": True}

    def choose(self, upload: Upload | None) -> None:
        self._accept(upload)
        if self.upload:
            self.upload.discard()
        self.upload = upload
        self.path, self.name = (upload.path, upload.name) if upload else (None, "")

    def close(self) -> None:
        for upload in filter(None, (self._arriving, self.upload)):
            upload.discard()
