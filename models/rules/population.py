"""How the control embryo keeps to the real count: by exits, entries, divisions and deaths."""

import math

import numpy as np

from embryosim.agents.table import FATES
from embryosim.models.rules import entries, exits
from embryosim.models.rules.births import Traits, daughters, founders
from embryosim.models.rules.control import Control
from embryosim.models.rules.division import RULES, divisions_needed, wanted_count

MAX_NUCLEI = 10_000_000
STAYS, DIVIDES, DIES, LEAVES = map(FATES.index, ("survived", "divided", "died", "left"))


class Population:
    """Starts a control embryo, and keeps the accounts of who has come and gone."""

    def __init__(self, control: Control) -> None:
        self.control, self.learned, self.settings = (
            control,
            control.learned,
            control.learned.settings,
        )
        self._begun = np.bincount(
            self.learned.reference.frames, self.learned.reference.begins
        ).cumsum()
        self._next_id = 1
        self._entered = self._left = 0  # through the edges of the field
        self._founded = 0  # anywhere, without a mother
        self._owed = 0  # the deaths that falls of the real count and turnover still call for
        self._turned_over = 0  # the divisions that deaths have made up for
        self._level = self._wanted()
        self._found(entries.at_the_start(control, self._level))

    def renew(self, duration: float) -> np.ndarray:
        """Bring the count to the real one, and return the fate of each row that there was.

        The rows that stay come first, then two daughters for each mother, then those that enter.
        """
        fates = np.full(len(self.control), STAYS, np.int8)
        strayed = self._leave(fates)
        entrants = self._enter(self._missing(fates, 0), strayed, duration)
        self._divide(fates, len(entrants))
        entrants = np.concatenate([entrants, self._fill(self._missing(fates, len(entrants)))])
        self._die(fates, -self._missing(fates, len(entrants)))

        self.control["cycle_state"] += duration
        if len(mothers := np.flatnonzero(fates == DIVIDES)):
            self._add(daughters(self.control, mothers, duration))
        if len(entrants):
            self._found(entrants)
        if (fates != STAYS).any():
            self.control.remove(np.pad(fates != STAYS, (0, len(self.control) - len(fates))))
        return fates

    def _leave(self, fates: np.ndarray) -> int:
        """Nuclei leave the field as real ones do. Return how many others left by straying."""
        if not (self.settings.exits and len(fates)):
            return 0
        due = round(self._scaled(self.learned.crossings.left)) - self._left
        leaving = exits.through_the_edge(self.control, due, self._free(fates))
        fates[leaving] = LEAVES
        self._left += len(leaving)
        strays = exits.strays(self.control, self._free(fates))
        fates[strays] = LEAVES
        return len(strays)

    def _enter(self, missing: int, strayed: int, duration: float) -> np.ndarray:
        """Return the places of those that enter as real ones do, or in place of strays."""
        if not self.settings.entries:
            return entries.NOWHERE
        due = round(self._scaled(self.learned.crossings.entered)) - self._entered
        at_edge = entries.at_the_edge(self.control, min(due, missing))
        self._entered += len(at_edge)
        anew = entries.at_vacancies(self.control, min(strayed, missing - len(at_edge)))
        remote = entries.at_remote_arrivals(
            self.control, missing - len(at_edge) - len(anew), duration
        )
        return np.concatenate([at_edge, anew, remote])

    def _divide(self, fates: np.ndarray, entering: int) -> None:
        """Eq. 1, and as many more divisions as deaths hide from the real count."""
        learned, staying = self.learned, int((fates == STAYS).sum())
        real_count = learned.at(learned.counts, self.control.time)
        count = divisions_needed(learned.fraction, real_count, staying + entering)
        hidden = int(self._scaled(learned.turnover)) - self._turned_over
        hidden = min(hidden, staying // 4) if self.settings.exits else 0
        if learned.never_divides and self.settings.entries:
            count = 0
        if staying:
            rows = RULES[self.settings.division_rule](self.control, count + hidden)
            fates[rows[self._free(fates)[rows]]] = DIVIDES
        if staying + (fates == DIVIDES).sum() > MAX_NUCLEI:
            raise ValueError(f"divisions made over {MAX_NUCLEI:,} nuclei; lengthen the cycles")
        replaced = int(np.clip(-self._missing(fates, entering), 0, hidden))
        self._turned_over += replaced
        self._owed += replaced

    def _fill(self, missing: int) -> np.ndarray:
        """Return places for those still missing, as far as real tracks have begun from nothing."""
        allowed = math.ceil(self._scaled(self._begun)) + 1 - self._founded
        began = self._begun[-1] > self._begun[0]
        count = min(missing, allowed) if self.settings.entries and began else 0
        return entries.at_vacancies(self.control, count)

    def _die(self, fates: np.ndarray, surplus: int) -> None:
        """The least needed nuclei go, as far as the real count has fallen."""
        level = self._wanted() - self._entered + self._left
        self._owed, self._level = max(self._owed + self._level - level, 0), level
        count = min(surplus, self._owed) if self.settings.exits else 0
        if len(rows := exits.least_needed(self.control, count, self._free(fates))):
            fates[rows] = DIES
            fates[exits.at_the_surface(self.control, rows)] = LEAVES
            self._owed -= len(rows)

    def _wanted(self) -> int:
        learned = self.learned
        return wanted_count(learned.fraction, learned.at(learned.counts, self.control.time))

    def _missing(self, fates: np.ndarray, entering: int) -> int:
        return (
            self._wanted() - entering - int((fates == STAYS).sum() + 2 * (fates == DIVIDES).sum())
        )

    def _scaled(self, curve: np.ndarray) -> float:
        """Return a number of real nuclei now, as one of simulated nuclei."""
        return self.learned.fraction * self.learned.at(curve, self.control.time)

    def _free(self, fates: np.ndarray) -> np.ndarray:
        return self.control["seen"] & (fates == STAYS)

    def _found(self, places: np.ndarray) -> None:
        self._founded += len(places)
        self._add(founders(self.control, places, self.control.rng))

    def _add(self, traits: Traits) -> None:
        count = len(traits["position"])
        self.control.add(count, track_id=self._next_id + np.arange(count), **traits)
        self._next_id += count
