"""Places for uploads and results. Each gets a new folder, so nothing is ever replaced."""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import numpy as np

from embryosim.agents.support.guards import check_limit, natural_order
from embryosim.agents.support.images.opening import is_image_file
from embryosim.models import Tracks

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


@contextmanager
def result_folder(parent: Path, name: str) -> Iterator[Path]:
    """Yield a new folder, which goes again if nothing is written into it."""
    folder = new_folder(parent, name)
    try:
        yield folder
    finally:
        with suppress(OSError):
            folder.rmdir()


class Upload:
    """Files that were chosen together, and arrive piece by piece."""

    def __init__(self, parent: Path, names: list[str], size: int) -> None:
        check_limit(size, MAX_UPLOAD_BYTES, "bytes")
        names = [plain_name(name) for name in names]
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError("Two of the files would be stored under one name")
        first, *others = (path.name for path in natural_order(map(Path, names)))
        self.folder = new_folder(parent, first.partition(".")[0])
        self.files = [self.folder / name for name in names]
        self.kept = False
        """Whether a config names the files, so that they must stay."""
        self.name = " + ".join(
            [first, *others] if len(others) < 3 else [first, f"{len(others)} more"]
        )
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
        if not self.kept:
            shutil.rmtree(self.folder, ignore_errors=True)

    def check_images(self, *beside: str) -> None:
        """Refuse a file among several that is no image, unless it has one of the names `beside`."""
        for file in self.files if len(self.files) > 1 else ():
            if not (is_image_file(file) or file.name.lower() in beside or _is_companion(file)):
                raise ValueError(f"{file.name} is no image; open the others without it")

    def read_tracks(self, read: Callable[[Path], Tracks]) -> Tracks:
        """Read the files as tracks. Refuse those without which the tracks would be the same."""
        tracks, series = read(self.path), defaultdict(list)
        for file in self.files:
            series[re.sub("[0-9]+", "0", file.name)].append(file)
        for files in series.values() if len(series) > 1 else ():
            try:
                with _hidden(files):
                    others = read(self.path)
            except (ValueError, OSError):
                continue
            if _are_equal(tracks, others):
                raise ValueError(
                    f"{files[0].name} is no part of these tracks; open the others without it"
                )
        return tracks


@contextmanager
def _hidden(files: list[Path]) -> Iterator[None]:
    renamed = [file.rename(file.with_name(f".{file.name}")) for file in files]
    try:
        yield
    finally:
        for file, name in zip(renamed, files, strict=True):
            file.rename(name)


def _is_companion(file: Path) -> bool:
    return file.name.lower().endswith(".companion.ome")


def _are_equal(first: Tracks, second: Tracks) -> bool:
    arrays = ("t", "positions", "links")
    return (
        all(np.array_equal(getattr(first, name), getattr(second, name)) for name in arrays)
        and first.attributes.equals(second.attributes)
        and first.notes == second.notes
    )
