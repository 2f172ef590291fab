"""The default method, with no settings, on each difficulty that it claims to cope with."""

import numba
import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops_table

from embryosim.agents.support.images.listing import image_files
from embryosim.agents.support.images.reading import read_image
from embryosim.segmentation import SetCoverModel, score, segment, segment_and_measure


def f1(truth, image, **options):
    return score(truth, segment(image, **options))["f1"]


@pytest.mark.parametrize("radius", [3.5, 12, 56])
def test_it_finds_the_size_itself(scene, radius):
    image, truth = scene((int(radius * 11),) * 2, radius=radius, count=8)
    scores = score(truth, segment(image))
    assert scores["f1"] == 1 and scores["seg"] > (0.75 if radius < 4 else 0.85)


@pytest.mark.parametrize("spacing", [(3.0, 1.0, 1.0), None])
def test_anisotropic_volumes_work_even_without_their_voxel_size(scene, spacing):
    image, truth = scene((22, 70, 70), spacing=(3, 1, 1))
    assert f1(truth, image, spacing=spacing) == 1


def test_a_stack_thinner_than_its_nuclei(scene):
    image, truth = scene((100, 100))
    assert f1(np.stack([truth] * 3), np.stack([image] * 3)) == 1


def test_an_uneven_background(scene):
    image, truth = scene((150, 150), count=25)
    assert f1(truth, image + np.linspace(0, 18, 150) ** 2) == 1


def test_dim_nuclei_beside_bright_ones_get_their_own_outline(scene):
    image, truth = scene((130, 130), count=20, dim=0.12, noise=1)
    scores = score(truth, segment(image))
    assert scores["f1"] == 1 and scores["seg"] > 0.85


def test_noise_as_strong_as_the_nuclei(scene):
    image, truth = scene((200, 200), radius=14, noise=100)
    assert f1(truth, image) == 1


def test_one_small_nucleus_in_a_large_noisy_field():
    truth = np.hypot(*(np.indices((1500, 1500)) - 700)) < 5
    assert f1(truth, np.random.default_rng(0).poisson(10 + 30 * truth)) == 1


def test_touching_nuclei(scene):
    image, truth = scene((120, 120), count=30, gap=1.8)
    assert f1(truth, image) > 0.95


def test_nuclei_cut_in_half_by_the_border():
    y, x = np.indices((80, 80))
    places = [(0, 20), (40, 40), (79, 55), (35, 0), (15, 60)]
    truth = sum((np.hypot(y - a, x - b) < 10) * n for n, (a, b) in enumerate(places, 1))
    labels, table = segment_and_measure(ndimage.gaussian_filter(100.0 * (truth > 0), 1))
    assert score(truth, labels)["f1"] == 1
    assert table["on_border"].sum() == 3


def test_nuclei_three_pixels_wide(scene):
    image, truth = scene((60, 60), radius=1.6, count=30, gap=4, noise=2)
    assert segment(image).max() == truth.max() == 30


def test_hot_pixels_change_nothing(scene):
    image, truth = scene((130, 130), count=20)
    image[np.random.default_rng(0).random(image.shape) < 3e-3] = 65535
    assert f1(truth, image) == 1


@pytest.mark.parametrize("shape", [(100, 100), (24, 60, 60)])
def test_a_border_of_zeros_changes_nothing(scene, shape):
    image, truth = scene(shape, radius=6)
    assert f1(np.pad(truth, 9), np.pad(image + 30_000, 9)) == 1


@pytest.mark.parametrize("shape", [(100, 100), (24, 60, 60)])
def test_dark_nuclei_on_a_bright_ground(scene, shape):
    image, truth = scene(shape, radius=6)
    labels, table = segment_and_measure(200 - image)
    assert score(truth, labels)["f1"] == 1
    assert table["mean_intensity"].between(70, 110).all()


def test_a_ground_of_few_grey_levels_holds_no_nuclei(scene):
    image, truth = scene((300, 300), radius=20, count=3, noise=1.2)
    assert f1(truth, np.rint(image / 5 + np.linspace(0, 2, 300))) == 1


def test_a_label_image_is_not_taken_for_padding(scene):
    truth = scene((100, 100))[1]
    assert f1(truth, (truth > 0) * (100 + truth)) == 1


@pytest.mark.parametrize("depth", [2, 5])
def test_a_thin_stack_of_one_wide_nucleus(depth):
    truth = np.stack([np.hypot(*np.indices((100, 100)) - 50) < 36] * depth)
    image = np.random.default_rng(0).poisson(20 + 100 * ndimage.gaussian_filter(1.0 * truth, 1))
    assert f1(truth, image, spacing=(0.5, 0.2, 0.2)) == 1


@pytest.fixture(scope="module")
def apart(scene):
    labels = scene((26, 90, 90), spacing=(2, 1, 1), radius=6, count=12, gap=4)[1]
    return np.pad(labels, ((10, 10), (0, 0), (0, 0)))


