"""What surrounds nuclei: cytoplasm, granules, yolk, haze and polar bodies."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial import Delaunay

from embryosim.renderers.scene.packing import even_directions

EVEN = {"cytoplasm": 0.5, "yolk_glow": 0.5, "granules": 0, "psf_sigma": (0, 0, 0)}
COARSE = {"voxel_size": (1, 1, 1), "shape": (111, 111, 111)}
TURBID = {"attenuation": "tissue", "attenuation_length": 100, "haze": 0, **COARSE}


@pytest.fixture(scope="module")
def shell(nuclei_at):
    """One layer of unlit nuclei, 40 µm from the middle."""
    return nuclei_at(even_directions(300, planar=False) * 40, radius=3.5, brightness=0)


@pytest.fixture(scope="module")
def ring(nuclei_at):
    return nuclei_at(even_directions(40, planar=True) * 40, radius=3.5, brightness=0)


def distances(shape):
    return np.linalg.norm(
        np.moveaxis(np.indices(shape), 0, -1) - np.subtract(shape, 1) / 2, axis=-1
    )


@pytest.mark.parametrize("kind", ["shell", "ring"])
def test_cytoplasm_and_yolk_glow_up_to_a_sharp_outline(renderer, request, kind):
    table = request.getfixturevalue(kind)
    field = COARSE | {"shape": (111 if kind == "shell" else 1, 111, 111)}
    assert not renderer(table, **field).frame(0, 0).light().any()
    light = renderer(table, **EVEN | field | {"yolk_glow": 0.2}).frame(0, 0).light()
    distance = distances(light.shape)
    np.testing.assert_allclose(light[distance < 22], 40, rtol=1e-3)
    assert light[abs(distance - 40) < 1].mean() == pytest.approx(100, rel=0.03)
    assert light[abs(distance - 43) < 1].min() > 60 and not light[distance > 49].any()


def test_an_egg_keeps_its_outline_while_nuclei_are_few(renderer, shell):
    table = pd.concat([shell.iloc[:2], shell.assign(t=1)])
    made = renderer(table, **EVEN | COARSE)
    np.testing.assert_allclose(made.frame(0, 0).light(), made.frame(1, 0).light(), atol=10)


def test_the_outline_is_the_hull(renderer, nuclei_at):
    points = np.random.default_rng(0).normal(size=(400, 3)) * [5, 12, 8]
    made = renderer(nuclei_at(points, radius=0.5, brightness=0), **EVEN | COARSE)
    voxels = np.indices(made.shape)[:, ::3, ::3, ::3].reshape(3, -1).T
    inside = Delaunay(made.views[0].to_voxels(points)).find_simplex(voxels) >= 0
    lit = made.frame(0, 0).light()[tuple(voxels.T)] > 50
    assert lit[inside].mean() > 0.995 and lit.sum() < 1.4 * inside.sum()


@pytest.mark.parametrize("size", [1, 2])
def test_granules_are_dark_keep_the_mean_and_have_their_size(renderer, nuclei_at, size):
    corners = nuclei_at([[0, y, x] for y in (0, 150, 300) for x in (0, 150, 300)], radius=3.5)
    settings = EVEN | {"granules": 1, "granule_size": size, "shape": (400, 400)}
    light = renderer(corners.assign(brightness=0), **settings).frame(0, 0).light()
    assert light.mean() == pytest.approx(100, rel=0.08)
    dark, _ = ndimage.label(light < 40)
    assert 0.05 < (dark > 0).mean() < 0.3
    diameters = np.sqrt(np.bincount(dark.ravel())[1:] / np.pi)
    assert np.median(diameters) == pytest.approx(3.5 * size, rel=0.3)


def test_granules_are_the_same_from_every_side_and_move_slowly(renderer, shell):
    table = pd.concat([shell.assign(t=t) for t in (0, 1, 60)])
    settings = EVEN | {"granules": 1, "granule_size": 2, "views": (0, 90)}
    made = renderer(table, **settings | COARSE | {"shape": (41, 41, 41)})
    first, turned, following, later = (
        made.frame(*frame).light() for frame in ((0, 0), (0, 1), (1, 0), (60, 0))
    )
    others = np.rot90(turned, axes=(2, 0)), following, later
    same, soon, late = (np.corrcoef(first.ravel(), other.ravel())[0, 1] for other in others)
    assert same > 0.9 and soon > 0.98 and late < 0.4


def test_granules_and_the_outline_are_blurred_by_a_measured_psf(renderer, shell, tmp_path):
    psf = np.zeros((17, 5, 5), np.float32)
    psf[:, 2, 2] = 9 - abs(np.arange(-8, 9))
    tifffile.imwrite(tmp_path / "psf.tif", psf)
    for granules, box in ((1, np.s_[35:75, 35:75, 35:75]), (0, np.s_[:, 45:65, 45:65])):
        settings = EVEN | COARSE | {"granules": granules}
        sharp, blurred = (
            renderer(shell, psf=name, **settings).frame(0, 0).light()
            for name in ("gaussian", tmp_path / "psf.tif")
        )
        expected = ndimage.convolve1d(sharp, psf[:, 2, 2] / psf.sum(), axis=0)
        assert (blurred - expected)[box].std() < 0.25 * (sharp - expected)[box].std()


@pytest.mark.parametrize("yolk", [0.5, 2])
def test_yolk_hides_the_far_side(renderer, shell, yolk):
    clear, turbid = (renderer(shell, yolk=y, **TURBID).table(range(1)) for y in (0, yolk))
    far, near = shell["z"] > 37, shell["z"] < -37
    gained = turbid["depth"] - clear["depth"]
    assert gained[far].mean() == pytest.approx(yolk * 64, rel=0.12)
    assert gained[near].mean() < 1.5 * yolk
    assert (turbid["transmission"] / clear["transmission"])[far].max() < np.exp(-yolk * 0.55)


def test_a_derived_length_leaves_the_deepest_nuclei_their_light(renderer, slab, shell):
    def deepest(table, **settings):
        made = renderer(table, attenuation="tissue", shortest_attenuation=1, **settings)
        return made.table(range(1))["transmission"].quantile(0.02)

    assert deepest(slab, deepest_transmission=0.5) == pytest.approx(0.5, abs=0.03)
    assert deepest(shell, deepest_transmission=0.5, yolk=3) == pytest.approx(0.25, abs=0.03)


def test_haze_grows_with_depth(renderer, shell):
    settings = TURBID | {"yolk": 1, "microscope": "confocal"}
    assert not renderer(shell, **settings).frame(0, 0).light().any()
    haze = renderer(shell, deep_haze=0.5, **settings).frame(0, 0).light()[35:76, 55, 55]
    depth = np.arange(35, 76) - 55 + 47
    np.testing.assert_allclose(haze, 100 * -np.expm1(-2 * depth / 100), rtol=0.06)


def test_polar_bodies_are_small_bright_and_unlabelled_at_the_outline(renderer, shell):
    without, held = (
        renderer(shell, polar_bodies=count, **COARSE).frame(0, 0).render(raw=True, labels=True)
        for count in (0, 2)
    )
    np.testing.assert_array_equal(held.labels, without.labels)
    assert not without.raw.any() and held.raw.max() > 250
    assert (abs(distances(held.raw.shape)[held.raw > 0] - 46) < 3.5).all()
    assert (held.raw > 100).sum() < 0.5 * (held.labels == 1).sum()
