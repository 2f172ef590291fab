"""How a library nucleus changes over one cell cycle, from phase 0 at birth to 1 at metaphase."""

from functools import cache
from typing import NamedTuple

import numpy as np

from embryosim.renderers.videos.library import NucleusLibrary

_DAUGHTER = np.array([0.78, 0.78, 0.45])
_PLATE = np.array([0.4, 1.0, 1.0])
_WOBBLE, _BEND = 0.045, 0.1


class Looks(NamedTuple):
    """One row for each nucleus."""

    semi_axes: np.ndarray
    """(n, 3) in radii, along the nucleus's own axes."""
    bend: np.ndarray
    """(n, 3) strengths of the three quadratic deformations."""
    condensation: np.ndarray
    """From 0 for interphase chromatin to 1 for chromosomes."""
    concentration: np.ndarray
    """Brightness over that in interphase, as the label gathers in less room."""


def cycle_phase(cycle_state: np.ndarray, cycle_length: np.ndarray) -> np.ndarray:
    """Stretch each video over its nucleus's cycle; a cycle of one frame shows its middle."""
    phase = (cycle_state - 1) / np.maximum(cycle_length - 1, 1)
    return np.where(cycle_length > 1, phase.clip(0, 1), 0.5)


def looks(library: NucleusLibrary, videos: np.ndarray, phase: np.ndarray) -> Looks:
    """Return the look of the library's rows `videos` at `phase`."""
    phase = phase.astype(np.float32)
    rates, starts = _rhythms(len(library))
    waves = np.sin(rates[videos] * phase[:, None] + starts[videos])
    waves *= 0.3 if library.upright else 1  # real outlines need little help
    wobble = _WOBBLE * (waves[:, :3] - np.roll(waves[:, :3], 1, axis=1))  # keeps the volume
    semi_axes = library.aspects[videos] * np.exp(wobble / np.sqrt(2))
    newborn, plate = 1 - _ease(phase, 0.01, 0.13), _ease(phase, 0.92, 0.985)
    # What stretches all upright nuclei along z, such as a mismatched medium, does so in mitosis.
    stretch = library.aspects[:, 1].mean() ** np.array([-0.5, 1, -0.5]) if library.upright else 1
    to_daughter, to_plate = _DAUGHTER * stretch - semi_axes, _PLATE * stretch - semi_axes
    semi_axes += newborn[:, None] * to_daughter + plate[:, None] * to_plate
    condensation = np.maximum(1 - _ease(phase, 0.0, 0.1), _ease(phase, 0.86, 0.95))
    return Looks(semi_axes, _BEND * waves[:, 3:], condensation, 1 + 0.7 * newborn + 0.9 * plate)


@cache
def _rhythms(count: int) -> np.ndarray:
    """Return the rate and start of each video's six slow deformations."""
    rng = np.random.default_rng(7)
    rhythms = rng.uniform([[0.4], [0.0]], [[1.6], [1.0]], (count, 2, 6)).swapaxes(0, 1)
    return (2 * np.pi * rhythms).astype(np.float32)


def _ease(phase: np.ndarray, start: float, stop: float) -> np.ndarray:
    share = ((phase - start) / (stop - start)).clip(0, 1)
    return share * share * (3 - 2 * share)
