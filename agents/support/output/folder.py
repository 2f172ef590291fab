"""Write results into a folder so that nothing of the user's is harmed and nothing is mixed."""

import errno
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from embryosim.agents.support import version
from embryosim.agents.support.atomic import partial_folder
from embryosim.agents.support.output.litter import files_in, is_litter
from embryosim.agents.support.output.locks import locked
from embryosim.agents.support.output.record import Record, size_of

RECORDS, UNFINISHED = ".embryosim", ".unfinished"
_OUR_HIDDEN_NAMES = {RECORDS, UNFINISHED, ".lock"}
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT}

Paths = Iterable[str | Path]
"""Files or stores, relative to the folder."""


class OutputFolder:
    """A folder of results of one `kind`. Each has a name, a fingerprint and files of its own.

    A folder with other data and no result of this kind is refused, unless it is `shared`. Where
    no record of this kind is found, as in what 0.1.0 wrote, `recognise(path)` returns the files of
    each result. These can be replaced, and are never continued. A change to one of the `editable`
    files leaves its result finished. Making the object writes nothing.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        kind: str,
        *,
        overwrite: bool = False,
        shared: bool = False,
        recognise: Callable[[Path], Mapping[str, Paths]] = lambda path: {},
        editable: Collection[str] = (),
    ) -> None:
        self.path, self.kind, self.overwrite = Path(path).resolve(), kind, overwrite
        self._shared, self._recognise, self._editable = shared, recognise, editable
        self._hidden = self.path / RECORDS
        self._scratch = self._hidden / "scratch"
        self._unsaved: list[Record] = []
        self.records = self._read_records()

    def _read_records(self) -> dict[str, Record]:
        if not self.path.exists():
            return {}
        if not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, not a folder")
        stored = map(Record.read, self._hidden.glob("[!.]*.json"))
        records = {record.name: record for record in stored if record.kind == self.kind}
        self._unsaved = [
            Record(kind=self.kind, name=name, files=_unsized(paths))
            for name, paths in ({} if records else self._recognise(self.path)).items()
        ]
        records |= {record.name: record for record in self._unsaved}
        if not records and not self._shared:
            for entry in sorted(self.path.iterdir()):
                if not is_litter(entry) and entry.name not in _OUR_HIDDEN_NAMES:
                    raise ValueError(
                        f"{self.path} holds other data, such as {entry.name}: "
                        "choose an empty folder"
                    )
        return records

    def files(self, name: str) -> list[Path]:
        """Return the files and stores that the result `name` has written so far."""
        paths = self.records[name].files if name in self.records else ()
        return [self.path / path for path in paths if (self.path / path).exists()]

    def holds(self, name: str, fingerprint: str) -> bool:
        """Tell whether this version of embryosim began `name` from the same settings and inputs."""
        record = self.records.get(name)
        return bool(
            record and record.version == version.VERSION and record.fingerprint == fingerprint
        )

    def is_done(self, name: str, fingerprint: str) -> bool:
        """Tell whether that result is finished, with all its files as they were written."""
        return (
            self.holds(name, fingerprint)
            and self.records[name].is_finished
            and len(self.files(name)) == len(self.records[name].files)
            and not self._changed(name)
        )

    def check(
        self, name: str, fingerprint: str, paths: Paths = (), *, inputs: Iterable[Path] = ()
    ) -> None:
        """Refuse if writing `paths` as the result `name` would destroy anything unasked.

        Another result of that name, or one that was edited, needs `overwrite`. The user's own
        files and the `inputs` are never replaced.
        """
        old = set(self.files(name))
        if old and not self.overwrite and (reason := self._difference(name, fingerprint)):
            raise ValueError(f"{reason}: choose another folder, or replace it with --overwrite")
        for source in map(Path.resolve, inputs):
            if source.is_relative_to(self.path) and any(
                source.is_relative_to(path) or path.is_relative_to(source) for path in old
            ):
                raise ValueError(f"Overwriting {self.path} would delete the input {source}")
        for path in sorted({self.path / path for path in paths} - old):
            if path.exists() or path.is_symlink():
                raise ValueError(in_the_way(path))

    def _difference(self, name: str, fingerprint: str) -> str | None:
        record = self.records[name]
        held = f"{self.path} holds a {self.kind}" + (f" of {name}" if name else "")
        if record.version != version.VERSION:
            return f"{held} that was made by another version of embryosim"
        if record.fingerprint != fingerprint:
            return f"{held} that was made with other settings or inputs"
        changed = self._changed(name)
        return f"{changed} was edited or damaged after it was written" if changed else None

    def _changed(self, name: str) -> Path | None:
        """Return a file whose size has changed, or a store that has shrunk."""
        for relative, size in self.records[name].files.items():
            path = self.path / relative
            if size is not None and relative not in self._editable and path.exists():
                now = size_of(path)
                if now < size or (now > size and path.is_file()):
                    return path
        return None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder for writing and clear the debris of killed runs.

        If no result is recorded by the end, the folder is left as it was found.
        """
        made = [path for path in (self.path, *self.path.parents) if not path.exists()]
        try:
            self._hidden.mkdir(parents=True, exist_ok=True)
            with locked(self.path, self._hidden / "lock"):
                try:
                    shutil.rmtree(self._scratch, ignore_errors=True)
                    self.records = self._read_records()
                    yield
                finally:
                    shutil.rmtree(self._scratch, ignore_errors=True)
                    if not any(self._hidden.glob("[!.]*.json")):
                        shutil.rmtree(self._hidden, ignore_errors=True)
                        _remove_if_empty(made)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            raise OSError(
                f"There is no room left in {self.path} ({error.strerror}). "
                "Make room, and the same command carries on"
            ) from error

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield an empty folder on the same disk. If the run is killed, the next one removes it."""
        self._scratch.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    @contextmanager
    def staged(self, name: str, fingerprint: str) -> Iterator[Path]:
        """Yield an empty folder. On success, the files in it replace the result `name`."""
        with self.scratch() as staging:
            yield staging
            paths = [file.relative_to(staging) for file in files_in(staging)]
            self.check(name, fingerprint, paths)
            self._clear(name)
            self._save(name, fingerprint, _unsized(paths))
            for path in paths:
                (self.path / path).parent.mkdir(parents=True, exist_ok=True)
                (staging / path).replace(self.path / path)
            self._finish(name)

    def continues(self, name: str, fingerprint: str) -> bool:
        """Tell whether `in_place` keeps what the folder has. `overwrite` redoes a finished one."""
        is_same = self.holds(name, fingerprint)
        return is_same and not (self.overwrite and self.records[name].is_finished)

    @contextmanager
    def in_place(
        self, name: str, fingerprint: str, paths: Paths, *, needed: Paths = ()
    ) -> Iterator[Path]:
        """Let a long job write its `paths` one by one, and yield a folder for its unfinished work.

        That folder stays if the job stops, so that the same job can carry on from it. Those of
        the `paths` that are `needed` to start it again are not cleared away, for it to replace.
        """
        files, unfinished = _unsized(paths), self.path / UNFINISHED
        self.check(name, fingerprint, files)
        unfinished.mkdir(exist_ok=True)
        if not self.continues(name, fingerprint):
            self._clear(name, but=needed)
            self._discard(unfinished.iterdir())
        self._save(name, fingerprint, files)
        yield unfinished
        self._discard([unfinished])
        self._finish(name)

    def remove(self, name: str) -> None:
        """Delete the files of the result `name`. What the user has put beside them stays."""
        self._clear(name)
        self.records.pop(name).path_in(self._hidden).unlink()

    def _clear(self, name: str, *, but: Paths = ()) -> None:
        if not (record := self.records.get(name)):
            return
        self._save(name, "", _unsized(record.files))  # so that half of it is never continued
        paths = [self.path / path for path in record.files.keys() - _unsized(but)]
        self._discard(filter(Path.exists, [*paths, *map(partial_folder, paths)]))
        _remove_if_empty({up for path in paths for up in path.parents if self.path in up.parents})

    def _discard(self, paths: Iterable[Path]) -> None:
        """Move out of sight first, so that no half-deleted store looks whole."""
        with self.scratch() as trash:
            for number, path in enumerate(list(paths)):
                shutil.move(path, trash / str(number))

    def _save(self, name: str, fingerprint: str, files: dict[str, int | None]) -> None:
        record = Record(
            kind=self.kind, name=name, version=version.VERSION, fingerprint=fingerprint, files=files
        )
        while self._unsaved:  # a folder with records is not searched for unrecorded results again
            self._unsaved.pop().save(self._hidden)
        record.save(self._hidden)
        self.records[name] = record

    def _finish(self, name: str) -> None:
        record = self.records[name]
        self._save(
            name, record.fingerprint, {path: size_of(self.path / path) for path in record.files}
        )


def in_the_way(path: Path) -> str:
    """Return the refusal to replace a file that embryosim did not write."""
    return f"Writing would destroy {path}, which is yours: move it away, or choose another folder"


def _unsized(paths: Paths) -> dict[str, int | None]:
    return dict.fromkeys(sorted(Path(path).as_posix() for path in paths))


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
