"""Lay the images or label images of the other side on the frames that are scored."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from embryosim.agents.support.images.frames import ImageFrame, array_frames
from embryosim.agents.support.images.pairing import pair_frames
from embryosim.agents.support.images.reading import Image
from embryosim.experiments.evaluation.masks import Field, Frames
from embryosim.experiments.evaluation.sides import Outlines, Side


def numbers_of(frames: Frames) -> np.ndarray:
    """Return the frames' own numbers, or else their places."""
    numbers = [frame.number for frame in frames if frame.number is not None]
    usable = len(numbers) == len(frames) and sorted(numbers) == numbers and numbers[-1] < 2**63
    return np.array(numbers if usable else range(len(frames)))


def partners(scored: Frames, other: Frames, what: str) -> list[int]:
    """Return the place in `other`, which is called `what`, of each scored frame's partner."""
    pairs, places = pair_frames(scored, other), {id(frame): i for i, frame in enumerate(other)}
    if len(pairs) < len(scored):
        paired = {id(frame) for frame, _ in pairs}
        lone = next(frame for frame in scored if id(frame) not in paired)
        raise ValueError(
            f"the truth has {len(scored)} frames but {what} {len(other)}; "
            f"nothing goes with {lone.name}"
        )
    return [places[id(frame)] for _, frame in pairs]


def unstacked(frames: Frames, other: Frames) -> Frames:
    """Take a lone stack for a movie if the `other` side has a 2D frame for each of its slices."""
    if len(frames) != 1 or len(other) < 2:
        return frames
    stack = frames[0].read()
    if np.shape(stack.frames[0]) != (len(other), *np.shape(other[0].read().frames[0])):
        return frames
    if any("binary" in note for note in stack.notes):  # it was split as a volume
        raise ValueError(f"{frames[0].name} is a binary mask of a 2D movie: give --axes TYX")
    spacing = stack.spacing[1:] if stack.spacing and stack.calibrated else None
    return array_frames(stack.frames[0], frames[0].name, spacing)


def with_images(truth: Side, result: Side, given: Frames, fields: Sequence[Field] = ()) -> Side:
    """Give the truth an image for each scored frame. Images that merely lie beside either side are
    left out if they do not pair up."""
    labels, images = truth.labels or result.labels, given or truth.images or result.images
    if given and not labels:
        raise ValueError("--images needs label images on one side, to lay them on the points")
    images, paired = unstacked(images, labels), list[ImageFrame]()
    with nullcontext() if given else suppress(ValueError):
        if images and truth.outlines and labels[0] is truth.outlines[0].frame:
            paired = outlined_parts(truth.outlines, images, "the images")
        elif images and labels:
            paired = [images[i] for i in partners(labels, images, "the images")]
    # Images are large, so one is read for each shape of the labels.
    for t in {tuple(field.shape): t for t, field in enumerate(fields)}.values() if given else ():
        if not fields[t].fits(image := paired[t].read().frames[0]):
            raise ValueError(
                f"the labels have the shape {np.shape(labels[t].read().frames[0])} in "
                f"{labels[t].name}, but the images {np.shape(image)} in {paired[t].name}"
            )
    return replace(truth, images=paired)


def outlined_parts(outlines: Sequence[Outlines], other: Frames, what: str) -> list[ImageFrame]:
    """Return the frames or slices of `other` that the Challenge's SEG folder outlines."""
    frames = {part.frame.number: part.frame for part in outlines}
    places = dict(zip(frames, partners(list(frames.values()), other, what), strict=True))
    whole = [other[places[part.frame.number]] for part in outlines]
    return [
        frame if z is None else replace(frame, read=partial(_read_slice, frame, z))
        for frame, (_, z) in zip(whole, outlines, strict=True)
    ]


def _read_slice(frame: ImageFrame, z: int) -> Image:
    image = frame.read()
    volume = image.frames[0]
    if np.ndim(volume) != 3 or z >= len(volume):
        raise ValueError(f"the truth outlines slice {z}; {frame.name} is {np.shape(volume)}")
    return replace(image, frames=[volume[z]], spacing=image.spacing and image.spacing[1:])
