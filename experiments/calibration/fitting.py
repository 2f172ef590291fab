"""The one fit: every nucleus, the blur, the halo and the background, against every voxel.

Each round paints the scenes as the renderer does, and takes one damped Gauss–Newton step.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import least_squares

from embryosim.agents.support.threads import each_in_threads
from embryosim.experiments.calibration.derivatives import CENTRE, SHARED, STRAIN, STRAINS, products
from embryosim.experiments.calibration.samples import Survey
from embryosim.experiments.calibration.scene import Halo, Painting, Scene
from embryosim.experiments.calibration.starts import first_nuclei, strays, trimmed
from embryosim.renderers.appearance.diffuse import Bins
from embryosim.renderers.scene.views import View

_ROUNDS, _HALO_ROUNDS, _STRAY_ROUND = 11, (3, 6, 8), 4
_DAMPING, _LONGEST_STEP = 0.7, 0.3
_CENTRE_SPREAD, _SHAPE_SPREAD = 0.3, 0.2
_SHARED_SPREAD = np.array([0.15, 0.3, 0.15, 0.3, 0.3, 1e-6])
"""Priors: of a centre about the given one, in radii; of a shape about the image's usual one; and
of what an image's nuclei share, and its rise, about those of all images."""
_HALO_RANGE = ((0.8, 0.1), (4, 2))
"""The least and the greatest σ along z and across it, in radii."""
_DOME = 4
_MOSTLY, _BEYOND = 0.75, 1.5
_NODE_STEPS, _VOXELS_A_NODE = (0.35, 0.7), 25
"""The finest and coarsest lattice, in radii. Between them, its cost decides."""


def fit_scenes(survey: Survey, progress: Callable[[float], None]) -> list[Scene]:
    """Return a fitted scene for each of the survey's samples."""
    recording, size = survey.recording, np.array(survey.recording.voxel_size)
    samples = survey.samples
    if recording.shape[0] == 1 and not recording.labelled:
        samples = [replace(sample, labels=trimmed(sample)) for sample in samples]
    firsts = [first_nuclei(sample, size) for sample in samples]
    radius = np.exp(np.median(np.concatenate(firsts)["shape"][:, 2, 2]))
    listed = np.concatenate([nuclei[nuclei["row"] >= 0] for nuclei in firsts])
    if np.mean(listed["counts"] > 0) < _MOSTLY:
        raise ValueError(f"The nuclei are no brighter than their surroundings{survey.advice}")
    shared = np.zeros((3, 2))
    shared[:2, 0] = np.log(np.maximum([0.3 * radius, 0.15 * radius], size[:2] / 2))
    scenes = []
    for sample, nuclei in zip(samples, firsts, strict=True):
        shape = sample.image.shape
        view = View(0, recording.voxel_size, shape, tuple((shape * size - size) / 2), shape[0] == 1)
        outlined = recording.labelled or view.planar
        labels, nuclei["label"] = sample.labels if outlined else None, nuclei["label"] * outlined
        nuclei["counts"] = nuclei["counts"].clip(0.3 * np.median(np.abs(nuclei["counts"])) + 0.1)
        sides = size[int(view.planar) :]
        step = (_VOXELS_A_NODE * sides.prod()) ** (1 / len(sides))
        bins = Bins.of(view, np.clip(step / radius, *_NODE_STEPS) * radius)
        scenes.append(Scene(sample, bins, nuclei, shared.copy(), labels, survey.ceiling))
    for number in range(_ROUNDS):
        usual = np.average([scene.shared for scene in scenes], 0, [len(s.nuclei) for s in scenes])
        each_in_threads(partial(_improve, number, usual), scenes)
        if number in _HALO_ROUNDS:
            halo = _fit_halo(sorted(scenes, key=lambda scene: len(scene.nuclei))[-3:])
            for scene in scenes:
                scene.halo = halo
        progress((number + 1) / _ROUNDS)
    _refuse_saturation(scenes)
    return scenes


def _refuse_saturation(scenes: list[Scene]) -> None:
    """A nucleus's brightness can be told from its rim only while the ceiling is not far below."""
    room = [scene.ceiling - np.median(scene.background) for scene in scenes]
    beyond = [scene.nuclei["counts"] > _BEYOND * up for scene, up in zip(scenes, room, strict=True)]
    if (fraction := np.concatenate(beyond).mean()) > 1 - _MOSTLY:
        raise ValueError(
            f"{fraction:.0%} of the nuclei are saturated all over, at {scenes[0].ceiling:g}, which "
            "hides their brightness and the noise: calibrate on images with less exposure"
        )


def _improve(number: int, usual_shared: np.ndarray, scene: Scene) -> None:
    painting = scene.paint()
    found = strays(scene, painting) if number == _STRAY_ROUND else scene.nuclei[:0]
    _step(scene, _normal_equations(scene, painting), usual_shared)
    scene.nuclei = np.concatenate([scene.nuclei, found])


def _normal_equations(scene: Scene, painting: Painting) -> np.ndarray:
    """Return each nucleus's products of its terms and its misses, over the misses' variance."""
    centres, counts = scene.nuclei["centre"].copy(), scene.nuclei["counts"].tolist()
    image = scene.voxel_size, painting.light, painting.misses
    each = zip(painting.patches, centres, np.ascontiguousarray(scene.sigmas), counts, strict=True)
    return np.array([products(p.light, p.dome, p.region.start, *own, *image) for p, *own in each])


