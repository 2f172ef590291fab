"""A volume or a whole time lapse as one ImageJ file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from embryosim.agents.support.atomic import atomic

_SLICES_AT_ONCE = 32
_SURELY_UNDER_4_GB = 3e9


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
            imagej=True,
            photometric="minisblack",
            truncate=math.prod(shape) * dtype.itemsize > _SURELY_UNDER_4_GB,
            resolution=(1 / voxel_size[2], 1 / voxel_size[1]),
            metadata={"axes": "TZYX", "spacing": voxel_size[0], "unit": "um"},
            software="embryosim",
        )
