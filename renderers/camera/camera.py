"""counts = gain × Poisson(light + dark) + offset + Normal(0, read noise), rounded and clipped.

With gain 1 and offset 0 this is Eq. 8 of Stegmaier et al.
"""

import numpy as np
from scipy import ndimage

from embryosim.agents.support.images.reading import read_one_frame
from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import f32, fma, maximum, minimum, rint, u64
from embryosim.renderers.camera.amplification import EXCESS_NOISE, amplified
from embryosim.renderers.camera.grain import REACH, add_grain
from embryosim.renderers.camera.poisson import poisson_quantiles
from embryosim.renderers.lanes import (
    LANES,
    lane_numbers,
    lanes,
    load,
    load_within,
    store,
    store_within,
)
from embryosim.renderers.randomness import (
    key,
    keyed_draws,
    normal_quantile,
    random_bits,
    uniform_pair,
)
from embryosim.renderers.recycling import recycled
from embryosim.renderers.settings import CameraSettings

_BATCH = 512
"""Voxels that pass through the stages together, inside the first-level cache."""
_BRIGHTEST = 1e7
"""Photons; keeps counts exact in float32."""


class Camera:
    """A detector for volumes of `shape`. Its noise is keyed by each voxel's place in them.

    The noise passes the filter `grain`, and the (y, x) pixels that are `blank` read zero.
    """

    def __init__(
        self,
        settings: CameraSettings,
        shape: tuple[int, ...],
        seed: int,
        *,
        grain: np.ndarray | None = None,
        blank: np.ndarray | None = None,
    ) -> None:
        self.settings, self.shape, self.seed = settings, shape, seed
        self._grain = grain if grain is not None and grain[0, 0] < 1 and settings.noise else None
        self._blank, self._spans = blank, _spans(blank, shape)
        self._dark_image = None
        if settings.dark_image is not None:
            dark = np.asarray(read_one_frame(settings.dark_image).frames[0], np.float32)
            if dark.shape not in (shape, shape[1:]):
                raise ValueError(
                    f"The dark image {settings.dark_image} has the shape {dark.shape}, "
                    f"but the field of view is {shape}"
                )
            if not (np.isfinite(dark).all() and dark.min() >= 0):
                raise ValueError(f"{settings.dark_image} holds negative or missing values")
            self._dark_image = dark

    def needed(self, region: Region) -> Region:
        """Return the region that must be exposed for the counts in `region` to be right."""
        if self._grain is None:
            return region
        (z, y, x), (depth, height, width) = region.start, region.shape
        wider = Region.of((depth, height + 2 * REACH, width + 2 * REACH), (z, y - REACH, x - REACH))
        return wider.overlap(Region.of(self.shape))

    def expose(self, light: np.ndarray, region: Region, stream: np.uint64) -> np.ndarray:
        """Return the uint16 counts for `light`, the float32 photons that reach `region`."""
        settings = self.settings
        ceiling = f32(min(2**settings.bit_depth - 1, settings.saturation or np.inf))
        if self._dark_image is not None:
            light = light + self._dark_image[region.slices()[-self._dark_image.ndim :]]
        counts = recycled(light.shape, np.uint16)
        _expose(
            np.ascontiguousarray(light),
            *self._pixels(region),
            (self._spans[region.slices()[1]] - region.start[2]).clip(0, light.shape[2]),
            region.start,
            self.shape,
            stream,
            settings.noise,
            f32(EXCESS_NOISE[settings.detector] - 1),
            f32(settings.read_noise * settings.noise),
            ceiling,
            counts,
        )
        if self._grain is not None:
            floor = f32(settings.offset + settings.gain * settings.dark)
            add_grain(counts, light, self._grain, f32(settings.gain), floor, ceiling)
        if self._blank is not None:
            counts *= ~self._blank[region.slices()[1:]]
        return counts

    def signal_to_noise(self, signal: np.ndarray, background: np.ndarray) -> np.ndarray:
        """Return a voxel's signal over its standard deviation; both inputs are in photons."""
        settings = self.settings
        shot = EXCESS_NOISE[settings.detector] * (signal + background + settings.dark)
        variance = shot + (settings.read_noise / settings.gain) ** 2
        return signal / np.sqrt(np.maximum(variance, 1e-12))

    def _pixels(self, region: Region) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each pixel's dark current, gain and offset: the same in every slice and frame.

        They are flat, with a lane's worth to spare.
        """
        settings = self.settings
        _, rows, columns = region.slices()
        pixels = np.arange(rows.start, rows.stop)[:, None] * self.shape[2]
        pixels = np.append(pixels + np.arange(columns.start, columns.stop), [0] * LANES)
        dark, gain, offset = (
            np.full(len(pixels), value, np.float32)
            for value in (settings.dark, settings.gain, settings.offset)
        )
        if settings.hot_pixels or settings.gain_pattern:
            uniform, normal = keyed_draws(key(self.seed, "pixel gain"), pixels)
            dark += f32(settings.hot_pixel_photons) * (uniform < settings.hot_pixels)
            gain *= 1 + f32(settings.gain_pattern) * normal
        if settings.offset_pattern:
            _, normal = keyed_draws(key(self.seed, "pixel offset"), pixels)
            offset += f32(settings.offset_pattern) * normal
        return dark, gain, offset


def _spans(blank: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    """Return the x from which, and up to which, each row's noise can reach a pixel that is read."""
    if blank is None:
        return np.tile(np.array([0, shape[2]], np.int64), (shape[1], 1))
    is_read = ~blank.all(axis=1)
    starts = np.where(is_read, blank.argmin(axis=1) - REACH, shape[2])
    stops = np.where(is_read, shape[2] - blank[:, ::-1].argmin(axis=1) + REACH, 0)
    starts = ndimage.minimum_filter1d(starts, 2 * REACH + 1)
    return np.column_stack([starts, ndimage.maximum_filter1d(stops, 2 * REACH + 1)])


