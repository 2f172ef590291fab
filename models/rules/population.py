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


def check_growth(count: int) -> None:
    """Refuse an embryo that divides without bounds."""
    if count > MAX_NUCLEI:
        raise ValueError(f"divisions made over {MAX_NUCLEI:,} nuclei; lengthen the cycles")


class Population:
    """Starts a control embryo, and keeps the accounts of who has come and gone."""

    def __init__(self, control: Control) -> None:
        self.control, self.learned = control, control.learned
        reference = self.learned.reference
        self._begun = np.bincount(reference.frames, reference.begins).cumsum()
        self._next_id = 1
        self._entered = self._left = 0  # through the edges of the field
        self._founded = 0  # anywhere, without a mother
        self._owed = 0  # the deaths that falls of the real count and turnover still call for
        self._turned_over = 0  # the divisions that deaths have made up for
        self._level = self._wanted  # the count that is wanted, without what crosses the edges
        self._found(entries.at_the_start(control, self._wanted))
        control.keep_apart()

    def renew(self, duration: float) -> np.ndarray:
        """Bring the count to the real one, and return the fate of each row that there was.

        The rows that stay come first, then two daughters for each mother, then those that enter.
        """
        control, settings = self.control, self.control.settings
        self._fates, self._entrants = np.full(len(control), STAYS, np.int8), entries.NOWHERE
        strayed = self._leave() if settings.exits and len(control) else 0
        if settings.entries:
            self._enter(strayed, duration)
        self._divide()
        if settings.entries:
            self._fill()
        if settings.exits:
            self._die()

        control["cycle_state"] += duration
        if len(mothers := np.flatnonzero(self._fates == DIVIDES)):
            self._add(daughters(control, mothers, duration))
        if len(self._entrants):
            self._found(self._entrants)
        control.remove(np.flatnonzero(self._fates != STAYS))
        control.keep_apart()
        return self._fates

    def _leave(self) -> int:
        """Nuclei leave the field as real ones do. Return how many others left by straying."""
        due = round(self._scaled(self.learned.crossings.left)) - self._left
        leaving = exits.through_the_edge(self.control, due, self._undecided)
        self._fates[leaving] = LEAVES
        self._left += len(leaving)
        strays = exits.strays(self.control, self._undecided)
        self._fates[strays] = LEAVES
        return len(strays)

    def _enter(self, strayed: int, duration: float) -> None:
        """Nuclei enter as real ones do, or in place of strays."""
        due = round(self._scaled(self.learned.crossings.entered)) - self._entered
        self._let_in(entries.at_the_edge(self.control, min(due, self._missing)))
        self._entered += len(self._entrants)
        self._let_in(entries.at_vacancies(self.control, min(strayed, self._missing)))
        self._let_in(entries.at_remote_arrivals(self.control, self._missing, duration))

    def _divide(self) -> None:
        """Eq. 1, and as many more divisions as deaths hide from the real count."""
        control, learned, settings = self.control, self.learned, self.control.settings
        count = divisions_needed(learned.fraction, control.now(learned.counts), self._count)
        if learned.never_divides and settings.entries:
            count = 0
        staying = int((self._fates == STAYS).sum())
        hidden = int(self._scaled(learned.turnover)) - self._turned_over
        hidden = min(hidden, staying // 4) if settings.exits else 0
        if staying:
            rows = RULES[settings.division_rule](control, count + hidden)
            self._fates[rows[self._undecided[rows]]] = DIVIDES
        check_growth(self._count)
        replaced = int(np.clip(-self._missing, 0, hidden))
        self._turned_over += replaced
        self._owed += replaced

    def _fill(self) -> None:
        """Those still missing enter, as far as real tracks have begun from nothing."""
        if self._begun[-1] > self._begun[0]:
            allowed = math.ceil(self._scaled(self._begun)) + 1 - self._founded
            self._let_in(entries.at_vacancies(self.control, min(self._missing, allowed)))

    def _die(self) -> None:
        """The least needed nuclei go, as far as the real count has fallen."""
        level = self._wanted - self._entered + self._left
        self._owed, self._level = max(self._owed + self._level - level, 0), level
        if (count := min(-self._missing, self._owed)) > 0:
            rows = exits.least_needed(self.control, count, self._undecided)
            self._fates[rows] = np.where(exits.at_the_surface(self.control, rows), LEAVES, DIES)
            self._owed -= len(rows)

    @property
    def _wanted(self) -> int:
        return wanted_count(self.learned.fraction, self.control.now(self.learned.counts))

    @property
    def _count(self) -> int:
        """The number of nuclei that the decisions so far will give."""
        fates = self._fates
        return len(self._entrants) + int((fates == STAYS).sum() + 2 * (fates == DIVIDES).sum())

    @property
    def _missing(self) -> int:
        return self._wanted - self._count

    @property
    def _undecided(self) -> np.ndarray:
        return self.control["seen"] & (self._fates == STAYS)

    def _scaled(self, curve: np.ndarray) -> float:
        """Return a number of real nuclei now, as one of simulated nuclei."""
        return self.learned.fraction * self.control.now(curve)

    def _let_in(self, places: np.ndarray) -> None:
        self._entrants = np.concatenate([self._entrants, places])

    def _found(self, places: np.ndarray) -> None:
        self._founded += len(places)
        self._add(founders(self.control, places, self.control.rng))

    def _add(self, traits: Traits) -> None:
        count = len(traits["position"])
        self.control.add(count, track_id=self._next_id + np.arange(count), **traits)
        self._next_id += count
