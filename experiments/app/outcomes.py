"""One slice of the truth beside the result, with each object coloured by what became of it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb

from embryosim.agents.support.images.frames import ImageFrame
from embryosim.agents.table import POSITION
from embryosim.experiments.app.displays import Plane, middle, outlined, picture, rings
from embryosim.experiments.app.images import slice_of
from embryosim.experiments.app.parts.part import State
from embryosim.experiments.evaluation.evaluating import Evaluation
from embryosim.renderers.plots.overlays import grey

COLOURS = {
    "matched": "#3ddc84",
    "missed": "#ff5252",
    "merged": "#ffb300",
    "split": "#40c4ff",
    "misshapen": "#b388ff",
    "false": "#ff46dc",
    "flawed": "#fff176",
    "border": "#9aa0a6",
}
_SIDE = 512
"""Of the ground on which points are drawn when neither side has images."""
_CIRCLE = np.column_stack([trig(np.linspace(0, 2 * np.pi, 17)[1:]) for trig in (np.sin, np.cos)])


def outcome_pictures(evaluation: Evaluation, t: int, z: int) -> State:
    """Return slice `z` of the scored frame `t`. Points that have no images are all drawn."""
    matching, truth, result = evaluation.matching, evaluation.truth, evaluation.result
    tables = [table[table["t"] == t] for table in (matching.true, matching.found)]
    plane, corner, depth = _ground(evaluation, t, z)
    shades, pictures = grey(plane.pixels), []
    for role, side, objects in zip(("Truth", "Result"), (truth, result), tables, strict=True):
        title = f"{role}: {side.name}"
        if side.labels:
            pictures.append(picture(plane, _rims(plane, shades, side.labels[t], z, objects), title))
        else:
            pictures.append(
                picture(plane, shades, title, rings=_points(plane, corner, depth, objects))
            )
    counts = pd.concat([tables[0]["outcome"].astype(str), _errors(tables[1])]).value_counts()
    legend = [
        {"text": f"{counts[outcome]:,} {outcome}", "stops": [colour]}
        for outcome, colour in COLOURS.items()
        if outcome in counts
    ]
    caption = f"Frame {matching.frames[t]}" + (", in all slices" if depth < np.inf else "")
    return {"pictures": pictures, "caption": caption, "legend": legend}


def _errors(found: pd.DataFrame) -> pd.Series:
    return found["outcome"][found["outcome"].isin(["false", "flawed"])].astype(str)


def _ground(evaluation: Evaluation, t: int, z: int) -> tuple[Plane, np.ndarray, float]:
    """Return the image or a blank, its first pixel's z, y, x in µm, and half its thickness."""
    matching, images = evaluation.matching, evaluation.truth.images
    if not matching.fields:
        points = pd.concat([matching.true[POSITION], matching.found[POSITION]]).to_numpy()
        pixel = 1.1 * np.ptp(points[:, 1:], axis=0).max() / _SIDE or 1.0
        corner = (points.min(axis=0) + points.max(axis=0) - _SIDE * pixel) / 2
        return Plane("", np.zeros((_SIDE, _SIDE)), (pixel, pixel)), corner, np.inf
    shape, spacing, calibrated = matching.fields[t]
    spans = [middle(side) for side in shape[1:]]
    pixels = np.zeros([span.stop - span.start for span in spans])
    if images:
        pixels = slice_of(images[t].read().frames[0], z)
    plane = Plane("", pixels, tuple(spacing[1:]), "µm" if calibrated else "pixels")
    corner = spacing * [z, *(span.start for span in spans)]
    return plane, corner, spacing[0] / 2 if shape[0] > 1 else np.inf


def _rims(
    plane: Plane, shades: np.ndarray, frame: ImageFrame, z: int, objects: pd.DataFrame
) -> np.ndarray:
    colours = [*(COLOURS.get(outcome, "white") for outcome in objects["outcome"]), "white"]
    rgb, rows = np.rint(255 * np.array([*map(to_rgb, colours)])), pd.Index(objects["label"])
    labels = slice_of(frame.read().frames[0], z)
    return outlined(plane, shades, labels, lambda rim: rgb[rows.get_indexer(rim)])


def _points(
    plane: Plane, corner: np.ndarray, depth: float, objects: pd.DataFrame
) -> Sequence[State]:
    """Draw a ring around each point that lies within the ring's size of the slice."""
    radius = np.multiply(plane.pixels.shape, plane.spacing).max() / 70
    offsets = objects[POSITION].to_numpy() - corner
    is_near = abs(offsets[:, 0]) <= depth + 2 * radius
    rims = (offsets[:, None, 1:] + radius * _CIRCLE) / plane.spacing
    return [
        rings(rims[is_near & (objects["outcome"] == outcome)], plane.pixels.shape, colour)
        for outcome, colour in COLOURS.items()
    ]
