"""Grow a new embryo: the steps from one frame to the next, and what is recorded of them."""

import numpy as np
from numpy.typing import ArrayLike

from embryosim.agents.mesa_internals import Model
from embryosim.agents.nucleus import Nucleus
from embryosim.models import user_code
from embryosim.models.following import Followers
from embryosim.models.guidance.reference import MAX_ROWS
from embryosim.models.results.recording import Recording
from embryosim.models.rules.neighbours import neighbour_counts
from embryosim.models.rules.population import MAX_NUCLEI


class Simulation:
    """Advances a model's agents, with the user's code between the model's own rules."""

    def __init__(self, model: Model) -> None:
        self.model, self._reference = model, model.learned.reference
        counts = np.interp(model.source_times, self._reference.times, self._reference.counts)
        model.real_counts = counts.round().astype(int)
        counts = model.learned.fraction * model.real_counts
        if counts.max() > MAX_NUCLEI or counts.sum() > MAX_ROWS:
            raise ValueError(
                f"{counts.max():,.0f} nuclei and {counts.sum():,.0f} rows exceed the limits of "
                f"{MAX_NUCLEI:,} and {MAX_ROWS:,}; lower `fraction` or `frame_rate`"
            )
        self._recording = Recording(model.columns, model.settings.frame_rate)
        self.names, self.table = self._recording.names, self._recording.table
        self._followers = Followers(model, self._recording)
        self._record()

    def advance(self) -> None:
        """Make the next frame, with a stop at each source frame on the way."""
        model, followers, times = self.model, self._followers, self._reference.times
        now = model.source_time
        model.t += 1
        stops = times[times.searchsorted(now, "right") : times.searchsorted(model.source_time)]
        for time in [*stops.tolist(), model.source_time]:
            followers.move_until(time, user_code.velocities(model))  # Eq. 3 to 7
            if time == model.source_time:
                user_code.step_agents(model)
            followers.renew(time - now)  # Eq. 1 and 2: divisions, entries and exits
            now = time
        self._record()

    def admit(self, nucleus: Nucleus, position: ArrayLike | None) -> None:
        """Take in a nucleus that the user is making."""
        self._followers.admit(nucleus, user_code.checked_start(self.model, nucleus, position))

    def agents(self) -> np.ndarray:
        """Return the agents in the order of the table."""
        return self.model.columns.agents

    def real_positions(self, t: int) -> np.ndarray:
        """Return the (n, 3) positions of the real nuclei in frame `t`."""
        return self._reference.at(self.model.source_times[t - self.model.frames[0]]).positions

    def _record(self) -> None:
        columns, reach = self.model.columns, self.model.learned.density_radius
        columns["density"] = neighbour_counts(columns["position"], reach)
        columns["seen"] = self._followers.control["seen"] = True
        self._recording.add_frame(self.model.t)
