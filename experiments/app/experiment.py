"""The embryo and the microscope that a session has set up, which all its tabs share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

from embryosim.agents.support.progress import Progress
from embryosim.experiments.app import changes
from embryosim.experiments.app.changes import FIELDS, PRESET_GROUPS
from embryosim.experiments.app.colours import Palette
from embryosim.experiments.app.embryo_run import Ablations, EmbryoRun
from embryosim.experiments.app.launch import Launch
from embryosim.experiments.app.parts.buttons import Action, Buttons, File
from embryosim.experiments.app.parts.chooser import Chooser
from embryosim.experiments.app.parts.files import new_folder
from embryosim.experiments.app.parts.form import Control, Form, as_text, listed
from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.parts.part import Box
from embryosim.experiments.app.preview import Preview, for_finished_table
from embryosim.experiments.config.files import config_text
from embryosim.experiments.config.settings import Config, full_key
from embryosim.experiments.generation.simulation import tracks_of
from embryosim.models import Tracks, write_tracks
from embryosim.models.tracks.zebrafish import BUILT_IN

Reproducible = Callable[[Progress | None], Config]


class Scene(NamedTuple):
    """What is replaced together, so that the config is always that of the embryo on screen."""

    config: Config
    tracks: Tracks
    run: EmbryoRun
    palette: Palette
    preview: Preview

    @classmethod
    def of(cls, config: Config, tracks: Tracks, run: EmbryoRun) -> "Scene":
        return cls(config, tracks, run, Palette(run.model), Preview(run))


def setting(name: str, label: str, **more: Any) -> Control:
    """Return the control of a config's setting."""
    return Control.of(full_key(name), label, FIELDS[full_key(name)], **more)


def presets(group: str) -> Control:
    return Control(group, "Preset", "choice", choices=listed(PRESET_GROUPS[group]))


