"""What Imaris and BigDataViewer share: an HDF5 dataset for each time point and channel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.images.formats.blocks import BlockArray


def volume_at(file: Any, name: str) -> Any:
    """Return a dataset, which may lie in a linked file."""
    if (dataset := file.get(name)) is None:
        links = [file.get(name.rsplit("/", up)[0], getlink=True) for up in (2, 1, 0)]
        lost = [link.filename for link in links if hasattr(link, "filename")]
        raise ValueError(f"{lost[0] if lost else name} is missing")
    return dataset


def linked_files(path: Path, file: Any, names: list[list[str]]) -> tuple[Path, ...]:
    """Return `path` and each other file that holds one of the datasets, all of which must exist."""
    homes = dict.fromkeys(
        Path(volume_at(file, name).file.filename) for row in names for name in row
    )
    others = (path.parent / home.name for home in homes if not home.samefile(path))
    return (path, *others)


def load_volumes(
    opened: Callable[[], Any], names: list[list[str]], shape: tuple[int, ...], dtype: np.dtype
) -> BlockArray:
    """Return a lazy t, c, z, y, x array of the datasets `names[t][c]`."""
    file = opened()

    def read(index: tuple[int, ...], box: tuple[slice, ...]) -> np.ndarray:
        return volume_at(file, names[index[0]][index[1]])[box].astype(dtype, copy=False)

    return BlockArray(shape, dtype, 2, read)
