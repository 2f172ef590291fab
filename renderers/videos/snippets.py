"""Real nuclei: cut a library from annotated images."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from embryosim.renderers.videos.cubes import EXTENT, texel_positions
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
    """The upright ellipsoid that has a mask's volume and its spread along each own axis."""

    centre: np.ndarray
    """In voxels."""
    axes: np.ndarray
    """Rows of z, y, x: the major axis within a slice, z, and the minor axis."""
    semi_axes: np.ndarray
    """In µm."""


def pose_of(mask: np.ndarray, voxel_size: Sequence[float]) -> Pose:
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
    return Pose(voxels.mean(axis=0), np.array([[0, y, x], [1, 0, 0], [0, x, -y]]), semi_axes)


def fits_a_cube(mask: np.ndarray, voxel_size: Sequence[float]) -> bool:
    """Tell whether a library can hold the shape, and not for example a crescent or two pieces."""
    pose = pose_of(mask, voxel_size)
    own = (np.argwhere(mask) - pose.centre) * voxel_size @ pose.axes.T / pose.semi_axes
    return bool((np.abs(own).max(axis=1) > EXTENT - 0.05).mean() < 0.02)


def cut_library(snippets: Iterable[Snippet], voxel_size: Sequence[float]) -> NucleusLibrary:
    """Return an upright library of `snippets`, whose voxels measure z, y, x `voxel_size` µm."""
    snippets = [Snippet(light, mask > 0) for light, mask in snippets]
    if not snippets or not all(mask.ndim == 3 and mask.any() for _, mask in snippets):
        raise ValueError("a library needs snippets with the axes z, y, x and a nucleus in each")
    poses = [pose_of(mask, voxel_size) for _, mask in snippets]
    pixels = 2 * EXTENT * np.median([pose.semi_axes[0] for pose in poses]) / min(voxel_size[1:])
    if all(len(mask) == 1 for _, mask in snippets):
        side = 64 if pixels < 48 else 128
        shape = (side, 1, side)
    else:
        shape = (32 if pixels < 28 else 48,) * 3
    cubes = [_cubes(*pair, voxel_size, shape) for pair in zip(snippets, poses, strict=True)]
    levels, textures = map(np.stack, zip(*cubes, strict=True))
    aspects = np.stack([pose.semi_axes / np.cbrt(pose.semi_axes.prod()) for pose in poses])
    return NucleusLibrary(levels, textures, aspects, upright=True)


def _cubes(
    snippet: Snippet, pose: Pose, voxel_size: Sequence[float], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the level and the texture of one nucleus."""
    light, mask = snippet
    own = np.stack(np.broadcast_arrays(*texel_positions(shape)), axis=-1)
    voxels = np.moveaxis(own * pose.semi_axes @ pose.axes / voxel_size + pose.centre, -1, 0)
    margin = np.array([2 * (len(mask) > 1), 2, 2])
    soft = np.pad(mask.astype(np.float32), margin[:, None])
    soft = ndimage.gaussian_filter(soft, _MASK_BLUR * (margin > 0))
    cover = ndimage.map_coordinates(
        soft, voxels + margin[:, None, None, None], order=1, mode="nearest"
    )
    share = np.pi / (2 * EXTENT) ** 2 * (1 if shape[1] == 1 else 4 / 3 / (2 * EXTENT))
    level = _level(cover > np.quantile(cover, 1 - share))

    nearest = ndimage.distance_transform_edt(
        ~mask, voxel_size, return_distances=False, return_indices=True
    )
    continued = light[tuple(nearest)].clip(0).astype(np.float32)
    texture = ndimage.map_coordinates(continued, voxels, order=1, mode="nearest")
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
