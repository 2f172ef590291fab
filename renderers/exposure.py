"""One frame in one view, ready to render any region: scene, then optics, then camera."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from embryosim.agents.support.region import Region
from embryosim.renderers.camera.camera import Camera
from embryosim.renderers.optics.convolution import TiledConvolution
from embryosim.renderers.optics.cytoplasm import Cytoplasm
from embryosim.renderers.optics.glow import Glow
from embryosim.renderers.optics.halo import Halo
from embryosim.renderers.optics.illumination import Illumination
from embryosim.renderers.randomness import key
from embryosim.renderers.recycling import recycled_zeros
from embryosim.renderers.scene.membranes import Cells, surround
from embryosim.renderers.scene.painting import Canvas, paint
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import Channel
from embryosim.renderers.videos.atlas import Atlas


class Rendering(NamedTuple):
    """A region's (z, y, x) arrays. One that was not asked for is empty."""

    image: np.ndarray
    """The camera's counts."""
    raw: np.ndarray
    """The scene before the microscope, in photons."""
    labels: np.ndarray
    """Of the nuclei, or in the membrane channel of the whole cells."""


@dataclass(frozen=True, eq=False)
class Exposure:
    view: View
    bodies: np.ndarray
    """In the order of their labels."""
    nuclei: np.ndarray
    """Those bodies that are in the table."""
    membrane_photons: float
    glows: tuple[Glow | Cytoplasm, ...]
    """Diffuse light in the nuclei's channel, which is added after the blur."""
    atlas: Atlas
    illumination: Illumination
    convolution: TiledConvolution | None
    halo: Halo | None
    camera: Camera
    label_type: type
    identity: tuple[int, int]
    """`t` and the number of the view, which key the noise."""
    ideal: bool
    """Whether the diffuse light counts as part of the raw scene."""

    def render(
        self,
        region: Region | None = None,
        *,
        channel: Channel = "nuclei",
        image: bool = True,
        raw: bool = False,
        labels: bool = False,
        nuclei: np.ndarray | None = None,  # the region's labels of nuclei, if they are at hand
    ) -> Rendering:
        """Render `region`, or the whole field. A voxel is the same in any region that holds it."""
        wanted = region or Region.of(self.view.shape)
        region = self.camera.needed(wanted) if image else wanted
        canvas = self._painted(region, channel, raw=raw, labels=labels, light=image)
        box = wanted.slices(region.start)
        if labels and channel == "membranes":  # a cell holds all of its nucleus
            if nuclei is None:
                nuclei = self.render(wanted, image=False, labels=True).labels
            np.copyto(canvas.labels[box], nuclei, where=nuclei > 0)
        counts = np.empty((0, 0, 0), np.uint16)
        if image:
            stream = key(self.camera.seed, channel, *self.identity)
            counts = self.camera.expose(canvas.light, region, stream)
        parts = counts[box], canvas.raw[box], canvas.labels[box]
        return Rendering(*map(np.ascontiguousarray, parts))

    def light(self, region: Region | None = None, *, channel: Channel = "nuclei") -> np.ndarray:
        """Return the photons that are expected at the camera, as float32."""
        region = region or Region.of(self.view.shape)
        return self._painted(region, channel, raw=False, labels=False, light=True).light

    def light_of_nuclei(self) -> np.ndarray:
        """Return the (3, nuclei) depth in µm, transmission and signal-to-noise ratio."""
        nuclei, slices = self.nuclei, self.illumination.slices
        ramp = np.interp(nuclei["centre"][:, 0], np.arange(len(slices)), slices)
        background = sum(glow.sample(nuclei["centre"]) for glow in self.glows) * ramp
        transmission = nuclei["transmission"] * ramp
        snr = self.camera.signal_to_noise(nuclei["photons"] * transmission, background)
        return np.array([nuclei["depth"], transmission, snr], np.float32)

    def _painted(
        self, region: Region, channel: Channel, *, raw: bool, labels: bool, light: bool
    ) -> Canvas:
        def blank(wanted: bool, dtype: type) -> np.ndarray:
            return recycled_zeros(region.shape if wanted else (0, 0, 0), dtype)

        truth = blank(raw, np.uint16), blank(labels, self.label_type)
        canvas = Canvas(*truth, region.start, region, blank(light, np.float32), region)
        glows = self.glows if channel == "nuclei" else ()
        for glow in glows if light else ():
            glow.add_to(canvas.light, region, self.illumination)
        if light and (blur := self.convolution or self.halo):
            blur.add_to(canvas.light, region, partial(self._scene, canvas, channel))
        elif raw or labels or light:
            self._paint(canvas, channel)
        if self.atlas.texture_zero:
            np.maximum(canvas.light, 0, out=canvas.light)
        if raw and self.ideal and glows:
            photons = canvas.raw.astype(np.float32)
            for glow in glows:
                glow.add_to(photons, region, self.illumination)
            canvas.raw[...] = np.rint(photons.clip(0, 65_535))
        return canvas

    @cached_property
    def _cells(self) -> tuple[np.ndarray, Cells]:
        return surround(self.nuclei, self.view, photons=self.membrane_photons)

    def _scene(
        self, canvas: Canvas, channel: Channel, around: Region, part: Region
    ) -> np.ndarray | None:
        """Paint the truth of a `part` of the canvas, and return the light `around` it, if any."""
        light = recycled_zeros(around.shape, np.float32)
        wider = canvas._replace(part=part, light=light, around=around)
        return light if self._paint(wider, channel) else None

    def _paint(self, canvas: Canvas, channel: Channel) -> int:
        bodies, cells = (self.bodies, None) if channel == "nuclei" else self._cells
        return paint(bodies, self.atlas, cells, canvas, self.illumination)
