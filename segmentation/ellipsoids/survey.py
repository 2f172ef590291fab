"""What an image says about its nuclei before any is segmented: size, contrast and noise.

Ellipsoids are fitted to blobs at every octave of size, and the convincing ones vote.
"""

from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from embryosim.agents.support.threads import in_slabs
from embryosim.segmentation.ellipsoids.blobs import noise_level
from embryosim.segmentation.ellipsoids.evidence import weigh
from embryosim.segmentation.ellipsoids.fitting import fit_ellipsoids
from embryosim.segmentation.ellipsoids.probing import is_noise, probe
from embryosim.segmentation.ellipsoids.rays import quantiles, values_around
from embryosim.segmentation.ellipsoids.restoration import Restoration, find_restoration
from embryosim.segmentation.geometry import directions
from embryosim.segmentation.scheduler import Rows, draw, select
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.volume import Volume

DOUBTFUL = 0.7
"""Below this confidence, the typical nucleus is checked against noise."""
SMALLEST: Final = {2: 0.2, 3: 0.5}
LARGEST = 2.5
"""The range of radii, over the typical one, unless the settings give it."""
SLACK = 1.35
"""The factor by which a fitted radius may pass a limit that the settings give."""
BLUR: Final = {2: 0.07, 3: 0.14}
"""The sigma, in radii, that evens out chromatin."""
LEAST_BLUR = 0.7
"""The least sigma, in voxels, that gives gradients a direction."""
RESOLUTION: Final = {2: 8, 3: 5}
"""Voxels in a radius that are enough to fit on."""
REFITS, GROWTH = 2, 1.35
"""Typical fits are enlarged and fitted again, in case they hold only part of a long nucleus."""
KNEE = 0.3
"""The share of the typical contrast above which intensities are compared by their ratio."""


@dataclass(frozen=True)
class ImageProfile:
    """Lengths are in µm and intensities in the image's unit. `contrast` is 0 without nuclei."""

    radius: float
    smallest: float
    largest: float
    noise: float
    contrast: float = 0.0
    dark: float = 0.0
    """The intensity where there is no specimen."""
    log_contrast: float = 1.0
    """The typical contrast in the `working_grid`."""
    tallness: float = 1.0
    """A nucleus's height along z over its width."""
    tail: float = 0.0
    """The share of a nucleus's contrast that is left 1.75 radii above and below its centre."""
    votes: float = 0.0
    """How much the image says for all this."""
    restoration: Restoration | None = None
    """What undoes a long PSF. All the rest is then true of the restored image."""

    def sigmas(self, image: Volume, *, least: float, noise: float) -> np.ndarray:
        """Return the blur, z, y, x, of `least` µm or that leaves `noise` times the contrast."""
        voxels = (self.noise / (noise * self.contrast)) ** 2
        sigma = (voxels * image.voxel_volume) ** (1 / image.ndim) / np.sqrt(4 * np.pi)
        return max(least, min(sigma, 0.3 * self.radius)) * np.array([self.tallness, 1, 1])

    def working_grid(self, image: Volume) -> Volume:
        """Return the image that ellipsoids are fitted to: binned, smoothed and logarithmic."""
        finest = min(self.radius, self.smallest / SMALLEST[image.ndim])
        grid = image.binned(finest / RESOLUTION[image.ndim])
        least = max(BLUR[image.ndim] * finest, LEAST_BLUR * grid.pixel)
        grid = grid.smoothed(self.sigmas(image, least=least, noise=0.03))

        def compress(_: np.ndarray, values: np.ndarray) -> None:
            values -= np.float32(self.dark)
            values /= np.float32(KNEE * self.contrast)
            np.log1p(np.maximum(values, 0, out=values), out=values)

        in_slabs(compress, (), grid.values)
        return grid

    def linear(self, values: np.ndarray) -> np.ndarray:
        """Turn values of the `working_grid` back into intensities above `dark`."""
        return np.expm1(values) * KNEE * self.contrast


