"""Nikon ND2. Each stage position is an image."""

import math
import threading
import weakref
from functools import partial
from pathlib import Path

import nd2
import numpy as np

from embryosim.agents.support.images.formats.blocks import BlockArray
from embryosim.agents.support.images.stored import StoredArray


def open_arrays(path: Path) -> list[StoredArray]:
    """Open the file's one array. Of a movie that was stopped early, the whole time points count."""
    with nd2.ND2File(path) as file:
        axes = "".join(axis if axis in "TCZYXSP" else "Q" for axis in file.sizes)
        shape, dtype, sizes = file.shape, file.dtype, _voxel_sizes(file)
        outer = sum(loop.count > 1 for loop in file.experiment)
        recorded, notes = file.attributes.sequenceCount, list[str]()
    if recorded < math.prod(shape[:outer]):
        whole = recorded // math.prod(shape[1:outer])
        if axes[0] != "T" or not whole:
            raise ValueError(f"only {recorded} of its {math.prod(shape[:outer])} planes are there")
        notes.append(f"The recording stopped after {whole} of {shape[0]} time points.")
        shape = (whole, *shape[1:])
    load = partial(_load, path, shape, outer)
    return [StoredArray(load, shape, dtype, axes, sizes, notes=tuple(notes))]


def _voxel_sizes(file: nd2.ND2File) -> dict[str, float]:
    """nd2 gives 1 µm along an axis that is not calibrated."""
    sizes = file.voxel_size()
    stated = [size != 1 for size in sizes]
    if not file.is_legacy and file.metadata.channels:
        stated = list(file.metadata.channels[0].volume.axesCalibrated)
    return {axis: size for axis, size, known in zip("XYZ", sizes, stated, strict=True) if known}


def _load(path: Path, shape: tuple[int, ...], outer: int) -> BlockArray:
    file, lock = nd2.ND2File(path), threading.Lock()

    def read(index: tuple[int, ...], box: tuple[slice, ...]) -> np.ndarray:
        number = int(np.ravel_multi_index(index, shape[:outer])) if outer else 0
        with lock:
            plane = file.read_frame(number)
        # nd2 makes up a plane that is lost, where a real one would be a view of the file's bytes.
        is_new = isinstance(plane.base, np.ndarray) and plane.base.flags.owndata
        if is_new and not plane.any():
            raise ValueError(f"its plane {number} is missing")
        return plane.reshape(shape[outer:])[box].copy()

    array = BlockArray(shape, file.dtype, outer, read)
    weakref.finalize(array, file.close)
    return array
