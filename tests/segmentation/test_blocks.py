from functools import partial

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

from embryosim.segmentation import SetCoverModel, blocks, score, segment, segment_and_measure
from embryosim.segmentation.ellipsoids.outlines import outline


class Watched:
    """An array that can only be sliced, and remembers its largest slice."""

    def __init__(self, array):
        self.array, self.largest = array, 0
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    def __getitem__(self, box):
        self.largest = max(self.largest, self.array[box].size)
        return self.array[box]


@given(st.tuples(*[st.integers(1, 40)] * 3), st.integers(100, 5000))
def test_boxes_tile_the_volume(shape, voxels):
    times = np.zeros(shape, int)
    for box in blocks.split(shape, np.array([3.0, 1, 1]), voxels):
        times[tuple(map(slice, *box))] += 1
        assert 0 < np.prod(box[1] - box[0]) <= voxels
    assert (times == 1).all()


@pytest.mark.parametrize(("shape", "voxels"), [((260, 300), 8000), ((30, 130, 130), 70_000)])
def test_blocks_have_no_seams(scene, monkeypatch, shape, voxels):
    image, truth = scene(shape, radius=5, count=45 if len(shape) == 3 else 200)
    watched, calls = Watched(image), []
    monkeypatch.setattr(blocks, "outline", lambda *args: calls.append(args) or outline(*args))
    monkeypatch.setattr(blocks, "outline_reach", partial(keeping, blocks.outline_reach, calls))
    in_zarr = partial(zarr.zeros, chunks=64)
    labels, table = segment_and_measure(watched, block_voxels=voxels, allocate=in_zarr)
    assert watched.largest < 0.6 * image.size
    assert score(truth, labels[...])["f1"] == 1
    assert table["voxels"].tolist() == np.bincount(labels[...].ravel())[1:].tolist()
    at_once = outline(SetCoverModel(image).grid, calls[0], calls[1][2], None)
    assert np.array_equal(labels[...], at_once.reshape(shape))


def keeping(function, calls, rows):
    calls.append(rows)
    return function(rows)


def test_empty_blocks_stay_empty(scene):
    image, truth = (np.pad(part, ((0, 200), (0, 200))) for part in scene((90, 90), noise=0))
    image = np.maximum(image, 20) + np.random.default_rng(0).normal(0, 5, image.shape)
    assert score(truth, segment(image, block_voxels=10_000))["f1"] == 1
    assert not segment(image[100:], block_voxels=10_000).any()