def profile_image(image: Volume, settings: SegmentationSettings) -> ImageProfile:
    """Find the typical nucleus of an image, as it is or else with a long PSF undone."""
    survey = _survey(image, settings)
    if survey.restoration and settings.method == "cover" and settings.outline_level is None:
        restored = _survey(survey.restoration.applied(image), settings)
        if restored.contrast:
            return replace(restored, restoration=survey.restoration, votes=survey.votes)
    return replace(survey, restoration=None)


def _survey(image: Volume, settings: SegmentationSettings) -> ImageProfile:
    noise = noise_level(image)
    blank = _with_sizes(ImageProfile(0, 0, 0, noise), 4 * image.pixel, image, settings)
    rows = probe(image, noise)
    low, high = settings.min_radius or 0, settings.max_radius or np.inf
    rows = select(rows, (rows["radius"] > low / SLACK) & (rows["radius"] < high * SLACK))
    # Neither by number, which specks would win, nor by area, which the whole specimen would.
    votes = rows["support"] * rows["radius"] ** 0.75 * rows["contrast"] ** 0.5
    if not votes.any():
        return blank
    sizes = np.log(rows["radius"])
    support = votes * np.exp(-0.5 * ((sizes[:, None] - sizes) / 0.3) ** 2)
    winners = support[support.sum(axis=1).argmax()]
    typical = draw(winners, 100, np.random.default_rng(0))
    rows, radius = select(rows, typical), float(np.median(rows["radius"][typical]))
    if np.median(rows["confidence"]) < DOUBTFUL and is_noise(image, radius, noise):
        return blank
    means = image.binned(radius / 2).values.ravel()
    rough = ImageProfile(
        *(0, 0, 0, noise),
        contrast=float(np.median(rows["contrast"])),
        dark=float(np.quantile(means[:: 1 + len(means) // 200_000], 0.02)),
        tallness=_tallness(rows, image.ndim),
        votes=float(winners.sum()),
    )
    return _refined(_with_sizes(rough, radius, image, settings), rows, image, settings)


def _refined(
    rough: ImageProfile, rows: Rows, image: Volume, settings: SegmentationSettings
) -> ImageProfile:
    """Fit the typical nuclei again as candidates will be, so that the two can be compared."""
    grid = rough.working_grid(image)
    for _ in range(REFITS):
        rows = fit_ellipsoids(grid, rows["center"], GROWTH * rows["axes"])
    rows = weigh(grid, rows)
    rows = select(rows, rows["confidence"] >= max(np.median(rows["confidence"]), 1e-3))
    if not len(rows["radius"]):
        return rough
    survey = replace(
        rough,
        log_contrast=float(np.median(rows["inside"] - rows["outside"])),
        tallness=_tallness(rows, image.ndim),
        tail=_tail(rough, grid, rows) if image.ndim == 3 else 0.0,
        restoration=find_restoration(image, rows, rough.contrast) if image.ndim == 3 else None,
    )
    return _with_sizes(survey, float(np.median(rows["radius"])), image, settings)


def _with_sizes(
    survey: ImageProfile, radius: float, image: Volume, settings: SegmentationSettings
) -> ImageProfile:
    radius = float(np.clip(radius, settings.min_radius or 0, settings.max_radius or np.inf))
    smallest = settings.min_radius or SMALLEST[image.ndim] * radius
    return replace(
        survey, radius=radius, smallest=smallest, largest=settings.max_radius or LARGEST * radius
    )


def _tallness(rows: Rows, ndim: int) -> float:
    height, length, width = np.linalg.norm(rows["axes"], axis=2).T
    return float(np.median(height / np.sqrt(length * width))) if ndim == 3 else 1.0


def _tail(survey: ImageProfile, grid: Volume, rows: Rows) -> float:
    def around(points: np.ndarray) -> np.ndarray:
        return survey.linear(values_around(grid, rows["center"], rows["axes"], points))

    ring, poles = directions(2, 16), np.array([[1.0, 0, 0], [-1.0, 0, 0]])
    inside, beside = (quantiles(around(reach * ring), 0.5)[:, None] for reach in (0.4, 1.75))
    shares = (around(1.75 * poles) - beside) / np.where(inside > beside, inside - beside, np.nan)
    return float(np.nan_to_num(quantiles(shares.reshape(1, -1), 0.5))[0])
