"""The background's spots, from how the misses between nuclei go together over short distances.

Gaussian spots of size σ at random places give voxels d apart the covariance exp(−d² / 4σ²), and
three in a row the mean product exp(−d² / σ²). Sizes add up, and the noise adds its own grain.
"""

import numpy as np
from scipy import ndimage
from scipy.optimize import lsq_linear, nnls

from embryosim.agents.support.filters import gaussian
from embryosim.agents.support.kernels import fast
from embryosim.agents.support.region import Region
from embryosim.experiments.calibration.noise import correlations
from embryosim.experiments.calibration.scene import Scene
from embryosim.renderers.appearance.spots import Spots

_LAGS = np.array([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])
_SIGMAS = 0.7 * 2.0 ** np.arange(6)
"""Both in pixels."""
_WIDEST = 0.8
"""In radii. What is wider is in the smooth background."""
_FRINGE = 0.5
"""In radii, as a σ: what the fit leaves so near to a nucleus is more likely a part of it."""
_RARE = 0.005
"""The brightest fraction of the background is taken for debris, which no pattern can imitate."""
_VISIBLE = 0.5
"""The least power that spots of a size have in their own band, over the noise's."""
_SKEW_RANGE, _STRETCHES = (-10, 10), np.geomspace(1, 8, 20)
_PAIRS, _TRIPLES, _STACKED = range(3)
"""The kinds of products: of two voxels in a slice, of three, and of two in successive slices."""
_CLEAR_ENOUGH = 0.02
"""Where less of a slice than this is clear of nuclei, its spots count for little: they are more
likely the nuclei's own."""
_MOST_ROWS = 64
"""Of a slice in a stack, or the voxels would be far more than are needed."""


def products_of(scene: Scene, glow: np.ndarray) -> np.ndarray:
    """Return (2, slices, kinds, lags) weighted sums of products: of the misses, then of the
    background, whose counts at the scene's nodes are `glow`."""
    painting, shape = scene.paint(), scene.view.shape
    background = np.zeros_like(painting.misses)
    near, everywhere = painting.light.copy(), Region.of(shape)
    excess = gaussian((scene.between - scene.diffuse) * scene.weights, np.array([0, 1, 1]))
    debris = scene.counts * (excess > np.quantile(excess, 1 - _RARE))
    fringes = scene.spread(np.full(3, _FRINGE * scene.radius))
    scene.bins.glow(fringes + debris).add_to(near, everywhere)
    scene.bins.glow(glow).add_to(background, everywhere)
    weights = np.square(scene.clearness(near))
    step = 1 if scene.view.planar else shape[1] // _MOST_ROWS + 1
    sums = np.zeros((2, shape[0], 3, len(_LAGS)))
    for values, own in zip((painting.misses, background), sums, strict=True):
        _add_products(values * weights / np.float32(scene.counts), _LAGS, step, own)
    whole = np.square((background * ~scene.sample.blank)[:, ::step] / scene.counts).sum(axis=(1, 2))
    clear = sums[1, :, _PAIRS, 0] / 2
    sums[0] *= (clear / (clear + _CLEAR_ENOUGH * whole + 1e-9))[:, None, None]
    return sums


@fast
def _add_products(values: np.ndarray, lags: np.ndarray, step: int, sums: np.ndarray) -> None:
    """Add those along x and along y, from every `step`th row."""
    depth, height, width = values.shape
    flat = values.ravel()
    for z in range(depth):
        above = height * width * (1 if z + 1 < depth else -min(z, 1))
        for y in range(0, height, step):
            for n, lag in enumerate(lags):
                at = (z * height + y) * width
                for apart, count in ((lag, width - 2 * lag), (lag * width, width)):
                    pairs = triples = stacked = np.float32(0)
                    for i in range(at, at + count * (apart == lag or y + 2 * lag < height)):
                        pairs += flat[i] * flat[i + apart]
                        triples += flat[i] * flat[i + apart] * flat[i + 2 * apart]
                        stacked += flat[i] * flat[i + apart + above]
                    sums[z, _PAIRS, n] += pairs
                    sums[z, _TRIPLES, n] += triples
                    sums[z, _STACKED, n] += stacked


def fit_spots(
    images: list[np.ndarray], grain: np.ndarray, radius: float, voxel_size: np.ndarray
) -> tuple[Spots, list[np.ndarray]]:
    """Return the spots that all `images` share, and their contrast in each slice of each one.

    Fine ones that hardly show in the noise are left to it, as they are the dearest to render.
    """
    pixel, grains = voxel_size[1:].mean(), correlations(grain)
    sigmas = _SIGMAS[: max(_SIGMAS.searchsorted(_WIDEST * radius / pixel), 1)]
    lags = _LAGS[4 * sigmas[-1] >= _LAGS]
    images = [sums[..., : len(lags)] for sums in images]
    seen = _ratio(np.concatenate(images, axis=1).sum(axis=1))
    shapes = np.exp(-np.square(lags[:, None] / sigmas) / 4)
    shapes = np.column_stack([shapes, np.pad(grains, (0, len(lags)))[: len(lags)]])
    amounts = nnls(shapes, seen[_PAIRS])[0]
    variances, noise = amounts[:-1], amounts[-1] * (2 * grains.sum() - 1) ** 2
    kept = np.logical_or.accumulate(4 * np.pi * sigmas**2 * variances > _VISIBLE * noise)
    if not (kept := np.flatnonzero(kept & (variances > 0))).size:
        none = Spots(np.ones(1), np.ones(1), np.zeros(1), np.ones(()))
        return none, [np.zeros(sums.shape[1]) for sums in images]
    skews = _skews(seen[_TRIPLES, 1:], lags[1:, None] / sigmas, variances)[kept]
    sigmas, shares = sigmas[kept] * pixel, variances[kept] / variances[kept].sum()
    finer = shapes[:, : kept[0]] @ amounts[: kept[0]]
    to_variance = np.linalg.pinv(np.c_[shapes[:, kept] @ shares, finer, shapes[:, -1]])[0]
    alike = np.exp(-np.square(voxel_size[0] / np.outer(_STRETCHES, sigmas)) / 4) @ shares
    stretch = np.interp(seen[_STACKED] @ to_variance / variances[kept].sum(), alike, _STRETCHES)
    slices = (ndimage.gaussian_filter1d(sums[:, :, _PAIRS], 2, axis=1) for sums in images)
    contrasts = [np.sqrt((_ratio(sums) @ to_variance).clip(0, 1)) for sums in slices]
    return Spots(sigmas, shares, skews, np.array(stretch)), contrasts


def _skews(triples: np.ndarray, apart: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return those of each size, from mean products at (lags, sizes) distances `apart`, in σ."""
    terms = np.exp(-np.square(apart)) * (variances / variances.sum()) ** 1.5
    terms = np.vstack([terms, 0.01 * np.eye(len(variances))])  # a faint size stays near 0
    target = np.append(triples / variances.sum() ** 1.5, 0 * variances)
    return lsq_linear(terms, target, _SKEW_RANGE).x


def _ratio(sums: np.ndarray) -> np.ndarray:
    return sums[0] / (sums[1] + 1e-9)
