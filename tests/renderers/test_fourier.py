import numpy as np
import pytest
from scipy.signal import fftconvolve

from embryosim.agents.support.region import Region
from embryosim.renderers.optics.convolution import TiledConvolution


@pytest.mark.parametrize(
    ("shape", "sides"),
    [((1, 40, 300), (1, 5, 9)), ((5, 3, 1), (9, 7, 3)), ((140, 33, 70), (7, 17, 3))],
)
def test_tiles_of_any_shape_give_scipys_convolution(shape, sides):
    rng = np.random.default_rng(0)
    convolution = TiledConvolution(rng.random(sides), shape)
    light = np.zeros(shape, np.float32)
    scene = rng.random(shape, np.float32)

    def painted(around, part):
        inside, volume = around.overlap(Region.of(shape)), np.zeros(around.shape, np.float32)
        volume[inside.slices(around.start)] = scene[inside.slices()]
        return volume

    convolution.add_to(light, Region.of(shape), painted)
    np.testing.assert_allclose(light, fftconvolve(scene, convolution.psf, "same"), atol=2e-6)
