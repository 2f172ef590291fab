"""Volumes whose PSF is longer than a nucleus."""

import numpy as np
import pytest
from scipy import ndimage

from embryosim.agents.support.images.reading import read_image
from embryosim.segmentation import SetCoverModel, score, segment

SPACING = (2.0, 1.0, 1.0)


@pytest.fixture(scope="module")
def truth(scene):
    labels = scene((26, 110, 110), spacing=SPACING, radius=6, count=18, gap=4)[1]
    return np.pad(labels, ((14, 14), (0, 0), (0, 0)))


def filmed(truth, sigma, *, focus=0):
    """Blur by `sigma` µm along z. With a `focus`, light from farther along z is less sharp."""
    light, body = np.zeros(truth.shape), 400.0 * (truth > 0)
    planes = np.arange(-13, 14)
    weights = np.exp(-0.5 * ((planes * SPACING[0] + focus) / sigma) ** 2)
    for plane, weight in zip(planes, weights / weights.sum(), strict=True):
        across = np.hypot(0.7, 0.25 * plane * bool(focus))
        light += weight * np.roll(ndimage.gaussian_filter(body, (0, across, across)), plane, 0)
    return np.random.default_rng(0).poisson(20 + light)


def restoration(image):
    return SetCoverModel(image, spacing=SPACING).survey.restoration


def test_a_long_psf_is_measured_and_undone(truth):
    image = filmed(truth, 12)
    found = restoration(image)
    assert found.sigma == pytest.approx(0.9 * 12, rel=0.2) and abs(found.focus) < 0.5
    assert score(truth, segment(image, spacing=SPACING, outline_level=0.43))["f1"] < 0.2
    scores = score(truth, segment(image, spacing=SPACING))
    assert scores["f1"] > 0.95 and scores["seg"] > 0.7


@pytest.mark.parametrize("focus", [-4, 4])
def test_nuclei_move_from_their_brightest_plane_towards_their_sharpest(truth, focus):
    image = filmed(truth, 10, focus=focus)
    assert 0.3 < restoration(image).focus / focus < 1.3
    assert score(truth, segment(image, spacing=SPACING))["f1"] > 0.9


def test_blocks_are_restored_too(truth):
    labels = segment(filmed(truth, 12), spacing=SPACING, block_voxels=truth.size // 3)
    assert score(truth, labels)["f1"] > 0.95


def test_a_short_psf_is_left_alone(truth):
    assert restoration(filmed(truth, 3)) is None


def test_nuclei_that_are_tall_but_sharp_stay_tall(truth):
    tall = truth[10:-10].repeat(2, axis=0)
    image = filmed(tall, 1.5)
    assert restoration(image) is None
    assert score(tall, segment(image, spacing=SPACING))["f1"] == 1


def test_real_confocal_nuclei_are_left_alone_even_if_a_third_taller(shared):
    image = read_image(shared / "data/nuclei/mouse-3d/images/Emb10_t401.tif")
    model = SetCoverModel(image.frames[0], spacing=np.multiply(image.spacing, (1.33, 1, 1)))
    assert model.survey.restoration is None
