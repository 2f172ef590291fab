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
    gather_pairs,
    lanes,
    load_within,
    store,
    store_within,
    true_lanes,
)
from embryosim.renderers.optics.glow import Glow, nodes_around
from embryosim.renderers.optics.illumination import Illumination
from embryosim.renderers.optics.microscope import Microscope
from embryosim.renderers.randomness import key
from embryosim.renderers.scene.views import View

SIDE = 64
_GRANULE = 2.7
"""A granule's diameter in texels."""
_TILT = Rotation.from_rotvec([0.5, 0.7, 0.3]).as_matrix()
"""No slice lies along the pattern's axes, so none repeats."""
_STREAMING = np.array([0.04, 0.01, 0.02])
"""How far granules move in a frame of the source, in their diameters."""


class Granules(NamedTuple):
    """A repeating pattern of granules `size` µm across, as one view sees it."""

    size: float
    stride: int
    """Pixels between samples."""
    to_texels: np.ndarray
    """The 3 × 4 map from voxels."""
    texels: np.ndarray

    @classmethod
    def of(cls, size: float, view: View, microscope: Microscope) -> "Granules":
        stride = int(2 ** np.log2(size / 2 / min(view.voxel_size[1:])).clip(0, 4).round())
        texel, sigma = np.full(3, size / _GRANULE), microscope.psf_sigma
        steps = _to_texels(texel, view)[:, :3] * [not view.planar, 1, 1]
        passed = _gaussian_transfer(steps, 0 if microscope.convolution else sigma / view.voxel_size)
        if microscope.convolution:
            passed = passed * _transfer(steps, microscope.convolution.psf)
        if halo := microscope.halo:
            passed *= 1 - halo.fraction * (1 - _gaussian_transfer(steps, halo.sigma))
        return cls.repeating(fft.irfftn(_spectrum() * passed), texel, stride, view)

    @classmethod
    def repeating(
        cls, pattern: np.ndarray, texel: np.ndarray, stride: int, view: View
    ) -> "Granules":
        """Return those of a cube of `SIDE` texels, each `texel` µm along the specimen's z, y, x."""
        texels = np.pad(pattern, (0, 1), "wrap").ravel()
        return cls(_GRANULE * texel[2], stride, _to_texels(texel, view), texels)

    def moved(self, seed: int, time: float, drift: np.ndarray) -> "Granules":
        """Return them after streaming for `time` frames of the source, and `drift` µm away."""
        start = np.random.default_rng(key(seed, "granules")).uniform(0, 100, 3)
        shift = _TILT @ (start + _STREAMING * time + drift / self.size) * _GRANULE
        offset = (self.to_texels[:, 3] - shift) % SIDE
        return self._replace(to_texels=np.column_stack([self.to_texels[:, :3], offset]))


def _to_texels(texel: np.ndarray, view: View) -> np.ndarray:
    return _TILT / texel @ np.linalg.inv(view.affine)[:3]


def _gaussian_transfer(steps: np.ndarray, sigma: np.ndarray | float) -> np.ndarray:
    """Return that of a blur of `sigma` voxels, and of a voxel, whose edges are the `steps`."""
    waves = np.ix_(fft.fftfreq(SIDE), fft.fftfreq(SIDE), fft.rfftfreq(SIDE))
    blurs = (steps * np.hypot(sigma, np.sqrt(1 / 12))).T
    along = (sum(map(np.multiply, waves, blur)) for blur in blurs)
    return np.exp(-2 * np.pi**2 * sum(map(np.square, along)), dtype=f32)