@kernel
def _expose(
    light: np.ndarray,
    dark: np.ndarray,
    gain: np.ndarray,
    offset: np.ndarray,
    spans: np.ndarray,
    start: tuple[int, ...],
    shape: tuple[int, ...],
    stream: int,
    shot_noise: bool,
    excess: float,
    read_noise: float,
    ceiling: float,
    counts: np.ndarray,
) -> None:
    """Fill the span of each row. Lanes past its end fall on blank pixels, or are replaced."""
    depth, height, width = light.shape
    bits, means = np.empty(_BATCH, u64), np.empty(_BATCH, f32)
    shot, read, photons = np.empty(_BATCH, f32), np.empty(_BATCH, f32), np.empty(_BATCH, f32)
    for row in range(depth * height):
        z, y = divmod(row, height)
        for x in range(spans[y, 0], spans[y, 1], _BATCH):
            n, at, pixel = min(_BATCH, spans[y, 1] - x), row * width + x, y * width + x
            voxel = ((start[0] + z) * shape[1] + start[1] + y) * shape[2] + start[2] + x
            for i in range(0, n, LANES):
                own = random_bits(u64(stream), lanes(lane_numbers(), u64) + (voxel + i))
                first, second = uniform_pair(own)
                store(bits, i, own)
                store(shot, i, first)
                store(read, i, second)
                mean = load_within(light, at + i) + load(dark, pixel + i)
                store(means, i, minimum(mean, _BRIGHTEST))
            if shot_noise:
                poisson_quantiles(means, shot, photons, n)
            for i in range(0, n if shot_noise and excess > 0 else 0, LANES):
                store(photons, i, amplified(load(photons, i), load(bits, i), excess))
            detected = photons if shot_noise else means
            for i in range(0, n, LANES):
                value = fma(load(detected, i), load(gain, pixel + i), load(offset, pixel + i))
                value = rint(fma(normal_quantile(load(read, i)), read_noise, value))
                store_within(counts, at + i, minimum(maximum(value, 0), ceiling))
