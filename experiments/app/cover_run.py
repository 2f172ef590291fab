"""A set cover that is being watched: candidates and their weights, round by round."""

from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps

from embryosim.agents.support.images.reading import read_image
from embryosim.experiments.app.displays import State, line, middle, picture, plots
from embryosim.experiments.app.preview import Slice
from embryosim.renderers.plots.overlays import grey
from embryosim.segmentation import SetCoverModel

_WIDEST, _MARGIN, _RIM_POINTS = 768, 12, 24


class Sample(NamedTuple):
    """A 2D image, cut to a size at which candidates can be told apart."""

    name: str
    image: np.ndarray
    spacing: tuple[float, ...]


def sample_of_slice(part: Slice, t: int) -> Sample:
    """Return the part of a slice that holds nuclei."""
    image = part.image
    if part.labels.any():
        box = (
            slice(max(at.min() - _MARGIN, 0), at.max() + _MARGIN) for at in part.labels.nonzero()
        )
        image = image[tuple(box)]
    image = image[tuple(middle(side, _WIDEST) for side in image.shape)]
    return Sample(f"Frame {t}, z = {part.place}", image, part.spacing)


def sample_of_file(path: Path) -> Sample:
    """Return the middle of the first time point."""
    read = read_image(path)
    frame = read.frames[0]
    plane = [len(frame) // 2] * (frame.ndim == 3)
    image = np.asarray(frame[(*plane, *(middle(side, _WIDEST) for side in frame.shape[-2:]))])
    name = path.name if image.shape == frame.shape else f"The middle of {path.name}"
    return Sample(name, image, (read.spacing or (1.0, 1.0))[-2:])


class CoverRun:
    def __init__(self, sample: Sample, settings: dict[str, Any], seed: int) -> None:
        self.sample, self.settings, self._lock = sample, settings, Lock()
        self.model = SetCoverModel(
            sample.image, spacing=sample.spacing, random_seed=seed, **settings
        )
        self._size = np.multiply(sample.image.shape, sample.spacing).tolist()
        self._backdrop = picture(sample.name, grey(sample.image), self._size)

    @property
    def running(self) -> bool:
        return self.model.running

    def step(self) -> None:
        with self._lock:
            if self.running:
                self.model.step()

    def states(self) -> tuple[State, State]:
        """Return the pictures and the plots of the last round."""
        with self._lock:
            model = self.model
            rims = (model.candidate_outlines(points=_RIM_POINTS) + 0.5) / self.sample.image.shape
            chosen, weights = model.candidates["chosen"].copy(), model.weight_map()
            history = model.datacollector.get_model_vars_dataframe().iloc[1:]
        rings = {
            "points": _RIM_POINTS,
            "rejected": rims[~chosen].astype("<f4").tobytes(),
            "chosen": rims[chosen].astype("<f4").tobytes(),
        }
        heat = colormaps["inferno"](weights, bytes=True)[..., :3]
        outcome = "press play or step to draw candidates."
        if len(history):
            outcome = (
                f"{chosen.sum():,} candidates chosen (green), {(~chosen).sum():,} not (orange)."
            )
        pictures = {
            "pictures": [
                self._backdrop | {"rings": rings},
                picture(
                    "Weights: the next candidates are drawn where it is bright", heat, self._size
                ),
            ],
            "caption": f"Round {len(history)} of {model.rounds}: {outcome}",
        }
        rounds = history.index
        charts = {
            "Candidates": [
                line("chosen", rounds, history["count"]),
                line("all", rounds, history["sampled"]),
            ],
            "Energy": [line("", rounds, history["energy"])],
            "Object pixels covered, %": [line("", rounds, 100 * history["coverage"])],
        }
        return pictures, plots("round", range(1, model.rounds + 1), charts)