class Experiment:
    """`changed` is called whenever the page must be brought up to date."""

    def __init__(self, launch: Launch, notice: Notice, changed: Callable[[], None]) -> None:
        self.launch, self.notice, self.changed = launch, notice, changed
        self.scene = self._grown(launch.config, launch.tracks)
        self.names = listed(list(BUILT_IN))
        """What the page calls each of the tracks that it offers."""
        self.names = self._names_with(_source(launch.config), Path(_source(launch.config)).name)
        self._readings = {_source(launch.config): launch.config.reading}
        self.forms: list[Form] = []
        self._lock = RLock()
        self._stored: tuple[EmbryoRun, Ablations, Path] | None = None

        self._tracks = self._form(self._track_controls)
        self._chooser = Chooser("Open tracks", launch.uploads, notice, self._open, named=False)
        self.tracks_box = Box("es-card", [self._tracks, self._chooser])
        takes = [key.rpartition(".")[2] for key in FIELDS]
        anything = Control("set", "Any setting", "text", placeholder="name=value", takes=takes)
        reset = Buttons(notice, self._resets)
        self.differences_box = Box(
            "es-card es-differences", [self._form(lambda: [anything]), reset]
        )
        self.download = Buttons(notice, lambda: [Action("Download config", self._download)])

    @property
    def tracks_name(self) -> str:
        return self.names[_source(self.scene.config)]

    def form(self, controls: Sequence[Control]) -> Form:
        """Return a form for controls from `setting` and `presets`."""
        return self._form(lambda: self._filled(controls, self.scene.config))

    def check(self) -> None:
        """Refuse to act while the page shows a setting that is not in force."""
        for form in self.forms:
            form.check()

    def adopt(self, config: Config, tracks_name: str = "") -> None:
        """Make `config` the session's, or raise and leave all as it was."""
        with self._lock:
            old, source = self.scene, _source(config)
            is_same = (source, config.reading) == (_source(old.config), old.config.reading)
            if is_same and (config.seed, config.embryo) == (old.config.seed, old.config.embryo):
                config.kept_frames(old.run.model.frames)
                old.preview.renderer(config)  # which refuses optics that cannot be
                self.scene = old._replace(config=config)
            else:
                scene = self._grown(config, old.tracks if is_same else self._read(config))
                self.names = self._names_with(source, tracks_name or self._chooser.name)
                self.scene, self._readings[source] = scene, config.reading
                if (upload := self._chooser.upload) and source == str(upload.path):
                    upload.kept = True

    def replace_run(self, run: EmbryoRun | None = None) -> None:
        """Go on with another `run` of the same settings, or start again."""
        with self._lock:
            config, tracks, *_ = self.scene
            self.scene = Scene.of(config, tracks, run) if run else self._grown(config, tracks)

    def reproducible(self) -> Reproducible:
        """Return a function that gives a config of the embryo as it is on screen now.

        A config holds neither ablations nor a class, so such an embryo is stored as a table.
        """
        (config, _, run, _, preview), ablations = self.scene, self.scene.run.ablations
        if not run.perturbed:
            return lambda progress: config
        replay, name = for_finished_table(config), self.tracks_name.partition(".")[0]

        def stored(progress: Progress | None) -> Config:
            known = self._stored
            if not (known and known[:2] == (run, ablations) and known[2].exists()):
                table = preview.table(ablations, progress)
                folder = new_folder(self.launch.folder / "embryos", f"{name}-perturbed")
                write_tracks(table, folder / f"{folder.name}.parquet")
                known = self._stored = run, ablations, folder / f"{folder.name}.parquet"
            return replay.updated(tracks=known[2])

        return stored

    def _names_with(self, source: str, name: str) -> dict[str, str]:
        """Return `names` with one for `source`, which is numbered if other tracks have it."""
        numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
        free = next(each for each in numbered if each not in self.names.values())
        return self.names | {source: self.names.get(source, free)}

    def _grown(self, config: Config, tracks: Tracks) -> Scene:
        return Scene.of(config, tracks, EmbryoRun(config, tracks, self.launch.agent_class))

    def _read(self, config: Config) -> Tracks:
        first, upload = self.launch.config, self._chooser.upload
        if (_source(config), config.reading) == (_source(first), first.reading):
            return self.launch.tracks
        if upload and config.tracks == str(upload.path) and not upload.kept:
            return upload.read_tracks(lambda path: tracks_of(config))
        return tracks_of(config)

    def _form(self, controls: Callable[[], Sequence[Control]]) -> Form:
        form = Form(self.notice, controls, self._apply)
        form.on_entry = self.changed
        self.forms.append(form)
        return form

    def _filled(self, controls: Sequence[Control], config: Config) -> list[Control]:
        inert = changes.without_effect(config, self.scene.run.model)

        def value(name: str) -> Any:
            return config.value(name) if name in FIELDS else changes.preset_in_force(config, name)

        return [replace(c, value=value(c.name), inert=inert.get(c.name, "")) for c in controls]

    def _track_controls(self) -> list[Control]:
        config, upload = self._wanted(), self._chooser.upload
        offered = self._names_with(str(upload.path), upload.name) if upload else self.names
        scale = setting("scale", "Scale, µm: z, y, x", kind="numbers")
        tracks = setting("tracks", "Tracks", kind="choice", choices=offered, value=_source(config))
        return [tracks, *self._filled([scale], config)]

    def _wanted(self) -> Config:
        """Return the config, with the tracks that were refused if there are any."""
        refused = self._tracks.refused.get("tracks")
        return self._with_tracks(refused["text"]) if refused else self.scene.config

    def _with_tracks(self, source: str) -> Config:
        config = changes.changed(self.scene.config, "tracks", source)
        return config.updated(reading=self._readings.get(source, config.reading))

    def _apply(self, name: str, value: Any) -> None:
        def with_entry(config: Config) -> Config:
            if name == "set":
                return changes.assigned(config, value or "")
            return changes.changed(config, name, value)

        if name == "tracks":
            return self.adopt(self._with_tracks(value))
        wanted = self._wanted()
        if "tracks" in self._tracks.refused and with_entry(wanted).reading != wanted.reading:
            # Tracks that were refused get another try with the new way to read them.
            self._readings[_source(wanted)] = with_entry(wanted).reading
            return self._tracks.enter("tracks", _source(wanted))
        is_2d = self.scene.run.model.learned.reference.flat_axis == 0
        if name == "field.voxel_size" and len(value or ()) == 2 and not is_2d:
            raise ValueError("The embryo is 3D, so a voxel has three sizes, as in 2, 0.5, 0.5")
        self.adopt(with_entry(self.scene.config))

    def _open(self) -> None:
        self._tracks.enter("tracks", str(self._chooser.path))
        self.changed()

    def _resets(self) -> list[Action]:
        config = self.scene.config
        values = {
            key: as_text(value) or "none" for key, value in changes.differences(config).items()
        }
        if "tracks" in values:
            values["tracks"] = self.tracks_name
        rows = {
            group: ("preset", name)
            for group, names in PRESET_GROUPS.items()
            if (name := changes.preset_in_force(config, group)) != names[0]
        }
        rows |= {key: (key.rpartition(".")[2], text) for key, text in values.items()}
        actions = [
            Action(f"Reset {key}", partial(self._reset, key), beside=texts, help=_default(key))
            for key, texts in rows.items()
        ]
        label = "Reset all to the defaults" if rows else "All settings have their defaults"
        return [*actions, Action(label, self._reset, enabled=bool(rows))]

    def _reset(self, key: str | None = None) -> None:
        self.adopt(changes.changed(self.scene.config, key, None) if key else Config())
        for form in self.forms:
            for name in [key] if key else list(form.refused):
                form.refused.pop(name, None)
        self.changed()

    def _download(self) -> File:
        self.check()
        return File("config.toml", config_text(self.reproducible()(None)).encode())


def _source(config: Config) -> str:
    return config.tracks or "zebrafish"


def _default(key: str) -> str:
    if key not in FIELDS:
        return "Take back what this preset set"
    return f"Back to the default: {as_text(FIELDS[key].default) or 'auto'}"
