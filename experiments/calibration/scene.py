"""One real image as the renderer would explain it: blurred nuclei, their halo and a background."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from embryosim.agents.support.filters import bin_means, gaussian
from embryosim.agents.support.region import Region
from embryosim.experiments.calibration.samples import Sample
from embryosim.renderers.appearance.diffuse import Bins
from embryosim.renderers.appearance.looks import exponential, sizes, upright_axes
from embryosim.renderers.optics.blur import add_blurred
from embryosim.renderers.scene.bodies import place
from embryosim.renderers.scene.sampling import sample_nucleus
from embryosim.renderers.videos.cubes import texel_distances
from embryosim.renderers.videos.library import NucleusLibrary
from embryosim.renderers.videos.snippets import Pose

NUCLEUS = np.dtype(
    [
        ("centre", "f8", 3),  # in voxels
        ("given", "f8", 3),  # where it was said to be
        ("shape", "f8", (3, 3)),  # the logarithm of the stretch from a ball of 1 µm
        ("counts", "f8"),  # before the blur
        ("label", "i8"),  # of the mask that is its outline, or 0 for an ellipsoid
        ("row", "i8"),  # among the sample's nuclei, or -1 for what the truth leaves out
    ]
)
_BACKGROUND_SIGMA = 1.5
"""In radii: too wide to keep the trace of a nucleus."""
_ROUGHNESS = 0.2
"""How far a voxel of a nucleus usually is from the model, over its counts."""


class Halo(NamedTuple):
    ratio: float = 0.0
    """Its light over that which stays in the nuclei."""
    sigma: np.ndarray = np.ones(3)
    """z, y, x in µm."""


class Patch(NamedTuple):
    """One nucleus's light after the blur."""

    region: Region
    light: np.ndarray
    dome: np.ndarray
    """How that changes with the dome of a mask; empty for an ellipsoid."""

    def within(self, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], np.ndarray]:
        """Return the box that it covers in an image of `shape`, and its light there."""
        part = self.region.overlap(Region((0, 0, 0), shape))
        return part.slices(), self.light[part.slices(self.region.start)]


class Painting(NamedTuple):
    patches: list[Patch]
    light: np.ndarray
    """Of all nuclei."""
    misses: np.ndarray
    """What nuclei, halo and background leave unexplained."""


