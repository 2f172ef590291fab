"""The forms that a truth and a result may take, and what is refused."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from embryosim.experiments import Benchmark, evaluate

PERFECT = {"DET": 1, "TRA": 1, "BC(0)": 1, "f1": 1}


def main_scores(*sides, **settings):
    scores = evaluate(*sides, **settings).scores
    return {name: scores.get(name) for name in PERFECT}


@pytest.mark.parametrize("part", ["02_GT", "02_GT/TRA", "02_GT/SEG", "02.ome.zarr"])
def test_a_part_of_a_dataset_stands_for_its_view(dataset, part):
    evaluation = evaluate(dataset.folder / part, list(dataset.labels(1)))
    assert evaluation.scores["SEG"] == 1
    wanted = dataset.nuclei.query("label_02 > 0").sort_values(["t", "label_02"])["depth_02"]
    np.testing.assert_array_equal(evaluation.nuclei["depth"], wanted)


def test_the_wrong_part_of_a_dataset_is_pointed_out(dataset):
    notes = " ".join(evaluate(dataset, list(dataset.labels(1))).notes)
    assert "view 01 of 2" in notes
    with pytest.raises(ValueError, match="holds the dataset's images"):
        evaluate(dataset, dataset.folder / "01")
    with pytest.raises(ValueError, match="no view 03: the last is 02"):
        evaluate(dataset, dataset, view=2)


def test_zarr_and_a_benchmark_score_as_the_tiffs(
    dataset, labels, parents, damage, write_masks, tmp_path
):
    result = write_masks("result", *damage(labels, parents, 1))
    wanted = evaluate(dataset, result, margin=-100).scores  # masks alone show no centres
    shutil.copytree(dataset.folder, tmp_path / "zarr", ignore=shutil.ignore_patterns("0?", "*_GT"))
    shutil.copytree(dataset.folder / "01_GT", tmp_path / "01_GT")
    for truth in (tmp_path / "zarr", tmp_path / "01_GT", Benchmark(dataset.config)):
        assert evaluate(truth, result, margin=-100).scores == pytest.approx(wanted, nan_ok=True)


@pytest.mark.parametrize("name", ["01_tracks.csv", "02_tracks.geff", "nuclei.parquet"])
def test_the_datasets_own_tracks_are_known(dataset, name):
    assert main_scores(dataset, dataset.folder / name) == PERFECT


def test_the_datasets_own_table_links_labels(dataset, labels):
    scores = evaluate(dataset, labels, tracks=dataset.folder / "nuclei.parquet").scores
    assert scores["error_free_lineages"] == 1  # a centre outside the field may be on no label


def test_the_counts_beside_the_precision_add_up():
    truth = np.arange(1, 7).repeat(4)[None]
    result = np.r_[[1] * 4, 2, 0, 0, 0, truth[0, 8:20], 0, 0, 0, 0][None]
    printed = str(evaluate(truth, result))
    assert "0.8000  objects that match a nucleus: 4, against 0 false and 1 that only" in printed
    assert "1 nucleus in 1 frame," in str(evaluate(truth == 1, truth == 1))


def test_points_need_their_coordinates(dataset, centroids):
    assert main_scores(dataset, centroids, coordinates="voxels") == PERFECT
    in_um = centroids.assign(z=2 * centroids["z"])
    assert main_scores(dataset, in_um, coordinates="image") == PERFECT
    source = dataset.config.tracks
    assert main_scores(dataset, source, coordinates="table", view=1) == PERFECT
    with pytest.raises(ValueError, match=r"does not say its unit: give --coordinates voxels"):
        evaluate(dataset, centroids)
    with pytest.raises(ValueError, match="where its origin is"):
        evaluate(dataset, in_um.rename(columns=lambda c: f"{c} (µm)" if c in "zyx" else c))
    with pytest.raises(ValueError, match=r"frames 1 to 6, and the other side 0 to 5"):
        evaluate(dataset, centroids.assign(t=centroids["t"] + 1), coordinates="voxels")


def test_points_on_2d_images(dataset):
    flat = Benchmark(dataset.config.updated(shape=(1, 64, 60), views=0))
    assert evaluate(flat, flat.nuclei).scores["DET"] == 1
    without_z = flat.tracks()[["track_id", "t", "y", "x", "parent_track_id"]]
    assert evaluate(flat, without_z, coordinates="image").scores["TRA"] == 1


def test_points_and_plain_labels_either_way(labels, parents, centroids, write_masks):
    masks = write_masks("masks", labels, parents)
    assert main_scores(masks, centroids, coordinates="voxels") == PERFECT
    assert main_scores(centroids, masks, coordinates="voxels") == PERFECT
    with pytest.raises(ValueError, match="state no voxel size"):
        evaluate(masks, centroids, coordinates="image")


def test_tracks_against_tracks(centroids, tmp_path):
    moved = centroids.assign(x=centroids["x"] + 1)
    with pytest.raises(ValueError, match="not known that the result has the unit"):
        evaluate(centroids, moved)
    scores = evaluate(centroids, moved, coordinates="table").scores
    assert (scores["TRA"], scores["distance"]) == pytest.approx((1, 1))
    evaluation = evaluate(centroids, moved, coordinates="table", max_distance=0.5)
    assert evaluation.scores["recall"] == 0
    assert "Missed" in evaluation.save(tmp_path / "page.html").read_text()


def test_matching_is_one_to_one_and_not_greedy():
    truth = pd.DataFrame({"t": 0, "y": 0, "x": [0.0, 3.0]})
    result = pd.DataFrame({"t": 0, "y": 0, "x": [2.0, 5.0, 5.2]})
    evaluation = evaluate(truth, result, coordinates="table", max_distance=2.5)
    assert list(evaluation.nuclei["distance"]) == [2, 2]
    assert list(evaluation.false_objects["x"]) == [5.2]


def test_a_trackers_table_links_labels(dataset, labels, centroids, tmp_path):
    shuffled = [np.where(frame > 0, (frame * (t + 2)) % 211, 0) for t, frame in enumerate(labels)]
    assert main_scores(dataset, shuffled)["TRA"] is None
    assert main_scores(dataset, shuffled, tracks=centroids, coordinates="voxels") == PERFECT
    named = centroids.assign(blob=centroids["track_id"] * (centroids["t"] + 2) % 211)
    named.drop(columns=["z", "y", "x"]).to_csv(tmp_path / "links.csv", index=False)
    tracks = tmp_path / "links.csv"
    assert main_scores(dataset, shuffled, tracks=tracks, label_column="blob") == PERFECT
    with pytest.raises(ValueError, match="are on no label"):
        evaluate(dataset, shuffled, tracks=centroids, coordinates="image")


def test_the_tables_coordinates_follow_a_drifting_specimen(dataset):
    benchmark = Benchmark(dataset.config.updated(drift=(0, 2, 1), jitter=1))
    scores = evaluate(benchmark, benchmark.nuclei, view=1).scores
    assert scores["recall"] == 1 and scores["distance"] < 0.01


def test_the_labels_may_be_the_track_ids(dataset, labels, centroids):
    assert main_scores(dataset, labels, tracks=centroids, label_column="track_id") == PERFECT


def test_a_binary_mask_and_a_numpy_file_are_named(dataset, labels, tmp_path):
    assert "binary mask" in evaluate(dataset, [frame > 0 for frame in labels]).notes[-1]
    np.save(tmp_path / "labels.npy", labels)
    with pytest.raises(ValueError, match="NumPy array"):
        evaluate(dataset, tmp_path / "labels.npy")


def test_labels_may_be_tracks_without_a_list(dataset, labels):
    scores = evaluate(dataset, labels, linked=True).scores
    assert (scores["BC(0)"], scores["AOGM_ED"]) == (0, 0) and 0.95 < scores["TRA"] < 1


def test_names_pair_up(labels, tmp_path):
    for folder in ("truth", "result"):
        (tmp_path / folder).mkdir()
    for name, plane in {"a": labels[0, 4], "a-b": labels[0, 12], "c10": labels[5, 20]}.items():
        Image.fromarray(plane).save(tmp_path / "truth" / f"{name}.png")
        tifffile.imwrite(tmp_path / "result" / f"{name}_masks.tif", plane.astype(np.float32))
    assert evaluate(tmp_path / "truth", tmp_path / "result").scores["f1"] == 1
    (tmp_path / "result/a_masks.tif").rename(tmp_path / "result/d_masks.tif")
    with pytest.raises(ValueError, match=r"do not pair up.*a\.png"):
        evaluate(tmp_path / "truth", tmp_path / "result")


def test_one_file_may_hold_all_frames(dataset, labels, tmp_path, write_masks):
    tifffile.imwrite(tmp_path / "all.tif", labels, imagej=True, metadata={"axes": "TZYX"})
    assert evaluate(dataset, tmp_path / "all.tif").scores["SEG"] == 1
    tifffile.imwrite(tmp_path / "flat.tif", labels[:, 12])
    assert evaluate(write_masks("flat", labels[:, 12]), tmp_path / "flat.tif").scores["SEG"] == 1


def test_what_does_not_fit_is_refused_with_both_sides(dataset, labels, write_masks):
    with pytest.raises(ValueError, match=r"has 6 frames but the result 5.*man_track005"):
        evaluate(dataset, write_masks("short", labels[:5], prefix="t"))
    with pytest.raises(ValueError, match=r"\(24, 64, 60\) in man_track000.*\(24, 64, 59\)"):
        evaluate(dataset, labels[..., 1:])
    for wrong in (labels / 2, -labels.astype(int)):
        with pytest.raises(ValueError, match="whole numbers from 0"):
            evaluate(dataset, wrong)
    first, second = np.unique(labels[0])[1:3].tolist()
    with pytest.raises(ValueError, match=f"starts in frame 0, but its parent {second} lasts"):
        evaluate(dataset, write_masks("loop", labels, {first: second}))


def test_the_command_prints_json_and_keeps_what_is_there(
    run, dataset, labels, parents, damage, write_masks, tmp_path
):
    result = write_masks("a&b", *damage(labels, parents, 0))
    command = ["evaluate", str(dataset.folder), str(result), "--json", "-o", str(tmp_path / "out")]
    printed = json.JSONDecoder().raw_decode(run(*command)[1])[0]
    assert printed == json.loads((tmp_path / "out/scores.json").read_text())
    nuclei = pd.read_csv(tmp_path / "out/nuclei.csv")
    assert len(nuclei) == printed["true_objects"]
    page = (tmp_path / "out/evaluation.html").read_text()
    assert "a&amp;b" in page and "a&b" not in page
    assert all(f"<h2>{kind}</h2>" in page for kind in ("Missed", "Merged", "Wrong link"))
    assert "--overwrite" in run(*command)[0]
