"""How the agents follow the control embryo, and keep what a user's code has done to them.

The guidance only ever sees the control. An agent moves, divides and goes with its `counterpart`
there, so a removed agent takes its lineage with it and no other nucleus notices. An agent that the
user has added, divided, turned or given another cycle has no counterpart: it moves with the nearest
nucleus of the control and divides by its own cycle.
"""

import numpy as np
from scipy.spatial import KDTree

from embryosim.agents.columns import Columns
from embryosim.agents.mesa_internals import Model
from embryosim.agents.nucleus import TRAITS, Nucleus
from embryosim.agents.table import FATES
from embryosim.models import user_code
from embryosim.models.results.recording import Recording
from embryosim.models.rules.births import Traits, founders
from embryosim.models.rules.control import Control
from embryosim.models.rules.division import is_due
from embryosim.models.rules.neighbours import lengths
from embryosim.models.rules.orientation import turned
from embryosim.models.rules.perturbed import make_room, own_daughters
from embryosim.models.rules.population import DIVIDES, STAYS, Population, check_growth


class Followers:
    """Advances a control embryo and a model's agents together."""

    def __init__(self, model: Model, recording: Recording) -> None:
        self.model, self._recording = model, recording
        self.columns: Columns = model.columns
        guided, self._rng = np.random.default_rng(model.random_seed).spawn(2)
        self.control = Control(model.learned, guided)
        self._population = Population(self.control)
        # Lineages of the user's making are numbered from a round number, so others keep their ids.
        most = model.learned.fraction * model.learned.counts.max()
        self._first_own_id = self._next_own_id = 10 ** len(str(int(10 * most)))
        self._owed = 0.0  # the divisions that a user's rule has yet to make
        self._add(self._copies(np.arange(len(self.control))))

    def admit(self, nucleus: Nucleus, position: np.ndarray) -> None:
        """Give a row to a nucleus that the user has made."""
        traits = founders(self.control, position[None], self._rng) | {"cycle_state": np.ones(1)}
        self.columns.attach([nucleus], **traits, track_id=self._own_ids(1), counterpart=-1)
        self.model.entries += 1

    def move_until(self, time: float, velocities: np.ndarray | float) -> None:
        """Move the control, and the agents with it and by the `velocities` of the user's forces."""
        columns, control, duration = self.columns, self.control, time - self.control.time
        self._notice_changes()
        hosts, before, radius = self._hosts(), control["position"].copy(), control.radius
        control.move_until(time)
        columns["radius"] *= control.radius / radius
        if len(control):
            offsets = columns["position"] - before.take(hosts, axis=0) + duration * velocities
            columns["position"] = control["position"].take(hosts, axis=0) + offsets
            free = np.flatnonzero(columns["counterpart"] < 0)
            rotations = control["rotation"].take(columns["counterpart"], axis=0)
            rotations[free] = turned(columns["rotation"][free], duration * columns["spin"][free])
            columns["rotation"] = rotations

    def renew(self, duration: float) -> None:
        """Let nuclei divide, enter and go, as the control's do and as the user's code decides."""
        columns, control = self.columns, self.control
        self._notice_changes()
        hosts, free = self._hosts(), columns["counterpart"] < 0
        before = {name: control[name].copy() for name in ("position", "radius")}
        guided = self._population.renew(duration)
        own = columns["dividing"] | self._chosen_by_rule(guided)
        columns["cycle_state"] += duration
        has_rule = self.model.division_rule is not None
        own = columns["seen"] & (own if has_rule else own | (free & is_due(columns)))

        fates = np.append(guided, STAYS)[np.where(free, hosts, columns["counterpart"])]
        fates[((fates == DIVIDES) & (free | has_rule)) | ~columns["seen"]] = STAYS
        self._follow(guided, before, np.flatnonzero((fates == DIVIDES) & ~own))
        if len(mothers := np.repeat(np.flatnonzero(own), 2)):
            check_growth(len(columns) + own.sum())
            fates[own] = DIVIDES
            traits = own_daughters(columns, mothers, control, min(duration, 1), self._rng)
            self._add_daughters(traits | {"track_id": self._own_ids(len(mothers))}, mothers)
        self._end(fates)
        make_room(columns, control)

    def _notice_changes(self) -> None:
        """Take in what the user's code has done since the model last had the agents."""
        columns, control = self.columns, self.control
        if removed := [last["track_id"] for last in columns.removed.values() if last["seen"]]:
            self._recording.add_fates(np.array(removed), FATES.index("removed"))
            self.model.exits += len(removed)
        user_code.check_values(columns)
        columns.removed.clear()
        counterparts = columns["counterpart"]
        if control.settings.regulation:  # the guidance sees the agents as they are
            control.become(columns, same_rows=np.array_equal(counterparts, range(len(control))))
            counterparts[:] = np.arange(len(columns))
        for name in ("cycle_length", "cycle_state", "rotation") if len(control) else ():
            differs = columns[name] != control[name].take(counterparts, axis=0)
            counterparts[np.nonzero(differs)[0]] = -1

    def _hosts(self) -> np.ndarray:
        """Return the row of the control that carries each agent: its counterpart or the nearest."""
        positions, places = self.columns["position"], self.control["position"]
        hosts = self.columns["counterpart"].copy()
        if len(places):
            offsets = lengths(positions - places.take(hosts, axis=0))
            if (away := (hosts < 0) | (offsets > self.control.spacing)).any():
                hosts[away] = KDTree(places).query(positions[away])[1]
        return hosts

    def _chosen_by_rule(self, guided: np.ndarray) -> np.ndarray:
        """Return the mask of the mothers that a user's rule picks, given the control's rate."""
        count = len(self.columns)
        if self.model.division_rule is None or not count:
            return np.zeros(count, bool)
        owed = 0 if self.control.settings.regulation else self._owed
        owed += (guided == DIVIDES).sum() * (count + owed) / max(len(guided), 1)
        chosen = user_code.mothers(self.model, min(round(owed), count))
        self._owed = max(owed - self.columns["seen"][chosen].sum(), -0.5)
        return chosen

    def _follow(self, guided: np.ndarray, before: Traits, mothers: np.ndarray) -> None:
        """Keep the agents' offsets from the renewed control, and add its newcomers."""
        columns, control = self.columns, self.control
        stays, divides, old = guided == STAYS, guided == DIVIDES, columns["counterpart"].copy()
        if len(guided):
            new = np.where((old >= 0) & stays[old], np.cumsum(stays)[old] - 1, -1)
            offsets = columns["position"] - before["position"].take(old, axis=0)
            columns["counterpart"] = new
        if stays.any():
            places = control["position"].take(new, axis=0) + offsets
            np.copyto(columns["position"], places, where=new[:, None] >= 0)
        if len(mothers):
            elder = stays.sum() + 2 * (np.cumsum(divides)[old[mothers]] - 1)
            traits, twice = self._copies((elder[:, None] + [0, 1]).ravel()), np.repeat(mothers, 2)
            traits["position"] += offsets[twice]
            traits["radius"] *= columns["radius"][twice] / before["radius"][old[twice]]
            self._add_daughters(traits, twice)
        if len(entrants := np.arange(stays.sum() + 2 * divides.sum(), len(control))):
            self._add(self._copies(entrants))
            self.model.entries += len(entrants)

    def _copies(self, rows: np.ndarray) -> Traits:
        """Return the traits of agents whose counterparts are these rows of the control."""
        traits = {name: self.control[name][rows] for name in TRAITS}
        taken = traits["track_id"] >= self._first_own_id
        traits["track_id"][taken] = self._own_ids(taken.sum())
        return traits | {"counterpart": rows}

    def _add(self, traits: Traits) -> None:
        self.columns.add(len(traits["position"]), **traits)

    def _add_daughters(self, traits: Traits, mothers: np.ndarray) -> None:
        """Add an agent for each of the `mothers`, with her class and the columns that it added."""
        columns, classes = self.columns, list(map(type, self.columns.agents_at(mothers)))
        traits["parent_track_id"] = columns["track_id"][mothers]
        columns.add(len(mothers), classes, **traits)
        for name in columns.own:  # after `__init__`, which may set them
            columns[name][-len(mothers) :] = columns[name][mothers]

    def _end(self, fates: np.ndarray) -> None:
        if len(ended := np.flatnonzero(fates != STAYS)):
            self._recording.add_fates(self.columns["track_id"][ended], fates[ended])
            self.model.divisions += (divisions := int((fates == DIVIDES).sum()))
            self.model.exits += len(ended) - divisions
            self.columns.remove(ended)

    def _own_ids(self, count: int) -> np.ndarray:
        self._next_own_id += int(count)
        return np.arange(self._next_own_id - count, self._next_own_id)
