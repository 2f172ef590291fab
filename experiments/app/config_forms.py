"""The controls that change a session's config."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from embryosim.experiments.app import changes
from embryosim.experiments.app.changes import PRESET_GROUPS
from embryosim.experiments.app.experiment import Experiment, source_of
from embryosim.experiments.app.parts.buttons import Action, Buttons
from embryosim.experiments.app.parts.chooser import Chooser
from embryosim.experiments.app.parts.files import Upload
from embryosim.experiments.app.parts.form import Control, Controls, Form, as_text, listed
from embryosim.experiments.app.parts.notice import Notice
from embryosim.experiments.app.parts.part import Box, State
from embryosim.experiments.config.files import config_text
from embryosim.experiments.config.settings import FIELDS, Config, full_key


def setting(name: str, label: str, **more: Any) -> Control:
    """Return the control of a config's setting."""
    return Control.of(full_key(name), label, FIELDS[full_key(name)], **more)


def presets(group: str) -> Control:
    return Control(group, "Preset", "choice", choices=listed(PRESET_GROUPS[group]))


class ConfigForms:
    """Makes the tabs' forms of settings, and holds the parts that several tabs show."""

    def __init__(self, experiment: Experiment, notice: Notice) -> None:
        self._experiment, self._notice = experiment, notice
        self.all: list[Form] = []
        self._tracks = self._form(self._track_controls)
        chooser = Chooser("Open tracks", experiment.launch.uploads, self._open, named=False)
        self.tracks = Box("es-card", self._tracks, chooser)
        takes = [key.rpartition(".")[2] for key in FIELDS]
        anything = Control("set", "Any setting", "text", placeholder="name=value", takes=takes)
        self.differences = Box(
            "es-card es-differences", self._form(lambda: [anything]), Buttons(self._resets)
        )
        self.download = Buttons(lambda: [Action("Download config", self._download)])

    def form(self, *controls: Control) -> Form:
        """Return a form for controls from `setting` and `presets`."""
        return self._form(lambda: self._filled(controls, self._config))

    def check(self) -> None:
        """Refuse to act while the page shows a setting that is not in force."""
        for form in self.all:
            form.check()

    @property
    def _config(self) -> Config:
        return self._experiment.scene.config

    def _form(self, controls: Controls) -> Form:
        self.all.append(Form(self._notice, controls, self._apply))
        return self.all[-1]

    def _filled(self, controls: Sequence[Control], config: Config) -> list[Control]:
        inert = changes.without_effect(config, self._experiment.scene.run.model)
        return [
            replace(c, value=changes.value_of(config, c.name), inert=inert.get(c.name, ""))
            for c in controls
        ]

    def _track_controls(self) -> list[Control]:
        config, names = self._wanted(), self._experiment.names
        scale = setting("scale", "Scale, µm: z, y, x", kind="numbers")
        tracks = setting("tracks", "Tracks", kind="choice", choices=names, value=source_of(config))
        return [tracks, *self._filled([scale], config)]

    def _wanted(self) -> Config:
        """Return the config, with the tracks that were refused if there are any."""
        refused = self._tracks.refused.get("tracks")
        return self._with_tracks(refused["text"]) if refused else self._config

    def _with_tracks(self, source: str) -> Config:
        config = changes.changed(self._config, "tracks", source)
        return config.updated(reading=self._experiment.readings.get(source, config.reading))

    def _apply(self, name: str, value: Any) -> None:
        experiment, wanted = self._experiment, self._wanted()
        if name == "tracks":
            return experiment.adopt(self._with_tracks(value))
        if "tracks" in self._tracks.refused:
            reading = changes.changed(wanted, name, value).reading
            if reading != wanted.reading:  # they get another try with the new way to read them
                experiment.readings[source_of(wanted)] = reading
                return self._tracks.enter("tracks", source_of(wanted))
        is_2d = experiment.scene.run.model.learned.reference.flat_axis == 0
        if name == "field.voxel_size" and len(value or ()) == 2 and not is_2d:
            raise ValueError("The embryo is 3D, so a voxel has three sizes, as in 2, 0.5, 0.5")
        experiment.adopt(changes.changed(self._config, name, value))

    def _open(self, upload: Upload | None) -> None:
        if upload:
            self._experiment.offer_upload(upload)
            self._tracks.enter("tracks", str(upload.path))

    def _resets(self) -> list[Action]:
        actions = []
        for key, value in changes.differences(self._config).items():
            text = self._experiment.tracks_name if key == "tracks" else as_text(value) or "none"
            name, meaning = "preset", "Take back what this preset set"
            if key in FIELDS:
                name = key.rpartition(".")[2]
                meaning = f"Back to the default: {as_text(FIELDS[key].default) or 'auto'}"
            reset = partial(self._reset, key)
            actions.append(Action(f"Reset {key}", reset, beside=(name, text), help=meaning))
        label = "Reset all to the defaults" if actions else "All settings have their defaults"
        return [*actions, Action(label, self._reset, enabled=bool(actions))]

    def _reset(self, key: str | None = None) -> None:
        self._experiment.adopt(changes.changed(self._config, key, None) if key else Config())
        for form in self.all:
            form.refused = {name: why for name, why in form.refused.items() if key and name != key}

    def _download(self) -> State:
        self.check()
        config = self._experiment.reproducible()(None)
        return {"name": "config.toml", "content": config_text(config).encode()}