def blurred_along_z(truth, sigma):
    light = ndimage.gaussian_filter(400.0 * (truth > 0), (sigma / 2, 0.7, 0.7))
    return np.random.default_rng(0).poisson(20 + light)


@pytest.mark.parametrize("stated", [1.7, 2, 2.5])
def test_a_long_psf_does_not_draw_nuclei_out_even_if_the_z_step_is_misstated(apart, stated):
    assert f1(apart, blurred_along_z(apart, 9), spacing=(stated, 1, 1)) > 0.9


def test_nuclei_that_are_tall_but_sharp_stay_tall(apart):
    tall = apart[8:-8].repeat(2, axis=0)
    scores = score(tall, segment(blurred_along_z(tall, 1.5), spacing=(2, 1, 1)))
    assert scores["f1"] == 1 and scores["seg"] > 0.75


def blanks():
    rng = np.random.default_rng(0)
    hot = rng.poisson(20, (200, 200))
    hot[rng.integers(200, size=9), rng.integers(200, size=9)] = 4000
    shading = 200 - (np.linspace(-6, 6, 256) ** 2 + np.linspace(-6, 6, 256)[:, None] ** 2)
    return {
        "zeros": np.zeros((64, 64), np.uint8),
        "constant": np.full((8, 32, 32), 1234.567),
        "normal": rng.normal(100, 10, (512, 512)),
        "photons": rng.poisson(0.05, (256, 256)),
        "volume": rng.poisson(5, (30, 64, 64)),
        "blurred noise": ndimage.gaussian_filter(rng.normal(100, 10, (256, 256)), 1),
        "hot pixels": hot,
        "shading": rng.poisson(shading),
        "one pixel": np.ones((1, 1)),
        "one row": rng.random((1, 50)),
    }


@pytest.mark.parametrize("name", blanks())
@pytest.mark.parametrize("method", ["cover", "mbsc", "otsu"])
def test_a_blank_image_gives_no_nuclei(name, method):
    image = blanks()[name]
    labels, table = segment_and_measure(image, method=method)
    assert labels.shape == image.shape and not labels.any() and table.empty


@pytest.mark.parametrize(("gain", "offset", "side"), [(1e-4, 0, 1), (300, -9000, 1), (1, 0, 1e-3)])
def test_units_do_not_matter(scene, gain, offset, side):
    image = scene((100, 100))[0]
    assert score(segment(image), segment(image * gain + offset, spacing=side))["seg"] > 0.97


def test_threads_do_not_matter(scene, monkeypatch):
    image, results = scene((200, 200), radius=5, count=120)[0], []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(segment(image))
    assert np.array_equal(*results)


def test_a_given_range_of_radii_picks_or_joins_two_populations(scene):
    (small, few), (large, many) = (scene((160, 160), radius=r, count=5) for r in (4, 22))
    image, none = np.hstack([small, large]), np.zeros_like(few)
    assert f1(np.hstack([none, many]), image, min_radius=15, max_radius=30) == 1
    assert f1(np.hstack([few, many * 10]), image, min_radius=3, max_radius=30) == 1


def test_a_lower_outline_level_gives_larger_nuclei(scene):
    image = scene((100, 100))[0]
    wide, tight = (np.count_nonzero(segment(image, outline_level=at)) for at in (0.2, 0.7))
    assert wide > 1.2 * tight


def test_measurements_are_scikit_images(scene):
    image, _ = scene((22, 70, 70), spacing=(3, 1, 1))
    labels, table = segment_and_measure(image, spacing=(3, 1, 1))
    names = ["label", "centroid", "area", "intensity_mean", "axis_major_length"]
    *exact, major = regionprops_table(labels, image, names, spacing=(3, 1, 1)).values()
    columns = ["label", "z", "y", "x", "volume", "mean_intensity"]
    assert np.allclose(table[columns].T, exact)
    assert np.allclose(table["major_radius"], major / 2, rtol=0.04)
    assert table["confidence"].between(0.35, 1).all()


def test_reweighting_reaches_the_same_energy_from_fewer_draws(scene):
    image, runs = scene((200, 200), count=60, gap=2)[0], []
    for reweight in (True, False):
        model = SetCoverModel(image, reweight=reweight, random_seed=0)
        model.run_model()
        runs.append(model)
    assert runs[0].energy < 0.97 * runs[1].energy
    assert runs[0].family.drawn < 0.7 * runs[1].family.drawn


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("dsb-u2os", 0.95),
        ("dsb-mixed", 0.9),
        ("dsb-dense", 0.84),
        ("coelho", 0.9),
        ("mouse-3d", 0.9),
        ("fly-2d", 0.8),
    ],
)
def test_real_images(shared, name, least):
    folder, scores = shared / "data/nuclei" / name, []
    for path in image_files(folder / "images")[1:3]:
        image, truth = read_image(path), read_image(folder / "labels" / path.name)
        scores.append(f1(truth.frames[0], image.frames[0], spacing=image.spacing))
    assert np.mean(scores) > least
