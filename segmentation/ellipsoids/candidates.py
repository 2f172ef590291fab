"""The candidates of the default method: ellipsoids fitted from weighted starts."""

from collections.abc import Mapping
from typing import ClassVar, Final

import numpy as np
from numpy.typing import DTypeLike

from embryosim.agents.support.filters import dilated, peaks
from embryosim.segmentation.ellipsoids.blobs import blob_floor, blob_response
from embryosim.segmentation.ellipsoids.evidence import weigh
from embryosim.segmentation.ellipsoids.fitting import fit_ellipsoids
from embryosim.segmentation.ellipsoids.outlines import outline
from embryosim.segmentation.ellipsoids.survey import SLACK, ImageProfile
from embryosim.segmentation.ellipsoids.variations import variations
from embryosim.segmentation.geometry import covered, semi_axes, shared_volumes
from embryosim.segmentation.scheduler import Rows, draw, joined, select
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.solver import Interactions
from embryosim.segmentation.volume import Volume

ROUNDS = 12
START_RADII = 0.4, 1.1
"""The range of the radii that fits start from, over the typical one."""
CELLS: Final = {2: 3.0, 3: 2.0}
"""Starts are weighted on a grid with about this many cells in a radius."""
LEAST_BLOB, LEAST_RESTORED_BLOB = 0.02, 0.05
"""The weakest blob that is tried, over the typical contrast. Deconvolution makes noise lumpy."""
SKEW = 0.2
"""The spread of the random stretch of a start."""
SURE = 0.85
"""The confidence at which a chosen candidate covers its pixels for good."""
FATIGUE = 0.05
"""Halvings of every weight in each round, so that hopeless places are given up."""
PER_BLOB: Final = {2: 1.5, 3: 1.0}
"""Nuclei expected for each blob. In a plane, they can lie over each other."""
SPARE = 10
"""Nuclei expected in each round besides those of the uncovered pixels."""
SAME, ALIKE = 0.05, 0.25
"""In radii: of fits whose rims differ by less, one is weighed, and only the best is an agent."""
MAX_ELONGATION = 4.5
MIN_VOXELS, CLEAR = 12, 10
"""The fewest voxels of a nucleus, and the standard errors by which its contrast must show."""
USUAL_RADIUS, OVERSIZE = 1.15, 0.75
"""Above this many typical radii, confidence falls with this power of the radius."""
FAINT = 0.6
"""Below this share of the typical contrast, confidence falls with its square root."""
UNSEEN = 0.2
"""Confidence falls with this power of the share of the rim that lies in the image."""
SIZE_POWER = 0.8
"""A candidate's gain grows with this power of its size."""
PRICE = 0.25
"""What each nucleus costs, as the confidence margin that the smallest needs."""
MAX_OVERLAP = 0.22
"""The share of a candidate that may lie in a larger one."""


