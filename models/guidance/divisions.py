"""Where real daughters appear: their separation, their asymmetry and the axis between them."""

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.reference import ReferenceTracks
from embryosim.models.rules.neighbours import lengths
from embryosim.models.rules.orientation import directions, rotated, turns_between

NEAREST = 3  # real divisions among which a nucleus draws
FRAMES_PER_SPACING = 4  # how far in time is as far as one spacing
SURFACE_NEIGHBOURS = 12
FEWEST = 5  # real divisions that are needed to learn from
MAX_POINTS = 1_500_000  # in the frames whose divisions are measured
LEAP = 3  # spacings from the mother, beyond which a daughter is a tracker's mistake

# The means of three ascidians and two worms, for tracks without divisions. Lengths are in spacings.
SEPARATION, SEPARATION_SPREAD, ASYMMETRY = 1.08, 0.24, 0.1
TILT = 0.45  # of the axis's part along the surface's normal, against its parts in the surface


def typical_offsets(normals: np.ndarray, flat: int | None, rng: np.random.Generator) -> np.ndarray:
    """Return (n, 2, 3) offsets of daughters from their mother, in spacings, for (n, 3) normals."""
    axes = directions(len(normals), flat, rng)
    axes -= (1 - TILT) * (axes * normals).sum(axis=1, keepdims=True) * normals
    axes /= lengths(axes)[:, None]
    half = rng.normal(SEPARATION, SEPARATION_SPREAD, (len(axes), 1)).clip(0.4, 2) / 2
    middle = rng.normal(0, ASYMMETRY, (len(axes), 1))
    return np.stack([(middle + half) * axes, (middle - half) * axes], axis=1)


def surface_normals(points: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Return the (n, 3) directions in which each (n, k) group of `near` points is thinnest."""
    groups = points[near] - points[near].mean(axis=1, keepdims=True)
    return np.linalg.eigh(np.einsum("nki,nkj->nij", groups, groups))[1][:, :, 0]


class RealDivisions:
    """The real divisions, as offsets of both daughters from where the flow took their mother."""

    def __init__(self, reference: ReferenceTracks, spacing: np.ndarray) -> None:
        self._flat = reference.flat_axis
        self._pace = float(np.average(spacing, weights=reference.counts)) / FRAMES_PER_SPACING
        frames = np.unique(reference.frames[reference.successors == 2])
        affordable = len(frames) * MAX_POINTS // max(reference.counts[frames].sum(), 1)
        measured = [np.empty((0, 13))]
        for index in frames[evenly(len(frames), max(affordable, 8))]:
            measured.append(self._measure(reference, index, spacing[index + 1]))
        places, self._normals, offsets = np.split(np.concatenate(measured), [4, 7], axis=1)
        self._offsets = offsets.reshape(-1, 2, 3)
        self._tree = KDTree(places) if len(places) >= FEWEST else None

    def draw(
        self, time: float, places: np.ndarray, normals: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (n, 2, 3) offsets in spacings, for mothers at (n, 3) `places`.

        Each is that of a real division nearby, turned from the surface there to the one here.
        """
        if self._tree is None:
            return typical_offsets(normals, self._flat, rng)
        asked = np.column_stack([np.full(len(places), time * self._pace), places])
        near = self._tree.query(asked, NEAREST)[1]
        rows = near[np.arange(len(near)), rng.integers(NEAREST, size=len(near))]
        turns = np.repeat(turns_between(self._normals[rows], normals), 2, axis=0)
        offsets = rotated(self._offsets[rows].reshape(-1, 3), turns, self._flat)
        return offsets.reshape(-1, 2, 3)

    def _measure(self, reference: ReferenceTracks, index: int, spacing: float) -> np.ndarray:
        """Return a row for each division after one frame: time, place, normal and offsets."""
        links = reference.links_from(index)
        links = links[np.argsort(links[:, 0], kind="stable")]
        earlier, later = reference.points[links.T]
        first = np.flatnonzero(reference.successors[links[:, 0]] == 2)[::2]
        mothers, steps = earlier[first], later - earlier
        tree = KDTree(earlier, balanced_tree=False, compact_nodes=False)
        near = tree.query(mothers, np.arange(min(SURFACE_NEIGHBOURS, len(earlier))) + 1)[1]
        offsets = steps[first[:, None] + [0, 1]] - steps[near].mean(axis=1, keepdims=True)
        offsets /= spacing
        true = (lengths(offsets).max(axis=1) < LEAP) & np.ptp(offsets, axis=1).any(axis=1)
        times = np.full(len(first), reference.times[index + 1] * self._pace)
        normals = surface_normals(earlier, near)
        return np.column_stack([times, mothers, normals, offsets.reshape(-1, 6)])[true]
