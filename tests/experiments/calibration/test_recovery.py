"""Calibrating on our own images gives back the settings that made them."""

import numpy as np
import pytest
import tifffile
from pytest import approx

from embryosim.experiments import Benchmark, Config, calibrate
from embryosim.experiments.calibration.estimation import estimate
from embryosim.experiments.calibration.nuclei import numbered
from embryosim.experiments.calibration.samples import Sample, Survey


@pytest.fixture
def recovered(small_embryo):
    """Film one volume with `settings`, and return the estimate from it and its true labels."""

    def recover(change=lambda volume: volume, **settings):
        config = Config(tracks=small_embryo, voxel_size=(2, 1.2, 1.2), radius=4, **settings)
        image, _, labels = Benchmark(config).renderer.frame(0, 0).render(labels=True)
        image, labels = change(image), numbered(change(labels))
        sample = Sample("volume", image, labels, np.linspace(0, 1, len(image)))
        return estimate(Survey([sample], (2, 1.2, 1.2), []))

    return recover


def test_settings_come_back_within_a_tenth(made, truth, tmp_path):
    config = calibrate(made / "01", tmp_path, labels=made / "01_GT" / "SEG").config
    assert {name: config.value(name) for name in truth} == approx(truth, rel=0.1)
    assert config.field.voxel_size == (2, 1.2, 1.2)
    assert (config.optics.microscope, config.camera.detector) == ("light-sheet", "scmos")
    assert config.specimen.photons == approx(200, rel=0.15)
    assert config.specimen.brightness_spread == approx(0.2, abs=0.04)
    assert config.optics.haze == approx(0.3, abs=0.12)


def test_settings_come_back_without_labels(made, truth, tmp_path):
    config = calibrate(made / "01" / "t000.tif", tmp_path).config
    names = ("gain", "read_noise", "offset", "radius")
    assert [config.value(name) for name in names] == approx([truth[n] for n in names], rel=0.1)
    assert config.optics.attenuation_length == approx(truth["attenuation_length"], rel=0.2)


def test_blur_and_halo_of_2d_images_come_back(flat, tmp_path):
    config = calibrate(flat / "01", tmp_path, labels=flat / "01_GT" / "SEG").config
    assert config.optics.psf_sigma[1:] == approx((0.6, 0.6), rel=0.15)
    assert (config.optics.halo, config.optics.halo_sigma) == approx((0.2, 4), rel=0.25)
    assert (config.embryo.radius, config.camera.gain) == approx((5, 2), rel=0.1)
    assert config.embryo.flatten


@pytest.mark.parametrize("attenuation", ["none", "ramp"])
def test_the_kind_of_fading_is_recognised(recovered, attenuation):
    assert recovered(attenuation=attenuation).settings["attenuation"] == attenuation


def test_an_amplifying_detector_and_an_objective_behind_the_stack(recovered):
    camera = {"gain": 12, "read_noise": 4, "offset": 500, "dark": 0.4}
    optics = {"microscope": "confocal", "attenuation_length": 60, "photons": 60}
    found = recovered(np.flipud, detector="emccd", **optics, **camera)
    assert {name: found.settings[name] for name in camera} == approx(camera, rel=0.1)
    assert (found.settings["microscope"], found.settings["detector"]) == ("confocal", "emccd")
    assert found.fading.mirrored == (True, False)


def test_a_fixed_pattern_and_hot_pixels_are_no_read_noise(recovered):
    found = recovered(offset_pattern=3, hot_pixels=0.0002).settings
    expected = {"offset_pattern": 3, "read_noise": 3, "gain": 2, "offset": 100}
    assert {name: found[name] for name in expected} == approx(expected, rel=0.1)


def test_stripes_are_found_and_do_not_pass_for_fading(recovered):
    optics = {"attenuation_length": 100, "brightness_spread": 0.03}
    plain, striped = (recovered(stripes=depth, **optics).settings for depth in (0, 0.6))
    assert (plain["stripes"], striped["stripes"]) == approx((0, 0.6), abs=0.12)
    assert striped["attenuation_length"] == approx(100, rel=0.1)


def test_autofluorescence_is_no_light_of_the_nuclei(recovered):
    plain, glowing = (recovered(photons=60, autofluorescence=own).settings for own in (0, 10))
    assert glowing["photons"] == approx(plain["photons"], rel=0.1)
    assert (plain["autofluorescence"], glowing["autofluorescence"]) == approx((0, 10), abs=3)


def test_a_widefield_stack_is_recognised(recovered):
    optics = {"numerical_aperture": 0.4, "attenuation_length": 80, "photons": 600}
    found = recovered(microscope="widefield", brightness_spread=0.05, **optics).settings
    assert found["microscope"] == "widefield"
    assert {name: found[name] for name in optics} == approx(optics, rel=0.1)


def test_a_halo_along_z_comes_back(recovered):
    halo = {"halo": 0.3, "halo_sigma": 2.5, "halo_depth": 11}
    found = recovered(fraction=0.3, **halo).settings
    assert {name: found[name] for name in halo} == approx(halo, rel=0.25)
    assert "halo" not in recovered(fraction=0.3, haze=1, autofluorescence=10).settings


def test_no_offset_is_found_under_much_dark_light(recovered):
    found = recovered(gain=1, offset=0, dark=40, read_noise=5, attenuation="none").settings
    assert (found["offset"], found["read_noise"]) == approx((0, 5), rel=0.1)


def test_padding_is_not_the_background(recovered):
    found = recovered(lambda volume: np.pad(volume, ((0, 0), (0, 0), (0, 90)))).settings
    assert (found["offset"], found["read_noise"]) == approx((100, 3), rel=0.1)


def test_floats_calibrate_like_the_counts_that_they_scale(flat, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", tifffile.imread(flat / "01" / "t000.tif") / 65_535)
    labels = flat / "01_GT" / "SEG" / "man_seg000.tif"
    counts = calibrate(flat / "01" / "t000.tif", tmp_path / "counts", labels=labels)
    floats = calibrate(
        tmp_path / "a.tif", tmp_path / "floats", labels=labels, voxel_size=(0.6, 0.6)
    )
    for name in ("photons", "radius", "halo"):
        assert floats.config.value(name) == approx(counts.config.value(name), rel=0.03)
    assert any("brought to 16 bits" in text for _, text in floats.facts)
