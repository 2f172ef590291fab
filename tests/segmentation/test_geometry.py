import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage.measure import block_reduce

from embryosim.agents.support.filters import gaussian, peaks, resampled
from embryosim.segmentation.cleaning import noise_level
from embryosim.segmentation.geometry import rims, shared_volumes
from embryosim.segmentation.volume import Volume

NOISE = np.random.default_rng(0).standard_normal((12, 30, 44), np.float32)


@pytest.mark.parametrize("sigmas", [(0, 1.5, 1.5), (0.7, 2, 20)])
def test_the_blur_is_scipys(sigmas):
    expected = ndimage.gaussian_filter(NOISE, sigmas, mode="nearest", truncate=3)
    assert np.allclose(gaussian(NOISE, np.array(sigmas)), expected, atol=1e-5)


def test_slabs_leave_no_trace(monkeypatch):
    grid = Volume.of(NOISE, np.ones(3))
    whole = grid.smoothed(2).binned(2).values
    monkeypatch.setattr("embryosim.agents.support.threads.VOXELS_AT_ONCE", 1)
    assert np.array_equal(grid.smoothed(2).binned(2).values, whole)


@pytest.mark.parametrize("steps", [(1, 0.5, 0.25), (0.4, 1, 2 / 3)])
def test_enlarging_is_scipys(steps):
    expected = ndimage.zoom(NOISE, 1 / np.array(steps), order=1, mode="nearest", grid_mode=True)
    assert np.allclose(resampled(NOISE, np.array(steps)), expected, atol=1e-5)


def test_shrinking_is_pillows():
    expected = np.array(Image.fromarray(NOISE[0]).resize((16, 12), Image.Resampling.BILINEAR))
    found = resampled(NOISE[:1], np.array([1, 2.5, 2.75]))[0]
    assert np.allclose(found[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-5)


def test_peaks_are_scipys():
    expected = np.flatnonzero((ndimage.maximum_filter(NOISE, 3) == NOISE) & (NOISE > 1))
    assert np.array_equal(peaks(NOISE, 1.0), expected)


def test_bins_are_means_even_at_a_ragged_border():
    binned = Volume.of(NOISE, np.array([2.0, 1, 1])).binned(4)
    expected = block_reduce(NOISE, (2, 4, 4), np.nanmean, cval=np.nan)
    assert np.allclose(binned.values, expected, atol=1e-6)
    assert binned.origin.tolist() == [1, 1.5, 1.5]


def test_the_noise_of_voxels_is_known():
    image = Volume.of(np.random.default_rng(0).normal(50, 4, (500, 500)), np.ones(3))
    assert noise_level(image) == pytest.approx(4, rel=0.03)


@pytest.mark.parametrize(("ndim", "lens"), [(2, 2 / 3 - 3**0.5 / (2 * np.pi)), (3, 5 / 16)])
def test_two_balls_a_radius_apart_share_a_lens(ndim, lens):
    centers = np.array([[0, 0, 0], [0, 0, 5.0], [0, 30, 0]])
    *_, shares = shared_volumes(centers, np.tile(5 * np.eye(3), (3, 1, 1)), ndim)
    assert shares == pytest.approx([lens], abs=0.05)


def test_a_rim_lies_on_its_ellipsoid():
    center, axes = np.array([[4.0, 9, 7]]), np.array([[[5.0, 1, 2], [0, 7, 1], [2, -1, 4]]])
    points = np.column_stack([np.full(12, 6), rims(center, axes, 6, 12)[0]])
    assert np.linalg.norm((points - center) @ np.linalg.inv(axes[0]).T, axis=1) == pytest.approx(1)
    assert np.isnan(rims(center, axes, 20, 12)).all()
