"""The Mesa model of an embryo that follows a real one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.columns import Columns
from embryosim.agents.mesa_internals import AgentSet, Model
from embryosim.agents.nucleus import NUCLEUS_COLUMNS, Nucleus
from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.seeds import chosen_seed
from embryosim.agents.table import POSITION, VERSION_COLUMN
from embryosim.models import user_code
from embryosim.models.guidance.learning import Learned
from embryosim.models.guidance.reference import MAX_ROWS, output_times
from embryosim.models.guidance.reshaping import reshaped
from embryosim.models.replay import UNCHANGEABLE, Replay
from embryosim.models.results.collector import NucleiCollector, Reporters, TableCollector
from embryosim.models.results.replay_table import replay_table
from embryosim.models.rules.neighbours import neighbour_counts
from embryosim.models.rules.population import MAX_NUCLEI
from embryosim.models.settings import EmbryoSettings, embryo_settings
from embryosim.models.simulation import Simulation
from embryosim.models.space import EmbryoSpace
from embryosim.models.tracks.plausibility import check_plausible
from embryosim.models.tracks.reading.reader import read_tracks
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.models.tracks.tracks import Tracks
from embryosim.models.tracks.zebrafish import BUILT_IN

if TYPE_CHECKING:
    from embryosim.models.keywords import ModelKeywords

Force = Callable[["EmbryoModel"], ArrayLike]
DivisionRule = Callable[["EmbryoModel", int], ArrayLike]


@takes_settings(EmbryoSettings, ReadingSettings)
class EmbryoModel(Model):
    """An embryo of `Nucleus` agents, guided by real tracks or by the built-in zebrafish.

    A new model shows its first frame and each step makes the next. One more step ends the run,
    since older versions of `mesa.batch_run` drop a model's last step. What your code does to the
    agents lasts, and with one seed all else happens as in the unperturbed run.

    Parameters
    ----------
    tracks : path, DataFrame or Tracks, optional
        The real tracks, as `read_tracks` takes them. By default, the built-in zebrafish.
    random_seed : int, optional
        Decides the lineage. Without any seed, the model draws one and keeps it under this name.
    rng, seed : int, optional
        Mesa's names for the seed; `random_seed` takes precedence.
    preset : str or sequence of str, optional
        "paper", "dense", "fast" or "separate". Later presets and your own settings win.
    agent_class : subclass of Nucleus
        The class of the nuclei. Its `step` is called once for each output frame.
    forces : callable or iterable of callables
        Each takes the model and returns (n, 3) or (3,) z, y, x in µm per source frame, which add to
        the built-in motion.
    division_rule : str or callable, optional
        "share" (the default), "density", "oldest" or "cycle"; or a function that takes the model
        and a count, and returns the rows of `columns` that divide.
    model_reporters, agent_reporters : mapping, optional
        Further values to collect in each frame, in the forms that `mesa.DataCollector` takes.

    Attributes
    ----------
    columns : Columns
        The agents' attributes now, as one array for each name.
    frames : range
        The `t` of each output frame, which starts where the source's does.
    t : int
        The present frame.

    Examples
    --------
    >>> from embryosim.models import EmbryoModel
    >>> model = EmbryoModel(fraction=0.1, random_seed=1)
    >>> model.run_model()
    >>> model.nuclei.groupby("t").size().iloc[[0, -1]].tolist()
    [25, 65]
    """

    def __init__(
        self,
        tracks: str | PathLike[str] | pd.DataFrame | Tracks | None = None,
        *,
        random_seed: int | None = None,
        rng: int | np.random.Generator | None = None,
        seed: int | None = None,
        preset: str | Sequence[str] | None = None,
        agent_class: type[Nucleus] = Nucleus,
        forces: Force | Iterable[Force] = (),
        division_rule: str | DivisionRule | None = None,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        **settings: "Unpack[ModelKeywords]",
    ) -> None:
        self.random_seed = chosen_seed(random_seed, rng if seed is None else seed)
        super().__init__(rng=self.random_seed)
        self.agent_class = user_code.checked_class(agent_class)
        self.forces = [forces] if callable(forces) else list(forces)
        self.division_rule = division_rule if callable(division_rule) else None
        chosen: dict[str, Any] = dict(settings)
        if division_rule is not None and not callable(division_rule):
            chosen["division_rule"] = division_rule
        reading = {key: chosen.pop(key) for key in ReadingSettings.model_fields if key in chosen}
        self.settings = embryo_settings(preset, chosen)

        source = BUILT_IN["zebrafish"]() if tracks is None else read_tracks(tracks, **reading)
        check_plausible(source, self.settings.frame_rate)
        self.tracks = reshaped(source, self.settings)
        self.learned = Learned(self.tracks, self.settings)
        self.frames, self.source_times = output_times(self.tracks, self.settings.frame_rate)
        self.t, self.mode = self.frames[0], self._choose_mode()
        self.columns = Columns(self, agent_class, NUCLEUS_COLUMNS, agent_class.own_columns())
        start = self._start_replay if self.mode == "replay" else self._start_simulation
        self._run, self._collector = start(user_code.reporters(model_reporters, agent_reporters))
        self.datacollector = self._collector
        self._record()

    def step(self) -> None:
        """Make the next output frame, or end the run after the last."""
        if self.t == self.frames[-1]:
            self.running = False
            return
        if isinstance(self._run, Replay):
            self._run.show(self.t + 1)
            self.t += 1
        else:
            self.t += 1
            self._simulate(self._run)
        self._record()

    @property
    def nuclei(self) -> pd.DataFrame:
        """The nuclei table of the frames so far, sorted by `t`."""
        return self._collector.nuclei

    @cached_property
    def space(self) -> EmbryoSpace:
        """The nuclei as Mesa's continuous space, in x, y, z."""
        return EmbryoSpace(self.columns, self.tracks.positions)

    @property
    def source_time(self) -> float:
        """The time of the present frame, in source frames."""
        return float(self.source_times[self.t - self.frames[0]])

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
    def divisions(self) -> int:
        """The number of divisions so far."""
        return self._run.divisions

    @property
    def entries(self) -> int:
        """The number of nuclei that have appeared without a mother since the first frame."""
        return self._run.entries

    @property
    def exits(self) -> int:
        """The number of nuclei that have died, left or been removed so far."""
        return self._run.exits

    @property
    def real_count(self) -> int:
        """The number of real nuclei now."""
        return int(self.real_counts[self.t - self.frames[0]])

    @cached_property
    def real_counts(self) -> np.ndarray:
        """The number of real nuclei at each of `frames`."""
        if self.mode == "replay" and isinstance(self._run, Replay):  # a simulation needs them first
            return np.bincount(self._run.table["t"] - self.frames[0], minlength=len(self.frames))
        reference = self.learned.reference
        return np.interp(self.source_times, reference.times, reference.counts).round().astype(int)

    def real_positions(self, t: int | None = None) -> np.ndarray:
        """Return the (n, 3) positions of the real nuclei in output frame `t`; by default, now."""
        t = self.t if t is None else int(t)
        if t not in self.frames:
            raise ValueError(f"frame {t} is not among {self.frames[0]} to {self.frames[-1]}")
        if isinstance(self._run, Replay):
            return self._run.frame(t)[POSITION].to_numpy()
        return self.learned.reference.at(self.source_times[t - self.frames[0]]).positions

    @property
    def mean_radius(self) -> float:
        """The mean radius of a nucleus now, in µm."""
        return self.learned.at(self.learned.radius, self.source_time)

    @property
    def cycle_range(self) -> tuple[float, float]:
        """The shortest and longest cycle now, in source frames."""
        return self.learned.cycles_at(self.source_time)

    def admit(self, nucleus: Nucleus, position: ArrayLike | None) -> None:
        """Take in a nucleus that a user is making; `Nucleus(model, position)` calls this."""
        if isinstance(self._run, Replay):
            raise ValueError(UNCHANGEABLE)
        self._run.admit(nucleus, user_code.checked_start(self, nucleus, position))

    def _choose_mode(self) -> str:
        settings = self.settings
        plugged = self.forces or self.division_rule or self.agent_class is not Nucleus
        if settings.mode == "replay" and plugged:
            raise ValueError("a replay takes no `forces`, `agent_class` or own `division_rule`")
        if settings.mode != "auto":
            return settings.mode
        untouched = settings.fraction == settings.frame_rate == 1 and not settings.initial_count
        ours = VERSION_COLUMN in self.tracks.attributes
        return "replay" if ours and untouched and not plugged else "simulate"

    def _start_simulation(
        self, reporters: list[Reporters]
    ) -> tuple[Simulation | Replay, TableCollector]:
        counts = self.learned.fraction * self.real_counts
        if counts.max() > MAX_NUCLEI or counts.sum() > MAX_ROWS:
            raise ValueError(
                f"{counts.max():,.0f} nuclei and {counts.sum():,.0f} rows exceed the limits of "
                f"{MAX_NUCLEI:,} and {MAX_ROWS:,}; lower `fraction` or `frame_rate`"
            )
        collector = NucleiCollector(self.settings.frame_rate, list(self.columns.own), *reporters)
        return Simulation(self.learned, self.columns, collector, self.random_seed), collector

    def _start_replay(
        self, reporters: list[Reporters]
    ) -> tuple[Simulation | Replay, TableCollector]:
        replay = Replay(
            replay_table(self.learned, self.rng), self.columns, self.settings.frame_rate
        )
        replay.show(self.t)
        return replay, TableCollector(replay.table, *reporters)

    def _simulate(self, simulation: Simulation) -> None:
        """Advance to frame `t`, with a stop at each source frame on the way."""
        times, goal = self.learned.reference.times, self.source_time
        stops = times[
            times.searchsorted(simulation.control.time, "right") : times.searchsorted(goal)
        ]
        rule = (lambda count: user_code.mothers(self, count)) if self.division_rule else None
        for time in [*stops.tolist(), goal]:
            duration = time - simulation.control.time
            simulation.move_until(time, user_code.velocities(self))  # Eq. 3 to 7
            if time == goal:
                self._let_agents_act()
            simulation.renew(duration, rule)  # Eq. 1 and 2: divisions, entries and exits

    def _let_agents_act(self) -> None:
        """Run the `step` of subclasses. A newborn waits until a frame has shown it."""
        kinds = [kind for kind in self.agent_types if issubclass(kind, Nucleus)]
        if any(kind.step is not Nucleus.step for kind in kinds):
            acting = self.columns["seen"] | (self.columns["parent_track_id"] == 0)
            for agent in list(AgentSet(self.columns.agents[acting], self.random).shuffle()):
                if agent in self.agents:
                    agent.step()

    def _record(self) -> None:
        if isinstance(self._run, Replay):
            self._collector.collect(self)
            return
        columns = self.columns
        columns["density"] = neighbour_counts(columns["position"], self.learned.density_radius)
        self._collector.collect(self)
        self._run.mark_seen()
