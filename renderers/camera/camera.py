"""counts = gain × Poisson(light + dark) + offset + Normal(0, read noise), rounded and clipped.

With gain 1 and offset 0 this is Eq. 8 of Stegmaier et al.
"""

import numpy as np

from embryosim.agents.support.images.reading import read_one_frame
from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.arithmetic import f32, fma, maximum, minimum, rint
from embryosim.renderers.camera.amplification import EXCESS_NOISE, amplified
from embryosim.renderers.camera.grain import REACH, add_grain
from embryosim.renderers.camera.poisson import poisson_quantiles
from embryosim.renderers.lanes import LANES, load, load_within, store, store_within
from embryosim.renderers.randomness import key, keyed_draws, normal_quantile, random_bits, uniforms
from embryosim.renderers.recycling import recycled
from embryosim.renderers.settings import CameraSettings

_BRIGHTEST = 1e7
"""Photons; keeps counts exact in float32."""


class Camera:
    """A detector for volumes of `shape`. Its noise is keyed by each voxel's place in them.

    The noise passes the filter `grain`, and the voxels that are `blank` read zero. One slice of
    those stands for all.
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
        self._blank, self._dark_image = blank, None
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
            self._pixels(region),
            region.start,
            self.shape[1],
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
            counts *= ~np.broadcast_to(self._blank, self.shape)[region.slices()]
        return counts

    def signal_to_noise(self, signal: np.ndarray, background: np.ndarray) -> np.ndarray:
        """Return a voxel's signal over its standard deviation; both inputs are in photons."""
        settings = self.settings
        shot = EXCESS_NOISE[settings.detector] * (signal + background + settings.dark)
        variance = shot + (settings.read_noise / settings.gain) ** 2
        return signal / np.sqrt(np.maximum(variance, 1e-12))

    def _pixels(self, region: Region) -> np.ndarray:
        """Return each pixel's dark current, gain and offset, flat and with a lane to spare."""
        settings, (_, rows, columns) = self.settings, region.slices()
        pixels = np.append(np.r_[rows][:, None] * self.shape[2] + np.r_[columns], [0] * LANES)
        plain = np.array([[settings.dark], [settings.gain], [settings.offset]], f32)
        dark, gain, offset = values = plain.repeat(len(pixels), axis=1)
        if settings.hot_pixels or settings.gain_pattern:
            uniform, normal = keyed_draws(key(self.seed, "pixel gain"), pixels)
            dark += f32(settings.hot_pixel_photons) * (uniform < settings.hot_pixels)
            gain *= 1 + f32(settings.gain_pattern) * normal
        if settings.offset_pattern:
            _, normal = keyed_draws(key(self.seed, "pixel offset"), pixels)
            offset += f32(settings.offset_pattern) * normal
        return values


@kernel
def _expose(
    light: np.ndarray,
    pixels: np.ndarray,
    start: tuple[int, ...],
    field_height: int,
    stream: int,
    shot_noise: bool,
    excess: float,
    read_noise: float,
    ceiling: float,
    counts: np.ndarray,
) -> None:
    """Take each row through short loops, whose turns the processor can overlap.

    Lanes past the end of a row fall on the next one, which replaces them.
    """
    (depth, height, width), dark, gain, offset = light.shape, pixels[0], pixels[1], pixels[2]
    means, photons = np.empty(width + LANES, f32), np.empty(width + LANES, f32)
    shot, read = np.empty(width + LANES, f32), np.empty(width + LANES, f32)
    for row in range(depth * height):
        z, y = divmod(row, height)
        own = random_bits(stream, (start[0] + z) * field_height + start[1] + y)
        at, pixel = row * width, y * width
        for i in range(0, width, LANES):
            store(shot, i, uniforms(random_bits(own, 0), start[2] + i))
            store(read, i, uniforms(random_bits(own, 1), start[2] + i))
            store(means, i, minimum(load_within(light, at + i) + load(dark, pixel + i), _BRIGHTEST))
        for i in range(0, width, LANES):
            store(read, i, normal_quantile(load(read, i)))
        if shot_noise:
            poisson_quantiles(means, shot, photons, width)
        for i in range(0, width if shot_noise and excess > 0 else 0, LANES):
            store(
                photons, i, amplified(load(photons, i), random_bits(own, 2), start[2] + i, excess)
            )
        detected = photons if shot_noise else means
        for i in range(0, width, LANES):
            value = fma(load(detected, i), load(gain, pixel + i), load(offset, pixel + i))
            value = rint(fma(load(read, i), read_noise, value))
            store_within(counts, at + i, minimum(maximum(value, 0), ceiling))
