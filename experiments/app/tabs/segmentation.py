"""The set cover at work, on the microscope's slice or on an image of the user's."""

from typing import Any, get_args

import numpy as np

from embryosim.experiments.app.cover_run import CoverRun
from embryosim.experiments.app.displays import Plane
from embryosim.experiments.app.images import Images
from embryosim.experiments.app.parts.buttons import Action, Buttons
from embryosim.experiments.app.parts.form import Control, Options, listed, stops
from embryosim.experiments.app.parts.part import Box, Part, State
from embryosim.experiments.app.preview import place_among_nuclei, rendered_slice
from embryosim.experiments.app.tabs.microscope import MicroscopeTab
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.segmentation.settings import SegmentationSettings, checked_settings

_FIELDS = SegmentationSettings.model_fields
_METHODS = [name for name in get_args(_FIELDS["method"].annotation) if name != "otsu"]
_REJECTED = Control("rejected", "Show rejected candidates", "switch", True)
_MARGIN = 12


class SegmentationTab(Tab):
    name = "Segmentation"
    uses_config = False
    microscope: MicroscopeTab
    """Whose slice is segmented, unless the user opens an image."""

    def build(self) -> None:
        self._cover: CoverRun | None = None
        self._failure: Exception = ValueError("No image is open")
        self._notes, self._plots = tuple[str, ...](), Part("plots")
        self._loaded: object = None
        self._settings = Options(self.notice, self._controls, self._start_with)
        self._images = images = Images(
            "Open an image", self.launch.uploads, self.notice, self._forget, live=False
        )
        self._tools = Options(self.notice, lambda: [_REJECTED])
        self.sidebar = [
            Box("es-card", self._settings),
            Box("es-card", images.files, images.options, images.position),
        ]
        self.main = [Box("es-toolbar", self._tools, Buttons(self._actions)), self.view, self._plots]

    @property
    def run(self) -> CoverRun | None:
        return self._cover

    def reset(self) -> None:
        self._start_with(self._settings.entered)

    def opened(self) -> None:
        """Take the microscope's present slice, unless that would lose any work."""
        if not self._images.files.path and not (self._cover and self._cover.model.steps):
            self._loaded = None

    def update(self) -> None:
        if self._loaded == self._images.position.wanted:
            return
        self._loaded, self._notes = dict(self._images.position.wanted), ()
        try:
            if path := self._images.files.path:
                plane, _, _, self._notes = self._images.chosen_slice(path)
            else:
                plane = self._rendered_plane()
            self._cover = self._new_cover(plane, self._settings.entered)
        except Exception as error:
            self._cover, self._failure = None, error

    def draw(self) -> None:
        if not (cover := self._cover):
            self.view.show(error=self.notice.explain(self._failure))
            return self._plots.show()
        pictures, plots = cover.states(rejected=self._tools["rejected"])
        pictures["legend"] += [{"text": self.notice.words(note)} for note in self._notes]
        subject = f"{self._images.files.name} {cover.plane.pixels.shape} {cover.plane.spacing}"
        self.view.show(**pictures, subject=subject)
        self._plots.show(**plots)

    def _controls(self) -> list[Control]:
        unit = self._cover.plane.unit if self._cover else "µm"
        is_mbc = self._settings.entered.get("method") == "mbc"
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
        files = self._images.files
        use_slice = Action("Use the microscope's slice", lambda: files.choose(None))
        if not (cover := self._cover):
            return [use_slice]

        def saved(ending: str, pixels: np.ndarray) -> State:
            return {"name": (files.stem or "slice") + ending, "content": cover.as_tiff(pixels)}

        return [
            use_slice,
            Action(
                "Save labels", lambda: saved("_labels.tif", cover.labels()), cover.model.steps > 0
            ),
            Action("Save image", lambda: saved(".tif", cover.plane.pixels)),
        ]

    def _start_with(self, settings: State) -> None:
        checked_settings(**settings)
        if self._cover:
            self._cover = self._new_cover(self._cover.plane, settings)

    def _new_cover(self, plane: Plane, settings: State) -> CoverRun:
        return CoverRun(plane, settings, self.experiment.scene.config.seed)

    def _forget(self) -> None:
        """Drop what suited the image as it was read until now."""
        self._loaded = None
        self._settings.clear("min_radius", "max_radius")

    def _rendered_plane(self) -> Plane:
        """Return the part of the microscope's slice that holds nuclei."""
        config, run, _, preview = self.experiment.scene
        renderer, t = preview.renderer(config), run.moment.t
        place = place_among_nuclei(renderer, t, 0, self.microscope.fraction("z"))
        plane, labels = rendered_slice(renderer, t, 0, place)
        if not labels.any():
            return plane
        box = (slice(max(at.min() - _MARGIN, 0), at.max() + _MARGIN) for at in labels.nonzero())
        return plane._replace(pixels=plane.pixels[tuple(box)])
