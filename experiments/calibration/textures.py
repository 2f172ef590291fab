"""Cut a library from the fitted nuclei: their outlines, and what the fit left inside them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import fft, ndimage

from embryosim.agents.support.filters import gaussian
from embryosim.experiments.calibration.noise import Noise
from embryosim.experiments.calibration.scene import Painting, Scene
from embryosim.experiments.calibration.traits import Nuclei
from embryosim.renderers.appearance.looks import exponential, upright_axes
from embryosim.renderers.appearance.stages import INTERPHASE
from embryosim.renderers.videos.snippets import Pose, Snippet, fits_a_cube

LIBRARY_SIZE = 120
_BANDS = (np.arange(24) + 0.5) / 48
"""Their middles, in cycles a pixel."""
_ROUNDS = 6
"""Of deconvolution. No detail grows by more than this factor."""
_SPECKLE = 2
"""How many times the noise's variance a few neighbouring pixels must show to be kept."""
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


class Member(NamedTuple):
    """A nucleus for the library, in a box of its image."""

    misses: np.ndarray
    """Its share of what the fit left, over its counts."""
    counts: float
    seen: np.ndarray
    """The image there."""
    background: float
    pose: Pose
    mask: np.ndarray
    """Empty if it is an ellipsoid."""
    inside: np.ndarray
    dome: np.ndarray

    @classmethod
    def of(cls, scene: Scene, painting: Painting, n: int, heading: np.ndarray) -> "Member":
        nucleus, (box, own) = scene.nuclei[n], painting.patches[n].within(scene.view.shape)
        axes = exponential(nucleus["shape"]) @ upright_axes(heading[None])[0]
        pose = Pose(nucleus["centre"] - [span.start for span in box], axes)
        mask = np.zeros(own.shape, bool)
        if nucleus["label"] and scene.labels is not None:
            mask = scene.labels[box] == nucleus["label"]
            mask &= fits_a_cube(mask, scene.view.voxel_size)
        inside = mask if mask.any() else pose.distances(own.shape, scene.voxel_size) < 1
        inside[tuple(pose.centre.round().astype(int))] = True
        share = np.minimum(own / (painting.light[box] + 1e-6), 1) / nucleus["counts"]
        dome = float(scene.shared[2, 0] * (nucleus["label"] > 0)) * scene.bulge(n, box, inside)
        misses, seen = (share * painting.misses[box]).astype("f4"), scene.sample.image[box]
        background = scene.bins.glow(scene.diffuse).sample(nucleus["centre"][None])[0]
        return cls(misses, nucleus["counts"], seen, background, pose, mask, inside, dome)

    def snippet(
        self, spectrum: "Spectrum", noise: Noise, sigma: np.ndarray, offset: float
    ) -> Snippet:
        """Filter the misses to the spectrum of the image's texture, and undo a blur of `sigma`
        voxels by Van Cittert's method. No part is darker than the camera's `offset`."""
        shape, level = self.misses.shape[1:], self.seen[self.inside].mean()
        power = np.interp(_waves(shape), _BANDS, spectrum.texture(noise), right=0)
        power *= (self.counts / spectrum.counts) ** 2
        weights = np.sqrt(power / (power + noise.power(level, shape) + 1e-9))
        detail = fft.irfft2(fft.rfft2(self.misses) * weights.astype(np.float32), shape)
        # Speckles are too few to show in the spectrum, but stand out of the noise where they lie.
        rest, around = (self.misses - detail) * np.float32(self.counts), np.array([0, 1.0, 1.0])
        noisy = noise.at(gaussian(self.seen.astype(np.float32), around))
        clear = 1 - _SPECKLE * noisy / (gaussian(rest * rest, around) + 1e-9)
        detail += (self.misses - detail) * np.sqrt(clear.clip(0))
        darkest = -1 - self.dome - max(self.background - offset, 0) / self.counts
        texture, sigma = np.zeros_like(detail), np.sqrt(sigma**2 + _SAMPLING)
        for _ in range(_ROUNDS):
            texture += detail - gaussian(texture * self.inside, sigma)
            texture = texture.clip(darkest).astype(np.float32)
        texture -= texture[self.inside].mean()
        _, nearest = ndimage.distance_transform_edt(~self.inside, return_indices=True)
        return Snippet(1 + (self.dome + texture)[tuple(nearest)], self.mask)


class Spectrum(NamedTuple):
    """Of the misses within an image's nuclei, in the plane of a slice."""

    power: np.ndarray
    """In each of the `_BANDS`, as the variance of white noise that has as much."""
    counts: float
    """The root mean square of the nuclei's."""
    level: float
    """The mean count where it was taken."""
    sigma: float
    """The fitted blur, in pixels."""

    @classmethod
    def of(cls, scene: Scene, painting: Painting) -> "Spectrum":
        window = np.minimum(painting.light / np.float32(scene.counts), 1) ** 2
        seen = np.square(np.abs(fft.rfft2(painting.misses * window))).sum(axis=0)
        window *= window
        power = _in_bands(seen, window.shape[1:]) / window.sum()
        level = np.vdot(scene.sample.image.astype(np.float32), window) / window.sum()
        counts = np.sqrt(np.vdot(np.square(painting.light), window) / window.sum())
        return cls(power, counts, level, np.median(scene.sigmas[:, 2]) / scene.voxel_size[2])

    def texture(self, noise: Noise) -> np.ndarray:
        """Return the power that lies beyond the noise's."""
        even = _in_bands(noise.power(self.level, (64, 64)), (64, 64))
        return (self.power - 1.05 * even).clip(0)

    def sharpness(self, noise: Noise) -> float:
        """Return the widest blur that can pass the texture, over the fitted one, and at most 1.

        A nucleus that thins towards its outline looks blurred there. But no texture has
        more power in fine detail than in coarse, so it falls at least as fast as the blur makes it.
        """
        texture = self.texture(noise)
        clear = np.flatnonzero(texture > max(noise.at(self.level) / 3, texture.max() / 1000))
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
