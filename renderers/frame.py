"""One frame in one view, ready to render any region: scene, then optics, then camera."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from embryosim.renderers.camera.camera import Camera
from embryosim.renderers.optics.convolution import TiledConvolution
from embryosim.renderers.optics.glow import Glow
from embryosim.renderers.optics.illumination import Illumination
from embryosim.renderers.randomness import key
from embryosim.renderers.region import Region
from embryosim.renderers.scene.membranes import Cells, paint_cells, surround
from embryosim.renderers.scene.painting import Canvas, paint_nuclei
from embryosim.renderers.scene.views import View
from embryosim.renderers.videos.library import Atlas

Channel = Literal["nuclei", "membranes"]


class Rendering(NamedTuple):
    """A region's (z, y, x) arrays. One that was not asked for is empty."""

    image: np.ndarray
    """The camera's counts."""
    raw: np.ndarray
    """The scene before the microscope, in photons."""
    labels: np.ndarray
    """Of the nuclei, or in the membrane channel of the whole cells."""


@dataclass(frozen=True, eq=False)
class Frame:
    view: View
    bodies: np.ndarray
    """In the order of their labels."""
    nuclei: np.ndarray
    """Those bodies that are not debris or beads."""
    membrane_photons: float
    glow: Glow | None
    atlas: Atlas
    illumination: Illumination
    convolution: TiledConvolution | None
    camera: Camera
    label_type: type
    identity: tuple[int, int]
    """`t` and the number of the view, which key the noise."""

    def render(
        self,
        region: Region | None = None,
        *,
        channel: Channel = "nuclei",
        image: bool = True,
        raw: bool = False,
        labels: bool = False,
    ) -> Rendering:
        """Render `region`, or the whole field. A voxel is the same in any region that holds it."""
        region = region or Region.of(self.view.shape)
        direct = image and self.convolution is None
        canvas = self._canvas(region, raw=raw, labels=labels, light=image)
        light = canvas.light
        if image and self.glow and channel == "nuclei":
            self.glow.fill(light, region, self.illumination.slices)
        self._paint(canvas if direct else canvas._replace(light=light[:0].copy()), channel)
        if labels and channel == "membranes":  # a cell holds all of its nucleus
            nuclei = self.render(region, image=False, labels=True).labels
            np.copyto(canvas.labels, nuclei, where=nuclei > 0)
        if not image:
            return Rendering(np.empty((0, 0, 0), np.uint16), canvas.raw, canvas.labels)
        if self.convolution:
            self.convolution.add_to(light, region, lambda tile: self._light(tile, channel))
        counts = self.camera.expose(light, region, key(self.camera.seed, channel, *self.identity))
        return Rendering(counts, canvas.raw, canvas.labels)

    @cached_property
    def _cells(self) -> Cells:
        return surround(self.nuclei, self.view, photons=self.membrane_photons)

    def _canvas(self, region: Region, *, raw: bool, labels: bool, light: bool) -> Canvas:
        wanted = (raw, np.uint16), (labels, self.label_type), (light, np.float32)
        arrays = (np.zeros(region.shape if on else (0, 0, 0), kind) for on, kind in wanted)
        return Canvas(region.start, region.stop, *arrays)

    def _light(self, region: Region, channel: Channel) -> np.ndarray:
        canvas = self._canvas(region, raw=False, labels=False, light=True)
        self._paint(canvas, channel)
        return canvas.light

    def _paint(self, canvas: Canvas, channel: Channel) -> None:
        if not (canvas.raw.size or canvas.labels.size or canvas.light.size):
            return
        if channel == "nuclei":
            paint_nuclei(self.bodies, self.atlas, canvas, self.illumination)
        else:
            paint_cells(self._cells, canvas, self.illumination)
