"""Calibrating on our own images gives back the settings that made them."""

import numpy as np
import pytest
import tifffile
from pytest import approx

from embryosim.experiments import Benchmark, Config, calibrate
from embryosim.experiments.calibration.estimation import Estimate
from embryosim.experiments.calibration.fitting import fit_scenes
from embryosim.experiments.calibration.recording import Recording, paired_frames
from embryosim.experiments.calibration.samples import survey_of
from embryosim.renderers.settings import PLAIN


def measured(image, labels=None, voxel_size=None):
    """Return the settings alone, without the cost of a report."""
    recording = Recording(paired_frames(image, labels, voxel_size=voxel_size), tracked=False)
    survey = survey_of(recording, None, lambda done: None)
    scenes = fit_scenes(survey, lambda done: None)
    return Estimate(survey, scenes).settings()


@pytest.fixture
def recovered(small_embryo, tmp_path):
    """Render one volume with `settings`, and measure it with its true labels."""

    def recover(change=lambda volume: volume, **settings):
        config = Config(tracks=small_embryo, voxel_size=(2, 1.2, 1.2), radius=4, **PLAIN)
        image, _, labels = Benchmark(config.updated(settings)).renderer.frame(0, 0).render(labels=1)
        tifffile.imwrite(tmp_path / "a.tif", change(image))
        tifffile.imwrite(tmp_path / "b.tif", change(labels))
        return measured(tmp_path / "a.tif", tmp_path / "b.tif", (2, 1.2, 1.2))

    return recover


def among(settings, expected):
    return {name: settings[name] for name in expected}


def test_settings_come_back_within_a_tenth(made, truth):
    found = measured(made / "01", made / "01_GT" / "SEG")
    assert among(found, truth) == approx(truth, rel=0.1, abs=0.5)
    assert found["voxel_size"] == (2, 1.2, 1.2)
    assert (found["microscope"], found["detector"]) == ("light-sheet", "scmos")
    assert found["photons"] == approx(200, rel=0.15)
    assert found["brightness_spread"] == approx(0.3, abs=0.05)


def test_settings_come_back_without_labels(made, truth):
    found, names = measured(made / "01" / "t000.tif"), ("gain", "read_noise", "offset", "radius")
    assert among(found, names) == approx(among(truth, names), rel=0.1)
    assert found["attenuation_length"] == approx(truth["attenuation_length"], rel=0.2)


def test_blur_and_halo_of_2d_images_come_back(flat):
    found = measured(flat / "01", flat / "01_GT" / "SEG")
    assert found["psf_sigma"][1:] == approx((0.6, 0.6), rel=0.15)
    assert (found["halo"], found["halo_sigma"]) == approx((0.2, 4), rel=0.25)
    assert (found["radius"], found["gain"]) == approx((5, 2), rel=0.1)
    assert found["flatten"]


@pytest.mark.parametrize("gap", [0, 0.25])
def test_the_seam_between_close_nuclei_comes_back(tmp_path, gap):
    y, x = np.indices((96, 200))
    labels = np.zeros(y.shape, np.uint8)
    for n, (row, pair, side) in enumerate(np.ndindex(3, 3, 2), 1):
        labels[np.hypot(y - 16 - 32 * row, x - 20 - 64 * pair - side * 12 * (2 + gap)) < 12] = n
    image = 100 + 3 * np.random.default_rng(0).poisson(5 + 80 * (labels > 0))
    tifffile.imwrite(tmp_path / "a.tif", image.astype(np.uint16))
    tifffile.imwrite(tmp_path / "b.tif", labels)
    assert measured(tmp_path / "a.tif", tmp_path / "b.tif")["contact_gap"] == approx(gap, abs=0.04)


def test_an_amplifying_detector(recovered):
    camera = {"gain": 12, "read_noise": 4, "offset": 500, "dark": 0.4}
    optics = {"microscope": "confocal", "attenuation_length": 60, "photons": 60}
    found = recovered(detector="emccd", **optics, **camera)
    assert among(found, camera) == approx(camera, rel=0.1, abs=0.06)
    assert (found["microscope"], found["detector"]) == ("confocal", "emccd")


def test_autofluorescence_is_no_light_of_the_nuclei(recovered):
    found = recovered(photons=60, autofluorescence=10, attenuation="none", hot_pixels=0.0002)
    expected = {"photons": 60, "autofluorescence": 10}
    assert among(found, expected) == approx(expected, rel=0.25)
    assert found["gain"] == approx(2, rel=0.1)
    assert found["attenuation"] == "none"


def test_a_halo_along_z_comes_back(recovered):
    halo = {"halo": 0.3, "halo_sigma": 2.5, "halo_depth": 11}
    assert among(recovered(fraction=0.3, haze=0, **halo), halo) == approx(halo, rel=0.25)


@pytest.mark.parametrize("saturation", [420, 300])
def test_saturated_nuclei_give_the_true_gain_and_attenuation(recovered, saturation):
    truth = {"gain": 2, "attenuation_length": 100, "saturation": saturation}
    assert among(recovered(brightness_spread=0.1, **truth), truth) == approx(truth, rel=0.1)


def test_nuclei_that_are_saturated_all_over_are_refused(recovered):
    with pytest.raises(ValueError, match="saturated"):
        recovered(attenuation_length=100, bit_depth=8, photons=1000)


def test_padding_is_not_the_background(recovered):
    found = recovered(lambda volume: np.pad(volume, ((0, 0), (0, 0), (0, 90))))
    assert (found["offset"], found["read_noise"]) == approx((100, 3), rel=0.1)


def test_floats_calibrate_like_the_counts_that_they_scale(flat, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", tifffile.imread(flat / "01" / "t000.tif") / 65_535)
    labels = flat / "01_GT" / "SEG" / "man_seg000.tif"
    counts = measured(flat / "01" / "t000.tif", labels)
    floats = calibrate(tmp_path / "a.tif", tmp_path / "out", labels=labels, voxel_size=(0.6, 0.6))
    for name in ("photons", "radius", "halo"):
        assert floats.config.value(name) == approx(counts[name], rel=0.03)
    assert any("brought to 16 bits" in text for _, text in floats.facts)
