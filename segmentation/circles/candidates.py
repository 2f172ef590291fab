"""The candidates of Markowsky et al.: a circle, or a ball, of each radius on each likely centre.

Weights are kept as logarithms to base 2, so that doubling adds one.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import scipy  # which loads `signal` only when it is used
from numpy.typing import DTypeLike
from scipy import ndimage
from scipy.spatial import KDTree

from embryosim.agents.support.kernels import kernel
from embryosim.segmentation.circles.thresholding import (
    components,
    filtered,
    object_mask,
    seeded_watershed,
)
from embryosim.segmentation.geometry import ball_volume, covered
from embryosim.segmentation.profile import ImageProfile
from embryosim.segmentation.scheduler import Rows, draw, select
from embryosim.segmentation.settings import SegmentationSettings
from embryosim.segmentation.solver import Interactions
from embryosim.segmentation.volume import Volume

RADII = np.arange(7, 16) / 11
"""The paper's radii of 7 to 15 pixels, over their middle."""
RING = 1.25
"""The outer radius of MBC's ring, over that of its disc."""
RESOLUTION = {2: 6, 3: 3}
"""Centres lie on a grid with at least this many points in a radius."""
CENTRAL = 0.97
"""A centre must reach this share of the highest value near it in the smoothed object mask."""
SLIVER = 0.4
"""A seed that floods less than this share of its circle is dropped."""
ROUNDS = 50


