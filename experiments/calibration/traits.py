"""Split what each fitted nucleus looks like into its stage's part, its place's part and its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, ndimage
from scipy.spatial import KDTree

from embryosim.agents.table import POSITION
from embryosim.experiments.calibration.lineage import spacing_of
from embryosim.experiments.calibration.scene import Scene
from embryosim.renderers.appearance.looks import exponential, sizes
from embryosim.renderers.appearance.maps import Maps
from embryosim.renderers.appearance.models import FAR_APART
from embryosim.renderers.appearance.stages import INTERPHASE, KNOTS, Stages, usual_curves

_PRIOR_NUCLEI = 2
"""A curve's usual value, or a trend of zero, counts as much as so many nuclei."""
_STEADINESS = 8
"""That successive images, or knots, have one level counts as much as so many nuclei."""
_SPAN = 2
"""The images on either side that share a curve, as a standard deviation."""
_BEYOND_CHANCE = 2
"""A plane counts once it explains so many times what one through random values would."""
_MOST_NODES, _NEARLY, _LENDERS = 48, 0.4, 6


@dataclass(frozen=True, eq=False)
class Nuclei:
    """The fitted nuclei that the truth lists, image by image."""

    frames: np.ndarray
    """The number of each one's scene."""
    numbers: np.ndarray
    """Its place among that scene's nuclei."""
    tracks: np.ndarray
    positions: np.ndarray
    """(n, 3) in µm."""
    shapes: np.ndarray
    counts: np.ndarray
    sigmas: np.ndarray
    """(n, 3) the blur in µm."""
    is_whole: np.ndarray
    """Whether the image's border leaves it alone, or leaves too few that way."""
    stages: Stages

    @classmethod
    def of(cls, scenes: list[Scene], table: pd.DataFrame) -> "Nuclei":
        parts = []
        for frame, scene in enumerate(scenes):
            numbers = np.flatnonzero(scene.nuclei["row"] >= 0)
            own = scene.nuclei[numbers]
            room = np.minimum(own["centre"], np.subtract(scene.view.shape, 1) - own["centre"])
            whole = (room * scene.voxel_size)[:, 1:].min(axis=1) > scene.radii[numbers]
            whole |= whole.mean() < 0.3
            columns = own["shape"], own["counts"], scene.sigmas[numbers], whole
            parts.append((scene.sample.rows[own["row"]], 0 * numbers + frame, numbers, *columns))
        rows, frames, numbers, shapes, counts, sigmas, whole = map(
            np.concatenate, zip(*parts, strict=True)
        )
        tracks = pd.factorize(table["track_id"].to_numpy()[rows])[0]
        positions, stages = table[POSITION].to_numpy()[rows], Stages.of(table).take(rows)
        return cls(frames, numbers, tracks, positions, shapes, counts, sigmas, whole, stages)

    def nearest(self, among: np.ndarray) -> np.ndarray:
        """Return, for each nucleus, the place in the rows `among` of the best one to stand for it:
        itself in the nearest frame, or else a neighbour that is the same along its track.

        That is any of a few, or all nuclei around one would look the same.
        """
        in_time = np.c_[self.tracks * FAR_APART, self.frames]
        distances, itself = KDTree(in_time[among]).query(in_time)
        places = np.c_[self.frames * FAR_APART, self.positions]
        firsts = np.unique(self.tracks, return_index=True)[1]
        apart, near = KDTree(places[among]).query(places[firsts], np.arange(_LENDERS) + 1)
        choices = (apart < apart[:, :1] + FAR_APART / 2).sum(axis=1)  # in the nearest frame
        neighbours = near[np.arange(len(near)), np.random.default_rng(0).integers(choices)]
        return np.where(distances < FAR_APART, itself, neighbours[self.tracks])

    @property
    def headings(self) -> np.ndarray:
        """The angle of each major axis within a slice, from x towards y."""
        return np.arctan2(2 * self.shapes[:, 1, 2], self.shapes[:, 2, 2] - self.shapes[:, 1, 1]) / 2


def seam(scenes: list[Scene]) -> float:
    """Return the usual gap between the outlines of nuclei that nearly touch, in radii."""
    gaps = [np.zeros(1)]
    for scene in (scene for scene in scenes if len(scene.nuclei) > 1):
        places, inverse = scene.nuclei["centre"] * scene.voxel_size, -scene.nuclei["shape"]
        distances, near = (part[:, 1] for part in KDTree(places).query(places, 2))
        ways = exponential(np.array([inverse, inverse[near]])) @ (places[near] - places)[..., None]
        filled = (1 / (np.linalg.norm(ways, axis=(2, 3)) + 1e-9)).sum(axis=0)
        own = (1 - filled) * distances / scene.radius
        gaps.append(own[own < _NEARLY])
    return max(float(np.median(np.concatenate(gaps))), 0)


