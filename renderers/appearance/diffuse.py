"""The light between nuclei, on a coarse lattice: the background and the halo."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from embryosim.agents.support.filters import gaussian
from embryosim.agents.support.region import Region
from embryosim.renderers.appearance.maps import Maps
from embryosim.renderers.optics.glow import Glow
from embryosim.renderers.optics.tissue import Balls, Tissue, interpolate
from embryosim.renderers.scene.views import View

FAR_HALO = np.array([3.0, 1.0, 1.0])
"""The z, y, x sigma, in radii, of the nuclei's light that a measured background holds."""
_MOST_NODES = 2**21
_CORNERS = np.array(list(np.ndindex(2, 2, 2)))[:, None]


class Bins(NamedTuple):
    """Nodes in the middles of equal boxes of voxels, which cover a view."""

    sides: np.ndarray
    """Of a box, in voxels."""
    view: View

    @classmethod
    def of(cls, view: View, step: np.ndarray | float) -> "Bins":
        """Return boxes of about `step` µm, or larger if there would be too many."""
        sides = np.divide(step, view.voxel_size).round().clip(1, view.shape).astype(int)
        while np.prod(cls(sides, view).shape, dtype=float) > _MOST_NODES:
            sides = np.minimum(sides + 1 + sides // 4, view.shape)
        return cls(sides, view)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple((-(self.view.shape // -self.sides)).tolist())

    @property
    def origin(self) -> np.ndarray:
        """Where node 0 lies, in voxels."""
        return (self.sides - 1) / 2

    @property
    def step(self) -> np.ndarray:
        """In µm."""
        return self.sides * self.view.voxel_size

    def glow(self, photons: np.ndarray) -> Glow:
        return Glow(self.origin, 1 / self.sides, np.ascontiguousarray(photons, np.float32))

    @property
    def voxels(self) -> np.ndarray:
        """(nodes, 3) where they lie."""
        return np.indices(self.shape).reshape(3, -1).T * self.sides + self.origin

    def resampled(self, maps: Maps, frame: float) -> np.ndarray:
        """Return a map of the specimen at the nodes, however the view is turned."""
        places = _on_map(self.view, *map(tuple, (self.sides, maps.origin, maps.step)))
        before, after = maps.values[int(frame)], maps.values[int(np.ceil(frame))]
        values = before + np.float32(frame % 1) * (after - before)
        corners = np.allclose(places[[0, -1]], [np.zeros(3), np.subtract(self.shape, 1)])
        if corners and values.shape in (self.shape, (self.shape[0], 1, 1)):  # the real video's grid
            return np.broadcast_to(values, self.shape)
        return interpolate(values, places).reshape(self.shape)

    def tissue(self, nuclei: Balls) -> np.ndarray:
        """Return how far cells fill each node, from 0 to 1, if the bodies `nuclei` are theirs."""
        tissue = Tissue(nuclei, self.view)
        return tissue.lattice.sample(tissue.filled, self.voxels).reshape(self.shape)

    def halo(
        self, centres: np.ndarray, photons: np.ndarray, radius: float, sigma: np.ndarray
    ) -> np.ndarray:
        """Return the photons a voxel, if nuclei of `radius` at `centres` in voxels spread all their
        `photons` by a Gaussian of z, y, x `sigma` in µm."""
        # A ball has the variance r² / 5 and a disc r² / 4. Sharing it among nodes adds 1 / 4.
        variance = (sigma**2 + radius**2 / (5 - self.view.planar)) / self.step**2 - 1 / 4
        spread = np.sqrt(variance.clip(0)) * [not self.view.planar, 1, 1]
        margin = np.minimum(np.ceil(2 * spread), np.maximum(self.shape, 16)).astype(int) + 2
        nodes = (centres - self.origin) / self.sides + margin
        source = np.zeros(self.shape + 2 * margin, np.float32)
        # The border stays empty, as the blur repeats it.
        inside = ((nodes >= 1) & (nodes < np.subtract(source.shape, 2))).all(axis=1)
        low, share = np.divmod(nodes[inside], 1)
        weights = np.where(_CORNERS, share, 1 - share).prod(axis=2) * photons[inside]
        np.add.at(source, tuple((low + _CORNERS).astype(int).T), weights.T / self.sides.prod())
        return gaussian(source, spread)[Region.of(self.shape, margin).slices()]


@lru_cache(maxsize=4)
def _on_map(view: View, sides: tuple, origin: tuple, step: tuple) -> np.ndarray:
    """Return the places of a view's nodes among those of a map."""
    return (view.to_specimen(Bins(np.array(sides), view).voxels) - origin) / step
