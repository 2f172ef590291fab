"""Diffuse light, from a coarse map: haze that tissue scatters, and the tissue's own glow."""

from typing import NamedTuple

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import f32, fma
from embryosim.renderers.optics.blur import add_blurred
from embryosim.renderers.optics.illumination import Illumination
from embryosim.renderers.optics.tissue import Lattice, interpolate, neighbouring_nodes

HAZE_SIGMA = 2.0
"""How far scattered light spreads, in nuclear radii."""


def haze(lattice: Lattice, nuclei: np.ndarray, scattered: np.ndarray) -> np.ndarray:
    """Return the map of photons a voxel, if each nucleus loses the share `scattered` to haze."""
    source = lattice.spread(nuclei["centre"], nuclei["radius"], nuclei["photons"] * scattered)
    sigma = HAZE_SIGMA * nuclei["radius"].mean() / lattice.step
    spread = np.zeros_like(source)
    add_blurred(source, (0, 0, 0), np.full(3, sigma, np.float32), spread)
    spread[[0, -1]] = spread[:, [0, -1]] = spread[:, :, [0, -1]] = 0  # so is all beyond the map
    return spread


class Glow(NamedTuple):
    """Light that is interpolated from the nodes of a coarse map."""

    origin: np.ndarray
    """Where node 0 lies, in voxels."""
    nodes_per_voxel: np.ndarray
    photons: np.ndarray
    """What a voxel receives, at each node."""

    def sample(self, voxels: np.ndarray) -> np.ndarray:
        """Return the photons at (n, 3) voxel positions."""
        return interpolate(self.photons, (voxels - self.origin) * self.nodes_per_voxel)

    def add_to(self, light: np.ndarray, region: Region, illumination: Illumination) -> None:
        """Add the glow, times each slice's factor, to the `light` of `region`."""
        slices = illumination.slices
        _upsample(self.photons, self.origin, self.nodes_per_voxel, region.start, slices, light)


@kernel
def _upsample(
    glow: np.ndarray,
    origin: np.ndarray,
    scale: np.ndarray,
    start: tuple[int, ...],
    slices: np.ndarray,
    light: np.ndarray,
) -> None:
    """Interpolate along z, then x, then y, so that the last and largest pass runs along rows."""
    width = light.shape[2]
    lefts, shares = np.empty(width, np.uint64), np.empty(width, np.float32)
    for i in range(width):
        lefts[i], _, shares[i] = neighbouring_nodes(
            (start[2] + i - origin[2]) * scale[2], glow.shape[2]
        )
    nodes, rows = np.zeros(glow.shape[2] + 1, np.float32), np.empty((2, width), np.float32)
    for z in range(light.shape[0]):
        k0, k1, a = neighbouring_nodes((start[0] + z - origin[0]) * scale[0], glow.shape[0])
        held, lit = -1, False
        for y in range(light.shape[1]):
            j0, j1, b = neighbouring_nodes((start[1] + y - origin[1]) * scale[1], glow.shape[1])
            if j0 != held:
                held, lit = j0, False
                for side, j in ((0, j0), (1, j1)):
                    for i in range(glow.shape[2]):
                        nodes[i] = ((1 - a) * glow[k0, j, i] + a * glow[k1, j, i]) * slices[
                            start[0] + z
                        ]
                        lit |= nodes[i] > 0
                    for i in range(width):
                        left, right = nodes[lefts[i]], nodes[lefts[i] + np.uint64(1)]
                        rows[side, i] = fma(right - left, shares[i], left)
            if lit:
                for i in range(width):
                    light[z, y, i] += fma(rows[1, i] - rows[0, i], f32(b), rows[0, i])
