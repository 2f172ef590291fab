"""Pull ellipsoids onto the edges around them."""

import numpy as np
from numba import njit

from embryosim.segmentation import tune
from embryosim.segmentation.geometry import Vector, directions, equivalent_radii, length, times
from embryosim.segmentation.grid import Grid
from embryosim.segmentation.scheduler import Rows

RAYS = {2: 32, 3: 80}
NEAREST, STEP, STEPS = 0.5, 0.1, 11


def fit_ellipsoids(grid: Grid, centers: np.ndarray, axes: np.ndarray) -> Rows:
    rays = directions(grid.ndim, RAYS[grid.ndim])
    centers, axes = (centers - grid.origin) / grid.spacing, axes / grid.spacing[:, None]
    u = rays[:, -grid.ndim :]
    a, b = np.triu_indices(grid.ndim)
    basis = np.column_stack([u, u[:, a] * u[:, b] * np.where(a == b, 1, 2**0.5)])
    moves = np.zeros((basis.shape[1], 3, 4))
    for n in range(grid.ndim):
        moves[n, 3 - grid.ndim + n, 3] = 1
    for n, (i, j) in enumerate(zip(a + 3 - grid.ndim, b + 3 - grid.ndim), grid.ndim):
        moves[n, i, j] = moves[n, j, i] = 1 if i == j else 0.5**0.5
    _fit(grid.values, centers, axes, rays, basis, moves, tune.arr())
    axes = axes * grid.spacing[:, None]
    return {
        "center": centers * grid.spacing + grid.origin,
        "axes": axes,
        "radius": equivalent_radii(axes, grid.ndim),
    }


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def value_at(values: np.ndarray, z: float, y: float, x: float) -> float:
    """Interpolate linearly; beyond the border, repeat it."""
    depth, height, width = values.shape
    y, x = min(max(y, 0.0), height - 1.0), min(max(x, 0.0), width - 1.0)
    j, i = np.uint32(y), np.uint32(x)
    j1, i1 = np.uint32(min(j + 1, height - 1)), np.uint32(min(i + 1, width - 1))
    y, x = y - j, x - i
    z = min(max(z, 0.0), depth - 1.0)
    k = np.uint32(z)
    top = values[k, j, i] + x * (values[k, j, i1] - values[k, j, i])
    near = top + y * (values[k, j1, i] + x * (values[k, j1, i1] - values[k, j1, i]) - top)
    if k == depth - 1:
        return near
    k1 = np.uint32(k + 1)
    top = values[k1, j, i] + x * (values[k1, j, i1] - values[k1, j, i])
    far = top + y * (values[k1, j1, i] + x * (values[k1, j1, i1] - values[k1, j1, i]) - top)
    return near + (z - k) * (far - near)


@njit(cache=True, nogil=True, fastmath=True)
def slope_at(values: np.ndarray, z: float, y: float, x: float) -> Vector:
    """Return the fall in intensity over one voxel along each axis."""
    along_z = 0.0
    if len(values) > 1:
        along_z = value_at(values, z - 0.5, y, x) - value_at(values, z + 0.5, y, x)
    return (
        along_z,
        value_at(values, z, y - 0.5, x) - value_at(values, z, y + 0.5, x),
        value_at(values, z, y, x - 0.5) - value_at(values, z, y, x + 0.5),
    )


@njit(cache=True, nogil=True, fastmath=True)
def in_view(values: np.ndarray, z: float, y: float, x: float) -> bool:
    """Tell whether a point lies in the image."""
    depth, height, width = values.shape
    return 0 <= z <= depth - 1 and 0 <= y <= height - 1 and 0 <= x <= width - 1


