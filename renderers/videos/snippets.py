"""Real nuclei: cut a library from annotated images."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from embryosim.agents.support.threads import each_in_threads
from embryosim.renderers.videos.cubes import EXTENT, texel_distances, texel_positions
from embryosim.renderers.videos.library import NucleusLibrary

_LAYERS = 11
"""Texels through a nucleus that was seen in 2D, and is taken for an ellipsoid in depth."""
_MASK_BLUR = 0.6
"""Voxels; rounds off the steps of a mask."""


class Snippet(NamedTuple):
    """One nucleus in a box of z, y, x voxels. A 2D nucleus has one slice."""

    light: np.ndarray
    """Its fluorescence without the background, on any scale."""
    mask: np.ndarray


class Pose(NamedTuple):
    """The ellipsoid that a nucleus's cubes are fitted to."""

    centre: np.ndarray
    """In voxels."""
    axes: np.ndarray
    """Columns in µm: the major semi-axis within a slice, the one along z, and the minor one."""

    @classmethod
    def of(cls, mask: np.ndarray, voxel_size: Sequence[float]) -> "Pose":
        """Return the upright one that has a mask's volume, and its spread along each own axis."""
        voxels, size = np.argwhere(mask), np.array(voxel_size)
        spread = np.cov((voxels * size).T, bias=True) + np.diag(size**2 / 12)
        (minor, major), directions = np.linalg.eigh(spread[1:, 1:])
        y, x = directions[:, 1]
        semi_axes = np.sqrt([major, spread[0, 0], minor])
        if len(mask) == 1:
            semi_axes[1] = (major * minor) ** 0.25
            radius = np.sqrt(len(voxels) * size[1:].prod() / np.pi)
        else:
            radius = np.cbrt(len(voxels) * size.prod() * 3 / (4 * np.pi))
        semi_axes *= radius / np.cbrt(semi_axes.prod())
        return cls(voxels.mean(axis=0), np.array([[0, 1, 0], [y, 0, x], [x, 0, -y]]) * semi_axes)

    def distances(self, shape: tuple[int, ...], voxel_size: Any) -> np.ndarray:
        """Return how far each voxel of a box lies from the centre, in semi-axes."""
        offsets = (np.moveaxis(np.indices(shape), 0, -1) - self.centre) * voxel_size
        return np.linalg.norm(offsets @ np.linalg.inv(self.axes).T, axis=-1)


def fits_a_cube(mask: np.ndarray, voxel_size: Sequence[float]) -> bool:
    """Tell whether a library can hold the shape, and not for example a crescent or two pieces."""
    pose = Pose.of(mask, voxel_size)
    own = (np.argwhere(mask) - pose.centre) * voxel_size @ np.linalg.inv(pose.axes).T
    return bool((np.abs(own).max(axis=1) > EXTENT - 0.05).mean() < 0.02)


def cut_library(
    snippets: Iterable[tuple[np.ndarray, np.ndarray]], voxel_size: Sequence[float]
) -> NucleusLibrary:
    """Make a library of real nuclei, for the setting `library`.

    Parameters
    ----------
    snippets
        For each nucleus, its light without the background and its mask, both (z, y, x) in one box.
        A 2D nucleus has one slice.
    voxel_size
        z, y, x in µm.

    Returns
    -------
    NucleusLibrary
        Its nuclei turn only about z, so they keep the stretch that a microscope gives along it.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.renderers import cut_library
    >>> mask = np.linalg.norm(np.indices((15, 15, 15)) - 7, axis=0) < 5
    >>> len(cut_library([(100.0 * mask, mask)], (1, 1, 1)))
    1
    """
    boxes = [Snippet(light.clip(0), mask > 0) for light, mask in snippets]
    if not boxes or not all(mask.ndim == 3 and mask.any() for _, mask in boxes):
        raise ValueError("a library needs snippets with the axes z, y, x and a nucleus in each")
    return cut_posed(boxes, [Pose.of(mask, voxel_size) for _, mask in boxes], voxel_size)


def cut_posed(
    snippets: Sequence[Snippet], poses: Sequence[Pose], voxel_size: Sequence[float]
) -> NucleusLibrary:
    """Return the library of nuclei whose poses are known. An empty mask means the ellipsoid."""
    semi_axes = np.linalg.norm([pose.axes for pose in poses], axis=1)
    pixels = 2 * EXTENT * np.median(semi_axes[:, 0]) / min(voxel_size[1:])
    if all(len(light) == 1 for light, _ in snippets):
        side = 64 if pixels < 48 else 128
        shape = (side, 1, side)
    else:
        shape = (32 if pixels < 28 else 48,) * 3
    cubes = each_in_threads(partial(_cubes, voxel_size=voxel_size, shape=shape), snippets, poses)
    levels, textures = map(np.stack, zip(*cubes, strict=True))
    aspects = semi_axes / np.cbrt(semi_axes.prod(axis=1, keepdims=True))
    return NucleusLibrary(levels, textures, aspects, upright=True)


def _cubes(
    snippet: Snippet, pose: Pose, voxel_size: Sequence[float], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the level and the texture of one nucleus."""
    light, mask = snippet
    own = np.stack(np.broadcast_arrays(*texel_positions(shape)), axis=-1)
    voxels = np.moveaxis(own @ pose.axes.T / voxel_size + pose.centre, -1, 0)
    level = texel_distances(shape)
    if mask.any():
        margin = np.array([2 * (len(mask) > 1), 2, 2])
        soft = np.pad(mask.astype(np.float32), margin[:, None])
        soft = ndimage.gaussian_filter(soft, _MASK_BLUR * (margin > 0))
        cover = ndimage.map_coordinates(
            soft, voxels + margin[:, None, None, None], order=1, mode="nearest"
        )
        filled = np.pi / (2 * EXTENT) ** 2 * (1 if shape[1] == 1 else 4 / 3 / (2 * EXTENT))
        level = _level(cover > np.quantile(cover, 1 - filled))
        nearest = ndimage.distance_transform_edt(
            ~mask, voxel_size, return_distances=False, return_indices=True
        )
        light = light[tuple(nearest)]
    texture = ndimage.map_coordinates(light, voxels, np.float32, order=2, mode="nearest")
    texture = texture.clip(min(light.min(), 0))
    mean = texture[level < 1].mean()
    texture = texture / mean if mean > 0 else np.ones_like(texture)
    if shape[1] == 1:
        level = np.hypot(level, texel_positions((1, _LAYERS, 1))[1])
    return level, np.broadcast_to(texture, level.shape)


def _level(inside: np.ndarray) -> np.ndarray:
    """Return 1 + the signed distance from the outline, which stays within the cube."""
    texel, full = 2 * EXTENT / len(inside), inside.shape
    inside = inside.squeeze()
    inside = np.pad(inside[(slice(1, -1),) * inside.ndim], 1)
    outwards, inwards = map(ndimage.distance_transform_edt, (~inside, inside))
    distance = ndimage.gaussian_filter(np.where(inside, 0.5 - inwards, outwards - 0.5), 0.8)
    distance -= np.quantile(distance, inside.mean())  # smoothing would shrink it
    return (1 + texel * distance).clip(0).astype(np.float32).reshape(full)