def centred(values: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Take from each row the mean of its image."""
    means = pd.DataFrame(values.reshape(len(values), -1)).groupby(frames).transform("mean")
    return values - means.to_numpy().reshape(values.shape)


def fit_curves(nuclei: Nuclei, used: np.ndarray, *, planar: bool) -> np.ndarray:
    """Return the curves of `Stages.effects` for each image, by ridge regression.

    Those of all images lean on the usual curves, and those around each time on them. Where nuclei
    divide together, only the images before and after tell what the stage does, so each image's own
    level is held near those of its neighbours. Depth has a term too, as relatives lie together.
    """
    images = int(nuclei.frames.max()) + 1
    stages, frames, shapes = nuclei.stages.take(used), nuclei.frames[used], nuclei.shapes[used]
    weights, count = stages.weights(), 2 * len(KNOTS)
    flat = stages.flattenings(planar=planar).reshape(2, len(frames), 9)
    flat_terms = np.hstack(list((flat[..., None] * weights[:, :, None]).reshape(2, -1, len(KNOTS))))
    depths = centred(nuclei.positions[used, :1], frames)
    terms = np.hstack([*weights, np.eye(images)[frames], depths / (depths.std() + 1e-9)])
    curve = _PRIOR_NUCLEI * np.eye(len(KNOTS)) + _steadiness(len(KNOTS))
    prior = linalg.block_diag(curve, curve, _steadiness(images), _PRIOR_NUCLEI)
    problems = (
        (terms, sizes(shapes), frames),
        (flat_terms, centred(shapes, frames).ravel(), frames.repeat(9)),
        (terms, np.log(nuclei.counts[used]), frames),
    )
    nearness = np.exp(-np.square(np.subtract.outer(*[np.arange(images)] * 2) / _SPAN) / 2)
    curves = np.array([usual_curves()] * images)
    passes: list[tuple[Any, np.ndarray]] = [(slice(None), np.ones(images)), *enumerate(nearness)]
    for trait, (design, values, sources) in enumerate(problems):
        used_prior = prior[: design.shape[1], : design.shape[1]]
        for frame, near in passes:
            start = curves[frame, ..., trait].reshape(-1, count)[0]
            weighted, misses = design.T * near[sources], values - design[:, :count] @ start
            change = np.linalg.solve(weighted @ design + used_prior, weighted @ misses)
            curves[frame, ..., trait] += change[:count].reshape(2, -1)
    if (grown := stages.kinds == INTERPHASE).any():
        for frame, near in enumerate(nearness):
            effects = (weights[:, grown] @ curves[frame]).sum(axis=0)
            curves[frame, 0, :, ::2] -= np.average(effects[:, ::2], 0, near[frames[grown]] + 1e-9)
    return curves


def _steadiness(count: int) -> np.ndarray:
    """Return the matrix of a penalty on the steps between so many successive values."""
    steps = np.diff(np.eye(count), axis=0)
    return _STEADINESS * steps.T @ steps


def fit_trends(traits: np.ndarray, frames: np.ndarray, positions: np.ndarray) -> Maps:
    """Return each image's plane through the (n, k) `traits`, and what neighbours share beyond.

    The second counts as far as it foretells a nucleus from the others: not at all in a culture of
    unrelated cells.
    """
    groups, extent = list(pd.Series(frames).groupby(frames).indices.values()), positions.max(axis=0)
    spacings = np.minimum([spacing_of(positions[rows]) for rows in groups], extent.max() + 1)
    step = np.maximum(0.7 * spacings.min(), extent / _MOST_NODES)
    shape = (extent / step).round().astype(int) + 1
    planes, shared = np.zeros((2, len(groups), *shape, traits.shape[1]), np.float32)
    places = np.moveaxis(np.indices(shape), 0, -1) * step
    misses, foretold = np.empty((2, *traits.shape))
    for frame, (rows, spacing) in enumerate(zip(groups, spacings, strict=True)):
        middle, mean = positions[rows].mean(axis=0), traits[rows].mean(axis=0)
        offsets = positions[rows] - middle
        normal = offsets.T @ offsets + _PRIOR_NUCLEI * (2 * spacing) ** 2 * np.eye(3)
        slopes = np.linalg.solve(normal, offsets.T @ (traits[rows] - mean))
        explained = np.square(offsets @ slopes).sum(axis=0) + 1e-12
        axes = np.count_nonzero(np.ptp(offsets, axis=0))
        by_chance = axes * (traits[rows] - offsets @ slopes).var(axis=0)
        slopes *= (1 - _BEYOND_CHANCE * by_chance / explained).clip(0)
        within = places.clip(positions[rows].min(axis=0), positions[rows].max(axis=0))
        planes[frame] = mean + (within - middle) @ slopes
        misses[rows] = traits[rows] - mean - offsets @ slopes
        nodes = tuple((positions[rows] / step).round().clip(0, shape - 1).astype(int).T)
        sums, sigma = np.zeros((*shape, traits.shape[1] + 1)), spacing / step
        counted = np.column_stack([misses[rows], np.ones(len(rows))])
        np.add.at(sums, nodes, counted)
        sums = ndimage.gaussian_filter(sums, (*sigma, 0), mode="constant", truncate=3)
        sums *= np.prod(np.sqrt(2 * np.pi) * sigma)  # a nucleus counts as one at its own place
        shared[frame] = sums[..., :-1] / (sums[..., -1:] + _PRIOR_NUCLEI)
        others = sums[nodes] - counted
        foretold[rows] = others[:, :-1] / (others[:, -1:] + _PRIOR_NUCLEI)
    trust = (misses * foretold).sum(axis=0) / (np.square(foretold).sum(axis=0) + 1e-9)
    return Maps(planes + trust.clip(0, 1.5).astype(np.float32) * shared, np.zeros(3), step)
