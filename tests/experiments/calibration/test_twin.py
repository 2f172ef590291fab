"""The twin of a video that was drawn without the renderer, and in which nothing is constant."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from pytest import approx
from scipy import ndimage

from embryosim.agents.support.region import Region
from embryosim.experiments import Benchmark, calibrate
from embryosim.experiments.calibration.trust import Comparison, ImageWithTruth, measure_trust
from embryosim.renderers.appearance.appearance import Appearance

SHAPE, PIXEL, FRAMES = (160, 200), 0.5, 13
GRAIN = np.array([[0, 0.3, 0], [0.3, 1, 0.3], [0, 0.3, 0]]) / 1.36**0.5
POLAR_BODY = (140, 30)


def radius(t):
    return 4 - t / 12


def counts(t, x):
    return 300 * (1 + t / 12) * (1.4 - x / 125)


def gain(t):
    return 4 - t / 6


def draw(t, centres, rng):
    """The right edge is blank, the background rises along y, and one bright spot has no track."""
    y, x = np.indices(SHAPE)
    light = 900.0 * (np.hypot(y - POLAR_BODY[0], x - POLAR_BODY[1]) < 6)
    for a, b in centres:
        light += counts(t, b) * (np.hypot(y * PIXEL - a, x * PIXEL - b) < radius(t))
    light = ndimage.gaussian_filter(light, 1.2) + 40 + y / 4
    noise = gain(t) * rng.poisson(light / gain(t)) - light + rng.normal(0, 3, SHAPE)
    return ((100 + light + ndimage.correlate(noise, GRAIN)) * (x < 185)).astype(np.uint16)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("video"), np.random.default_rng(0)
    start = np.indices((4, 6)).reshape(2, -1).T * 14.0 + 10
    centres = start + rng.normal(0, 0.3, (FRAMES, *start.shape)).cumsum(axis=0)
    (folder / "01").mkdir()
    for t in range(0, FRAMES, 3):
        units = {"resolution": (1 / PIXEL,) * 2, "metadata": {"unit": "um"}}
        tifffile.imwrite(folder / f"01/t{t:03}.tif", draw(t, centres[t], rng), imagej=True, **units)
    frames = [pd.DataFrame(at, columns=["y", "x"]).assign(t=t) for t, at in enumerate(centres)]
    pd.concat(frames).rename_axis("track_id").to_csv(folder / "tracks.csv")
    return folder


@pytest.fixture(scope="module")
def twin(video):
    return calibrate(video / "01", video / "twin", tracks=video / "tracks.csv")


@pytest.mark.parametrize(("t", "rate"), [(1, 1), (11, 1), (22, 2)])
def test_sizes_brightness_and_noise_follow_time_and_place(twin, t, rate):
    config = twin.config.updated(seed=t, frame_rate=rate)
    benchmark, time = Benchmark(config), t / rate
    assert (benchmark.renderer.shape, benchmark.voxel_size[1]) == ((1, *SHAPE), PIXEL)
    assert benchmark.frames == range(12 * rate + 1)
    image, _, labels = (part[0] for part in benchmark.renderer.frame(t, 0).render(raw=1, labels=1))
    truth = benchmark.tracks().query("t == @t")
    areas = np.bincount(labels.ravel())[truth["track_id"]]
    assert np.sqrt(areas.mean() / np.pi) * PIXEL == approx(radius(time), rel=0.03)
    y, x = (truth[["y", "x"]].to_numpy() / PIXEL).round().astype(int).T
    seen = ndimage.uniform_filter(image.astype(float), 5)[y, x] - 140 - y / 4
    assert seen == approx(counts(time, truth["x"].to_numpy()), rel=0.15)

    empty = image[135:158, 5:180] - (140 + np.arange(135, 158)[:, None] / 4)
    assert empty.var() == approx(gain(time) * 77 + 9, rel=0.2)
    assert np.mean(empty[:, 1:] * empty[:, :-1]) / empty.var() == approx(0.6 / 1.36, abs=0.08)
    assert np.abs(ndimage.uniform_filter(empty, 15)).max() < 10  # no trace of the polar body
    assert not image[:, 185:].any()


def test_physical_values_are_still_settings(twin):
    def light(**settings):
        config = twin.config.updated(autofluorescence=0, dark=0, **settings)
        return Benchmark(config).renderer.frame(5, 0).light()[0]

    plain, sigma = light(), np.array(twin.config.optics.psf_sigma)
    assert sigma[1] == approx(0.6, rel=0.15)
    assert light(photons=twin.config.specimen.photons / 2) == approx(plain / 2, rel=1e-3, abs=1e-3)
    wider = ndimage.gaussian_filter(plain, 3**0.5 * sigma[1] / PIXEL)
    assert np.abs(light(psf_sigma=tuple(2 * sigma)) - wider).max() < 0.05 * plain.max()


def test_a_block_of_a_twin_is_the_same_alone(twin):
    frame = Benchmark(twin.config.updated(fraction=0.5, halo=0.2)).renderer.frame(4, 0)
    whole = frame.render(labels=True)
    for region in (Region((0, 0, 0), (1, 37, 51)), Region((0, 61, 90), (1, 160, 199))):
        part = frame.render(region, labels=True)
        assert np.array_equal(part.image, whole.image[region.slices()])
        assert np.array_equal(part.labels, whole.labels[region.slices()])


def test_a_nucleus_keeps_its_looks_along_its_track(twin):
    benchmark = Benchmark(twin.config)
    looks = benchmark.nuclei.assign(video=benchmark.renderer.specimen.nuclei["video"])
    assert (looks.groupby("track_id")[["video", "brightness"]].nunique() == 1).all(axis=None)
    assert looks["video"].nunique() > 5


def test_the_one_bright_nucleus_is_there_once(twin, tmp_path):
    appearance = Appearance.load(twin.config.specimen.appearance)
    real = appearance.real
    real.brightness[:] = (real.tracks == 7) / twin.config.specimen.brightness_spread
    appearance.save(tmp_path / "a.npz")
    config = twin.config.updated(appearance=tmp_path / "a.npz")
    for seed in range(4):
        assert (
            Benchmark(config.updated(seed=seed)).nuclei.query("t == 6").brightness > 2
        ).sum() == 1


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_appearance_opens(twin, tmp_path, version):
    added = ("spots.", "read_noises", *["real.tracks"] * (version == 1))
    with np.load(twin.config.specimen.appearance) as stored:
        arrays = {name: stored[name] for name in stored if not name.startswith(added)}
    arrays |= {"blank": arrays["blank"][0], "mottling.values": np.full((5, 1, 1, 1), 0.1, "f4")}
    np.savez(tmp_path / "a.npz", **arrays | {"format_version": version})
    old, new = (
        Benchmark(config).renderer.frame(5, 0).light().mean()
        for config in (twin.config.updated(appearance=tmp_path / "a.npz"), twin.config)
    )
    assert old == approx(new, rel=0.05)


def test_the_fused_truth_has_the_background_and_no_halo(twin):
    config = twin.config.updated(fused_truth=True, dark=0)
    plain, hazy = (Benchmark(config.updated(halo=halo)).fused_raw[5].compute() for halo in (0, 0.4))
    assert np.array_equal(plain, hazy)
    assert plain[0, 150, 5:180].mean() - plain[0, 2, 5:180].mean() == approx(37 / gain(5), rel=0.3)


def test_other_tracks_get_the_nuclei_and_a_field_of_their_own(twin, small_embryo):
    benchmark = Benchmark(twin.config.updated(tracks=small_embryo, fraction=0.2))
    image, _, labels = benchmark.renderer.frame(0, 0).render(labels=True)
    assert benchmark.renderer.shape[1:] != SHAPE and benchmark.renderer.row_labels[0].all()
    assert np.median(image[labels > 0]) == approx(150 + counts(6, 45), rel=0.25)


def test_trust_is_high_for_the_twin_and_low_for_a_poor_one(twin):
    (pair,) = (each for each in twin.comparisons if each.held_out)
    assert twin.trust.gap < 0.06 and "Trust" in dict(twin.facts)
    noisy = np.random.default_rng(0).normal(pair.twin.image, 900)
    poor = measure_trust(
        [Comparison(*pair[:2], ImageWithTruth(noisy, pair.twin.centres), *pair[3:])]
    )
    assert poor.gap > 0.15 and poor.tell_apart > 0.95
    assert measure_trust([pair._replace(twin=pair.real)]).gap == 0


def test_images_alone_give_a_twin(video, tmp_path):
    benchmark = Benchmark(calibrate(video / "01", tmp_path).config)
    assert (benchmark.frames, benchmark.renderer.shape) == (range(FRAMES), (1, *SHAPE))
    assert benchmark.nuclei.groupby("t").size().median() in (24, 25)  # with the spot or not


def test_tracks_that_miss_the_nuclei_are_refused(video, tmp_path):
    tracks = pd.read_csv(video / "tracks.csv")
    in_voxels = tracks.assign(y=tracks["y"] / PIXEL, x=tracks["x"] / PIXEL)
    for cause, wrong in {
        "--coordinates": in_voxels,
        "none of them": tracks.eval("t = t + 50"),
    }.items():
        with pytest.raises(ValueError, match=cause):
            calibrate(video / "01", tmp_path / "out", tracks=wrong)
    assert not (tmp_path / "out").exists()
    found = calibrate(video / "01", tmp_path / "out", tracks=in_voxels, coordinates="voxels")
    assert found.comparisons[0].radius == approx(4, rel=0.03)
