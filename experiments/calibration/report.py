"""The page that sets real and simulated images side by side."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from embryosim.experiments.calibration.estimation import Estimate
from embryosim.experiments.calibration.nuclei import spread_evenly
from embryosim.experiments.calibration.samples import Sample
from embryosim.experiments.calibration.twin import film_twin
from embryosim.experiments.config.files import toml_value
from embryosim.experiments.config.settings import Config, full_key, setting_fields
from embryosim.experiments.reports.page import Picture, Section, write_page
from embryosim.renderers.camera.amplification import EXCESS_NOISE
from embryosim.renderers.plots.overlays import outline_overlay
from embryosim.renderers.videos.library import NucleusLibrary

_SHOWN_IMAGES, _SIDE, _SHOWN_VOXELS = 3, 350, 30_000_000
_REAL, _SIMULATED = "#1c2127", "#d9730d"


def write_report(path: Path, found: Estimate, config: Config, facts: list[tuple[str, str]]) -> None:
    survey, sections, pairs = found.survey, [Section(table=facts)], []
    groups = list(found.nuclei.groupby("sample"))
    shown = min(_SHOWN_IMAGES, _SHOWN_VOXELS // survey.samples[0].image.size or 1)
    for number, nuclei in (groups[i] for i in spread_evenly(len(groups), shown)):
        sample = survey.samples[number]
        exposed = _exposed_like(nuclei, found.floors[number], found, config)
        twin = film_twin(nuclei, sample.image.shape, exposed, found.fading.mirrored).image
        sections += [_side_by_side(sample, twin, nuclei, survey.voxel_size)]
        pairs += [(sample.image, twin)]
    text = "Black is real and orange simulated. The histograms are those of the images above."
    sections += [Section("Fits", text, pictures=[Picture(_plots(found, config, pairs))])]
    text = "Real nuclei without blur and noise, each stretched to a ball, in their middle slice."
    sections += [Section("Library", text, pictures=[Picture(_gallery(found.library))])]
    fields = dict(setting_fields())
    rows = [
        (
            key,
            toml_value(list(value) if isinstance(value, tuple) else value),
            fields[key].description,
        )
        for key, value in ((full_key(name), value) for name, value in found.settings.items())
    ]
    sections += [Section("Settings", header=("Setting", "Value", "Meaning"), table=sorted(rows))]
    write_page(path, "embryosim: calibration", sections)


def _exposed_like(nuclei: pd.DataFrame, floor: float, found: Estimate, config: Config) -> Config:
    """Return `config` with the brightness and the background of the image that holds `nuclei`."""
    camera = config.camera
    counts = (nuclei["brightness"] * np.exp(found.fading.loss[nuclei.index])).dropna()
    photons = counts.median() / camera.gain if len(counts) else config.specimen.photons
    offset = camera.offset + floor - np.quantile(found.floors, 0.5, method="lower")
    return config.updated(photons=np.clip(photons, 0, 1e6), offset=np.clip(offset, 0, 65_535))


def _side_by_side(
    sample: Sample,
    twin: np.ndarray,
    nuclei: pd.DataFrame,
    voxel_size: tuple[float, ...],
) -> Section:
    """Show the slices that hold most of the nuclei, on the real image's scale of grey."""
    labels = sample.labels
    inside, side = labels > 0, max(_SIDE, int(12 * nuclei["radius"].median() / voxel_size[2]))
    pictures = []
    for axis, name in enumerate("zy"[: 1 + (len(labels) > 1)]):
        at = int(inside.sum(axis=(1 - axis, 2)).argmax())
        spots = np.argwhere(inside.take(at, axis))
        middle = spots[np.abs(spots - np.median(spots, axis=0)).sum(axis=1).argmin()]
        starts = np.minimum(middle - side // 2, np.delete(labels.shape, axis) - side).clip(0)
        box = tuple(slice(start, start + side) for start in starts)
        real, made, mask = (part.take(at, axis)[box] for part in (sample.image, twin, labels))
        zoom = max(_SIDE // real.shape[1], 1)
        height = min(max(round(len(real) * zoom * voxel_size[1 - axis] / voxel_size[2]), 1), 4096)
        size = real.shape[1] * zoom, height
        low, high = np.percentile(real, [0.5, 99.9])
        shades = [((part - low) / max(high - low, 1)).clip(0, 1) ** 0.7 for part in (real, made)]
        real, made = (_resized(np.rint(255 * shade).astype(np.uint8), size) for shade in shades)
        where = f", {name} = {at}" * (len(labels) > 1)
        pictures += [
            Picture(real, f"Real{where}"),
            Picture(made, f"Simulated{where}"),
            Picture(
                outline_overlay(real, _resized(mask.astype(np.int32), size)), "The labels used"
            ),
        ]
    text = (
        "The simulation takes this image's brightness and background, and its nuclei's places and "
        "sizes. Shapes, textures and each nucleus's own brightness are drawn at random."
    )
    return Section(sample.name, text, pictures=pictures, across=3)


def _resized(plane: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.NEAREST))


def _plots(found: Estimate, config: Config, pairs: list[tuple[np.ndarray, np.ndarray]]) -> Figure:
    figure = Figure((13, 3.2), layout="constrained")
    histogram, noise, sizes, fading = figure.subplots(1, 4)
    real, made = (
        np.concatenate([image.ravel()[:: image.size // 500_000 | 1] for image in images])
        for images in zip(*pairs, strict=True)
    )
    low, high = int(real.min()), int(np.quantile(real, 0.9999)) + 2
    edges = np.arange(low, high, (high - low) // 150 + 1) - 0.5
    for values, color in ((real, _REAL), (made, _SIMULATED)):
        histogram.stairs(np.histogram(values, edges)[0], edges, color=color)
    histogram.set(xlabel="counts", ylabel="voxels", yscale="log")

    above, variance = found.line.points
    slope = config.camera.gain * EXCESS_NOISE[config.camera.detector]
    ends = np.array([0, np.quantile(above, 0.99)])
    line = found.line.dark_variance + slope * ends
    noise.plot(above, variance, ".", color=_REAL, markersize=2)
    noise.plot(ends, line, color=_SIMULATED)
    noise.set(xlabel="counts above the background", ylabel="variance of the noise")
    noise.set(xlim=ends, ylim=(0, 1.6 * line[1]))

    nuclei, radius = found.nuclei[found.nuclei["brightness"] > 0], config.value("radius")
    sizes.hist(nuclei["radius"], 30, color=_REAL, histtype="step")
    spread = radius * config.embryo.radius_spread
    sizes.axvspan(radius - spread, radius + spread, color=_SIMULATED, alpha=0.25)
    sizes.set(xlabel="radius (µm)", ylabel="nuclei")

    loss, surface = found.fading.loss[nuclei.index], config.specimen.photons * config.camera.gain
    if loss.any():
        fading.plot(loss, nuclei["brightness"], ".", color=_REAL, markersize=2)
        ends = np.array([0, loss.max()])
        fading.plot(ends, surface * np.exp(-ends), color=_SIMULATED)
        fading.set(xlabel="−log of the fitted transmission", ylabel="counts", yscale="log")
    else:
        fading.hist(nuclei["brightness"], 30, color=_REAL, histtype="step")
        ends = surface * np.exp(np.array([-1, 1]) * config.specimen.brightness_spread)
        fading.axvspan(*ends, color=_SIMULATED, alpha=0.25)
        fading.set(xlabel="brightness (counts)", ylabel="nuclei")
    return figure


def _gallery(library: NucleusLibrary, across: int = 14) -> np.ndarray:
    middle = library.levels.shape[2] // 2
    tiles = library.textures[:, :, middle] * (library.levels[:, :, middle] < 1)
    tiles = np.pad(tiles, ((0, -len(tiles) % across), (0, 0), (0, 0)))
    sheet = np.block([list(row) for row in np.split(tiles, len(tiles) // across)])
    return np.rint(255 * (sheet / np.quantile(sheet, 0.999)).clip(0, 1)).astype(np.uint8)
