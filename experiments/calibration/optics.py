"""The blur, each nucleus's brightness and the fading, which are fitted together."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from embryosim.experiments.calibration.blur import NucleusFit, fit_blur, optical_sigma
from embryosim.experiments.calibration.fading import Fading, fit_fading, no_fading, tissue_paths
from embryosim.experiments.calibration.nuclei import Crop, spread_evenly
from embryosim.experiments.calibration.stripes import fit_stripes
from embryosim.renderers.scene.views import View

_FEWEST_NUCLEI, _TESTED_NUCLEI = 90, 600
_LAYERS = 4


class Optics(NamedTuple):
    sigmas: np.ndarray
    """Each crop's blur in voxels."""
    fading: Fading
    settings: dict[str, Any]


def fit_optics(nuclei: pd.DataFrame, crops: list[Crop], views: list[View], radius: float) -> Optics:
    """Also give `nuclei` their `brightness`, as it would be without stripes."""
    size, rows = np.array(views[0].voxel_size), [crop.row for crop in crops]
    sigma = fit_blur(crops)

    def fit_nuclei(sigmas: np.ndarray, loss: pd.Series) -> None:
        """One nucleus tells its glow poorly, so it takes that of those as deep in its image."""
        fits = [NucleusFit(crop).with_glow(own) for crop, own in zip(crops, sigmas, strict=True)]
        counts, glow, trade = (pd.Series(values, rows) for values in zip(*fits, strict=True))
        depth = (loss[rows].rank(pct=True) * _LAYERS).round()
        usual = glow.groupby([nuclei["sample"][rows], depth]).transform("median")
        nuclei["brightness"] = counts + trade * (glow - usual)

    fit_nuclei(sigmas := np.tile(sigma, (len(crops), 1)), no_fading(nuclei).loss)
    settings: dict[str, Any] = {"psf_sigma": optical_sigma(sigma) * size}
    if views[0].planar:
        settings["psf_sigma"][0] = settings["psf_sigma"][2]
        return Optics(sigmas, no_fading(nuclei), settings)
    paths = tissue_paths(nuclei, views)
    fading = fit_fading(nuclei, paths)
    if fading.optics["attenuation"] != "tissue":
        return Optics(sigmas, fading, settings)

    if len(crops) >= _FEWEST_NUCLEI:
        sigmas, surface, scatter = _fit_scatter(nuclei, crops, sigma, fading, size)
        settings |= {"psf_sigma": optical_sigma(surface) * size}
        settings |= {"scatter_blur": min(scatter, 0.3 * radius)}
        fit_nuclei(sigmas, fading.loss)
    else:
        settings["scatter_blur"] = 0.0
    if fading.exposed is not None:
        settings["stripes"], left = fit_stripes(nuclei, crops, sigma, fading.exposed, views[0])
        nuclei["brightness"] /= left
    return Optics(sigmas, fit_fading(nuclei, paths), settings)


def _fit_scatter(
    nuclei: pd.DataFrame, crops: list[Crop], sigma: np.ndarray, fading: Fading, size: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each crop's blur and that at the surface, in voxels, and the `scatter_blur`.

    Scattering adds (scatter_blur × loss)² to the variance, and a sheet thickens along x.
    """
    rows, tested = [crop.row for crop in crops], spread_evenly(len(crops), _TESTED_NUCLEI)
    way_out, loss = fading.way_out[rows].to_numpy(), fading.loss[rows].to_numpy()
    x = (nuclei["x"][rows] - nuclei["x"].mean()).to_numpy()
    further = np.array([NucleusFit(crops[i]).further_blur(sigma) for i in tested])
    further = further.clip(*np.quantile(further, [0.05, 0.95], axis=0))

    def added(values: np.ndarray, *causes: np.ndarray) -> tuple[np.ndarray, float]:
        terms = np.column_stack(causes)
        weights = nnls(terms[tested] - terms[tested].mean(axis=0), values)[0]
        return terms @ weights, weights[0]

    axial, _ = added(further[:, 0], way_out**2 + (loss - way_out) ** 2, x**2)
    lateral, scatter = added(further[:, 1], way_out**2)
    variances = np.column_stack([axial, lateral, lateral])
    surface = np.maximum(sigma**2 - variances.mean(axis=0), sigma**2 / 4)
    return np.sqrt(surface + variances).round(2), np.sqrt(surface), np.sqrt(scatter) * size[2]


def widefield_optics(
    nuclei: pd.DataFrame, crops: list[Crop], views: list[View], aperture: float
) -> Optics:
    """For `nuclei` that have their `brightness`, and `crops` without the light out of focus."""
    fading = fit_fading(nuclei, tissue_paths(nuclei, views), widefield=True)
    settings = {"microscope": "widefield", "numerical_aperture": aperture}
    return Optics(np.tile(fit_blur(crops), (len(crops), 1)), fading, settings)
