"""Fit ellipsoids to a sample of an image's blobs, at every size."""

from dataclasses import replace
from typing import Final

import numpy as np

from embryosim.agents.support.filters import peaks
from embryosim.segmentation.ellipsoids.blobs import blob_floor, blob_response
from embryosim.segmentation.ellipsoids.evidence import INSIDE, OUTSIDE, weigh
from embryosim.segmentation.ellipsoids.fitting import fit_ellipsoids
from embryosim.segmentation.ellipsoids.rays import quantiles, values_around
from embryosim.segmentation.geometry import directions, shared_volumes
from embryosim.segmentation.scheduler import Rows, joined, select
from embryosim.segmentation.volume import Volume

PROBES = 150
"""Blobs fitted at each size, however large the image."""
CELLS: Final = {2: 3.0, 3: 1.5}
"""Blobs are looked for on a grid with at least this many cells in a radius."""
CONVINCING = 0.4
"""The confidence from which a fit counts."""
CLEAR = 12
"""Standard errors by which its contrast must stand out of the noise."""
SHARP = 0.6
"""The share of its contrast that a fit as large as the image must have close to its rim."""
SYMMETRIC = 0.4
"""Dark blobs with this share of the bright ones' support show that both are noise."""


def probe(image: Volume, noise: float) -> Rows:
    """Return convincing fits, each with its `contrast` and the `support` that it gives its size."""
    found: list[Rows] = []
    grid, side = image, image.pixel
    width = image.extent[1:].min()
    while not found or 6 * side <= width:
        grid = grid.binned(side)
        found.append(_probe_octave(image, grid, side, noise))
        side *= 2
    rows = joined(found)
    rows = select(
        rows, (rows["radius"] < max(width / 8, 20 * image.pixel)) | _is_sharp(image, rows)
    )
    smaller, larger, share = shared_volumes(rows["center"], rows["axes"], image.ndim)
    same = share * (rows["radius"][smaller] / rows["radius"][larger]) ** image.ndim > 0.6
    copies = np.concatenate([smaller[same], larger[same]])
    rows["support"] /= 1 + np.bincount(copies, minlength=len(rows["support"]))
    return rows


def is_noise(image: Volume, radius: float, noise: float) -> bool:
    """Tell whether dark blobs of this size are about as convincing as bright ones."""
    side = max(radius / 3, image.pixel)
    grid = image.binned(side)
    signs = (replace(grid, values=values) for values in (grid.values, -grid.values))
    fits = (_probe_octave(image, signed, side, noise) for signed in signs)
    bright, dark = (float(rows["support"] @ rows["contrast"]) for rows in fits)
    return dark > SYMMETRIC * bright > 0


def _probe_octave(image: Volume, grid: Volume, side: float, noise: float) -> Rows:
    rng, centers, radii, counts = np.random.default_rng(0), [], [], []
    for radius in (3 * side, 4.5 * side):
        cells = grid.binned(radius / CELLS[image.ndim])
        response = blob_response(cells, radius)
        sites = peaks(response, blob_floor(image, radius, noise))
        strength = response.ravel()[sites].astype(float)
        chance = np.minimum(PROBES * strength / strength.sum(), 1)
        drawn = rng.random(len(sites)) < chance
        centers.append(cells.positions(sites[drawn]))
        radii.append(np.full(drawn.sum(), radius))
        counts.append(1 / chance[drawn])
    smooth, balls = grid.smoothed(0.8 * side), np.concatenate(radii)[:, None, None] * np.eye(3)
    rows = weigh(smooth, fit_ellipsoids(smooth, np.concatenate(centers), balls))
    rows["contrast"] = rows["inside"] - rows["outside"]
    rows["support"] = np.concatenate(counts) * rows["seen"] * (rows["confidence"] - CONVINCING) ** 2
    clear = rows["contrast"] * np.sqrt(rows["volume"] / image.voxel_volume) > CLEAR * noise
    resolved = (rows["radius"] > 2 * side) & (rows["radius"] < 9 * side)
    return select(rows, clear & resolved & (rows["confidence"] > CONVINCING))


def _is_sharp(image: Volume, rows: Rows) -> np.ndarray:
    """Tell one large nucleus from uneven lighting, which falls off all the way."""
    inner, before, after, outer = (
        values_around(image, rows["center"], rows["axes"], reach * directions(2, 64))
        for reach in (INSIDE, 0.85, 1.15, OUTSIDE)
    )
    return quantiles(before - after, 0.5) > SHARP * quantiles(inner - outer, 0.5)
