"""A coarse map of the tissue in one frame, and how much of it the light crosses.

Effects that reach far come from this map, which is made from the table alone. Blocks stay
independent of each other, and tissue outside the field still casts its shade.
"""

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
        places = self.locate(voxels)
        _add_balls(values, places, radii / np.float64(self.step), weights.astype(float))
        return values


class Tissue:
    """The cells around the `nuclei`. What they leave free within the `outline` is yolk."""

    def __init__(self, nuclei: Balls, view: View, outline: Outline | None = None) -> None:
        self.lattice = lattice = Lattice.around(nuclei, view, outline)
        self.centres, radii = nuclei["centre"], CELL_RADIUS * nuclei["radius"]
        cells = lattice.spread(self.centres, radii, np.ones(len(radii)))
        self.filled = np.minimum(cells, 1)
        """The fraction of each node's room that cells fill."""
        self.below_outline = self.yolk = np.zeros_like(cells)
        """Each node's µm below the outline, and the fraction of its room that yolk fills."""
        if outline:
            self.below_outline = outline.depths(view, lattice.axes)
            self.yolk = (0.5 + self.below_outline / lattice.step).clip(0, 1) * (1 - self.filled)

    def crossed(self, yolk: float, sheets: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Return maps of the µm of tissue on the way in, for each beam, and on the way out.

        A µm of yolk counts as `yolk` µm. Without `sheets`, the light comes through the objective.
        """
        step = self.lattice.step * (not self.lattice.view.planar)
        own = (self.filled + yolk * self.yolk) * step
        way_out, from_low_x = own.cumsum(axis=0) - own / 2, own.cumsum(axis=2) - own / 2
        from_high_x = np.maximum(own.sum(axis=2, keepdims=True) - from_low_x, 0)
        return [from_low_x, from_high_x][:sheets] or [way_out], way_out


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
        for k in _within(z, reach, values.shape[0]):
            for j in _within(y, reach, values.shape[1]):
                for i in _within(x, reach, values.shape[2]):
                    distance = np.sqrt((k - z) ** 2 + (j - y) ** 2 + (i - x) ** 2)
                    values[k, j, i] += weight * min(max(reach - distance, 0.0), 1.0)


@inlined
def _within(centre: float, reach: float, count: int) -> range:
    return range(max(int(centre - reach + 1), 0), min(int(centre + reach + 1), count))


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
