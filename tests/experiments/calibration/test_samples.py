"""Which images are read, and which labels go with them."""

import shutil

import numpy as np
import pytest
import tifffile

from embryosim.experiments import Config, generate
from embryosim.experiments.calibration import samples
from embryosim.experiments.calibration.pairing import paired_frames
from embryosim.experiments.calibration.samples import read_samples


def folder_of(path, names):
    path.mkdir()
    for name in names.split():
        (path / name).touch()
    return path


def test_a_whole_dataset_stands_for_its_first_sequence(small_embryo, tmp_path):
    config, tiffs = Config(tracks=small_embryo, shape=(4, 16, 16)), tmp_path / "tiffs"
    generate(config, tiffs)

    def names(*paths):
        return [(image.name, mask and mask.name) for image, mask in paired_frames(*paths)]

    expected = [("t000.tif", "man_seg000.tif"), ("t001.tif", "man_seg001.tif")]
    assert names(tiffs, tiffs) == names(tiffs, tiffs / "01_GT") == expected
    with pytest.raises(ValueError, match="holds no labels"):
        names(tiffs / "01", tiffs / "01")


def test_a_long_time_lapse_is_sampled_from_end_to_end(tmp_path):
    movie = np.zeros((480, 2, 16, 16), np.uint16)
    movie[:, 1, 4:9, 4:9] = np.arange(1, 481)[:, None, None]
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, metadata={"axes": "TCYX"})
    tifffile.imwrite(tmp_path / "masks.tif", movie[:, 1], imagej=True, metadata={"axes": "TYX"})
    survey = read_samples(tmp_path / "movie.tif", tmp_path / "masks.tif", channel=1)
    assert [sample.image.max() - 1 for sample in survey.samples] == list(range(10, 480, 20))


def test_a_thorough_reading_holds_more_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "ENOUGH_NUCLEI", 6)
    movie, path = np.zeros((60, 2, 16, 16), np.uint16), tmp_path / "movie.tif"
    movie[:, :, 4:9, 4:9] = 7
    tifffile.imwrite(path, movie, imagej=True, metadata={"axes": "TZYX"})
    surveys = (
        read_samples(path, shutil.copy(path, tmp_path / "m.tif"), thorough=thorough)
        for thorough in (False, True)
    )
    assert [(len(survey.samples), survey.more) for survey in surveys] == [(6, True), (18, False)]


def test_a_large_volume_is_read_where_it_is_bright(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "MOST_VOXELS_IN_ONE", 12 * 128 * 40)
    volume = np.zeros((12, 900, 40), np.uint8)
    volume[2:10, 700:720, 10:30] = 9
    tifffile.imwrite(tmp_path / "volume.tif", volume)
    (sample,) = read_samples(
        tmp_path / "volume.tif", shutil.copy(tmp_path / "volume.tif", tmp_path / "m.tif")
    ).samples
    assert sample.image.shape == (12, 128, 40)
    assert sample.image.sum() == volume.sum()


def test_unlike_images_are_refused(tmp_path):
    images, labels = folder_of(tmp_path / "a", ""), folder_of(tmp_path / "b", "")
    for name, size in (("1.tif", 1), ("2.tif", 2)):
        for folder in (images, labels):
            units = {"resolution": (size, size), "metadata": {"unit": "um"}}
            tifffile.imwrite(folder / name, np.eye(20, dtype=np.uint8), imagej=True, **units)
    with pytest.raises(ValueError, match="calibrate them apart"):
        read_samples(images, labels)
    assert read_samples(images, labels, voxel_size=(3, 3)).voxel_size == (3, 3, 3)


@pytest.mark.parametrize("total", [1, 5, 24, 25, 100])
def test_volumes_are_read_in_runs_of_successive_frames(total, tmp_path):
    movie = np.zeros((total, 2, 16, 16), np.uint16)
    movie[:, :, 4:9, 4:9] = 7
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, metadata={"axes": "TZYX"})
    survey = read_samples(
        tmp_path / "movie.tif", shutil.copy(tmp_path / "movie.tif", tmp_path / "m.tif")
    )
    frames = np.array([sample.frame for sample in survey.samples])
    assert len(set(frames)) == min(total, 24) and frames[-1] >= 0.85 * (total - 1)
    assert (np.diff(frames) == 1).sum() >= 2 * len(frames) // 3
