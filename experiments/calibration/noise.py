"""The camera, from the finest detail of small blocks and the histogram of the darkest ones.

The noise's variance rises with the mean by gain × excess noise factor. That line cannot tell the
offset from dark photons, but the histogram can: shot noise is skewed and read noise is not.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import fft, ndimage, special
from scipy.optimize import least_squares, minimize, nnls

from embryosim.agents.support.region import Region
from embryosim.experiments.calibration.scene import Painting, Scene
from embryosim.renderers.camera.amplification import EXCESS_NOISE
from embryosim.renderers.camera.camera import Camera
from embryosim.renderers.camera.grain import REACH
from embryosim.renderers.settings import CameraSettings

_SIDE, _MOST_BLOCKS, _DARK_BLOCKS = 8, 8000, 600
_FINENESS = np.hypot(*np.indices((_SIDE, _SIDE))).ravel() / _SIDE
"""Of each wave of a block's cosine transform; 1 is the finest along one axis."""
_WHITE = 0.03
"""Neighbours' weights below this are taken for none."""
_EVIDENCE = 12
"""The fall in χ² for which a term for texture is believed."""
_MOST_PHOTONS = 1e5


class Blocks(NamedTuple):
    """Squares of one image without blank or saturated pixels, from the darkest to the brightest."""

    counts: np.ndarray
    """(n, 8, 8)."""
    expected: np.ndarray
    """The same of the fitted scene."""
    light: np.ndarray
    """(n,) the mean square of the nuclei's light."""

    @classmethod
    def of(cls, scene: Scene, painting: Painting) -> "Blocks":
        image = scene.sample.image
        unfit = _blocks(scene.sample.blank | (image >= scene.ceiling)).any(axis=(1, 2))
        light = np.square(_blocks(painting.light)).mean(axis=(1, 2))
        rows = np.flatnonzero(~unfit)
        if not len(rows):
            raise ValueError(f"{scene.sample.name} is saturated or blank nearly everywhere")
        chances = np.random.default_rng(0).random(len(rows))  # blocks with nuclei are the rarer
        chances /= 1 + 10 * (light[rows] > scene.counts**2 / 10)
        rows = rows[chances.argsort()[:_MOST_BLOCKS]]
        counts = _blocks(image)[rows].astype(np.float32)
        expected = counts - _blocks(painting.misses)[rows]
        order = expected.max(axis=(1, 2)).argsort()
        return cls(counts[order], expected[order], light[rows][order])

    @property
    def powers(self) -> np.ndarray:
        """(n, 64) the square of each wave's amplitude."""
        return np.square(fft.dctn(self.counts, axes=(1, 2), norm="ortho")).reshape(-1, _SIDE**2)


class Noise(NamedTuple):
    """Its variance against the mean, in counts, and the filter that it has passed."""

    intercept: float
    slope: float
    grain: np.ndarray

    def at(self, counts: Any) -> Any:
        return np.maximum(self.intercept + self.slope * counts, 1e-3)

    def power(self, counts: float, shape: tuple[int, ...]) -> np.ndarray:
        """Return the variance in each term of `rfft2`."""
        return self.at(counts) * np.square(np.abs(fft.rfft2(_whole(self.grain), shape)))


