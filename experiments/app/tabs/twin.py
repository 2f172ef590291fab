"""The user's video beside its twin."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from embryosim.agents.support.images.reading import Image
from embryosim.experiments.app import images
from embryosim.experiments.app.displays import Plane, picture
from embryosim.experiments.app.experiment import Experiment
from embryosim.experiments.app.images import IMAGE_OPTIONS, TRACK_OPTIONS, Frames, Position
from embryosim.experiments.app.parts.buttons import Action, Buttons
from embryosim.experiments.app.parts.chooser import Chooser
from embryosim.experiments.app.parts.files import Upload, result_folder
from embryosim.experiments.app.parts.form import Control
from embryosim.experiments.app.parts.job import Job, Work
from embryosim.experiments.app.parts.part import Box, Part, State
from embryosim.experiments.app.preview import place_among_nuclei, rendered_slice
from embryosim.experiments.app.tabs.tab import Tab
from embryosim.experiments.calibration.calibrating import calibrate
from embryosim.experiments.calibration.report import FIGURES
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.dataset import REPORT
from embryosim.models import Tracks, read_tracks
from embryosim.renderers.plots.overlays import grey

_COORDINATES = {"": "µm, or as the file says", "voxels": "voxels of the video"}
_START = "Open a video, and its tracks if you have them. Then make its twin."


class TwinTab(Tab):
    name = "Twin"
    job: Job

    def __init__(self, experiment: Experiment, open_dataset: Callable[[], None]) -> None:
        super().__init__(experiment, Part("pictures"))
        launch, notice = self.launch, self.notice
        is_calibrated = launch.video and launch.config.specimen.appearance
        self._twin: Config | None = launch.config if is_calibrated else None
        self._figures, self._open_dataset = Part("figures"), open_dataset
        self._position, self._frames = Position(notice, self.refresh), lru_cache(maxsize=1)(Frames)
        self.video = Chooser(
            "Open a video",
            launch.uploads,
            notice,
            self._open,
            check=self._check,
            given=launch.video,
        )
        given = Path(launch.config.tracks) if launch.video and launch.config.tracks else None
        self.tracks = Chooser(
            "Open its tracks",
            launch.uploads,
            notice,
            experiment.changed,
            check=lambda upload: self.check_idle(),
            given=given,
        )
        self._options = self.form(lambda: IMAGE_OPTIONS if self.video.path else [], self._read_with)
        self._track_options = self.form(self._track_controls, images.checked_option)
        self.job = Job("Make the twin", notice, self._prepare, experiment.changed)
        self.sidebar = [
            Box("es-card", [self.video, self._options, self.tracks, self._track_options]),
            Box("es-card", [self.job.box]),
        ]
        tools = Box("es-toolbar", [self._position.form, Buttons(notice, self._actions)])
        self.main = [tools, self.view, self._figures]

    def draw(self) -> None:
        if not self.video.path:
            return self.view.show({"text": _START})
        frames = self._frames(self.video.path, **self._image_options)
        frame, image, z = frames.at(self._position)
        planes = [images.plane_of(f"Real: {frame.name}", image, z)]
        notes = [self.notice.words(note) for note in image.notes]
        if self._is_in_force:
            planes.append(self._twin_plane(frame.number, image, z)._replace(unit=planes[0].unit))
            notes += ["Both have one contrast. The twin is a new embryo: its nuclei lie elsewhere."]
        shades = grey(np.concatenate([plane.pixels.ravel() for plane in planes]))
        parts = np.split(shades, [planes[0].pixels.size])
        self.view.show(
            {
                "pictures": [
                    picture(plane, part.reshape(plane.pixels.shape))
                    for plane, part in zip(planes, parts, strict=False)
                ],
                "legend": [{"text": note} for note in notes],
                "subject": f"{self.video.name} {planes[0].spacing}",
            }
        )

    @property
    def _image_options(self) -> dict[str, Any]:
        return {control.name: self.values.get(control.name) for control in IMAGE_OPTIONS}

    @property
    def _is_in_force(self) -> bool:
        """Whether the session's config imitates this video."""
        appearance = self.experiment.scene.config.specimen.appearance
        return self._twin is not None and appearance == self._twin.specimen.appearance

    def _twin_plane(self, number: int | None, image: Image, z: int) -> Plane:
        """Render the real frame's time and depth; for still images, the present frame."""
        config, _, run, _, preview = self.experiment.scene
        renderer, t = preview.renderer(config, whole=True), run.moment.t
        place = place_among_nuclei(renderer, t, 0, 0.5)
        if renderer.imitation and renderer.imitation.twin and number is not None:
            t = int(number * config.embryo.frame_rate + 1e-6)
            depth = z * (image.spacing or (1.0,))[0]
            place = round(renderer.views[0].to_voxels(np.array([[depth, 0, 0]]))[0, 0])
        plane, _ = rendered_slice(renderer, t, 0, min(max(place, 0), renderer.shape[0] - 1))
        return plane._replace(name=f"Twin: {plane.name.lower()}")

    def _track_controls(self) -> list[Control]:
        coordinates = Control("coordinates", "Coordinates", "choice", choices=_COORDINATES)
        return [coordinates, TRACK_OPTIONS] if self.tracks.path else []

    def _actions(self) -> list[Action]:
        config, twin = self.experiment.scene.config, self._twin
        if not twin:
            return []
        return [
            Action("Back to the twin's settings", partial(self._adopt, twin), config != twin),
            Action("Generate it…", self._open_dataset, self._is_in_force),
        ]

    def _check(self, upload: Upload | None) -> None:
        self.check_idle()
        if upload:
            upload.check_images()

    def _open(self) -> None:
        self.values |= dict.fromkeys(self._image_options)
        self._options.refused.clear()
        self._forget()
        self.experiment.changed()

    def _read_with(self, name: str, value: Any) -> Any:
        self.check_idle()
        value = images.checked_option(name, value)
        if value != self.values.get(name):
            self._forget()
        return value

    def _forget(self) -> None:
        """Drop all that was made of the video as it was read until now."""
        self._frames.cache_clear()
        self._twin = None
        self._position.forget()
        for part in (self._figures, self.job.report):
            part.show({})

    def _prepare(self) -> Work:
        if not self.video.path:
            raise ValueError("Open a video first")
        self._options.check()
        self._track_options.check()
        return partial(self._calibrate, self.video.path, dict(self.values))

    def _read_tracks(self, text: str | None) -> Tracks | None:
        def read(path: Path) -> Tracks:
            return read_tracks(path, **images.reading_settings(text))

        if self.tracks.upload:
            return self.tracks.upload.read_tracks(read)
        if self.tracks.path:
            return read(self.tracks.path) if text else self.launch.tracks
        return None

    def _calibrate(self, video: Path, values: dict[str, Any]) -> State:
        progress = self.job.stage("Calibrating")
        tracks = self._read_tracks(values.get("set"))
        coordinates = values.get("coordinates") if tracks is not None else None
        with result_folder(self.launch.folder / "twins", self.video.stem) as place:
            made = calibrate(
                video,
                place,
                tracks=tracks,
                coordinates=coordinates,
                progress=progress,
                **self._image_options,
            )
        self._twin, figures = made.config.updated(seed=self.experiment.scene.config.seed), []
        self._adopt(self._twin)
        for key, (title, best, meaning) in FIGURES.items() if made.trust else ():
            value = getattr(made.trust, key)
            shown = "none" if np.isnan(value) else f"{value:.2f}"
            figures.append({"name": title, "value": shown, "text": f"{meaning}. Best: {best}."})
        note = "How far the twin can be trusted, as calibrated, on real frames that it did not see"
        if not figures:
            note = "Figures of trust take a time lapse of three frames or more."
        self._figures.show({"text": note, "figures": figures})
        facts = [[name, self.notice.words(text)] for name, text in made.facts if name != "Trust"]
        link = self.launch.link(place / REPORT)
        return {"text": "Done.", "link": link, "facts": [*facts, ["Folder", str(place)]]}

    def _adopt(self, config: Config) -> None:
        folder = config.specimen.appearance.parent.name if config.specimen.appearance else ""
        self.experiment.adopt(config, f"twin of {folder}")
        self.experiment.changed()
