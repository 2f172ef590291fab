from functools import partial

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from embryosim.segmentation import match_objects, score, segment, segment_and_measure
from embryosim.segmentation.learned import network
from embryosim.segmentation.learned.inputs import normalised
from embryosim.segmentation.tiling import split


class Watched:
    """An array that can only be sliced, and remembers its largest slice."""

    def __init__(self, array):
        self.array, self.largest = array, 0
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    def __getitem__(self, box):
        self.largest = max(self.largest, self.array[box].size)
        return self.array[box]


@given(st.tuples(*[st.integers(1, 40)] * 3), st.integers(100, 5000), st.sampled_from([1, 4]))
def test_regions_tile_the_volume(shape, voxels, multiple):
    times = np.zeros(shape, int)
    for region in split(shape, np.array([3.0, 1, 1]), voxels, multiple=multiple):
        times[region.slices()] += 1
        assert 0 < np.prod(region.shape) <= voxels and not np.mod(region.start, multiple).any()
    assert (times == 1).all()


@pytest.mark.parametrize(("shape", "voxels"), [((260, 300), 16_000), ((30, 130, 130), 70_000)])
def test_blocks_have_no_seams(scene, shape, voxels):
    image, truth = scene(shape, radius=5, count=45 if len(shape) == 3 else 200)
    watched, in_zarr = Watched(image), partial(zarr.zeros, chunks=64)
    labels, table = segment_and_measure(watched, block_voxels=voxels, allocate=in_zarr)
    assert watched.largest < 0.6 * image.size
    assert score(truth, labels[...])["f1"] == 1
    assert table["voxels"].tolist() == np.bincount(labels[...].ravel())[1:].tolist()
    assert match_objects(segment(image), labels[...])["iou"].min() > 0.8


@pytest.mark.parametrize(("ndim", "shape"), [(2, (1, 300, 220)), (3, (40, 90, 70))])
def test_the_tiles_of_a_network_leave_no_trace(scene, monkeypatch, ndim, shape):
    image = scene(shape[-ndim:], radius=6, count=40)[0].reshape(shape)
    values, answers = normalised(image.astype(np.float32), ndim, 6), []
    for voxels in (10**9, image.size // 3):
        monkeypatch.setitem(network._TILE_VOXELS, ndim, voxels)
        answers.append(expit(network.load_network(ndim).predict(values)[network.FOREGROUND]))
    assert np.abs(answers[0] - answers[1]).max() < 0.25
    assert np.abs(answers[0] - answers[1]).mean() < 1e-3


def test_empty_blocks_stay_empty(scene):
    image, truth = (np.pad(part, ((0, 200), (0, 200))) for part in scene((90, 90), noise=0))
    image = np.maximum(image, 20) + np.random.default_rng(0).normal(0, 5, image.shape)
    assert score(truth, segment(image, block_voxels=10_000))["f1"] == 1
    assert not segment(image[100:], block_voxels=10_000).any()
