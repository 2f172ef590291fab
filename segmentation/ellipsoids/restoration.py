"""Shorten nuclei that a long PSF has drawn out along z, as in a widefield stack.

Nuclei are taken to be about as tall as they are wide, so the rest of their height is the PSF's.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from embryosim.agents.support.filters import TRUNCATE, dilated
from embryosim.agents.support.threads import in_threads
from embryosim.segmentation.ellipsoids.rays import quantiles, values_around
from embryosim.segmentation.geometry import ball_points, directions, sections, semi_axes
from embryosim.segmentation.scheduler import Rows, select
from embryosim.segmentation.volume import Volume

TALL = 1.5
"""The height, over the longer side, from which typical nuclei are checked for a long PSF."""
DRAWN_OUT = 1.7
"""In widths: how far along z half of the light must reach. In real confocal stacks it is to 1.2."""
SOFT = 0.75
"""In widths: light that falls from 80% to 20% over less than this ends at a tall nucleus's rim."""
HEIGHTS = np.linspace(0, 8, 41)
"""In widths: where the light above and below a nucleus is measured."""
UNDONE = 0.9
"""The share of the measured sigma that is undone. Too much would cut nuclei apart."""
SHARPNESS = 3
"""The power of a rim's sharpness by which a plane counts as the focus."""
FEWEST, SURE = 8, 2.5
"""The nuclei, and the standard errors, from which a focus off the middle is believed."""
RESOLUTION, BLUR, HAZE = 4, 0.1, 1.5
"""Voxels in a width; and in widths, the sigma within planes and the least radius of haze."""
FLOOR = 0.1
"""The share of the contrast that is added to the light, so that noise stays positive."""
ITERATIONS, PACE = 24, 1.9
"""Of Richardson and Lucy's method, and how far each step is lengthened."""


@dataclass(frozen=True)
class Restoration:
    """Lengths are in µm and intensities in the image's unit."""

    sigma: float
    """Of the PSF along z."""
    focus: float
    """How far along z its sharpest plane lies from the middle of its light."""
    width: float
    """The radius of a typical nucleus within a plane."""
    contrast: float

    def applied(self, image: Volume) -> Volume:
        """Return the image binned, without its haze, and deconvolved along z."""
        grid = image.binned(self.width / RESOLUTION)
        depth, sigma = len(grid.values), self.sigma / grid.spacing[0]
        # The blurred image holds no finer detail along z, so fewer planes do.
        step = max(sigma / 2, 1)
        planes = np.linspace(0, depth - 1, 1 + round((depth - 1) / step))
        light = _blurring(planes, depth, step / 2) @ grid.values.reshape(depth, -1)
        light = self._cleared(replace(grid, values=light.reshape(-1, *grid.values.shape[1:])))
        blur = _blurring(planes + self.focus / grid.spacing[0], depth, np.hypot(sigma, step / 2))
        back = csr_array((blur / blur.sum(axis=0)).T)
        values = np.empty_like(grid.values)
        columns = [part.reshape(len(part), -1).T for part in (light, values)]
        in_threads(_deconvolve, (blur, back), columns, 512)
        return replace(grid, values=values)

    def _cleared(self, grid: Volume) -> np.ndarray:
        """Take away, in each plane, all that is wider than a nucleus."""
        across = self.width * np.array([0, 1, 1])
        light = grid.smoothed(BLUR * across).values
        reaches = np.ceil(HAZE * across / grid.spacing).astype(int)
        haze = replace(grid, values=dilated(-dilated(-light, reaches), reaches))
        light -= haze.smoothed(across / 2).values
        return np.maximum(light / np.float32(self.contrast) + FLOOR, FLOOR / 10)


def find_restoration(image: Volume, rows: Rows, contrast: float) -> Restoration | None:
    """Return what undoes the PSF, if the typical fits `rows` are tall and fade out slowly."""
    sides = semi_axes(sections(rows["axes"]))
    if np.median(np.linalg.norm(rows["axes"][:, 0], axis=1) / sides[:, -1]) < TALL:
        return None
    widths = np.sqrt(sides.prod(axis=1))
    profile = _axial_profile(image, rows["center"], widths)
    if not profile[-1] < 0.5:
        return None
    high, half, low = np.interp([-0.8, -0.5, -0.2], -profile, HEIGHTS[: len(profile)])
    if half < DRAWN_OUT or low - high < SOFT:
        return None
    # Variances add: the profile's is the PSF's and that of a ball's diameter.
    variance = half**2 / (2 * np.log(2)) - 1 / 3
    width = float(np.median(widths))
    sigma = UNDONE * width * float(np.sqrt(variance))
    focus = float(np.clip(_focus(image, rows), -sigma / 2, sigma / 2))
    return Restoration(sigma, focus, width, contrast)


