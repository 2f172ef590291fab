"""Turn chosen ellipsoids into labels, each outlined at its own contrast.

A voxel belongs to the nearest rim, and stays if it is bright enough for that nucleus. The result
at a voxel depends only on the nuclei and the image around it, so blocks have no seams.
"""

from typing import Final

import numpy as np

from embryosim.agents.support.kernels import fast, kernel
from embryosim.agents.support.threads import in_slabs, in_threads
from embryosim.segmentation.ellipsoids.evidence import CLEAR_SHARE
from embryosim.segmentation.ellipsoids.rays import quantiles, values_around, values_at
from embryosim.segmentation.ellipsoids.survey import ImageProfile
from embryosim.segmentation.geometry import (
    ball_points,
    bounded,
    directions,
    equivalent_radii,
    length,
    sections,
    times,
)
from embryosim.segmentation.scheduler import Rows
from embryosim.segmentation.volume import Volume

REACH, CORE = 1.6, 0.55
"""In radii: the farthest that a nucleus reaches, and the part that it always holds."""
TAILS, LEVELS = (0.02, 0.04), (0.43, 0.2)
"""Outlines go from tight to wide as the `tail` along z grows, as people draw such nuclei."""
HEIGHTS, RESTS = (0.7, 1.5), (0.95, 1.03)
"""For tight and wide outlines: where they are expected, over the fit, along z and in all."""
POOLING = (0.0, 0.5)
"""For tight and wide outlines: the weight of the typical contrast against a nucleus's own."""
INTERIOR: Final = {2: 1.0, 3: 0.7}
"""A nucleus's brightness is the median within this many radii."""
PULL = 0.45
"""How much the level rises with each radius beyond where the outline is expected."""
ABOVE_BEYOND, PAST = 0.1, 0.15
"""Outside the ellipsoid, a voxel must also exceed by this share what lies so many radii past it."""
NOISE_LEFT, BLUR = 0.01, 0.03
"""Smoothing leaves this share of the contrast as noise, and is at least this many radii."""

_OTHER, _DIM, _BRIGHT, _BODY = range(4)


def outline(image: Volume, rows: Rows, survey: ImageProfile, level: float | None) -> np.ndarray:
    """Return labels in which row `i` is `i + 1`. `level` is a share of each nucleus's contrast."""
    labels = np.zeros(image.values.shape, np.int32)
    if not len(rows["center"]):
        return labels
    if survey.restoration:
        shapes = bounded(image, rows["center"], _round_bodies(rows["axes"], survey))
        in_slabs(_share_out, (*shapes, rows["radius"], 1.0), labels)
        return labels
    smooth = image.smoothed(outline_blur(image, survey))
    level = float(np.interp(survey.tail, TAILS, LEVELS)) if level is None else level
    height, rest, pooling = (
        np.interp(level, LEVELS[::-1], ends[::-1]) for ends in (HEIGHTS, RESTS, POOLING)
    )
    centers, axes = rows["center"], rows["axes"] * np.array([[height], [1], [1]])
    rays = directions(image.ndim, 64)
    inside = quantiles(
        values_around(smooth, centers, axes, INTERIOR[image.ndim] * ball_points(image.ndim, 64)),
        0.5,
    )
    rings = (values_around(smooth, centers, axes, reach * rays) for reach in (1.2, REACH))
    outside = quantiles(np.fmin(*rings), CLEAR_SHARE)
    contrast = np.nan_to_num(inside - outside)
    shares = level * np.clip(contrast / survey.contrast, 0.1, 10) ** -pooling
    at_center = np.nan_to_num(outside) + (shares - PULL * rest) * contrast
    shapes = bounded(image, centers, axes, REACH)
    in_slabs(_share_out, (*shapes, rows["radius"], REACH), labels)
    levels = np.nan_to_num(inside), at_center, PULL * contrast
    in_threads(_trim, (labels, smooth.values), (np.arange(len(centers)) + 1, *shapes, *levels))
    return labels


def outline_blur(image: Volume, survey: ImageProfile) -> np.ndarray:
    """Return the sigmas, in µm, of the image in which outlines are found."""
    return survey.sigmas(image, least=BLUR * survey.radius, noise=NOISE_LEFT)


def outline_reach(rows: Rows) -> np.ndarray:
    """Return how far from its centre each nucleus's outline reads the image, along z, y, x."""
    return (REACH + PAST) * np.linalg.norm(rows["axes"], axis=2) * [max(HEIGHTS), 1, 1]


def _round_bodies(axes: np.ndarray, survey: ImageProfile) -> np.ndarray:
    """Keep each fit's middle section, and give it a height from its own and the typical width."""
    bodies = np.zeros_like(axes)
    bodies[:, 1:, 1:] = sections(axes)
    typical = survey.radius / survey.tallness ** (1 / 3)
    heights = np.sqrt(typical * equivalent_radii(bodies, 2))
    bodies[:, 0, 0] = np.minimum(heights, REACH * np.linalg.norm(axes[:, 0], axis=1))
    return bodies


