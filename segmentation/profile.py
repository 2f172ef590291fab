"""What an image says about its nuclei before any is segmented: their size and their contrast."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Final, NamedTuple

import numpy as np

from embryosim.agents.support.region import Region
from embryosim.segmentation.cleaning import Cleaning, cleanings
from embryosim.segmentation.learned.answers import input_steps
from embryosim.segmentation.learned.network import Network, load_network
from embryosim.segmentation.learned.probing import probe, sure_nuclei
from embryosim.segmentation.scheduler import Rows, draw, joined, select
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.trails import AxialLight
from embryosim.segmentation.volume import Volume

SLACK = 1.35
"""The factor by which a radius may pass a limit that the settings give."""
CERTAIN = 0.75
"""If the typical nucleus has this confidence, no other way to read the image is tried."""
OVERRULING = 3.0
"""The factor by which a less likely way to read the image must collect more votes. An
image is blank if neither its bright nor its dark blobs lead by this factor."""
FEW, NORMAL = 10, 14.0
"""So few finds are noise if the image at their size has a Jarque-Bera statistic below this."""
DOUBTFUL, TALL = 0.8, 2.2
"""Below this confidence, sharp nuclei are also tried as this many times taller than wide,
since the network expects round ones."""
ROUND = 0.25
"""Nuclei count as round while the logarithm of their height over their width is below this."""
_CROP: Final = np.array([28, 48, 48])
"""The part of a volume, in a network's voxels, in which the height of nuclei is measured."""


@dataclass(frozen=True)
class ImageProfile:
    """Lengths are in µm and intensities in the image's unit. `contrast` is 0 without nuclei."""

    cleaning: Cleaning
    radius: float
    """That of a disc or ball as large as the typical nucleus."""
    contrast: float = 0.0
    confidence: float = 1.0
    """That of the typical nucleus, which is low if the image is hard or unfamiliar."""
    tallness: float = 1.0
    """The typical nucleus's height along z over its width."""
    votes: float = 0.0
    """How much the image says for all this."""
    trail: float = 0.0
    """How far along z half the light of a nucleus reaches, if it trails off slowly; else 0."""
    is_flat: bool = False
    """Whether a stack is too thin for the 3D network, so that the 2D one reads its mean plane."""

    @property
    def radii(self) -> np.ndarray:
        """The typical nucleus's half extent along z, y, x."""
        return self.radius * self.tallness ** np.array([2 / 3, -1 / 3, -1 / 3])

    def sigmas(self, image: Volume, *, least: float, noise: float) -> np.ndarray:
        """Return the blur, z, y, x, of `least` µm or that leaves `noise` times the contrast."""
        voxels = (self.cleaning.noise / (noise * self.contrast)) ** 2
        sigma = (voxels * image.voxel_volume) ** (1 / image.ndim) / np.sqrt(4 * np.pi)
        return max(least, min(sigma, 0.3 * self.radius)) * np.array([self.tallness, 1, 1])


class _Reading(NamedTuple):
    typical: Rows
    votes: float
    cleaning: Cleaning
    clean: Volume


def profile_image(image: Volume, settings: SegmentationSettings) -> tuple[ImageProfile, Volume]:
    """Return the profile, and the image as it was cleaned for it."""
    readings: list[_Reading] = []
    for cleaning in cleanings(image):
        clean = cleaning.applied(image)
        readings.append(
            _Reading(*_typical(probe(clean, cleaning.noise), settings), cleaning, clean)
        )
        best = reduce(lambda a, b: b if b.votes > OVERRULING * a.votes else a, readings)
        if best.votes and np.median(best.typical["confidence"]) > CERTAIN:
            break
    else:  # noise has as many dark blobs as bright ones
        opposite = (r.votes for r in readings if r.cleaning.inverted != best.cleaning.inverted)
        best = best._replace(votes=0.0) if OVERRULING * max(opposite) > best.votes else best
    typical, votes, cleaning, clean = best
    if not votes or _is_noise(clean, typical):
        return ImageProfile(cleaning, _allowed(4 * image.pixel, settings)), clean
    radius, contrast, confidence = (
        float(np.median(typical[name])) for name in ("radius", "contrast", "confidence")
    )
    profile = ImageProfile(cleaning, radius, contrast, confidence, votes=votes)
    if image.ndim == 3:
        network = load_network(3, settings.model)
        measure = partial(
            _with_height, image=clean, places=typical["center"][[25, 75]], network=network
        )
        measured = measure(profile)
        centers = np.unique(typical["center"], axis=0)
        is_doubtful = (measured or profile).confidence < DOUBTFUL
        if is_doubtful and AxialLight(clean, centers, radius).ends_sharply:
            as_tall = measure(replace(profile, radius=radius * TALL ** (1 / 3), tallness=TALL))
            measured = as_tall if as_tall and as_tall.confidence > DOUBTFUL else measured
        profile = measured or replace(profile, is_flat=bool(image.extent[0] < radius))
    return replace(profile, radius=_allowed(profile.radius, settings)), clean


