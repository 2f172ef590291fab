"""The Mesa model of an embryo that follows a real one."""

from collections.abc import Callable, Iterable
from functools import cached_property
from os import PathLike
from typing import Any

import mesa
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.columns import Columns
from embryosim.agents.nucleus import Nucleus
from embryosim.agents.support.seeds import chosen_seed
from embryosim.agents.table import POSITION, VERSION_COLUMN
from embryosim.models.guidance.learning import Learned
from embryosim.models.guidance.reference import MAX_ROWS, output_times
from embryosim.models.guidance.reshaping import reshaped
from embryosim.models.replay import replay_table, show_frame
from embryosim.models.results.collector import NucleiCollector, TableCollector
from embryosim.models.rules.division import RULES, DivisionRule
from embryosim.models.rules.forces import velocities
from embryosim.models.rules.neighbours import neighbour_counts
from embryosim.models.rules.orientation import turned
from embryosim.models.rules.overlaps import separate
from embryosim.models.rules.population import MAX_NUCLEI, Population
from embryosim.models.rules.shares import Surroundings
from embryosim.models.settings import embryo_settings
from embryosim.models.tracks.reading.reader import read_tracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.tracks import Tracks
from embryosim.models.tracks.zebrafish import BUILT_IN

Force = Callable[["EmbryoModel"], ArrayLike]


