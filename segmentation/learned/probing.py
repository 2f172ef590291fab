"""Look for nuclei of every size in a few tiles of an image, to learn which size it has."""

from dataclasses import replace

import numpy as np

from embryosim.agents.support.filters import bin_means, peaks
from embryosim.agents.support.region import Region
from embryosim.segmentation.geometry import (
    MAX_OVERLAP,
    directions,
    inside_and_outside,
    shared_volumes,
    values_around,
)
from embryosim.segmentation.learned.answers import Answers
from embryosim.segmentation.learned.inputs import RADIUS
from embryosim.segmentation.learned.network import Network, load_network
from embryosim.segmentation.scheduler import Rows, draw, joined, select
from embryosim.segmentation.volume import Volume

TILE, TILES = 96, 4
"""The side of a tile in the network's pixels, and the tiles that are drawn at each size."""
CONVINCING = 0.35
"""The confidence from which a nucleus counts."""
CUT = 0.1
"""The weight of a nucleus that a tile's border cuts, whose size is therefore unknown."""
CLEAR = 15
"""The standard errors by which a nucleus's contrast must stand out of the noise."""
HUGE, SHARP = 1 / 8, 0.5
"""What is wider than this fraction of the image, in radius, could be the whole specimen or uneven
lighting. It counts like a cut nucleus, and only with that fraction of its contrast at its rim."""


def probe(image: Volume, noise: float) -> Rows:
    """Return convincing nuclei from the image's planes, at sizes that are octaves apart.

    Each has a `contrast`, and the `support` that it gives its size.
    """
    network, found = load_network(2), list[Rows]()
    level, pixel = image, image.spacing[1:].min() / 2
    while not found or 1.5 * RADIUS[2][2] * pixel <= image.extent[1:].min():
        level, radius = level.binned(pixel), RADIUS[2][2] * pixel
        for tile, weight in _tiles(level, pixel):
            rows = sure_nuclei(network, replace(level.part(tile), ndim=2), np.full(3, radius))
            octaves = np.log2(rows["radius"] / radius)
            octaves = octaves.clip(0) if level is image and pixel < image.pixel else octaves
            rows["support"] *= weight * _plausibility(image, level, rows, noise)
            if image.ndim == 3:  # so that a nucleus counts once, however many planes cut it
                rows["support"] *= np.minimum(level.spacing[0] / (2 * rows["radius"]), 1)
            rows["support"] *= np.maximum(1 - np.abs(octaves), 0)
            found.append(rows)
        pixel *= 2
    return joined(found)


def sure_nuclei(network: Network, image: Volume, radii: np.ndarray) -> Rows:
    """Return the convincing nuclei of a small image, with their `contrast` and `support`."""
    low, high = np.quantile(image.values, [0.01, 0.999])
    answers = Answers(network, image, radii, high - low)
    rows = answers.candidates(peaks(answers.quality.values, CONVINCING))
    rows = select(rows, rows["confidence"] > CONVINCING)
    if len(rows["radius"]) > 1:  # several peaks may describe one nucleus
        *pairs, overlaps = shared_volumes(rows["center"], rows["axes"], image.ndim)
        first, second = (side[overlaps > MAX_OVERLAP] for side in pairs)
        beaten = np.where(rows["confidence"][first] < rows["confidence"][second], first, second)
        rows = select(rows, np.delete(np.arange(len(rows["radius"])), beaten))
    inside, outside = inside_and_outside(image, rows["center"], rows["axes"])
    from_middle = np.abs(rows["center"] - image.origin - (image.extent - image.spacing) / 2)
    beyond = from_middle + np.linalg.norm(rows["axes"], axis=2) > image.extent / 2
    support = np.where(beyond[:, image.spatial].any(axis=1), CUT, 1)
    support *= (rows["confidence"] - CONVINCING) ** 2 * (inside > outside)
    return rows | {"contrast": np.maximum(inside - outside, 0), "support": support}


def _plausibility(image: Volume, level: Volume, rows: Rows, noise: float) -> np.ndarray:
    """Return the weight of each nucleus, which is 0 for what noise or shading would explain."""
    planes = level.spacing[0] / image.spacing[0] if image.ndim == 3 else 1
    # The rim does not count: two photons side by side would pass for a nucleus.
    core = np.maximum(rows["radius"] - image.spacing[1:].min(), rows["radius"] / 3)
    voxels = planes * np.pi * core**2 / image.spacing[1:].prod()
    weights = 1.0 * (rows["contrast"] * np.sqrt(voxels) > CLEAR * noise)
    if (huge := rows["radius"] > max(HUGE * image.extent[1:].min(), 20 * image.pixel)).any():
        ring = directions(2, 32)
        before, after = (
            values_around(level, rows["center"][huge], rows["axes"][huge], reach * ring)
            for reach in (0.9, 1.1)
        )
        weights[huge] *= CUT * (np.median(before - after, axis=1) > SHARP * rows["contrast"][huge])
    return weights


def _tiles(level: Volume, pixel: float) -> list[tuple[Region, float]]:
    """Draw tiles by how much structure they hold. Return each with the number it stands for."""
    shape = np.array(level.values.shape)
    sides = np.maximum(np.rint(np.array([0, TILE, TILE]) * pixel / level.spacing), 1).astype(int)
    sides = np.minimum(sides, shape)
    bins = np.maximum(sides // 12, 1)
    means = bin_means(level.values, bins)
    means -= means.mean()
    counts = np.maximum(sides // bins, 1)
    spread = bin_means(means**2, counts) - bin_means(means, counts) ** 2
    structure = np.sqrt(np.maximum(spread, 1e-30), dtype=float).ravel()
    richest = structure.argmax()
    weights = {int(richest): 1.0}
    structure[richest] = 0
    if len(structure) > 1:
        chances = np.minimum((TILES - 1) * structure / structure.sum(), 1)
        drawn = draw(structure, TILES - 1, np.random.default_rng(0))
        weights |= {index: 1 / chances[index] for index in drawn}
    starts = np.column_stack(np.unravel_index(list(weights), spread.shape)) * counts * bins
    tiles = (Region.of(sides, start) for start in np.minimum(starts, shape - sides))
    return list(zip(tiles, weights.values(), strict=True))
