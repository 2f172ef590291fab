"""Views: where the camera's voxels lie in the specimen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import cosdg, sindg

FUSED: Final = -1
"""In place of a view's number: the grid of the fused truth."""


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
    turn: tuple[float, ...] = (0.0, 0.0, 0.0)
    """The stage's error: a further rotation vector in degrees, along the view's z, y, x."""
    shift: tuple[float, ...] = (0.0, 0.0, 0.0)
    """The stage's error: the µm by which `centre` misses the middle, along the view's z, y, x."""

    @property
    def nominal(self) -> "View":
        """The view as the microscope's user believes it to be, without the stage's error."""
        return replace(self, turn=(0.0, 0.0, 0.0), shift=(0.0, 0.0, 0.0))

    @property
    def isotropic(self) -> "View":
        """The same field from the same first voxel, in cubes of the voxel's smallest side."""
        sides, shape = np.array(self.voxel_size), np.array(self.shape)
        is_flat = np.array([shape[0] == 1, False, False])  # a single slice keeps its thickness
        cubes = np.where(is_flat, sides, sides[~is_flat].min())
        steps = np.floor((shape - 1) * sides / cubes + 1e-6)
        shift = self.shift + ((shape - 1) * sides - steps * cubes) / 2
        voxel_size, counts = tuple(cubes.tolist()), tuple(int(step) + 1 for step in steps)
        return replace(self, voxel_size=voxel_size, shape=counts, shift=tuple(shift.tolist()))

    @cached_property
    def rotation(self) -> np.ndarray:
        cosine, sine = cosdg(self.angle), sindg(self.angle)
        about_y = np.array([[cosine, 0, -sine], [0, 1, 0], [sine, 0, cosine]])
        return Rotation.from_rotvec(self.turn, degrees=True).as_matrix() @ about_y + 0.0

    @cached_property
    def affine(self) -> np.ndarray:
        """The 4 × 4 map from z, y, x in µm to voxels; whole numbers are voxel centres."""
        affine = np.eye(4)
        affine[:3, :3] = self.rotation / np.array(self.voxel_size)[:, None]
        affine[:3, 3] = (np.array(self.shape) - 1) / 2 - affine[:3, :3] @ self.centre
        affine[:3, 3] += np.divide(self.shift, self.voxel_size)
        return affine

    def to_specimen(self, voxels: np.ndarray) -> np.ndarray:
        """Map (n, 3) voxels to z, y, x in µm."""
        offsets = (voxels - (np.array(self.shape) - 1) / 2) * self.voxel_size - self.shift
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
