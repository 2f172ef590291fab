"""From labelled samples to settings and a library of nuclei."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, VIDEO_COUNT
from embryosim.experiments.calibration import fading as fades
from embryosim.experiments.calibration.background import Background, Darkness
from embryosim.experiments.calibration.blur import (
    NucleusFit,
    fit_blur,
    in_focus,
    optical_sigma,
    restored,
)
from embryosim.experiments.calibration.halo import Halo, fit_halo
from embryosim.experiments.calibration.noise import NoiseLine, fit_camera, fit_line
from embryosim.experiments.calibration.nuclei import Crop, crop_nuclei, measure_nuclei, trusted
from embryosim.experiments.calibration.samples import Sample, Survey
from embryosim.models.guidance.spacing import neighbour_distances
from embryosim.renderers.scene.views import View
from embryosim.renderers.videos.library import NucleusLibrary
from embryosim.renderers.videos.snippets import cut_library, fits_a_cube

_MOST_PHOTONS = 1e6
_MOST_LIBRARY_VOXELS = 10_000_000
_DISTANCE_RANGE = (2.0, 8.0)
"""Of neighbours, in radii."""


@dataclass(frozen=True, eq=False)
class Estimate:
    settings: dict[str, Any]
    library: NucleusLibrary
    nuclei: pd.DataFrame
    """Those of `measure_nuclei`, with the `brightness` in counts of all that were fitted."""
    line: NoiseLine
    fading: fades.Fading
    floors: np.ndarray
    """Each sample's counts where it is darkest."""


def estimate(survey: Survey) -> Estimate:
    samples, voxel_size = survey.samples, survey.voxel_size
    images, labels = [sample.image for sample in samples], [sample.labels for sample in samples]
    flat = len(samples[0].image) == 1
    views = [View(0, voxel_size, sample.image.shape, (0, 0, 0), flat) for sample in samples]
    nuclei = measure_nuclei(labels, voxel_size)
    nuclei["depth"] = [
        samples[int(n)].depths[round(z)] for n, z in nuclei[["sample", "z"]].to_numpy()
    ]
    sizes = _sizes(nuclei, voxel_size)
    halo = fit_halo(images, labels, sizes["radius"] / voxel_size[2]) if flat else Halo()
    clear = [halo.removed_from(image) for image in images]
    crops, raw = (
        crop_nuclei(each, labels, trusted(nuclei), voxel_size) for each in (clear, images)
    )
    sigmas, fading, blur = _fit_optics(nuclei, crops, views, sizes["radius"])
    brightness, spread = fades.fit_brightness(nuclei, fading)

    reach = 2 * np.median(sigmas, axis=0)
    backgrounds = [Background.of(sample.image, sample.labels, reach) for sample in samples]
    darkness, bit_depth = Darkness.of(backgrounds), _bit_depth(samples)
    floors = np.array([background.floor for background in backgrounds])
    crop_floors = floors[nuclei["sample"].to_numpy()[[crop.row for crop in crops]]]
    line = fit_line(raw, crop_floors, darkness, ceiling=2**bit_depth - 1, blur=reach / 2)
    camera = fit_camera(line, darkness)
    if halo.share:
        blur |= {"halo": halo.share, "halo_sigma": halo.sigma * voxel_size[2]}
        backgrounds = [Background.of(*pair, reach) for pair in zip(clear, labels, strict=True)]
    haze, autofluorescence, even = fades.fit_glow(nuclei, backgrounds, views, fading, brightness)

    light = {
        "photons": brightness / camera["gain"],
        "autofluorescence": autofluorescence / camera["gain"],
        "dark": camera["dark"] + even / camera["gain"],
    }
    library = _library(nuclei, crops, sigmas, line, voxel_size)
    settings = sizes | fading.optics | blur | camera
    settings |= {name: min(value, _MOST_PHOTONS) for name, value in light.items()}
    settings |= {"brightness_spread": spread, "bit_depth": bit_depth}
    if settings["attenuation"] == "tissue":
        settings |= {"haze": haze, "least_transmission": np.exp(-fading.loss.max()) / 2}
    settings = {name: _rounded(value) for name, value in settings.items()}
    settings |= {"voxel_size": voxel_size, "flatten": flat, "crop": True}
    return Estimate(settings, library, nuclei, line, fading, floors)


def _sizes(nuclei: pd.DataFrame, voxel_size: tuple[float, ...]) -> dict[str, Any]:
    """The spread is that of a uniform distribution with the deciles of the radii in an image."""
    usual = trusted(nuclei)
    radius, own = usual["radius"].median(), usual.groupby("sample")["radius"].transform("median")
    small, large = (usual["radius"] / own).quantile([0.1, 0.9])
    distances = [
        np.median(neighbour_distances(group[POSITION].to_numpy() * voxel_size))
        / trusted(group)["radius"].median()
        for _, group in nuclei.groupby("sample")
        if len(group) > 1
    ]
    distance = np.median(distances) if distances else np.inf
    return {
        "radius": radius,
        "radius_spread": min((large - small) / 1.6, 0.6),
        "neighbour_distance": radius * np.clip(distance, *_DISTANCE_RANGE),
    }


