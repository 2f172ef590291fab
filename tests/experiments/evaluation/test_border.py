"""Nuclei at the border count neither as missed nor as false."""

import numpy as np
import pytest

from embryosim.experiments import evaluate


def inside(dataset, margin):
    """Return the seen nuclei, and whether each centre lies `margin` µm inside the field."""
    seen = dataset.nuclei.query("label > 0")
    centres = (seen[["voxel_z", "voxel_y", "voxel_x"]].to_numpy() + 0.5) * (2, 1, 1)
    return seen, ((centres >= margin) & (centres <= np.subtract((48, 64, 60), margin))).all(axis=1)


def without(dataset, labels, rows):
    for row in rows.itertuples():
        frame = labels[row.t - dataset.frames.start]
        frame[frame == row.label] = 0
    return labels


@pytest.mark.parametrize("margin", [0, 7])
def test_they_may_be_found_or_not(dataset, labels, parents, write_masks, margin):
    seen, counted = inside(dataset, margin)
    settings = {"margin": margin} if margin else {}
    whole = evaluate(dataset, labels, **settings).scores
    result = write_masks("RES", without(dataset, labels, seen[~counted]), parents)
    scores = evaluate(dataset, result, **settings).scores
    for each in (whole, scores):
        assert [each[name] for name in ("f1", "average_precision", "missed_nuclei")] == [1, 1, 0]
        assert each["border_nuclei"] == (~counted).sum() > 0
    assert scores["error_free_lineages"] == 1
    assert scores["AOGM_FN"] == (~counted).sum()
    assert [scores["DET"], scores["SEG"]] == pytest.approx([counted.mean()] * 2)
    assert evaluate(dataset, result, margin=-100).scores["missed_nuclei"] == (~counted).sum()


def test_other_errors_keep_their_size(dataset, labels):
    seen, counted = inside(dataset, 0)
    labels = without(dataset, labels, seen[counted].groupby("t").head(3))
    labels[:, 0, :2, :2] = 999
    evaluation = evaluate(dataset, labels)
    true = seen[counted].groupby("t").size().to_numpy()
    np.testing.assert_allclose(evaluation.frames["recall"], 1 - 3 / true)
    np.testing.assert_allclose(evaluation.frames["precision"], (true - 3) / (true - 2))
    assert (evaluation.scores["missed_nuclei"], len(evaluation.false_objects)) == (18, 6)
    assert evaluate(dataset, labels, margin=3).false_objects.empty
    assert np.isnan(evaluate(dataset, labels, margin=100).scores["f1"])


def test_points_follow_the_same_rule(dataset):
    seen, counted = inside(dataset, 0)
    for points in (seen, seen[counted]):
        points = points[["t", "z", "y", "x"]]
        scores = evaluate(dataset, points, coordinates="table").scores
        assert scores["f1"] == 1 and scores["AOGM_FN"] == len(seen) - len(points)
    with pytest.raises(ValueError, match="no --margin"):
        evaluate(points, points, coordinates="table", margin=1)