@fast
def _share_out(
    centers: np.ndarray,
    inverses: np.ndarray,
    bounds: np.ndarray,
    radii: np.ndarray,
    reach: float,
    planes: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Give each voxel within `reach` radii of a centre to the nearest rim."""
    nearest = np.empty(labels.shape[1:], np.float32)
    for n, k in enumerate(planes):
        for row in range(len(centers)):
            if not bounds[row, 0, 0] <= k < bounds[row, 1, 0]:
                continue
            (z, y, x), inverse, radius = centers[row], inverses[row], radii[row]
            for j in range(bounds[row, 0, 1], bounds[row, 1, 1]):
                # Along a line, the squared distance in radii is a parabola.
                u, v = times(inverse, k - z, j - y, 0.0), times(inverse, 0.0, 0.0, 1.0)
                steepness = length(v) ** 2
                offset = (u[0] * v[0] + u[1] * v[1] + u[2] * v[2]) / steepness
                least, middle = max(length(u) ** 2 - steepness * offset**2, 0.0), x - offset
                if least >= reach**2:
                    continue
                half = np.sqrt((reach**2 - least) / steepness)
                first, last = int(np.ceil(middle - half)), int(np.floor(middle + half))
                for i in range(max(first, 0), min(last + 1, labels.shape[2])):
                    beyond = (np.sqrt(least + steepness * (i - middle) ** 2) - 1) * radius
                    if not labels[n, j, i] or beyond < nearest[j, i]:
                        nearest[j, i], labels[n, j, i] = beyond, row + 1


@fast
def _trim(
    labels: np.ndarray,
    values: np.ndarray,
    numbers: np.ndarray,
    centers: np.ndarray,
    inverses: np.ndarray,
    bounds: np.ndarray,
    inside: np.ndarray,
    at_center: np.ndarray,
    rise: np.ndarray,
) -> None:
    """Keep of each label the bright voxels that hang on to its core, and the holes among them."""
    for row, label in enumerate(numbers):
        (z, y, x), inverse = centers[row], inverses[row]
        (k0, j0, i0), (k1, j1, i1) = bounds[row, 0], bounds[row, 1]
        state = np.zeros((k1 - k0, j1 - j0, i1 - i0), np.uint8)
        outer, count = np.empty((state.size, 3), np.int32), 0
        for k in range(k0, k1):
            for j in range(j0, j1):
                for i in range(i0, i1):
                    if labels[k, j, i] != label:
                        continue
                    rho = length(times(inverse, k - z, j - y, i - x))
                    bright = values[k, j, i] > at_center[row] + rise[row] * rho
                    body = rho < (0.8 if bright else CORE)
                    state[k - k0, j - j0, i - i0] = _BODY if body else _DIM + bright
                    if bright and rho > 1:
                        outer[count, 0], outer[count, 1], outer[count, 2] = k, j, i
                        count += 1
        for n, beyond in enumerate(_beyond(values, centers[row], inverse, outer[:count])):
            k, j, i = outer[n, 0], outer[n, 1], outer[n, 2]
            beyond = min(beyond, values[k, j, i])
            if values[k, j, i] <= beyond + ABOVE_BEYOND * (inside[row] - beyond):
                state[k - k0, j - j0, i - i0] = _DIM
        _flood(state, _BODY, _BRIGHT)
        _flood(state, _OTHER, _DIM)
        for k in range(k0, k1):
            for j in range(j0, j1):
                for i in range(i0, i1):
                    if labels[k, j, i] == label and state[k - k0, j - j0, i - i0] == _OTHER:
                        labels[k, j, i] = 0


@fast
def _beyond(
    values: np.ndarray, center: np.ndarray, inverse: np.ndarray, voxels: np.ndarray
) -> np.ndarray:
    """Return the darker of two points farther out than each voxel: just past it, and at `REACH`."""
    near, far = np.empty((3, len(voxels))), np.empty((3, len(voxels)))
    for n in range(len(voxels)):
        offset = voxels[n, 0] - center[0], voxels[n, 1] - center[1], voxels[n, 2] - center[2]
        rho = length(times(inverse, *offset))
        for axis in range(3):
            near[axis, n] = center[axis] + (1 + PAST / rho) * offset[axis]
            far[axis, n] = center[axis] + REACH / rho * offset[axis]
    return np.minimum(values_at(values, near), values_at(values, far))


@kernel
def _flood(state: np.ndarray, source: int, lowest: int) -> None:
    """Spread `source` across faces into the states from `lowest` to `_BRIGHT`.

    Sweeps back and forth until nothing changes, which for round shapes takes two or three.
    """
    depth, height, width = state.shape
    changed, step = True, 1
    while changed:
        changed = False
        for k in range(depth) if step > 0 else range(depth - 1, -1, -1):
            for j in range(height) if step > 0 else range(height - 1, -1, -1):
                for i in range(width) if step > 0 else range(width - 1, -1, -1):
                    if lowest <= state[k, j, i] <= _BRIGHT and (
                        state[k, j, max(i - 1, 0)] == source
                        or state[k, j, min(i + 1, width - 1)] == source
                        or state[k, max(j - 1, 0), i] == source
                        or state[k, min(j + 1, height - 1), i] == source
                        or state[max(k - 1, 0), j, i] == source
                        or state[min(k + 1, depth - 1), j, i] == source
                    ):
                        state[k, j, i], changed = source, True
        step = -step
