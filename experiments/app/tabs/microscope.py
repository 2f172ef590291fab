"""Slices of the present frame, as the microscope sees them."""

from embryosim.experiments.app.config_forms import presets, setting
from embryosim.experiments.app.displays import outlined, picture
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.app.parts.form import Control, Options, must, stops
from embryosim.experiments.app.parts.part import Box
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
_MIDDLE = 0.5
_SLICES = [
    Control(
        axis,
        f"Slice in {axis}",
        value=_MIDDLE,
        help="The fraction of the nuclei that lie before the slice.",
        slider=stops(0, 1, 0.01),
        live=True,
        check=must(lambda value: 0 <= value <= 1, "A slice lies between 0 and 1, not at {}"),
    )
    for axis in _SIDES
]
_OUTLINES = Control("outlines", "Outlines", "switch", True)


class MicroscopeTab(Tab):
    name = "Microscope"

    def build(self) -> None:
        self._has_depth = True
        self._tools = Options(self.notice, lambda: [*_SLICES * self._has_depth, _OUTLINES])
        self.sidebar = [Box("es-card", self.forms.form(*SETTINGS))]
        self.main = [Box("es-toolbar", self._tools), self.view]

    @property
    def run(self) -> EmbryoRun:
        return self.experiment.scene.run

    def fraction(self, axis: str) -> float:
        """Return the fraction of the nuclei that lie before the slice across `axis`."""
        return self._tools.entered.get(axis, _MIDDLE)

    def draw(self) -> None:
        config, run, _, preview = self.experiment.scene
        renderer = preview.renderer(config)
        t = run.moment.t if preview.is_short else renderer.frames[0]
        self._has_depth, pictures = renderer.shape[0] > 1, []
        for axis, name in enumerate("zy" if self._has_depth else "z"):
            place = place_among_nuclei(renderer, t, axis, self.fraction(name))
            plane, labels = rendered_slice(renderer, t, axis, place)
            shown = grey(plane.pixels)
            shown = outlined(plane, shown, labels, hues) if self._tools["outlines"] else shown
            pictures.append(picture(plane, shown, f"{_SIDES[name]}, {name} = {place}"))
        voxel = " × ".join(f"{size:g}" for size in renderer.voxel_size)
        note = f"{' × '.join(map(str, renderer.shape))} voxels of {voxel} µm. "
        if not preview.is_short:
            note += "This long run is previewed frame by frame, so the dataset's field will differ."
        else:
            note += "These are the dataset's own voxels."
            if any(frame == t for frame, _ in run.ablations):
                note += " What you have just ablated is gone from the next frame on."
        subject = f"{self.experiment.tracks_name} {config.reading} {config.field.shape}"
        self.view.show(
            pictures=pictures, caption=f"Frame {t}", legend=[{"text": note}], subject=subject
        )
