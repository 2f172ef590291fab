"""The embryo and the microscope that a session has set up, which all its tabs share."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from threading import RLock
from typing import NamedTuple

from embryosim.agents.support.progress import Progress
from embryosim.experiments.app.colours import Palette
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.app.launch import Launch
from embryosim.experiments.app.parts.files import Upload
from embryosim.experiments.app.preview import Preview, for_finished_table
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import tracks_of
from embryosim.models import Tracks
from embryosim.models.tracks.zebrafish import BUILT_IN

Reproducible = Callable[[Progress | None], Config]


class Scene(NamedTuple):
    """What is replaced together, so that the config is always that of the embryo on screen."""

    config: Config
    run: EmbryoRun
    palette: Palette
    preview: Preview


class Experiment:
    def __init__(self, launch: Launch) -> None:
        self.launch, self._lock = launch, RLock()
        self.scene = _scene(launch.config, launch.new_run())
        self.names = {name: name for name in BUILT_IN}
        """What the page calls each of the tracks that it offers."""
        self.readings = {source_of(launch.config): launch.config.reading}
        """How each of them was read last."""
        self._upload: Upload | None = None
        self.offer(source_of(launch.config), Path(source_of(launch.config)).name)

    @property
    def tracks_name(self) -> str:
        return self.names[source_of(self.scene.config)]

    def offer(self, source: str, name: str) -> None:
        """Offer the tracks at `source` under a `name`, which is numbered if others have it."""
        numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
        self.names.setdefault(source, next(n for n in numbered if n not in self.names.values()))

    def offer_upload(self, upload: Upload) -> None:
        """Offer these tracks, in place of an earlier upload that no embryo was grown from."""
        if self._upload and not self._upload.kept:
            del self.names[str(self._upload.path)]
            self.readings.pop(str(self._upload.path), None)
        self._upload = upload
        self.offer(str(upload.path), upload.name)

    def adopt(self, config: Config) -> None:
        """Make `config` the session's, or raise and leave all as it was."""
        with self._lock:
            old, source = self.scene, source_of(config)
            is_same = (source, config.reading) == (source_of(old.config), old.config.reading)
            if is_same and (config.seed, config.embryo) == (old.config.seed, old.config.embryo):
                config.kept_frames(old.run.model.frames)
                old.preview.renderer(config)  # which refuses optics that cannot be
                self.scene = old._replace(config=config)
                return
            tracks = old.run.tracks if is_same else self._read(config)
            self.scene = _scene(config, EmbryoRun(config, tracks, self.launch.agent_class))
            self.readings[source] = config.reading
            if self._upload and source == str(self._upload.path):
                self._upload.kept = True

    def replace_run(self, run: EmbryoRun) -> None:
        """Go on with another `run` of the same settings."""
        with self._lock:
            self.scene = _scene(self.scene.config, run)

    def reproducible(self) -> Reproducible:
        """Return a function that gives a config of the embryo as it is on screen now.

        A config holds neither ablations nor a class, so such an embryo is stored as a table.
        """
        config, run, _, preview = self.scene
        if not run.perturbed:
            return lambda progress: config
        replay, ablations = for_finished_table(config), run.ablations
        place = self.launch.folder / "embryos", f"{self.tracks_name.partition('.')[0]}-perturbed"
        return lambda progress: replay.updated(tracks=preview.stored(ablations, *place, progress))

    def _read(self, config: Config) -> Tracks:
        if self._upload and config.tracks == str(self._upload.path) and not self._upload.kept:
            return self._upload.read_tracks(lambda path: tracks_of(config))
        return tracks_of(config)


def source_of(config: Config) -> str:
    return config.tracks or "zebrafish"


def _scene(config: Config, run: EmbryoRun) -> Scene:
    return Scene(config, run, Palette(run), Preview(run))
