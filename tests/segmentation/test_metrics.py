import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist, dice
from skimage.segmentation import find_boundaries
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from embryosim.segmentation import match_objects, score


@pytest.fixture
def damaged(scene):
    truth = scene((90, 90), count=10)[1]
    return truth, np.roll(np.where(truth == 3, 0, truth * 1000), (2, 3), (0, 1))


def test_voxel_measures_agree_with_scipy_and_scikit_learn(damaged):
    truth, result = (labels.ravel() for labels in damaged)
    scores = score(*damaged)
    assert scores["adjusted_rand_index"] == pytest.approx(adjusted_rand_score(truth, result))
    assert scores["dice"] == pytest.approx(1 - dice(truth > 0, result > 0))


def test_object_measures_agree_with_the_referee(damaged, shared):
    referee = runpy.run_path(shared / "tools/score_segmentation.py")["score"]
    scores = score(*damaged)
    assert [scores[key] for key in ("f1", "average_precision", "seg")] == pytest.approx(
        referee(*damaged)
    )


def test_the_modified_hausdorff_distance_is_between_outlines_in_micrometres():
    truth, result = np.zeros((2, 20, 20), int)
    truth[4:14, 4:14], result[5:16, 4:13] = 1, 7
    rims = (np.argwhere(find_boundaries(x, mode="inner")) * (2, 0.5) for x in (truth, result))
    distances = cdist(*rims)
    expected = max(distances.min(axis=0).mean(), distances.min(axis=1).mean())
    assert score(truth, result, spacing=(2, 0.5))["hausdorff"] == pytest.approx(expected)


def rim(mask, spacing):
    return np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing


@given(st.integers(0, 10**6), st.sampled_from([(30, 40), (7, 14, 16)]))
def test_random_labels_are_scored_as_by_scipy_and_scikit_learn(seed, shape):
    rng, spacing = np.random.default_rng(seed), (2.5, 1.0, 0.7)[-len(shape) :]
    field = ndimage.gaussian_filter(rng.normal(size=shape), 1.3)
    truth = ndimage.label(field > 0.1)[0]
    result = ndimage.label(field + rng.normal(size=shape) * 0.03 > rng.uniform(0.05, 0.15))[0]
    table = contingency_matrix(truth.ravel(), result.ravel())
    true, found, shared = table.sum(axis=1)[1:, None], table.sum(axis=0)[1:], table[1:, 1:]
    iou, count = shared / (true + found - shared), len(true) + len(found)
    hits = np.array([(iou > level / 100).sum() for level in range(50, 100, 5)])
    apart = [
        cdist(rim(truth == a, spacing), rim(result == b, spacing))
        for a, b in np.argwhere(iou > 0.5) + 1
    ]
    hausdorff = [max(d.min(axis=0).mean(), d.min(axis=1).mean()) for d in apart]
    wanted = {
        "f1": 2 * hits[0] / count,
        "recall": hits[0] / len(true),
        "precision": hits[0] / len(found),
        "false_negative_rate": 1 - hits[0] / len(true),
        "average_precision": np.mean(hits / (count - hits)),
        "seg": iou[2 * shared > true].sum() / len(true),
        "dice": 1 - dice(truth.ravel() > 0, result.ravel() > 0),
        "hausdorff": np.mean(hausdorff or np.nan),
        "adjusted_rand_index": adjusted_rand_score(truth.ravel(), result.ravel()),
    }
    assert score(truth, result, spacing=spacing) == pytest.approx(wanted, nan_ok=True)
    objects = match_objects(truth, result).query("truth > 0")
    assert objects["iou"].to_numpy() == pytest.approx(iou.max(axis=1))
    assert objects["seg"].mean() == pytest.approx(wanted["seg"])


@pytest.mark.parametrize("spacing", [(1, 0), (1, np.nan), (1, 1, 1)])
def test_a_wrong_spacing_is_refused(spacing):
    with pytest.raises(ValueError, match="`spacing` must be"):
        score(np.eye(4), np.eye(4), spacing=spacing)


def test_each_kind_of_error_is_named():
    truth = np.array([[1, 1, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5, 0, 6, 6, 6, 0]])
    found = np.array([[9, 9, 9, 8, 8, 8, 8, 7, 7, 6, 6, 0, 0, 5, 0, 0, 4]])
    outcomes = match_objects(truth, found)["outcome"].tolist()
    assert outcomes == ["matched", "merged", "merged", "split", "missed", "misshapen"] + 5 * [
        "false"
    ]
    scores = score(truth, found)
    assert (scores["recall"], scores["precision"]) == (1 / 6, 1 / 6)
    assert scores["false_negative_rate"] == pytest.approx(5 / 6)


def test_empty_images_are_scored():
    empty, full = np.zeros((4, 4), int), np.eye(4, dtype=int)
    assert [score(*pair)["f1"] for pair in [(empty, empty), (empty, full), (full, empty)]] == [
        1,
        0,
        0,
    ]
    assert match_objects(empty, empty).empty


@pytest.mark.parametrize(
    ("result", "cause"),
    [(np.zeros((4, 5)), r"\(4, 4\).*\(4, 5\)"), (np.eye(4) / 2, "whole"), (-np.eye(4), "negative")],
)
def test_what_is_no_label_image_is_refused(result, cause):
    with pytest.raises(ValueError, match=cause):
        score(np.zeros((4, 4), int), result)
