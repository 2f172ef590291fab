import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from scipy.spatial.distance import pdist, squareform
from scipy.spatial.transform import Rotation
from sklearn.neighbors import KDTree

from embryosim.models.guidance.counts import taut_string
from embryosim.models.guidance.flow import estimate_steps
from embryosim.models.rules.contacts import separate
from embryosim.models.rules.forces import bulk_offsets
from embryosim.models.rules.neighbours import close_pairs, nearest, neighbour_counts, quick_tree
from embryosim.models.rules.orientation import turned

rngs = st.integers(0, 10**6).map(np.random.default_rng)


@given(rngs, st.floats(0.05, 3), st.booleans())
def test_pairs_are_scikit_learns(rng, reach, outlier):
    points = rng.normal(size=(rng.integers(1, 200), 3))
    points[0] -= 1e9 * outlier
    near = KDTree(points).query_radius(points, reach)
    expected = sorted((i, j) for i, rows in enumerate(near) for j in rows if i < j)
    assert sorted(map(tuple, np.sort(close_pairs(points, reach)))) == expected
    assert neighbour_counts(points, reach).tolist() == [len(rows) - 1 for rows in near]


@pytest.mark.parametrize("count", [1, 10, 40])
@pytest.mark.parametrize("kind", ["even", "clumped", "tied", "flat", "stray"])
def test_the_nearest_are_scikit_learns(kind, count):
    points, places = np.random.default_rng(0).normal(size=(2, 1500, 3)) * [kind != "flat", 1, 1]
    if kind == "clumped":
        points[:800] /= 100
    if kind == "tied":
        points = places = (3 * points).round()
    points[0] -= 1e9 * (kind == "stray")
    rows = nearest(quick_tree(points), places, count)
    found = np.linalg.norm(points[rows] - places[:, None], axis=2)
    assert np.allclose(found, KDTree(points).query(places, count)[0])
    assert np.diff(np.sort(rows)).all()


@given(rngs, st.booleans())
def test_a_heap_is_separated(rng, flat):
    points, radii = rng.normal(size=(60, 3)).round() * [not flat, 1, 1], rng.uniform(0.5, 1, 60)
    centre = points.mean(axis=0)
    separate(points, radii)
    assert (pdist(points) >= squareform(radii + radii[:, None], checks=False)).all()
    assert np.allclose(points.mean(axis=0), centre) and points[:, 0].any() != flat


@given(rngs)
def test_turning_is_scipys(rng):
    rotations, turns = rng.normal(size=(2, 20, 3)) * (rng.random((2, 20, 1)) > 0.2)
    expected = Rotation.from_rotvec(turns) * Rotation.from_rotvec(rotations)
    assert np.allclose(turned(rotations, turns), expected.as_rotvec())


@given(rngs)
def test_the_taut_string_has_the_least_squared_slopes(rng):
    n = rng.integers(3, 150)
    middle, width = rng.normal(size=n).cumsum(), rng.uniform(0.1, 4)
    slopes = np.diff(np.eye(n), axis=0)
    ends = slopes[:, [0, -1]] @ middle[[0, -1]]
    bounds = middle[1:-1] - width, middle[1:-1] + width
    expected = lsq_linear(slopes[:, 1:-1], -ends, bounds, method="bvls", max_iter=999).x
    found = taut_string(np.arange(n, dtype=float), middle - width, middle + width)
    assert np.allclose(found[1:-1], expected, atol=1e-6)


@pytest.mark.parametrize("drift", [0, 60])
def test_flow_is_found_without_links(drift):
    rng = np.random.default_rng(0)
    points = rng.uniform(-50, 50, (500, 3))
    later = Rotation.from_rotvec([0.04, 0, 0]).apply(points) + drift
    steps = estimate_steps(points, rng.permutation(later))
    assert np.isclose(steps, later - points).all(axis=1).mean() > 0.97


def test_bulk_offsets_undo_a_shift():
    points = np.random.default_rng(0).normal(size=(100, 3))
    assert np.allclose(bulk_offsets(points, points + np.array([1, -2, 3])), [1, -2, 3])
