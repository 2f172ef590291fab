"""From fitted scenes to settings, a library, and the appearance that no setting can hold."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from embryosim.agents.support.sampling import evenly
from embryosim.agents.support.threads import each_in_threads
from embryosim.experiments.calibration.attenuation import fit_attenuation, still_table
from embryosim.experiments.calibration.mottling import fit_spots, products_of
from embryosim.experiments.calibration.noise import Blocks, Noise, fit_camera, fit_grain, fit_noise
from embryosim.experiments.calibration.samples import Survey
from embryosim.experiments.calibration.scene import Scene
from embryosim.experiments.calibration.textures import Member, Spectrum, choose_members
from embryosim.experiments.calibration.traits import Nuclei, fit_curves, fit_trends, seam
from embryosim.renderers.appearance.appearance import Appearance
from embryosim.renderers.appearance.diffuse import FAR_HALO
from embryosim.renderers.appearance.looks import BRIGHTNESS, SHAPE, sizes
from embryosim.renderers.appearance.maps import Maps
from embryosim.renderers.appearance.models import RealNuclei
from embryosim.renderers.appearance.stages import INTERPHASE
from embryosim.renderers.camera.amplification import EXCESS_NOISE
from embryosim.renderers.videos.snippets import cut_posed

_MOST_PHOTONS, _MOST_HELD_OUT = 1e6, 4
_SOFTEST = 0.6
"""In radii; a library's cubes end half as far beyond the outline."""


