"""The user's video beside its twin."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from embryosim.experiments.app.changes import changed
from embryosim.experiments.app.displays import Plane, picture
from embryosim.experiments.app.experiment import source_of
from embryosim.experiments.app.images import TRACK_OPTIONS, Images, Slice, reading_settings
from embryosim.experiments.app.parts.buttons import Action, Buttons
from embryosim.experiments.app.parts.chooser import Chooser
from embryosim.experiments.app.parts.files import result_folder
from embryosim.experiments.app.parts.form import Control, Options
from embryosim.experiments.app.parts.job import Job, Work
from embryosim.experiments.app.parts.part import Box, Part, State
from embryosim.experiments.app.preview import place_among_nuclei, rendered_slice
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.dataset import REPORT
from embryosim.experiments.generation.simulation import tracks_of
from embryosim.models import Tracks, read_tracks
from embryosim.renderers.plots.overlays import grey

_COORDINATES = {"": "µm, or as the file says", "voxels": "voxels of the video"}
_TRACK_CONTROLS = [
    Control("coordinates", "Coordinates", "choice", choices=_COORDINATES),
    TRACK_OPTIONS,
]
_START = "Open a video, and its tracks if you have them. Then make its twin."


class TwinTab(Tab):
    name = "Twin"
    job: Job
    open_dataset: Callable[[], None]

    def build(self) -> None:
        config, uploads, video = (
            self.launch.config,
            self.launch.uploads,
            self.launch.paths.get("video"),
        )
        self._twin: Config | None = config if video and config.specimen.appearance else None
        self._figures, self.job = Part("figures"), Job("Make the twin", self.notice, self._prepare)
        self._video = Images("Open a video", uploads, self.notice, self._forget, video)
        tracks = Path(config.tracks) if video and config.tracks else None
        self._tracks = Chooser("Open its tracks", uploads, lambda _: self.job.check_idle(), tracks)
        self._reading = Options(self.notice, lambda: _TRACK_CONTROLS if self._tracks.path else [])
        self.sidebar = [
            Box("es-card", self._video.files, self._video.options, self._tracks, self._reading),
            Box("es-card", self.job),
        ]
        tools = Box("es-toolbar", self._video.position, Buttons(self._actions))
        self.main = [tools, self.view, self._figures]

    def draw(self) -> None:
        if not (path := self._video.files.path):
            return self.view.show(text=_START)
        real = self._video.chosen_slice(path)
        planes = [real.plane._replace(name=f"Real: {real.plane.name}")]
        notes = [self.notice.words(note) for note in real.notes]
        if self._is_in_force:
            planes += [self._twin_plane(real)]
            notes += ["Both have one contrast. The twin is a new embryo: its nuclei lie elsewhere."]
        shades = grey(np.concatenate([plane.pixels.ravel() for plane in planes]))
        parts = zip(planes, np.split(shades, [real.plane.pixels.size]), strict=False)
        self.view.show(
            pictures=[picture(plane, part.reshape(plane.pixels.shape)) for plane, part in parts],
            legend=[{"text": note} for note in notes],
            subject=f"{self._video.files.name} {real.plane.spacing}",
        )

    @property
    def _is_in_force(self) -> bool:
        """Whether the session's config imitates this video."""
        appearance = self.experiment.scene.config.specimen.appearance
        return self._twin is not None and appearance == self._twin.specimen.appearance

    def _twin_plane(self, real: Slice) -> Plane:
        """Render the real frame's time and depth; for still images, the present frame."""
        config, run, _, preview = self.experiment.scene
        renderer, t = preview.benchmark(config).renderer, run.moment.t
        place = place_among_nuclei(renderer, t, 0, 0.5)
        if renderer.imitation and renderer.imitation.twin and real.frame_number is not None:
            t = int(real.frame_number * config.embryo.frame_rate + 1e-6)
            place = round(renderer.views[0].to_voxels(np.array([[real.depth, 0, 0]]))[0, 0])
        plane, _ = rendered_slice(renderer, t, 0, min(max(place, 0), renderer.shape[0] - 1))
        return plane._replace(name=f"Twin: {plane.name.lower()}", unit=real.plane.unit)

    def _actions(self) -> list[Action]:
        if not (twin := self._twin):
            return []
        is_changed = self.experiment.scene.config != twin
        return [
            Action("Back to the twin's settings", partial(self.experiment.adopt, twin), is_changed),
            Action("Generate it…", self.open_dataset, self._is_in_force),
        ]

    def _forget(self) -> None:
        """Drop all that was made of the video as it was read until now."""
        self.job.check_idle()
        self._twin = None
        self._figures.show()
        self.job.report.show()

    def _prepare(self) -> Work:
        if not (video := self._video.files.path):
            raise ValueError("Open a video first")
        self._video.options.check()
        self._reading.check()
        return partial(self._calibrate, video, self._reading.entered if self._tracks.path else {})

    def _read_tracks(self, text: str | None) -> Tracks | None:
        if upload := self._tracks.upload:
            return upload.read_tracks(partial(read_tracks, **reading_settings(text)))
        if self._tracks.path and text:  # on top of how the command line reads them
            return tracks_of(changed(self.launch.config, "set", text))
        return self.launch.tracks if self._tracks.path else None

    def _calibrate(self, video: Path, entered: State) -> State:
        from embryosim.experiments.calibration.calibrating import calibrate
        from embryosim.experiments.calibration.report import FIGURES

        progress = self.job.stage("Calibrating")
        options: State = {**self._video.options.entered, "coordinates": entered.get("coordinates")}
        tracks = self._read_tracks(entered.get("set"))
        with result_folder(self.launch.folder / "twins", self._video.files.stem) as folder:
            made = calibrate(video, folder, tracks=tracks, progress=progress, **options)
        twin = made.config.updated(seed=self.experiment.scene.config.seed)
        self.experiment.offer(source_of(twin), f"twin of {folder.name}")
        self.experiment.adopt(twin)
        self._twin, figures = twin, []
        for key, (title, best, meaning) in FIGURES.items() if made.trust else ():
            value = getattr(made.trust, key)
            shown = "none" if np.isnan(value) else f"{value:.2f}"
            figures.append({"name": title, "value": shown, "text": f"{meaning}. Best: {best}."})
        note = "How far the twin can be trusted, as calibrated, on real frames that it did not see"
        if not figures:
            note = "Figures of trust take a time lapse of three frames or more."
        self._figures.show(text=note, figures=figures)
        facts = [[name, self.notice.words(text)] for name, text in made.facts if name != "Trust"]
        return {
            "link": self.launch.link(folder / REPORT),
            "facts": [*facts, ["Folder", str(folder)]],
        }
