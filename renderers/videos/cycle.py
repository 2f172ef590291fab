"""How a library nucleus changes over one cell cycle, from phase 0 at birth to 1 at metaphase."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from embryosim.renderers.videos.library import NucleusLibrary
from embryosim.renderers.videos.overlays import COMPACT, FRAGMENTS, LOOSE, STYLES

Rows = Mapping[str, np.ndarray]
"""Bodies by column: `position`, `rotation`, `radius`, `video`, `phase`, `brightness`, and any of
`PLAIN_TRAITS`. A column `axes`, (n, 3, 3) with each own semi-axis in µm as a column, replaces the
rotation, the phase and the traits."""

PLAIN_TRAITS = {
    "contrast": 1.0,  # of the library's texture
    "speckles": 0.0,
    "rim": 0.0,
    "lobes": 0.0,
    "elongation": 1.0,
    "loose": 0.0,  # 1 if its chromosomes are coarse
    "variant": 0.0,  # from 0 to 1, chooses among the overlays of a kind
    "dying": 0.0,  # rises to 1 in the last frame
}

_DAUGHTER = np.array([0.78, 0.78, 0.45])
_PLATE = np.array([0.4, 1.0, 1.0])
_CORPSE = 0.68
_WOBBLE, _BEND = 0.045, 0.1
_ANAPHASE_END, _GROWN, _PROPHASE, _METAPHASE = 0.03, 0.13, 0.86, 0.95
_LONGEST_MITOSIS = 0.2
"""The fraction of a cycle that either end may take."""


def cycle_phase(
    cycle_state: np.ndarray, cycle_length: np.ndarray, stages: np.ndarray | None = None
) -> np.ndarray:
    """Return each nucleus's place in its video; a cycle of one frame shows its middle.

    `stages` are the frames of prophase, metaphase, anaphase and growth, and interphase takes the
    rest. Without them the video is stretched evenly over the cycle.
    """
    span = np.maximum(cycle_length - 1, 1)
    age = (cycle_state - 1).clip(0, span)
    phase = age / span
    if stages is not None:
        prophase, metaphase, anaphase, growth = stages
        young, old = (
            np.minimum(frames, _LONGEST_MITOSIS * span)
            for frames in (anaphase + growth, prophase + metaphase)
        )
        phase = np.interp((age - young) / (span - young - old), (0, 1), (_GROWN, _PROPHASE))
        early = (0, anaphase / (anaphase + growth), 1), (0, _ANAPHASE_END, _GROWN)
        late = (0, metaphase / (prophase + metaphase), 1), (1, _METAPHASE, _PROPHASE)
        phase = np.where(age < young, np.interp(age / young, *early), phase)
        phase = np.where(span - age < old, np.interp((span - age) / old, *late), phase)
    return np.where(cycle_length > 1, phase, 0.5).astype(np.float32)


def play(
    bodies: np.ndarray, library: NucleusLibrary, rows: Rows, *, planar: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Give the `bodies` of the `rows` their bend, blend of cubes and brightness at their phase.

    Returns their (n, 3) own semi-axes in radii, and how far each is at rest: 1 in interphase, and 0
    for the plate, the daughters in anaphase and a dead nucleus.
    """
    videos, phase = bodies["cubes"][:, 0], rows["phase"].astype(np.float32)
    trait = {name: np.full(len(videos), rows.get(name, at)) for name, at in PLAIN_TRAITS.items()}
    rates, starts = _rhythms(len(library))
    waves = np.sin(rates[videos] * phase[:, None] + starts[videos])
    waves *= 0.3 if library.upright else 1  # real outlines need little help
    wobble = _WOBBLE * (waves[:, :3] - np.roll(waves[:, :3], 1, axis=1))  # keeps the volume
    aspects = library.aspects[videos]
    powers = np.array([1 / 2, 0, -1 / 2] if planar else [2 / 3, -1 / 3, -1 / 3])
    semi_axes = aspects * np.exp(wobble / np.sqrt(2)) * trait["elongation"][:, None] ** powers

    newborn, plate = 1 - _ease(phase, 0.01, _GROWN), _ease(phase, 0.92, 0.985)
    # What stretches all upright nuclei along z, such as a mismatched medium, does so in mitosis.
    stretch = library.aspects[:, 1].mean() ** np.array([-0.5, 1, -0.5]) if library.upright else 1
    to_daughter, to_plate = _DAUGHTER * stretch - semi_axes, _PLATE * stretch - semi_axes
    semi_axes += newborn[:, None] * to_daughter + plate[:, None] * to_plate
    shrunken, broken = _ease(trait["dying"], 0, 0.7), _ease(trait["dying"], 0.4, 1)
    semi_axes += shrunken[:, None] * (_CORPSE * stretch - semi_axes)
    if planar:  # a radius is that of the disc with the same area
        semi_axes /= np.sqrt(aspects[:, :1] * aspects[:, 2:])
    resting = (1 - newborn - plate) * (1 - shrunken)
    condensed = np.maximum(1 - _ease(phase, 0.0, 0.1), _ease(phase, _PROPHASE, _METAPHASE))

    def overlay(kind: range) -> np.ndarray:
        return len(library) + kind.start + (trait["variant"] * len(kind)).astype(int) % len(kind)

    crowded = trait["loose"] * (1 - resting)  # coarse chromosomes then leave few gaps
    dies = trait["dying"] > 0
    stage = np.where(trait["loose"] > 0, overlay(LOOSE), overlay(COMPACT))
    bodies["cubes"][:, 1] = overlay(STYLES)
    bodies["cubes"][:, 2] = np.where(dies, overlay(FRAGMENTS), stage)
    bodies["level_weights"][:, 1] = trait["lobes"] * resting
    bodies["level_weights"][:, 2] = np.where(dies, broken, crowded)
    bodies["texture_weights"][:, 1] = trait["speckles"] * resting
    bodies["texture_weights"][:, 2] = np.where(dies, broken, condensed * (1 - 0.6 * crowded))
    bodies["bend"], bodies["contrast"] = _BEND * waves[:, 3:], trait["contrast"] * (1 - shrunken)
    bodies["rim"] = trait["rim"] * (1 - condensed) * (1 - broken)
    bodies["photons"] *= 1 + 0.7 * newborn + 0.9 * plate + shrunken  # the label is concentrated
    return semi_axes, resting


@cache
def _rhythms(count: int) -> np.ndarray:
    """Return the rate and start of each video's six slow deformations."""
    rng = np.random.default_rng(7)
    rhythms = rng.uniform([[0.4], [0.0]], [[1.6], [1.0]], (count, 2, 6)).swapaxes(0, 1)
    return (2 * np.pi * rhythms).astype(np.float32)


def _ease(phase: np.ndarray, start: float, stop: float) -> np.ndarray:
    part = ((phase - start) / (stop - start)).clip(0, 1)
    return part * part * (3 - 2 * part)
