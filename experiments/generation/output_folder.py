"""Take hold of the folder that a dataset goes into, without harming anything that is there."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from embryosim.agents.support.atomic import PARTIAL_FOLDER
from embryosim.experiments.config.files import input_files, read_config, read_toml
from embryosim.experiments.generation.dataset import CONFIG, INPUTS, STAGING, generated_paths
from embryosim.renderers.formats.ome_zarr import foreign_groups

_LOCK = ".lock"
_IN_THE_WAY = "Overwriting would destroy {}, which is yours: move it away first"
_LITTER = {_LOCK, STAGING, ".DS_Store", "Thumbs.db", "desktop.ini"}


def stored_fingerprint(folder: Path) -> str | None:
    """Return that of the dataset in `folder`, or None if it is free. Refuse any other folder."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(read_toml(folder / CONFIG)["derived"]["fingerprint"])
    refuse_other_data(folder)
    return None


def refuse_other_data(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ValueError(f"{folder} is a file, not a folder")
    if others := sorted({path.name for path in folder.iterdir()} - _LITTER):
        raise ValueError(f"{folder} holds other data, such as {others[0]}: choose an empty folder")


def check_fingerprint(folder: Path, fingerprint: str, *, overwrite: bool) -> bool:
    """Tell whether `folder` holds this very dataset. Refuse another, unless told to overwrite."""
    stored = stored_fingerprint(folder)
    if stored not in (None, fingerprint) and not overwrite:
        raise ValueError(
            f"{folder} holds a dataset made with other settings or tracks: "
            "choose another folder, or replace it with --overwrite"
        )
    return stored == fingerprint


def generated(folder: Path) -> list[Path]:
    """Return what the dataset in `folder` has written so far. All else there is the user's."""
    if stored_fingerprint(folder) is None:
        return []
    frames = range(*read_toml(folder / CONFIG)["derived"]["frames"])
    paths = generated_paths(read_config(folder / CONFIG), len(frames))
    return [folder / path for path in paths if (folder / path).exists()]


def check_replaceable(folder: Path, planned: list[Path], tracks: str | None) -> None:
    """Refuse if making room for the `planned` paths would harm anything of the user's."""
    old = set(generated(folder))
    if tracks and (source := Path(tracks)).is_relative_to(folder):
        for path in old:
            if source.is_relative_to(path) or path.is_relative_to(source):
                raise ValueError(f"Overwriting {folder} would delete the tracks {tracks}")
    added = [group for path in old if path.suffix == ".zarr" for group in foreign_groups(path)]
    taken = [path for name in planned if (path := folder / name) not in old and path.exists()]
    for path in sorted(added + taken):
        raise ValueError(_IN_THE_WAY.format(path))


def check_inputs_replaceable(folder: Path, inputs: Mapping[str, bytes]) -> None:
    """Refuse to put an input's copy over a different file that the dataset does not use."""
    for name, content in inputs.items():
        path = folder / INPUTS / name
        differs = path.is_file() and path.read_bytes() != content
        if differs and path not in input_files(read_config(folder / CONFIG)).values():
            raise ValueError(_IN_THE_WAY.format(path))


def bytes_held(folder: Path) -> int:
    """Return the size of what was generated in `folder` so far."""
    entries = [*generated(folder), *(folder / STAGING).glob("*.zarr")]
    files = (file for entry in entries for file in (entry, *entry.rglob("*")) if file.is_file())
    return sum(file.stat().st_size for file in files)


def bytes_free(folder: Path) -> int:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


@contextmanager
def claimed(
    folder: Path, fingerprint: str, config: str, inputs: Mapping[str, bytes], *, overwrite: bool
) -> Iterator[Path]:
    """Lock the folder, clear it of another dataset, store the config and yield the staging folder.

    That stays if anything fails, and so marks the dataset as unfinished.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder, folder / _LOCK):
        staging = folder / STAGING
        resumed = check_fingerprint(folder, fingerprint, overwrite=overwrite)
        staging.mkdir(exist_ok=True)
        if not resumed:
            _clear(folder, staging)
            _put(folder / CONFIG, config.encode(), staging)
        for name, content in inputs.items():
            _put(folder / INPUTS / name, content, staging)
        yield staging
        shutil.rmtree(staging)
        with suppress(OSError):  # Windows keeps an open file
            (folder / _LOCK).unlink()


@contextmanager
def locked(folder: Path, file: Path) -> Iterator[None]:
    """Hold the lock `file`, or refuse at once if another process has it."""
    try:
        held = FileLock(file, blocking=False).acquire()
    except Timeout:
        raise ValueError(f"Another process is writing into {folder}") from None
    with held:
        yield


def _clear(folder: Path, staging: Path) -> None:
    """Remove what was generated; what the user added, such as results, stays."""
    old = generated(folder)
    for number, path in enumerate([*old, *folder.glob(f".*{PARTIAL_FOLDER}")]):
        path.rename(staging / f"old-{number}")  # so that no half-deleted store looks whole
    emptied = {above for path in old for above in path.parents if folder in above.parents}
    for path in sorted(emptied, reverse=True):
        with suppress(OSError):  # it holds something of the user's
            path.rmdir()
    for path in sorted(staging.iterdir(), key=lambda path: not path.name.endswith("-zarr")):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _put(path: Path, content: bytes, staging: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    (staging / path.name).write_bytes(content)
    (staging / path.name).replace(path)
