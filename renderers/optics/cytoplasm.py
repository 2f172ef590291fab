"""The glow of cytoplasm and yolk: even up to the specimen's outline, but for dark granules.

It is worked out on every few pixels of each slice, counted from the field's corner, and
interpolated between them. The granules are a repeating pattern in the specimen's own axes.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import between, f32, floor, fma, maximum, minimum
from embryosim.renderers.lanes import (
    LANES,
    Lanes,
    gather,
    lane_numbers,
    lanes,
    load,
    store,
    store_within,
    where,
)
from embryosim.renderers.optics.glow import Glow, resample
from embryosim.renderers.optics.illumination import Illumination
from embryosim.renderers.optics.tissue import Lattice, neighbouring_nodes
from embryosim.renderers.scene.views import View

_SIDE = 64
_GRANULE = 2.7
"""A granule's diameter in texels."""
_TILT = Rotation.from_rotvec([0.5, 0.7, 0.3]).as_matrix()
"""No slice lies along the pattern's axes, so none repeats."""


class Granules:
    """The pattern of granules `size` µm across, as a `view` with a PSF of `sigma` µm sees it."""

    def __init__(self, view: View, size: float, sigma: np.ndarray) -> None:
        self.size = size
        self.stride = int(2 ** np.log2(size / 2 / min(view.voxel_size[1:])).clip(0, 4).round())
        """Pixels between samples: a power of two, so that their places are exact."""
        self.to_texels = _TILT * _GRANULE / size @ np.linalg.inv(view.affine)[:3]
        blur = np.hypot(sigma / view.voxel_size, np.sqrt(1 / 12)) * [not view.planar, 1, 1]
        waves = np.ix_(fft.fftfreq(_SIDE), fft.fftfreq(_SIDE), fft.rfftfreq(_SIDE))
        along = (sum(map(np.multiply, waves, step)) for step in (self.to_texels[:, :3] * blur).T)
        kept = np.exp(-2 * np.pi**2 * sum(map(np.square, along)), dtype=np.float32)
        texels = np.pad(fft.irfftn(_spectrum() * kept), (0, 1), "wrap")
        self.texels = texels.ravel()

    def shifted(self, shift: np.ndarray) -> np.ndarray:
        """Return the 3 × 4 map from voxels to texels when the pattern has moved by `shift` µm."""
        offset = (self.to_texels[:, 3] - _TILT @ shift * _GRANULE / self.size) % _SIDE
        return np.column_stack([self.to_texels[:, :3], offset])


@cache
def _spectrum() -> np.ndarray:
    """Return that of dark balls of two sizes in a mottled glow, less its mean of 1."""
    rng, shape = np.random.default_rng(1665), (_SIDE,) * 3
    mottle = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 3, mode="wrap")
    glow = np.exp(0.25 * mottle / mottle.std())
    for sigma, density in ((1.0, 0.009), (1.7, 0.0012)):
        seeds = (rng.random(shape) < density).astype(np.float32)
        balls = ndimage.gaussian_filter(seeds, sigma, mode="wrap") * (2 * np.pi) ** 1.5 * sigma**3
        glow *= 1 - (2.5 * balls - 0.25).clip(0, 1)
    return fft.rfftn((glow / glow.mean() - 1).astype(np.float32))


