"""Random stills for the shipped networks: nuclei of every look, packing and blur, without noise."""

from typing import Any, Final

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial import KDTree

from embryosim.agents.support.region import Region
from embryosim.agents.table import POSITION, ROTATION, VIDEO_COUNT
from embryosim.experiments.config.settings import Config
from embryosim.experiments.training.fields import log_uniform
from embryosim.experiments.training.patches import Patch
from embryosim.renderers.renderer import Renderer
from embryosim.segmentation.learned.inputs import RADIUS

SHAPES: Final = {2: (1, 128, 128), 3: (32, 56, 56)}
_MICRONS = 4.0
"""The typical radius. Only its ratio to the voxels and to the blur matters."""
_PHOTONS = 1000.0
_CYCLE = 100
_KINDS: Final = {
    "mixed": (0.08, 0.7),
    "cultured": (0.25, 0.7),
    "even": (0.05, 0.25),
    "columnar": (0.05, 0.25),
}
"""The kinds of 2D scene, each with its range of the spread of brightness."""
_EVEN_LOOKS: Final = {"elongation": 1.05, "lobed": 0, "dim": 0, "rimmed": 0}
"""A syncytium or an epithelium, whose nuclei are all alike and evenly spaced."""


def random_scene(ndim: int, rng: np.random.Generator) -> Patch:
    """Return the light that reaches the camera, about 1 in a typical nucleus, and the labels.

    Most scenes have the network's own scale. The others teach it to tell a wrong scale.
    """
    scale = rng.lognormal(0, 0.22)
    if rng.random() < 0.12:
        scale = log_uniform(rng, 0.27, 4) if ndim == 2 else log_uniform(rng, 0.45, 2)
    slices = rng.lognormal(np.log(RADIUS[3][0] * (scale if ndim == 3 else 1)), 0.12)
    slices = log_uniform(rng, 0.9, 3) if rng.random() < (0.15 if ndim == 3 else 0.5) else slices
    is_planar = ndim == 2 and rng.random() < 0.92
    kind = rng.choice(list(_KINDS), p=[0.4, 0.34, 0.17, 0.09]) if is_planar else "mixed"
    # Oblong pixels, turned afterwards, give nuclei that lie side by side as in an epithelium.
    stretch = rng.uniform(1.15, 1.75) if rng.random() < 0.2 / ndim else 1
    stretch = rng.uniform(1.3, 2) if kind == "columnar" else stretch
    voxel_size = _MICRONS / (RADIUS[ndim][2] * scale * np.array([1, stretch, 1 / stretch]))
    voxel_size[0] = _MICRONS / slices
    shape = (SHAPES[ndim] * np.array([1, 1.5, 1.5]) ** (stretch > 1)).astype(int)
    extent = shape * voxel_size / _MICRONS
    extent[0] = 0 if is_planar else max(extent[0], 3)
    looks = _looks(rng, is_planar=is_planar, is_stretched=stretch > 1) | _optics(rng, ndim)
    looks |= _smooth_looks(rng) if kind in ("cultured", "columnar") else {}
    looks |= _EVEN_LOOKS if kind in ("even", "columnar") else {}
    config = Config(voxel_size=voxel_size.tolist(), shape=shape.tolist(), photons=_PHOTONS, **looks)
    positions, radii = (
        _row(extent, rng) if kind == "columnar" else _packing(extent, rng, is_even=kind == "even")
    )
    nuclei = _nuclei(positions, radii, log_uniform(rng, *_KINDS[kind]), rng)
    frame = Renderer(nuclei, config, seed=int(rng.integers(2**31))).frame(0, 0)
    light, labels = frame.light(), frame.render(image=False, labels=True).labels
    if stretch > 1:
        angle, middle = rng.uniform(0, 90), Region.of(SHAPES[ndim], (shape - SHAPES[ndim]) // 2)
        light, labels = (
            ndimage.rotate(part, angle, (1, 2), reshape=False, order=order)[middle.slices()]
            for part, order in ((light, 1), (labels, 0))
        )
    level = np.median(light[labels > 0]) if labels.any() else _PHOTONS
    return Patch((light / level).astype(np.float16), labels.astype(np.uint16))


def _nuclei(
    positions: np.ndarray, radii: np.ndarray, brightness_spread: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Return a table of one frame, from positions and radii in typical radii."""
    count = len(radii)
    is_mitotic = rng.random(count) < rng.choice([0, 0.04, 0.15, 1], p=[0.3, 0.5, 0.12, 0.08])
    stages = rng.choice([1, 2, 3, 97, 97, 98, 99, 100], count if rng.random() < 0.5 else 1)
    brightness = rng.lognormal(0, brightness_spread, count).clip(0.15, 6)
    rotations = rng.normal(size=(count, 3)) * 2
    if rng.random() < 0.2:
        rotations = rotations[0] + 0.1 * rotations
    return pd.DataFrame(
        {
            "track_id": np.arange(count) + 1,
            "t": 0,
            **dict(zip(POSITION, _MICRONS * positions.T, strict=True)),
            "parent_track_id": 0,
            "radius": _MICRONS * radii,
            "cycle_length": _CYCLE,
            "cycle_state": np.where(is_mitotic, stages, rng.integers(15, 85, count)),
            "video_id": rng.integers(VIDEO_COUNT, size=count) + 1,
            **dict(zip(ROTATION, rotations.T, strict=True)),
            "brightness": brightness * np.where(is_mitotic, log_uniform(rng, 0.6, 3), 1),
        }
    )


def _packing(
    extent: np.ndarray, rng: np.random.Generator, *, is_even: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the field evenly, then thin it out into clumps, layers or scattered nuclei.

    `extent` is the field's size in radii, with no depth in 2D.
    """
    spatial = extent > 0
    ndim, box = spatial.sum(), (extent + 2) * spatial
    is_packed = rng.random() < (0.72 if ndim == 2 else 0.55)
    separation = rng.uniform(0.8, 1.2) if is_packed else log_uniform(rng, 1.2, 2.8)
    separation += 0.12 * is_even
    count = int(box[spatial].prod() / separation**ndim * (0.26 if ndim == 2 else 0.14)) + 2
    radii = rng.lognormal(0, log_uniform(rng, 0.05, 0.12 if is_even else 0.3), count).clip(0.5, 1.9)
    radii[rng.random(count) < rng.choice([0, 0.1 * (not is_even)])] *= rng.uniform(0.25, 0.6)
    radii /= np.mean(radii**ndim) ** (1 / ndim)
    positions = rng.random((count, 3)) * box
    for _ in range(rng.integers(8, 25)):
        reach = 2 * separation * np.quantile(radii, 0.9)
        first, second = KDTree(positions).query_pairs(reach, output_type="ndarray").T
        offsets = positions[first] - positions[second]
        distance = np.linalg.norm(offsets, axis=1) + 1e-9
        overlap = np.maximum(separation * (radii[first] + radii[second]) - distance, 0)
        for axis, pushes in enumerate(offsets.T * overlap / distance / 2):
            positions[:, axis] += np.bincount(first, pushes, count)
            positions[:, axis] -= np.bincount(second, pushes, count)
        positions = positions.clip(0, box)
    if is_even:
        return positions, radii
    waves = rng.normal(size=(3, 6)) / log_uniform(rng, 1.5, 8)
    field = np.sin(positions @ waves + rng.uniform(0, 7, 6)).sum(axis=1)
    field = np.abs(field) if rng.random() < 0.3 else field
    kept = field <= np.quantile(field, min(rng.uniform(0.1, 1.5), 1))
    kept &= rng.random(count) < min(rng.uniform(0.1, 2), 1)
    kept[rng.integers(count)] = True
    return positions[kept], radii[kept]


def _row(extent: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return nuclei side by side along x, as in a section through an epithelium."""
    radii = rng.lognormal(0, rng.uniform(0.04, 0.2), int(extent[2]) + 2)
    x = np.cumsum(radii + np.roll(radii, 1)) * rng.uniform(0.65, 1.1)
    y = rng.normal(0, rng.uniform(0.03, 0.3), len(x)) + rng.normal(0, 0.04) * x
    is_seen = x < extent[2] + 2
    return np.column_stack([0 * x, y, x])[is_seen], radii[is_seen]


def _looks(rng: np.random.Generator, *, is_planar: bool, is_stretched: bool) -> dict[str, Any]:
    def sometimes(chance: float, low: float, high: float) -> float:
        return min(rng.uniform(low, high), 1) * (rng.random() < chance)

    return {
        "texture": 2.2 * rng.random() ** 2,
        "speckled": sometimes(0.25, 0.1, 2),
        "rimmed": sometimes(0.18, 0.1, 1.2),
        "lobed": sometimes(0.4, 0.05, 0.5),
        "dim": sometimes(0.2, 0, 0.2),
        "loose_chromosomes": sometimes(0.6, 0.3, 2),
        "elongation": 1 + (0.7 if is_planar else 0.5) * rng.random() ** 2 * (not is_stretched),
        "flatten_contacts": bool(rng.random() < (0.8 if is_planar else 0.95)),
        "contact_gap": 0.25 * rng.random() ** 3,
        "tissue_aspect": rng.lognormal(0, 0.2),
        "cytoplasm": (cytoplasm := sometimes(0.35, 0.03, 0.75)),
        "yolk_glow": cytoplasm * rng.random(),
        "granules": sometimes(0.6, 0.1, 1),
        "granule_size": rng.uniform(0.3, 1.6),
        "debris": int(rng.integers(20) * (rng.random() < 0.08)),
    }


def _smooth_looks(rng: np.random.Generator) -> dict[str, Any]:
    """Smooth and slightly blurred nuclei that touch without a seam."""
    return dict.fromkeys(("speckled", "rimmed", "cytoplasm", "yolk_glow", "contact_gap"), 0) | {
        "texture": 0.7 * rng.random() ** 2,
        "flatten_contacts": bool(rng.random() < 0.65),
        "psf_sigma": (_MICRONS * rng.uniform(0.04, 0.2),) * 3,
    }


def _optics(rng: np.random.Generator, ndim: int) -> dict[str, Any]:
    """A short PSF. Long ones are drawn anew for each patch."""
    lateral, axial = log_uniform(rng, 0.02, 0.2), log_uniform(rng, 0.08, 0.55)
    return {
        "microscope": "confocal",
        "psf_sigma": [_MICRONS * sigma for sigma in (max(axial, lateral), lateral, lateral)],
        "attenuation_length": _MICRONS * log_uniform(rng, 8, 200),
        "scatter_blur": _MICRONS * rng.uniform(0, 0.1 * ndim),
        "haze": rng.random(),
        "yolk": rng.random(),
        "deep_haze": rng.uniform(0, 0.2),
    }
