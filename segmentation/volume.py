"""Images as the methods see them: float32 volumes with a voxel size. A 2D image is one plane."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from embryosim.agents.support.filters import bin_means, gaussian, nearest_resampled
from embryosim.agents.support.images.reading import Image, read_image
from embryosim.agents.support.region import Region

MAX_ANISOTROPY = 1000


@dataclass(frozen=True)
class Volume:
    """`values[k, j, i]` lies at `origin + (k, j, i) * spacing`, in µm."""

    values: np.ndarray
    spacing: np.ndarray
    ndim: int
    origin: np.ndarray = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def of(cls, image: Any, spacing: np.ndarray, region: Region | None = None) -> Self:
        """Read a checked image, or a region of it."""
        region = region or Region.of(shape_3d(image))
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(image[region.slices()[-image.ndim :]], np.float32)
        if image.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError("the image holds NaN or infinite values")
        origin = spacing * region.start
        ndim = 2 if shape_3d(image)[0] == 1 else 3
        return cls(values.reshape(-1, *values.shape[-2:]), spacing, ndim, origin)

    @property
    def spatial(self) -> np.ndarray:
        """Mask of the axes along which the image extends."""
        return np.arange(3) >= 3 - self.ndim

    @property
    def pixel(self) -> float:
        """The shortest side of a voxel, in µm."""
        return float(self.spacing[self.spatial].min())

    @property
    def voxel_volume(self) -> float:
        """A voxel's volume, or a pixel's area."""
        return float(self.spacing[self.spatial].prod())

    @property
    def extent(self) -> np.ndarray:
        """The image's size along z, y, x, in µm."""
        return self.spacing * self.values.shape

    def part(self, region: Region) -> Self:
        """Return a copy of a region, which keeps its place."""
        values = self.values[region.slices()].copy()
        return replace(self, values=values, origin=self.origin + self.spacing * region.start)

    def binned(self, side: float) -> Self:
        """Average whole voxels into bins of at most `side` µm."""
        factors = np.maximum(self.spatial * side / self.spacing + 1e-6, 1).astype(int)
        values = bin_means(self.values, factors) if factors.max() > 1 else self.values
        origin = self.origin + self.spacing * (factors - 1) / 2
        return replace(self, values=values, spacing=self.spacing * factors, origin=origin)

    def smoothed(self, sigma: float | np.ndarray) -> Self:
        """Blur with a Gaussian of `sigma` µm."""
        return replace(self, values=gaussian(self.values, self.spatial * sigma / self.spacing))

    def positions(self, flat_indices: np.ndarray) -> np.ndarray:
        """Return the (n, 3) positions of voxels, in µm."""
        indices = np.column_stack(np.unravel_index(flat_indices, self.values.shape))
        return self.origin + indices * self.spacing

    def in_voxels(self, centers: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the centres and axes of ellipsoids in voxels."""
        return (centers - self.origin) / self.spacing, axes / self.spacing[:, None]

    def spread(self, values: np.ndarray, onto: "Volume") -> np.ndarray:
        """Repeat `values`, one for each bin of this grid, over the voxels that were binned."""
        return nearest_resampled(values, onto.spacing / self.spacing, onto.values.shape)


def shape_3d(image: Any) -> tuple[int, ...]:
    """Return the shape along z, y, x."""
    return (1, *image.shape)[-3:]


def checked_input(image: Any, spacing: ArrayLike | None) -> tuple[Any, np.ndarray]:
    """Return a 2D or 3D array of numbers, which may be lazy, and its voxel size along z, y, x.

    A path is read, and gives the voxel size unless `spacing` does.
    """
    if isinstance(image, str | PathLike | Image):
        stored = image if isinstance(image, Image) else read_image(image)
        if len(stored.frames) > 1:
            name = "The image" if stored is image else image
            raise ValueError(
                f"{name} holds {len(stored.frames)} time points: "
                "pass one of the frames of `read_image`"
            )
        image, spacing = stored.frames[0], stored.spacing if spacing is None else spacing
    if not all(hasattr(image, name) for name in ("shape", "ndim", "dtype")):
        image = np.asarray(image)
    if image.ndim not in (2, 3) or 0 in image.shape:
        raise ValueError(f"`image` must be 2D (y, x) or 3D (z, y, x), got shape {image.shape}")
    if image.ndim == 3 and image.shape[-1] <= 4 < min(image.shape[:2]):
        raise ValueError(f"`image` of shape {image.shape} has colours last: pass one channel")
    if image.dtype.kind not in "buif":
        raise ValueError(f"`image` must hold real numbers, got {image.dtype}")
    return image, checked_spacing(spacing, image.ndim)


def checked_spacing(spacing: ArrayLike | None, ndim: int) -> np.ndarray:
    """Return the voxel size along z, y, x from one number, or one for each axis."""
    sides = np.atleast_1d(np.asarray(1.0 if spacing is None else spacing, float))
    if sides.shape not in {(1,), (ndim,)} or not (np.isfinite(sides) & (sides > 0)).all():
        raise ValueError(f"`spacing` must be {ndim} positive lengths, got {sides.tolist()}")
    if sides.max() > MAX_ANISOTROPY * sides.min():
        raise ValueError(f"`spacing` {sides.tolist()} differs over {MAX_ANISOTROPY}-fold by axis")
    return np.concatenate([np.full(3 - len(sides), sides.min()), sides])
