"""Confidence intervals, and the conditions that are blamed."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.stats import binomtest

from embryosim.experiments import compare, evaluate
from embryosim.experiments.evaluation.findings import findings
from embryosim.experiments.evaluation.pages.plots import errors_by_factor


@pytest.fixture
def points():
    """400 tracks of 10 frames, of which the last 100 move fast."""
    t, track = np.indices((10, 400)).reshape(2, -1)
    y = t * np.where(track < 300, track / 300, 3 + track / 300)
    return pd.DataFrame({"t": t, "track_id": track + 1, "y": y, "x": 20.0 * track})


def test_intervals_are_those_of_whole_tracks_and_differences_are_paired(points):
    results = {
        "a": points[points["track_id"] % 5 > 0],
        "b": points[(points["track_id"] % 5 > 0) & (points["track_id"] % 40 != 1)],
        "c": points[points["track_id"] % 5 != 1],
    }
    comparison = compare(points, results, coordinates="table")
    a, b, _ = comparison.scores.query("score == 'recall'").itertuples()
    assert (a.value, b.value) == pytest.approx((0.8, 0.775))
    assert (a.low, a.high) == pytest.approx(tuple(binomtest(320, 400).proportion_ci()), abs=0.007)
    assert b.high > a.value  # so only the pairing can tell them apart
    differences = comparison.differences.query("score == 'recall' and first == 'a'")
    assert list(differences["difference"]) == pytest.approx([0.025, 0])
    assert list(differences["clear"]) == [True, False]
    assert ["*" in cell for cell in comparison.table.loc["recall"]] == [True, False, True]


def test_it_says_where_the_results_differ(points):
    cut = points["track_id"].mask((points["track_id"] > 300) & (points["t"] > 4), lambda i: i + 400)
    results = {"whole": points, "cut": points.assign(track_id=cut)}
    (finding,) = compare(points, results, coordinates="table").findings
    assert finding.startswith("Links right: cut falls furthest behind whole where the speed")
    assert "88.9% against 100.0%" in finding
    assert not compare(points, {"a": points, "b": points}, coordinates="table").findings


def test_outlined_slices_are_resampled_nucleus_by_nucleus(labels, parents, write_masks):
    truth = write_masks("GT/TRA", labels[:1], parents, list_name="man_track.txt").parent
    (truth / "SEG").mkdir()
    for z in (4, 12, 20):
        tifffile.imwrite(truth / f"SEG/man_seg_000_{z:03}.tif", labels[0, z])
    comparison = compare(truth, {"all": labels[0], "half": labels[0] * (labels[0] % 2)})
    seg = comparison.scores.query("score == 'SEG'").iloc[1]
    count = len(comparison.evaluations["half"].matching.outlines.true)
    wanted = binomtest(round(seg["value"] * count), count).proportion_ci()
    assert (seg["low"], seg["high"]) == pytest.approx(tuple(wanted), abs=0.04)


def test_the_command_compares_results_and_trackers(
    run, dataset, labels, parents, centroids, damage, write_masks, tmp_path
):
    results = [
        write_masks("_a<b>$", labels, parents),
        write_masks("bad", *damage(labels, parents, 0)),
    ]
    status, printed = run("evaluate", dataset.folder, *results, "-o", tmp_path / "out")
    assert not status and "_a<b>$" in printed
    saved = json.loads((tmp_path / "out/scores.json").read_text())["results"]
    alone = json.loads(run("evaluate", dataset.folder, results[1], "--json")[1])
    scores = {name: pytest.approx(x, abs=1e-12) for name, x in alone.items() if type(x) is float}
    assert saved["bad"] == alone | scores | {"intervals": saved["bad"]["intervals"]}
    for name, (low, high) in saved["bad"]["intervals"].items():
        assert low - 1e-9 <= alone[name] <= high + 1e-9
    page = (tmp_path / "out/evaluation.html").read_text()
    assert "_a&lt;b&gt;$" in page and "<b>" not in page

    centroids.to_csv(tmp_path / "good.csv", index=False)
    centroids.drop(columns="parent_track_id").to_csv(tmp_path / "barren.csv", index=False)
    tables = ["--tracks", tmp_path / "good.csv", "--tracks", tmp_path / "barren.csv"]
    printed = run(
        "evaluate", dataset.folder, results[0], *tables, "--coordinates", "voxels", "--json"
    )[1]
    scores = {name: own["BC(0)"] for name, own in json.loads(printed)["results"].items()}
    assert scores == {"good.csv": 1, "barren.csv": 0}
    assert "as many tables" in run("evaluate", dataset.folder, *results, *tables[:2])[0]


@pytest.fixture
def nuclei():
    """Nuclei that are brighter in mitosis and dimmer in depth, and all matched."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((20_000, 3)) * [1, 60, 8], columns=["phase", "depth", "radius"])
    mitotic = abs(table["phase"] - 0.5) > 0.45
    table["snr"] = 10 + 5 * mitotic - table["depth"] / 20 + rng.normal(size=len(table))
    return table.assign(outcome="matched", false_beside=0, iou=0.9, mitotic=mitotic)


def test_outlines_are_judged_and_the_cause_is_named(nuclei):
    nuclei["iou"] -= 0.09 * nuclei["mitotic"]
    (finding,) = findings(nuclei, np.arange(len(nuclei)))
    assert finding.startswith("Mean IoU: 0.81 where the cycle phase")
    assert "below 0.05 or at least 0.95, against 0.90 elsewhere" in finding
    assert finding.endswith("most of the apparent effect of signal-to-noise ratio.")


def test_two_causes_are_both_named_and_chance_is_not(nuclei):
    rng, individuals = np.random.default_rng(1), np.arange(len(nuclei))
    risk = 0.3 * nuclei["mitotic"] + 0.1 * (nuclei["depth"] > 45)
    failing = nuclei.assign(outcome=np.where(rng.random(len(nuclei)) < risk, "missed", "matched"))
    first, second = findings(failing, individuals)
    assert "where the cycle phase" in first and "where the depth" in second

    # Forty nuclei, each of which fails in all its frames or in none.
    few = nuclei.iloc[individuals % 40].reset_index(drop=True)
    few["outcome"] = np.where(rng.random(40) < 0.3, "missed", "matched")[individuals % 40]
    assert not findings(few, individuals % 40)


def test_a_comparison_scores_each_result_once(monkeypatch):
    truth = np.arange(1, 25).repeat(2)[None]
    comparison = compare(truth, {"all": truth, "half": truth * (truth % 2)})
    monkeypatch.delattr("embryosim.experiments.evaluation.assessment.all_scores")
    assert json.loads(comparison.to_json())["results"]["half"]["recall"] == 0.5


def test_a_factor_that_does_not_vary_gets_no_panel():
    truth = np.arange(1, 101).reshape(10, 10).repeat(5, 0).repeat(5, 1)
    figure = errors_by_factor(evaluate(truth, truth * (truth % 2)).breakdown).content
    labels = [axes.get_xlabel() for axes in figure.axes if axes.get_visible()]
    assert "crowding (neighbours)" in labels and "radius (µm)" not in labels
