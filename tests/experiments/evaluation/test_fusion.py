import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from embryosim.experiments import Benchmark, Config, evaluate, evaluate_fusion, generate
from embryosim.experiments.evaluation.fusion import sites

FWHM = np.sqrt(8 * np.log(2))


@pytest.fixture(scope="module")
def dataset(small_tracks, tmp_path_factory):
    config = Config(tracks=small_tracks, frames="3:5", views=(0, 90), voxel_size=(2, 0.8, 0.8))
    config = config.updated(fused_truth=True, angle_error=4, track_formats="napari")
    return generate(config, tmp_path_factory.mktemp("fusion") / "data")


@pytest.fixture(scope="module")
def truth(dataset):
    return np.array(dataset.fused_raw[:], float)


@pytest.fixture(autouse=True)
def few_sites(monkeypatch):
    monkeypatch.setattr(sites, "MOST_SITES", 16)


def along(scores, name):
    return [scores[f"{name}_{axis}"] for axis in "zyx"]


def saved(folder, frames, first=0):
    folder.mkdir()
    for t, frame in enumerate(frames, first):
        tifffile.imwrite(folder / f"fused_tp_{t}_ch_0.tif", frame.astype(np.float32))
    return folder


@pytest.mark.parametrize("shape", [(9, 41, 30), (7, 1100, 12), (90, 70)])
def test_psnr_and_ssim_are_scikit_images_after_a_least_squares_fit(shape):
    rng = np.random.default_rng(0)
    true = ndimage.gaussian_filter(rng.normal(size=shape), 2).clip(0) * 1000 + 7
    found = 0.2 * ndimage.gaussian_filter(true, 1) + 3000 + rng.normal(size=shape)
    fitted = np.polyval(np.polyfit(found.ravel(), true.ravel(), 1), found)
    scores = evaluate_fusion(true, found).scores
    for name, measure in (("psnr", peak_signal_noise_ratio), ("ssim", structural_similarity)):
        assert scores[name] == pytest.approx(measure(true, fitted, data_range=np.ptp(true)), 1e-6)


def test_gain_and_offset_cost_nothing_and_are_found(dataset, truth):
    scores = evaluate_fusion(dataset, 2.5 * truth + 80).scores
    assert [scores[name] for name in ("psnr", "ssim", "gain", "offset")] == pytest.approx(
        [100, 1, 2.5, 80], rel=1e-4
    )
    assert along(scores, "resolution") + along(scores, "shift") == pytest.approx([0] * 6, abs=0.02)


@pytest.mark.parametrize("sigma", [(3, 0, 0), (0, 1.5, 0), (0, 0, 0.8), (6, 1, 2)])
def test_a_blur_comes_out_along_its_axis(dataset, truth, sigma):
    scores = evaluate_fusion(dataset, ndimage.gaussian_filter(truth, (0, *sigma))).scores
    assert along(scores, "resolution") == pytest.approx(np.multiply(sigma, FWHM * 0.8), abs=0.1)


def test_blur_shift_gain_offset_and_noise_are_told_apart(dataset, truth):
    found = ndimage.shift(ndimage.gaussian_filter(truth, (0, 2, 1, 1)), (0, 2, -0.5, -3))
    found = 0.5 * found + np.random.default_rng(0).normal(100, 8, truth.shape)
    scores = evaluate_fusion(dataset, found).scores
    assert along(scores, "resolution") == pytest.approx(np.multiply((2, 1, 1), FWHM * 0.8), 0.05)
    assert along(scores, "shift") == pytest.approx([1.6, -0.4, -2.4], abs=0.05)
    assert [scores[n] for n in ("gain", "offset", "noise")] == pytest.approx([0.5, 100, 8], 0.03)


def test_a_blur_that_grows_with_depth_shows_in_the_deep_bins():
    true = np.zeros((128, 32, 128))
    true[16::32, 16, 16::32] = 1e5
    true = ndimage.gaussian_filter(true, 1.5)
    found = np.concatenate([true[:64], ndimage.gaussian_filter(true[64:], (0, 0, 2))])
    depths = evaluate_fusion(true, found, voxel_size=(2, 0.5, 0.5)).depths
    assert depths[["low", "high"]].to_numpy().tolist() == [[32, 96], [160, 224]]
    assert depths["resolution_x"].tolist() == pytest.approx([0, FWHM], abs=0.02)
    assert depths["psnr"].is_monotonic_decreasing and depths["ssim"].is_monotonic_decreasing


def test_a_view_is_laid_on_the_fused_truth_or_scored_against_its_own_scene(dataset):
    folder = dataset.folder
    for own in (
        evaluate_fusion(folder, folder / "02_RAW", view=1),
        evaluate_fusion(folder / "02_RAW", dataset.raw(1)[:]),
    ):
        assert own.scores["psnr"] == 100 and "lacks the tissue's glow" in own.notes[0]
    laid = evaluate_fusion(folder, folder / "02")
    assert along(laid.scores, "shift") == pytest.approx([0, 0, 0], abs=0.15)
    assert laid.scores["resolution_x"] > 1.3 * laid.scores["resolution_z"]
    assert "view 02" in laid.notes[0]


