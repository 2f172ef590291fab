"""Views: where the camera's voxels lie in the specimen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import cosdg, sindg


@dataclass(frozen=True)
class View:
    """The specimen turned by `angle` degrees about y. The objective looks along +z."""

    angle: float
    voxel_size: tuple[float, ...]
    shape: tuple[int, ...]
    centre: tuple[float, ...]
    """The point of the specimen, in µm, that lies in the middle of the field."""
    planar: bool = False
    """The specimen is 2D, with no light above or below its plane."""

    @cached_property
    def rotation(self) -> np.ndarray:
        cosine, sine = cosdg(self.angle), sindg(self.angle)
        return np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]]) + 0.0

    @cached_property
    def affine(self) -> np.ndarray:
        """The 4 × 4 map from z, y, x in µm to voxels; whole numbers are voxel centres."""
        affine = np.eye(4)
        affine[:3, :3] = self.rotation / np.array(self.voxel_size)[:, None]
        affine[:3, 3] = (np.array(self.shape) - 1) / 2 - affine[:3, :3] @ self.centre
        return affine

    def to_specimen(self, voxels: np.ndarray) -> np.ndarray:
        """Map (n, 3) voxels to z, y, x in µm."""
        offsets = (voxels - (np.array(self.shape) - 1) / 2) * self.voxel_size
        return offsets @ self.rotation + self.centre

    def to_voxels(self, positions: np.ndarray) -> np.ndarray:
        """Map (n, 3) positions. Unlike BLAS, this rounds a row alike among any other rows."""
        z, y, x = positions.T
        voxels = np.column_stack([a * z + b * y + c * x + d for a, b, c, d in self.affine[:3]])
        if self.planar:
            voxels[:, 0] = 0
        return voxels

    def distance_outside(self, positions: np.ndarray) -> np.ndarray:
        """Return the µm that (n, 3) positions lie beyond a face of the field; negative inside."""
        half = np.array(self.shape) / 2
        beyond = np.abs(self.to_voxels(positions) + 0.5 - half) - half
        return (beyond * self.voxel_size).max(axis=1)
