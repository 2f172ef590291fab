"""The Mesa model of an embryo that follows a real one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.columns import Columns
from embryosim.agents.mesa_internals import Model
from embryosim.agents.nucleus import NUCLEUS_COLUMNS, Nucleus
from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.seeds import chosen_seed
from embryosim.agents.table import VERSION_COLUMN
from embryosim.models.collector import TableCollector
from embryosim.models.guidance.learning import Learned
from embryosim.models.guidance.reference import output_times
from embryosim.models.guidance.reshaping import reshaped
from embryosim.models.replay import Replay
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

Force = Callable[["EmbryoModel"], "ArrayLike"]
DivisionRule = Callable[["EmbryoModel", int], "ArrayLike"]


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
    divisions, entries, exits : int
        So far: the divisions; the nuclei that have appeared without a mother since the first frame;
        and those that have died, left or been removed.
    real_counts : ndarray
        The number of real nuclei at each of `frames`.

    Examples
    --------
    >>> from embryosim.models import EmbryoModel
    >>> model = EmbryoModel(fraction=0.1, random_seed=1)
    >>> model.run_model()
    >>> model.nuclei.groupby("t").size().iloc[[0, -1]].tolist()
    [25, 65]
    """

    real_counts: np.ndarray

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
        if not (isinstance(agent_class, type) and issubclass(agent_class, Nucleus)):
            raise ValueError(f"`agent_class` must be a subclass of Nucleus, got {agent_class!r}")
        self.agent_class = agent_class
        self.forces = [forces] if callable(forces) else list(forces)
        self.division_rule = division_rule if callable(division_rule) else None
        chosen: dict[str, Any] = dict(settings)
        if division_rule is not None and not callable(division_rule):
            chosen["division_rule"] = division_rule
        reading = {key: chosen.pop(key) for key in ReadingSettings.model_fields if key in chosen}
        self.settings = embryo_settings(preset, chosen)

        source = read_tracks(BUILT_IN["zebrafish"]() if tracks is None else tracks, **reading)
        check_plausible(source, self.settings.frame_rate)
        self.tracks = reshaped(source, self.settings)
        self.learned = Learned(self.tracks, self.settings)
        self.frames, self.source_times = output_times(self.tracks, self.settings.frame_rate)
        self.t, self.mode = self.frames[0], self._choose_mode()
        self.columns = Columns(self, agent_class, NUCLEUS_COLUMNS, agent_class.own_columns())
        self.divisions = self.entries = self.exits = 0
        self._run = Replay(self) if self.mode == "replay" else Simulation(self)
        self._collector = TableCollector(self._run, model_reporters or {}, agent_reporters or {})
        self.datacollector = self._collector  # which a user may replace
        self._collector.collect(self)

    def step(self) -> None:
        """Make the next output frame, or end the run after the last."""
        if self.t == self.frames[-1]:
            self.running = False
            return
        self._run.advance()
        self._collector.collect(self)

    @property
    def nuclei(self) -> pd.DataFrame:
        """The nuclei table of the frames so far, sorted by `t`."""
        return self._run.table()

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
    def real_count(self) -> int:
        """The number of real nuclei now."""
        return int(self.real_counts[self.t - self.frames[0]])

    def real_positions(self, t: int | None = None) -> np.ndarray:
        """Return the (n, 3) positions of the real nuclei in output frame `t`; by default, now."""
        t = self.t if t is None else int(t)
        if t not in self.frames:
            raise ValueError(f"frame {t} is not among {self.frames[0]} to {self.frames[-1]}")
        return self._run.real_positions(t)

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
        self._run.admit(nucleus, position)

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
