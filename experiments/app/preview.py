"""Slices of the present frame, as the microscope sees them."""

from threading import Lock
from typing import NamedTuple

import numpy as np
import pandas as pd

from embryosim.agents.support.region import Region
from embryosim.experiments.app.displays import State, middle, picture
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.config.settings import Config
from embryosim.experiments.generation.simulation import new_model
from embryosim.experiments.generation.sizes import voxel_budget
from embryosim.renderers.plots.overlays import grey, outline_overlay
from embryosim.renderers.renderer import Renderer

MOST_ROWS = 500_000
"""A longer run is not simulated ahead; its frames are filmed one by one."""
_WIDEST, _ENLARGED = 1536, 560


class Slice(NamedTuple):
    image: np.ndarray
    labels: np.ndarray
    spacing: tuple[float, ...]
    place: int
    """Its number along the axis that it cuts."""


class Preview:
    """Films one run under any settings of the microscope."""

    def __init__(self, run: EmbryoRun) -> None:
        self._run, self._lock = run, Lock()
        self._rows = int(run.model.learned.fraction * run.model.real_counts.sum())
        self._table: pd.DataFrame | None = None
        self._last: tuple[object, Renderer] | None = None

    @property
    def exact(self) -> bool:
        """Whether the slices are those of the dataset."""
        return self._rows <= MOST_ROWS

    def renderer(self, config: Config) -> tuple[Renderer, int]:
        """Return a film that holds the present frame, and that frame's `t`."""
        with self._lock:
            if self._table is None and self.exact:
                self._table = self._run_ahead(config)
            moment = self._run.moment
            key = config, self.exact or moment.t
            if self._last is None or self._last[0] != key:
                built_in = config.tracks in (None, "zebrafish")
                voxels = voxel_budget(config, self._rows, built_in=built_in)
                table = self._table
                if table is None:
                    table, voxels = moment.table(), voxels / self._run.model.frame_count
                self._last = key, Renderer(table, config, seed=config.seed, most_voxels=voxels)
            return self._last[1], moment.t

    def pictures(self, config: Config, *, z: float, y: float, outlines: bool) -> State:
        """Return the slices that have the shares `z` and `y` of the nuclei before them."""
        renderer, t = self.renderer(config)
        slices = {"From the objective, z": cut(renderer, t, 0, z)}
        if renderer.shape[0] > 1:
            slices["From the side, y"] = cut(renderer, t, 1, y)
        voxel = " × ".join(f"{size:g}" for size in renderer.voxel_size)
        caption = f"Frame {t}: {' × '.join(map(str, renderer.shape))} voxels of {voxel} µm. " + (
            "These are the dataset's own voxels."
            if self.exact
            else "This long run is previewed frame by frame, so the dataset's field will differ."
        )
        shown = [_picture(title, part, outlines) for title, part in slices.items()]
        return {"pictures": shown, "caption": caption}

    def _run_ahead(self, config: Config) -> pd.DataFrame | None:
        model = new_model(config, self._run.model.tracks)
        self._rows = model.nucleus_count
        while model.t < model.frames[-1] and self.exact:  # free divisions may outgrow the estimate
            model.step()
            self._rows += model.nucleus_count
        return model.nuclei if self.exact else None


def cut(renderer: Renderer, t: int, axis: int, share: float) -> Slice:
    """Render the first view's slice across `axis` that has `share` of the nuclei before it."""
    centres = renderer.views[0].to_voxels(
        renderer.specimen.nuclei["position"][renderer.specimen.rows_in(t, t + 1)]
    )
    inside = centres[((centres > -0.5) & (centres < np.subtract(renderer.shape, 0.5))).all(axis=1)]
    place = int(share * (renderer.shape[axis] - 1))
    if len(inside):
        place = round(np.quantile(inside[:, axis], share, method="nearest"))
    box = [middle(side, _WIDEST) for side in renderer.shape]
    box[axis] = slice(place, place + 1)
    region = Region(tuple(side.start for side in box), tuple(side.stop for side in box))
    image, _, labels = renderer.frame(t, 0).render(region, labels=True)
    spacing = tuple(size for other, size in enumerate(renderer.voxel_size) if other != axis)
    return Slice(image.squeeze(axis), labels.squeeze(axis), spacing, place)


def _picture(title: str, part: Slice, outlines: bool) -> State:
    size = np.multiply(part.image.shape, part.spacing)
    if outlines:  # enlarged first, so that the lines are thin
        rows, columns = np.maximum(np.multiply(part.spacing, _ENLARGED / size.max()), 1).round()
        arrays = part.image, part.labels
        image, labels = (a.repeat(int(rows), 0).repeat(int(columns), 1) for a in arrays)
        pixels = outline_overlay(image, labels)
    else:
        pixels = grey(part.image)
    return picture(f"{title} = {part.place}", pixels, size.tolist())
