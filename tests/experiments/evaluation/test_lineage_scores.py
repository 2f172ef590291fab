"""The scores of whole tracks against py-ctcmetrics, traccuracy and errors of a known size."""

import numpy as np
import pandas as pd
import pytest
from ctc_metrics import evaluate_sequence

from embryosim.experiments import evaluate

AS_IN_CTC = {name: name for name in ("CT", "TF", "CCA", "CHOTA", "TRA", "LNK", "BC(0)", "BC(2)")}
AS_IN_CTC["identity_switches"] = "IDSW"


@pytest.fixture
def generations():
    """Labels and parents of 24 lineages over 14 frames, with cell cycles of 3 to 7 frames."""
    rng, frames = np.random.default_rng(0), np.zeros((14, 2, 20, 20), np.uint16)
    parents, waiting = {}, [(0, 0)] * 24
    while waiting:
        parent, start = waiting.pop(0)
        label, stop = len(parents) + 1, start + int(rng.integers(3, 8))
        parents[label] = parent
        for frame in frames[start:stop]:
            frame[(slice(None), *rng.choice(np.argwhere(frame[0] == 0)[20:]))] = label
        waiting += [(label, stop)] * 2 * (stop < len(frames) and rng.random() < 0.8)
    return frames.repeat(3, 2).repeat(5, 3), parents


@pytest.fixture
def truth(generations, write_masks):
    return write_masks("GT/TRA", *generations, prefix="man_track", list_name="man_track.txt").parent


@pytest.mark.parametrize("seed", range(3))
def test_they_equal_those_of_py_ctcmetrics(generations, truth, damage, write_masks, seed):
    result = write_masks("RES", *damage(*generations, seed))
    names = ["CT", "TF", "CCA", "CHOTA", "TRA", "LNK", "BC", "MOTA"]
    wanted, scores = (
        evaluate_sequence(str(result), str(truth), names, 1),
        evaluate(truth, result).scores,
    )
    assert all(scores[name] not in (0, 1) for name in AS_IN_CTC)
    assert {name: scores[name] for name in AS_IN_CTC} == pytest.approx(
        {name: wanted[theirs] for name, theirs in AS_IN_CTC.items()}, abs=1e-9
    )


def test_they_equal_those_of_traccuracy(generations, truth, write_masks):
    traccuracy = pytest.importorskip("traccuracy")
    from traccuracy.loaders import load_ctc_data
    from traccuracy.matchers import CTCMatcher
    from traccuracy.metrics import CellCycleAccuracy, CHOTAMetric, CompleteTracks

    # It takes an only child for its parent, so whole divisions are cut and tracks are swapped.
    frames, parents = generations[0].copy(), generations[1]
    parents = {child: 0 if parent % 9 == 0 else parent for child, parent in parents.items()}
    spans = {label: tuple((frames == label).any(axis=(1, 2, 3))) for label in parents}
    a, b = next((a, b) for a in parents for b in parents if a < b and spans[a] == spans[b])
    first, second = frames[1] == a, frames[1] == b
    frames[1][first], frames[1][second] = b, a
    result = write_masks("RES", frames, parents)
    graphs = [load_ctc_data(str(folder)) for folder in (truth / "TRA", result)]
    metrics = [CompleteTracks("ctc"), CHOTAMetric(), CellCycleAccuracy()]
    found = traccuracy.run_metrics(*graphs, CTCMatcher(), metrics)[0]
    wanted = {name: value for part in found for name, value in part["results"].items()}
    scores = evaluate(truth, result).scores
    assert 0 < scores["error_free_lineages"] < 1 and scores["identity_switches"] == 4
    assert scores["error_free_lineages"] == pytest.approx(wanted["complete_lineages"])
    assert (scores["CHOTA"], scores["CCA"]) == pytest.approx((wanted["CHOTA"], wanted["CCA"]))


def test_a_perfect_result_scores_one(truth):
    scores = evaluate(truth, truth).scores
    names = ("CT", "TF", "CCA", "CHOTA", "error_free_lineages", "error_free(5)", "error_free(10)")
    assert [scores[name] for name in names] == [1] * 7 and scores["identity_switches"] == 0


def test_planted_swaps_and_a_false_division_come_out_at_their_size():
    t, track = np.indices((20, 50)).reshape(2, -1)
    truth = pd.DataFrame({"t": t, "track_id": track + 1, "y": 0, "x": 10.0 * track})
    swapped = truth.assign(track_id=np.where((t >= 15) & (track < 10), track ^ 1, track) + 1)
    evaluation = evaluate(truth, swapped, coordinates="table")
    scores = evaluation.scores
    assert (scores["identity_switches"], scores["CT"], scores["error_free_lineages"]) == (
        10,
        0.8,
        0.8,
    )
    assert scores["TF"] == pytest.approx((40 + 10 * 15 / 20) / 50)
    assert scores["link_recall"] == pytest.approx(1 - 10 / (50 * 19))
    # Of the 20 - n stretches of n frames along a track, these hold the step from 14 to 15.
    spoilt = [sum(start < 15 <= start + n for start in range(20 - n)) for n in range(20)]
    wanted = 1 - 10 * np.array(spoilt) / (50 * (20 - np.arange(20)))
    np.testing.assert_allclose(evaluation.lineages["error_free"], wanted)
    assert scores["error_free(10)"] == pytest.approx(wanted[10])

    bud = pd.DataFrame({"t": [5], "track_id": 99, "y": 50, "x": 0.0, "parent_track_id": 1})
    budding = pd.concat([truth.assign(parent_track_id=0), bud])
    assert evaluate(truth, budding, coordinates="table").scores["error_free_lineages"] == 0.98