def _transfer(steps: np.ndarray, psf: np.ndarray) -> np.ndarray:
    """Return the transfer function of a PSF, whose voxels each go to the nearest texel."""
    offsets = np.ix_(*(np.arange(side) - side // 2 for side in psf.shape))
    texels = (np.rint(sum(map(np.multiply, offsets, row))).astype(int) % SIDE for row in steps)
    wrapped = np.zeros((SIDE,) * 3, f32)
    np.add.at(wrapped, tuple(texels), psf)
    return fft.rfftn(wrapped)


@cache
def _spectrum() -> np.ndarray:
    """Return that of dark balls of two sizes in a mottled glow, less its mean of 1."""
    rng, shape = np.random.default_rng(1665), (SIDE,) * 3
    mottle = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 3, mode="wrap")
    glow = np.exp(0.25 * mottle / mottle.std())
    for sigma, density in ((1.0, 0.009), (1.7, 0.0012)):
        seeds = (rng.random(shape) < density).astype(np.float32)
        balls = ndimage.gaussian_filter(seeds, sigma, mode="wrap") * (2 * np.pi) ** 1.5 * sigma**3
        glow *= 1 - (2.5 * balls - 0.25).clip(0, 1)
    return fft.rfftn((glow / glow.mean() - 1).astype(np.float32))


class Cytoplasm(NamedTuple):
    glow: Glow
    """Without the outline and the granules."""
    depths: np.ndarray
    """At its nodes: how far they lie below the outline, in widths of its blur."""
    contrasts: np.ndarray
    """At its nodes: that of the granules."""
    granules: Granules

    def sample(self, voxels: np.ndarray) -> np.ndarray:
        """Return the mean photons at (n, 3) voxel positions inside the specimen."""
        return self.glow.sample(voxels)

    def add_to(self, light: np.ndarray, region: Region, illumination: Illumination) -> None:
        """Add the glow to the `light` of `region`."""
        even, granules = self.glow, self.granules
        strides = np.array([1, granules.stride, granules.stride])
        samples = nodes_around(region, 0, strides)
        photons, *maps = np.zeros((4, *samples.shape), f32)
        origin, scale = even.origin / strides, even.nodes_per_voxel * strides
        for coarse, fine in zip((even.photons, self.depths, self.contrasts), maps, strict=True):
            Glow(origin, scale, coarse).add_to(fine, samples)
        z, y, x = (np.arange(*span) * step for *span, step in zip(*samples, strides, strict=True))
        to_texels = granules.to_texels
        rows = np.array([(a * z[:, None] + b * y + d).ravel() for a, b, _, d in to_texels])
        places = ((part % SIDE).astype(f32) for part in (rows, to_texels[:, 2:3] * x))
        _granulate(*maps, granules.texels, *places, photons)
        glow = Glow(1.0 * strides * samples.start, 1 / strides, photons, even.shadow)
        glow.add_to(light, region, illumination)


@kernel
def _granulate(
    glows: np.ndarray,
    depths: np.ndarray,
    contrasts: np.ndarray,
    texels: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    photons: np.ndarray,
) -> None:
    """Fill `photons`. A sample lies among the `texels` at the sum of its row's and column's places.

    Lanes past the end of a row fall on the next one, which replaces them.
    """
    width, places = columns.shape[1], np.empty(LANES, np.uint32)
    for row in range(rows.shape[1]):
        for i in range(0, width, LANES):
            at, glow = row * width + i, lanes(0, f32)
            inside = minimum(maximum(load_within(depths, at) + 0.5, 0), 1)
            if true_lanes(inside > 0):
                u = rows[0, row] + load_within(columns, i)
                v = rows[1, row] + load_within(columns, width + i)
                w = rows[2, row] + load_within(columns, 2 * width + i)
                pattern = fma(load_within(contrasts, at), _pattern(texels, u, v, w, places), 1)
                glow = load_within(glows, at) * maximum(pattern, 0)
            store_within(photons, at, glow * inside * inside * (3 - 2 * inside))


@inlined
def _pattern(texels: np.ndarray, u: Lanes, v: Lanes, w: Lanes, places: np.ndarray) -> Lanes:
    """Interpolate the repeating `texels`, which have one more than `SIDE` along each axis."""
    k, j, i = lanes(u, np.int32), lanes(v, np.int32), lanes(w, np.int32)
    a, b, c, line, plane = u - floor(u), v - floor(v), w - floor(w), SIDE + 1, (SIDE + 1) ** 2
    store(places, 0, (k & SIDE - 1) * plane + (j & SIDE - 1) * line + (i & SIDE - 1))
    near = between(_pair(texels, 0, places, c), _pair(texels, line, places, c), b)
    far = between(_pair(texels, plane, places, c), _pair(texels, plane + line, places, c), b)
    return between(near, far, a)


@inlined
def _pair(texels: np.ndarray, first: int, places: np.ndarray, weight: Lanes) -> Lanes:
    left, right = gather_pairs(texels, first, places, 0)
    return between(left, right, weight)
