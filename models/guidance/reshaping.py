"""Flatten and resize tracks, so that they can carry the nuclei of another experiment."""

from dataclasses import replace

import numpy as np

from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.spacing import neighbour_distances
from embryosim.models.rules.contacts import separate
from embryosim.models.settings import EmbryoSettings
from embryosim.models.tracks.tracks import Tracks

CLOSE_ENOUGH = (0.7, 1.15)  # factors for which the tracks keep their own coordinates
CROWDED = 0.8  # proportion of the wanted distance that the most crowded frames still have
PRESSED = 0.85  # of their summed radii, that nuclei in one layer keep between their centres
KEPT_SHIFT = 0.9  # from one frame to the next


def reshaped(tracks: Tracks, settings: EmbryoSettings) -> Tracks:
    """Apply `flatten` and `neighbour_distance`, and note what they did."""
    if not (settings.flatten and len(tracks) and np.ptp(tracks.positions[:, 0])):
        return _resized(tracks, settings.neighbour_distance)
    thinnest = int(tracks.positions.std(axis=0).argmin())
    positions = np.pad(np.delete(tracks.positions, thinnest, axis=1), ((0, 0), (1, 0)))
    note = f"The tracks were flattened along {'zyx'[thinnest]}; see `flatten`."
    tracks = replace(tracks, positions=positions, notes=(*tracks.notes, note))
    tracks = _resized(tracks, settings.neighbour_distance)
    if settings.allow_overlap or not settings.radius:
        return tracks
    return _side_by_side(tracks, settings.radius)


def _side_by_side(tracks: Tracks, radius: float) -> Tracks:
    """Push apart the nuclei that lay above each other. Each keeps most of its shift over time."""
    shifts, order = np.zeros((len(tracks) + 1, 3)), np.argsort(tracks.t, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(tracks.t[order])) + 1):
        places = tracks.positions[rows] + KEPT_SHIFT * shifts[tracks.predecessors[rows]]
        separate(places, np.full(len(rows), PRESSED * radius))
        shifts[rows] = places - tracks.positions[rows]
    return replace(tracks, positions=tracks.positions + shifts[:-1])


def _resized(tracks: Tracks, wanted: float | None) -> Tracks:
    factor = enlargement(tracks, wanted) if wanted else 1
    if CLOSE_ENOUGH[0] <= factor <= CLOSE_ENOUGH[1]:
        return tracks
    attributes = tracks.attributes
    if "radius" in attributes:
        attributes = attributes.assign(radius=attributes["radius"] * factor)
    note = f"The tracks' coordinates were multiplied by {factor:g}; see `neighbour_distance`."
    return replace(
        tracks,
        positions=tracks.positions * factor,
        attributes=attributes,
        notes=(*tracks.notes, note),
    )


def enlargement(tracks: Tracks, wanted: float) -> float:
    """Return the factor to a `wanted` distance, on frames drawn in proportion to their nuclei."""
    times = np.sort(tracks.t)[evenly(len(tracks), 15)]
    frames = (neighbour_distances(tracks.positions[tracks.t == t]) for t in times)
    distances = [np.median(frame[frame > 0]) for frame in frames if frame.any()]
    if not distances:
        return 1.0
    factor = wanted * max(1 / np.median(distances), CROWDED / np.quantile(distances, 0.1))
    return float(f"{factor:.3g}")
