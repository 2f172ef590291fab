"""What the readers of tracks and of images share: limits, file order and guards."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

MAX_POINTS: Final = 200_000_000
MAX_FRAMES: Final = 1_000_000
MAX_VOXELS: Final = 2**38
"""In one time point of an image that is read piece by piece."""
MAX_VOXELS_AT_ONCE: Final = 2**32
"""In what must be unpacked whole: a plane, a Zarr chunk or a mask."""


def check_limit(count: float, limit: int, what: str) -> None:
    """Refuse more than `limit` of `what`."""
    if count > limit:
        raise ValueError(f"{count:,.0f} {what} are more than the limit of {limit:,}")


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort by name, with t2 before t10."""

    def key(path: Path) -> tuple[list[int | str], str]:
        parts = re.split("([0-9]+)", path.name.lower())
        return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name

    return sorted(paths, key=key)


def visible_files(folder: Path) -> list[Path]:
    """List a folder in natural order, without hidden entries."""
    return natural_order(path for path in folder.iterdir() if not path.name.startswith("."))


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turn whatever a decoder makes of a damaged file into one line that names the file."""
    try:
        yield
    except MemoryError as error:
        raise MemoryError(f"{source}: there is not enough memory to read it") from error
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise type(error)(f"{error.filename}: {error.strerror}") from error
        cause = "".join(c if c.isprintable() else " " for c in " ".join(str(error).split())[:500])
        if type(error) is not ValueError:
            cause = f"damaged or not in the expected format ({type(error).__name__}: {cause})"
        raise ValueError(f"{source}: {cause}") from error


def is_zarr(path: Path) -> bool:
    """Tell a Zarr store, which is a folder, from a folder of files."""
    return any((path / marker).is_file() for marker in ("zarr.json", ".zgroup", ".zarray"))
