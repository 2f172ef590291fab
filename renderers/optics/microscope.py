"""One view's optics: its PSF, its beams and how far light gets in tissue."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from embryosim.renderers.optics import psf_models
from embryosim.renderers.optics.convolution import TiledConvolution
from embryosim.renderers.optics.halo import Halo
from embryosim.renderers.optics.measured_psf import read_psf
from embryosim.renderers.optics.tissue import Tissue
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import OpticsSettings

WIDEST_BLUR = 100.0
"""Standard deviation in voxels."""


class Microscope:
    """The optics for views like `view`. `derived` holds the values that the settings left open.

    `radius` is a small nucleus's, and `samples` are the tissues of a few frames in this view.
    """

    def __init__(
        self, settings: OpticsSettings, view: View, radius: float, samples: Iterable[Tissue]
    ) -> None:
        self.settings, self.view = settings, view
        has_sheet = settings.microscope == "light-sheet" and not view.planar
        self.sheets = settings.sheet_sides * has_sheet
        self.in_tissue = settings.attenuation == "tissue" and not view.planar
        self.aperture = settings.numerical_aperture or round(
            psf_models.fitting_aperture(settings, min(view.voxel_size[1:])), 3
        )
        if self.aperture >= settings.refractive_index:
            raise ValueError(
                f"numerical_aperture ({self.aperture}) must be below "
                f"refractive_index ({settings.refractive_index})"
            )
        needs_rings = settings.microscope == "widefield" and not settings.psf_sigma
        self.psf = settings.psf or ("diffraction" if needs_rings else "gaussian")
        self.attenuation_length = self._fitting_length(samples)
        derived_blur = round(settings.scatter_radii * radius, 3)
        self.scatter_blur = derived_blur if settings.scatter_blur is None else settings.scatter_blur
        # A sheet's derived waist has a Rayleigh range of half the width that it serves.
        self._served = view.shape[2] * view.voxel_size[2] / settings.sheet_sides
        self._rayleigh_rate = np.pi * settings.refractive_index / settings.excitation_wavelength
        self._waist = settings.sheet_waist or float(np.sqrt(self._served / 2 / self._rayleigh_rate))
        self._lens_sigma = psf_models.gaussian_sigma(settings, self.aperture)
        self._focus_sigma = self._lens_sigma.copy()
        if has_sheet:
            self._focus_sigma[0] = psf_models.combined(self._lens_sigma[0], self._waist / 2)
        self.psf_sigma = np.array(settings.psf_sigma or self._focus_sigma)
        if (self.psf_sigma / view.voxel_size)[view.planar :].max() > WIDEST_BLUR:
            raise ValueError(
                f"A PSF with the sigma {self.psf_sigma.round(2)} µm is past the limit of "
                f"{WIDEST_BLUR:g} voxels of {view.voxel_size} µm. "
                "If the tracks are not in µm, set `scale`"
            )
        skirt = settings.halo_depth * (not view.planar), settings.halo_sigma, settings.halo_sigma
        halo = Halo(settings.halo, np.minimum(np.divide(skirt, view.voxel_size), WIDEST_BLUR))
        self.convolution, self.halo = None, halo if settings.halo else None
        """Each body is blurred by a Gaussian PSF, and `halo` adds its skirt. Any other PSF is a
        `convolution`, which includes the skirt."""
        self.spread = self.psf_sigma
        """The standard deviation of the PSF without its skirt, along z, y and x in µm."""
        if self.psf != "gaussian":
            psf = self._sampled_psf()
            self.spread = psf_models.standard_deviations(psf) * view.voxel_size
            psf = psf_models.with_halo(psf, *halo) if self.halo else psf
            self.convolution, self.halo = TiledConvolution(psf, view.shape), None

    @property
    def derived(self) -> dict[str, object]:
        values: dict[str, object] = {"psf": str(self.psf), "numerical_aperture": self.aperture}
        if self.psf == "gaussian":
            values["psf_sigma"] = self.psf_sigma.round(4).tolist()
        if self.sheets:
            values["sheet_waist"] = round(self._waist, 4)
        if self.in_tissue:
            values["attenuation_length"] = self.attenuation_length
            values["scatter_blur"] = self.scatter_blur
        chosen = self.settings.model_dump(exclude_none=True)
        if chosen.get("attenuation_length") != self.attenuation_length:
            chosen.pop("attenuation_length", None)
        return {name: value for name, value in values.items() if name not in chosen}

    def _sampled_psf(self) -> np.ndarray:
        """Return the measured or the diffraction PSF on the view's voxels."""
        voxel_size, planar = self.view.voxel_size, self.view.planar
        if isinstance(self.psf, Path):
            return read_psf(self.psf, voxel_size, planar=planar)
        psf = psf_models.diffraction_psf(self.settings, self.aperture, voxel_size, self._waist / 2)
        return psf[len(psf) // 2][None] / psf[len(psf) // 2].sum() if planar else psf

    def _fitting_length(self, samples: Iterable[Tissue]) -> float:
        settings = self.settings
        chosen, least = settings.attenuation_length, settings.least_transmission
        if chosen and not least:
            return chosen
        cells = whole = 0.0
        for tissue in samples if self.in_tissue else ():
            cells = max(cells, self._longest_way(tissue, 0))
            whole = max(whole, self._longest_way(tissue, settings.yolk))
        length = whole / -np.log(least) if least else 0
        if chosen:
            return max(chosen, round(float(length), 1))
        deepest = settings.deepest_transmission
        length = max(length, cells / -np.log(deepest), whole / -np.log(deepest / 2))
        return float(max(np.ceil(length / 10) * 10, settings.shortest_attenuation))

    def _longest_way(self, tissue: Tissue, yolk: float) -> float:
        """Return the µm of tissue that light crosses to the deepest nuclei and out again."""
        ways_in, way_out = tissue.crossed(yolk, self.sheets)
        way = np.minimum.reduce(ways_in) + way_out
        return float(np.quantile(tissue.lattice.sample(way, tissue.centres), 0.98))

    def variance(self, centres: np.ndarray) -> np.ndarray:
        """Return the (n, 3) variance in µm² that the microscope itself leaves to each body.

        At d from the nearest waist, a sheet is w₀ √(1 + (d / z_R)²) thick, with z_R = π w₀² n / λ.
        """
        settings = self.settings
        variance = np.zeros((len(centres), 3)) + (0 if self.convolution else self.psf_sigma**2)
        psf_is_given = isinstance(self.psf, Path) or settings.psf_sigma is not None
        if self.sheets and settings.sheet_thickening and (settings.sheet_waist or not psf_is_given):
            x = (centres[:, 2] - (self.view.shape[2] - 1) / 2) * self.view.voxel_size[2]
            distance = np.abs(x) - self._served / 2 * (self.sheets - 1)
            thickness = np.hypot(self._waist, distance / (self._rayleigh_rate * self._waist))
            axial = psf_models.combined(self._lens_sigma[0], thickness / 2)
            variance[:, 0] += np.maximum(axial**2 - self._focus_sigma[0] ** 2, 0)
        return variance