def _step(scene: Scene, sums: np.ndarray, usual_shared: np.ndarray) -> None:
    """Solve for what all nuclei share, with their own terms eliminated, then for those."""
    nuclei, own, radii = scene.nuclei, slice(SHARED.start), scene.radii[:, None]
    free, strains = nuclei["label"] == 0, nuclei["shape"][:, *STRAINS]
    usual = np.median(strains, axis=0) * [1, 1, 1, 0, 0, 0]
    usual[0] = usual[:3].mean()  # a long nucleus and a long blur look alike
    pull, spread = np.zeros((len(nuclei), own.stop)), np.ones((len(nuclei), own.stop))
    pull[:, CENTRE] = (nuclei["given"] - nuclei["centre"]) * scene.voxel_size
    pull[:, STRAIN] = usual - strains
    spread[:, CENTRE], spread[:, STRAIN] = _CENTRE_SPREAD * radii, _SHAPE_SPREAD
    pull[~free], spread[~free, 1:] = 0, 1e-6  # a mask stays as it was drawn
    hessians = sums[:, own, own] + np.eye(own.stop) / spread[:, None] ** 2
    sides = sums[:, own, SHARED.start :].copy()
    sides[..., -1] += pull / spread**2
    solved = np.linalg.solve(hessians, sides)
    reduced = sums[:, SHARED, SHARED.start :] - sums[:, SHARED, own] @ solved
    depths, prior = scene.depths * (nuclei["row"][:, None] >= 0), _SHARED_SPREAD**-2
    hessian = np.einsum("nab,ni,nj->aibj", reduced[..., :3], depths, depths).reshape(6, 6)
    gradient = (reduced[..., 3].T @ depths).ravel() + prior * (usual_shared - scene.shared).ravel()
    hessian += np.diag(prior)
    change, room = np.linalg.solve(hessian, gradient), -1 / scene.rim - scene.shared[2, 0]
    if change[_DOME] > room:  # the rim would be darker than nothing
        response = np.linalg.inv(hessian)[_DOME]
        change += response / response[_DOME] * (room - change[_DOME])
    change = change.reshape(3, 2).clip(-_LONGEST_STEP, _LONGEST_STEP)
    steps = solved[..., 3] - np.einsum("nia,na->ni", solved[..., :3], scene.depths @ change.T)
    steps[:, CENTRE] /= radii
    longest = np.abs(steps).max(axis=1, keepdims=True)
    steps *= np.minimum(_DAMPING, _LONGEST_STEP / (longest + 1e-12))

    scene.shared += _DAMPING * change
    least = np.log(0.3 * scene.voxel_size[:2])
    scene.shared[:2, 0] = scene.shared[:2, 0].clip(max=np.log(2 * scene.radius)).clip(least)
    nuclei["counts"] = np.maximum(nuclei["counts"] * np.exp(steps[:, 0]), scene.counts / 30)
    moved = nuclei["centre"] + steps[:, CENTRE] * radii / scene.voxel_size
    nuclei["centre"] = moved.clip(0, np.subtract(scene.view.shape, 1))
    strains += steps[:, STRAIN]
    if scene.view.planar:
        strains[:, 0] = strains[:, 1:3].mean(axis=1)
    nuclei["shape"][:, *STRAINS] = nuclei["shape"][:, *STRAINS[::-1]] = strains


def _fit_halo(scenes: list[Scene]) -> Halo:
    """Find the wide Gaussian that best explains the rough part of the light between nuclei."""
    radius, last = np.mean([scene.radius for scene in scenes]), scenes[0].halo

    def rough(maps: Iterable[np.ndarray]) -> np.ndarray:
        parts = [
            (values - scene.smoothed(values)) * np.sqrt(scene.weights) / scene.counts
            for scene, values in zip(scenes, maps, strict=True)
        ]
        return np.concatenate(parts, axis=None, dtype=float)

    glow = rough(scene.tissue() for scene in scenes)

    def apart_from_glow(maps: Iterable[np.ndarray]) -> np.ndarray:
        values = rough(maps)
        return values - glow * (glow @ values) / (glow @ glow + 1e-12)

    def fitted(radii: np.ndarray) -> tuple[Halo, np.ndarray]:
        sigma = radius * radii[[0, 1, 1]]
        spread = apart_from_glow(scene.spread(sigma) for scene in scenes)
        ratio = float(np.clip(spread @ seen / (spread @ spread + 1e-12), 0, 1))
        return Halo(ratio, sigma), (seen - ratio * spread) / (np.linalg.norm(seen) + 1e-12)

    seen = apart_from_glow(scene.between for scene in scenes)
    start = np.clip(last.sigma[:2] / radius if last.ratio else (2, 0.7), *_HALO_RANGE)
    options = {"bounds": _HALO_RANGE, "diff_step": 0.05, "max_nfev": 3}
    halo, left = fitted(least_squares(lambda radii: fitted(radii)[1], start, **options).x)
    return halo if left @ left < 0.99 else Halo()
