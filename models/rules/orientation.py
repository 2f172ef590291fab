"""How nuclei are turned. Own axis 0 is the major axis; axis 2 lies along the last division."""

import numpy as np
from scipy.spatial.transform import Rotation

from embryosim.agents.support.kernels import kernel
from embryosim.models.rules.neighbours import lengths

SPIN = 0.008  # radians per source frame, about each axis


def directions(count: int, flat_axis: int | None, rng: np.random.Generator) -> np.ndarray:
    """Return (count, 3) random unit vectors, within the plane of 2D tracks."""
    vectors = rng.normal(size=(count, 3))
    if flat_axis is not None:
        vectors[:, flat_axis] = 0
    return vectors / lengths(vectors)[:, None]


def oriented(
    born_along: np.ndarray, major: np.ndarray, flat_axis: int | None, rng: np.random.Generator
) -> np.ndarray:
    """Return rotation vectors that put axis 2 on unit `born_along` and axis 0 nearest `major`."""
    noise = directions(len(major), flat_axis, rng)
    major = major / np.maximum(lengths(major), 1e-300)[:, None] + 1e-4 * noise
    middle = np.cross(born_along, major)
    middle /= lengths(middle)[:, None]
    axes = np.stack([np.cross(middle, born_along), middle, born_along], axis=-1)
    return Rotation.from_matrix(axes).as_rotvec() if len(axes) else np.empty((0, 3))


def rotated(vectors: np.ndarray, rotations: np.ndarray, flat_axis: int | None) -> np.ndarray:
    """Return (n, 3) `vectors` turned by rotation vectors, and kept in the plane of 2D tracks."""
    vectors = Rotation.from_rotvec(rotations).apply(vectors)
    if flat_axis is not None:
        vectors[:, flat_axis] = 0
    return vectors


def major_axes(rotations: np.ndarray, flat_axis: int | None) -> np.ndarray:
    """Return the (n, 3) unit vectors along the nuclei's major axes."""
    return rotated(np.array([1.0, 0, 0]), rotations, flat_axis)


def turns_between(axes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the smallest rotation vectors that lay (n, 3) `axes` along `targets`, either way."""
    hinges, cosines = np.cross(axes, targets), (axes * targets).sum(axis=1)
    sines = lengths(hinges)
    angles = np.copysign(np.arctan2(sines, abs(cosines)), cosines)
    return hinges * (angles / np.maximum(sines, 1e-300))[:, None]


def spins(count: int, flat_axis: int | None, rng: np.random.Generator) -> np.ndarray:
    """Return (count, 3) slow angular velocities, which keep the major axis of 2D nuclei flat."""
    axes = np.ones(3) if flat_axis is None else np.eye(3)[flat_axis]
    return rng.normal(0, SPIN, (count, 3)) * axes


@kernel
def turned(rotations: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Return (n, 3) rotation vectors, each followed by a turn: the product of their quaternions.

    SciPy's `Rotation` takes several times as long; see `tests/benchmarks/dynamics.py libraries`.
    """
    result = np.empty(rotations.shape)
    for row in range(len(rotations)):
        a, b, c, d = _quaternion(turns[row, 0], turns[row, 1], turns[row, 2])
        e, f, g, h = _quaternion(rotations[row, 0], rotations[row, 1], rotations[row, 2])
        w = a * e - b * f - c * g - d * h
        i = a * f + b * e + c * h - d * g
        j = a * g - b * h + c * e + d * f
        k = a * h + b * g - c * f + d * e
        sine = max(np.sqrt(i * i + j * j + k * k), 1e-300)
        scale = (2 if w >= 0 else -2) * np.arctan2(sine, abs(w)) / sine
        result[row, 0], result[row, 1], result[row, 2] = scale * i, scale * j, scale * k
    return result


@kernel
def _quaternion(i: float, j: float, k: float) -> tuple[float, float, float, float]:
    angle = max(np.sqrt(i * i + j * j + k * k), 1e-300)
    scale = np.sin(angle / 2) / angle
    return np.cos(angle / 2), scale * i, scale * j, scale * k
