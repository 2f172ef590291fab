"""The run ahead of the present frame, and slices of it as the microscope sees them."""

import math
from pathlib import Path
from threading import RLock

import numpy as np

from embryosim.agents.support.progress import Progress
from embryosim.agents.support.region import Region
from embryosim.experiments.app.background import remembering
from embryosim.experiments.app.displays import Plane, middle
from embryosim.experiments.app.embryo_run import Ablations, EmbryoRun, Moment
from embryosim.experiments.app.parts.files import new_folder
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.benchmark import Benchmark
from embryosim.experiments.generation.sizes import voxel_budget
from embryosim.models import EmbryoModel, write_tracks
from embryosim.models.settings import EmbryoSettings
from embryosim.models.tracks.reading.settings import ReadingSettings
from embryosim.renderers.renderer import Renderer

MOST_ROWS = 500_000
"""A longer run is simulated ahead only where nothing less will do."""


class Preview:
    """Renders one run under any settings of the microscope."""

    def __init__(self, run: EmbryoRun) -> None:
        self._run, self._lock = run, RLock()
        self._rows = int(run.model.learned.fraction * run.model.real_counts.sum())
        self._ahead: dict[Ablations, EmbryoModel] = {}
        self._stored: dict[Ablations, Path] = {}
        self._benchmark = remembering(self._new_benchmark)
        self._of_one_frame = remembering(self._new_renderer)

    @property
    def is_short(self) -> bool:
        """Whether the run is simulated ahead, so that slices are those of the dataset."""
        with self._lock:
            if self._rows <= MOST_ROWS:  # but free divisions can outgrow this estimate
                self._finished(self._run.ablations, most_rows=MOST_ROWS)
            return self._rows <= MOST_ROWS

    def benchmark(self, config: Config) -> Benchmark:
        """Return the whole run, however long, as `generate` would render it."""
        with self._lock:
            return self._benchmark(config, self._run.ablations)

    def renderer(self, config: Config) -> Renderer:
        """Return a renderer of the whole run if that is short, or else of the present frame."""
        with self._lock:
            if self.is_short:
                return self.benchmark(config).renderer
            return self._of_one_frame(config, self._run.moment)

    def stored(
        self, ablations: Ablations, parent: Path, name: str, progress: Progress | None
    ) -> Path:
        """Return a file with the table of the whole run, in a new folder of `parent`."""
        if not (ablations in self._stored and self._stored[ablations].exists()):
            table = self._finished(ablations, progress).nuclei
            folder = new_folder(parent, name)
            write_tracks(table, path := folder / f"{folder.name}.parquet")
            self._stored[ablations] = path
        return self._stored[ablations]

    def _finished(
        self, ablations: Ablations, progress: Progress | None = None, most_rows: float = math.inf
    ) -> EmbryoModel:
        """Return the model at the end of its run, or where that passes `most_rows`."""
        if (known := self._ahead.get(ablations)) is not None:
            return known
        rows = 0
        for done, model in enumerate(self._run.rerun(ablations), 1):
            if progress:
                progress(done, model.frame_count)
            if (rows := rows + model.nucleus_count) > most_rows:
                self._rows = rows
                return model
        self._ahead = {ablations: model}
        return model

    def _new_benchmark(self, config: Config, ablations: Ablations) -> Benchmark:
        return Benchmark(self._as_generated(config), model=self._finished(ablations))

    def _new_renderer(self, config: Config, moment: Moment) -> Renderer:
        config, frames = self._as_generated(config), self._run.model.frame_count
        return Renderer(
            moment.table(),
            config,
            seed=config.seed,
            most_voxels=voxel_budget(config, self._rows) / frames,
            frame_rate=config.embryo.frame_rate,
        )

    def _as_generated(self, config: Config) -> Config:
        return for_finished_table(config) if self._run.perturbed else config


def for_finished_table(config: Config) -> Config:
    """Return the config that renders a run of `config` from its table, which it must then name."""
    rate, specimen = config.embryo.frame_rate, config.specimen
    if rate != 1 and specimen.appearance:
        raise ValueError("A twin with ablations or your own class needs a `frame_rate` of 1")
    return config.updated(
        tracks="perturbed",
        embryo=EmbryoSettings(mode="replay"),
        reading=ReadingSettings(),
        mitosis_frames=[rate * frames for frames in specimen.mitosis_frames],
        dying_frames=rate * specimen.dying_frames,
    )


def place_among_nuclei(renderer: Renderer, t: int, axis: int, fraction: float) -> int:
    """Return the first view's slice across `axis` that has `fraction` of the nuclei before it."""
    positions = renderer.specimen.nuclei["position"][renderer.specimen.rows_in(t, t + 1)]
    centres = renderer.views[0].to_voxels(positions)
    inside = centres[((centres > -0.5) & (centres < np.subtract(renderer.shape, 0.5))).all(axis=1)]
    if not len(inside):
        return int(fraction * (renderer.shape[axis] - 1))
    return round(np.quantile(inside[:, axis], fraction, method="nearest"))


def rendered_slice(renderer: Renderer, t: int, axis: int, place: int) -> tuple[Plane, np.ndarray]:
    """Render the first view's slice across `axis`, and its labels."""
    if t not in renderer.frames:
        raise ValueError(f"Frame {t} of the simulated embryo has no nuclei")
    box = [middle(side) for side in renderer.shape]
    box[axis] = slice(place, place + 1)
    region = Region(tuple(side.start for side in box), tuple(side.stop for side in box))
    image, _, labels = renderer.frame(t, 0).render(region, labels=True)
    others = [other for other in range(3) if other != axis]
    plane = Plane(
        f"Frame {t}" + f", {'zyx'[axis]} = {place}" * (renderer.shape[axis] > 1),
        image.squeeze(axis),
        tuple(renderer.voxel_size[other] for other in others),
        axes="".join("zyx"[other] for other in others),
    )
    return plane, labels.squeeze(axis)
