from itertools import islice

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from embryosim.experiments import Benchmark, Config
from embryosim.renderers.exposure import Exposure


@pytest.fixture
def convolved(small_tracks):
    """Two frames, each of several FFT tiles."""
    field = {"voxel_size": (1, 0.2, 0.2), "shape": (12, 200, 260)}
    return Benchmark(Config(tracks=small_tracks, frames="3:5", psf="diffraction", **field))


@pytest.mark.parametrize("shape", [(4, 16, 16), (16, 16)])
def test_patches_that_share_a_rendering_are_parts_of_the_frames(convolved, shape):
    box = (1, *shape)[-3:]
    images, labels = (
        sliding_window_view(array[:, 0].compute(), box, axis=(1, 2, 3))
        for array in (convolved.images, convolved.labels)
    )
    for patch in islice(convolved.patches(shape, rng=0), 25):
        image, mask = (part.reshape(box) for part in patch)
        starts = np.nonzero(images[..., 0, 0, 0] == image[0, 0, 0])
        row_fits = (images[(*starts, 0, 0)] == image[0, 0]).all(axis=1)
        (place,) = np.transpose(starts)[row_fits]
        np.testing.assert_array_equal(images[*place], image)
        np.testing.assert_array_equal(labels[*place], mask)
        assert mask.any()


def test_a_convolution_serves_several_patches(convolved, monkeypatch):
    calls, render = [], Exposure.render
    monkeypatch.setattr(Exposure, "render", lambda *a, **k: calls.append(1) or render(*a, **k))
    patches = list(islice(convolved.patches((4, 16, 16), rng=0), 100))
    assert len(calls) < 50
    assert len({patch.image.tobytes() for patch in patches}) > 95
