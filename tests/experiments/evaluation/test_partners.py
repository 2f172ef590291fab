"""Labels are labels, and each frame and row finds its own partner."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile

from embryosim.experiments import evaluate
from embryosim.experiments.evaluation.pages.cases import worst_cases


def write(folder, pattern, frames, numbers):
    folder.mkdir(parents=True)
    for t in numbers:
        tifffile.imwrite(folder / pattern.format(t), frames[t], photometric="minisblack")
    return folder


def test_frames_pair_by_their_numbers(labels, tmp_path):
    result = write(tmp_path / "result", "mask{:03d}.tif", labels, [0, 2, 3, 4, 5])
    for folder in ("GT/SEG", "plain"):
        truth = write(tmp_path / folder, "man_seg{:03d}.tif", labels, [2, 4])
        evaluation = evaluate(truth, result)
        assert evaluation.scores["SEG"] == 1 and list(evaluation.frames["t"]) == [2, 4]
        with pytest.raises(ValueError, match="nothing goes with"):
            evaluate(truth, write(truth.with_name("odd"), "t{}.tif", labels, [1, 2, 3]))


def test_a_simulation_is_no_excerpt_of_a_longer_result(dataset, labels, centroids, write_masks):
    with pytest.raises(ValueError, match="has 6 frames but the result 12"):
        evaluate(dataset, write_masks("longer", [*labels, *labels]))
    longer = pd.concat([centroids, centroids.assign(t=centroids["t"] + 6)])[["t", "z", "y", "x"]]
    with pytest.raises(ValueError, match="nothing goes with frame 6"):
        evaluate(dataset, longer, coordinates="voxels")


def test_points_keep_their_frame_numbers(labels, parents, centroids, write_masks, tmp_path):
    masks = write_masks("masks", labels, parents)
    even = centroids[centroids["t"] % 2 == 0].drop(columns="parent_track_id")
    assert list(evaluate(masks, even, coordinates="voxels").frames["recall"]) == [1, 0, 1, 0, 1, 0]
    some = write(tmp_path / "some", "t{}.tif", labels, [0, 2, 4])
    for sides in ((even, masks), (some, even), (centroids, some), (some, centroids)):
        evaluation = evaluate(*sides, coordinates="voxels")
        assert evaluation.scores["f1"] == 1 and list(evaluation.frames["t"]) == [0, 2, 4]
    whole = evaluate(centroids, masks, coordinates="voxels").nuclei.query("t % 2 == 0")
    excerpt = evaluate(centroids, some, coordinates="voxels").nuclei
    np.testing.assert_allclose(excerpt[["speed", "mitosis"]], whole[["speed", "mitosis"]])
    assert evaluate(even, centroids, coordinates="table").scores["f1"] == 1
    counted = even.assign(t=even["t"] // 2)
    assert evaluate(some, counted, coordinates="voxels").scores["f1"] == 1


def test_a_table_links_an_excerpt_of_the_frames(labels, parents, centroids, write_masks, tmp_path):
    masks, truth = write_masks("masks", labels), write(tmp_path / "a", "t{}.tif", labels, [1, 2, 4])
    evaluation = evaluate(truth, masks, tracks=centroids, coordinates="voxels", linked=True)
    assert evaluation.scores["link_recall"] == 1 and not any(
        "no label" in n for n in evaluation.notes
    )


def test_grey_images_are_refused_on_either_side(labels, write_masks):
    grey = np.random.default_rng(0).poisson(20 + 100 * (labels[0] > 0))
    for sides in (
        (grey, labels[0]),
        (labels[0], grey),
        (labels[0], write_masks("listed", [grey], {})),
    ):
        with pytest.raises(ValueError, match="is a grey image"):
            evaluate(*sides)


def test_a_binary_mask_is_split_on_either_side(labels):
    for sides in ((labels[0] > 0, labels[0]), (labels[0], labels[0] > 0)):
        assert evaluate(*sides).scores["f1"] == 1


def test_axes_make_a_movie_of_a_stack(run, labels, centroids, tmp_path):
    movie, path = labels[:, 12], tmp_path / "movie.tif"
    tifffile.imwrite(path, movie, photometric="minisblack")
    command = ["evaluate", path, path, "--json", "--voxel-size", "0.5,0.5"]
    assert "give --axes TYX" in run(*command)[0]
    scores = json.loads(run(*command, "--axes", "TYX")[1])
    assert scores["frames"] == 6
    assert scores["true_objects"] == sum(len(np.unique(frame)) - 1 for frame in movie)
    assert evaluate(movie, movie, axes="TYX").scores["frames"] == 6
    with pytest.raises(ValueError, match="has no z, but the labels have 6 slices"):
        evaluate(path, centroids.drop(columns="z"), coordinates="voxels")


def test_the_page_shows_the_chosen_channel(labels, tmp_path):
    truth = labels[0, 12]
    tifffile.imwrite(tmp_path / "two.tif", np.stack([truth + 1, truth + 2]))
    evaluation = evaluate(truth, truth, images=tmp_path / "two.tif", channel=1)
    np.testing.assert_array_equal(evaluation.truth.images[0].read().frames[0], truth + 2)


def test_images_of_another_shape_are_refused(labels):
    truth = [labels[0, 12], labels[1, 12, :-1], labels[2, 12]]
    with pytest.raises(ValueError, match=r"labels have the shape .* in frame 1 of the images"):
        evaluate(truth, truth, images=list(labels[:3, 12]))


def test_images_of_another_shape_beside_the_masks_are_not_drawn(labels, tmp_path):
    truth = labels[0, 12]
    tifffile.imwrite(tmp_path / "a_cp_masks.tif", truth)
    tifffile.imwrite(tmp_path / "a.tif", 100 + truth[::2, ::2])
    beside, alone = (worst_cases(evaluate(side, 0 * truth)) for side in (tmp_path, truth))
    np.testing.assert_array_equal(beside["missed"][0].content, alone["missed"][0].content)


def test_images_beside_their_masks_are_shown_and_not_scored(labels, tmp_path):
    for t in range(2):
        tifffile.imwrite(tmp_path / f"t{t}_cp_masks.tif", labels[t, 12])
        tifffile.imwrite(tmp_path / f"t{t}.tif", labels[t, 12] + 7)
    evaluation = evaluate(list(labels[:2, 12]), tmp_path)
    assert evaluation.scores["SEG"] == 1
    assert [frame.name for frame in evaluation.truth.images] == ["t0.tif", "t1.tif"]


def test_no_setting_is_dropped_unseen(dataset, labels, centroids, write_masks):
    with pytest.raises(ValueError, match="scale=4,2,2 contradicts --coordinates voxels"):
        evaluate(dataset, centroids, coordinates="voxels", reading={"scale": (4, 2, 2)})
    for settings in ({"label_column": "id"}, {"max_distance": 2}, {"reading": {"scale": 2}}):
        with pytest.raises(ValueError, match=r"not given|both sides are label images"):
            evaluate(dataset, labels, **settings)
    east = centroids.rename(columns={"x": "east"})
    scores = evaluate(east, labels, coordinates="voxels", reading={"columns": {"x": "east"}}).scores
    assert scores["f1"] == 1


@pytest.mark.parametrize("positions", [["z", "y", "x"], []])
def test_trackmates_labels_are_its_ids_plus_one(dataset, labels, centroids, positions):
    spots = centroids.sample(frac=1, random_state=0).sort_values("t", kind="stable")
    spots["spot"], painted = np.arange(len(spots)), np.zeros_like(labels)
    for spot in spots.itertuples():
        painted[spot.t][labels[spot.t] == spot.track_id] = spot.spot + 1
    table = spots[["t", "spot", "track_id", "parent_track_id", *positions]]
    evaluation = evaluate(dataset, painted, tracks=table, label_column="spot")
    assert evaluation.scores["link_recall"] == evaluation.scores["TRA"] == 1
    if positions:
        wrong = spots.assign(
            spot=spots.groupby("t")["spot"].transform(lambda s: s.to_numpy()[::-1])
        )
        with pytest.raises(ValueError, match="lie elsewhere than their rows' positions"):
            evaluate(dataset, painted, tracks=wrong, label_column="spot")


def test_label_files_are_never_called_tracks(dataset, labels, write_masks, tmp_path):
    write_masks("outer/masks", labels)
    (tmp_path / "empty").mkdir()
    (tmp_path / "labels.nii").write_bytes(b"0" * 400)
    for name, cause in (("outer", "such as masks"), ("empty", "is empty"), ("labels.nii", "image")):
        with pytest.raises(ValueError, match=cause) as refusal:
            evaluate(dataset, tmp_path / name)
        assert "tracks" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("result", ["01_GT", "02_tracks.geff", "01.ome.zarr"])
def test_the_first_releases_dataset_is_scored(shared, result):
    folder = shared / "data/released/0.1.0/dataset"
    evaluation = evaluate(folder, folder / result)
    assert evaluation.scores["TRA"] == evaluation.scores["f1"] == 1
    assert (
        len(evaluation.nuclei)
        == (
            pd.read_parquet(folder / "nuclei.parquet")
            .filter(regex="^label")
            .iloc[:, int(result[1]) - 1]
            > 0
        ).sum()
    )