def _blocks(volume: np.ndarray) -> np.ndarray:
    depth, height, width = volume.shape[0], *(side // _SIDE for side in volume.shape[1:])
    cut = volume[:, : height * _SIDE, : width * _SIDE].reshape(depth, height, _SIDE, width, _SIDE)
    return cut.swapaxes(2, 3).reshape(-1, _SIDE, _SIDE)


def _whole(grain: np.ndarray) -> np.ndarray:
    """Return all weights of the symmetric filter."""
    return np.pad(grain, (REACH, 0), "reflect")


def correlations(grain: np.ndarray) -> np.ndarray:
    """Return those of the noise at 0 to 4 pixels, as the mean along x and y."""
    alike = ndimage.correlate(np.pad(_whole(grain), REACH), _whole(grain), mode="constant")
    alike = alike[2 * REACH :, 2 * REACH :]
    return (alike[0] + alike[:, 0]) / 2


def _passed(grain: np.ndarray) -> np.ndarray:
    """Return the power of each wave in noise of variance 1 that has passed the `grain`."""
    waves = fft.idctn(np.eye(_SIDE**2).reshape(-1, _SIDE, _SIDE), axes=(1, 2), norm="ortho")
    waves = np.pad(waves, ((0, 0), (REACH, REACH), (REACH, REACH)))
    filtered = ndimage.correlate(waves, _whole(grain)[None], mode="constant")
    return np.square(filtered).sum(axis=(1, 2))


def fit_grain(images: list[Blocks]) -> np.ndarray:
    """Return the filter, of unit energy, that gives the spectrum of the dimmer blocks."""
    dim = [Blocks(*(part[: len(part) // 4 + 1] for part in blocks)) for blocks in images]
    powers, fine = np.concatenate([blocks.powers for blocks in dim]), _FINENESS > 0.3
    light = np.concatenate([blocks.light for blocks in dim])
    powers = powers[light <= np.median(light)]
    spectrum = (powers / (powers[:, fine].mean(axis=1, keepdims=True) + 1e-9)).mean(axis=0)
    white = np.eye(1, (REACH + 1) ** 2)[0]

    def misses(weights: np.ndarray) -> np.ndarray:
        amplitudes = np.sqrt(_passed(weights.reshape(-1, REACH + 1))) - np.sqrt(spectrum)
        return np.append(amplitudes[fine], weights[1:])  # the waves that are left out stay tame

    grain = least_squares(misses, white).x
    grain = (grain if np.abs(grain[1:]).max() > _WHITE * grain[0] else white).reshape(-1, REACH + 1)
    return (grain / np.linalg.norm(_whole(grain))).astype(np.float32)


def fit_noise(blocks: Blocks, grain: np.ndarray) -> Noise:
    """Fit the finest waves that the grain passes. A term in light² takes what texture reaches
    them, and blocks with hot pixels drop out."""
    passed = _passed(grain)
    waves = np.argsort(_FINENESS * (passed > 0.6))[-12:]
    variance = (blocks.powers[:, waves] / passed[waves]).mean(axis=1, dtype=float)
    means = blocks.counts.mean(axis=(1, 2), dtype=float)
    floor, usual = np.quantile(means, 0.02), variance.mean() + 0.01
    terms = np.column_stack([np.ones(len(means)), means - floor, blocks.light])
    line = np.array([usual, usual / max(terms[:, 1].mean(), 1), 0])
    for _ in range(6):
        expected = (terms @ line).clip(0)
        weights = (variance < 5 * expected + usual) / (expected + usual)
        design, target = terms * weights[:, None], variance * weights
        (plain, misfit), (line, least) = nnls(design[:, :2], target), nnls(design, target)
        scatter = np.average((target - design @ line) ** 2, weights=design[:, 2] + 1e-12)
        if misfit**2 - least**2 <= _EVIDENCE * scatter:  # of the blocks that bear on the term
            line = np.append(plain, 0)
    slope = max(line[1], np.ptp(means) / _MOST_PHOTONS, 1e-3)
    return Noise(line[0] - slope * floor, slope, grain)


def _detail(misses: np.ndarray, grain: np.ndarray) -> np.ndarray:
    """Return the part of blocks that is the background's own: the power beyond the noise's."""
    waves = fft.dctn(misses, axes=(1, 2), norm="ortho").reshape(-1, _SIDE**2)
    powers = np.square(waves).mean(axis=0) / _passed(grain) + 1e-9
    own = (1 - np.median(powers[_FINENESS > 0.6]) / powers).clip(0) * (_FINENESS < 0.6)
    return fft.idctn((waves * own).reshape(misses.shape), axes=(1, 2), norm="ortho")


def fit_camera(blocks: Blocks, noise: Noise, floor: float, ceiling: int) -> CameraSettings:
    """Return the camera that, given the darkest blocks' light, draws the most similar histogram.

    Its offset is at most `floor`, and it saturates at `ceiling`.
    """
    count = min(len(blocks.counts) // 5 + 1, _DARK_BLOCKS)
    counts, expected = blocks.counts[:count], blocks.expected[:count]
    expected = expected + _detail(counts - expected, noise.grain)
    levels = np.unique(np.quantile(counts, special.expit(np.linspace(-6, 6, 41)), method="lower"))
    real = np.sort(counts.ravel()).searchsorted(levels, "right") / counts.size
    level, variance = expected.mean(), np.square(counts - expected).mean() + 1e-3
    expected = np.block([list(row) for row in np.resize(expected, (25, 24, _SIDE, _SIDE))])[None]
    region = Region.of(expected.shape)

    def camera(detector: str, x: np.ndarray) -> CameraSettings:
        """`x`: the share of shot noise in the variance, and corrections of that and of the mean."""
        shot = min(x[0] * x[1] * variance, noise.slope * max(level, 0))
        return CameraSettings(
            detector=detector,  # type: ignore[arg-type]
            gain=min(noise.slope / EXCESS_NOISE[detector], 1e4),
            offset=max(min(level - shot / noise.slope, floor), 0),
            read_noise=np.sqrt(max(x[1] * variance - shot, 0)),
            dark=0,
            saturation=ceiling,
        )

    def misfit(x: np.ndarray, detector: str) -> float:
        settings = camera(detector, x)
        light = (expected + x[2] * np.sqrt(variance) - settings.offset).clip(0) / settings.gain
        drawn = Camera(settings, region.shape, 0, grain=noise.grain).expose(
            light.astype(np.float32), region, np.uint64(1)
        )
        drawn = np.bincount(drawn.ravel(), minlength=ceiling + 1).cumsum()[levels.astype(int)]
        return float(np.mean((drawn / expected.size - real) ** 2 / (real * (1 - real) + 1e-3)))

    simplex = [[0.3, 1, 0], [0.8, 1, 0], [0.5, 0.85, 0], [0.5, 1, -0.05]]
    options, bounds = {"initial_simplex": simplex, "maxfev": 70}, [(0, 1), (0.3, 3), (-1, 1)]
    fits = {
        detector: minimize(
            misfit, [0, 1, 0], detector, "Nelder-Mead", bounds=bounds, options=options
        )
        for detector in EXCESS_NOISE
    }
    enough = 2 * (min(fit.fun for fit in fits.values()) + 2 / counts.size)
    suitable = (name for name, fit in fits.items() if fit.fun <= enough)
    best = min(suitable, key=EXCESS_NOISE.__getitem__)  # more excess must do clearly better
    return camera(best, fits[best].x)
