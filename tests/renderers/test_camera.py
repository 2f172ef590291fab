import numpy as np
import pytest
import tifffile
from scipy import stats

from embryosim.agents.support.kernels import kernel
from embryosim.agents.support.region import Region
from embryosim.renderers.camera.camera import Camera
from embryosim.renderers.camera.poisson import poisson_quantiles
from embryosim.renderers.lanes import load_within, store_within
from embryosim.renderers.randomness import key, normal_quantile
from embryosim.renderers.settings import CameraSettings

SHAPE = (16, 128, 250)
BARE = {"gain": 1, "offset": 0, "read_noise": 0, "dark": 0}
MEANS = [0.1, 0.9, 4, 6.99, 7.01, 12, 60, 700, 5000]


def expose(mean, stream=0, **settings):
    camera = Camera(CameraSettings(**BARE | settings), SHAPE, seed=0)
    light = np.full(SHAPE, mean, np.float32)
    return camera.expose(light, Region.of(SHAPE), key(0, "test", stream)).astype(float)


def chi_square(counts, cdf):
    """The p-value of integer counts under a distribution function, in well-filled bins."""
    edges = np.arange(counts.min(), counts.max())
    below = cdf(edges)
    edges = edges[np.minimum(below, 1 - below) * counts.size > 20]
    observed = np.bincount(np.searchsorted(edges, counts.ravel()), minlength=len(edges) + 1)
    return stats.chisquare(observed, np.diff([0, *cdf(edges), 1]) * counts.size).pvalue


@kernel
def fill_quantiles(means, u, counts, n):
    poisson_quantiles(means, u, counts, n)


@kernel
def to_normal(u):
    store_within(u, 0, normal_quantile(load_within(u, 0)))


def test_poisson_draws_are_scipys_quantiles():
    rng, n = np.random.default_rng(0), 64 * 1500
    means = np.exp(rng.uniform(-4, 11, n)).astype(np.float32)
    u = ((rng.integers(2**23, size=n) + 0.5) / 2**23).astype(np.float32)
    counts = np.empty(n, np.float32)
    fill_quantiles(means, u, counts, n)
    assert (counts != stats.poisson.ppf(u.astype(float), means.astype(float))).sum() <= 1


def test_the_expansion_is_right_on_both_sides_of_every_step_into_the_tails():
    """A draw can only go wrong beside a step of the distribution function."""
    means = np.geomspace(7.001, 3e4, 160, dtype=np.float32)[:, None].astype(float)
    steps = np.floor(means + np.linspace(-6, 7, 100) * np.sqrt(means)).clip(0)
    below = np.floor(stats.poisson.cdf(steps, means) * 2**23 - 0.5)
    u = ((below + np.array([-1, 2])[:, None, None]).clip(0, 2**23 - 1) + 0.5) / 2**23
    means, u = (np.float32(a).ravel() for a in np.broadcast_arrays(means, u))
    counts = np.empty_like(u)
    fill_quantiles(means, u, counts, len(u))
    np.testing.assert_array_equal(counts, stats.poisson.ppf(u.astype(float), means.astype(float)))


def test_a_poisson_draw_does_not_depend_on_the_means_beside_it():
    rng, n = np.random.default_rng(0), 64 * 4000
    means, u = rng.uniform(0, 2.4, n).astype(np.float32), rng.random(n, np.float32)
    among_dim, among_bright = np.empty((2, n), np.float32)
    fill_quantiles(means, u, among_dim, n)
    means[::64] = 500
    fill_quantiles(means, u, among_bright, n)
    assert among_dim.max() > 8
    np.testing.assert_array_equal(among_dim[means < 500], among_bright[means < 500])


def test_normal_quantiles_reach_the_last_representable_tail():
    tails = np.float32([2.0**-24, 1e-5, 0.001, 0.002, 0.1, 0.4999])
    u = np.concatenate([tails, 1 - tails])
    expected = stats.norm.ppf(u.astype(float))
    to_normal(u)
    assert u == pytest.approx(expected, abs=3e-6)


@pytest.mark.parametrize("mean", MEANS)
def test_shot_noise_is_poisson(mean):
    assert chi_square(expose(mean), stats.poisson(mean).cdf) > 0.001