def _is_noise(image: Volume, typical: Rows) -> bool:
    """Tell whether a few finds are mere lumps of a field that is normally distributed."""
    if len(np.unique(typical["radius"])) > FEW:
        return False
    radius = float(np.median(typical["radius"]))
    coarse = image.binned(radius)
    blobs = (coarse.values - coarse.smoothed(2 * radius).values).astype(float)
    blobs = (blobs - blobs.mean()) / (blobs.std() or 1)
    skew, kurtosis = np.mean(blobs**3), np.mean(blobs**4) - 3
    return bool(blobs.size > 500 and blobs.size * (skew**2 / 6 + kurtosis**2 / 24) < NORMAL)


def _allowed(radius: float, settings: SegmentationSettings) -> float:
    return float(np.clip(radius, settings.min_radius or 0, settings.max_radius or np.inf))


def within_radii(rows: Rows, settings: SegmentationSettings) -> np.ndarray:
    """Return the mask of the rows whose radius the settings allow."""
    low, high = settings.min_radius or 0, settings.max_radius or np.inf
    return (rows["radius"] > low / SLACK) & (rows["radius"] < high * SLACK)


def _typical(rows: Rows, settings: SegmentationSettings) -> tuple[Rows, float]:
    """Let the nuclei vote for a size. Return a hundred drawn from the winners, and their votes."""
    rows = select(rows, within_radii(rows, settings))
    # Neither by number, which specks would win, nor by area, which the whole specimen would.
    votes = rows["support"] * rows["radius"] * rows["contrast"] ** 0.6
    if not votes.any():
        return rows, 0.0
    sizes = np.log(rows["radius"])
    tried = np.arange(sizes.min(), sizes.max() + 0.1, 0.1)[:, None]
    support = votes * np.exp(-0.5 * ((tried - sizes) / 0.3) ** 2)
    winners = support[support.sum(axis=1).argmax()]
    return select(rows, draw(winners, 100, np.random.default_rng(0))), float(winners.sum())


def _with_height(
    profile: ImageProfile, image: Volume, places: np.ndarray, network: Network
) -> ImageProfile | None:
    """Measure the nuclei around `places` in 3D, again while that changes the network's scale.

    Return None if there are none.
    """
    shape, measured = np.array(image.values.shape), None
    for _ in range(3):
        steps = input_steps(image.spacing, 3, profile.radii)
        sides = np.minimum(_CROP * steps, shape).astype(int)
        starts = ((places - image.origin) / image.spacing - sides / 2).clip(0, shape - sides)
        crops = {Region.of(sides, start) for start in starts}
        rows = joined([sure_nuclei(network, image.part(c), profile.radii) for c in sorted(crops)])
        if not rows["support"].any():
            break
        rows = select(rows, draw(rows["support"] * rows["radius"], 100, np.random.default_rng(0)))
        height, length, width = np.linalg.norm(rows["axes"], axis=2).T
        across, tallness = (
            np.median(np.sqrt(length * width)),
            np.median(height / np.sqrt(length * width)),
        )
        trail = AxialLight(image, np.unique(rows["center"], axis=0), across).trail
        tallness = tallness if abs(np.log(tallness)) > ROUND else 1
        measured = profile = replace(
            profile,
            radius=float(across * tallness ** (1 / 3)),
            confidence=float(np.median(rows["confidence"])),
            tallness=float(tallness),
            trail=trail,
        )
        if np.abs(np.log(input_steps(image.spacing, 3, profile.radii) / steps)).max() < ROUND:
            break
    return measured
