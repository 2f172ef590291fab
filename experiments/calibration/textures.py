"""Cut a library from the fitted nuclei: their outlines, and what the fit left inside them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft, ndimage
from scipy.spatial import KDTree

from embryosim.agents.support.filters import gaussian
from embryosim.experiments.calibration.noise import Line, grain_filter
from embryosim.experiments.calibration.scene import Painting, Scene
from embryosim.experiments.calibration.traits import Nuclei
from embryosim.renderers.appearance.looks import FRAMES_APART, exponential, upright_axes
from embryosim.renderers.appearance.stages import INTERPHASE
from embryosim.renderers.videos.library import NucleusLibrary
from embryosim.renderers.videos.snippets import Pose, Snippet, cut_posed, fits_a_cube

LIBRARY_SIZE = 120
_BANDS = (np.arange(24) + 0.5) / 48
"""Their middles, in cycles a pixel."""
_ROUNDS = 6
"""Of deconvolution. No detail grows by more than this factor."""
_SAMPLING = 0.3
"""The variance, in squared voxels, that cutting a cube and sampling it add to the blur."""


def choose_members(nuclei: Nuclei, used: np.ndarray) -> np.ndarray:
    """Draw from each image and kind of stage in turn, and first from the brighter half."""
    table = pd.DataFrame({"frame": nuclei.frames, "kind": nuclei.stages.kinds, "c": nuclei.counts})
    table = table[used].sample(frac=1, random_state=0)
    is_dim = table["c"] < table.groupby(["frame", "kind"])["c"].transform("median")
    turns = table.groupby(["frame", "kind", is_dim]).cumcount() + 1
    turns *= np.where(table["kind"] == INTERPHASE, 1, 4) * np.where(is_dim, 4, 1)
    return np.sort(turns.sort_values(kind="stable").index[:LIBRARY_SIZE])


def cut_members(
    scenes: list[Scene], nuclei: Nuclei, members: np.ndarray, lines: list[Line], grain: np.ndarray
) -> NucleusLibrary:
    """Return the library of the rows `members` of `nuclei`, in their order."""
    axes = exponential(nuclei.shapes[members]) @ upright_axes(nuclei.headings[members])
    snippets, poses = [], []
    for frame in np.unique(nuclei.frames[members]):
        scene, chosen = scenes[frame], nuclei.frames[members] == frame
        painting = scene.paint()
        detail = _denoised(scene, painting, lines[frame], grain)
        for n, own_axes in zip(nuclei.numbers[members[chosen]], axes[chosen], strict=True):
            nucleus, (box, own) = scene.nuclei[n], painting.patches[n].within(detail.shape)
            pose = Pose(nucleus["centre"] - [span.start for span in box], own_axes)
            mask = np.zeros(own.shape, bool)
            if nucleus["label"] and scene.labels is not None:
                mask = scene.labels[box] == nucleus["label"]
                mask &= fits_a_cube(mask, scene.view.voxel_size)
            inside = mask if mask.any() else pose.distances(own.shape, scene.voxel_size) < 1
            inside[tuple(pose.centre.round().astype(int))] = True
            sigma = np.sqrt((scene.optical_sigmas[n] / scene.voxel_size) ** 2 + _SAMPLING)
            ours = np.minimum(own / (painting.light[box] + 1e-6), 1) / nucleus["counts"]
            dome = float(scene.shared[2, 0] * (nucleus["label"] > 0)) * scene.bulge(n, box, inside)
            snippets.append(Snippet(_deconvolved(ours * detail[box], dome, inside, sigma), mask))
            poses.append(pose)
    return cut_posed(snippets, poses, scenes[0].view.voxel_size)


class Spectrum(NamedTuple):
    """Of the misses within nuclei, in the plane of a slice."""

    power: np.ndarray
    """In each of the `_BANDS`, as the variance of white noise that has as much."""
    level: float
    """The mean count where it was taken."""
    sigma: float
    """The fitted blur, in pixels."""

    @classmethod
    def of(cls, scene: Scene, painting: Painting) -> "Spectrum":
        window = np.minimum(painting.light / np.float32(scene.counts), 1) ** 2
        seen = np.square(np.abs(fft.rfft2(painting.misses * window))).sum(axis=0)
        window *= window
        level = np.vdot(scene.sample.image.astype(np.float32), window) / window.sum()
        sigma = np.median(scene.sigmas[:, 2]) / scene.voxel_size[2]
        return cls(_in_bands(seen, window.shape[1:]) / window.sum(), float(level), float(sigma))

    def parts(self, line: Line, grain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the power of the texture and of the noise."""
        noise = _in_bands(_noise(line.at(self.level), grain, (128, 128)), (128, 128))
        return (self.power - 1.05 * noise).clip(0), noise

    def sharpness(self, line: Line, grain: np.ndarray) -> float:
        """Return the widest blur that can pass the texture, over the fitted one, and at most 1.

        A nucleus that thins towards its outline looks blurred there. But no texture has
        more power in fine detail than in coarse, so it falls at least as fast as the blur makes it.
        """
        texture, noise = self.parts(line, grain)
        clear = np.flatnonzero(texture > max(noise.mean() / 3, texture.max() / 1000))
        if len(clear := clear[clear >= texture.argmax()]) < 4:
            return 1.0
        slope = np.polyfit(_BANDS[clear] ** 2, np.log(texture[clear]), 1)[0]
        return min(np.sqrt(max(-slope / (4 * np.pi**2) - 1 / 12, 0.1)) / self.sigma, 1)


def _waves(shape: tuple[int, ...]) -> np.ndarray:
    """Return the frequency of each term of `rfft2`, in cycles a pixel."""
    return np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))


def _in_bands(power: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    bands = (_waves(shape) * 2 * len(_BANDS)).astype(int).ravel()
    return (np.bincount(bands, power.ravel()) / np.bincount(bands).clip(1))[: len(_BANDS)]


def _noise(variance: float, grain: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return variance * np.square(np.abs(fft.rfft2(grain_filter(grain), shape)))


def _denoised(scene: Scene, painting: Painting, line: Line, grain: np.ndarray) -> np.ndarray:
    """Filter the misses so that they have the spectrum of the texture alone."""
    spectrum, shape = Spectrum.of(scene, painting), scene.view.shape[1:]
    texture = np.interp(_waves(shape), _BANDS, spectrum.parts(line, grain)[0], right=0)
    weights = np.sqrt(texture / (texture + _noise(line.at(spectrum.level), grain, shape) + 1e-9))
    return fft.irfft2(fft.rfft2(painting.misses) * weights.astype(np.float32), shape)


def _deconvolved(
    detail: np.ndarray, dome: np.ndarray, inside: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    """Return 1 + `dome` + the texture that shows as `detail` after the blur (Van Cittert)."""
    texture = np.zeros(detail.shape, np.float32)
    for _ in range(_ROUNDS):
        texture += detail - gaussian(texture * inside, sigma)
        texture = texture.clip(-1 - dome)
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    return 1 + (dome + texture)[tuple(nearest)]


def nearest_members(nuclei: Nuclei, members: np.ndarray) -> np.ndarray:
    """Return, for each nucleus and each kind of stage, the nearest member of that kind."""
    places = np.column_stack([nuclei.frames * FRAMES_APART, nuclei.positions])
    videos = []
    for kind in range(3):
        alike = np.flatnonzero(nuclei.stages.kinds[members] == kind)
        alike = alike if len(alike) else np.arange(len(members))
        videos.append(alike[KDTree(places[members[alike]]).query(places)[1]])
    return np.transpose(videos)
