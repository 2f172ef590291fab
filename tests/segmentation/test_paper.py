"""The equations and methods of Markowsky et al."""

import numpy as np
import pytest

from embryosim.segmentation import SetCoverModel, score, segment
from embryosim.segmentation.circles.candidates import (
    contrast_costs,
    double_weights,
    overlapping_circles,
    weight_costs,
)
from embryosim.segmentation.circles.thresholding import components, seeded_watershed
from embryosim.segmentation.scheduler import draw


def test_overlap_is_equation_3():
    rng = np.random.default_rng(0)
    centers, radii = rng.uniform(0, 80, (30, 3)), rng.uniform(7, 15, 30)
    d = np.linalg.norm(centers[:, None] - centers, axis=2) - 0.75 * (radii[:, None] + radii)
    pairs = overlapping_circles(centers, radii, 0.75)
    assert sorted(zip(*pairs[:2], strict=True)) == list(map(tuple, np.argwhere(np.triu(d < 0, 1))))
    assert np.isposinf(pairs.penalty).all()


def test_the_data_term_is_equations_6_and_7():
    mu = np.array([0.1, 0.2, 0.05, 0.65])
    shifted = np.log(mu) - np.log(mu).min()
    assert weight_costs(np.log2(mu)) == pytest.approx(-shifted / shifted.max())


def test_the_contrast_term_changes_sign_at_its_threshold():
    costs = contrast_costs(np.array([-1, 0, 0.4**0.5, 50]), np.ones(4), 0.1)
    assert costs == pytest.approx([1, 1, 0, -1], abs=1e-9)


@pytest.mark.parametrize(("epsilon", "doubled"), [(0.5, [0, 2]), (1e-3, [])])
def test_algorithm_2_doubles_disjoint_sets_below_epsilon(epsilon, doubled):
    shape, radii = (1, 20, 40), np.array([2.0, 3.5])
    points = np.array([[0, 10, 5], [0, 10, 7], [0, 3, 30]])
    weights, logs = np.full((800, 2), 1 / 1600), np.zeros((800, 2))
    site_of = np.arange(800, dtype=np.int32).reshape(shape)
    double_weights(points, site_of, np.ones(3), radii, epsilon, weights, logs)
    sites = np.argwhere(np.ones(shape))
    over = np.linalg.norm(sites - points[doubled, None], axis=2)[..., None] <= radii
    assert np.array_equal(logs, over.sum(axis=0))
    assert weights == pytest.approx(2**logs / 1600)


def test_draws_follow_the_weights():
    drawn = draw(np.array([0, 1, 3, 0, 6.0]), 1000, np.random.default_rng(0))
    assert np.bincount(drawn) == pytest.approx([0, 100, 300, 0, 600], abs=1)


def test_the_watershed_splits_at_the_waist_and_drops_slivers_and_what_has_no_seed():
    y, x = np.indices((30, 70))
    mask = np.any([np.hypot(y - 15, x - at) < 9 for at in (12, 27, 55)], axis=0)
    mask[1, 1:4] = True
    parts = components(mask[None])
    seeds = np.array([[0, 15, 12], [0, 15, 27], [0, 15, 5]])
    labels = seeded_watershed(parts, seeds, np.ones(3), least=np.full(3, 20))[0]
    assert parts.max() == 2
    assert np.array_equal(labels, mask * (y > 2) * np.select([x < 20, x < 40], [1, 2]))


def test_of_two_circles_on_the_same_object_pixels_the_smaller_starts_heavier():
    image = 100.0 * (np.hypot(*(np.indices((61, 61)) - 30)) < 6)
    family = SetCoverModel(image, method="mbsc", min_radius=7, max_radius=15).family
    middle = np.linalg.norm(family.centers - [0, 30, 30], axis=1).argmin()
    assert (np.diff(family.log_weights[middle]) < 0).all()


@pytest.mark.parametrize("method", ["mbsc", "mbc", "mbsc-mbc", "otsu"])
@pytest.mark.parametrize("shape", [(110, 120), (36, 50, 50)])
def test_each_method_finds_separate_nuclei(scene, method, shape):
    image, truth = scene(shape, radius=7, count=6, gap=2.8)
    assert score(truth, segment(image, method=method, rounds=15))["f1"] == 1


def test_set_cover_splits_what_otsu_merges(scene):
    image, truth = scene((100, 100), count=18, gap=1.9)
    otsu, mbsc = (score(truth, segment(image, method=name))["f1"] for name in ("otsu", "mbsc"))
    assert otsu < 0.75 and mbsc > 0.9


@pytest.mark.parametrize(("method", "changes"), [("mbsc", True), ("mbc", False)])
def test_only_set_cover_changes_the_weights(scene, method, changes):
    model = SetCoverModel(scene((110, 120))[0], method=method, rounds=10, random_seed=0)
    before = model.family.log_weights.copy()
    model.run_model()
    assert (model.family.log_weights != before).any() == changes
