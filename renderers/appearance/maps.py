"""Smooth maps over the real video's field, one for each frame that was measured."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage


class Maps(NamedTuple):
    values: np.ndarray
    """(frames, z, y, x), with a further axis if each node has several values."""
    origin: np.ndarray
    """Where node 0 lies: z, y, x in µm."""
    step: np.ndarray
    """The distance between nodes along z, y and x, in µm."""

    def at(self, frames: np.ndarray | float, positions: np.ndarray) -> np.ndarray:
        """Return (n, values) at (n, 3) `positions` in µm. Beyond the map, its border holds."""
        nodes = (positions - self.origin) / self.step
        places = np.vstack([np.broadcast_to(frames, len(nodes)), nodes.T])
        layers = np.moveaxis(self.values, -1, 0)
        return np.transpose(
            [ndimage.map_coordinates(layer, places, order=1, mode="nearest") for layer in layers]
        )
