"""The folder that calibration writes, and what can be made from it."""

import shutil

import numpy as np
import pytest
import tifffile
from pytest import approx

from embryosim.experiments import Benchmark, calibrate, generate, read_config


@pytest.fixture(scope="module")
def calibration(flat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    calibrate(flat / "01", folder, labels=flat / "01_GT" / "SEG")
    return folder


def test_the_folder_can_move_and_generates_like_images(flat, small_embryo, run, tmp_path):
    labels = flat / "01_GT" / "SEG"
    status, printed = run("calibrate", flat / "01", "-o", tmp_path / "a", "--labels", labels)
    assert not status and "read noise" in printed
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert {path.name for path in moved.iterdir()} > {
        "config.toml",
        "library.npz",
        "appearance.npz",
        "report.html",
    }
    assert "Real and twin" in (moved / "report.html").read_text("utf-8")
    config = read_config(moved / "config.toml").updated(tracks=small_embryo, track_formats=())
    generate(config, tmp_path / "again")

    def statistics(folder):
        image = tifffile.imread(folder / "01" / "t000.tif")
        labels = tifffile.imread(folder / "01_GT" / "SEG" / "man_seg000.tif")
        area = np.median(np.bincount(labels.ravel())[1:])
        return (
            image.ndim,
            area,
            *np.percentile(image[labels > 0], [10, 50]),
            np.percentile(image, 5),
        )

    assert statistics(tmp_path / "again") == approx(statistics(flat), rel=0.1)


def test_a_calibration_streams_patches(calibration):
    image, labels = next(Benchmark(read_config(calibration / "config.toml")).patches((64, 64)))
    assert image.shape == (64, 64)
    assert image[labels > 0].mean() > 1.5 * image[labels == 0].mean()


def test_only_a_calibration_is_overwritten_and_only_on_request(flat, calibration, tmp_path):
    labels, folder = flat / "01_GT" / "SEG", shutil.copytree(calibration, tmp_path / "copy")
    with pytest.raises(ValueError, match="--overwrite"):
        calibrate(flat / "01", folder, labels=labels)
    with pytest.raises(ValueError, match="holds other data"):
        calibrate(flat / "01", flat, labels=labels, overwrite=True)
    (folder / "notes.txt").write_text("mine")
    calibrate(flat / "01", folder, labels=labels, overwrite=True)
    assert (folder / "notes.txt").read_text() == "mine"
    assert (folder / "config.toml").read_bytes() == (calibration / "config.toml").read_bytes()


def test_bad_input_is_named_and_writes_nothing(flat, made, run, tmp_path):
    image, labels = flat / "01" / "t000.tif", flat / "01_GT" / "SEG" / "man_seg000.tif"
    pixels, blank, dark = tifffile.imread(image), tmp_path / "blank.tif", tmp_path / "dark.tif"
    tifffile.imwrite(blank, np.zeros_like(pixels))
    tifffile.imwrite(dark, pixels.max() - pixels)
    cases = {
        "holds no TIFF": [flat / "01_GT"],
        "No such file": [tmp_path / "absent"],
        "takes positive numbers": [image, "--voxel-size", "a,b"],
        "Z,Y,X": [made / "01", "--voxel-size", "1,1"],
        "have the shape": [made / "01", "--labels", flat / "01_GT" / "SEG"],
        "blank": [blank, "--labels", labels],
        "No nucleus": [image, "--labels", blank],
        "holds labels": [labels.parent],
        "no brighter": [dark, "--labels", labels],
    }
    for cause, words in cases.items():
        message, _ = run("calibrate", *words, "-o", tmp_path / "out")
        assert cause in message and "\n" not in message
        assert not (tmp_path / "out").exists()


def test_real_mouse_embryos(shared, tmp_path):
    folder = shared / "data" / "nuclei" / "mouse-3d"
    config = calibrate(folder / "images", tmp_path, labels=folder / "labels").config
    assert config.field.voxel_size == (1.75, 0.8, 0.8)
    assert (config.embryo.radius, config.camera.offset) == approx((8.4, 100), rel=0.05)
    assert config.camera.detector == "emccd"
    assert config.optics.halo_depth > 2 * config.optics.halo_sigma
