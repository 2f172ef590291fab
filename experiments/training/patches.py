"""Endless training patches from a renderer."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from embryosim.agents.support.region import Region
from embryosim.renderers.renderer import Renderer

_MOST_FROM_ONE_RENDERING, _RENDERINGS_MIXED = 32, 16


class Patch(NamedTuple):
    """An image and its labels, of one shape."""

    image: np.ndarray
    labels: np.ndarray


def random_patches(
    renderer: Renderer, frames: range, shape: tuple[int, ...], rng: np.random.Generator
) -> Iterator[Patch]:
    """Yield patches around seen nuclei. Those that were rendered together are mixed with others."""
    box, seen = checked_box(shape, renderer), seen_nuclei(renderer, frames)
    batches: list[list[Patch]] = []
    while True:
        if len(batches) < _RENDERINGS_MIXED:
            view, row = rng.choice(seen).tolist()
            batches.append(_patches_near(renderer, view, row, box, rng))
        image, labels = batches[rng.integers(len(batches))].pop()
        batches = [batch for batch in batches if batch]
        yield Patch(image.reshape(shape), labels.reshape(shape))


def checked_box(shape: Sequence[int], renderer: Renderer) -> np.ndarray:
    """Return a patch's shape along z, y, x, if it fits in the field."""
    box = np.array((1, *shape)[-3:])
    if len(shape) not in (2, 3) or (box < 1).any() or (box > renderer.shape).any():
        raise ValueError(f"A patch of {shape} does not fit in the field of {renderer.shape}")
    return box


def seen_nuclei(renderer: Renderer, frames: range) -> np.ndarray:
    """Return (n, 2): the view and the table's row of each nucleus that is seen in `frames`."""
    span = renderer.specimen.rows_in(frames.start, frames.stop)
    seen = np.argwhere(np.stack([labels[span] > 0 for labels in renderer.row_labels]))
    if not len(seen):
        raise ValueError("No nucleus is in the field of view")
    return seen + np.array([0, span.start])


def region_around(
    renderer: Renderer, view: int, row: int, box: np.ndarray, rng: np.random.Generator
) -> Region:
    """Return a region of the shape `box` that holds the nucleus in `row` at a random place."""
    centre = renderer.views[view].to_voxels(renderer.specimen.nuclei["position"][row : row + 1])[0]
    return _around(centre, box, Region.of(renderer.shape), rng)


def _patches_near(
    renderer: Renderer, view: int, row: int, box: np.ndarray, rng: np.random.Generator
) -> list[Patch]:
    """Return a patch around the nucleus in `row`. If that takes whole FFT tiles, cut more."""
    frame, field = renderer.frame(int(renderer.specimen.t[row]), view), Region.of(renderer.shape)
    place = region_around(renderer, view, row, box, rng)
    if not frame.convolution:
        image, _, labels = frame.render(place, labels=True)
        return [Patch(image, labels)]
    tiles = list(place.tiles(frame.convolution.tile))
    whole = Region(tiles[0].start, tiles[-1].stop).overlap(field)
    centres = frame.nuclei["centre"][frame.nuclei["label"] > 0]
    inside = ((centres.round() >= whole.start) & (centres.round() < whole.stop)).all(axis=1)
    count = min(math.prod(whole.shape) // box.prod(), _MOST_FROM_ONE_RENDERING)
    others = rng.permutation(centres[inside])[: count - 1]
    places = [*(_around(other, box, whole, rng) for other in others), place]
    image, _, labels = frame.render(whole, labels=True)
    cuts = (place.slices(whole.start) for place in places)
    return [Patch(image[cut].copy(), labels[cut].copy()) for cut in cuts]


def _around(
    centre: np.ndarray, box: np.ndarray, within: Region, rng: np.random.Generator
) -> Region:
    starts = centre.round().astype(int) - [box - 1, 0 * box]
    first, last = starts.clip(within.start, np.subtract(within.stop, box))
    return Region.of(box, rng.integers(first, last, endpoint=True))
