"""The candidates of the default method."""

import numpy as np
from scipy import ndimage

from embryosim.segmentation.tune import D
from embryosim.segmentation.evidence import NAMES, weigh
from embryosim.segmentation.fitting import fit_ellipsoids
from embryosim.segmentation.geometry import ball_volume, covered, shared_volumes
from embryosim.segmentation.outlines import outline
from embryosim.segmentation.scheduler import draw, select
from embryosim.segmentation.solver import Interactions
from embryosim.segmentation.survey import blobs, peaks

SCALES = np.array([0.4, 0.7, 1.1])


class Ellipsoids:
    columns = dict.fromkeys([*NAMES, "contrast"], float)

    def __init__(self, image, survey, settings):
        self.image, self.survey, self.settings = image, survey, settings
        r = survey.radius
        grid = image.binned(r / D["res"])
        n = image.ndim
        ratio = survey.noise / max(survey.contrast, 1e-30)
        self.sigma = max(
            D["blur"] * r,
            D["minblur"] * grid.pixel,
            min((ratio / D["noiseblur"]) ** (2 / n) * image.voxel_volume ** (1 / n), 0.3 * r),
        )
        self.grid = grid.smoothed(self.sigma)
        self.coarse = grid.binned(r / 3.5)
        self.radii = np.clip(SCALES * r, survey.smallest, survey.largest)
        weights = []
        for radius in self.radii:
            response = blobs(self.coarse, radius)
            floor = max(
                0.02 * survey.contrast, survey.noise * 0.5 * (image.voxel_volume / radius**n) ** 0.5
            )
            size = 2 * np.ceil(0.5 * radius / self.coarse.spacing).astype(int) + 1
            w = (
                np.where(
                    response > floor,
                    response / np.maximum(ndimage.maximum_filter(response, size), floor + 1e-30),
                    0,
                )
                ** D["peak"]
            )
            weights.append(w * (r / radius) ** 0.0)
            if radius == self.radii[1]:
                self.expected = len(peaks(response, floor))
        weights = np.array(weights).reshape(len(SCALES), -1) * (survey.contrast > 0)
        self.scale, self.sites = np.nonzero(weights)
        self.weights = weights[self.scale, self.sites].astype(float)
        self.rounds = int(D["rounds"]) if len(self.sites) else 1

    def sample(self, rng):
        if not len(self.sites):
            return {}
        n = self.image.ndim
        count = int(np.ceil(self.settings.samples_per_nucleus * max(self.expected, 10)))
        index = draw(self.weights, count, rng)
        centers = (
            self.coarse.positions(self.sites[index])
            + (rng.random((count, 3)) - 0.5) * self.coarse.spacing * self.coarse.spatial
        )
        stretch = rng.normal(0, 0.12, (count, 3, 3)) * np.outer(
            self.coarse.spatial, self.coarse.spatial
        )
        axes = self.radii[self.scale[index], None, None] * (np.eye(3) + stretch)
        return self.assess(fit_ellipsoids(self.grid, centers, axes))

    def assess(self, rows):
        n, s = self.image.ndim, self.survey
        semi = np.linalg.svd(rows["axes"][:, -n:, -n:], compute_uv=False)
        rows = weigh(
            self.grid,
            select(
                rows,
                (rows["radius"] >= s.smallest)
                & (rows["radius"] <= s.largest)
                & (semi[:, 0] < D["aspect"] * semi[:, -1]),
            ),
        )
        voxels = ball_volume(n) * rows["radius"] ** n * rows["seen"] / self.image.voxel_volume
        return select(
            rows,
            (rows["confidence"] > D["q0"])
            & (rows["contrast"] > D["faint"] * s.contrast)
            & (rows["contrast"] * np.sqrt(voxels) > D["sig"] * s.noise),
        )

    def costs(self, rows):
        size = (rows["radius"] / self.survey.radius) ** self.image.ndim * rows["seen"]
        return -(size ** D["power"]) * (rows["confidence"] - D["q0"]) + D["fixed"]

    def interactions(self, rows):
        a, b, share = shared_volumes(rows["center"], rows["axes"], self.image.ndim)
        return Interactions(
            a,
            b,
            np.where(share > D["overlap"], np.inf, D["soft"] * share * np.abs(rows["cost"][a])),
        )

    def reweight(self, rows, rng):
        if not len(self.sites):
            return 0.0
        rows = select(rows, rows["chosen"])
        under = covered(self.coarse, rows["center"], rows["axes"], rows["confidence"]).flat[
            self.sites
        ]
        if self.settings.reweight:
            self.weights *= 2 ** (-under)
        return float((under > 0).mean())

    def weight_map(self):
        logs = np.full(self.coarse.values.shape, -np.inf, np.float32)
        np.maximum.at(logs.ravel(), self.sites, np.log2(self.weights))
        return self.coarse.spread(logs, self.image)

    def labels(self, rows):
        return outline(self.image, rows, self.survey, self.sigma)
