"""The scores against those of py-ctcmetrics, traccuracy and `segmentation.score`."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
import tifffile
from ctc_metrics import evaluate_sequence
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from embryosim.experiments import evaluate
from embryosim.segmentation import match_objects, score

SHARED = ["SEG", "DET", "TRA", "LNK", *(f"BC({i})" for i in range(4))]
SHARED += [f"AOGM_{name}" for name in ("NS", "FN", "FP", "ED", "EA", "EC")]


def assert_as_ctc_evaluate(scores, truth, result):
    wanted = evaluate_sequence(str(result), str(truth), ["SEG", "DET", "TRA", "LNK", "BC"], 1)
    assert {name: scores[name] for name in SHARED} == pytest.approx(
        {name: wanted[name] for name in SHARED}, abs=1e-9
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_copy_scores_as_in_ctc_evaluate(
    dataset, labels, parents, damage, write_masks, seed
):
    result = write_masks("01_RES", *damage(labels, parents, seed))
    scores = evaluate(dataset, result).scores
    assert all(scores[name] > 0 for name in SHARED) and scores["BC(3)"] < 1
    assert_as_ctc_evaluate(scores, dataset.folder / "01_GT", result)


def test_traccuracy_agrees(dataset, labels, parents, damage, write_masks):
    traccuracy = pytest.importorskip("traccuracy")
    from traccuracy.loaders import load_ctc_data
    from traccuracy.matchers import CTCMatcher
    from traccuracy.metrics import CTCMetrics

    result = write_masks("01_RES", *damage(labels, parents, 7))
    graphs = [load_ctc_data(str(folder)) for folder in (dataset.folder / "01_GT/TRA", result)]
    wanted = traccuracy.run_metrics(*graphs, CTCMatcher(), [CTCMetrics()])[0][0]["results"]
    scores = evaluate(dataset, result).scores
    # It differs on links to change, as it takes an only child for its parent.
    names = {"DET": "DET", "AOGM_EA": "fn_edges", "AOGM_ED": "fp_edges"}
    assert [scores[name] for name in names] == pytest.approx([wanted[n] for n in names.values()])


def test_a_late_division_counts_from_its_tolerance(dataset, labels, parents, write_masks):
    child = next(
        label for label, parent in parents.items() if list(parents.values()).count(parent) == 2
    )
    mother = parents[child]
    sister = next(label for label, parent in parents.items() if parent == mother and label != child)
    birth = labels[(labels == child).any(axis=(1, 2, 3)).argmax()]
    birth[birth == child], birth[birth == sister] = mother, 0
    result = write_masks("01_RES", labels, parents)
    scores = evaluate(dataset, result).scores
    assert scores["BC(0)"] < scores["BC(1)"] == 1
    assert_as_ctc_evaluate(scores, dataset.folder / "01_GT", result)


def test_markers_with_a_few_outlined_slices(labels, parents, damage, write_masks):
    markers = np.where(ndimage.minimum_filter(labels, (1, 1, 2, 2)) == labels, labels, 0)
    for marker, frame in zip(markers, labels, strict=True):
        marker += np.where(np.isin(frame, marker), 0, frame)
    truth = write_masks("GT/TRA", markers, parents, prefix="man_track", list_name="man_track.txt")
    outlines = truth.with_name("SEG")
    outlines.mkdir()
    for t, z in [(1, 4), (2, 12), (4, 12)]:
        tifffile.imwrite(outlines / f"man_seg_{t:03d}_{z:03d}.tif", labels[t, z])
    result = write_masks("RES", *damage(labels, parents, 3))
    evaluation = evaluate(truth.parent, result)
    assert_as_ctc_evaluate(evaluation.scores, truth.parent, result)
    assert "dice" not in evaluation.scores
    shutil.rmtree(truth)
    assert evaluate(outlines, result).scores["SEG"] == evaluation.scores["SEG"]


@pytest.mark.parametrize(("dtype", "shift"), [("u2", 60_000), ("i4", 2**30), ("u8", 2**50)])
def test_large_labels_score_as_small_ones(labels, parents, damage, write_masks, dtype, shift):
    def scores(name, shift, dtype):
        folders = [
            write_masks(
                f"{name}{side}",
                np.where(frames > 0, frames.astype(dtype) + shift, 0),
                {child + shift: parent and parent + shift for child, parent in lineage.items()},
            )
            for side, (frames, lineage) in enumerate(
                [(labels, parents), damage(labels, parents, 0)]
            )
        ]
        return evaluate(*folders).scores

    assert scores("large", shift, dtype) == scores("small", 0, "u2")


@given(st.integers(0, 10**6), st.sampled_from([(30, 40), (7, 14, 16)]))
def test_the_papers_measures_are_those_of_score(seed, shape):
    rng, spacing = np.random.default_rng(seed), (2.5, 1.0, 0.7)
    field = ndimage.gaussian_filter(rng.normal(size=shape), 1.3)
    truth = ndimage.label(field > 0.1)[0]
    result = ndimage.label(field + rng.normal(size=shape) * 0.03 > rng.uniform(0.05, 0.15))[0]
    evaluation = evaluate(truth, result, voxel_size=spacing)
    wanted = score(truth, result, spacing=spacing[-len(shape) :])
    wanted["SEG"] = wanted.pop("seg")
    assert {name: evaluation.scores[name] for name in wanted} == pytest.approx(wanted, nan_ok=True)
    assert list(evaluation.nuclei["outcome"]) == list(
        match_objects(truth, result).query("truth > 0")["outcome"]
    )


def test_empty_frames_are_scored(dataset, labels, parents, write_masks, tmp_path):
    count = len(np.unique(labels[2])) - 1
    labels[2] = 0
    evaluation = evaluate(dataset, write_masks("gap", labels, parents))
    assert evaluation.scores["AOGM_FN"] == count
    assert list(evaluation.frames["f1"]) == [1, 1, 0, 1, 1, 1]

    nothing = write_masks("nothing", labels * 0, {})
    scores = evaluate(dataset, nothing).scores
    assert [scores[name] for name in ("SEG", "DET", "TRA", "BC(0)", "f1")] == [0] * 5
    for result, f1 in ((nothing, 1), (dataset, 0)):
        evaluation = evaluate(nothing, result)
        scores = json.loads(evaluation.to_json())
        assert (scores["f1"], scores["DET"], scores["TRA"]) == (f1, None, None)
        assert evaluation.save(tmp_path / f"page{f1}").is_file()


def test_planted_errors_fall_into_their_bins(dataset, labels):
    seen = dataset.nuclei.query("label > 0")
    limit = seen["depth"].quantile(0.7)
    for row in seen[seen["depth"] > limit].itertuples():
        frame = labels[row.t - dataset.frames.start]
        frame[frame == row.label] = 0
    evaluation = evaluate(dataset, labels, margin=-100)
    table = evaluation.breakdown
    assert set(table["factor"]) >= {"depth", "snr", "crowding", "speed", "phase"}
    assert (
        table.groupby("factor")["missed"].sum().drop("speed") == (seen["depth"] > limit).sum()
    ).all()
    depth = table[table["factor"] == "depth"]
    assert set(depth["recall"][depth["high"] <= limit]) == {1}
    assert set(depth["recall"][depth["low"] > limit]) == {0}
    (finding,) = evaluation.findings
    assert finding.startswith("Nuclei matched: 0.0% where the depth")
    assert not evaluate(dataset, dataset).findings


def test_fast_links_that_are_cut_fall_into_the_last_bin(dataset):
    table = dataset.nuclei.query("label > 0").sort_values(["label", "t"])
    steps = table.groupby("label")[["z", "y", "x"]].diff()
    cut = np.linalg.norm(steps, axis=1) > 1
    points = table[["t", "z", "y", "x"]].assign(track_id=(cut | steps["z"].isna()).cumsum())
    evaluation = evaluate(dataset, points, coordinates="table")
    speed = evaluation.breakdown.query("factor == 'speed'")
    assert set(speed["link_recall"][speed["high"] < 1]) == {1}
    assert speed["link_recall"].iloc[-1] < 0.5
    assert (evaluation.nuclei["link"] == "missing").sum() == evaluation.scores["AOGM_EA"]


def test_memory_does_not_grow_with_the_frames(write_masks):
    frame = np.zeros((16, 256, 256), np.uint16)
    frame[4:9, 20:40, 20:40] = 1
    folder = write_masks("long", [frame] * 20)
    evaluate(frame, frame)
    tracemalloc.start()
    frames = evaluate(folder, folder).frames
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(frames) == 20 and peak < 7 * frame.nbytes
