"""What the command line gave, and every visitor starts from."""

from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from typing import ClassVar, Self

from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.config.files import anchored
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import tracks_of
from embryosim.models import Tracks
from embryosim.renderers.renderer import Renderer


@dataclass(frozen=True)
class Launch:
    config: Config
    tracks: Tracks
    folder: Path
    productions: dict[Thread, Event] = field(default_factory=dict)
    """The threads that write datasets, each with the event that stops it."""

    current: ClassVar["Launch"]
    """That of this process's server."""

    @classmethod
    def of(cls, config: Config, folder: Path) -> Self:
        """Read the tracks, and refuse a config that makes no embryo or cannot film it."""
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} is a file, not a folder")
        config = anchored(config, Path.cwd())
        tracks = tracks_of(config)
        Renderer(EmbryoRun(config, tracks).moment.table(), config)
        return cls(config, tracks, folder.resolve())

    def stop_productions(self) -> None:
        for thread, stop in list(self.productions.items()):
            stop.set()
            thread.join()