class Estimate:
    """What all images share comes from the `known` scenes, so that those `held_out` can test it.

    None of those is first, last or beside another, and still images have none.
    """

    def __init__(self, survey: Survey, scenes: list[Scene]) -> None:
        self.survey, self.scenes, self.planar = survey, scenes, scenes[0].view.planar
        self.video, count = survey.recording.is_video, len(scenes)
        first, wanted = max(count // 3, 1), np.clip(count // 4, 1, _MOST_HELD_OUT) * self.video
        self.held_out = first + evenly(max(count - 1 - first, 0), wanted)
        self.known = known = np.delete(np.arange(count), self.held_out)
        self.voxel_size = survey.recording.voxel_size
        self.nuclei = nuclei = Nuclei.of(scenes, survey.table)
        used = nuclei.is_whole & np.isin(nuclei.frames, known)
        chosen, headings = choose_members(nuclei, used), nuclei.headings

        def examined(frame: int, scene: Scene) -> tuple[Blocks, Spectrum, list[Member]]:
            painting, rows = scene.paint(), chosen[nuclei.frames[chosen] == frame]
            own = [Member.of(scene, painting, nuclei.numbers[row], headings[row]) for row in rows]
            return Blocks.of(scene, painting), Spectrum.of(scene, painting), own

        blocks, spectra, own = zip(*each_in_threads(examined, range(count), scenes), strict=True)
        members = list(chain.from_iterable(own))
        noises = self._measure_camera(blocks, known)
        self._sharpness = np.median([spectra[f].sharpness(noises[f]) for f in known])
        # The microscope gives that part of the fitted blur, and the rest is a soft outline.
        soft = (1 - self._sharpness**2) * nuclei.sigmas[:, 2:] ** 2
        blurs = np.sqrt(np.maximum(nuclei.sigmas**2 - soft, (self._sharpness * nuclei.sigmas) ** 2))
        self._measure_nuclei(blurs, used, known)
        self._measure_background(known)
        snippets = [
            member.snippet(spectra[f], noises[f], blur / self.voxel_size, self.camera.offset)
            for member, f, blur in zip(members, nuclei.frames[chosen], blurs[chosen], strict=True)
        ]
        self.library = cut_posed(snippets, [member.pose for member in members], self.voxel_size)
        self._videos = np.column_stack([_alike(nuclei, chosen, kind) for kind in range(3)])

    def _measure_camera(self, blocks: Sequence[Blocks], known: np.ndarray) -> list[Noise]:
        """Fit the camera to the image of middling gain, and give each image a gain of its own.

        A still image also gets a read noise of its own.
        """
        self._grain = fit_grain([blocks[frame] for frame in known])
        noises = [fit_noise(each, self._grain) for each in blocks]
        slopes = np.array([noise.slope for noise in noises])
        middle = known[slopes[known].argsort()[len(known) // 2]]
        backgrounds = np.array([np.median(scene.background) for scene in self.scenes])
        limits = backgrounds.min(), self.survey.ceiling
        self.camera = camera = fit_camera(blocks[middle], noises[middle], *limits)
        levels = backgrounds + [scene.counts / 2 for scene in self.scenes]
        totals, lights = np.array(list(map(Noise.at, noises, levels))), levels - camera.offset
        darks, read = np.array([noise.at(camera.offset) for noise in noises]), camera.read_noise**2
        shots = totals - (read if self.video else (read + darks - darks[middle]).clip(0))
        fitting = np.clip(shots / lights.clip(1), slopes / 1.5, slopes * 1.5)
        reads = np.full(len(noises), read) if self.video else (totals - fitting * lights).clip(0)
        self._read_noises = np.sqrt((reads + 1e-6) / (read + 1e-6))
        self.gains = fitting / EXCESS_NOISE[camera.detector]
        self.gain = float(np.median(self.gains))
        return noises

    def _measure_nuclei(self, blurs: np.ndarray, used: np.ndarray, known: np.ndarray) -> None:
        """Take the stage, the attenuation and the usual values out of each nucleus's `traits`."""
        nuclei, frames, gains = self.nuclei, self.nuclei.frames, self.gains[self.nuclei.frames]
        self.curves = fit_curves(nuclei, used, planar=self.planar)
        stretch, light = nuclei.stages.effects(self.curves, frames, planar=self.planar)
        shapes = nuclei.shapes - stretch
        typical = pd.Series(sizes(shapes)[nuclei.is_whole]).groupby(frames[nuclei.is_whole])
        self.radii = np.exp(typical.median().to_numpy())
        """Of a grown nucleus in each scene, in µm."""
        shapes -= np.log(self.radii)[frames, None, None] * np.eye(3)
        logs = np.log(nuclei.counts * (1 + self.scenes[0].halo.ratio) / gains) - light
        self.table = still_table(frames, nuclei.positions, self.radii[frames])
        self.attenuation = fit_attenuation(self.table, logs, used)
        logs += self.attenuation.losses
        self.photons = np.median((np.exp(logs) * gains)[used]) / self.gain
        blurs = np.log(blurs[:, [int(self.planar), 1]])
        self.blur = np.exp(blurs[used].mean(axis=0))
        relative = logs - np.log(self.photons), blurs - np.log(self.blur)
        self.traits = np.column_stack([shapes.reshape(-1, 9), *relative])
        own = self._split(known, placed=self.video)[1][used]
        self.spread = np.clip(np.ptp(np.quantile(own[:, BRIGHTNESS], [0.1, 0.9])) / 2.56, 0.01, 2)

    def _measure_background(self, known: np.ndarray) -> None:
        """Split it into even light, the tissue's own and the far halo, and measure its spots."""
        self._glows, rows, fits = [], [], []
        for scene, gain in zip(self.scenes, self.gains, strict=True):
            tissue, glow = scene.tissue().ravel(), (scene.background - self.camera.offset).clip(0)
            self._glows.append(glow / gain)
            floor = np.quantile(glow, 0.05)
            far = scene.smoothed(scene.spread(FAR_HALO * scene.radius)).ravel()
            terms = np.column_stack([tissue, far * (1 + scene.halo.ratio), glow.ravel() - floor])
            rows.append((floor, terms[:, 2] @ tissue / (tissue @ tissue)))
            terms[:, 1:] *= self.photons / scene.counts  # so that all images count alike
            fits.append(np.linalg.qr(terms, "r") / np.sqrt(len(terms)))
        floors, glows = np.transpose(rows)
        usual = np.median(floors[known]) / self.gain
        self.dark = float((floors / self.gains).min() if self.video else usual)
        self.autofluorescence = max(np.median(glows[known]) / self.gain, self.photons / 1000)
        # One fit for all, as only crowded images tell how much light many nuclei scatter.
        terms = np.vstack([fits[frame] for frame in known])
        sources = nnls(terms[:, :2], terms[:, 2])[0]
        self._sources = sources * [1, self.photons] / self.autofluorescence
        counts = list(map(np.multiply, self.gains, self._glows))
        self._products = each_in_threads(products_of, self.scenes, counts)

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
            "contact_gap": seam([self.scenes[frame] for frame in self.known]),
        }
        if halo.ratio:
            settings |= {"halo": halo.ratio / (1 + halo.ratio), "halo_sigma": halo.sigma[1]}
            settings |= {"halo_depth": halo.sigma[0] * (not self.planar)}
        settings = {name: _rounded(value) for name, value in settings.items()}
        return settings | {"voxel_size": self.voxel_size, "flatten": self.planar, "crop": True}

    def _split(self, frames: np.ndarray, *, placed: bool) -> tuple[Maps, np.ndarray]:
        """Return the trends in `frames`, and what they leave of the traits."""
        nuclei, among = self.nuclei, frames.searchsorted(self.nuclei.frames)
        rows = nuclei.is_whole & np.isin(nuclei.frames, frames)
        positions = nuclei.positions[rows] * placed  # or all count as one place
        trends = fit_trends(self.traits[rows], among[rows], positions)
        return trends, self.traits - trends.at(among, nuclei.positions)

    def _models(self, frames: np.ndarray, own: np.ndarray) -> RealNuclei:
        """A nucleus that is cut or in mitosis borrows a shape. So does a label in a still image
        that is so long that it must hold several."""
        nuclei, shapes = self.nuclei, own[:, SHAPE].reshape(-1, 3, 3)
        rows = np.flatnonzero(np.isin(nuclei.frames, frames))
        longest = np.linalg.eigvalsh(shapes[rows])[:, -1]
        low, high = np.quantile(longest, [0.25, 0.75])
        is_sound = nuclei.is_whole[rows] & (nuclei.stages.kinds[rows] == INTERPHASE)
        is_sound &= self.video | (longest <= high + 3 * (high - low))
        sound = rows[is_sound] if is_sound.any() else rows
        rows = rows[nuclei.tracks[rows].argsort(kind="stable")]
        lenders = sound[nuclei.nearest(sound)[rows]]
        return RealNuclei(
            tracks=nuclei.tracks[rows],
            places=np.c_[frames.searchsorted(nuclei.frames[rows]), nuclei.positions[rows]],
            shapes=shapes[lenders],
            brightness=own[rows, BRIGHTNESS] / self.spread,
            headings=nuclei.headings[lenders],
            videos=self._videos[lenders],
        )

    def appearance(self, frames: np.ndarray, shape: tuple[int, ...] | None) -> Appearance:
        """Return what the scenes `frames` showed, at each place if the field's `shape` is given."""
        scenes = [self.scenes[frame] for frame in frames]
        trends, own = self._split(frames, placed=bool(shape))
        blur = np.median([np.median(scene.sigmas[:, 2]) / scene.radius for scene in self.scenes])
        softness = min(blur * np.sqrt(12 * (1 - self._sharpness**2)), _SOFTEST)  # of a ramp
        bins, size = scenes[0].bins, np.array(self.voxel_size)
        points = self.survey.table[["t", "z", "y", "x"]].to_numpy(float)
        bounds, lattice = np.quantile(points, [0, 1], axis=0), (bins.origin * size, bins.step)
        glows, blank = np.zeros((0, 1, 1, 1)), np.zeros((1, 1, 1), bool)
        products, radius = [self._products[f] for f in frames], np.median(self.radii[frames])
        spots, contrasts = fit_spots(products, self._grain, radius, size)
        if shape != bins.view.shape:
            contrasts = [np.median(np.concatenate(contrasts), keepdims=True)]
        else:
            glows = (np.array([self._glows[f] for f in frames]) - self.dark * self.video).clip(0)
            blank = scenes[0].sample.blank
            blank = blank[:1] if (blank == blank[0]).all() else blank
        return Appearance(
            times=np.array([scene.sample.t for scene in scenes]),
            extent=size * (shape or bins.view.shape),
            voxel_size=size,
            bounds=bounds if shape else bounds * np.nan,
            real=self._models(frames, own),
            softness=np.array(softness, np.float32),
            curves=self.curves[frames],
            trends=trends,
            background=Maps(glows / self.autofluorescence, *lattice),
            sources=self._sources,
            mottling=Maps(np.array(contrasts, np.float32)[..., None, None], np.zeros(3), size),
            spots=spots,
            gains=self.gains[frames] / self.gain,
            read_noises=self._read_noises[frames],
            grain=self._grain,
            blank=blank,
        )


def _alike(nuclei: Nuclei, members: np.ndarray, kind: int) -> np.ndarray:
    """Return the library's member, in a `kind` of stage if there is any, for each nucleus."""
    is_alike = nuclei.stages.kinds[members] == kind
    alike = np.flatnonzero(is_alike | ~is_alike.any())
    return alike[nuclei.nearest(members[alike])]


def _rounded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return tuple(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float | np.floating) else value
