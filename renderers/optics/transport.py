"""Light's ways into and out of the tissue of one frame, and the diffuse light that they make."""

import numpy as np

from embryosim.renderers.optics.blur import add_blurred
from embryosim.renderers.optics.cytoplasm import Cytoplasm, Granules
from embryosim.renderers.optics.glow import Glow
from embryosim.renderers.optics.microscope import WIDEST_BLUR, Microscope
from embryosim.renderers.optics.tissue import Tissue
from embryosim.renderers.settings import SpecimenSettings

HAZE_SIGMA = 2.0
"""How far scattered light spreads, in nuclear radii."""
_WIDEST_EDGE = 10
"""Of the outline's glow, in nuclear radii, so that it fades within the map of the tissue."""


class Transport:
    """Maps of the light that crosses `tissue`, in which the fraction `unbleached` of the label of
    the bodies `nuclei` is left."""

    def __init__(
        self, microscope: Microscope, tissue: Tissue, nuclei: np.ndarray, unbleached: float
    ) -> None:
        self.microscope, self.tissue, self.lattice = microscope, tissue, tissue.lattice
        self.nuclei, self.unbleached = nuclei, unbleached
        ways_in, self.way_out = tissue.crossed(microscope.settings.yolk, microscope.sheets)
        self.way_in = np.minimum.reduce(ways_in)
        length = np.float32(microscope.attenuation_length if microscope.in_tissue else np.inf)
        self.excited = np.mean([np.exp(-way / length) for way in ways_in], axis=0)
        self.arrived = self.excited * np.exp(-self.way_out / length)
        self.blur_rate = np.float32(microscope.scatter_blur) / length
        """The µm of blur for each µm of tissue."""
        self.shadow = microscope.settings.stripes / len(ways_in) if microscope.sheets else 0.0

    def dim_and_blur(self, bodies: np.ndarray) -> None:
        """Set the depth, transmission, shadow and blur of the `bodies`, which hold the nuclei."""
        centres, view = bodies["centre"], self.microscope.view
        way_in, way_out = (self.lattice.sample(way, centres) for way in (self.way_in, self.way_out))
        bodies["depth"] = way_out
        bodies["transmission"] = self.lattice.sample(self.arrived, centres)
        self.nuclei["transmission"] *= self.unbleached
        cells_crossed = way_in / (4 * self.nuclei["radius"].mean())
        bodies["shadow"] = self.shadow * np.minimum(cells_crossed, 1)
        # Scattering on the way in thickens the sheet; on the way out it blurs every axis.
        variance = self.microscope.variance(centres) + (self.blur_rate * way_out[:, None]) ** 2
        variance[:, 0] += (self.blur_rate * way_in) ** 2
        variance[:, 0] *= not view.planar
        bodies["sigma"] = np.minimum(np.sqrt(variance) / view.voxel_size, WIDEST_BLUR)

    def glow(self, specimen: SpecimenSettings) -> Glow:
        """Return the tissue's own glow, and the haze of the light that it scatters."""
        lattice, tissue, nuclei = self.lattice, self.tissue, self.nuclei
        photons = tissue.filled * self.arrived * np.float32(specimen.autofluorescence)
        optics = self.microscope.settings
        if self.microscope.in_tissue and (optics.haze or optics.deep_haze):
            lost = optics.haze * lattice.sample(self.excited - self.arrived, nuclei["centre"])
            source = lattice.spread(nuclei["centre"], nuclei["radius"], nuclei["photons"] * lost)
            deep = (tissue.filled + tissue.yolk) * (1 - self.arrived)
            source += optics.deep_haze * specimen.photons * deep
            sigma = np.full(3, HAZE_SIGMA * nuclei["radius"].mean() / lattice.step, np.float32)
            add_blurred(source * np.float32(self.unbleached), (0, 0, 0), sigma, photons)
            photons[[0, -1]] = photons[:, [0, -1]] = photons[:, :, [0, -1]] = 0  # as all beyond
        return Glow(lattice.origin, lattice.nodes_per_voxel, photons)

    def cytoplasm(self, specimen: SpecimenSettings, granules: Granules) -> Cytoplasm:
        """Return the glow of the label outside the nuclei."""
        tissue, scatter = self.tissue, (self.blur_rate * self.way_out) ** 2
        level = specimen.yolk_glow + (specimen.cytoplasm - specimen.yolk_glow) * tissue.filled
        pixel = granules.stride * min(self.microscope.view.voxel_size[1:])
        edge = 4 * np.sqrt(scatter + self._blur_across_outline()) + pixel
        edge = np.minimum(edge, max(_WIDEST_EDGE * self.nuclei["radius"].mean(), pixel))
        contrast = specimen.granules / (1 + scatter / (0.35 * granules.size) ** 2)
        photons = specimen.photons * self.unbleached * level * self.arrived
        glow = Glow(self.lattice.origin, self.lattice.nodes_per_voxel, photons, self.shadow)
        depths, contrasts = np.array([tissue.below_outline / edge, contrast], np.float32)
        return Cytoplasm(glow, depths, contrasts, granules)

    def _blur_across_outline(self) -> np.ndarray:
        """Return a map of the PSF's variance, in µm², along the normal of the outline."""
        axes = tuple(range(self.microscope.view.planar, 3))
        normals = np.gradient(self.tissue.below_outline, self.lattice.step, axis=axes)
        return np.tensordot(self.microscope.spread[list(axes)] ** 2, np.square(normals), 1)
