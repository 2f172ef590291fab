"""A whole time lapse as one ImageJ file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from embryosim.agents.support.atomic import atomic
from embryosim.renderers.scene.views import View

_SLICES_AT_ONCE = 32
_SURELY_UNDER_4_GB = 3e9


def write_hyperstack(path: Path, frames: Sequence[Any], view: View) -> None:
    """Stream uint16 `frames`. Past 4 GB the file lists one page only, as ImageJ's own do."""

    def planes() -> Iterator[np.ndarray]:
        for frame in frames:
            if frame.ndim == 2:
                yield np.asarray(frame)
            for z in range(0, view.shape[0] * (frame.ndim == 3), _SLICES_AT_ONCE):
                yield from frame[z : z + _SLICES_AT_ONCE]

    shape = (len(frames), *view.shape)
    with atomic(path) as staged:
        tifffile.imwrite(
            staged,
            planes(),
            shape=shape,
            dtype=np.uint16,
            imagej=True,
            photometric="minisblack",
            truncate=bool(2 * np.prod(shape, dtype=float) > _SURELY_UNDER_4_GB),
            resolution=(1 / view.voxel_size[2], 1 / view.voxel_size[1]),
            metadata={"axes": "TZYX", "spacing": view.voxel_size[0], "unit": "um"},
        )
