"""Where each nucleus is in its cycle, and what that does to its size, shape and brightness."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from embryosim.agents.table import POSITION

KNOTS = np.array([0, 1, 2, 4, 8, 16, 32, 64])
"""The source frames, after a division or before one, at which the curves of a cycle are kept."""
INTERPHASE, DIVIDING, NEWBORN = range(3)
_MITOSIS = 1.5
"""Source frames on either side of a division in which a nucleus is taken to show chromosomes."""


class Stages(NamedTuple):
    """For each row of a table: first the division that made the nucleus, then its own."""

    frames: np.ndarray
    """(2, n) source frames since its first frame, and until its last; infinite if not seen."""
    axes: np.ndarray
    """(2, n, 3) unit vectors from sister to sister, or zeros."""

    @classmethod
    def of(cls, table: pd.DataFrame, frame_rate: float = 1.0) -> "Stages":
        """Read them from the columns `track_id`, `parent_track_id`, `t`, `z`, `y` and `x`."""
        t = table["t"].to_numpy()
        by_track = table.sort_values("t", kind="stable").groupby("track_id")
        tracks = by_track[["t", "parent_track_id", *POSITION]].first()
        litters = tracks[tracks["parent_track_id"] > 0].groupby("parent_track_id")[POSITION]
        apart = (litters.last() - litters.first())[litters.size() > 1]
        apart = apart.div(np.linalg.norm(apart, axis=1) + 1e-9, axis=0)
        own = tracks.index.get_indexer(table["track_id"])
        axes = np.stack([apart.reindex(ids) for ids in (tracks["parent_track_id"], tracks.index)])
        since = (t - tracks["t"].to_numpy()[own]) / frame_rate
        until = (by_track["t"].last().to_numpy()[own] + 1 - t) / frame_rate - 1
        frames = np.where(np.isnan(axes[:, own, 0]), np.inf, [since, until.clip(0)])
        return cls(frames, np.nan_to_num(axes.astype(np.float32))[:, own])

    def take(self, rows: np.ndarray | slice) -> "Stages":
        return Stages(self.frames[:, rows], self.axes[:, rows])

    @property
    def kinds(self) -> np.ndarray:
        """(n,) `INTERPHASE`, `DIVIDING` or `NEWBORN`."""
        return np.select(list(self.frames < _MITOSIS), [NEWBORN, DIVIDING], INTERPHASE)

    @property
    def _knots(self) -> np.ndarray:
        return np.interp(self.frames, KNOTS, np.arange(len(KNOTS)))

    def weights(self) -> np.ndarray:
        """Return the (2, n, knots) weights that interpolate a curve for each nucleus."""
        return (1 - np.abs(self._knots[..., None] - np.arange(len(KNOTS)))).clip(0)

    def flattenings(self, *, planar: bool) -> np.ndarray:
        """Return (2, n, 3, 3) logarithms of stretches that flatten a nucleus along each division's
        axis and keep its volume."""
        along = self.axes[..., :, None] * self.axes[..., None, :]
        evenly = np.diag([0, 1 / 2, 1 / 2] if planar else [1 / 3] * 3)
        return evenly * np.square(self.axes).sum(axis=-1)[..., None, None] - along

    def effects(
        self, curves: np.ndarray, frames: np.ndarray, *, planar: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the logarithms of each nucleus's (n, 3, 3) stretch and (n,) brightness.

        `curves` is (frames, 2, knots, 3), with the logarithms of size, flattening and brightness.
        `frames` are the nuclei's places along its first axis, such as 2.5.
        """
        places = np.broadcast_arrays(frames, [[0], [1]], self._knots)
        size, flattening, brightness = (
            ndimage.map_coordinates(curves[..., trait], places, order=1, mode="nearest")
            for trait in range(3)
        )
        stretch = np.einsum("sn,snij->nij", flattening, self.flattenings(planar=planar))
        return stretch + size.sum(axis=0)[:, None, None] * np.eye(3), brightness.sum(axis=0)


def usual_curves() -> np.ndarray:
    """Return curves for images that show no divisions: a small, flat, bright plate for a frame or
    two, and daughters that take a few frames to round up."""
    decay = np.exp(-KNOTS / np.array([[2.0], [0.8]]))
    return decay[..., None] * np.array([[[-0.4, 0.5, 0.5]], [[-0.25, 0.8, 0.6]]])
