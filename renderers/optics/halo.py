"""A PSF's wide skirt, which is so smooth that it is blurred on a coarse grid."""

from typing import NamedTuple

import numpy as np

from embryosim.agents.support.filters import bin_means
from embryosim.agents.support.region import Region
from embryosim.renderers.optics.blur import add_blurred, blur_radius
from embryosim.renderers.optics.convolution import Scene
from embryosim.renderers.optics.glow import Glow, nodes_around

_NODES_IN_A_SIGMA = 3


class Halo(NamedTuple):
    """Blurs a `fraction` of the light by a Gaussian of z, y, x `sigma` voxels."""

    fraction: float
    sigma: np.ndarray

    def add_to(self, light: np.ndarray, region: Region, scene: Scene) -> None:
        """Add the scene, with its skirt, to the `light` of `region`."""
        strides = 2 ** np.log2(np.maximum(self.sigma / _NODES_IN_A_SIGMA, 1)).astype(int)
        # To average the voxels of a node, and to interpolate between nodes, blurs too.
        sigma = (np.sqrt(self.sigma**2 - (strides**2 - 1) / 4) / strides).astype(np.float32)
        middle, reach = (strides - 1) / 2, np.array([blur_radius(s) for s in sigma])
        nodes = nodes_around(region, middle, strides)
        around = Region.of((nodes.shape + 2 * reach) * strides, (nodes.start - reach) * strides)
        if (sharp := scene(around, region)) is None:
            return
        skirt, source = np.zeros(nodes.shape, np.float32), bin_means(sharp, strides)
        add_blurred(source * np.float32(self.fraction), tuple((-reach).tolist()), sigma, skirt)
        Glow(middle + nodes.start * strides, 1 / strides, skirt).add_to(light, region)
        core = sharp[region.slices(around.start)]
        core *= 1 - self.fraction
        light += core
