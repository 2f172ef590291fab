"""The segmentation of one image as a Mesa model."""

from __future__ import annotations

import math
from os import PathLike
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from embryosim.agents.candidate import CANDIDATE_COLUMNS, Candidate
from embryosim.agents.columns import Columns
from embryosim.agents.mesa_internals import DataCollector, Model
from embryosim.agents.support.guards import check_limit
from embryosim.agents.support.keywords import takes_settings
from embryosim.agents.support.seeds import chosen_seed
from embryosim.segmentation.circles.candidates import Circles
from embryosim.segmentation.circles.thresholding import otsu_labels
from embryosim.segmentation.geometry import rims
from embryosim.segmentation.learned.candidates import LearnedCandidates
from embryosim.segmentation.metrics.measurements import Measurements, label_type
from embryosim.segmentation.profile import ImageProfile, profile_image
from embryosim.segmentation.scheduler import Family, SetCoverScheduler
from embryosim.segmentation.settings import SegmentationSettings, checked_settings
from embryosim.segmentation.volume import Volume, checked_input

if TYPE_CHECKING:
    from embryosim.segmentation.keywords import SegmentationKeywords

MAX_VOXELS = 2**29
"""In one model, which needs about 25 bytes for each."""


@takes_settings(SegmentationSettings)
class SetCoverModel(Model):
    """Find the nuclei of a 2D or 3D image, as a Mesa model. One step is one round of set covering.

    Its agents are the `Candidate`s of the last optimum and of this round's sample.

    Parameters
    ----------
    image : (y, x) or (z, y, x) array, or path
        A file must hold one time point of one channel.
    spacing : float or sequence of float, optional
        The voxel size in µm. By default, what the file states, or 1.
    random_seed, rng : int, optional
        Decides what is sampled. Without either, a seed is drawn and kept as `random_seed`.
    profile : ImageProfile, optional
        Another model's `profile`, to reuse the size and contrast of nuclei that it found.

    Attributes
    ----------
    labels, measurements
        The outlines of the last optimum and their table, as `segment_and_measure` returns them.
    energy, coverage, count, sampled
        The state after the last round. `datacollector` records them.
    rounds : int
        The number of steps after which `running` is false.

    Examples
    --------
    >>> import numpy as np
    >>> from embryosim.segmentation import SetCoverModel
    >>> image = 100.0 * (np.hypot(*np.indices((64, 64)) - 30) < 9)
    >>> model = SetCoverModel(image, spacing=0.5, random_seed=0)
    >>> model.run_model()
    >>> [agent.center.round().tolist() for agent in model.agents if agent.chosen]
    [[0.0, 15.0, 15.0]]
    """

    def __init__(
        self,
        image: ArrayLike | str | PathLike[str],
        *,
        spacing: ArrayLike | None = None,
        random_seed: int | None = None,
        rng: int | np.random.Generator | None = None,
        profile: ImageProfile | None = None,
        **settings: Unpack[SegmentationKeywords],
    ) -> None:
        self.settings = checked_settings(**settings)
        self.random_seed = chosen_seed(random_seed, rng)
        super().__init__(rng=self.random_seed)
        self.image, sides = checked_input(image, spacing)
        check_limit(
            math.prod(self.image.shape), MAX_VOXELS, "voxels, outside `segment` with `cover`,"
        )
        self._volume = Volume.of(self.image, sides)
        if profile:
            self.profile, self._clean = profile, profile.cleaning.applied(self._volume)
        else:
            self.profile, self._clean = profile_image(self._volume, self.settings)
        kind = LearnedCandidates if self.settings.method == "cover" else Circles
        self.family: Family = kind(self._clean, self.profile, self.settings)
        self.rounds = self.settings.rounds or self.family.rounds
        self.candidates = Columns(self, Candidate, {**CANDIDATE_COLUMNS, **self.family.columns})
        self.scheduler = SetCoverScheduler(self.family, self.candidates, self.rng)
        self.datacollector = DataCollector(
            {name: name for name in ("energy", "coverage", "count", "sampled")}
        )
        self.datacollector.collect(self)

    def step(self) -> None:
        """Run one round of Algorithm 1."""
        self.scheduler.step()
        self.datacollector.collect(self)
        self.running = self.steps < self.rounds

    @property
    def energy(self) -> float:
        """The energy of the last optimum."""
        return self.scheduler.energy

    @property
    def coverage(self) -> float:
        """The fraction of object pixels under a chosen candidate."""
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
        if self.settings.method == "otsu" and self.profile.contrast:
            labels = otsu_labels(self._clean, self.profile)
            confidence = np.full(labels.max(), np.nan)
        else:
            optimum = self.scheduler.optimum()
            labels, confidence = self.family.labels(optimum), optimum["confidence"]
        sums = Measurements(confidence, self._volume.values.shape, self._volume.spacing)
        sums.add(labels, self._volume.values)
        numbers = sums.consecutive_labels()
        labels = labels if numbers[-1] == len(numbers) - 1 else numbers.astype(np.int32)[labels]
        labels = labels.astype(label_type(numbers[-1]))
        return labels.reshape(self.image.shape), sums.table()

    def release(self) -> None:
        """Free the images now. A Mesa model refers to itself, so it waits for the collector."""
        del self.image, self._clean, self._volume, self.family, self.scheduler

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
        spacing = self._volume.spacing
        rows = self.candidates
        return rims(rows["center"], rows["axes"], plane * spacing[0], points) / spacing[1:]
