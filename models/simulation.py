"""How the agents follow the control embryo, and keep what a user's code has done to them.

The guidance only ever sees the control. An agent moves, divides and goes with its `counterpart`
there, so a removed agent takes its lineage with it and no other nucleus notices. An agent that the
user has added, divided, turned or given another cycle has no counterpart: it moves with the nearest
nucleus of the control and divides by its own cycle.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.columns import Columns
from embryosim.agents.nucleus import TRAITS, Nucleus
from embryosim.agents.table import FATES
from embryosim.models.guidance.learning import Learned
from embryosim.models.results.collector import NucleiCollector
from embryosim.models.rules.births import Traits, founders
from embryosim.models.rules.control import Control
from embryosim.models.rules.division import by_cycle
from embryosim.models.rules.neighbours import lengths
from embryosim.models.rules.orientation import turned
from embryosim.models.rules.perturbed import make_room, own_daughters
from embryosim.models.rules.population import DIVIDES, MAX_NUCLEI, STAYS, Population
from embryosim.models.user_code import check_values


class Simulation:
    """Advances a control embryo and the agents in `columns` together."""

    def __init__(
        self, learned: Learned, columns: Columns, collector: NucleiCollector, seed: int
    ) -> None:
        self.learned, self.columns, self.collector = learned, columns, collector
        guided, self._rng = np.random.default_rng(seed).spawn(2)
        self.control = Control(learned, guided)
        self._population = Population(self.control)
        self.control.keep_apart()
        self.divisions = self.entries = self.exits = 0
        # Lineages of the user's making are numbered from a round number, so others keep their ids.
        self._own_ids = self._next_id = 10 ** len(
            str(int(10 * learned.fraction * learned.counts.max()))
        )
        self._owed = 0.0  # the divisions that a user's rule has yet to make
        self._copy(np.arange(len(self.control)))

    def admit(self, nucleus: Nucleus, position: np.ndarray) -> None:
        """Give a row to a nucleus that the user has made."""
        traits = founders(self.control, position[None], self._rng)
        traits["cycle_state"] = np.ones(1)
        self.columns.attach([nucleus], **traits, track_id=self._new_ids(1), counterpart=-1)
        self.entries += 1

    def move_until(self, time: float, velocities: np.ndarray | float) -> None:
        """Move the control, and the agents with it and by the `velocities` of the user's forces."""
        columns, control, duration = self.columns, self.control, time - self.control.time
        self._notice_changes()
        hosts, before = self._find_hosts(), control["position"].copy()
        radius = self.learned.at(self.learned.radius, control.time)
        control.move_until(time)
        if len(control):
            offsets = columns["position"] - before.take(hosts, axis=0) + duration * velocities
            columns["position"] = control["position"].take(hosts, axis=0) + offsets
        columns["rotation"] = turned(columns["rotation"], duration * columns["spin"])
        columns["radius"] *= self.learned.at(self.learned.radius, time) / radius

    def renew(self, duration: float, rule: Callable[[int], np.ndarray] | None) -> None:
        """Let nuclei divide, enter and go; a user's `rule` picks the mothers, given their count."""
        columns, control = self.columns, self.control
        self._notice_changes()
        hosts, counterparts = self._find_hosts(), columns["counterpart"].copy()
        before = {name: control[name].copy() for name in ("position", "radius")}
        guided = self._population.renew(duration)
        control.keep_apart()
        own = self._own_mothers(guided, rule)
        columns["cycle_state"] += duration
        if rule is None:
            own[np.intersect1d(by_cycle(columns, 0), np.flatnonzero(counterparts < 0))] = True
        own &= columns["seen"]

        free = counterparts < 0
        fates = np.append(guided, STAYS)[np.where(free, hosts, counterparts)]
        fates[(fates == DIVIDES) & (free | (rule is not None)) | ~columns["seen"]] = STAYS
        fates[own] = DIVIDES
        self._follow(guided, before, (fates == DIVIDES) & ~own)
        if own.any():
            if len(columns) + own.sum() > MAX_NUCLEI:
                raise ValueError(f"divisions made over {MAX_NUCLEI:,} nuclei; lengthen the cycles")
            mothers = np.repeat(np.flatnonzero(own), 2)
            traits = own_daughters(columns, mothers, control, min(duration, 1), self._rng)
            self._add(traits | {"track_id": self._new_ids(len(mothers))}, mothers)
        self._end(fates)
        make_room(columns, control)

    def mark_seen(self) -> None:
        """Note that a frame has recorded all nuclei."""
        self.columns["seen"] = self.control["seen"] = True

    def _notice_changes(self) -> None:
        """Take in what the user's code has done since the model last had the agents."""
        columns, control = self.columns, self.control
        if removed := [last["track_id"] for last in columns.removed.values() if last["seen"]]:
            self.collector.record_fates(np.array(removed), FATES.index("removed"))
            self.exits += len(removed)
        check_values(columns)
        columns.removed.clear()
        if self.learned.settings.regulation:
            self._regulate()
        rows = np.flatnonzero(columns["counterpart"] >= 0)
        for name in ("cycle_length", "cycle_state", "rotation"):
            theirs = control[name].take(columns["counterpart"][rows], axis=0)
            changed = np.nonzero(columns[name].take(rows, axis=0) != theirs)[0]
            columns["counterpart"][rows[changed]] = -1
            rows = np.delete(rows, changed)

    def _regulate(self) -> None:
        """Make the agents the control, so that the guidance sees them as they are."""
        columns, control = self.columns, self.control
        if not np.array_equal(columns["counterpart"], np.arange(len(control))):
            control.remove(np.ones(len(control), bool))
            control.add(len(columns))
            vars(control).pop("surroundings", None)
            columns["counterpart"] = np.arange(len(columns))
        for name in TRAITS:
            control[name] = columns[name]

    def _find_hosts(self) -> np.ndarray:
        """Return the row of the control that carries each agent: its counterpart or the nearest."""
        positions, places = self.columns["position"], self.control["position"]
        hosts = self.columns["counterpart"].copy()
        if len(places):
            away = (hosts < 0) | (
                lengths(positions - places.take(hosts, axis=0)) > self.control.spacing
            )
            if away.any():
                hosts[away] = KDTree(places).query(positions[away])[1]
        return hosts

    def _own_mothers(
        self, guided: np.ndarray, rule: Callable[[int], np.ndarray] | None
    ) -> np.ndarray:
        """Return the mask of those that the user's code divides. A rule gets the control's rate."""
        own = self.columns["dividing"].copy()
        if rule is not None and len(own):
            count = len(own)
            if self.learned.settings.regulation:
                self._owed = 0
            self._owed += (guided == DIVIDES).sum() * (count + self._owed) / max(len(guided), 1)
            chosen = rule(min(round(self._owed), count))
            own[chosen] = True
            self._owed = max(self._owed - self.columns["seen"][chosen].sum(), -0.5)
        return own

    def _follow(self, guided: np.ndarray, before: Traits, dividing: np.ndarray) -> None:
        """Keep the agents' offsets from the renewed control, and add its newcomers."""
        columns, control = self.columns, self.control
        staying, mothers = guided == STAYS, guided == DIVIDES
        old = columns["counterpart"].copy()
        offsets = columns["position"] - before["position"].take(old, axis=0)
        columns["counterpart"] = np.append(np.where(staying, np.cumsum(staying) - 1, -1), -1)[old]
        places = control["position"].take(columns["counterpart"], axis=0) + offsets
        np.copyto(columns["position"], places, where=columns["counterpart"][:, None] >= 0)

        twice = np.repeat(np.flatnonzero(dividing), 2)
        rows = staying.sum() + 2 * (np.cumsum(mothers) - 1)[old[twice]] + np.arange(len(twice)) % 2
        sizes = columns["radius"][twice] / before["radius"][old[twice]]
        changed = {
            "position": control["position"][rows] + offsets[twice],
            "radius": control["radius"][rows] * sizes,
        }
        self._copy(rows, twice, changed)
        entrants = np.arange(staying.sum() + 2 * mothers.sum(), len(control))
        self._copy(entrants)
        self.entries += len(entrants)

    def _copy(
        self, rows: np.ndarray, mothers: np.ndarray | None = None, changed: Traits | None = None
    ) -> None:
        """Add an agent for each of these rows of the control."""
        traits = {name: self.control[name][rows] for name in TRAITS} | (changed or {})
        taken = traits["track_id"] >= self._own_ids
        traits["track_id"][taken] = self._new_ids(taken.sum())
        self._add(traits | {"counterpart": rows}, mothers)

    def _add(self, traits: Traits, mothers: np.ndarray | None) -> None:
        """Add agents, which take their mothers' class and the columns that it added."""
        columns, count = self.columns, len(traits["position"])
        if not count:
            return
        if mothers is None:
            columns.add(count, (), **traits)
            return
        classes = [type(mother) for mother in columns.agents_at(mothers)]
        columns.add(count, classes, **traits | {"parent_track_id": columns["track_id"][mothers]})
        for name in columns.own:  # after `__init__`, which may set them
            columns[name][-count:] = columns[name][mothers]

    def _end(self, fates: np.ndarray) -> None:
        ended = fates != STAYS
        if ended.any():
            self.collector.record_fates(self.columns["track_id"][: len(fates)][ended], fates[ended])
            self.divisions += int((fates == DIVIDES).sum())
            self.exits += int((ended & (fates != DIVIDES)).sum())
            self.columns.remove(np.pad(ended, (0, len(self.columns) - len(fates))))

    def _new_ids(self, count: int) -> np.ndarray:
        self._next_id += int(count)
        return np.arange(self._next_id - count, self._next_id)
