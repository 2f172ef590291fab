"""A measured appearance, applied to one table of nuclei."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from skimage.draw import ellipse

from embryosim.renderers.appearance.appearance import Appearance
from embryosim.renderers.appearance.diffuse import FAR_HALO, Bins
from embryosim.renderers.appearance.looks import BLUR, draw_looks
from embryosim.renderers.camera.camera import Camera
from embryosim.renderers.exposure import Exposure
from embryosim.renderers.optics.cytoplasm import Cytoplasm, Granules
from embryosim.renderers.optics.glow import Glow
from embryosim.renderers.scene.specimen import Specimen
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import FieldSettings, RenderSettings

_STREAMING = 8
"""How much faster the background's spots move than granules: by about the smallest σ a frame."""


class Imitation:
    """A table that lies on the real video is its `twin`, and takes its grid and all that was
    measured at each place and time. Any other takes only the nuclei, the halo and the noise."""

    def __init__(
        self, path: Path, specimen: Specimen, settings: RenderSettings, frame_rate: float
    ) -> None:
        self.appearance, self.settings = Appearance.load(path), settings
        self.seed, self.frame_rate = specimen.seed, frame_rate
        self.twin = self.appearance.describes(specimen.table, frame_rate)
        self._spots: dict[View, Granules] = {}

    @property
    def remaining_settings(self) -> RenderSettings:
        """What is left for the renderer: the halo and the autofluorescence are added here."""
        settings = self.settings
        changes = {
            "specimen": settings.specimen.model_copy(update={"autofluorescence": 0.0}),
            "optics": settings.optics.model_copy(update={"halo": 0.0}),
            "field": self._field() if self.twin else settings.field,
        }
        return settings.model_copy(update=changes)

    def _field(self) -> FieldSettings:
        field, appearance = self.settings.field, self.appearance
        voxel_size = field.voxel_size or tuple(appearance.voxel_size.tolist())
        sides = (appearance.extent / voxel_size).round().clip(1).astype(int)
        sides[0] = 1 if appearance.extent[0] == appearance.voxel_size[0] else sides[0]
        shape = field.shape or tuple(sides.tolist())
        return field.model_copy(update={"voxel_size": voxel_size, "shape": shape})

    def centred(self, views: list[View]) -> list[View]:
        """Return the views of a twin, centred on the real field."""
        centre = tuple(((self.appearance.extent - self.appearance.voxel_size) / 2).tolist())
        return [replace(view, centre=centre) for view in views] if self.twin else views

    def looks(self, specimen: Specimen) -> dict[str, np.ndarray]:
        """Return the `axes`, `brightness` and `video` of each row of the specimen's table.

        Unless the user gave one, the table's own `brightness` becomes that of the real models.
        """
        appearance, table, rate = self.appearance, specimen.table, self.frame_rate
        looks = draw_looks(table, appearance, twin=self.twin, seed=self.seed, frame_rate=rate)
        looks["axes"] *= table["radius"].to_numpy(np.float32)[:, None, None]
        spread = self.settings.specimen.brightness_spread
        own, at_first = (np.exp(spread * looks.pop(name)) for name in ("own", "own_at_first"))
        if specimen.draws_brightness:
            table["brightness"] = at_first.astype(np.float32)
        looks["brightness"] *= own if specimen.draws_brightness else table["brightness"].to_numpy()
        return looks | {"softness": np.broadcast_to(appearance.softness, len(table))}

    def applied(self, exposure: Exposure) -> Exposure:
        """Give a frame its blur, its diffuse light and its camera. Its bodies are changed."""
        appearance, view, bodies = self.appearance, exposure.view, exposure.bodies
        time = exposure.identity[0] / self.frame_rate
        frame, camera, blank = appearance.frames_at(time), self.settings.camera, None
        if self.twin:
            positions = view.to_specimen(bodies["centre"])
            blurs = appearance.trends._replace(values=appearance.trends.values[..., BLUR])
            bodies["sigma"] *= np.exp(blurs.at(frame, positions))[:, [0, 1, 1]]
            gain = camera.gain * np.interp(time, appearance.times, appearance.gains)
            noise = camera.read_noise * np.interp(time, appearance.times, appearance.read_noises)
            camera = camera.model_copy(update={"gain": gain, "read_noise": noise})
            blank = self._blank(view, bodies)
        bodies["contrast"] = self.settings.specimen.texture
        bins = Bins.of(view, appearance.background.step)
        halo = 0 if exposure.ideal else self._halo(bins, bodies)
        dark, camera = camera.dark * (not exposure.ideal), camera.model_copy(update={"dark": 0.0})
        glow = self._diffuse(bins, exposure.nuclei, dark, halo, time)
        return replace(
            exposure,
            glows=(*exposure.glows, glow),
            camera=Camera(camera, view.shape, self.seed, grain=appearance.grain, blank=blank),
        )

    def _diffuse(
        self, bins: Bins, nuclei: np.ndarray, dark: float, halo: np.ndarray | float, time: float
    ) -> Glow | Cytoplasm:
        """Return the background and the `dark` light, with their spots, and the `halo`."""
        appearance, view = self.appearance, bins.view
        if self.twin and len(appearance.background.values):
            maps, frame = (appearance.background, appearance.mottling), appearance.frames_at(time)
            glow, mottling = (bins.resampled(each, frame) for each in maps)
        else:
            glow = np.zeros(bins.shape, np.float32)
            if len(nuclei):
                far = _spread(bins, nuclei, FAR_HALO * nuclei["radius"].mean())
                far /= max(self.settings.specimen.photons, 1e-9)
                glow += appearance.sources[0] * bins.tissue(nuclei) + appearance.sources[1] * far
            mottling = np.median(appearance.mottling.values)
        glow = self.settings.specimen.autofluorescence * glow + dark
        even = bins.glow(glow + halo)
        if not np.any(mottling):
            return even
        if view not in self._spots:
            self._spots[view] = appearance.spots.granules(view, min(bins.sides[1:]))
        spots = self._spots[view].moved(self.seed, _STREAMING * time, np.zeros(3))
        contrasts = mottling * glow / (even.photons + np.float32(1e-9))
        return Cytoplasm(even, np.ones_like(even.photons), contrasts.astype(np.float32), spots)

    def _halo(self, bins: Bins, bodies: np.ndarray) -> np.ndarray | float:
        """Take the halo's share out of the bodies' light, and return it as a map."""
        optics = self.settings.optics
        if not (optics.halo and len(bodies)):
            return 0.0
        halo = _spread(bins, bodies, np.array([optics.halo_depth, *[optics.halo_sigma] * 2]))
        bodies["transmission"] *= 1 - optics.halo
        return optics.halo * halo

    def _blank(self, view: View, bodies: np.ndarray) -> np.ndarray | None:
        """Return the real video's blank voxels on an unturned view, but for those over a body."""
        blank, corner = self.appearance.blank, view.to_specimen(np.zeros((1, 3)))[0]
        if view.angle or not blank.any():
            return None
        for axis in range(int(len(blank) == 1), 3):
            places = corner[axis] + np.arange(view.shape[axis]) * view.voxel_size[axis]
            pixels = (places / self.appearance.voxel_size[axis]).round().astype(int)
            blank = blank.take(pixels, axis, mode="clip")
        centres, halves, area = bodies["centre"], bodies["half"], blank.shape[1:]
        ends = np.ceil([centres - halves, centres + halves]).clip(0, view.shape).astype(int)
        (first, top, left), (stop, bottom, right) = ends.transpose(0, 2, 1)
        sums = np.pad(blank.any(axis=0).cumsum(axis=1, dtype=np.int32).cumsum(axis=0), (1, 0))
        hidden = sums[bottom, right] + sums[top, left] > sums[top, right] + sums[bottom, left]
        for n in np.flatnonzero(hidden):
            slices = blank[first[n] : stop[n]] if len(blank) > 1 else blank
            (_, y, x), (_, height, width) = centres[n], halves[n]
            slices[:, *ellipse(y, x, height, width, area)] = False
        return blank


def _spread(bins: Bins, bodies: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    """Return the bodies' light at the nodes, if a Gaussian of `sigma` µm spread all of it."""
    to_own = bodies["to_own"].astype(float)
    if bins.view.planar:  # own axis 1 lies along z
        voxels = np.pi / np.abs(np.linalg.det(to_own[:, ::2, 1:]))
    else:
        voxels = 4 / 3 * np.pi / np.abs(np.linalg.det(to_own))
    photons = bodies["photons"] * bodies["transmission"] * voxels
    blurred = np.hypot(sigma, bodies["sigma"].mean(axis=0) * bins.view.voxel_size)
    return bins.halo(bodies["centre"], photons, float(bodies["radius"].mean()), blurred)
