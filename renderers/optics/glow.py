"""Diffuse light, from a coarse map."""

from typing import NamedTuple

import numpy as np

from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import between, f32
from embryosim.renderers.lanes import LANES, gather_pairs, load, load_within, store, store_within
from embryosim.renderers.optics.illumination import EVEN, Illumination, lighting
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

    def add_to(self, light: np.ndarray, region: Region, illumination: Illumination = EVEN) -> None:
        """Add the glow, as the `illumination` lights it, to the `light` of `region`."""
        glow = self._replace(
            photons=np.ascontiguousarray(self.photons, f32), shadow=float(self.shadow)
        )
        _upsample(glow, region.start, illumination, light)


def nodes_around(region: Region, origin: np.ndarray | float, strides: np.ndarray) -> Region:
    """Return the nodes that enclose `region`, if they lie `strides` voxels apart from `origin`.

    With powers of two for strides, a voxel's place among the nodes is exact in any region.
    """
    first = np.floor((np.array(region.start) - origin) / strides)
    return Region.of(np.ceil((np.array(region.stop) - 1 - origin) / strides) - first + 1, first)


@kernel
def _upsample(
    glow: Glow, start: tuple[int, ...], illumination: Illumination, light: np.ndarray
) -> None:
    """Interpolate along z, then x, then y, so that the last and largest pass runs along rows."""
    (origin, scale, photons, shadow), (depth, height, width) = glow, light.shape
    pitch, columns = width + LANES, photons.shape[2]
    # Lanes past the end of a row read two further nodes, which stay dark.
    nodes, lefts = np.zeros(columns + 2, f32), np.full(pitch, columns, np.uint32)
    weights = np.zeros(pitch, f32)
    for i in range(width):
        lefts[i], _, weights[i] = neighbouring_nodes((start[2] + i - origin[2]) * scale[2], columns)
    top = neighbouring_nodes((start[1] - origin[1]) * scale[1], photons.shape[1])[0]
    bottom = neighbouring_nodes((start[1] + height - origin[1]) * scale[1], photons.shape[1])[1]
    rows, lit = np.zeros((bottom + 1 - top) * pitch, f32), np.zeros(bottom + 1, np.uint32)
    for z in range(depth):
        k0, k1, a = neighbouring_nodes((start[0] + z - origin[0]) * scale[0], photons.shape[0])
        for j in range(top, bottom + 1):
            bright = 0
            for i in range(columns):
                nodes[i] = between(photons[k0, j, i], photons[k1, j, i], a)
                bright += nodes[i] != 0
            for i in range(0, width if bright or lit[j] else 0, LANES):
                left, right = gather_pairs(nodes, 0, lefts, i)
                store(rows, (j - top) * pitch + i, between(left, right, load(weights, i)))
            lit[j] = bright
        for y in range(height):
            j0, j1, b = neighbouring_nodes((start[1] + y - origin[1]) * scale[1], photons.shape[1])
            factor = lighting(illumination, start[0] + z, start[1] + y, f32(shadow))
            above, below, at = (j0 - top) * pitch, (j1 - top) * pitch, (z * height + y) * width
            for i in range(0, width if lit[j0] or lit[j1] else 0, LANES):
                values = factor * between(load(rows, above + i), load(rows, below + i), b)
                store_within(light, at + i, load_within(light, at + i) + values)