@njit(cache=True, nogil=True, fastmath=True)
def find_edge(
    values: np.ndarray, center: Vector, ray: Vector, prior: np.ndarray
) -> tuple[float, float]:
    """Return where the intensity falls fastest near the end of `ray`, in its lengths, and how fast."""
    (z, y, x), (dz, dy, dx) = center, ray
    last = value_at(values, z + NEAREST * dz, y + NEAREST * dy, x + NEAREST * dx)
    best, peak, before, after, previous, highest = 0, 0.0, 0.0, 0.0, 0.0, 0.0
    for step in range(1, STEPS):
        s = NEAREST + STEP * step
        value = value_at(values, z + s * dz, y + s * dy, x + s * dx)
        fall, last = last - value, value
        if fall * prior[step] > highest:
            best, peak, before, after, highest = step, fall, previous, fall, fall * prior[step]
        elif step == best + 1:
            after = fall
        previous = fall
    if best == 0:
        return 1.0, 0.0
    shift = (after - before) / (2 * max(2 * peak - before - after, 1e-6 * peak))
    return NEAREST + STEP * (best - 0.5 + min(max(shift, -0.5), 0.5)), peak / STEP


@njit(cache=True, nogil=True, fastmath=True)
def _fit(values, centers, all_axes, rays, basis, moves, P):
    count, terms = basis.shape
    prior = np.exp(-0.5 * ((NEAREST + STEP * (np.arange(STEPS) - 0.5) - 1) / P[0]) ** 2)
    offsets, falls, trust = np.zeros(count), np.zeros(count), np.zeros(count)
    system, change = np.zeros((terms, terms + 1)), np.zeros(terms)
    move = np.zeros((3, 4))
    for row in range(len(centers)):
        center, axes = centers[row], all_axes[row]
        transposed = axes.T
        for _ in range(int(P[2])):
            z, y, x = center
            total, seen = 0.0, 0
            for k in range(count):
                dz, dy, dx = times(axes, rays[k, 0], rays[k, 1], rays[k, 2])
                falls[k] = trust[k] = 0.0
                s, fall = find_edge(values, (z, y, x), (dz, dy, dx), prior)
                if fall > 0 and in_view(values, z + s * dz, y + s * dy, x + s * dx):
                    g = times(transposed, *slope_at(values, z + s * dz, y + s * dy, x + s * dx))
                    along = g[0] * rays[k, 0] + g[1] * rays[k, 1] + g[2] * rays[k, 2]
                    offsets[k], falls[k] = s - 1, fall
                    trust[k] = (max(along, 0.0) / (length(g) + 1e-30)) ** 4
                    total += fall
                    seen += 1
            if seen < terms:
                break
            for k in range(count):
                trust[k] *= min(falls[k] * seen / total, 1.0)
            change[:] = 0
            for attempt in range(3):
                system[:] = 0
                for k in range(count):
                    residual = offsets[k]
                    for a in range(terms):
                        residual -= basis[k, a] * change[a]
                    weight = trust[k] / (1 + (residual / (P[1] if attempt == 0 else P[1] / 3)) ** 2)
                    for a in range(terms):
                        for b in range(terms):
                            system[a, b] += weight * basis[k, a] * basis[k, b]
                        system[a, terms] += weight * basis[k, a] * offsets[k]
                for a in range(terms):
                    system[a, a] += P[6] * count / terms
                _solve(system, change)
            move[:] = 0
            largest = 0.0
            for a in range(terms):
                largest = max(largest, abs(change[a]))
            for a in range(terms):
                for i in range(3):
                    for j in range(4):
                        move[i, j] += change[a] * moves[a, i, j] * min(1.0, 0.4 / (largest + 1e-9))
            for i in range(3):
                az, ay, ax = axes[i]
                center[i] += az * move[0, 3] + ay * move[1, 3] + ax * move[2, 3]
                for j in range(3):
                    axes[i, j] += az * move[0, j] + ay * move[1, j] + ax * move[2, j]
            if largest < 0.02:
                break


@njit(cache=True, nogil=True, fastmath=True)
def _solve(system: np.ndarray, solution: np.ndarray) -> None:
    """Solve a positive definite system whose last column is the right-hand side."""
    size = len(solution)
    for pivot in range(size):
        for row in range(size):
            if row != pivot:
                factor = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, size + 1):
                    system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        solution[row] = system[row, size] / system[row, row]
