"""Places for uploads and datasets. Each gets a new folder, so nothing is ever replaced."""

import re
import shutil
from itertools import count
from pathlib import Path

from embryosim.agents.support.guards import check_limit

MAX_UPLOAD_BYTES = 8 * 10**9
_LONGEST_NAME = 200  # bytes, of the 255 that file systems allow


def plain_name(name: str) -> str:
    """Return the last part of `name`, with nothing that a shell or a file system acts on."""
    last = re.sub(r"[^\w.+-]", "_", re.split(r"[/\\]", name.strip())[-1])
    return (
        last.encode()[-_LONGEST_NAME:].decode(errors="ignore").strip(".").lstrip("-") or "unnamed"
    )


def new_folder(parent: Path, name: str) -> Path:
    """Make and return `parent/name`, or `name-2` and so on where that is taken."""
    parent.mkdir(parents=True, exist_ok=True)
    name, numbers = plain_name(name), count(2)
    folder = parent / name
    while True:
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            folder = parent / f"{name}-{next(numbers)}"


class Upload:
    """Files that were chosen together, and arrive piece by piece."""

    def __init__(self, parent: Path, names: list[str], size: int) -> None:
        check_limit(size, MAX_UPLOAD_BYTES, "bytes")
        names = [plain_name(name) for name in names]
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError("Two of the files would be stored under one name")
        self.folder = new_folder(parent, names[0].partition(".")[0])
        self.files = [self.folder / name for name in names]
        for file in self.files:
            file.touch()

    @property
    def path(self) -> Path:
        """The one file, or the folder of several."""
        return self.files[0] if len(self.files) == 1 else self.folder

    def append(self, number: int, piece: bytes) -> None:
        with self.files[number].open("ab") as stream:
            stream.write(piece)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