def _axial_profile(image: Volume, centers: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return the median share of the contrast at `HEIGHTS`, as far as the image reaches.

    Of each nucleus's two sides the darker counts, as the other may hold a neighbour.
    """

    def around(points: np.ndarray, share: float) -> np.ndarray:
        balls = widths[:, None, None] * np.eye(3)
        return quantiles(values_around(image, centers, balls, points), share)

    disc, up = 0.5 * ball_points(2, 24), np.array([1, 0, 0])
    light = [np.fmin(around(disc + z * up, 0.5), around(disc - z * up, 0.5)) for z in HEIGHTS]
    light = np.array(light) - around(1.6 * directions(2, 32), 0.3)
    profile = quantiles(light / np.where(light[0] > 0, light[0], np.nan), 0.5)
    return np.minimum.accumulate(np.append(1, profile[1:][np.isfinite(profile[1:])]))


def _focus(image: Volume, rows: Rows) -> float:
    """Return how far along z rims are sharpest from where nuclei are brightest, or 0 if unsure."""
    rows = select(rows, np.unique(np.rint(rows["center"] / image.spacing), True, axis=0)[1])
    count, height = len(rows["axes"]), np.median(np.linalg.norm(rows["axes"][:, 0], axis=1))
    offsets, axes = np.linspace(-height, height, 21), np.tile(np.eye(3), (count, 1, 1))
    axes[:, 1:, 1:] = sections(rows["axes"])

    def ring(reach: float) -> np.ndarray:
        points = reach * directions(2, 48) + offsets[:, None, None] * [1, 0, 0]
        found = values_around(image, rows["center"], axes, points.reshape(-1, 3))
        return found.reshape(count, len(offsets), -1).mean(axis=2).T

    def middle(profile: np.ndarray) -> float:
        return float(np.average(offsets, weights=np.maximum(profile - 0.3 * profile.max(), 0)))

    def estimate(nuclei: np.ndarray) -> float:
        body, rim = (np.fmax(quantiles(part[:, nuclei], 0.5), 1e-3) for part in shares)
        return middle(body * np.minimum(rim / body, 1) ** SHARPNESS) - middle(body)

    bodies, rims = ring(0.3) - ring(1.5), ring(0.8) - ring(1)
    contrasts = bodies[len(offsets) // 2]
    shares = np.array([bodies, rims]) / np.where(contrasts > 0, contrasts, np.nan)
    resampled = list(map(estimate, np.random.default_rng(0).integers(count, size=(40, count))))
    is_sure = count >= FEWEST and abs(np.mean(resampled)) > SURE * np.std(resampled)
    return float(np.mean(resampled)) if is_sure else 0.0


def _blurring(planes: np.ndarray, depth: int, sigma: float) -> csr_array:
    """Return the matrix that takes a column of voxels to its Gaussian means at `planes`."""
    reach = int(np.ceil(TRUNCATE * sigma))
    near = np.rint(planes).astype(int)[:, None] + np.arange(-reach, reach + 1)
    within = (near >= 0) & (near < depth)
    weights = np.exp(-0.5 * ((near - planes[:, None]) / sigma) ** 2) * within
    weights /= weights.sum(axis=1, keepdims=True)
    places = np.nonzero(within)[0], near[within]
    return csr_array((weights[within], places), (len(planes), depth), np.float32)


def _deconvolve(blur: csr_array, back: csr_array, light: np.ndarray, result: np.ndarray) -> None:
    """Fill each row of `result` from that of `light`, which is a column of voxels along z."""
    light = np.ascontiguousarray(light.T)
    estimate = back @ light
    for _ in range(ITERATIONS):
        estimate *= back @ (light / (blur @ estimate)) ** PACE
    result[...] = estimate.T