class Circles:
    """The `Family` of `mbsc`, `mbc` and `mbsc-mbc`. Method `otsu` samples nothing from it."""

    columns: ClassVar[Mapping[str, DTypeLike]] = {"index": np.int64}

    def __init__(
        self, image: Volume, profile: ImageProfile, settings: SegmentationSettings
    ) -> None:
        self.image, self.settings = image, settings
        low = settings.min_radius or min(RADII[0] * profile.radius, settings.max_radius or np.inf)
        high = settings.max_radius or max(RADII[-1] * profile.radius, low)
        low, high = np.clip([low, high], image.pixel, image.extent.max())
        self.radii = np.linspace(low, high, len(RADII))
        side = min(profile.radius, high) / RESOLUTION[image.ndim]
        self.grid = image.binned(side)
        self.parts = np.zeros(image.values.shape, np.int32)
        if settings.method != "otsu" and profile.contrast:
            self.parts = components(object_mask(filtered(image, profile)))
        mask = replace(image, values=(self.parts > 0).astype(np.float32)).binned(side)
        self.objects = mask.values > 0.5
        self.points = np.flatnonzero(self.objects)
        depth = mask.smoothed(low / 2).values
        deepest = ndimage.maximum_filter(depth, 2 * np.ceil(low / mask.spacing).astype(int) + 1)
        self.sites = np.flatnonzero(self.objects & (depth > CENTRAL * deepest))
        self.centers = self.grid.positions(self.sites)
        self.site_of = np.full(self.objects.shape, -1, np.int32)
        self.site_of.flat[self.sites] = np.arange(len(self.sites))
        self.expected = max(1, round(settings.nuclei_per_component * int(self.parts.max())))
        self.drawn = 0
        self.rounds = ROUNDS if len(self.sites) else 1
        self.log_weights = np.zeros((len(self.sites), len(self.radii)))
        self.contrast_costs = np.zeros_like(self.log_weights)
        self.object_share = np.zeros_like(self.log_weights)
        if len(self.sites):
            self._start_weights(filtered(self.grid, profile))
        self.weights = np.exp2(self.log_weights - self.log_weights.max(initial=-1e9))

    def sample(self, rng: np.random.Generator) -> Rows:
        if not len(self.sites):
            return {}
        count = int(np.ceil(self.settings.samples_per_nucleus * self.expected))
        self.drawn += count
        index = np.unique(draw(self.weights.ravel(), count, rng))
        site, size = np.divmod(index, len(self.radii))
        radius = self.radii[size]
        return {
            "index": index,
            "center": self.centers[site],
            "axes": radius[:, None, None] * np.eye(3),
            "radius": radius,
            "confidence": self.object_share.flat[index],
        }

    def costs(self, rows: Rows) -> np.ndarray:
        if self.settings.method == "mbc":
            return self.contrast_costs.flat[rows["index"]]
        return weight_costs(self.log_weights.flat[rows["index"]])

    def interactions(self, rows: Rows) -> Interactions:
        return overlapping_circles(rows["center"], rows["radius"], self.settings.separation)

    def reweight(self, rows: Rows, rng: np.random.Generator) -> float:
        if not len(self.sites):
            return 0.0
        if self.settings.reweight and self.settings.method != "mbc":
            self.weights /= self.weights.sum()
            uncovered = self.points[~self._under(rows)]
            points = rng.permutation(uncovered)[: 4 * self.expected]
            double_weights(
                np.column_stack(np.unravel_index(points, self.objects.shape)),
                self.site_of,
                self.grid.spacing,
                self.radii,
                2 ** (1 / self.expected) - 1,
                self.weights,
                self.log_weights,
            )
        return float(self._under(select(rows, rows["chosen"])).mean())

    def weight_map(self) -> np.ndarray:
        logs = np.full(self.objects.shape, -np.inf, np.float32)
        logs.flat[self.sites] = self.log_weights.max(axis=1)
        return self.grid.spread(logs, self.image)

    def labels(self, rows: Rows) -> np.ndarray:
        seeds = np.rint(rows["center"] / self.image.spacing).astype(int)
        seeds = np.minimum(seeds, np.array(self.parts.shape) - 1)
        ndim = self.image.ndim
        least = SLIVER * ball_volume(ndim) * rows["radius"] ** ndim / self.image.voxel_volume
        return seeded_watershed(self.parts, seeds, self.image.spacing, least=least)

    def _under(self, rows: Rows) -> np.ndarray:
        return covered(self.grid, rows["center"], rows["axes"]).ravel()[self.points] > 0

    def _start_weights(self, smooth: np.ndarray) -> None:
        """Set the weights to the filtered image, or MBC's data term, times the size penalty.

        The penalty is 4^-b, for the background b under a circle, in areas of the middle circle.
        """
        method = self.settings.method
        for size, radius in enumerate(self.radii):
            disc = self._disc(radius)
            share = self._means(disc, self.objects)[0]
            self.object_share[:, size] = np.clip(share, 0, 1)
            if method != "mbsc":
                values = (self.grid.values - self.grid.values.mean()) / (
                    self.grid.values.std() or 1
                )
                outer = self._disc(max(RING * radius, radius + self.grid.pixel))
                ring = outer & ~self._disc(radius, outer.shape)
                inside, around = (self._means(part, values, values**2) for part in (disc, ring))
                self.contrast_costs[:, size] = contrast_costs(
                    inside[0] - around[0],
                    inside[1] - inside[0] ** 2 + around[1] - around[0] ** 2,
                    self.settings.contrast_threshold,
                )
        if method == "mbc":
            return
        brightness = (smooth.flat[self.sites] - smooth.min())[:, None]
        fit = brightness / (brightness.max() or 1) if method == "mbsc" else -self.contrast_costs
        self.log_weights += np.log2(np.maximum(fit, 1e-3))
        background = (1 - self.object_share) * (self.radii / self.radii.mean()) ** self.grid.ndim
        self.log_weights -= background * np.log2(4)

    def _disc(self, radius: float, shape: tuple[int, ...] | None = None) -> np.ndarray:
        reach = np.minimum(radius // self.grid.spacing, np.array(self.objects.shape) - 1)
        reach = reach.astype(int) if shape is None else np.array(shape) // 2
        z, y, x = np.ix_(
            *map(np.multiply, (np.arange(-n, n + 1) for n in reach), self.grid.spacing)
        )
        return z**2 + y**2 + x**2 <= radius**2

    def _means(self, kernel: np.ndarray, *images: np.ndarray) -> list[np.ndarray]:
        """Return each image's mean under `kernel` on every site, over the part inside the image."""
        kernel = kernel.astype(np.float32)
        count, *sums = (
            scipy.signal.fftconvolve(image.astype(np.float32), kernel, "same").flat[self.sites]
            for image in (np.ones(self.objects.shape), *images)
        )
        return [total / np.maximum(count, 0.5) for total in sums]


def weight_costs(log_weights: np.ndarray) -> np.ndarray:
    """Return the data term of Eq. 6-7: 0 for the lightest candidate, -1 for the heaviest."""
    if not len(log_weights) or not np.ptp(log_weights):
        return -np.ones(len(log_weights))
    return -(log_weights - log_weights.min()) / np.ptp(log_weights)


def contrast_costs(difference: np.ndarray, variance: np.ndarray, threshold: float) -> np.ndarray:
    """Return MBC's data term, from 1 to -1, from the means and summed variances of disc and ring.

    The contrast d = difference² / (4 sqrt(variance)) costs 1 - d / d0 below the threshold d0,
    and exp((d0 - d) / (3 d0)) - 1 above it.
    """
    ratio = np.maximum(difference, 0) ** 2 / (4 * np.sqrt(np.maximum(variance, 1e-6))) / threshold
    return np.where(ratio < 1, 1 - ratio, np.exp((1 - ratio) / 3) - 1)


def overlapping_circles(centers: np.ndarray, radii: np.ndarray, separation: float) -> Interactions:
    """Return the pairs that Eq. 3 forbids: `|p_i - p_j| < separation * (r_i + r_j)`."""
    reach = 2 * separation * radii.max(initial=0)
    first, second = KDTree(centers).query_pairs(reach, output_type="ndarray").T
    distance = np.linalg.norm(centers[first] - centers[second], axis=1)
    near = distance < separation * (radii[first] + radii[second])
    return Interactions(first[near], second[near], np.full(near.sum(), np.inf))


@kernel
def double_weights(
    points: np.ndarray,
    site_of: np.ndarray,
    spacing: np.ndarray,
    radii: np.ndarray,
    epsilon: float,
    weights: np.ndarray,
    log_weights: np.ndarray,
) -> None:
    """Run Algorithm 2 on each uncovered point whose candidates no earlier point has doubled.

    `points` are voxel indices, `site_of` gives each voxel's row of the (sites, radii) `weights`
    or -1, and the weights sum to 1.
    """
    doubled = np.zeros(weights.shape, np.bool_)
    reach = (radii[-1] / spacing).astype(np.int64)
    over = np.empty((weights.size, 2), np.int64)
    for z, y, x in points:
        count, mass = 0, 0.0
        for k in range(max(z - reach[0], 0), min(z + reach[0] + 1, site_of.shape[0])):
            for j in range(max(y - reach[1], 0), min(y + reach[1] + 1, site_of.shape[1])):
                for i in range(max(x - reach[2], 0), min(x + reach[2] + 1, site_of.shape[2])):
                    site = site_of[k, j, i]
                    if site < 0 or mass >= epsilon:
                        continue
                    offset = ((k - z) * spacing[0], (j - y) * spacing[1], (i - x) * spacing[2])
                    distance = np.sqrt(offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2)
                    for size in range(len(radii)):
                        if distance <= radii[size]:
                            mass += np.inf if doubled[site, size] else weights[site, size]
                            over[count, 0], over[count, 1] = site, size
                            count += 1
        if mass < epsilon:
            for site, size in over[:count]:
                doubled[site, size] = True
                weights[site, size] *= 2
                log_weights[site, size] += 1
