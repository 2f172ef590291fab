import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import block_reduce

from embryosim.agents.support.filters import dilated, gaussian, peaks
from embryosim.segmentation.ellipsoids.blobs import (
    SIGNIFICANT,
    blob_floor,
    blob_response,
    noise_level,
)
from embryosim.segmentation.ellipsoids.fitting import fit_ellipsoids
from embryosim.segmentation.ellipsoids.rays import values_at
from embryosim.segmentation.ellipsoids.variations import variations
from embryosim.segmentation.geometry import covered, rims, shared_volumes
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


@pytest.mark.parametrize("reaches", [(0, 1, 1), (2, 3, 50)])
def test_dilation_is_scipys(reaches):
    expected = ndimage.maximum_filter(NOISE, 2 * np.array(reaches) + 1)
    assert np.array_equal(dilated(NOISE, reaches), expected)


@pytest.mark.parametrize("shape", [(12, 30, 44), (1, 30, 44), (2, 1, 9), (1, 1, 1)])
def test_interpolation_is_scipys(shape):
    values = NOISE[tuple(map(slice, shape))].copy()
    points = np.random.default_rng(0).uniform(-0.3, 1.3, (3, 500)) * np.array(shape)[:, None]
    expected = ndimage.map_coordinates(values, points, order=1, mode="nearest")
    assert np.allclose(values_at(values, points), expected, atol=1e-5)


def test_peaks_are_scipys():
    expected = np.flatnonzero((ndimage.maximum_filter(NOISE, 3) == NOISE) & (NOISE > 1))
    assert np.array_equal(peaks(NOISE, 1.0), expected)


def test_bins_are_means_even_at_a_ragged_border():
    binned = Volume.of(NOISE, np.array([2.0, 1, 1])).binned(4)
    expected = block_reduce(NOISE, (2, 4, 4), np.nanmean, cval=np.nan)
    assert np.allclose(binned.values, expected, atol=1e-6)
    assert binned.origin.tolist() == [1, 1.5, 1.5]


def test_the_noise_of_voxels_and_of_blobs_is_known():
    grid = Volume.of(np.random.default_rng(0).normal(50, 4, (500, 500)), np.ones(3))
    assert noise_level(grid) == pytest.approx(4, rel=0.03)
    spread = blob_response(grid, 4)[0, 10:-10, 10:-10].std()
    assert blob_floor(grid, 4, 4) == pytest.approx(SIGNIFICANT * spread, rel=0.08)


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


@pytest.mark.parametrize("shape", [(60, 60), (30, 60, 60)])
def test_a_ball_off_centre_converges_on_a_tilted_ellipsoid(shape):
    spacing, is_3d = np.array([2.0, 1, 1]), len(shape) == 3
    center = np.array([[30.0 * is_3d, 29, 31]])
    axes = np.array([[[11, 2.0 * is_3d, 0], [2.0 * is_3d, 15, 3], [0, 3, 9]]])
    body = covered(Volume.of(np.zeros(shape), spacing), center, axes)
    start = center + np.array([0, 3, -2]), 9 * np.eye(3)[None]
    fit = fit_ellipsoids(Volume.of(body, spacing).smoothed(1.2), *start)
    found, true = (a[0, -len(shape) :] @ a[0, -len(shape) :].T for a in (fit["axes"], axes))
    assert fit["center"] == pytest.approx(center, abs=0.4)
    assert found == pytest.approx(true, abs=0.06 * true.max())


@pytest.mark.parametrize("ndim", [2, 3])
def test_variations_halve_the_doubtful_and_join_those_that_touch(ndim):
    rows = {
        "center": np.array([[0, 0, 0], [0, 0, 36.0], [0, 90, 0]]),
        "axes": np.tile(np.diag([3, 3, 20.0]), (3, 1, 1)),
        "radius": np.ones(3),
    }
    starts = variations(rows, np.array([1, 1, 0]), ndim, np.random.default_rng(0))
    order = np.argsort(starts["center"][:, 2])
    assert np.allclose(
        starts["center"][order], np.outer([-10, 10, 18, 26, 46], [0, 0, 1]), atol=0.1
    )
    lengths = np.linalg.norm(starts["axes"][order, 2], axis=1)
    assert lengths == pytest.approx([10, 10, np.sqrt(400 + (ndim + 2) * 18**2), 10, 10], abs=0.1)
