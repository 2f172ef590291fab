"""Fine detail of still images that were drawn without the renderer comes back in their twins."""

import numpy as np
import pytest
import tifffile
from pytest import approx
from scipy import ndimage, stats

from embryosim.experiments import Benchmark, calibrate
from embryosim.experiments.calibration.traits import Nuclei

SIDE, RADIUS, STEP = 384, 10, 96
DISTANCES = np.hypot(*np.indices((SIDE, SIDE)) % STEP - STEP // 2)
FAR = DISTANCES > 2.5 * RADIUS


@pytest.fixture
def calibrated(tmp_path):
    def run(*images):
        labels = ndimage.label(DISTANCES < RADIUS)[0].astype(np.uint16)
        for name, arrays in {"images": images, "labels": [labels] * len(images)}.items():
            (tmp_path / name).mkdir()
            for letter, array in zip("abc", arrays, strict=False):
                tifffile.imwrite(tmp_path / name / f"{letter}.tif", array.astype(np.uint16))
        return calibrate(tmp_path / "images", tmp_path / "out", labels=tmp_path / "labels")

    return run


def filmed(light, seed=0, gain=2, read_noise=2):
    rng = np.random.default_rng(seed)
    photons = rng.poisson(ndimage.gaussian_filter(light, 0.8) / gain)
    return 100 + gain * photons + rng.normal(0, read_noise, light.shape)


def spread_at(image, sigma):
    return ndimage.gaussian_filter(image.astype(float), sigma)[FAR].std()


@pytest.mark.parametrize("sign", [1, -1], ids=["granules", "vacuoles"])
def test_spots_come_back_as_large_as_strong_and_as_bright_or_dark_but_elsewhere(calibrated, sign):
    seeds = np.random.default_rng(1).random((SIDE, SIDE)) < 0.012
    spots = ndimage.gaussian_filter(1.0 * seeds, 1.6) * 2 * np.pi * 1.6**2
    real = filmed(300 + sign * 110 * spots.clip(max=2) + 900 * (DISTANCES < RADIUS))
    twin = calibrated(real).comparisons[0].twin.image[0]
    for sigma in (0, 1, 3):
        assert spread_at(twin, sigma) == approx(spread_at(real, sigma), rel=0.2)
    ours, theirs = (ndimage.gaussian_filter(1.0 * image, 1)[FAR] for image in (twin, real))
    assert stats.skew(ours) == approx(stats.skew(theirs), rel=0.5)
    assert abs(np.corrcoef(ours, theirs)[0, 1]) < 0.2


def test_an_even_background_gets_no_spots_and_each_image_its_own_noise(calibrated):
    light = 50.0 + 400 * (DISTANCES < RADIUS)
    reals = filmed(light), filmed(light, 1), filmed(light, 2, gain=0.5, read_noise=12)
    for real, pair in zip(reals, calibrated(*reals).comparisons, strict=True):
        assert spread_at(pair.twin.image[0], 0) == approx(spread_at(real, 0), rel=0.15)
        assert spread_at(pair.twin.image[0], 2) == approx(spread_at(real, 2), rel=0.25)


def test_a_nucleus_is_darker_than_its_surroundings_where_the_real_ones_are(calibrated):
    real = filmed(np.select([DISTANCES < 5, DISTANCES < RADIUS], [5.0, 150], 50))
    found = calibrated(real)
    twin = found.comparisons[0].twin.image[0]
    assert twin[DISTANCES < 3].mean() == approx(real[DISTANCES < 3].mean(), abs=12)
    frame = Benchmark(found.config.updated(dark=0, autofluorescence=0)).renderer.frame(0, 0)
    raw = frame.render(raw=True).raw
    assert frame.light().min() == 0 and raw.max() < 10 * found.config.specimen.photons


def test_neighbours_borrow_from_several_nuclei_of_their_own_image():
    frames, rows = np.repeat([0, 1], 100), np.arange(200)
    places = np.c_[0 * rows, 0 * rows, rows % 100]
    among = np.array([0, 50, 99, 100, 199])
    lenders = Nuclei(frames, rows, rows, places, *[None] * 5).nearest(among)
    assert lenders[among].tolist() == [0, 1, 2, 3, 4]
    assert set(lenders[1:20]) == {0, 1, 2} and set(lenders[101:120]) == {3, 4}
