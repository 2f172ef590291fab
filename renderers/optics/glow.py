"""Diffuse light, from a coarse map."""

from typing import NamedTuple

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import between, f32
from embryosim.renderers.lanes import (
    LANES,
    gather,
    lane_numbers,
    load,
    load_within,
    store,
    store_within,
    where,
)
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
        glow = self._replace(
            photons=np.ascontiguousarray(self.photons, f32), shadow=float(self.shadow)
        )
        _upsample(glow, region.start, illumination, light)


@inlined
def resample(
    nodes: np.ndarray, lefts: np.ndarray, weights: np.ndarray, rows: np.ndarray, at: int
) -> None:
    """Fill `rows` from `at` on with values between the nodes `lefts` and the next.

    `lefts` and `weights` end in a lane's worth of zeros.
    """
    for i in range(0, len(lefts) - LANES, LANES):
        left, right = gather(nodes, 0, lefts, i), gather(nodes, 1, lefts, i)
        store(rows, at + i, between(left, right, load(weights, i)))


@kernel
def _upsample(
    glow: Glow, start: tuple[int, ...], illumination: Illumination, light: np.ndarray
) -> None:
    """Interpolate along z, then x, then y, so that the last and largest pass runs along rows."""
    (origin, scale, photons, shadow), width = glow, light.shape[2]
    pitch = width + LANES
    lefts, weights = np.zeros(pitch, np.uint32), np.zeros(pitch, f32)
    for i in range(width):
        x = (start[2] + i - origin[2]) * scale[2]
        lefts[i], _, weights[i] = neighbouring_nodes(x, photons.shape[2])
    nodes, rows = np.zeros(photons.shape[2] + 1, f32), np.empty(2 * pitch, f32)
    lit = np.zeros(2, np.int64)
    for z in range(light.shape[0]):
        k0, k1, a = neighbouring_nodes((start[0] + z - origin[0]) * scale[0], photons.shape[0])
        ready = -1  # the last row of nodes that is interpolated along x; `rows` holds two in turn
        for y in range(light.shape[1]):
            j0, j1, b = neighbouring_nodes((start[1] + y - origin[1]) * scale[1], photons.shape[1])
            for j in range(max(j0, ready + 1), j1 + 1):
                ready, side, bright = j, j % 2, 0
                for i in range(photons.shape[2]):
                    nodes[i] = between(photons[k0, j, i], photons[k1, j, i], a)
                    bright += nodes[i] != 0
                lit[side] = bright
                if bright:
                    resample(nodes, lefts, weights, rows, side * pitch)
                for i in range(0, 0 if bright else width, LANES):
                    store(rows, side * pitch + i, 0)
            if lit[j0 % 2] or lit[j1 % 2]:
                factor = lighting(illumination, start[0] + z, start[1] + y, f32(shadow))
                low, high, at = j0 % 2 * pitch, j1 % 2 * pitch, (z * light.shape[1] + y) * width
                for i in range(0, width, LANES):
                    glow_here = factor * between(load(rows, low + i), load(rows, high + i), b)
                    glow_here = where(lane_numbers() < width - i, glow_here, 0)
                    store_within(light, at + i, load_within(light, at + i) + glow_here)
