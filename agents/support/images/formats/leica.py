"""Leica LIF. Each series is an image, and so is each tile of a mosaic."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from liffile import LifFile

from embryosim.agents.support.images.stored import StoredArray

_AXES = dict(zip("TCZYXSλΛMAL", "TCZYXSCCPPP", strict=True))
"""Wavelengths are channels. Tiles, rotations and loops are images."""


def open_arrays(path: Path) -> list[StoredArray]:
    """Open each series, except raw lifetime histograms."""
    with LifFile(path) as lif:
        return [
            _series(path, index, image)
            for index, image in enumerate(lif.images)
            if not image.is_flim
        ]


def _series(path: Path, index: int, image: Any) -> StoredArray:
    axes = "".join(_AXES.get(axis, "Q") for axis in image.dims)
    metres = {axis: image.coords[axis] for axis in "ZYX" if axis in image.coords}
    sizes = {axis: abs(float(at[1] - at[0])) * 1e6 for axis, at in metres.items()}
    if "Y" not in axes:  # a section along x and z is a 2D image
        axes, sizes["Y"] = axes.replace("Z", "Y"), sizes.pop("Z", 0)
    load = partial(_load, path, index)
    return StoredArray(load, image.shape, image.dtype, axes, sizes, name=image.name)


def _load(path: Path, index: int) -> np.ndarray:
    with LifFile(path) as lif:
        image: Any = lif.images[index]
        if image.memory_block.size < image.nbytes:
            raise ValueError(f"the pixels of {image.name} are missing or cut short")
        return image.asarray(out="memmap", mode="c")  # liffile reorders colours in place
