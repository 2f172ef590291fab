"""Which images are read, which labels go with them, and how their nuclei are linked."""

import numpy as np
import pytest
import tifffile
from pytest import approx

from embryosim.experiments.calibration import recording as recordings
from embryosim.experiments.calibration.lineage import from_frame_zero, linked
from embryosim.experiments.calibration.recording import Recording, paired_frames
from embryosim.experiments.calibration.samples import survey_of


def read(images, labels, **options):
    recording = Recording(paired_frames(images, labels, **options), tracked=False)
    return recording, survey_of(recording, None, lambda done: None)


def test_a_whole_dataset_stands_for_its_first_sequence(flat):
    def names(*paths):
        return [(image.name, mask and mask.name) for image, mask in paired_frames(*paths)]

    expected = [("t000.tif", "man_seg000.tif"), ("t001.tif", "man_seg001.tif")]
    assert names(flat, flat) == names(flat, flat / "01_GT") == expected
    with pytest.raises(ValueError, match="holds no labels"):
        names(flat / "01", flat / "01")


def test_a_long_time_lapse_is_sampled_from_end_to_end(tmp_path):
    movie = np.zeros((187, 2, 16, 16), np.uint16)
    movie[:, 1, 4:9, 4:9] = np.arange(1, 188)[:, None, None]
    tifffile.imwrite(tmp_path / "movie.tif", movie + 1, imagej=True, metadata={"axes": "TCYX"})
    tifffile.imwrite(tmp_path / "masks.tif", movie[:, 1], imagej=True, metadata={"axes": "TYX"})
    recording, survey = read(tmp_path / "movie.tif", tmp_path / "masks.tif", channel=1)
    assert [sample.image.max() - 2 for sample in survey.samples] == list(range(0, 187, 6))
    assert recording.is_video and survey.table["track_id"].tolist() == [1] * 187


@pytest.mark.parametrize(("step", "is_video"), [(1, True), (20, False)])
def test_numbered_images_are_a_video_if_they_look_alike(tmp_path, step, is_video):
    for t in (6, 12):
        image = np.zeros((32, 64), np.uint8)
        image[8:20, 4 + step * (t > 6) :][:, :12] = 9
        tifffile.imwrite(tmp_path / f"t{t:03}.tif", image + 1)
        tifffile.imwrite(tmp_path / f"t{t:03}_masks.tif", image)
    recording, _ = read(tmp_path, tmp_path)
    assert (recording.is_video, *recording.times) == (is_video, *((6, 12) if is_video else (0, 1)))


def test_a_large_volume_is_read_where_it_is_bright(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "MOST_VOXELS_IN_ONE", 12 * 128 * 40)
    volume = np.zeros((12, 900, 40), np.uint8)
    volume[2:10, 700:720, 10:30] = 9
    tifffile.imwrite(tmp_path / "a.tif", volume + 1)
    tifffile.imwrite(tmp_path / "b.tif", volume)
    (sample,) = read(tmp_path / "a.tif", tmp_path / "b.tif")[1].samples
    assert sample.image.shape == (12, 128, 40)
    assert (sample.image - 1).sum() == volume.sum()


def test_unlike_images_are_refused(tmp_path):
    for name, size in (("a", 1), ("b", 2), ("a_masks", 1), ("b_masks", 2)):
        units = {"resolution": (size, size), "metadata": {"unit": "um"}}
        tifffile.imwrite(tmp_path / f"{name}.tif", np.eye(20, dtype="u1"), imagej=True, **units)
    with pytest.raises(ValueError, match="calibrate them apart"):
        read(tmp_path, tmp_path)
    assert read(tmp_path, tmp_path, voxel_size=(3, 3))[0].voxel_size == (3, 3, 3)


GRID = np.c_[np.indices((3, 3, 3)).reshape(3, -1).T * 10.0, np.full((27, 2), 10)]
"""Centres, volumes and contrasts."""


def test_linking_bridges_a_miss_drops_a_flicker_and_finds_a_division():
    rng = np.random.default_rng(0)
    found = {t: GRID + t for t in range(6)}
    found[2] = found[2][1:]
    found[1] = np.vstack([found[1], [16, 16, 16, 10, 10]])
    for t in (4, 5):
        found[t] = np.vstack([found[t], found[t][-1] + 3])
    table = linked({t: rng.permutation(centres) for t, centres in found.items()}, video=True)
    assert table.groupby("t").size().tolist() == [27, 27, 27, 27, 28, 28]
    assert table["track_id"].nunique() == 29
    assert table.query("t == 2")[["z", "y", "x"]].min().tolist() == approx([2, 2, 2])


@pytest.mark.parametrize("new", [[20, 20, 23, 10, 1], [20, 20, 29, 10, 10]], ids=["dim", "far"])
def test_a_nucleus_that_turns_up_among_slow_ones_is_no_daughter_unless_near_and_alike(new):
    found = {t: GRID + t / 50 for t in range(0, 20, 5)}
    table = linked(found | {t: np.vstack([found[t], new]) for t in (10, 15)}, video=True)
    assert table["track_id"].nunique() == 28 and not table["parent_track_id"].any()


def test_frames_between_those_of_the_images_are_filled_in():
    table = linked({3: GRID, 13: np.vstack([GRID + 2, [25, 25, 25, 10, 10]])}, video=True)
    counts = from_frame_zero(table, []).groupby("t").size()
    assert counts.index.tolist() == list(range(14)) and counts.is_monotonic_increasing
    assert (counts[4], counts[12], table["parent_track_id"].nunique()) == (27, 28, 2)


def test_the_smaller_sisters_were_born_later():
    later = np.vstack([GRID, [0, 0, 2, 10, 10], [20, 20, 22, 6, 10]])
    table = linked({0: GRID, 10: later}, video=True).query("parent_track_id > 0")
    births = table.groupby(table["z"] > 10)["t"].min()
    assert births[False] + 2 < births[True]
