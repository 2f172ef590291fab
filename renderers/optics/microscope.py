"""One view's optics: its PSF, its beams and how far light gets in tissue."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from embryosim.renderers.optics import psf_models
from embryosim.renderers.optics.convolution import TiledConvolution
from embryosim.renderers.optics.halo import Halo
from embryosim.renderers.optics.measured_psf import read_psf
from embryosim.renderers.optics.sheet import fitting_waist, sheet_sigma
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
        self.has_sheet = settings.microscope == "light-sheet" and not view.planar
        self.in_tissue = settings.attenuation == "tissue" and not view.planar
        self.field_width = view.shape[2] * view.voxel_size[2]
        self.aperture = settings.numerical_aperture or round(
            psf_models.fitting_aperture(settings, min(view.voxel_size[1:])), 3
        )
        if self.aperture >= settings.refractive_index:
            raise ValueError(
                f"numerical_aperture ({self.aperture}) must be below "
                f"refractive_index ({settings.refractive_index})"
            )
        self.psf = settings.psf or (
            "diffraction"
            if settings.microscope == "widefield" and not settings.psf_sigma
            else "gaussian"
        )
        self.attenuation_length = self._fitting_length(samples)
        self.scatter_blur = (
            round(settings.scatter_radii * radius, 3)
            if settings.scatter_blur is None
            else settings.scatter_blur
        )
        self._lens_sigma = psf_models.gaussian_sigma(settings, self.aperture)
        self._waist_sigma = (settings.sheet_waist or fitting_waist(settings, self.field_width)) / 2
        self._focus_sigma = self._lens_sigma.copy()
        if self.has_sheet:
            self._focus_sigma[0] = psf_models.combined(
                self._lens_sigma[0], np.array(self._waist_sigma)
            )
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
        if self.has_sheet:
            values["sheet_waist"] = round(2 * self._waist_sigma, 4)
        if self.in_tissue:
            values |= {
                "attenuation_length": self.attenuation_length,
                "scatter_blur": self.scatter_blur,
            }
        chosen = self.settings.model_dump(exclude_none=True)
        if chosen.get("attenuation_length") != self.attenuation_length:
            chosen.pop("attenuation_length", None)
        return {name: value for name, value in values.items() if name not in chosen}

    def _sampled_psf(self) -> np.ndarray:
        """Return the measured or the diffraction PSF on the view's voxels."""
        voxel_size, planar = self.view.voxel_size, self.view.planar
        if isinstance(self.psf, Path):
            return read_psf(self.psf, voxel_size, planar=planar)
        psf = psf_models.diffraction_psf(
            self.settings, self.aperture, voxel_size, self._waist_sigma
        )
        return psf[len(psf) // 2][None] / psf[len(psf) // 2].sum() if planar else psf

    def _fitting_length(self, samples: Iterable[Tissue]) -> float:
        settings = self.settings
        chosen, least = settings.attenuation_length, settings.least_transmission
        if chosen and not least:
            return chosen
        cells = whole = 0.0
        for tissue in samples if self.in_tissue else ():
            cells = max(cells, self._longest_way(tissue.without_yolk()))
            whole = max(whole, self._longest_way(tissue))
        length = whole / -np.log(least) if least else 0
        if chosen:
            return max(chosen, round(float(length), 1))
        deepest = settings.deepest_transmission
        length = max(length, cells / -np.log(deepest), whole / -np.log(deepest / 2))
        return float(max(np.ceil(length / 10) * 10, settings.shortest_attenuation))

    def _longest_way(self, tissue: Tissue) -> float:
        """Return the µm of tissue that light crosses to the deepest nuclei and out again."""
        way = np.minimum.reduce(self.ways_in(tissue)) + tissue.towards_objective
        return float(np.quantile(tissue.lattice.sample(way, tissue.centres), 0.98))

    def ways_in(self, tissue: Tissue) -> list[np.ndarray]:
        """Return a map of the tissue crossed for each beam of exciting light."""
        if not self.has_sheet:
            return [tissue.towards_objective]
        if self.settings.sheet_sides == 1:
            return [tissue.towards_low_x]
        return [tissue.towards_low_x, tissue.towards_high_x]

    def variance(self, centres: np.ndarray) -> np.ndarray:
        """Return the (n, 3) variance in µm² that the microscope itself leaves to each body."""
        settings, variance = self.settings, np.zeros((len(centres), 3))
        if self.convolution is None:
            variance += self.psf_sigma**2
        psf_is_given = isinstance(self.psf, Path) or settings.psf_sigma is not None
        if self.has_sheet and (settings.sheet_waist or not psf_is_given):
            x = (centres[:, 2] - (self.view.shape[2] - 1) / 2) * self.view.voxel_size[2]
            axial = psf_models.combined(
                self._lens_sigma[0], sheet_sigma(settings, x, self.field_width)
            )
            variance[:, 0] += np.maximum(axial**2 - self._focus_sigma[0] ** 2, 0)
        return variance