@dataclass(eq=False)
class Scene:
    """It keeps nothing of the image's size but the sample and its labels."""

    sample: Sample
    bins: Bins
    nuclei: np.ndarray
    shared: np.ndarray
    """(3, 2), in mid-depth and the rise over the stack: log σ in µm along z and across it, and the
    dome by which the middle of a mask is brighter than its mean. Masks are often drawn wide."""
    labels: np.ndarray | None
    ceiling: float
    halo: Halo = Halo()  # noqa: RUF009

    def __post_init__(self) -> None:
        self.view, self.voxel_size = self.bins.view, np.array(self.bins.view.voxel_size)
        self.rim = -1 if self.view.planar else -2 / 3  # the bulge at a disc's outline, or a ball's
        nodes = np.zeros(self.bins.shape, np.float32)
        self.background = self.diffuse = self.between = self.weights = nodes
        """At each node: the smooth background, that with the halo, the counts that are seen between
        nuclei, and how sure those are."""
        self.totals = np.zeros(len(self.nuclei))
        self._masks: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    @property
    def radii(self) -> np.ndarray:
        """(n,) in µm."""
        return np.exp(sizes(self.nuclei["shape"]))

    @property
    def radius(self) -> float:
        return float(np.median(self.radii))

    @property
    def counts(self) -> float:
        """Of a typical nucleus."""
        return float(np.median(self.nuclei["counts"]))

    @property
    def depths(self) -> np.ndarray:
        """(n, 2): 1, and each nucleus's depth from −½ to ½."""
        depth = (self.nuclei["centre"][:, 0] + 0.5) / self.view.shape[0] - 0.5
        return np.column_stack([np.ones(len(depth)), depth])

    @property
    def sigmas(self) -> np.ndarray:
        """(n, 3) each nucleus's blur in µm."""
        return np.exp(self.depths @ self.shared[:2].T)[:, [0, 1, 1]] * [not self.view.planar, 1, 1]

    def bulge(self, n: int, box: tuple[slice, ...], inside: np.ndarray) -> np.ndarray:
        """Return a parabola over the voxels `inside` nucleus `n`: 1 in its middle, 0 on average."""
        centre, shape = self.nuclei["centre"][n], self.nuclei["shape"][n]
        pose = Pose(centre - [span.start for span in box], exponential(shape))
        squares = pose.distances(inside.shape, self.voxel_size) ** 2
        parabola = 1 - squares / (squares[inside].mean() + 1e-9)
        return (inside * parabola.clip(self.rim)).astype(np.float32)

    def paint(self) -> Painting:
        """Paint the nuclei, and fit the background to what they leave."""
        image, blank, sides = self.sample.image, self.sample.blank, self.bins.sides
        patches, light = self._patches(), np.zeros(self.view.shape, np.float32)
        for box, own in (patch.within(light.shape) for patch in patches):
            light[box] += own
        self.totals = np.array([patch.light.sum() for patch in patches])
        halo = self.halo.ratio * self.spread(self.halo.sigma) if self.halo.ratio else 0
        diffuse, misses = self.background + halo, image - light
        self.bins.glow(-diffuse).add_to(misses, Region.of(misses.shape))
        weights = self.clearness(light)
        self.weights = bin_means(weights, sides)
        weights *= misses
        self.between = diffuse + bin_means(weights, sides) / (self.weights + 1e-12)
        self.background = self.smoothed(self.between - halo)
        self.diffuse = self.background + halo
        self.bins.glow(diffuse - self.diffuse).add_to(misses, Region.of(misses.shape))
        np.negative(light, out=misses, where=blank)
        # A saturated voxel is given the mean of the values above the ceiling that it may have had.
        at = np.flatnonzero(image >= self.ceiling)
        spread = _ROUGHNESS * light.flat[at] + 1
        above = np.sqrt(2 / np.pi) / special.erfcx(misses.flat[at] / spread / np.sqrt(2))
        misses.flat[at] = spread * above
        return Painting(patches, light, misses)

    def clearness(self, light: np.ndarray) -> np.ndarray:
        """Return how well each voxel shows the background beside the nuclei's `light`, up to 1."""
        weights = np.square(light * np.float32(10 / self.counts))
        weights += 1
        unfit = self.sample.blank | (self.sample.image >= self.ceiling)
        return np.divide(~unfit, weights, out=weights)

    def spread(self, sigma: np.ndarray) -> np.ndarray:
        """Return the nuclei's light at the nodes, if a Gaussian of `sigma` µm spread all of it."""
        blurred = np.hypot(sigma, self.sigmas.mean(axis=0))
        return self.bins.halo(self.nuclei["centre"], self.totals, self.radius, blurred)

    def tissue(self) -> np.ndarray:
        """Return how far cells fill each node."""
        radii = np.full(len(self.nuclei), self.radius)
        return self.bins.tissue({"centre": self.nuclei["centre"], "radius": radii})

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """Return the smooth part of a map. A second pass undoes the first one's flattening."""
        sigma = _BACKGROUND_SIGMA * self.radius / self.bins.step
        total = gaussian(self.weights, sigma) + np.float32(1e-6)
        smooth = np.full_like(total, np.average(values, weights=self.weights + 1e-12))
        for _ in range(2):
            smooth += gaussian(self.weights * (values - smooth), sigma) / total
        return smooth

    def _patches(self) -> list[Patch]:
        nuclei, count, ball = self.nuclei, len(self.nuclei), _ball()
        rows = {
            "position": self.view.to_specimen(nuclei["centre"]),
            "axes": exponential(nuclei["shape"]) @ upright_axes(np.zeros(count)),
            "radius": self.radii,
            "video": np.zeros(count, int),
            "brightness": nuclei["counts"],
        }
        bodies, deep = place(rows, self.view, ball), np.array([not self.view.planar, 1, 1])
        # A mask lacks the blur of a voxel's own extent, which the renderer's sampling has.
        variances = (self.sigmas / self.voxel_size) ** 2 + np.outer(nuclei["label"] > 0, deep / 12)
        sigmas = np.sqrt(variances).astype(np.float32)
        margins = (np.ceil(2.7 * sigmas).astype(int) + 1) * deep
        starts = np.ceil(bodies["centre"] - bodies["half"]).astype(int)
        stops = np.maximum(np.floor(bodies["centre"] + bodies["half"]).astype(int), starts) + 1
        patches = []
        for n, label in enumerate(nuclei["label"].tolist()):
            if label:
                start, parts = self._mask(n)
                parts = parts * np.float32(nuclei["counts"][n])
            else:
                start, (parts, levels) = starts[n], np.empty((2, 1, *stops[n] - starts[n]), "f4")
                sample_nucleus(bodies[n], ball.atlas, tuple(start.tolist()), parts[0], levels[0])
            blurred = np.zeros((len(parts), *parts.shape[1:] + 2 * margins[n]), np.float32)
            for sharp, target in zip(parts, blurred, strict=True):
                add_blurred(sharp, tuple(margins[n].tolist()), sigmas[n], target)
            light, dome = blurred[0], blurred[1] if label else blurred[0, :0]
            if label:
                light += np.float32(self.shared[2, 0]) * dome
            patches.append(Patch(Region.of(light.shape, start - margins[n]), light, dome))
        return patches

    def _mask(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Return where the box of a nucleus's mask starts, and the mask and its bulge there."""
        if not self._masks and self.labels is not None:
            boxes = ndimage.find_objects(self.labels)
            for row in np.flatnonzero(self.nuclei["label"]).tolist():
                box = boxes[self.nuclei["label"][row] - 1]
                inside = self.labels[box] == self.nuclei["label"][row]
                parts = np.array([inside, self.bulge(row, box, inside)], np.float16)
                self._masks[row] = np.array([span.start for span in box]), parts
        return self._masks[n][0], self._masks[n][1].astype(np.float32)


@cache
def _ball() -> NucleusLibrary:
    level = texel_distances((22, 22, 22))[None]
    return NucleusLibrary(level, np.ones_like(level), np.ones((1, 3)), upright=True)
