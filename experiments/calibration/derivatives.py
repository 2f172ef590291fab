"""How a blurred nucleus changes with its place, shape, brightness and blur.

All follow from the patch M that the renderer painted. For a Gaussian blur of variance s², moving
the nucleus along a gives −∂M/∂a, straining it gives −(b ∂M/∂a + s² ∂²M/∂a∂b), and a wider blur
gives s² ∂²M/∂a² for each unit of log s.
"""

import numpy as np

from embryosim.agents.support.kernels import fast

CENTRE, STRAIN, SHARED = slice(1, 4), slice(4, 10), slice(10, 13)
"""The terms: log brightness; z, y, x in µm; zz, yy, xx, zy, zx, yx; and those of `Scene.shared`."""
STRAINS = np.array([0, 1, 2, 0, 0, 1]), np.array([0, 1, 2, 1, 2, 2])
_FAINTEST = 0.005
_VOXELS_A_DATUM = 8
"""Neighbouring misses are alike, so they count for less than independent ones."""


@fast
def products(
    patch: np.ndarray,
    dome: np.ndarray,
    start: tuple[int, ...],
    centre: np.ndarray,
    sigma: np.ndarray,
    counts: float,
    voxel_size: np.ndarray,
    light: np.ndarray,
    misses: np.ndarray,
) -> np.ndarray:
    """Return the products of the terms and the misses under `patch`, over the misses' variance.

    `light` is that of all nuclei. Voxels count less where others are brighter than this one's
    `counts`. `start` and `centre` are in voxels, and `sigma` is in µm.
    """
    deep = int(len(patch) > 1)
    rim, corner = np.array([deep, 1, 1]), np.array(start)
    low = np.maximum(-corner, rim)
    high = np.minimum(np.array(light.shape) - corner, np.array(patch.shape) - rim)
    rows, n = np.empty((np.maximum(high - low, 0).prod(), 14), np.float32), 0
    (pz, py, px), (sz, sy, sx) = 1 / voxel_size, sigma**2
    for k in range(low[0], high[0]):
        below, plane, above = patch[k - deep], patch[k], patch[k + deep]
        z = (start[0] + k - centre[0]) / pz
        for j in range(low[1], high[1]):
            y = (start[1] + j - centre[1]) / py
            for i in range(low[2], high[2]):
                own, x = float(plane[j, i]) + 0.0, (start[2] + i - centre[2]) / px
                if own < _FAINTEST * counts:
                    continue
                dz = (above[j, i] - below[j, i]) * pz / 2
                dy = (plane[j + 1, i] - plane[j - 1, i]) * py / 2
                dx = (plane[j, i + 1] - plane[j, i - 1]) * px / 2
                zz = (above[j, i] + below[j, i] - 2 * own) * pz * pz * sz
                yy = (plane[j + 1, i] + plane[j - 1, i] - 2 * own) * py * py * sy
                xx = (plane[j, i + 1] + plane[j, i - 1] - 2 * own) * px * px * sx
                zy = above[j + 1, i] - above[j - 1, i] - below[j + 1, i] + below[j - 1, i]
                zx = above[j, i + 1] - above[j, i - 1] - below[j, i + 1] + below[j, i - 1]
                yx = plane[j + 1, i + 1] - plane[j + 1, i - 1]
                yx += plane[j - 1, i - 1] - plane[j - 1, i + 1]
                at = start[0] + k, start[1] + j, start[2] + i
                weight = 1 / np.sqrt(1 + ((light[at] - own) / counts) ** 2)
                terms = (
                    own,
                    -dz,
                    -dy,
                    -dx,
                    -z * dz - zz,
                    -y * dy - yy,
                    -x * dx - xx,
                    -z * dy - y * dz - zy * pz * py * (sz + sy) / 4,
                    -z * dx - x * dz - zx * pz * px * (sz + sx) / 4,
                    -y * dx - x * dy - yx * py * px * (sy + sx) / 4,
                    zz,
                    yy + xx,
                    dome[k, j, i] + 0.0 if dome.size else 0.0,
                    misses[at] + 0.0,
                )
                for term, value in enumerate(terms):
                    rows[n, term] = weight * value
                n += 1
    sums = rows[:n].T @ rows[:n]
    return sums / (_VOXELS_A_DATUM * (sums[-1, -1] / max(n, 1) + (0.02 * counts) ** 2))
