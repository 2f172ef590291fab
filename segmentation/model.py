"""The segmentation of one image as a Mesa model."""

import math
from typing import Any

import mesa
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.candidate import CANDIDATE_COLUMNS, Candidate
from embryosim.agents.columns import Columns
from embryosim.agents.support.guards import check_limit
from embryosim.agents.support.seeds import chosen_seed
from embryosim.segmentation.circles.candidates import Circles
from embryosim.segmentation.circles.thresholding import otsu_labels
from embryosim.segmentation.ellipsoids.candidates import Ellipsoids
from embryosim.segmentation.ellipsoids.survey import ImageProfile, profile_image
from embryosim.segmentation.geometry import rims
from embryosim.segmentation.metrics.measurements import Measurements, label_type
from embryosim.segmentation.scheduler import Family, SetCoverScheduler
from embryosim.segmentation.settings import checked_settings
from embryosim.segmentation.volume import Volume, checked_input

MAX_VOXELS = 2**29
"""In one model, which needs about 25 bytes for each."""


class SetCoverModel(mesa.Model):
    """Find the nuclei of a 2D or 3D image. One step is one round of set covering.

    `image` is an array or a path, and `spacing` its voxel size in µm. `settings` are the fields of
    `SegmentationSettings`. Without `random_seed` (or Mesa's `rng`) a seed is drawn, and kept as
    `random_seed`. `survey` reuses the sizes and contrast found in another image or block.
    """

    def __init__(
        self,
        image: Any,
        *,
        spacing: ArrayLike | None = None,
        random_seed: int | None = None,
        rng: Any = None,
        survey: ImageProfile | None = None,
        **settings: Any,
    ) -> None:
        self.settings = checked_settings(**settings)
        self.random_seed = chosen_seed(random_seed, rng)
        super().__init__(rng=self.random_seed)
        self.image, sides = checked_input(image, spacing)
        check_limit(
            math.prod(self.image.shape), MAX_VOXELS, "voxels, outside `segment` with `cover`,"
        )
        self.grid = Volume.of(self.image, sides)
        self.survey = survey or profile_image(self.grid, self.settings)
        kind = Ellipsoids if self.settings.method == "cover" else Circles
        self.family: Family = kind(self.grid, self.survey, self.settings)
        self.rounds = self.settings.rounds or self.family.rounds
        self.candidates = Columns(self, Candidate, {**CANDIDATE_COLUMNS, **self.family.columns})
        self.scheduler = SetCoverScheduler(self.family, self.candidates, self.rng)
        self._own_counter: dict[mesa.Model, Any] = {}
        self.datacollector = mesa.DataCollector(
            {name: name for name in ("energy", "coverage", "count", "sampled")}
        )
        self.datacollector.collect(self)

    def step(self) -> None:
        """Run one round of Algorithm 1."""
        # Mesa before 3.4.2 keeps a counter for each model for ever, and with it the model.
        counters = getattr(mesa.Agent, "_ids", {})
        counters.update(self._own_counter)
        self.scheduler.step()
        if self in counters:
            self._own_counter = {self: counters.pop(self)}
        self.datacollector.collect(self)
        self.running = self.steps < self.rounds

    @property
    def energy(self) -> float:
        """The energy of the last optimum."""
        return self.scheduler.energy

    @property
    def coverage(self) -> float:
        """The share of object pixels under a chosen candidate."""
        return self.scheduler.coverage

    @property
    def count(self) -> int:
        """The number of chosen candidates."""
        return int(self.candidates["chosen"].sum())

    @property
    def sampled(self) -> int:
        """The number of candidates that exist as agents."""
        return len(self.candidates)

    @property
    def labels(self) -> np.ndarray:
        """The label image of the last optimum; 0 is the background."""
        return self.result()[0]

    @property
    def measurements(self) -> pd.DataFrame:
        """A row for each label."""
        return self.result()[1]

    def result(self) -> tuple[np.ndarray, pd.DataFrame]:
        """Outline the last optimum, and return its labels and measurements."""
        if self.settings.method == "otsu" and self.survey.contrast:
            labels = otsu_labels(self.grid, self.survey)
            confidence = np.full(labels.max(), np.nan)
        else:
            optimum = self.scheduler.optimum()
            labels, confidence = self.family.labels(optimum), optimum["confidence"]
        sums = Measurements(confidence, self.grid.values.shape, self.grid.spacing)
        sums.add(labels, self.grid.values)
        numbers = sums.consecutive_labels()
        labels = labels if numbers[-1] == len(numbers) - 1 else numbers.astype(np.int32)[labels]
        labels = labels.astype(label_type(numbers[-1]))
        return labels.reshape(self.image.shape), sums.table()

    def release(self) -> None:
        """Free the images now. A Mesa model refers to itself, so it waits for the collector."""
        del self.image, self.grid, self.family, self.scheduler

    def weight_map(self) -> np.ndarray:
        """Return an array like the image: the log weight of candidates centred on each voxel.

        It is scaled from 0 to 1 as in Eq. 6-7, and is 0 where no candidate can be drawn.
        """
        logs = self.family.weight_map().reshape(self.image.shape)
        possible = np.isfinite(logs)
        scaled = np.zeros(logs.shape, np.float32)
        if possible.any():
            values = logs[possible]
            scaled[possible] = (values - values.min()) / np.ptp(values) if np.ptp(values) else 1
        return scaled

    def candidate_outlines(self, *, plane: int = 0, points: int = 24) -> np.ndarray:
        """Return (candidates, points, 2) rims as y, x in pixels; NaN for those off `plane`.

        Rows are those of `candidates`, so `candidates["chosen"]` picks the optimum.
        """
        spacing = self.grid.spacing
        rows = self.candidates
        return rims(rows["center"], rows["axes"], plane * spacing[0], points) / spacing[1:]