@pytest.mark.parametrize("mean", MEANS)
def test_counts_follow_equation_8_with_gain_and_offset(mean):
    photons = np.arange(int(mean + 12 * mean**0.5 + 12))

    def cdf(counts):
        below = stats.norm.cdf(counts[:, None] + 0.5, 1.7 * photons + 50, 2.5)
        return below @ stats.poisson.pmf(photons, mean)

    counts = expose(mean * 0.75, dark=mean * 0.25, gain=1.7, offset=50, read_noise=2.5)
    assert chi_square(counts, cdf) > 0.001


def test_noise_is_uncorrelated_between_voxels_frames_views_and_seeds(renderer, nuclei_at):
    table = nuclei_at([[0, 0, 0], [1, 0, 0]], t=[0, 1], track_id=1)

    def noise(t, view, seed=0):
        made = renderer(table, seed, photons=0, dark=20, shape=SHAPE, views=(0, 180))
        return stats.zscore(made.frame(t, view).render().image.astype(float), axis=None)

    first = noise(0, 0)
    others = [np.roll(first, step, axis) for axis in range(3) for step in (1, 2, 8)]
    others += [noise(1, 0), noise(0, 1), noise(0, 1)[::-1, :, ::-1], noise(0, 0, seed=1)]
    for other in others:
        assert abs((first * other).mean()) < 4.5 / np.sqrt(first.size)


def test_counts_saturate_and_never_wrap():
    assert (expose(1e5, gain=100) == 65_535).all()
    assert (expose(5000, bit_depth=12) == 4095).all()
    assert expose(0, read_noise=5).max() < 40


def test_without_noise_counts_are_the_expectation():
    assert (expose(10.3, gain=2, offset=7, dark=1, read_noise=9, noise=False) == 30).all()


@pytest.mark.parametrize(("detector", "excess"), [("emccd", 1.0), ("pmt", 0.3)])
@pytest.mark.parametrize("mean", [1.5, 400])
def test_amplification_is_gamma(detector, excess, mean):
    photons, gain = np.arange(1, 700), 50 / mean**0.5

    def cdf(counts):
        below = stats.gamma.cdf(counts[:, None] + 0.5, photons / excess, scale=excess * gain)
        return below @ stats.poisson.pmf(photons, mean) + np.exp(-mean)

    counts = expose(mean, detector=detector, gain=gain)
    assert chi_square(counts, cdf) > 0.001
    assert counts.var() / expose(mean, gain=gain).var() == pytest.approx(1 + excess, rel=0.02)


@pytest.mark.parametrize(
    ("setting", "spread"), [({"gain_pattern": 0.02}, 20), ({"offset_pattern": 6}, 6)]
)
def test_fixed_pattern_is_the_same_in_every_slice_and_frame(setting, spread):
    assert expose(1000, noise=False).std() == 0
    counts = expose(1000, noise=False, **setting)
    assert counts.std() == pytest.approx(spread, rel=0.03)
    assert (counts == expose(1000, stream=1, noise=False, **setting)[5]).all()


def test_hot_pixels():
    counts = expose(0, noise=False, hot_pixels=0.01, hot_pixel_photons=250)
    assert set(np.unique(counts)) == {0, 250}
    assert (counts > 0).mean() == pytest.approx(0.01, rel=0.2)


def test_dark_image_is_added_before_the_shot_noise(tmp_path):
    dark = np.tile(np.float32([0, 30]), (SHAPE[1], SHAPE[2] // 2))
    tifffile.imwrite(tmp_path / "dark.tif", dark)
    counts = expose(0, dark_image=tmp_path / "dark.tif")
    assert not counts[..., ::2].any()
    assert chi_square(counts[..., 1::2], stats.poisson(30).cdf) > 0.001
    tifffile.imwrite(tmp_path / "small.tif", dark[:5])
    with pytest.raises(ValueError, match=r"shape \(5, 250\)"):
        expose(0, dark_image=tmp_path / "small.tif")


def test_blank_pixels_read_zero_and_leave_the_others_as_they_were():
    y, x = np.indices(SHAPE[1:])
    blank, grain = np.hypot(y - 60, (x - 140) / 2) > 45, np.full((3, 3), 0.1, np.float32)
    region, light = Region.of((2, 100, 200), (3, 5, 30)), np.full((2, 100, 200), 30, np.float32)
    whole, cut = (
        Camera(CameraSettings(), SHAPE, 0, grain=grain, blank=b).expose(light, region, np.uint64(1))
        for b in (None, blank)
    )
    np.testing.assert_array_equal(cut, whole * ~blank[5:105, 30:230])
