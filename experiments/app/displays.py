"""The states of plots and pictures."""

import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from skimage.segmentation import find_boundaries

from embryosim.experiments.app.parts.part import State

WIDEST = 2048
"""Pixels along a side. Of a larger slice, the middle is shown."""
_MOST_POINTS, _ENLARGED = 400, 560


class Plane(NamedTuple):
    """A slice of an image."""

    name: str
    pixels: np.ndarray
    spacing: tuple[float, ...]
    unit: str = "µm"
    """Of `spacing`: "pixels" if the image has no voxel size."""
    axes: str = "yx"
    """The axes that run down and across."""


def picture(plane: Plane, shown: np.ndarray, title: str = "", **more: object) -> State:
    """Return the grey or RGB bytes `shown`, laid over the extent of `plane`."""
    png = io.BytesIO()
    Image.fromarray(shown).save(png, "PNG", compress_level=1)
    size = np.multiply(plane.pixels.shape, plane.spacing).tolist()
    described = {"title": title or plane.name, "size": size, "unit": plane.unit, "axes": plane.axes}
    return {"png": png.getvalue(), **described, **more}


def outlined(
    plane: Plane, shades: np.ndarray, labels: np.ndarray, colour: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return the grey `shades` of a plane as RGB, with the rim of each label in its `colour`."""
    size = np.multiply(shades.shape, plane.spacing)
    # Enlarged first, so that the lines are thin.
    rows, columns = np.maximum(np.multiply(plane.spacing, _ENLARGED / size.max()), 1).round()
    shades, labels = (a.repeat(int(rows), 0).repeat(int(columns), 1) for a in (shades, labels))
    rgb, rim = np.dstack([shades] * 3), find_boundaries(labels, mode="inner")
    rgb[rim] = colour(labels[rim])
    return rgb


def rings(rims: np.ndarray, shape: Sequence[int], colour: str, width: float = 1.6) -> State:
    """Return closed lines, given as (n, points, 2) y, x in the pixels of an image of `shape`."""
    places = ((rims + 0.5) / shape).astype("<f4").tobytes()
    return {"rims": places, "points": rims.shape[1], "colour": colour, "width": width}


def plots(unit: str, span: range, lines: dict[str, list[State]]) -> State:
    charts = [{"title": title, "lines": own} for title, own in lines.items()]
    return {"unit": unit, "span": [int(span[0]), int(span[-1])], "charts": charts}


def line(name: str, x: ArrayLike, y: ArrayLike, *, wide: bool = False) -> State:
    """Return a curve's finite points, thinned to what a small plot can show."""
    points = np.column_stack([x, y]).astype(float)
    points = points[np.isfinite(points).all(axis=1)]
    stride = len(points) // _MOST_POINTS + 1
    kept = np.concatenate([points[:-1:stride], points[-1:]])
    return {"name": name, "points": kept.tolist(), "wide": wide}


def middle(side: int) -> slice:
    """Return the middle `WIDEST` of `side` places, or all."""
    start = max(side - WIDEST, 0) // 2
    return slice(start, min(start + WIDEST, side))
