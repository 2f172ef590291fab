"""All that belongs to one visitor: a config, two models and the widgets that show them."""

from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

import solara

from embryosim.experiments.app import displays, forms, widgets
from embryosim.experiments.app.background import Refresher
from embryosim.experiments.app.colours import Palette
from embryosim.experiments.app.cover_run import CoverRun, Sample, sample_of_file, sample_of_slice
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.app.launch import Launch
from embryosim.experiments.app.preview import Preview, cut
from embryosim.experiments.app.production import produce
from embryosim.experiments.config.files import config_text
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import tracks_of
from embryosim.models import Tracks
from embryosim.models.tracks.zebrafish import BUILT_IN
from embryosim.segmentation.settings import SegmentationSettings

TABS = ("Embryo", "Microscope", "Segmentation", "Dataset")


class Scene(NamedTuple):
    """What is replaced together, so that the config is always that of the embryo on screen."""

    config: Config
    run: EmbryoRun
    palette: Palette
    preview: Preview

    @classmethod
    def of(cls, config: Config, tracks: Tracks) -> "Scene":
        run = EmbryoRun(config, tracks)
        return cls(config, run, Palette(run.model.learned), Preview(run))


class Session:
    def __init__(self, launch: Launch) -> None:
        self.folder = launch.folder
        self.scene = Scene.of(launch.config, launch.tracks)
        self.cover: CoverRun | None = None
        self.view: dict[str, Any] = dict(forms.VIEW)
        self.tab = solara.Reactive(TABS[0])
        self.revivals = solara.Reactive(0)
        """Counts when Mesa's buttons must start afresh, as when a finished model is replaced."""
        self.generating = solara.Reactive(False)
        self.refresh = Refresher(self._draw)
        self._launch, self._stop = launch, Event()
        self._sources: dict[str | None, Config] = {}
        self._own_image: Sample | None = None

        self.notice, self.progress = widgets.Notice(), widgets.Report()
        self.embryos, self.embryo_plots = widgets.Embryos(), widgets.Plots()
        self.slices, self.notes = widgets.Pictures(), widgets.Report()
        self.candidates, self.cover_plots = widgets.Pictures(), widgets.Plots()
        self.download = widgets.Download(
            "Download config", "config.toml", lambda: config_text(self.scene.config)
        )
        uploads = self.folder / "uploads"
        self.tracks_picker = widgets.FilePicker(
            "Open tracks", uploads, self.notice, self._use_tracks
        )
        self.image_picker = widgets.FilePicker(
            "Open an image", uploads, self.notice, self._use_image
        )
        self.forms = {
            "tracks": self._form(forms.TRACKS, self._set),
            "embryo": self._form(forms.EMBRYO, self._set),
            "microscope": self._form(forms.MICROSCOPE, self._set),
            "frames": self._form(forms.FRAMES, self._set),
            "segmentation": self._form(forms.SEGMENTATION, self._set_segmentation),
            "colouring": self._form(forms.COLOURING, self._set_view),
            "slices": self._form(forms.SLICES, self._set_view),
            "name": self._form(forms.NAME, self._set_view),
        }
        self._show_values()
        self._draw()

    @property
    def segmenting(self) -> bool:
        return self.tab.peek() == "Segmentation"

    @property
    def run(self) -> EmbryoRun | CoverRun | None:
        """What play, step and reset act on."""
        return self.cover if self.segmenting else self.scene.run

    def step(self) -> None:
        with self.notice.guard():
            if run := self.run:
                run.step()

    def reset(self) -> None:
        with self.notice.guard("Starting again"):
            if self.segmenting:
                self.cover = self._new_cover(self._cover_settings)
            else:
                self.scene = Scene.of(self.scene.config, self.scene.run.model.tracks)
        self.refresh()

    def open_tab(self, tab: str) -> None:
        if tab == "Segmentation" and not (self.cover and self._own_image):
            with self.notice.guard("Filming a slice"):
                self.cover = self._new_cover(self._cover_settings)
        self.tab.set(tab)
        self.refresh()

    def use_slice(self) -> None:
        """Segment the microscope's slice again, in place of the user's image."""
        with self.notice.guard("Filming a slice"):
            self._own_image = None
            self._replace_cover(self._new_cover(self._cover_settings))

    def start_or_stop_generating(self) -> None:
        if self.generating.peek():
            self._stop.set()
            return
        self._stop.clear()
        self.generating.set(True)
        self.notice.show({})
        thread = Thread(target=self._generate, args=[self.scene.config], daemon=True)
        thread.start()
        self._launch.productions[thread] = self._stop

    def close(self) -> None:
        self.tracks_picker.abandon()
        self.image_picker.abandon()

    def _generate(self, config: Config) -> None:
        with self.notice.guard():
            datasets, name = self.folder / "datasets", self.view["name"]
            produce(config, datasets, name, show=self.progress.show, stop=self._stop)
        self.generating.set(False)

    def _form(
        self, controls: list[forms.Control], apply: Callable[[str, Any], None]
    ) -> widgets.Form:
        def change(name: str, value: Any) -> None:
            with self.notice.guard("Applying the change"):
                apply(name, value)
            self._show_values()

        return widgets.Form(controls, change)

    def _set(self, name: str, value: Any) -> None:
        config = forms.with_changes(self.scene.config, name, value)
        if name == "tracks":
            config = config.updated(reading=self._sources.get(value, config).reading)
        self._adopt(config)

    def _adopt(self, config: Config) -> None:
        """Make `config` the visitor's, or raise and leave all as it was."""
        old = self.scene
        tracks = old.run.model.tracks
        if _source(config) != _source(old.config):
            launched = _source(config) == _source(self._launch.config)
            tracks = self._launch.tracks if launched else tracks_of(config)
        grown = config.seed, config.embryo
        if tracks is not old.run.model.tracks or grown != (old.config.seed, old.config.embryo):
            self.scene = Scene.of(config, tracks)
            self._revive(old.run if tracks is old.run.model.tracks else None)
        else:
            config.kept_frames(old.run.model.frames)
            old.preview.renderer(config)  # which refuses optics that cannot be
            self.scene = old._replace(config=config)
        self.refresh()

    def _use_tracks(self, path: Path) -> bool:
        self._set("tracks", str(path))
        self._show_values()
        return True

    def _set_view(self, name: str, value: Any) -> None:
        if name in ("z", "y") and not 0 <= (value or 0) <= 1:
            raise ValueError(f"A slice lies between 0 and 1, not at {value}")
        self.view[name] = forms.VIEW[name] if value is None else value
        self.refresh()

    @property
    def _cover_settings(self) -> dict[str, Any]:
        return self.cover.settings if self.cover else {}

    def _set_segmentation(self, name: str, value: Any) -> None:
        settings = self._cover_settings | {name: value}
        self._replace_cover(self._new_cover({k: v for k, v in settings.items() if v is not None}))

    def _use_image(self, path: Path) -> bool:
        if path.is_dir():
            raise ValueError("Choose one image")
        sample = sample_of_file(path)
        self._replace_cover(CoverRun(sample, self._cover_settings, self.scene.config.seed))
        self._own_image = sample
        return False

    def _new_cover(self, settings: dict[str, Any]) -> CoverRun:
        config, sample = self.scene.config, self._own_image
        if sample is None:
            renderer, t = self.scene.preview.renderer(config)
            sample = sample_of_slice(cut(renderer, t, 0, self.view["z"]), t)
        return CoverRun(sample, settings, config.seed)

    def _replace_cover(self, cover: CoverRun) -> None:
        old, self.cover = self.cover, cover
        self._revive(old)
        self.refresh()

    def _revive(self, replaced: EmbryoRun | CoverRun | None) -> None:
        if not (replaced and replaced.running):
            self.revivals.set(self.revivals.peek() + 1)

    def _show_values(self) -> None:
        config = self.scene.config
        source = config.tracks or "zebrafish"
        self._sources[source] = config
        values = forms.values_of(config) | self.view | {"tracks": source}
        values |= SegmentationSettings(**self._cover_settings).model_dump()
        sources = [[name, Path(name).name] for name in BUILT_IN | self._sources if name]
        for form in self.forms.values():
            form.show_values(values, tracks=sources)
        self.notes.show({"text": " ".join(self.scene.run.model.tracks.notes)})

    def _draw(self) -> None:
        """Bring the open tab up to date."""
        config, run, palette, preview = self.scene
        tab, view = self.tab.peek(), self.view
        with self.notice.guard():
            if tab == "Embryo":
                self.embryos.show(displays.embryos(run, palette, view["colouring"]))
                self.embryo_plots.show(displays.embryo_plots(run))
            elif tab == "Microscope":
                z, y, outlines = view["z"], view["y"], view["outlines"]
                self.slices.show(preview.pictures(config, z=z, y=y, outlines=outlines))
            elif tab == "Segmentation" and self.cover:
                pictures, plots = self.cover.states()
                self.candidates.show(pictures)
                self.cover_plots.show(plots)


def _source(config: Config) -> tuple[Any, ...]:
    return config.tracks or "zebrafish", config.reading