class Cytoplasm(NamedTuple):
    lattice: Lattice
    maps: np.ndarray
    """Three values at each node: a voxel's photons, the depth below the outline in widths of its
    blur, and the granules' contrast."""
    granules: Granules
    shift: np.ndarray
    """Of the granules, in µm."""
    shadow: float

    def sample(self, voxels: np.ndarray) -> np.ndarray:
        """Return the mean photons at (n, 3) voxel positions inside the specimen."""
        return self.lattice.sample(self.maps[0], voxels)

    def add_to(self, light: np.ndarray, region: Region, illumination: Illumination) -> None:
        """Add the glow to the `light` of `region`."""
        lattice, granules = self.lattice, self.granules
        strides = np.array([1, granules.stride, granules.stride])
        first = region.start // strides
        shape = -(-np.subtract(region.stop, 1) // strides) - first + 1
        photons = np.zeros(shape, np.float32)
        _sample(
            self.maps,
            (lattice.origin, lattice.nodes_per_voxel),
            (granules.texels, granules.shifted(self.shift)),
            first * strides,
            granules.stride,
            photons,
        )
        Glow(1.0 * first * strides, 1 / strides, photons, self.shadow).add_to(
            light, region, illumination
        )


@kernel
def _sample(
    maps: np.ndarray,
    lattice: tuple[np.ndarray, np.ndarray],
    granules: tuple[np.ndarray, np.ndarray],
    start: np.ndarray,
    stride: int,
    photons: np.ndarray,
) -> None:
    """Fill `photons`, whose samples lie `stride` pixels apart from the voxel `start`."""
    (origin, scale), (texels, to_texels), width = lattice, granules, photons.shape[2]
    pitch = width + LANES
    lefts, weights = np.zeros(pitch, np.uint32), np.zeros(pitch, f32)
    along_x, places = np.zeros(3 * pitch, f32), np.empty(LANES, np.uint32)
    for i in range(width):
        x = start[2] + i * stride
        lefts[i], _, weights[i] = neighbouring_nodes((x - origin[2]) * scale[2], maps.shape[3])
        for axis in range(3):
            along_x[axis * pitch + i] = to_texels[axis, 2] * x % _SIDE
    nodes, rows = np.zeros(maps.shape[3] + 1, f32), np.zeros(6 * pitch + LANES, f32)
    for k in range(photons.shape[0]):
        z, held, low, high = start[0] + k, -1, 0, 0
        k0, k1, a = neighbouring_nodes((z - origin[0]) * scale[0], maps.shape[1])
        for j in range(photons.shape[1]):
            y = start[1] + j * stride
            j0, j1, b = neighbouring_nodes((y - origin[1]) * scale[1], maps.shape[2])
            if j0 != held:
                for row in range(6):  # each map's row of nodes before the samples, and after them
                    m, node = row // 2, j1 if row % 2 else j0
                    for i in range(maps.shape[3]):
                        nodes[i] = between(maps[m, k0, node, i], maps[m, k1, node, i], a)
                    resample(nodes, lefts, weights, rows, row * pitch)
                held, low, high = j0, width, 0
                for i in range(width):
                    if maximum(rows[2 * pitch + i], rows[3 * pitch + i]) > -0.6:
                        low, high = min(low, i), i + 1
            base = (
                f32((to_texels[0, 0] * z + to_texels[0, 1] * y + to_texels[0, 3]) % _SIDE),
                f32((to_texels[1, 0] * z + to_texels[1, 1] * y + to_texels[1, 3]) % _SIDE),
                f32((to_texels[2, 0] * z + to_texels[2, 1] * y + to_texels[2, 3]) % _SIDE),
            )
            for i in range(low, high, LANES):
                u, v = base[0] + load(along_x, i), base[1] + load(along_x, pitch + i)
                pattern = _pattern(texels, u, v, base[2] + load(along_x, 2 * pitch + i), places)
                glow = between(load(rows, i), load(rows, pitch + i), b)
                inside = between(load(rows, 2 * pitch + i), load(rows, 3 * pitch + i), b) + 0.5
                contrast = between(load(rows, 4 * pitch + i), load(rows, 5 * pitch + i), b)
                inside = where(lane_numbers() < high - i, minimum(maximum(inside, 0), 1), 0)
                glow *= maximum(fma(contrast, pattern, 1), 0)
                at = (k * photons.shape[1] + j) * width + i
                store_within(photons, at, glow * inside * inside * (3 - 2 * inside))


@inlined
def _pattern(texels: np.ndarray, u: Lanes, v: Lanes, w: Lanes, places: np.ndarray) -> Lanes:
    """Interpolate the repeating `texels`, which have one more than `_SIDE` along each axis."""
    k, j, i = lanes(u, np.int32), lanes(v, np.int32), lanes(w, np.int32)
    a, b, c, line, plane = u - floor(u), v - floor(v), w - floor(w), _SIDE + 1, (_SIDE + 1) ** 2
    store(places, 0, (k & _SIDE - 1) * plane + (j & _SIDE - 1) * line + (i & _SIDE - 1))
    near = between(_pair(texels, 0, places, c), _pair(texels, line, places, c), b)
    far = between(_pair(texels, plane, places, c), _pair(texels, plane + line, places, c), b)
    return between(near, far, a)


@inlined
def _pair(texels: np.ndarray, first: int, places: np.ndarray, weight: Lanes) -> Lanes:
    return between(gather(texels, first, places, 0), gather(texels, first + 1, places, 0), weight)
