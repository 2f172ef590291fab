"""Small views of one place, from above and from the side, with both sides' outlines and points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from skimage.segmentation import find_boundaries

from embryosim.agents.table import POSITION
from embryosim.experiments.evaluation.assessment import Assessment
from embryosim.experiments.evaluation.masks import Field, Frames
from embryosim.renderers.plots.overlays import grey

TRUE, FOUND, BOTH, MARK = (40, 220, 120), (255, 70, 220), (90, 150, 255), (255, 210, 40)
_PIXELS, _GAP, _DARK = 180, 3, 24
_AXES = {"xy": (0, 1, 2), "xz": (1, 0, 2), "yz": (2, 0, 1)}
"""The axes that run into, down and across each view."""


@dataclass(frozen=True, eq=False)
class View:
    """A square around `centre`, which reaches `half` µm to each side."""

    t: int
    plane: str
    centre: np.ndarray
    half: float
    depth: float = 0
    """The µm in front of and behind the centre that are projected."""
    true: Iterable[np.ndarray] = ()
    """Positions to mark."""
    found: Iterable[np.ndarray] = ()
    title: str = ""


Grid = Sequence[Sequence[View]]


def draw(assessment: Assessment, grids: Sequence[Grid]) -> list[np.ndarray]:
    """Return a picture of each grid of views. Each frame is read once."""
    truth, fields = assessment.truth, assessment.matching.fields
    every = [view for grid in grids for row in grid for view in row]
    images, *labels = (
        _crops(frames, every, fields)
        for frames in (truth.images, truth.labels, assessment.result.labels)
    )
    pictures = []
    for grid in grids:
        views = [view for row in grid for view in row]
        shades = np.full((len(views), _PIXELS, _PIXELS), _DARK, np.uint8)
        if images.keys() >= set(views):  # one contrast for all views, from what lies in the field
            values = np.ma.stack([images[view] for view in views])
            shades[~values.mask] = grey(values.compressed()) if values.count() else 0
        drawn = {
            view: _marked(assessment, view, _outlined(shade, [side.get(view) for side in labels]))
            for view, shade in zip(views, shades, strict=True)
        }
        pictures.append(np.vstack([np.hstack([drawn[view] for view in row]) for row in grid]))
    return pictures


def _crops(frames: Frames, views: list[View], fields: Sequence[Field]) -> dict[View, Any]:
    crops: dict[View, Any] = {}
    for t in sorted({view.t for view in views}) if frames else ():
        if fields[t].fits(array := frames[t].read().frames[0]):  # or it shows something else
            crops |= {view: _crop(array, view, fields[t]) for view in views if view.t == t}
    return crops


def _crop(array: Any, view: View, field: Field) -> np.ma.MaskedArray:
    """Return a view's part of a frame, enlarged. What lies beyond the frame is masked."""
    shape, spacing, (into, down, across) = field.shape, field.spacing, _AXES[view.plane]
    offsets = ((np.arange(_PIXELS) + 0.5) / _PIXELS * 2 - 1) * view.half
    reaches = {into: np.array([-view.depth, view.depth]), down: offsets, across: offsets}
    wanted = [np.rint((view.centre[i] + reaches[i]) / spacing[i]).astype(int) for i in range(3)]
    held = [voxels.clip(0, side - 1) for voxels, side in zip(wanted, shape, strict=True)]
    box = tuple(slice(voxels[0], voxels[-1] + 1) for voxels in held)
    block = np.asarray(array[box[-np.ndim(array) :]])
    plane = block.reshape(-1, *block.shape[-2:]).max(axis=into)
    rows, columns = (held[i] - held[i][0] for i in (down, across))
    beyond = (wanted[down] != held[down])[:, None] | (wanted[across] != held[across])
    return np.ma.masked_array(plane[np.ix_(rows, columns)], beyond, shrink=False)


def _outlined(shade: np.ndarray, labels: list[np.ma.MaskedArray | None]) -> np.ndarray:
    picture = np.dstack([shade] * 3)
    true, found = (
        np.zeros(shade.shape, bool) if crop is None else find_boundaries(crop.filled(0))
        for crop in labels
    )
    picture[true], picture[found], picture[true & found] = TRUE, FOUND, BOTH
    return picture


def _marked(assessment: Assessment, view: View, pixels: np.ndarray) -> np.ndarray:
    """Add the points of a side that has no labels, the view's marks, its title and a margin."""
    picture, (into, *plane) = Image.fromarray(pixels), _AXES[view.plane]
    pen, matching = ImageDraw.Draw(picture), assessment.matching

    def pixel(position: np.ndarray) -> np.ndarray:
        return ((position - view.centre)[plane[::-1]] / view.half + 1) * _PIXELS / 2

    for side, objects, colour, radius in (
        (assessment.truth, matching.true, TRUE, 5),
        (assessment.result, matching.found, FOUND, 3),
    ):
        positions = objects.loc[objects["t"] == view.t, POSITION].to_numpy()
        offsets = abs(positions - view.centre)
        near = offsets[:, into] < max(view.depth, view.half / 3)
        near &= (offsets[:, plane] < 1.1 * view.half).all(axis=1)
        for x, y in () if side.labels else map(pixel, positions[near]):
            _ring(pen, x, y, radius, colour, 2)
    for colour, rim in (((0, 0, 0), 2), (MARK, 0)):  # a dark rim shows them on bright nuclei
        for x, y in map(pixel, view.true):
            _ring(pen, x, y, 10 + rim, colour, 2 + 2 * rim)
        for x, y in map(pixel, view.found):
            for slope in (-1, 1):
                pen.line((x - 5, y - 5 * slope, x + 5, y + 5 * slope), colour, 2 + 2 * rim)
    pen.text((4, 2), view.title, "white", font_size=13, stroke_width=2, stroke_fill="black")
    return np.pad(np.asarray(picture), ((0, _GAP), (0, _GAP), (0, 0)), constant_values=255)


def _ring(pen: Any, x: float, y: float, radius: int, colour: tuple[int, ...], width: int) -> None:
    pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline=colour, width=width)
