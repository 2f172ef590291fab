"""Diffuse light, from a coarse map."""

from typing import NamedTuple

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import between, f32
from embryosim.renderers.optics.illumination import Illumination, lighting
from embryosim.renderers.optics.tissue import interpolate, neighbouring_nodes


class Glow(NamedTuple):
    """Light that is interpolated from the nodes of a coarse map."""

    origin: np.ndarray
    """Where node 0 lies, in voxels."""
    nodes_per_voxel: np.ndarray
    photons: np.ndarray
    """What a voxel receives, at each node."""
    shadow: float = 0.0
    """The depth of the stripes that fall on it."""

    def sample(self, voxels: np.ndarray) -> np.ndarray:
        """Return the photons at (n, 3) voxel positions."""
        return interpolate(self.photons, (voxels - self.origin) * self.nodes_per_voxel)

    def add_to(self, light: np.ndarray, region: Region, illumination: Illumination) -> None:
        """Add the glow, as the `illumination` lights it, to the `light` of `region`."""
        _upsample(self._replace(shadow=float(self.shadow)), region.start, illumination, light)


@kernel
def _upsample(
    glow: Glow, start: tuple[int, ...], illumination: Illumination, light: np.ndarray
) -> None:
    """Interpolate along z, then x, then y, so that the last and largest pass runs along rows."""
    (origin, scale, photons, shadow), width = glow, light.shape[2]
    lefts, weights = np.empty(width, np.uint64), np.empty(width, np.float32)
    for i in range(width):
        x = (start[2] + i - origin[2]) * scale[2]
        lefts[i], _, weights[i] = neighbouring_nodes(x, photons.shape[2])
    nodes, rows = np.zeros(photons.shape[2] + 1, np.float32), np.empty((2, width), np.float32)
    lit = np.zeros(2, np.bool_)
    for z in range(light.shape[0]):
        k0, k1, a = neighbouring_nodes((start[0] + z - origin[0]) * scale[0], photons.shape[0])
        ready = -1  # the last row of nodes that is interpolated along x; `rows` holds two in turn
        for y in range(light.shape[1]):
            j0, j1, b = neighbouring_nodes((start[1] + y - origin[1]) * scale[1], photons.shape[1])
            for j in range(max(j0, ready + 1), j1 + 1):
                ready, side, bright = j, j % 2, 0
                for i in range(photons.shape[2]):
                    nodes[i] = between(f32(photons[k0, j, i]), f32(photons[k1, j, i]), f32(a))
                    bright += nodes[i] != 0
                lit[side] = bright > 0
                if bright:
                    for i in range(width):
                        left = lefts[i]
                        rows[side, i] = between(nodes[left], nodes[left + np.uint64(1)], weights[i])
                else:
                    rows[side] = 0
            if lit[j0 % 2] or lit[j1 % 2]:
                factor = lighting(illumination, start[0] + z, start[1] + y, f32(shadow))
                low, high, row = rows[j0 % 2], rows[j1 % 2], light[z, y]
                for i in range(width):
                    row[i] += factor * between(low[i], high[i], f32(b))