def _fit_optics(
    nuclei: pd.DataFrame, crops: list[Crop], views: list[View], radius: float
) -> tuple[np.ndarray, fades.Fading, dict[str, Any]]:
    """Give `nuclei` their `brightness`. Return each crop's blur in voxels, the fading, and the
    settings of the blur."""
    size, rows = np.array(views[0].voxel_size), [crop.row for crop in crops]
    sigma = fit_blur(crops)

    def fit_nuclei(sigmas: np.ndarray) -> None:
        pairs = zip(crops, sigmas, strict=True)
        nuclei["brightness"] = pd.Series([NucleusFit(c).solve(s)[0] for c, s in pairs], rows)

    fit_nuclei(sigmas := np.tile(sigma, (len(crops), 1)))
    blur = {"psf_sigma": optical_sigma(sigma) * size}
    if views[0].planar:
        blur["psf_sigma"][0] = blur["psf_sigma"][2]
        return sigmas, fades.no_fading(nuclei), blur
    paths = fades.tissue_paths(nuclei, views)
    fading = fades.fit_fading(nuclei, paths)
    if fading.optics["attenuation"] != "tissue":
        return sigmas, fading, blur

    # Scattering adds (scatter_blur × loss)² to the variance: compare deep nuclei with shallow ones.
    way_out, loss = fading.way_out[rows].to_numpy(), fading.loss[rows].to_numpy()
    squares = np.column_stack([way_out**2 + (loss - way_out) ** 2, way_out**2, way_out**2])
    shallow, _, deep = np.array_split(np.argsort(way_out), 3)
    scatter = 0.0
    if len(deep) >= 30 and (gap := squares[deep, 2].mean() - squares[shallow, 2].mean()) > 0.05:
        near, far = (fit_blur([crops[i] for i in part])[2] * size[2] for part in (shallow, deep))
        scatter = np.clip((far**2 - near**2) / gap, 0, (0.3 * radius) ** 2)
    added = scatter * squares / size**2
    surface = np.maximum(sigma**2 - np.median(added, axis=0), sigma**2 / 4)
    if scatter:
        fit_nuclei(sigmas := np.sqrt(surface + added).round(2))
        fading = fades.fit_fading(nuclei, paths)
    blur = {"psf_sigma": optical_sigma(np.sqrt(surface)) * size, "scatter_blur": np.sqrt(scatter)}
    return sigmas, fading, blur


def _bit_depth(samples: list[Sample]) -> int:
    """Return the depth at which the values pile up, or else that of their type."""
    top = max(int(sample.image.max()) for sample in samples)
    piled = sum(np.count_nonzero(sample.image == top) for sample in samples) >= 5
    if piled and top == 2 ** top.bit_length() - 1:
        return top.bit_length()
    return 8 * max(sample.image.itemsize for sample in samples)


def _library(
    nuclei: pd.DataFrame,
    crops: list[Crop],
    sigmas: np.ndarray,
    line: NoiseLine,
    voxel_size: tuple[float, ...],
) -> NucleusLibrary:
    """Cut nuclei from all over the samples, without the dimmest and those out of focus."""
    fitted = nuclei.loc[[crop.row for crop in crops]].reset_index(drop=True)
    typical = fitted.groupby("sample")["brightness"].transform("median")
    good = fitted["brightness"] >= 0.4 * typical
    good = fitted[good] if good.any() else fitted
    chosen = _fair_draw(good, 2 * VIDEO_COUNT)
    chosen = chosen[
        [
            fits_a_cube(crops[i].mask, voxel_size) and in_focus(crops[i], sigmas[i])
            for i in chosen.index
        ]
    ]
    affordable = _MOST_LIBRARY_VOXELS // crops[len(crops) // 2].counts.size
    chosen = _fair_draw(chosen if len(chosen) else good, np.clip(affordable, 3, VIDEO_COUNT))
    snippets = (
        restored(crops[i], sigmas[i], line.deviation(brightness))
        for i, brightness in chosen["brightness"].items()
    )
    return cut_library(snippets, voxel_size)


def _fair_draw(nuclei: pd.DataFrame, count: int) -> pd.DataFrame:
    """Take a nucleus from each image in turn, so that crowded images do not speak for all."""
    shuffled = nuclei.sample(frac=1, random_state=0)
    turns = shuffled.groupby("sample").cumcount().to_numpy()
    return shuffled.iloc[np.argsort(turns, kind="stable")[:count]]


def _rounded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return tuple(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float | np.floating) else value
