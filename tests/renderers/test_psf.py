import numpy as np
import psf as reference
import pytest
import tifffile
from scipy import ndimage, signal

from embryosim.agents.support.region import Region
from embryosim.renderers.optics import psf_models
from embryosim.renderers.optics.measured_psf import read_psf
from embryosim.renderers.settings import OpticsSettings

# The package weighs the depolarised terms more than Richards and Wolf; a low aperture hides that.
WATER = {"ex_wavelen": 488, "em_wavelen": 520, "num_aperture": 0.4, "refr_index": 1.33}


def within_a_percent(light, expected):
    return np.abs(light - expected).max() < 0.01 * expected.max()


def gaussian(shape, sigma):
    point = np.zeros(shape)
    point[tuple(side // 2 for side in shape)] = 1
    return ndimage.gaussian_filter(point, sigma, mode="constant", truncate=6)


def lopsided_psf(shift=(6, 3, 3)):
    """Return a PSF whose centre of mass lies `shift` / 3 voxels from its peak, in the middle."""
    psf = np.roll(gaussian((25, 15, 15), (2, 1, 1)), np.negative(shift) // 3, (0, 1, 2))
    return (psf + 0.5 * np.roll(psf, shift, (0, 1, 2))) / 1.5


@pytest.fixture
def lopsided(tmp_path):
    tifffile.imwrite(tmp_path / "psf.tif", lopsided_psf().astype(np.float32))
    return tmp_path / "psf.tif"


def test_gaussian_psf_is_scipys(renderer, ball_of_nuclei):
    frame = renderer(ball_of_nuclei, psf_sigma=(2.1, 0.4, 0.8)).frame(0, 0)
    raw = frame.render(raw=True).raw.astype(float)
    assert not within_a_percent(frame.light(), raw)
    expected = ndimage.gaussian_filter(raw, (2.1, 0.8, 1.6), mode="constant")
    assert within_a_percent(frame.light(), expected)


@pytest.mark.parametrize("sigma", [(1, 1, 2), (0.5, 3, 3), (2, 3.2, 7)])
@pytest.mark.parametrize("depth", [0, 2])
def test_membranes_are_blurred_as_by_scipy_in_any_region(renderer, nuclei_at, sigma, depth):
    table = nuclei_at([[0, 0, 0], [depth, 9, 0], [0, 3.3, 10.2]])
    field = {
        "shape": (31 if depth else 1, 71, 70),
        "psf_sigma": np.divide(sigma, (1, 2, 2)).tolist(),
    }
    frame = renderer(table, membrane_photons=1000, **field).frame(0, 0)
    raw, light = frame.render(channel="membranes", raw=True).raw, frame.light(channel="membranes")
    sigma = np.multiply(sigma, (depth > 0, 1, 1))
    assert within_a_percent(light, ndimage.gaussian_filter(raw * 1.0, sigma, mode="constant"))
    for start in range(1, 66, 3):
        region = Region.of((1, 5, 4), (len(light) // 2, start, 66 - start))
        assert (frame.light(region, channel="membranes") == light[region.slices()]).all()


@pytest.mark.parametrize("skirt", [(0, 0.8), (3, 4), (7, 7)])
@pytest.mark.parametrize("psf", ["gaussian", "diffraction"])
def test_a_halo_is_a_gaussian_skirt(renderer, nuclei_at, psf, skirt):
    table, field = nuclei_at([[0, 0, 0], [2, 9, 4]]), {"psf": psf, "shape": (30, 70, 70)}
    sharp = renderer(table, **field).frame(0, 0).light()
    made = renderer(table, halo=0.4, halo_depth=skirt[0], halo_sigma=skirt[1], **field)
    expected = ndimage.gaussian_filter(
        sharp, np.take(skirt, [0, 1, 1]) * [1, 2, 2], mode="constant"
    )
    light = made.frame(0, 0).light()
    assert within_a_percent(light, 0.6 * sharp + 0.4 * expected)
    if psf == "gaussian":  # the other's faint ends are cut, which adds a little to its core
        assert within_a_percent(light - 0.6 * sharp, 0.4 * expected)


def test_measured_psf_is_scipys(renderer, ball_of_nuclei, lopsided):
    frame = renderer(ball_of_nuclei, psf=lopsided, shape=(70, 170, 170)).frame(0, 0)
    raw = frame.render(raw=True).raw.astype(float)
    assert within_a_percent(frame.light(), signal.fftconvolve(raw, lopsided_psf(), "same"))


@pytest.mark.parametrize("name", ["preibisch-angle90", "stegmaier-angle0"])
@pytest.mark.parametrize("slices", [1, 71])
def test_real_psfs_leave_the_light_on_its_label(renderer, nuclei_at, moments, shared, name, slices):
    path = shared / "data" / "psf" / f"{name}.tif"
    frame = renderer(nuclei_at([[0, 0, 0]]), psf=path, shape=(slices, 70, 70)).frame(0, 0)
    (light, blurred), (scene, sharp) = moments(frame.light()), moments(frame.render(raw=True).raw)
    np.testing.assert_allclose(light, scene, atol=0.03)
    if slices > 1:
        np.testing.assert_allclose(blurred - sharp, moments(tifffile.imread(path))[1], rtol=0.05)


def test_second_view_is_the_papers_inverted_ramp_and_turned_psf(renderer, ball_of_nuclei, tmp_path):
    tifffile.imwrite(tmp_path / "psf.tif", psf := lopsided_psf())
    made = renderer(ball_of_nuclei, psf=tmp_path / "psf.tif", attenuation="ramp", views=(0, 180))
    raw, psf = made.frame(0, 0).render(raw=True).raw, psf / psf.sum()
    ramp = np.linspace(1, 0, len(raw))[:, None, None]
    assert within_a_percent(made.frame(0, 0).light(), signal.fftconvolve(raw * ramp, psf, "same"))
    expected = signal.fftconvolve(raw * ramp[::-1], psf[::-1, :, ::-1], "same")
    assert within_a_percent(made.frame(0, 1).light()[::-1, :, ::-1], expected)


def test_light_from_beyond_the_field_blurs_into_it(renderer, ball_of_nuclei, lopsided):
    for settings in ({"psf": lopsided}, {"psf_sigma": (2, 1, 1)}):
        whole = renderer(ball_of_nuclei, shape=(70, 140, 140), **settings).frame(0, 0).light()
        crop = renderer(ball_of_nuclei, shape=(10, 40, 40), **settings).frame(0, 0).light()
        np.testing.assert_allclose(crop, whole[30:40, 50:90, 50:90], atol=0.01)


@pytest.mark.parametrize("voxel_size", [(1.0, 0.3, 0.3), (0.25, 0.05, 0.05)])
def test_measured_psf_is_resampled_from_its_own_voxels(tmp_path, moments, voxel_size):
    metadata = {"axes": "ZYX", "spacing": 0.5, "unit": "um"}
    psf = gaussian((41, 41, 41), 4).astype(np.float32)
    tifffile.imwrite(tmp_path / "psf.tif", psf, imagej=True, resolution=(10, 10), metadata=metadata)
    resampled = read_psf(tmp_path / "psf.tif", voxel_size)
    centre, variance = moments(resampled)
    np.testing.assert_allclose(centre, np.array(resampled.shape) // 2, atol=1e-3)
    np.testing.assert_allclose(np.sqrt(variance) * voxel_size, (2, 0.4, 0.4), rtol=0.03)


def test_a_psf_without_a_unit_keeps_the_shape_of_its_voxels(tmp_path, moments):
    metadata = {"axes": "ZYX", "spacing": 3, "unit": "pixel"}
    psf = gaussian((41, 41, 41), 4).astype(np.float32)
    tifffile.imwrite(tmp_path / "psf.tif", psf, imagej=True, metadata=metadata)
    _, variance = moments(read_psf(tmp_path / "psf.tif", (1, 0.5, 0.5)))
    np.testing.assert_allclose(np.sqrt(variance), (6, 4, 4), rtol=0.03)


def test_a_bead_off_centre_on_a_camera_offset_is_a_clean_psf(tmp_path):
    bead = gaussian((21, 21, 21), 1.2)
    tifffile.imwrite(tmp_path / "psf.tif", np.roll(bead, 4, axis=1) * 1e4 + 100)
    np.testing.assert_allclose(read_psf(tmp_path / "psf.tif", (1, 1, 1))[:, 4:25], bead, atol=1e-5)


def test_focal_intensity_is_that_of_the_psf_package():
    expected = reference.PSF(
        reference.ISOTROPIC | reference.EMISSION, shape=(40, 40), dims=(12, 3), **WATER
    )
    z, r = np.arange(40) * 12 / 39, np.arange(40) * 3 / 39
    ours = psf_models.focal_intensity(z, r, wavelength=0.52, aperture=0.4, index=1.33)
    np.testing.assert_allclose(ours, expected.data, atol=0.01)


def test_focal_intensity_is_the_sum_of_plane_waves_at_a_high_aperture():
    polar, azimuth = np.meshgrid(
        (np.arange(300) + 0.5) / 300 * np.arcsin(1.2 / 1.33), np.arange(64) / 32 * np.pi
    )
    sine, cosine = np.sin(polar), np.cos(polar)
    field = (
        np.sqrt(cosine)
        * sine
        * np.array(
            [
                cosine + (1 - cosine) * np.sin(azimuth) ** 2,
                (cosine - 1) * np.sin(azimuth) * np.cos(azimuth),
                sine * np.cos(azimuth),
            ]
        )
    )

    def intensity(z, r):
        paths = (z * cosine + r * sine * np.cos(azimuth - side) for side in (0, np.pi / 2))
        waves = (field * np.exp(2j * np.pi * 1.33 / 0.52 * path) for path in paths)
        return sum((np.abs(wave.sum(axis=(1, 2))) ** 2).sum() for wave in waves)

    z, r = np.array([0, 0.3, 0.8]), np.array([0, 0.12, 0.25, 0.5])
    expected = np.array([[intensity(a, b) for b in r] for a in z]) / intensity(0, 0)
    ours = psf_models.focal_intensity(z, r, wavelength=0.52, aperture=1.2, index=1.33)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_confocal_psf_is_that_of_the_psf_package():
    voxel = (0.4, 0.1, 0.1)
    ours = psf_models.diffraction_psf(OpticsSettings(microscope="confocal"), 0.4, voxel, np.nan)
    z, y, x = np.array(ours.shape) // 2
    kind, pinhole = reference.ISOTROPIC | reference.CONFOCAL, 0.61 * 0.52 / 0.4
    expected = reference.PSF(
        kind,
        shape=(101, 101),
        dims=(20, 5),
        pinhole_radius=pinhole,
        pinhole_shape="round",
        underfilling=0.01,
        **WATER,
    ).data[::2, ::2]
    np.testing.assert_allclose(
        ours[z:, y, x:][:16, :12] / ours.max(), expected[:16, :12], atol=0.02
    )


@pytest.mark.parametrize("aperture", [0.2, 0.7, 1.1, 1.3])
@pytest.mark.parametrize("pinhole", [None, 0.3, 1, 4])
def test_gaussian_sigma_is_that_of_the_psf_package(aperture, pinhole):
    expected = reference.PSF(
        reference.GAUSSIAN | (reference.CONFOCAL if pinhole else reference.EMISSION),
        shape=(32, 32),
        dims=(4, 4),
        pinhole_radius=(pinhole or 1) * 0.61 * 0.52 / aperture,
        **WATER | {"num_aperture": aperture},
    ).sigma.um
    optics = OpticsSettings(microscope="confocal" if pinhole else "widefield", pinhole=pinhole or 1)
    np.testing.assert_allclose(psf_models.gaussian_sigma(optics, aperture)[:2], expected, rtol=1e-4)


def test_gaussian_sigma_is_paraxial_at_a_small_aperture():
    axial, lateral, _ = psf_models.gaussian_sigma(OpticsSettings(), 0.01) * 2 * np.pi / 0.52
    assert (axial, lateral) == pytest.approx((24**0.5 * 1.33e4, 2**0.5 * 100), rel=1e-3)


def test_sheets_and_pinholes_section_and_widefield_does_not():
    def outermost_share(microscope):
        optics = OpticsSettings(microscope=microscope)
        slices = psf_models.diffraction_psf(optics, 0.8, (0.3, 0.2, 0.2), 0.6).sum(axis=(1, 2))
        return slices[len(slices) // 2 + 7] / slices.max()

    assert outermost_share("widefield") > 0.9
    assert outermost_share("confocal") < 0.1
    assert outermost_share("light-sheet") == pytest.approx(
        np.exp(-0.5 * (2.1 / 0.6) ** 2), abs=0.002
    )
