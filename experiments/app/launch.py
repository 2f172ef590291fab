"""What the command line gave, and every session starts from."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from embryosim.agents.nucleus import Nucleus
from embryosim.agents.support.images.opening import container_of
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.config.files import anchored
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import tracks_of
from embryosim.experiments.sweeps.methods import load
from embryosim.models import Tracks
from embryosim.renderers.renderer import Renderer


@dataclass(frozen=True)
class Launch:
    config: Config
    tracks: Tracks
    folder: Path
    agent_class: type[Nucleus] = Nucleus
    video: Path | None = None
    truth: Path | None = None
    result: Path | None = None
    reports: dict[str, Path] = field(default_factory=dict)
    """The only files that the server hands out, by their addresses."""

    @classmethod
    def of(
        cls, config: Config, folder: Path, agent_class: str | None = None, **paths: Path | None
    ) -> Self:
        """Read the tracks, and refuse a config that makes no embryo or cannot render it."""
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} is a file, not a folder")
        given = {name: path.resolve() for name, path in paths.items() if path}
        for path in given.values():
            if not container_of(path).exists():
                raise FileNotFoundError(f"{path}: no such file or folder")
        config = anchored(config, Path.cwd())
        tracks, own_class = tracks_of(config), _load_class(agent_class) if agent_class else Nucleus
        Renderer(EmbryoRun(config, tracks, own_class).moment.table(), config)
        video, truth, result = map(given.get, ("video", "truth", "result"))
        return cls(config, tracks, folder.resolve(), own_class, video, truth, result)

    @property
    def uploads(self) -> Path:
        return self.folder / "uploads"

    def link(self, report: Path) -> str:
        """Return an address at which the server shows a report."""
        address = f"/reports/{secrets.token_urlsafe(12)}/{report.name}"
        self.reports[address] = report
        return address


def _load_class(reference: str) -> type[Nucleus]:
    if not all(reference.rpartition(":")):
        raise ValueError(f"--agent-class takes FILE.py:CLASS or MODULE:CLASS, not {reference!r}")
    try:
        loaded = load(reference)
    except Exception as error:
        raise ValueError(f"Cannot load {reference}: {type(error).__name__}: {error}") from error
    if not (isinstance(loaded, type) and issubclass(loaded, Nucleus)):
        raise ValueError(f"{reference} is no subclass of embryosim.agents.Nucleus")
    return loaded
