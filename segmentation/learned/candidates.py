"""The candidates of the default method: the ellipsoids that a network's cells describe."""

from collections.abc import Mapping
from typing import ClassVar, Final

import numpy as np
from numpy.typing import DTypeLike

from embryosim.segmentation.geometry import ball_volume, covered, distinct, overlapping_ellipsoids
from embryosim.segmentation.learned.answers import Answers
from embryosim.segmentation.learned.inputs import CELL, RADIUS
from embryosim.segmentation.learned.network import load_network
from embryosim.segmentation.learned.outlines import outline
from embryosim.segmentation.profile import ImageProfile, within_radii
from embryosim.segmentation.scheduler import Rows, draw, joined, select
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.solver import Interactions
from embryosim.segmentation.volume import Volume

ROUNDS = 8
FIRST_SCALE: Final = {2: 1.0, 3: 1.2}
SCALE_STEP = 1.8
"""The size of nuclei, over the typical one, that the first scale suits, and the step to the next.
A 2D image always gets the next too."""
SURE = 0.85
"""The confidence of an image's typical nucleus. Such a candidate covers its cells for good."""
SPARE = 10
"""Nuclei expected in each round besides those of the uncovered cells."""
ALIKE = 0.15
"""In radii: of candidates whose centres and sizes differ by less, only the best is an agent."""
OFF_SCALE = 0.1
"""The confidence that a candidate loses for each octave by which another scale suits it better."""


class LearnedCandidates:
    """The `Family` of `cover`. A start is a cell of the network's answers at one scale."""

    columns: ClassVar[Mapping[str, DTypeLike]] = {"scale": np.int64}

    def __init__(
        self, image: Volume, profile: ImageProfile, settings: SegmentationSettings
    ) -> None:
        self.image, self.profile, self.settings = image, profile, settings
        network = load_network(2) if profile.is_flat else load_network(image.ndim, settings.model)
        ndim = network.ndim
        factors = scale_factors(image.values.shape, image.spacing, ndim, profile, settings)
        self.factors = factors if profile.contrast else []
        self.scales = [
            Answers(network, image, factor * profile.radii, profile.contrast)
            for factor in self.factors
        ]
        least = 0.8 * profile.confidence * settings.min_confidence / SURE
        self.sites = [np.flatnonzero(scale.quality.values > least) for scale in self.scales]
        self._firsts = np.cumsum([0, *map(len, self.sites)])
        self.weights, self.drawn = np.zeros(self._firsts[-1]), 0
        cells_in_a_nucleus = ball_volume(ndim) * (RADIUS[ndim] / CELL).prod()
        for scale, sites, weights in self._by_scale():  # each nucleus weighs about 1 in all
            cells = np.maximum(cells_in_a_nucleus * scale.sizes(sites), 1)
            weights[:] = scale.quality.values.ravel()[sites] / cells
        self.rounds = ROUNDS if len(self.weights) else 1
        self.chosen: Rows = {}

    def sample(self, rng: np.random.Generator) -> Rows:
        """Draw cells by their weights, and keep the candidates that may lower the energy."""
        if not len(self.weights):
            return {}
        count = int(np.ceil(self.settings.samples_per_nucleus * (self.weights.sum() + SPARE)))
        self.drawn += count
        starts, parts = np.unique(draw(self.weights, count, rng)), []
        for index, own in enumerate(np.split(starts, starts.searchsorted(self._firsts[1:-1]))):
            rows = self.scales[index].candidates(self.sites[index][own - self._firsts[index]])
            parts.append(rows | {"scale": np.full(len(own), index)})
        rows = joined(parts)
        rows["confidence"] = np.minimum(SURE * rows["confidence"] / self.profile.confidence, 1)
        rows["cost"] = self._data_term(rows)
        rows = select(rows, (rows["cost"] < 0) & within_radii(rows, self.settings))
        both = joined([{name: self.chosen[name] for name in rows}, rows]) if self.chosen else rows
        best, old = distinct(both, ALIKE), len(both["cost"]) - len(rows["cost"])
        return select(rows, best[best >= old] - old)

    def costs(self, rows: Rows) -> np.ndarray:
        return rows["cost"]

    def interactions(self, rows: Rows) -> Interactions:
        return overlapping_ellipsoids(rows, self.image.ndim)

    def reweight(self, rows: Rows, rng: np.random.Generator) -> float:
        """Halve the weight of the cells under a sure candidate, twice."""
        self.chosen = rows = select(rows, rows["chosen"])
        under = 0
        for scale, sites, weights in self._by_scale():
            cover = covered(scale.quality, rows["center"], rows["axes"], rows["confidence"])
            confidence = cover.ravel()[sites]
            under += int(np.count_nonzero(confidence))
            if self.settings.reweight:
                halvings = np.interp(confidence, [0, SURE], [0, 2])
                np.maximum(weights * np.exp2(-halvings), 1e-30, out=weights)
        return under / max(len(self.weights), 1)

    def weight_map(self) -> np.ndarray:
        logs = np.full(self.image.values.shape, -np.inf, np.float32)
        for scale, sites, weights in self._by_scale():
            own = np.full(scale.quality.values.shape, -np.inf, np.float32)
            own.flat[sites] = np.log2(weights)
            np.maximum(logs, scale.quality.spread(own, self.image), out=logs)
        return logs

    def labels(self, rows: Rows) -> np.ndarray:
        return outline(self.image, rows, self.scales, self.profile, self.settings.outline_level)

    def _by_scale(self) -> list[tuple[Answers, np.ndarray, np.ndarray]]:
        weights = np.split(self.weights, self._firsts[1:-1])
        return list(zip(self.scales, self.sites, weights, strict=False))

    def _data_term(self, rows: Rows) -> np.ndarray:
        """A candidate gains its confidence above the least, best at the scale that suits it."""
        octaves = np.abs(np.log2(rows["radius"][:, None] / self.profile.radius / self.factors))
        excess = octaves[np.arange(len(octaves)), rows["scale"]] - octaves.min(axis=1)
        return self.settings.min_confidence + OFF_SCALE * excess - rows["confidence"]


def scale_factors(
    shape: tuple[int, ...],
    spacing: np.ndarray,
    ndim: int,
    profile: ImageProfile,
    settings: SegmentationSettings,
) -> list[float]:
    """Return the sizes of nuclei, over the typical one, for which the network is run."""
    low = max(settings.min_radius or profile.radius, 2 * spacing[-ndim:].min())
    high = min(settings.max_radius or profile.radius, (spacing * shape).max() / 2)
    first, last = np.rint(np.log(np.array([low, high]) / profile.radius) / np.log(SCALE_STEP))
    steps = np.arange(min(first, 0), max(last, ndim == 2) + 1)
    return (FIRST_SCALE[ndim] * SCALE_STEP**steps).tolist()
