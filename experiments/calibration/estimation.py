"""From labelled samples to settings and a library of nuclei."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION, VIDEO_COUNT
from embryosim.experiments.calibration import fading as fades
from embryosim.experiments.calibration.background import Background, Darkness
from embryosim.experiments.calibration.blur import in_focus, restored
from embryosim.experiments.calibration.halo import Halo, fit_halo
from embryosim.experiments.calibration.noise import NoiseLine, fit_camera, fit_line
from embryosim.experiments.calibration.nuclei import (
    Crop,
    crop_nuclei,
    measure_nuclei,
    trusted,
    within_budget,
)
from embryosim.experiments.calibration.optics import fit_optics, widefield_optics
from embryosim.experiments.calibration.samples import Sample, Survey
from embryosim.experiments.calibration.tracking import follow
from embryosim.experiments.calibration.widefield import fit_widefield
from embryosim.models.guidance.spacing import neighbour_distances
from embryosim.renderers.scene.views import View
from embryosim.renderers.videos.library import NucleusLibrary
from embryosim.renderers.videos.snippets import cut_library, fits_a_cube

_MOST_PHOTONS = 1e6
_MOST_LIBRARY_VOXELS, _MOST_NOISE_VOXELS = 10_000_000, 8_000_000
_DISTANCE_RANGE = (2.0, 8.0)
"""Of neighbours, in radii."""


@dataclass(frozen=True, eq=False)
class Estimate:
    survey: Survey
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
    nuclei = follow(measure_nuclei(labels, voxel_size), survey)
    places = nuclei[["sample", "label", "z"]].round().to_numpy(int)
    nuclei["depth"] = [samples[number].depths[z] for number, _, z in places]
    nuclei["cell"] = fades.cell_sizes(nuclei)
    sizes, usual = _sizes(nuclei, voxel_size), trusted(nuclei)
    raw = crop_nuclei(images, labels, usual, voxel_size)

    # `clear` are the images without the light that the PSF spreads far.
    fullest = nuclei["sample"].mode()[0]
    wide = fit_widefield(images[fullest], labels[fullest], sizes["radius"], voxel_size)
    halo = Halo() if wide else fit_halo(images, labels, sizes["radius"] / np.array(voxel_size))
    if wide:
        counts, clear = zip(*map(wide.separate, images, labels), strict=True)
        own = pd.Series([counts[number][label] for number, label, _ in places])
        nuclei["brightness"], crops = (
            own[usual.index],
            crop_nuclei(clear, labels, usual, voxel_size),
        )
        sigmas, fading, blur = widefield_optics(nuclei, crops, views, wide.aperture)
    else:
        clear = tuple(map(halo.removed_from, images))
        crops = crop_nuclei(clear, labels, usual, voxel_size) if halo.share else raw
        sigmas, fading, blur = fit_optics(nuclei, crops, views, sizes["radius"])
    brightness, spread = fades.fit_brightness(nuclei, fading)

    reach = 2 * np.median(sigmas, axis=0)
    backgrounds = [Background.of(sample.image, sample.labels, reach) for sample in samples]
    darkness, bit_depth = Darkness.of(backgrounds), _bit_depth(samples)
    floors = np.array([background.floor for background in backgrounds])
    raw = within_budget(raw, _MOST_NOISE_VOXELS)
    crop_floors = floors[nuclei["sample"].to_numpy()[[crop.row for crop in raw]]]
    line = fit_line(raw, crop_floors, darkness, ceiling=2**bit_depth - 1, blur=reach / 2)
    camera = fit_camera(line, darkness)
    if halo.share:
        depth, _, width = halo.sigma * voxel_size
        blur |= {"halo": halo.share, "halo_sigma": width, "halo_depth": depth}
    if halo.share or wide:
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
    return Estimate(survey, settings, library, nuclei, line, fading, floors)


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