@pytest.mark.parametrize("fused", [True, False])
def test_a_perfect_microscope_has_a_perfect_score_though_the_tissue_glows(small_tracks, fused):
    config = Config(preset="hard", tracks=small_tracks, frames="5:6", voxel_size=(1, 1, 1))
    config = config.updated(autofluorescence=9, fused_truth=fused, views=(30, 0))
    optics = {"psf_sigma": (0, 0, 0), "attenuation": "none", "stripes": 0, "bleaching": 0}
    light = Benchmark(config.updated(optics)).renderer.frame(5, 0).light()
    benchmark = Benchmark(config)
    scores = evaluate_fusion(benchmark, light).scores
    assert scores["ssim"] > 0.999 and scores["psnr"] > 60
    assert evaluate_fusion(benchmark.raw[0, 0], light).scores["ssim"] < 0.9


def test_a_benchmark_scores_as_its_dataset_does(dataset, truth):
    benchmark, found = Benchmark(dataset.config), ndimage.uniform_filter(truth, (1, 3, 3, 1))
    assert evaluate_fusion(benchmark, found).scores == evaluate_fusion(dataset, found).scores
    assert evaluate(benchmark, dataset.fused_labels[:]).scores["SEG"] == 1


def test_the_command_scores_some_frames_and_compares(dataset, truth, run, tmp_path):
    noise = np.random.default_rng(0).normal(size=truth.shape)
    good, bad = (saved(tmp_path / f"<{n}>", (truth + n * noise)[1:], 1) for n in (1, 10))
    code, printed = run("evaluate", dataset.folder, good, "--task", "fusion", "--json")
    assert not code
    assert json.loads(printed)["psnr"] == pytest.approx(20 * np.log10(np.ptp(truth[1])), abs=0.05)
    output = tmp_path / "out"
    code, printed = run("evaluate", dataset.folder, bad, good, "--task", "fusion", "-o", output)
    assert not code and "1 of its 2 frames" in printed
    difference = json.loads((output / "scores.json").read_text())["differences"][0]
    assert difference["score"] == "psnr" and difference["clear"] and difference["high"] < -15
    page = (output / "evaluation.html").read_text("utf-8")
    assert "&lt;10&gt;" in page and "<10>" not in page and page.count("<img") >= 6


def test_bad_results_are_refused(dataset, truth, run):
    for found, cause in (
        (truth[:, 1:], "bounding box"),
        (np.where(truth > 100, np.nan, truth), "NaN"),
        (np.vstack([truth, truth]), "4 frames"),
    ):
        with pytest.raises(ValueError, match=cause):
            evaluate_fusion(dataset, found)
    code, printed = run(
        "evaluate", dataset.folder, dataset.folder / "01", "--task=fusion", "--linked"
    )
    assert code and "--linked has no meaning" in f"{code}{printed}"


def test_a_plain_truth_follows_the_axes_and_needs_a_whole_voxel_size(truth):
    assert len(evaluate_fusion(truth[0, 20:23], truth[0, 20:23], axes="TYX").frames) == 3
    with pytest.raises(ValueError, match="must be Z,Y,X"):
        evaluate_fusion(truth[0], truth[0], voxel_size=(0.5, 0.5))


def test_a_blank_result_has_the_scores_of_the_truths_mean(dataset, truth):
    scores = evaluate_fusion(dataset, np.zeros_like(truth)).scores
    wanted = np.mean([20 * np.log10(np.ptp(frame) / frame.std()) for frame in truth])
    assert scores["psnr"] == pytest.approx(wanted) and np.isnan(scores["resolution_z"])


@pytest.mark.parametrize("part", ["", "FUSED_GT"])
def test_labels_on_the_fused_grid_are_scored_like_any_others(dataset, part):
    labels = np.array(dataset.fused_labels[:])
    fused = evaluate(dataset.folder / part, np.where(labels == 3, 0, labels), linked=True)
    view = evaluate(dataset, np.array(dataset.labels()[:]))
    assert set(fused.nuclei.query("outcome == 'missed'")["label"]) == {3}
    np.testing.assert_allclose(
        fused.nuclei[["depth", "edge"]], view.nuclei[["depth", "edge"]], atol=1.5
    )
    tracks = dataset.folder / "01_tracks.csv"
    assert evaluate(dataset.folder / part, labels, tracks=tracks).scores["TRA"] == 1


def test_the_example_registers_and_its_deconvolution_beats_averaging_and_one_view(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "docs/examples")
    example = pytest.importorskip("multiview")
    config = Config(preset="hard", views=(0, 90, 180, 270), frames="20:21", fused_truth=True)
    data = generate(config.updated(voxel_size=(6, 3, 3), shift_error=3), tmp_path)
    true, nominal = data.fused_affine @ np.linalg.inv([data.affines, data.nominal_affines])
    points = data.nuclei[["z", "y", "x"]].assign(one=1).to_numpy()
    found = example.register([(points @ affine.T)[:, :3] for affine in data.affines], nominal)
    np.testing.assert_allclose(found, true, atol=1e-6)
    sheets = evaluate_fusion(data, example.fuse(data, found)).evaluations.values()
    one, average, deconvolved = (sheet.scores for sheet in sheets)
    assert one["psnr"] < average["psnr"] < deconvolved["psnr"]