class EmbryoModel(mesa.Model):
    """An embryo of `Nucleus` agents, guided by real tracks or by the built-in zebrafish.

    `settings` are those of `EmbryoSettings`, on top of `preset`, and of `ReadingSettings`. Each of
    `forces` takes the model and returns (n, 3) µm per source frame, which add to the built-in
    motion. `division_rule` is a name, or takes the model and a count and returns the rows of
    `columns` that divide.

    A new model shows its first frame and each step makes the next. One more step ends the run,
    since older versions of `mesa.batch_run` drop a model's last step.
    """

    def __init__(
        self,
        tracks: str | PathLike[str] | pd.DataFrame | Tracks | None = None,
        *,
        random_seed: int | None = None,
        rng: Any = None,
        preset: str | None = None,
        agent_class: type[Nucleus] = Nucleus,
        forces: Force | Iterable[Force] = (),
        division_rule: str | DivisionRule | None = None,
        **settings: Any,
    ) -> None:
        self.random_seed = chosen_seed(random_seed, settings.pop("seed", rng))
        super().__init__(rng=self.random_seed)
        if not (isinstance(agent_class, type) and issubclass(agent_class, Nucleus)):
            raise ValueError(f"`agent_class` must be a subclass of Nucleus, got {agent_class!r}")
        if division_rule is not None and not callable(division_rule):
            settings["division_rule"] = division_rule
        reading = {
            key: settings.pop(key) for key in ReadingSettings.model_fields if key in settings
        }
        self.settings = embryo_settings(preset, settings)
        self.agent_class = agent_class
        self.forces = [forces] if callable(forces) else list(forces)
        self.rule_name = "own" if callable(division_rule) else self.settings.division_rule
        self.division_rule = division_rule if callable(division_rule) else RULES[self.rule_name]

        source = BUILT_IN["zebrafish"]() if tracks is None else read_tracks(tracks, **reading)
        self.tracks = reshaped(source, self.settings)
        self.learned = Learned(self.tracks, self.settings)
        self.frames, self.source_times = output_times(self.tracks, self.settings.frame_rate)
        """The `t` of each output frame, which starts where the source's does, and its time."""
        self.t, self.source_time = self.frames[0], float(self.source_times[0])
        self.mode = self._choose_mode()
        self.columns = Columns(self, agent_class, agent_class.column_types())
        self.divisions = self.exits = 0
        self._surroundings: Surroundings | None = None
        self.datacollector = self._start_replay() if self.mode == "replay" else self._start()
        self._record()

    def step(self) -> None:
        """Make the next output frame, or end the run after the last."""
        if self.t == self.frames[-1]:
            self.running = False
            return
        self.t += 1
        if self.mode == "replay":
            self._show_replay()
        else:
            for time in self._stops():
                duration = time - self.source_time
                self._move(duration)  # Eq. 3 to 7
                self._grow_until(time)
                self._let_agents_act()
                self._population.renew(time, duration)  # Eq. 1 and 2: divisions, entries, exits
                self._separate()
        self._record()

    @property
    def nuclei(self) -> pd.DataFrame:
        """The nuclei table of the frames so far, sorted by `t`."""
        return self.datacollector.nuclei

    @property
    def frame_count(self) -> int:
        """The number of output frames, and of steps in a whole run."""
        return len(self.frames)

    @property
    def derived(self) -> dict[str, Any]:
        """What the model learned from the tracks or was told, ready for TOML."""
        return {"mode": self.mode, "fraction": self.learned.fraction, **self.learned.summary()}

    @property
    def nucleus_count(self) -> int:
        """The number of nuclei now."""
        return len(self.columns)

    @property
    def real_count(self) -> int:
        """The number of real nuclei now."""
        return int(self.real_counts[self.t - self.frames[0]])

    @cached_property
    def real_counts(self) -> np.ndarray:
        """The number of real nuclei at each of `frames`."""
        if self.mode == "replay":
            return np.diff(self._replay_starts)
        reference = self.learned.reference
        return np.interp(self.source_times, reference.times, reference.counts).round().astype(int)

    def real_positions(self, t: int | None = None) -> np.ndarray:
        """Return the (n, 3) positions of the real nuclei in output frame `t`; by default, now."""
        t = self.t if t is None else int(t)
        if t not in self.frames:
            raise ValueError(f"frame {t} is not among {self.frames[0]} to {self.frames[-1]}")
        if self.mode == "replay":
            return self._frame_of_replay(t)[POSITION].to_numpy()
        return self.learned.reference.at(self.source_times[t - self.frames[0]]).positions

    @property
    def mean_radius(self) -> float:
        """The mean radius of a nucleus now, in µm."""
        return self.learned.at(self.learned.radius, self.source_time)

    @property
    def cycle_range(self) -> tuple[float, float]:
        """The shortest and longest cycle now, in source frames."""
        low, high = (self.learned.at(curve, self.source_time) for curve in self.learned.cycle_range)
        return low, high

    @property
    def surroundings(self) -> Surroundings:
        """The real nuclei around each nucleus, as they were when the current move began."""
        if self._surroundings is None:
            learned = self.learned
            thinning = learned.fraction ** (-1 / learned.dimensions)
            self._surroundings = Surroundings(
                learned.reference.at(self.source_time),
                self.columns["position"].copy(),
                learned.neighbours,
                learned.at(learned.spacing, self.source_time) * thinning,
            )
        return self._surroundings

    def choose_mothers(self, count: int) -> np.ndarray:
        """Return the rows that the division rule picks, given that `count` should divide."""
        rows = np.asarray(self.division_rule(self, count))
        try:
            return np.arange(len(self.columns))[rows if rows.size else slice(0)]
        except IndexError as error:
            raise ValueError(f"a division rule must return rows or a mask: {error}") from None

    def _choose_mode(self) -> str:
        settings = self.settings
        plugged = self.forces or self.rule_name == "own" or self.agent_class is not Nucleus
        if settings.mode == "replay" and plugged:
            raise ValueError("a replay takes no `forces`, `agent_class` or own `division_rule`")
        if settings.mode != "auto":
            return settings.mode
        untouched = settings.fraction == settings.frame_rate == 1 and not settings.initial_count
        ours = VERSION_COLUMN in self.tracks.attributes
        return "replay" if ours and untouched and not plugged else "simulate"

    def _start(self) -> TableCollector:
        counts = self.learned.fraction * self.real_counts
        if counts.max() > MAX_NUCLEI or counts.sum() > MAX_ROWS:
            raise ValueError(
                f"{counts.max():,.0f} nuclei and {counts.sum():,.0f} rows exceed the limits of "
                f"{MAX_NUCLEI:,} and {MAX_ROWS:,}; lower `fraction` or `frame_rate`"
            )
        collector = NucleiCollector(
            frame_rate=self.settings.frame_rate, own_columns=self.agent_class.own_columns()
        )
        self._population = Population(self, collector)
        self._population.start()
        self._separate()
        return collector

    def _start_replay(self) -> TableCollector:
        self._replay = replay_table(self.learned, self.rng)
        edges = np.arange(self.frames[0], self.frames[-1] + 2)
        self._replay_starts = self._replay["t"].to_numpy().searchsorted(edges)
        self._show_replay()
        return TableCollector(self._replay)

    def _show_replay(self) -> None:
        self.source_time = self._frame_time
        show_frame(self, self._frame_of_replay(self.t))

    def _frame_of_replay(self, t: int) -> pd.DataFrame:
        index = t - self.frames[0]
        return self._replay.iloc[self._replay_starts[index] : self._replay_starts[index + 1]]

    @property
    def _frame_time(self) -> float:
        return float(self.source_times[self.t - self.frames[0]])

    def _stops(self) -> list[float]:
        """Return the times of the source's frames on the way to frame `t`, and then its own."""
        times, goal = self.learned.reference.times, self._frame_time
        first, last = times.searchsorted(self.source_time, "right"), times.searchsorted(goal)
        return [*times[first:last].tolist(), goal]

    def _move(self, duration: float) -> None:
        columns, self._surroundings = self.columns, None
        if not len(columns):
            return
        total = velocities(self.surroundings, columns["radius"], self.learned)
        for force in self.forces:
            velocity = np.asarray(force(self), float)
            if velocity.shape not in (total.shape, (3,)) or not np.isfinite(velocity).all():
                raise ValueError(
                    f"force {getattr(force, '__name__', force)} must return finite numbers "
                    f"of shape {total.shape}, got shape {velocity.shape}"
                )
            total += velocity
        columns["position"] += duration * total
        columns["rotation"] = turned(columns["rotation"], duration * columns["spin"])

    def _grow_until(self, time: float) -> None:
        radius, self.source_time = self.mean_radius, time
        self.columns["radius"] *= self.mean_radius / radius

    def _let_agents_act(self) -> None:
        """Run a subclass's `step`, once for each output frame."""
        if self.agent_class.step is Nucleus.step or self.source_time != self._frame_time:
            return
        self.agents.shuffle_do("step")
        if not (np.isfinite(self.columns["position"]).all() and (self.columns["radius"] > 0).all()):
            raise ValueError("an agent's `step` left a position or radius that is not valid")

    def _separate(self) -> None:
        if not self.settings.allow_overlap:
            separate(self.columns["position"], self.columns["radius"])

    def _record(self) -> None:
        columns, self._surroundings = self.columns, None
        if self.mode == "simulate":
            columns["density"] = neighbour_counts(columns["position"], self.learned.density_radius)
        self.datacollector.collect(self)
        columns["seen"] = True
        # Before Mesa 3.4.2, this registry of id counters keeps every model alive.
        getattr(mesa.Agent, "_ids", {}).pop(self, None)
