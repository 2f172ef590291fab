"""Frames of any size, which are read by regions of z, y, x. A 2D frame has one slice."""

from itertools import product
from typing import Any, TypeAlias

import numpy as np
from scipy import ndimage

from embryosim.agents.support.region import Region


class StoredVolume:
    """An array of any kind that can be sliced, which is called `name`."""

    def __init__(self, array: Any, name: str) -> None:
        self.array, self.name = array if hasattr(array, "shape") else np.asarray(array), name
        if len(self.array.shape) not in (2, 3) or np.dtype(self.array.dtype).kind not in "buif":
            raise ValueError(f"{name} is no 2D or 3D image: its shape is {self.array.shape}")
        self.shape = (1, *self.array.shape)[-3:]

    def read(self, region: Region) -> np.ndarray:
        values = np.asarray(self.array[region.slices()[-len(self.array.shape) :]])
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError(f"{self.name} has NaN or infinite values: fill them with background")
        return values.reshape(region.shape)


class InterpolatedVolume:
    """A `source` on a grid of `shape`, whose voxels the 4 × 4 `matrix` maps to the source's."""

    def __init__(self, source: StoredVolume, matrix: np.ndarray, shape: tuple[int, ...]) -> None:
        self.source, self.matrix, self.shape = source, matrix, shape

    def read(self, region: Region) -> np.ndarray:
        linear, offset = self.matrix[:3, :3], self.matrix[:3, 3]
        corners = np.array(list(product(*zip(*region, strict=True)))) @ linear.T + offset
        last = np.subtract(self.source.shape, 1)
        low, high = (
            np.floor(ends).clip(0, last).astype(int)
            for ends in (corners.min(0) - 1, corners.max(0) + 2)
        )
        part = self.source.read(Region.of(high + 1 - low, low)).astype(np.float32)
        offset = linear @ region.start + offset - low
        return ndimage.affine_transform(part, linear, offset, region.shape, order=1, mode="nearest")


Volume: TypeAlias = StoredVolume | InterpolatedVolume


def around(voxel: np.ndarray, reach: np.ndarray, shape: tuple[int, ...]) -> Region:
    """Return the voxels of a frame that lie within `reach` of one."""
    return Region.of(2 * reach + 1, voxel - reach).overlap(Region.of(shape))
