"""What the command line gave, and every session starts from."""

import secrets
from pathlib import Path

from embryosim.agents.nucleus import Nucleus
from embryosim.agents.support.images.opening import container_of
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.config.files import anchored
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import tracks_of
from embryosim.experiments.sweeps.methods import load
from embryosim.renderers.renderer import Renderer


class Launch:
    """Reads the tracks, and refuses a config that makes no embryo or cannot render it.

    The `paths` are a `video`, a `truth` and a `result` to open.
    """

    def __init__(
        self, config: Config, folder: Path, agent_class: str | None = None, **paths: Path | None
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} is a file, not a folder")
        self.folder, self.uploads = folder.resolve(), folder.resolve() / "uploads"
        self.paths = {name: path.resolve() for name, path in paths.items() if path}
        for path in self.paths.values():
            if not container_of(path).exists():
                raise FileNotFoundError(f"{path}: no such file or folder")
        self.config = anchored(config, Path.cwd())
        self.agent_class = _load_class(agent_class) if agent_class else Nucleus
        self.tracks = tracks_of(self.config)
        self._unused = [EmbryoRun(self.config, self.tracks, self.agent_class)]
        Renderer(self._unused[0].moment.table(), self.config)
        self.reports: dict[str, Path] = {}
        """The only files that the server hands out, by their addresses."""

    def new_run(self) -> EmbryoRun:
        if self._unused:
            return self._unused.pop()
        return EmbryoRun(self.config, self.tracks, self.agent_class)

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
