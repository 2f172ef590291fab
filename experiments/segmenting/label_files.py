"""Write label images that may be larger than memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from embryosim.renderers.formats.imagej import imagej_options

SOFTWARE = "embryosim segment"
_PLANES_AT_ONCE = 4
_SURELY_UNDER_4_GB = 2**33
"""Voxels of labels, once compressed."""


def scratch_array(path: Path, shape: tuple[int, ...], *, dtype: Any) -> Any:
    """Return an array of zeros on disk."""
    import zarr

    chunks = (_PLANES_AT_ONCE, 512, 512)[-len(shape) :]
    return zarr.create_array(path, shape=shape, dtype=dtype, chunks=chunks, overwrite=True)


def write_labels(path: Path, frames: Sequence[Any], dtype: type, sides: list[float] | None) -> None:
    """Write an ImageJ TIFF or, for more labels or bytes than that holds, an OME-TIFF.

    `sides` is the voxel size along z, y, x in µm.
    """
    ndim, is_series = frames[0].ndim, len(frames) > 1
    shape = (len(frames),) * is_series + tuple(frames[0].shape)
    is_plain = dtype == np.uint16 and np.prod(shape, dtype=float) < _SURELY_UNDER_4_GB

    def planes() -> Iterator[np.ndarray]:
        for frame in frames:
            if ndim == 2:
                yield frame[...].astype(dtype)
            for z in range(0, frame.shape[0] * (ndim == 3), _PLANES_AT_ONCE):
                yield from frame[z : z + _PLANES_AT_ONCE].astype(dtype)

    axes = "T" * is_series + "ZYX"[-ndim:]
    sizes = {f"PhysicalSize{axis}": side for axis, side in zip("ZYX", sides or (), strict=False)}
    as_ome: dict[str, Any] = {"ome": True, "bigtiff": True, "metadata": {"axes": axes} | sizes}
    tifffile.imwrite(
        path,
        planes(),
        shape=shape,
        dtype=dtype,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        software=SOFTWARE,
        **(imagej_options(axes, sides) if is_plain else as_ome),
    )


def is_written_by_segment(path: Path) -> bool:
    """Tell a label image of `embryosim segment`, of any version, from other files."""
    try:
        with tifffile.TiffFile(path) as labels:
            return labels.pages.first.software.startswith(SOFTWARE)
    except (ValueError, OSError, IndexError):
        return False
