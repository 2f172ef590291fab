"""A coarse map of the tissue in one frame, and how much of it the light crosses.

Effects that reach far come from this map, which is made from the table alone. Blocks stay
independent of each other, and tissue outside the field still casts its shade.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from embryosim.agents.support.kernels import inlined, kernel
from embryosim.renderers.scene.membranes import CELL_RADIUS
from embryosim.renderers.scene.outline import Outline
from embryosim.renderers.scene.views import View

Balls = np.ndarray | dict[str, np.ndarray]
"""Bodies, or only their columns `centre` and `radius`."""

_NODES = 32**3
"""About as many make a map, whatever the embryo's size."""
_MOST_ALONG_AN_AXIS = 192
_MARGIN = 5.5
"""In nuclear radii."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """Nodes `step` µm apart that cover the embryo in one view; node 0 lies at voxel `origin`."""

    origin: np.ndarray
    step: float
    shape: tuple[int, ...]
    view: View

    @classmethod
    def around(cls, nuclei: Balls, view: View, outline: Outline | None) -> "Lattice":
        """Cover the bodies `nuclei`, their cells, their haze and the `outline`."""
        centres = nuclei["centre"]
        if outline:
            centres = np.concatenate([centres, view.to_voxels(outline.outermost)])
        centres = np.ascontiguousarray(centres.T) * np.array(view.voxel_size)[:, None]
        margin = max(_MARGIN * nuclei["radius"].mean(), CELL_RADIUS * nuclei["radius"].max())
        low, extent = centres.min(axis=1) - margin, np.ptp(centres, axis=1) + 2 * margin
        used = extent[view.planar :]
        step = max((used.prod() / _NODES) ** (1 / len(used)), used.max() / _MOST_ALONG_AN_AXIS)
        shape, origin = np.ceil(extent / step).astype(int) + 3, (low - step) / view.voxel_size
        if view.planar:
            shape[0], origin[0] = 1, 0
        return cls(origin, float(step), tuple(shape.tolist()), view)

    @cached_property
    def nodes_per_voxel(self) -> np.ndarray:
        return np.array(self.view.voxel_size) / self.step

    @property
    def axes(self) -> list[np.ndarray]:
        """The nodes' places along z, y and x, in voxels."""
        axes = zip(self.origin, self.shape, self.nodes_per_voxel, strict=True)
        return [origin + np.arange(count) / scale for origin, count, scale in axes]

    def locate(self, voxels: np.ndarray) -> np.ndarray:
        return (voxels - self.origin) * self.nodes_per_voxel

    def sample(self, values: np.ndarray, voxels: np.ndarray) -> np.ndarray:
        """Interpolate a map at (n, 3) voxel positions."""
        return interpolate(values, self.locate(voxels))

    def spread(self, voxels: np.ndarray, radii: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the map of balls of `radii` µm, each `weights` high inside."""
        values = np.zeros(self.shape, np.float32)
        _add_balls(
            values, self.locate(voxels), radii / np.float64(self.step), weights.astype(float)
        )
        return values


class Tissue:
    """The cells around the `nuclei`, and the µm of tissue between each node and the outside.

    What the cells leave free within the `outline` is yolk, of which a µm counts as `yolk` µm.
    """

    def __init__(
        self, nuclei: Balls, view: View, outline: Outline | None = None, yolk: float = 0.0
    ) -> None:
        self.lattice = lattice = Lattice.around(nuclei, view, outline)
        self.centres = nuclei["centre"]
        cells = lattice.spread(
            nuclei["centre"], CELL_RADIUS * nuclei["radius"], np.ones(len(self.centres))
        )
        self.filled = np.minimum(cells, 1)
        """The fraction of each node's room that cells fill."""
        self.below_outline = self.yolk = np.zeros_like(cells)
        """Each node's µm below the outline, and the fraction of its room that yolk fills."""
        if outline:
            self.below_outline = outline.depths(view, lattice.axes)
            self.yolk = (0.5 + self.below_outline / lattice.step).clip(0, 1) * (1 - self.filled)
        self._cross(self.filled + yolk * self.yolk)

    def without_yolk(self) -> "Tissue":
        """Return the same tissue with a yolk that is clear."""
        clear = copy(self)
        clear._cross(self.filled)
        return clear

    def _cross(self, density: np.ndarray) -> None:
        crossed = density * (self.lattice.step * (not self.lattice.view.planar))
        self.towards_objective = crossed.cumsum(axis=0) - crossed / 2
        self.towards_low_x = crossed.cumsum(axis=2) - crossed / 2
        self.towards_high_x = np.maximum(crossed.sum(axis=2, keepdims=True) - self.towards_low_x, 0)


@kernel
def _add_balls(
    values: np.ndarray, centres: np.ndarray, radii: np.ndarray, weights: np.ndarray
) -> None:
    """A ball smaller than the lattice can hold is widened and dimmed, which keeps its sum."""
    dimensions = 3 if len(values) > 1 else 2
    for n in range(len(centres)):
        z, y, x = centres[n, 0], centres[n, 1], centres[n, 2]
        radius = max(radii[n], 0.9)
        soft_rim = 1 + (0.25 if dimensions == 3 else 1 / 12) / radius**2
        weight, reach = weights[n] * (radii[n] / radius) ** dimensions / soft_rim, radius + 0.5
        for k in range(max(int(z - reach + 1), 0), min(int(z + reach + 1), values.shape[0])):
            for j in range(max(int(y - reach + 1), 0), min(int(y + reach + 1), values.shape[1])):
                for i in range(
                    max(int(x - reach + 1), 0), min(int(x + reach + 1), values.shape[2])
                ):
                    distance = np.sqrt((k - z) ** 2 + (j - y) ** 2 + (i - x) ** 2)
                    values[k, j, i] += weight * min(max(reach - distance, 0.0), 1.0)


@inlined
def neighbouring_nodes(place: float, count: int) -> tuple[int, int, float]:
    """Return the nodes on either side of `place`, and the weight of the second."""
    place = min(max(place, 0.0), count - 1.0)
    return int(place), min(int(place) + 1, count - 1), place - int(place)


@kernel
def interpolate(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    result = np.empty(len(places), np.float32)
    for n in range(len(places)):
        k0, k1, a = neighbouring_nodes(places[n, 0], values.shape[0])
        j0, j1, b = neighbouring_nodes(places[n, 1], values.shape[1])
        i0, i1, c = neighbouring_nodes(places[n, 2], values.shape[2])
        total = 0.0
        for k, along_z in ((k0, 1 - a), (k1, a)):
            for j, along_y in ((j0, 1 - b), (j1, b)):
                total += along_z * along_y * ((1 - c) * values[k, j, i0] + c * values[k, j, i1])
        result[n] = total
    return result
