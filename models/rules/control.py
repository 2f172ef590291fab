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
    """One row for each nucleus, at `time` in source frames."""

    def __init__(self, learned: Learned, rng: np.random.Generator) -> None:
        super().__init__(
            TRAITS | {"parting": ("float64", 3)}
        )  # a newborn's, in µm per source frame
        self.learned, self.rng = learned, rng
        self.time = float(learned.reference.times[0])

    @property
    def spacing(self) -> float:
        """The distance between neighbouring real nuclei now, in µm."""
        return self.learned.at(self.learned.spacing, self.time)

    @property
    def cycle_range(self) -> tuple[float, float]:
        """The shortest and longest cycle now, in source frames."""
        return self.learned.cycles_at(self.time)

    @cached_property
    def surroundings(self) -> Surroundings:
        """The real nuclei around each nucleus, as they were when the last move began."""
        learned = self.learned
        thinned = self.spacing * learned.fraction ** (-1 / learned.dimensions)
        real = learned.reference.at(self.time)
        return Surroundings(real, self["position"].copy(), learned.neighbours, thinned)

    def move_until(self, time: float) -> None:
        """Move, turn and resize the nuclei."""
        learned, duration = self.learned, time - self.time
        vars(self).pop("surroundings", None)
        if len(self):
            around, straying = self.surroundings, learned.settings.jostling * self.spacing
            step = duration * velocities(around, self["radius"], learned, straying=straying)
            if straying:
                step += np.sqrt(duration) * jostling(around, self.rng, length=straying)
            step += (1 - self["cycle_state"]).clip(0, duration)[:, None] * self["parting"]
            self["position"] += step
            self["rotation"] = turned(self["rotation"], duration * self["spin"])
        self["radius"] *= learned.at(learned.radius, time) / learned.at(learned.radius, self.time)
        self.time = time

    def keep_apart(self) -> None:
        """Push apart the nuclei that are closer than the setting, or than real ones come."""
        learned, settings = self.learned, self.learned.settings
        if settings.allow_overlap:
            return
        if settings.clearance:
            separate(self["position"], settings.clearance * self["radius"])
            return
        real = learned.reference.at(self.time).positions
        newborn = (self["parent_track_id"] > 0) & (self["cycle_state"] <= 1)
        match_closest_pairs(
            self["position"], real, newborn, spacing=self.spacing, crowding=learned.crowding
        )