class Ellipsoids:
    """The `Family` of `cover`. A start is a cell of a coarse grid and one of a few radii."""

    columns: ClassVar[Mapping[str, DTypeLike]] = {}

    def __init__(self, image: Volume, survey: ImageProfile, settings: SegmentationSettings) -> None:
        self.original, self.survey, self.settings = image, survey, settings
        self.image = image = survey.restoration.applied(image) if survey.restoration else image
        low = settings.min_radius or max(START_RADII[0] * survey.radius, survey.smallest)
        high = settings.max_radius or START_RADII[1] * survey.radius
        low = min(max(low, 2 * image.pixel), high)
        high = max(min(high, image.extent.max()), low)
        self.radii = np.geomspace(low, high, 1 + int(np.ceil(np.log(high / low) / 0.55)))
        self.cells = image.binned(min(survey.radius, low / START_RADII[0]) / CELLS[image.ndim])
        self.sites = self.sizes = np.zeros(0, np.int64)
        self.weights, self.expected, self.drawn = np.zeros(0), 0.0, 0
        self.chosen: Rows = {}
        if survey.contrast:
            self.grid = survey.working_grid(image)
            self._start_weights()
        self.first_weight = self.weights.sum()
        self.rounds = ROUNDS if len(self.sites) else 1

    def sample(self, rng: np.random.Generator) -> Rows:
        """Fit drawn starts, and variations of doubtful nuclei. Keep what may lower the energy."""
        if not len(self.sites):
            return {}
        open_share = self.weights.sum() / self.first_weight
        count = int(
            np.ceil(self.settings.samples_per_nucleus * (self.expected * open_share + SPARE))
        )
        self.drawn += count
        start, cells = draw(self.weights, count, rng), self.cells
        jitter = (rng.random((count, 3)) - 0.5) * cells.spacing * cells.spatial
        axes = np.eye(3) + rng.normal(0, SKEW, (count, 3, 3)) * np.outer(*[cells.spatial] * 2)
        axes *= self.radii[self.sizes[start], None, None]
        axes[:, 0] *= self.survey.tallness
        centers = cells.positions(self.sites[start]) + jitter
        starts = {"center": centers, "axes": axes}
        if self.chosen:
            doubt = np.interp(
                self.chosen["confidence"], [self.settings.min_confidence, SURE], [1, 0]
            )
            starts = joined([starts, variations(self.chosen, doubt, self.image.ndim, rng)])
        fits = fit_ellipsoids(self.grid, starts["center"], starts["axes"])
        fits = select(fits, _distinct(fits, SAME))
        rows = self._judged(weigh(self.grid, select(fits, self._plausible(fits))))
        return _unbeaten(select(rows, rows["cost"] < 0), self.chosen)

    def costs(self, rows: Rows) -> np.ndarray:
        return rows["cost"]

    def interactions(self, rows: Rows) -> Interactions:
        return overlapping_ellipsoids(rows, self.image.ndim)

    def reweight(self, rows: Rows, rng: np.random.Generator) -> float:
        """Double the weight of uncovered starts against those under a sure candidate, twice."""
        if not len(self.sites):
            return 0.0
        self.chosen = rows = select(rows, rows["chosen"])
        cover = covered(self.cells, rows["center"], rows["axes"], rows["confidence"])
        confidence = cover.ravel()[self.sites]
        if self.settings.reweight:
            doublings = np.interp(confidence, [0, self.settings.min_confidence, SURE], [0, 0.3, 2])
            self.weights = np.maximum(self.weights * np.exp2(-doublings - FATIGUE), 1e-30)
        return float((confidence > 0).mean())

    def weight_map(self) -> np.ndarray:
        logs = np.full(self.cells.values.shape, -np.inf, np.float32)
        np.maximum.at(logs.ravel(), self.sites, np.log2(self.weights))
        return self.cells.spread(logs, self.original)

    def labels(self, rows: Rows) -> np.ndarray:
        return outline(self.original, rows, self.survey, self.settings.outline_level)

    def _start_weights(self) -> None:
        """Object pixels are those on a blob above the noise; its peak weighs 1, however dim."""
        survey, sites, weights = self.survey, [], []
        least = (LEAST_RESTORED_BLOB if survey.restoration else LEAST_BLOB) * survey.contrast
        for radius in self.radii:
            response = blob_response(self.cells, radius)
            floor = max(least, blob_floor(self.image, radius, survey.noise))
            reaches = np.ceil(0.5 * radius / self.cells.spacing).astype(int)
            sites.append(np.flatnonzero(response > floor))
            highest = dilated(response, reaches).ravel()[sites[-1]]
            weights.append((response.ravel()[sites[-1]] / highest) ** 2)
            if radius == self.radii[len(self.radii) // 2]:
                self.expected = PER_BLOB[self.image.ndim] * len(peaks(response, floor))
        self.sizes = np.repeat(np.arange(len(sites)), list(map(len, sites)))
        self.sites, self.weights = np.concatenate(sites), np.concatenate(weights, dtype=float)

    def _plausible(self, rows: Rows) -> np.ndarray:
        ndim, radius = self.image.ndim, rows["radius"]
        upright = rows["axes"] / np.array([[self.survey.tallness], [1], [1]])
        lengths = semi_axes(upright[:, -ndim:, -ndim:])
        slack = SLACK if self.settings.max_radius else 1
        return (
            (radius > (self.settings.min_radius or 0) / SLACK)
            & (radius < self.survey.largest * slack)
            & (lengths[:, -1] < MAX_ELONGATION * lengths[:, 0])
        )

    def _judged(self, rows: Rows) -> Rows:
        """Doubt what is unlike the typical nucleus, and set the data term.

        A candidate gains for the pixels that it covers, by its confidence above the least.
        """
        survey, ndim = self.survey, self.image.ndim
        contrast = np.maximum(rows["inside"] - rows["outside"], 0) / survey.log_contrast
        radius = rows["radius"] * rows["seen"] ** (1 / ndim) / survey.radius
        usual = max(USUAL_RADIUS, SLACK * (self.settings.max_radius or 0) / survey.radius)
        confidence = rows["confidence"] * np.minimum(contrast / FAINT, 1) ** 0.5
        confidence *= rows["rim_seen"] ** UNSEEN * np.maximum(radius / usual, 1) ** -OVERSIZE
        voxels = rows["volume"] / self.image.voxel_volume
        signal = (survey.linear(rows["inside"]) - survey.linear(rows["outside"])) * np.sqrt(voxels)
        confidence *= (voxels > MIN_VOXELS) & (signal > CLEAR * survey.noise)
        gain = radius ** (ndim * SIZE_POWER) * (confidence - self.settings.min_confidence)
        price = PRICE * min(survey.smallest / survey.radius, 0.5) ** (ndim * SIZE_POWER)
        return rows | {"confidence": confidence, "cost": price - gain}


def _distinct(rows: Rows, within: float) -> np.ndarray:
    """Return the first of each group of fits that converged to the same place and size."""
    size = np.rint(np.log(rows["radius"]) / within)[:, None]
    place = np.rint(rows["center"] / (2 * within * np.exp(size * within)))
    return np.unique(np.hstack([size, place]), axis=0, return_index=True)[1]


def _unbeaten(rows: Rows, chosen: Rows) -> Rows:
    """Return the rows that are better than all like them, among themselves and the `chosen`."""
    new = {name: rows[name] for name in ("center", "radius", "cost")}
    both = joined([new, chosen]) if chosen else new
    order = np.argsort(both["cost"], kind="stable")
    best = order[_distinct(select(both, order), ALIKE)]
    return select(rows, best[best < len(rows["cost"])])


def overlapping_ellipsoids(rows: Rows, ndim: int) -> Interactions:
    """Pixels under two candidates gain only once, and a large overlap is forbidden."""
    smaller, larger, share = shared_volumes(rows["center"], rows["axes"], ndim)
    penalty = np.where(share > MAX_OVERLAP, np.inf, -share * rows["cost"][smaller])
    return Interactions(smaller, larger, penalty)
