"""Slices of the present frame, as the microscope sees them."""

from typing import Any

from embryosim.experiments.app.displays import outlined, picture
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.app.experiment import Experiment, presets, setting
from embryosim.experiments.app.parts.form import Control, stops
from embryosim.experiments.app.parts.part import Box, Part
from embryosim.experiments.app.preview import place_among_nuclei, rendered_slice
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.renderers.plots.overlays import grey, hues

SETTINGS = [
    presets("imaging"),
    setting("microscope", "Microscope"),
    setting("photons", "Photons", slider=stops(5, 1000, 5), live=True),
    setting("numerical_aperture", "Aperture", slider=stops(0.03, 1.2, 0.01), live=True),
    setting("attenuation", "Attenuation"),
    setting("attenuation_length", "Attenuation length, µm", slider=stops(10, 500, 5), live=True),
    setting("haze", "Haze", slider=stops(0, 1, 0.05), live=True),
    setting("stripes", "Stripes", slider=stops(0, 1, 0.05), live=True),
    setting("autofluorescence", "Tissue glow", slider=stops(0, 50, 1), live=True),
    setting("read_noise", "Read noise", slider=stops(0, 30, 0.5), live=True),
    setting("detector", "Detector"),
    setting("voxel_size", "Voxel size, µm: z, y, x", kind="numbers"),
]
_SIDES = {"z": "From the objective", "y": "From the side"}


class MicroscopeTab(Tab):
    name = "Microscope"

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment, Part("pictures"))
        self._has_depth = True
        self._tools = self.form(self._controls, _checked)
        self.sidebar = [Box("es-card", [experiment.form(SETTINGS)])]
        self.main = [Box("es-toolbar", [self._tools]), self.view]

    @property
    def run(self) -> EmbryoRun:
        return self.experiment.scene.run

    def draw(self) -> None:
        config, _, run, _, preview = self.experiment.scene
        renderer = preview.renderer(config)
        t = run.moment.t if preview.is_short else renderer.frames[0]
        self._has_depth, pictures = renderer.shape[0] > 1, []
        self._tools.update()
        for axis, name in enumerate("zy" if self._has_depth else "z"):
            place = place_among_nuclei(renderer, t, axis, self.values[name])
            plane, labels = rendered_slice(renderer, t, axis, place)
            shown = grey(plane.pixels)
            shown = outlined(plane, shown, labels, hues) if self.values["outlines"] else shown
            pictures.append(picture(plane, shown, f"{_SIDES[name]}, {name} = {place}"))
        voxel = " × ".join(f"{size:g}" for size in renderer.voxel_size)
        notes = [f"{' × '.join(map(str, renderer.shape))} voxels of {voxel} µm."]
        notes += [
            "These are the dataset's own voxels."
            if preview.is_short
            else "This long run is previewed frame by frame, so the dataset's field will differ."
        ]
        if preview.is_short and any(frame == t for frame, _ in run.ablations):
            notes += ["What you have just ablated is gone from the next frame on."]
        subject = f"{self.experiment.tracks_name} {config.reading} {config.field.shape}"
        legend = [{"text": " ".join(notes)}]
        self.view.show(
            {"pictures": pictures, "caption": f"Frame {t}", "legend": legend, "subject": subject}
        )

    def _controls(self) -> list[Control]:
        more: dict[str, Any] = {"slider": stops(0, 1, 0.01), "live": True, "value": 0.5}
        more["help"] = "The fraction of the nuclei that lie before the slice."
        slices = [Control(axis, f"Slice in {axis}", **more) for axis in _SIDES if self._has_depth]
        return [*slices, Control("outlines", "Outlines", "switch", True)]


def _checked(name: str, value: Any) -> Any:
    if name in _SIDES and not 0 <= value <= 1:
        raise ValueError(f"A slice lies between 0 and 1, not at {value}")
    return value
