"""ImageJ's TIFF, which holds a volume or a whole time lapse with its voxel size."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from embryosim.agents.support.atomic import atomic

_SLICES_AT_ONCE = 32
_SURELY_UNDER_4_GB = 3e9


def imagej_options(axes: str, sides: Sequence[float] | None) -> dict[str, Any]:
    """Return the options of `tifffile.imwrite` that tell ImageJ the axes and the voxel size."""
    if not sides:
        return {"imagej": True, "metadata": {"axes": axes}}
    metadata = {"axes": axes, "spacing": sides[0], "unit": "um"}
    return {"imagej": True, "metadata": metadata, "resolution": (1 / sides[2], 1 / sides[1])}


def write_imagej(path: Path, frames: Sequence[Any], voxel_size: tuple[float, ...]) -> None:
    """Stream 2D or 3D `frames`. Past 4 GB the file lists one page only, as ImageJ's own do."""

    def planes() -> Iterator[np.ndarray]:
        for frame in frames:
            volume = np.asarray(frame)[None] if frame.ndim == 2 else frame
            for z in range(0, volume.shape[0], _SLICES_AT_ONCE):
                yield from volume[z : z + _SLICES_AT_ONCE]

    shape, dtype = (len(frames), *(1, *frames[0].shape)[-3:]), frames[0].dtype
    with atomic(path) as staged:
        tifffile.imwrite(
            staged,
            planes(),
            shape=shape,
            dtype=dtype,
            photometric="minisblack",
            truncate=math.prod(shape) * dtype.itemsize > _SURELY_UNDER_4_GB,
            software="embryosim",
            **imagej_options("TZYX", voxel_size),
        )
