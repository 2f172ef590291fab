"""Views: where the camera's voxels lie in the specimen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import cosdg, sindg

from embryosim.renderers.settings import MAX_SIDE, FieldSettings

MAX_FRAME_VOXELS = 10**12
_BODY_REACH = 1.7
"""No built-in nucleus reaches further from its centre, in radii."""
_BORDER = 4
_FEWEST_VOXELS = 16**3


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

    def to_voxels(self, positions: np.ndarray) -> np.ndarray:
        """Map (n, 3) positions. Unlike BLAS, this rounds a row alike among any other rows."""
        z, y, x = positions.T
        voxels = np.column_stack([a * z + b * y + c * x + d for a, b, c, d in self.affine[:3]])
        if self.planar:
            voxels[:, 0] = 0
        return voxels


def fit_views(
    field: FieldSettings,
    voxel_size: tuple[float, ...],
    box: np.ndarray,
    *,
    planar: bool,
) -> list[View]:
    """Return views of one shape, centred on the embryo. `box` comes from `turned_boxes`."""
    centre = box[0].mean(axis=0)
    shape: tuple[int, ...] | None = field.shape
    if shape is None:
        sides = np.ceil(field_extent(box) / voxel_size) + _BORDER
        shape = (1 if planar else int(sides[0]), int(sides[1]), int(sides[2]))
    if max(shape) > MAX_SIDE or np.prod(shape, dtype=float) > MAX_FRAME_VOXELS:
        raise ValueError(
            f"A frame of {shape} voxels of {voxel_size} µm is past the limit of {MAX_SIDE} a side "
            f"and {MAX_FRAME_VOXELS:.0e} in all: choose a larger voxel_size or a smaller shape"
        )
    planar = planar and shape[0] == 1
    if planar and any(angle % 180 for angle in field.views):
        raise ValueError(f"2D tracks can be viewed only at 0 and 180 degrees, not {field.views}")
    return [View(angle, voxel_size, shape, tuple(centre.tolist()), planar) for angle in field.views]


def turned_boxes(positions: np.ndarray, radii: np.ndarray, angles: tuple[float, ...]) -> np.ndarray:
    """Return the (1 + views, 2, 3) corners of the embryo's bounding boxes, in µm.

    The first is in the specimen's axes; each other is in a view's, about the first's middle.
    """
    reach = _BODY_REACH * radii[:, None]

    def corners(points: np.ndarray) -> np.ndarray:
        return np.array([(points - reach).min(axis=0), (points + reach).max(axis=0)])

    own = corners(positions)
    views = (View(angle, (1, 1, 1), (1, 1, 1), tuple(own.mean(axis=0))) for angle in angles)
    return np.stack([own, *(corners(view.to_voxels(positions)) for view in views)])


def field_extent(box: np.ndarray) -> np.ndarray:
    """Return the size in µm of the centred field that holds the embryo in every view."""
    return 2 * np.abs(box[1:]).max(axis=(0, 1))


def fitting_voxel_size(
    radius: float, extent: np.ndarray, most_voxels: float, *, planar: bool
) -> tuple[float, ...]:
    """Return voxels that resolve a nucleus of `radius` as real experiments do, or else the finest
    of which `most_voxels` hold `extent`."""
    pixel = radius / (10 if planar else 7)
    while True:
        sizes = tuple(
            float(f"{size:.2g}") for size in (max(radius / 2.5, 1.5 * pixel), pixel, pixel)
        )
        sides = (np.ceil(extent / sizes) + _BORDER)[planar:]
        if sides.prod() <= max(most_voxels, _FEWEST_VOXELS) and sides.max() <= MAX_SIDE:
            return sizes
        pixel *= 1.03
