"""How well an image bears out an ellipsoid."""

import numpy as np
from numba import njit

from embryosim.segmentation import tune
from embryosim.segmentation.fitting import (
    NEAREST,
    RAYS,
    STEP,
    STEPS,
    find_edge,
    in_view,
    slope_at,
    value_at,
)
from embryosim.segmentation.geometry import ball_points, directions, length, times
from embryosim.segmentation.grid import Grid
from embryosim.segmentation.scheduler import Rows

NAMES = "rim inside outside hollow rough seen rimseen steep edge wide leak".split()


def weigh(grid: Grid, rows: Rows) -> Rows:
    D = tune.D
    centers = (rows["center"] - grid.origin) / grid.spacing
    axes = rows["axes"] / grid.spacing[:, None]
    normals = np.ascontiguousarray(np.linalg.inv(rows["axes"]).transpose(0, 2, 1))
    out = np.zeros((len(centers), len(NAMES)))
    _weigh(
        grid.values,
        grid.spacing,
        centers,
        axes,
        normals,
        directions(grid.ndim, RAYS[grid.ndim]),
        ball_points(grid.ndim, 64),
        tune.arr(),
        out,
    )
    f = dict(zip(NAMES, out.T))
    f["contrast"] = f["inside"] - f["outside"]
    f["confidence"] = (
        f["rim"]
        * np.clip(1 - D["hollow"] * f["hollow"], 0, 1)
        * np.clip(1 - D["inner"] * f["rough"], 0, 1)
        * (f["contrast"] > 0)
    )
    return {**rows, **f}


@njit(cache=True, nogil=True, fastmath=True)
def _weigh(values, spacing, centers, all_axes, all_normals, rays, points, P, out):
    count = len(rays)
    prior = np.exp(-0.5 * ((NEAREST + STEP * (np.arange(STEPS) - 0.5) - 1) / P[3]) ** 2)
    arc, agree, steep = np.zeros(count), np.zeros(count), np.zeros(count)
    inner, outer, edge = np.zeros(count), np.zeros(count), np.zeros(count)
    for row in range(len(centers)):
        (z, y, x), axes, normals = centers[row], all_axes[row], all_normals[row]
        n = 0
        for k in range(count):
            dz, dy, dx = times(axes, rays[k, 0], rays[k, 1], rays[k, 2])
            if not in_view(values, z + dz, y + dy, x + dx):
                continue
            s, fall = find_edge(values, (z, y, x), (dz, dy, dx), prior)
            nz, ny, nx = times(normals, rays[k, 0], rays[k, 1], rays[k, 2])
            arc[n] = length((nz, ny, nx))
            gz, gy, gx = slope_at(values, z + s * dz, y + s * dy, x + s * dx)
            gz, gy, gx = gz / spacing[0], gy / spacing[1], gx / spacing[2]
            steep[n] = max(gz * nz + gy * ny + gx * nx, 0.0) / arc[n]
            cosine = steep[n] / (length((gz, gy, gx)) + 1e-30)
            agree[n] = cosine ** (2 * P[5]) * np.exp(-0.5 * ((s - 1) / P[3]) ** 2)
            inner[n] = value_at(values, z + 0.65 * dz, y + 0.65 * dy, x + 0.65 * dx)
            outer[n] = value_at(values, z + 1.35 * dz, y + 1.35 * dy, x + 1.35 * dx)
            edge[n] = value_at(values, z + s * dz, y + s * dy, x + s * dx)
            n += 1
        if n < count // 4:
            continue
        typical = np.median(steep[:n]) + 1e-30
        rim = total = 0.0
        for k in range(n):
            rim += arc[k] * agree[k] * min(steep[k] / (P[4] * typical), 1.0)
            total += arc[k]
        inside, outside, level = np.median(inner[:n]), np.median(outer[:n]), np.median(edge[:n])
        hollow = rough = 0.0
        seen = core = 0
        for k in range(len(points)):
            dz, dy, dx = times(axes, points[k, 0], points[k, 1], points[k, 2])
            seen += in_view(values, z + dz, y + dy, x + dx)
            pz, py, px = z + 0.75 * dz, y + 0.75 * dy, x + 0.75 * dx
            if in_view(values, pz, py, px):
                core += 1
                hollow += min(
                    max(
                        (level - value_at(values, pz, py, px)) / (abs(level - outside) + 1e-30)
                        + 0.3,
                        0.0,
                    ),
                    1.0,
                )
                gz, gy, gx = slope_at(values, pz, py, px)
                gz, gy, gx = gz / spacing[0], gy / spacing[1], gx / spacing[2]
                nz, ny, nx = times(normals, points[k, 0], points[k, 1], points[k, 2])
                outward = max(gz * nz + gy * ny + gx * nx, 0.0) / length((nz, ny, nx))
                rough += min(
                    np.sqrt(max(gz * gz + gy * gy + gx * gx - outward**2, 0.0)) / typical, 1.0
                )
        out[row, 0] = rim / total
        out[row, 1], out[row, 2] = inside, outside
        out[row, 3], out[row, 4] = hollow / max(core, 1), rough / max(core, 1)
        out[row, 5], out[row, 6] = seen / len(points), n / count
        out[row, 7], out[row, 8] = typical, level
