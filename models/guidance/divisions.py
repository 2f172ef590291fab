"""Where real daughters appear: their separation, their asymmetry and the axis between them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.support.sampling import evenly
from embryosim.models.guidance.reference import ReferenceTracks
from embryosim.models.rules.neighbours import lengths, nearest, quick_tree
from embryosim.models.rules.orientation import directions, rotated, turns_between

NEAREST, AXES = 3, 16  # real divisions among which a nucleus draws its lengths, and its axis
SAME_PLACE = 0.2  # spacings within which a real division is no likelier for being nearer
FRAMES_PER_SPACING = 4  # how far in time is as far as one spacing
NEIGHBOURS, SURFACE = 12, 30  # nuclei that show a mother's room and flow, and the tissue's surface
FEWEST = 5  # real divisions that are needed to learn from
MAX_POINTS = 1_500_000  # in the frames whose divisions are measured
GIVE = 0.13  # by which a division shortens or lengthens to suit its mother's room
LEAP = 3  # spacings from the mother, beyond which a daughter is a tracker's mistake

# For tracks without divisions: near the means of three ascidians and two worms, in spacings.
SEPARATION, SEPARATION_SPREAD, ASYMMETRY = 1.08, 0.24, 0.1
TILT = 0.45  # of the axis's part along the surface's normal, against its parts in the surface


class Sites(NamedTuple):
    """The tissue around some mothers, in the frame before they divide."""

    places: np.ndarray
    """(n, 3) in µm."""
    normals: np.ndarray
    """(n, 3) the direction in which the real tissue is thinnest."""
    flows: np.ndarray
    """(n, 3) the step of the flow, in µm."""
    neighbours: np.ndarray
    """(n, k, 3) from each mother to the nearest others of her own embryo, in µm."""

    def intrusions(self, offsets: np.ndarray) -> np.ndarray:
        """Return how far (n, m, 2, 3) pairs of daughters reach towards the mothers' neighbours.

        It is (n, m), and 1 where a daughter is as near to a neighbour's place as to her mother's.
        """
        reach = np.einsum("nmdi,nki->nmdk", offsets + self.flows[:, None, None], self.neighbours)
        squares = np.maximum(lengths(self.neighbours) ** 2, 1e-12)
        return (2 * reach / squares[:, None, None]).max(axis=(2, 3), initial=0)


def sites(embryo: KDTree, rows: np.ndarray, surface: np.ndarray, flows: np.ndarray) -> Sites:
    """Return the sites of the mothers in `rows`, given (n, k, 3) real nuclei around each."""
    places, centred = embryo.data[rows], surface - surface.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(np.einsum("nki,nkj->nij", centred, centred))[1][:, :, 0]
    others = embryo.data[nearest(embryo, places, NEIGHBOURS)[:, 1:]]
    return Sites(places, normals, flows, others - places[:, None])


def typical_offsets(normals: np.ndarray, flat: int | None, rng: np.random.Generator) -> np.ndarray:
    """Return (n, 2, 3) offsets of daughters from their mother, in spacings, for (n, 3) normals."""
    axes = directions(len(normals), flat, rng)
    axes -= (1 - TILT) * (axes * normals).sum(axis=1, keepdims=True) * normals
    axes /= lengths(axes)[:, None]
    half = rng.normal(SEPARATION, SEPARATION_SPREAD, (len(axes), 1)).clip(0.4, 2) / 2
    middle = rng.normal(0, ASYMMETRY, (len(axes), 1))
    return np.stack([(middle + half) * axes, (middle - half) * axes], axis=1)


class RealDivisions:
    """The real divisions, as offsets of both daughters from where the flow took their mother."""

    def __init__(self, reference: ReferenceTracks, spacing: np.ndarray) -> None:
        self._flat = reference.flat_axis
        self._pace = float(np.average(spacing, weights=reference.counts)) / FRAMES_PER_SPACING
        frames = np.unique(reference.frames[reference.successors == 2])
        affordable = len(frames) * MAX_POINTS // max(reference.counts[frames].sum(), 1)
        measured = [np.empty((0, 14))]
        for index in frames[evenly(len(frames), max(affordable, 8))]:
            measured.append(self._measure(reference, index, spacing[index + 1]))
        table = np.concatenate(measured)
        self._tree = KDTree(table[:, :4]) if len(table) >= FEWEST else None
        self._normals, self._intrusions = table[:, 4:7], table[:, 7]
        self._offsets = table[:, 8:].reshape(-1, 2, 3)

    def draw(self, time: float, at: Sites, spacing: float, rng: np.random.Generator) -> np.ndarray:
        """Return (n, 2, 3) offsets in µm, for mothers in a tissue with this `spacing`.

        Each takes a real division nearby, turned from the surface there to hers. Her daughters must
        come as near to her neighbours as its did: for that it gives a little in length, or else
        takes the axis of another real division.
        """
        if self._tree is None:
            return spacing * typical_offsets(at.normals, self._flat, rng)
        each, count = np.arange(len(at.places)), min(AXES, self._tree.n)
        asked = np.column_stack([np.full(len(each), time * self._pace), at.places])
        distances, near = self._tree.query(asked, count)
        nearness = 1 / (distances[:, :NEAREST] ** 2 + (SAME_PLACE * spacing) ** 2)
        choice = (nearness / rng.exponential(size=nearness.shape)).argmax(axis=1)
        drawn = near[each, choice]

        rows, offsets = near.ravel(), self._offsets[np.repeat(drawn, count)]
        onto_surface = turns_between(self._normals[rows], np.repeat(at.normals, count, axis=0))
        axes = rotated(self._offsets[rows, 0] - self._offsets[rows, 1], onto_surface, self._flat)
        turns = np.repeat(turns_between(offsets[:, 0] - offsets[:, 1], axes), 2, axis=0)
        trials = rotated(offsets.reshape(-1, 3), turns, self._flat).reshape(-1, count, 2, 3)
        trials = spacing * np.concatenate([trials, -trials], axis=1)
        ratios = np.maximum(self._intrusions[drawn, None], 0.1) / at.intrusions(trials).clip(0.1)
        misses = abs(1 / ratios - 1)
        best = np.where(misses[each, choice] < GIVE, choice, misses.argmin(axis=1))
        return trials[each, best] * ratios[each, best, None, None].clip(1 - GIVE, 1 + GIVE)

    def _measure(self, reference: ReferenceTracks, index: int, spacing: float) -> np.ndarray:
        """Return time, place, normal, intrusion and offsets of each division after one frame."""
        links = reference.links_from(index)
        links = links[np.argsort(links[:, 0], kind="stable")]
        first = np.flatnonzero(reference.successors[links[:, 0]] == 2)[::2]
        earlier, later = reference.points[links.T]
        steps, tree = later - earlier, quick_tree(reference.positions(index))
        near = nearest(quick_tree(earlier), earlier[first], NEIGHBOURS)
        mothers = reference.rows(index).searchsorted(links[first, 0])
        surface = tree.data[nearest(tree, earlier[first], SURFACE)]
        at = sites(tree, mothers, surface, steps[near].mean(axis=1))
        offsets = steps[first[:, None] + [0, 1]] - at.flows[:, None]
        true = (lengths(offsets).max(axis=1) < LEAP * spacing) & np.ptp(offsets, axis=1).any(axis=1)
        times = np.full(len(first), reference.times[index + 1] * self._pace)
        columns = [times, at.places, at.normals, at.intrusions(offsets[:, None])]
        return np.column_stack([*columns, offsets.reshape(-1, 6) / spacing])[true]
