"""The set cover at work, on the microscope's slice or on an image of the user's."""

from pathlib import Path
from typing import Any, get_args

from embryosim.experiments.app.cover_run import CoverRun
from embryosim.experiments.app.displays import Plane
from embryosim.experiments.app.experiment import Experiment
from embryosim.experiments.app.images import (
    IMAGE_OPTIONS,
    Frames,
    Position,
    checked_option,
    plane_of,
)
from embryosim.experiments.app.parts.buttons import Action, Buttons, File
from embryosim.experiments.app.parts.chooser import Chooser
from embryosim.experiments.app.parts.files import Upload
from embryosim.experiments.app.parts.form import Control, listed, stops
from embryosim.experiments.app.parts.part import Box, Part
from embryosim.experiments.app.preview import place_among_nuclei, rendered_slice
from embryosim.experiments.app.tabs.microscope import MicroscopeTab
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.segmentation.settings import SegmentationSettings, checked_settings

_FIELDS = SegmentationSettings.model_fields
_METHODS = [name for name in get_args(_FIELDS["method"].annotation) if name != "otsu"]
_MARGIN = 12


class SegmentationTab(Tab):
    name = "Segmentation"
    uses_config = False

    def __init__(self, experiment: Experiment, microscope: MicroscopeTab) -> None:
        super().__init__(experiment, Part("pictures"))
        self._cover: CoverRun | None = None
        self._failure: Exception = ValueError("No image is open")
        self._microscope, self._plots = microscope, Part("plots")
        self._notes: tuple[str, ...] = ()
        self._loaded: object = None
        self._position = Position(self.notice, self._open, live=False)
        self.chooser = Chooser(
            "Open an image", self.launch.uploads, self.notice, self._open_new, check=_check
        )
        options = self.form(lambda: IMAGE_OPTIONS if self.chooser.path else [], checked_option)
        options.on_entry = self._open
        self._options, self._buttons = options, Buttons(self.notice, self._actions)
        self.sidebar = [
            Box("es-card", [self.form(self._settings, self._start_with)]),
            Box("es-card", [self.chooser, options, self._position.form]),
        ]
        rejected = Control("rejected", "Show rejected candidates", "switch", True)
        tools = Box("es-toolbar", [self.form(lambda: [rejected]), self._buttons])
        self.main = [tools, self.view, self._plots]

    @property
    def run(self) -> CoverRun | None:
        return self._cover

    def reset(self) -> None:
        if self._cover:
            self._cover = self._new_cover(self._cover.plane, self.values)

    def opened(self) -> None:
        """Take the microscope's present slice, unless that would lose any work."""
        if not self.chooser.path and not (self._cover and self._cover.model.steps):
            self._load()

    def draw(self) -> None:
        if not (cover := self._cover):
            self.view.show({"error": self.notice.explain(self._failure)})
            return self._plots.show({})
        pictures, plots = cover.states(rejected=self.values["rejected"])
        pictures["legend"] += [{"text": self.notice.words(note)} for note in self._notes]
        subject = f"{self.chooser.name} {cover.plane.pixels.shape} {cover.plane.spacing}"
        self.view.show(pictures | {"subject": subject})
        self._plots.show(plots)
        self._buttons.update()

    def _settings(self) -> list[Control]:
        unit = self._cover.plane.unit if self._cover else "µm"
        is_mbc = self.values.get("method") == "mbc"
        controls: dict[str, tuple[str, dict[str, Any]]] = {
            "method": ("Method", {"choices": listed(_METHODS)}),
            "samples_per_nucleus": ("Samples", {"slider": stops(0.25, 10, 0.25)}),
            "min_radius": (f"Least radius, {unit}", {}),
            "max_radius": (f"Greatest radius, {unit}", {}),
            "rounds": ("Rounds", {}),
            "reweight": ("Reweight", {"inert": "No effect with mbc" * is_mbc}),
        }
        return [
            Control.of(name, label, _FIELDS[name], value=_FIELDS[name].default, **more)
            for name, (label, more) in controls.items()
        ]

    def _actions(self) -> list[Action]:
        use_slice = Action("Use the microscope's slice", lambda: self.chooser.choose(None))
        if not (cover := self._cover):
            return [use_slice]
        stem = self.chooser.stem or "slice"

        def labels() -> File:
            return File(f"{stem}_labels.tif", cover.as_tiff(cover.labels()))

        return [
            use_slice,
            Action("Save labels", labels, cover.model.steps > 0),
            Action("Save image", lambda: File(f"{stem}.tif", cover.as_tiff(cover.plane.pixels))),
        ]

    def _start_with(self, name: str, value: Any) -> Any:
        values = self.values | {name: value}
        checked_settings(**_settings_among(values))
        if self._cover:
            self._cover = self._new_cover(self._cover.plane, values)
        return value

    def _new_cover(self, plane: Plane, values: dict[str, Any]) -> CoverRun:
        return CoverRun(plane, _settings_among(values), self.experiment.scene.config.seed)

    def _open_new(self) -> None:
        """Forget what suited the last image."""
        self._loaded = None
        self._position.forget()
        self._options.refused.clear()
        self.values |= dict.fromkeys([*(c.name for c in IMAGE_OPTIONS), "min_radius", "max_radius"])
        self._open()

    def _open(self) -> None:
        wanted = [
            *(self.values.get(c.name) for c in IMAGE_OPTIONS),
            *self._position.wanted.values(),
        ]
        if wanted != self._loaded:
            self._loaded = wanted
            with self.notice.guard("Reading the image"):
                self._load()
        self.experiment.changed()

    def _load(self) -> None:
        path, self._notes = self.chooser.path, ()
        try:
            plane = self._own_plane(path) if path else self._rendered_plane()
            self._cover = self._new_cover(plane, self.values)
        except Exception as error:
            self._cover, self._failure = None, error

    def _own_plane(self, path: Path) -> Plane:
        frames = Frames(path, **{c.name: self.values[c.name] for c in IMAGE_OPTIONS})
        frame, image, z = frames.at(self._position)
        self._notes = image.notes
        return plane_of(frame.name, image, z)

    def _rendered_plane(self) -> Plane:
        """Return the part of the microscope's slice that holds nuclei."""
        config, _, run, _, preview = self.experiment.scene
        renderer, t = preview.renderer(config), run.moment.t
        place = place_among_nuclei(renderer, t, 0, self._microscope.values["z"])
        plane, labels = rendered_slice(renderer, t, 0, place)
        if not labels.any():
            return plane
        box = (slice(max(at.min() - _MARGIN, 0), at.max() + _MARGIN) for at in labels.nonzero())
        return plane._replace(pixels=plane.pixels[tuple(box)])


def _settings_among(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in _FIELDS and value is not None}


def _check(upload: Upload | None) -> None:
    if upload:
        upload.check_images()
