"""What an image says about its nuclei before any is segmented: their size and contrast."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from embryosim.segmentation import tune
from embryosim.segmentation.evidence import weigh
from embryosim.segmentation.fitting import fit_ellipsoids
from embryosim.segmentation.geometry import ball_volume
from embryosim.segmentation.grid import Grid
from embryosim.segmentation.scheduler import select
from embryosim.segmentation.settings import SegmentationSettings


@dataclass(frozen=True)
class Survey:
    radius: float
    smallest: float
    largest: float
    contrast: float
    noise: float


def noise_level(grid: Grid) -> float:
    rows = grid.values.reshape(-1, grid.values.shape[-1])
    rows = rows[:: max(1, rows.size // 300_000)]
    steps = np.abs(np.diff(rows, 2, axis=1)).ravel()
    if not steps.size:
        return 0.0
    steps = steps[steps <= np.quantile(steps, 0.8)]
    return float(steps.mean() / (0.558 * 6**0.5))


def blobs(grid, radius):
    sigma = radius / grid.ndim**0.5
    near = grid.smoothed(sigma / 1.25)
    return near.values - near.smoothed(sigma).values


def peaks(response, floor):
    return np.flatnonzero((response > floor) & (response == ndimage.maximum_filter(response, 3)))


def probe(image: Grid):
    noise = noise_level(image)
    grid, side, found = image, image.pixel, []
    while True:
        smooth = grid.smoothed(0.7 * side)
        for radius in (3 * side, 4.5 * side):
            response = blobs(grid, radius)
            sites = peaks(response, 0)
            sites = sites[np.argsort(-response.flat[sites])[:300]]
            rows = weigh(
                smooth,
                fit_ellipsoids(
                    smooth, grid.positions(sites), np.tile(radius * np.eye(3), (len(sites), 1, 1))
                ),
            )
            voxels = (
                ball_volume(grid.ndim)
                * rows["radius"] ** grid.ndim
                * rows["seen"]
                / image.voxel_volume
            )
            rows["z"] = rows["contrast"] * np.sqrt(voxels) / (noise + 1e-30)
            rows["side"] = np.full(len(sites), side)
            found.append(
                select(
                    rows,
                    (rows["radius"] > 2 * side) & (rows["radius"] < 8 * side) & (rows["z"] > 12),
                )
            )
        side *= 2
        if 6 * side > (np.array(image.values.shape) * image.spacing)[1:].min():
            break
        grid = grid.binned(side)
    return {k: np.concatenate([f[k] for f in found]) for k in found[0]}, noise


def survey_image(image: Grid, settings: SegmentationSettings, radius=None) -> Survey:
    rows, noise = probe(image)
    votes = (
        np.maximum(rows["confidence"] - 0.4, 0) ** 2
        * rows["radius"]
        * rows["contrast"] ** 0.5
        * rows["seen"]
    )
    if not votes.any():
        return Survey(4 * image.pixel, 2 * image.pixel, 8 * image.pixel, 0.0, noise)
    logs = np.log(rows["radius"])
    near = np.exp(-0.5 * ((logs[:, None] - logs) / 0.25) ** 2) * votes
    best = near[near.sum(1).argmax() if radius is None else np.abs(logs - np.log(radius)).argmin()]
    radius = radius or float(np.exp(np.average(logs, weights=best)))
    contrast = float(
        np.quantile(rows["contrast"], 0.5, weights=best + 1e-12, method="inverted_cdf")
    )
    D = tune.D
    return Survey(
        radius,
        settings.min_radius or max(D["small"] * radius, 2 * image.pixel),
        settings.max_radius or D["large"] * radius,
        contrast,
        noise,
    )
