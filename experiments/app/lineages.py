"""Who stems from whom, in the simulated and in the real embryo, and who is followed."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from embryosim.models.guidance.reference import ReferenceTracks
from embryosim.models.tracks.tracks import roots


class SimulatedLineages:
    """Of the nuclei that have been seen so far, by their track ids."""

    def __init__(self) -> None:
        self.followed: set[int] = set()
        self.origins = np.empty((0, 3))
        """Where each founder began."""
        self._mothers: dict[int, int] = {}
        self._founders: dict[int, int] = {}

    def founders(self, ids: np.ndarray, mothers: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Take in a frame, and return each nucleus's founder as a row of `origins`."""
        known = self._founders
        founders = np.array([known.get(track, -1) for track in ids.tolist()], int)
        new = np.flatnonzero(founders < 0)
        born = dict(zip(ids[new].tolist(), mothers[new].tolist(), strict=True))
        founders[new] = [known.get(mother, -1) for mother in born.values()]
        first = np.flatnonzero(founders < 0)
        founders[first] = len(self.origins) + np.arange(len(first))
        self.origins = np.concatenate([self.origins, positions[first]])
        known.update(zip(born, founders[new].tolist(), strict=True))
        self._mothers |= born
        self.followed |= {track for track, mother in born.items() if mother in self.followed}
        return founders

    def with_descendants(self, track_ids: Iterable[int]) -> set[int]:
        family = set(track_ids)
        for daughter, mother in self._mothers.items():  # in the order of their births
            if mother in family:
                family.add(daughter)
        return family


class RealLineages:
    """Of the points of the reference tracks, by their rows."""

    def __init__(self, reference: ReferenceTracks) -> None:
        self.followed = np.zeros(len(reference.points), bool)
        self._reference, self._before = reference, np.full(len(reference.points), -1)
        self._before[reference.links[::-1, 1]] = reference.links[::-1, 0]

    @cached_property
    def founders(self) -> np.ndarray:
        """The first point of each point's lineage."""
        return roots(self._before, self._before >= 0)

    @cached_property
    def tracks(self) -> np.ndarray:
        """The first point of each point's track, which ends at a division."""
        before = self._before
        return roots(before, (before >= 0) & (self._reference.successors[before] == 1))

    @cached_property
    def cycles(self) -> np.ndarray:
        """When each of the `tracks` is born and divides, or NaN."""
        reference, cycles = self._reference, np.full((2, len(self._before)), np.nan)
        mothers, daughters = reference.links[reference.successors[reference.links[:, 0]] > 1].T
        cycles[0, self.tracks[daughters]] = reference.times[reference.frames[mothers]]
        cycles[1, self.tracks[mothers]] = reference.times[reference.frames[daughters]]
        return cycles

    def follow(self, rows: np.ndarray) -> None:
        """Mark these points and all that stem from them."""
        self.followed[rows] = True
        self.followed = self.followed[roots(self._before, (self._before >= 0) & ~self.followed)]
