"""Files that are either whole or absent."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_FOLDER = ".partial"


def partial_folder(path: Path) -> Path:
    """Return where `path` is written until it is whole."""
    return path.with_name(f".{path.name}{PARTIAL_FOLDER}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden place for the file or folder `path`, and move it there on success."""
    staging = partial_folder(path)
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        written = staging / path.name
        yield written
        if written.is_dir() and path.is_dir():
            path.rename(staging / f"old-{path.name}")
        written.replace(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
