"""The run ahead of the present frame, and slices of it as the microscope sees them."""

from threading import RLock

import numpy as np
import pandas as pd

from embryosim.agents.support.progress import Progress
from embryosim.agents.support.region import Region
from embryosim.experiments.app.displays import Plane, middle
from embryosim.experiments.app.embryo_run import Ablations, EmbryoRun
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.sizes import voxel_budget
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
        self._table: tuple[Ablations, pd.DataFrame] | None = None
        self._last: tuple[object, Renderer] | None = None

    @property
    def is_short(self) -> bool:
        """Whether the run is simulated ahead, so that slices are those of the dataset."""
        return self._rows <= MOST_ROWS

    def table(self, ablations: Ablations, progress: Progress | None = None) -> pd.DataFrame:
        """Return the nuclei table of the whole run with `ablations`."""
        known = self._table
        if known is None or known[0] != ablations:
            for model in self._run.rerun(ablations):
                if progress:
                    progress(model.t - model.frames.start + 1, model.frame_count)
            known = self._table = ablations, model.nuclei
        return known[1]

    def renderer(self, config: Config, *, whole: bool = False) -> Renderer:
        """Return a renderer of the `whole` run, or one that at least holds the present frame."""
        with self._lock:
            run, moment = self._run, self._run.moment
            table = self.table(run.ablations) if whole else self._short_table()
            key = config, run.ablations, table is not None or moment.t
            if self._last is None or self._last[0] != key:
                config = for_finished_table(config) if run.perturbed else config
                built_in = config.tracks in (None, "zebrafish") and not run.perturbed
                rows = self._rows if table is None else len(table)
                voxels = voxel_budget(config, rows, built_in=built_in)
                if table is None:
                    table, voxels = moment.table(), voxels / run.model.frame_count
                if table.empty:
                    raise ValueError("No nucleus is left to render")
                rate = config.embryo.frame_rate
                made = Renderer(
                    table, config, seed=config.seed, most_voxels=voxels, frame_rate=rate
                )
                self._last = key, made
            return self._last[1]

    def _short_table(self) -> pd.DataFrame | None:
        """Simulate ahead, unless free divisions make the run outgrow the estimate."""
        ablations = self._run.ablations
        if self.is_short and (self._table is None or self._table[0] != ablations):
            rows = 0
            for model in self._run.rerun(ablations):
                if (rows := rows + model.nucleus_count) > MOST_ROWS:
                    self._rows = rows
                    return None
            self._table = ablations, model.nuclei
        return self.table(ablations) if self.is_short else None


def for_finished_table(config: Config) -> Config:
    """Return the config that renders the finished table of a run of `config` as it is."""
    rate, specimen = config.embryo.frame_rate, config.specimen
    if rate != 1 and specimen.appearance:
        raise ValueError("A twin with ablations or your own class needs a `frame_rate` of 1")
    return config.updated(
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
