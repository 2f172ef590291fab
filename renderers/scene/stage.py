"""The stage, which turns the specimen to each view: never exactly, and not at once."""

from dataclasses import replace

import numpy as np
import pandas as pd

from embryosim.agents.table import POSITION
from embryosim.renderers.randomness import key
from embryosim.renderers.scene.views import View
from embryosim.renderers.settings import FieldSettings


def with_stage_errors(views: list[View], field: FieldSettings, seed: int) -> list[View]:
    """Turn and shift each view by its error, in directions that `seed` decides."""
    placed = []
    for number, view in enumerate(views):
        axis, direction = np.random.default_rng(key(seed, "stage", number)).normal(size=(2, 3))
        if view.planar:  # the specimen stays in its plane
            axis[1:], direction[0] = 0, 0
        angle, length = (
            errors[number % len(errors)] * (number > 0)
            for errors in (field.angle_error, field.shift_error)
        )
        turn, shift = _of_length(axis, angle), _of_length(direction, length)
        placed.append(replace(view, turn=turn, shift=shift))
    return placed


def _of_length(vector: np.ndarray, length: float) -> tuple[float, ...]:
    return tuple((vector * length / np.linalg.norm(vector) + 0.0).tolist())


def next_steps(table: pd.DataFrame) -> np.ndarray:
    """Return the (rows, 3) µm that each nucleus moves until the next frame.

    A mother heads for the middle of her daughters. A nucleus with no successor repeats its last
    step, if it has one.
    """
    positions, tracks = table[POSITION].astype(float), table["track_id"]
    by_track = positions.groupby(tracks)
    is_newborn = ~tracks.duplicated() & (table["parent_track_id"] > 0)
    daughters = positions[is_newborn].groupby([table["parent_track_id"], table["t"] - 1]).mean()
    middles = daughters.reindex(pd.MultiIndex.from_frame(table[["track_id", "t"]]))
    ahead = by_track.shift(-1).fillna(middles.set_axis(table.index)) - positions
    return ahead.fillna(by_track.diff()).fillna(0).to_numpy()
