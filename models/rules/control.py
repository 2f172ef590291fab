"""The control embryo: the nuclei as the real tracks guide them, untouched by a user's code."""

from functools import cached_property

import numpy as np

from embryosim.agents.columns import Arrays
from embryosim.agents.nucleus import TRAITS
from embryosim.models.guidance.learning import Learned
from embryosim.models.rules.contacts import match_closest_pairs, separate
from embryosim.models.rules.forces import jostling, velocities
from embryosim.models.rules.orientation import turned
from embryosim.models.rules.shares import Surroundings


class Control(Arrays):
    """One row for each nucleus, at `time` in source frames.

    Its `spacing`, mean `radius` and `cycle_range` are those that were learned for that time. The
    column `parting` is a newborn's velocity from its sister, in µm per source frame.
    """

    def __init__(self, learned: Learned, rng: np.random.Generator) -> None:
        super().__init__(TRAITS | {"parting": ("float64", 3)})
        self.learned, self.settings, self.rng = learned, learned.settings, rng
        self.flat_axis = learned.reference.flat_axis
        self._set_time(float(learned.reference.times[0]))

    def now(self, curve: np.ndarray) -> float:
        """Return the present value of a learned curve."""
        return self.learned.at(curve, self.time)

    @cached_property
    def surroundings(self) -> Surroundings:
        """The real nuclei around each nucleus, as they were when the last move began."""
        learned = self.learned
        thinned = self.spacing * learned.fraction ** (-1 / learned.dimensions)
        real = learned.reference.at(self.time)
        return Surroundings(real, self["position"].copy(), learned.neighbours, thinned)

    def move_until(self, time: float) -> None:
        """Move, turn and resize the nuclei."""
        duration, radius = time - self.time, self.radius
        vars(self).pop("surroundings", None)
        if len(self):
            around, straying = self.surroundings, self.settings.jostling * self.spacing
            step = duration * velocities(around, self["radius"], self.learned, straying=straying)
            if straying:
                step += np.sqrt(duration) * jostling(around, self.rng, length=straying)
            step += (1 - self["cycle_state"]).clip(0, duration)[:, None] * self["parting"]
            self["position"] += step
            self["rotation"] = turned(self["rotation"], duration * self["spin"])
        self._set_time(time)
        self["radius"] *= self.radius / radius

    def keep_apart(self) -> None:
        """Push apart the nuclei that are closer than the setting, or than real ones come."""
        if self.settings.allow_overlap:
            return
        if self.settings.clearance:
            separate(self["position"], self.settings.clearance * self["radius"])
            return
        real, crowding = self.learned.reference.at(self.time).positions, self.learned.crowding
        newborn = (self["parent_track_id"] > 0) & (self["cycle_state"] <= 1)
        match_closest_pairs(self["position"], real, newborn, self.spacing, crowding)

    def become(self, nuclei: Arrays, *, same_rows: bool) -> None:
        """Take the traits of other `nuclei`, which may have other rows too."""
        if not same_rows:
            self.remove(np.arange(len(self)))
            self.add(len(nuclei))
            vars(self).pop("surroundings", None)
        for name in TRAITS:
            self[name] = nuclei[name]

    def _set_time(self, time: float) -> None:
        self.time = time
        self.spacing, self.radius = self.now(self.learned.spacing), self.now(self.learned.radius)
        self.cycle_range = self.learned.cycles_at(time)
