"""From fitted scenes to settings, a library, and the appearance that no setting can hold."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.optimize import nnls

from embryosim.agents.support.filters import bin_means
from embryosim.experiments.calibration.attenuation import fit_attenuation, still_table
from embryosim.experiments.calibration.noise import Blocks, fit_camera, fit_grain, fit_line
from embryosim.experiments.calibration.samples import Survey
from embryosim.experiments.calibration.scene import Scene
from embryosim.experiments.calibration.textures import (
    Spectrum,
    choose_members,
    cut_members,
    nearest_members,
)
from embryosim.experiments.calibration.traits import Nuclei, centred, fit_curves, fit_trends, sizes
from embryosim.renderers.appearance.appearance import Appearance
from embryosim.renderers.appearance.diffuse import FAR_HALO, MOTTLE_SIGMA
from embryosim.renderers.appearance.looks import BRIGHTNESS, SHAPE, RealNuclei
from embryosim.renderers.appearance.maps import Maps
from embryosim.renderers.appearance.stages import INTERPHASE
from embryosim.renderers.camera.amplification import EXCESS_NOISE

_MOST_PHOTONS = 1e6
_SOFTEST = 0.6
"""In radii; a library's cubes end half as far beyond the outline."""


class Estimate:
    """What all images share comes from the scenes that are `known`; the others can then test it."""

    def __init__(
        self, survey: Survey, scenes: list[Scene], known: np.ndarray, *, video: bool
    ) -> None:
        self.survey, self.scenes, self.planar = survey, scenes, scenes[0].view.planar
        self.video = video
        self._measure_camera(known)
        self.nuclei = nuclei = Nuclei.of(scenes, survey.table)
        used = nuclei.is_whole & np.isin(nuclei.frames, known)
        self.curves = fit_curves(nuclei, used, planar=self.planar)
        stretch, light = nuclei.stages.effects(self.curves, nuclei.frames, planar=self.planar)
        shapes, frames = nuclei.shapes - stretch, nuclei.frames
        typical = pd.Series(sizes(shapes)[nuclei.is_whole]).groupby(frames[nuclei.is_whole])
        self.radii = np.exp(typical.median().to_numpy())
        """Of a grown nucleus in each scene, in µm."""
        shapes -= np.log(self.radii)[frames, None, None] * np.eye(3)
        logs = np.log(nuclei.counts * (1 + scenes[0].halo.ratio) / self.gains[frames]) - light
        self.table = still_table(frames, nuclei.positions, self.radii[frames])
        self.attenuation = fit_attenuation(self.table, logs, used)
        logs += self.attenuation.losses
        blurs = np.log(np.maximum(nuclei.sigmas, nuclei.sigmas[:, 1:] * self.planar))
        self.photons = np.median((np.exp(logs) * self.gains[frames])[used]) / self.gain
        self.blur = np.exp(blurs[used].mean(axis=0))
        relative = logs - np.log(self.photons), blurs - np.log(self.blur)
        self.traits = np.column_stack([shapes.reshape(-1, 9), *relative])
        own = self._own(known, placed=video)[1][:, BRIGHTNESS]
        self.spread = np.clip(np.ptp(np.quantile(own, [0.1, 0.9])) / 2.56, 0.01, 2)
        self._measure_background(known)
        members = choose_members(nuclei, used)
        self.library = cut_members(scenes, nuclei, members, self.lines, self.grain)
        self._videos = nearest_members(nuclei, members)

    def _measure_camera(self, known: np.ndarray) -> None:
        """Fit the camera to the image of middling gain, and give each image a gain of its own."""
        blocks, spectra = [], []
        for scene in self.scenes:
            painting = scene.paint()
            blocks.append(Blocks.of(scene, painting))
            spectra.append(Spectrum.of(scene, painting))
        self.grain = fit_grain([blocks[frame] for frame in known])
        self.lines = lines = [fit_line(each, self.grain) for each in blocks]
        sharpness = np.median([spectra[f].sharpness(lines[f], self.grain) for f in known])
        for scene in self.scenes:
            scene.sharpness = sharpness
        blur = np.median([np.median(scene.sigmas[:, 2]) / scene.radius for scene in self.scenes])
        self._softness = min(blur * np.sqrt(12 * (1 - sharpness**2)), _SOFTEST)  # of a ramp
        middle = sorted(known, key=lambda frame: lines[frame].slope)[len(known) // 2]
        self.camera = camera = fit_camera(
            blocks[middle], lines[middle], self.grain, self.survey.ceiling
        )
        levels = np.array([np.median(s.background) + s.counts / 2 for s in self.scenes])
        shot = [line.at(at) - camera.read_noise**2 for line, at in zip(lines, levels, strict=True)]
        slopes = np.array([line.slope for line in lines])
        fitting = np.clip(shot / (levels - camera.offset).clip(1), slopes / 1.5, slopes * 1.5)
        self.gains = fitting / EXCESS_NOISE[camera.detector]
        self.gain = float(np.median(self.gains))

    def _measure_background(self, known: np.ndarray) -> None:
        """Split it into even light, the tissue's own and the far halo, and measure its spots."""
        self._glows, rows = [], []
        for scene, gain in zip(self.scenes, self.gains, strict=True):
            blank, tissue = scene.sample.blank, scene.tissue().ravel()
            recorded = bin_means(~blank | blank.all(axis=0), scene.bins.sides)
            self._glows.append((scene.background - self.camera.offset).clip(0) * recorded / gain)
            floor = np.quantile(self._glows[-1], 0.05)
            glow = (self._glows[-1] - floor).ravel() * gain / self.gain
            far = scene.smoothed(scene.spread(FAR_HALO * scene.radius)).ravel() / self.gain
            terms = np.column_stack([tissue, far * (1 + scene.halo.ratio)])
            rows.append((floor, glow @ tissue / (tissue @ tissue), *nnls(terms, glow)[0]))
        floors, rows = np.array(rows)[:, 0], np.array(rows)[known]
        usual = np.median((floors * self.gains / self.gain)[known])
        self.dark = float(floors.min() if self.video else usual)
        self.autofluorescence = max(np.median(rows[:, 1]), self.photons / 1000)
        self._sources = rows[:, 2:].mean(axis=0) * [1, self.photons] / self.autofluorescence
        above = zip(self._glows, self.gains, floors, strict=True)
        glows = (gain * (glow - min(floor, self.dark)).clip(0) for glow, gain, floor in above)
        self._mottlings = list(map(_mottling, self.scenes, glows))

    def settings(self) -> dict[str, Any]:
        """Return the settings that were measured."""
        halo, survey = self.scenes[0].halo, self.survey
        bit_depth = survey.ceiling.bit_length()
        settings = dict(self.camera.model_dump(exclude_unset=True), **self.attenuation.settings) | {
            "gain": self.gain,
            "bit_depth": bit_depth,
            "saturation": None if survey.ceiling == 2**bit_depth - 1 else survey.ceiling,
            "dark": min(self.dark, _MOST_PHOTONS),
            "photons": min(self.photons, _MOST_PHOTONS),
            "autofluorescence": min(self.autofluorescence, _MOST_PHOTONS),
            "brightness_spread": self.spread,
            "psf_sigma": self.blur[[0, 1, 1]],
            "scatter_blur": 0,
            "haze": 0,
            "radius": np.median(self.radii),
            "radius_spread": 0,
        }
        if halo.ratio:
            depth, _, width = halo.sigma
            settings |= {"halo": halo.ratio / (1 + halo.ratio), "halo_sigma": width}
            settings |= {"halo_depth": depth * (not self.planar)}
        settings = {name: _rounded(value) for name, value in settings.items()}
        return settings | {"voxel_size": survey.voxel_size, "flatten": self.planar, "crop": True}

    def _own(self, frames: np.ndarray, *, placed: bool) -> tuple[Maps, np.ndarray, np.ndarray]:
        """Return the trends in `frames`, what they leave of each whole nucleus, and its rows."""
        nuclei = self.nuclei
        rows = np.flatnonzero(nuclei.is_whole & np.isin(nuclei.frames, frames))
        traits, among = self.traits[rows], frames.searchsorted(nuclei.frames[rows])
        trends = Maps(traits.mean(axis=0).reshape(1, 1, 1, 1, -1), np.zeros(3), np.ones(3))
        if placed:
            extent = nuclei.positions[rows].max(axis=0)
            trends = fit_trends(traits, among, nuclei.positions[rows], extent)
        return trends, centred(traits - trends.at(among, nuclei.positions[rows]), among), rows

    def appearance(self, frames: np.ndarray, shape: tuple[int, ...] | None) -> Appearance:
        """Return what the scenes `frames` showed, at each place if the field's `shape` is given."""
        nuclei, scenes = self.nuclei, [self.scenes[frame] for frame in frames]
        trends, own, rows = self._own(frames, placed=bool(shape))
        grown = nuclei.stages.kinds[rows] == INTERPHASE
        longest = np.linalg.eigvalsh(own[:, SHAPE].reshape(-1, 3, 3))[:, -1]
        low, high = np.quantile(longest, [0.25, 0.75])
        grown &= longest <= high + 3 * (high - low)  # beyond, a label holds several nuclei
        grown |= not grown.any()
        places = np.column_stack([frames.searchsorted(nuclei.frames[rows]), nuclei.positions[rows]])
        shapes, brightness = own[:, SHAPE].reshape(-1, 3, 3), own[:, BRIGHTNESS] / self.spread
        real = places, shapes, brightness, nuclei.headings[rows], self._videos[rows]
        bins, size = scenes[0].bins, np.array(self.survey.voxel_size)
        points = self.survey.table[["t", "z", "y", "x"]].to_numpy(float)
        bounds = np.array([points.min(axis=0), points.max(axis=0)])
        glows, blank = np.zeros((0, 1, 1, 1)), np.zeros((1, 1), bool)
        spots = [np.median(np.concatenate(self._mottlings), keepdims=True)]
        if shape == bins.view.shape:
            spots = [self._mottlings[frame] for frame in frames]
            glows = (np.array([self._glows[f] for f in frames]) - self.dark * self.video).clip(0)
            blank = np.logical_and.reduce(scenes[0].sample.blank)
        return Appearance(
            times=np.array([scene.sample.t for scene in scenes]),
            extent=size * (shape or bins.view.shape),
            voxel_size=size,
            bounds=bounds if shape else bounds * np.nan,
            real=RealNuclei(*(part[grown] for part in real)),
            softness=np.array(self._softness, np.float32),
            curves=self.curves[frames],
            trends=trends,
            background=Maps(glows / self.autofluorescence, bins.origin * size, bins.step),
            sources=self._sources,
            mottling=Maps(
                np.array(spots, np.float32)[..., None, None], bins.origin * size, bins.step
            ),
            gains=self.gains[frames] / self.gain,
            grain=self.grain,
            blank=blank,
        )


def _mottling(scene: Scene, glow: np.ndarray) -> np.ndarray:
    """Return the spread of the background's spots over the tissue's `glow`, at each depth.

    Neighbours share spots and not noise. Nodes near nuclei count for little, as do outliers.
    """
    halo, weights = scene.halo.ratio * scene.spread(scene.halo.sigma), scene.weights**4 * glow
    misses = (scene.between - halo - scene.background) / (glow + 0.01 * glow.max() + 1e-6)
    limit = 4 * np.average(np.abs(misses), weights=weights + 1e-12)
    misses = misses.clip(-limit, limit)
    pairs = weights[..., 1:] * weights[..., :-1] + 1e-12
    sums = np.sum([pairs * misses[..., 1:] * misses[..., :-1], pairs], axis=(2, 3))
    shared, total = ndimage.gaussian_filter1d(sums, 2)
    return np.sqrt(np.clip(shared / total * np.exp(1 / (4 * MOTTLE_SIGMA**2)), 0, 0.25))


def _rounded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return tuple(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float | np.floating) else value
