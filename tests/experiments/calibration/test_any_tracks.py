"""The settings with which one experiment's nuclei and microscope suit any tracks."""

import numpy as np
import pytest
from pytest import approx
from scipy import ndimage
from scipy.spatial.distance import cdist

from embryosim.experiments import Benchmark, Config
from embryosim.models import EmbryoModel, read_tracks
from embryosim.renderers import Renderer
from embryosim.renderers.settings import PLAIN


def distance_to_three(points):
    return np.median(np.sort(cdist(points, points))[:, 1:4].mean(axis=1))


@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize("wanted", [2, 100])
def test_tracks_are_resized_and_flattened(small_embryo, wanted, flatten):
    tracks = EmbryoModel(small_embryo, neighbour_distance=wanted, flatten=flatten).tracks
    assert distance_to_three(tracks.positions[tracks.t == 0]) == approx(wanted, rel=0.05)
    assert (np.ptp(tracks.positions[:, 0]) == 0) == flatten
    assert "multiplied" in tracks.notes[-1]


def test_flattened_nuclei_lie_side_by_side_and_move_as_before(small_embryo):
    tracks = EmbryoModel(small_embryo, neighbour_distance=12, flatten=True, radius=5).tracks
    first = tracks.positions[tracks.t == 0]
    assert np.sort(cdist(first, first))[:, 1].min() > 8 and not first[:, 0].any()
    steps = np.diff(tracks.positions[tracks.links], axis=1)
    assert np.median(np.linalg.norm(steps, axis=-1)) < 5  # a radius, as the crowd settles


def test_tracks_that_nearly_fit_keep_their_coordinates(small_embryo):
    source = read_tracks(small_embryo)
    wanted = 1.1 * distance_to_three(source.positions[source.t == 0])
    assert EmbryoModel(source, neighbour_distance=wanted).tracks is source


def test_crop_keeps_the_budget_and_finds_the_nuclei(nuclei_at):
    rng = np.random.default_rng(0)
    table = nuclei_at(np.vstack([rng.uniform(0, 100, (30, 3)), [[2000, 2000, 2000]]]))
    whole, cut = (
        Renderer(table, Config(voxel_size=(1, 1, 1), crop=crop), most_voxels=200**3)
        for crop in (False, True)
    )
    assert min(whole.shape) > 2000 and max(cut.shape) <= 205
    assert np.count_nonzero(cut.row_labels[0]) == 30


def test_least_transmission_lengthens_the_attenuation(small_embryo):
    config = Config(tracks=small_embryo, attenuation_length=15)
    dark, lit = (Benchmark(config.updated(least_transmission=least)) for least in (0, 0.2))
    assert dark.nuclei["transmission"].quantile(0.02) < 0.02
    assert lit.nuclei["transmission"].quantile(0.02) == approx(0.2, rel=0.15)
    assert "attenuation_length" not in dark.derived["optics"]
    assert lit.derived["optics"]["attenuation_length"] > 15


@pytest.mark.parametrize(("slices", "depth"), [(1, 0), (1, 9), (90, 9)])
def test_halo_follows_its_formula(nuclei_at, slices, depth):
    field = {"voxel_size": (1, 1, 1), "shape": (slices, 80, 80), "psf_sigma": (1, 1, 1)}
    camera = {"noise": False, "offset": 0, "dark": 0, "gain": 50}
    config = Config(halo_sigma=6, halo_depth=depth, attenuation="none", **field, **camera, **PLAIN)
    plain, wide = (
        Renderer(nuclei_at([[0, 0, 0]]), config.updated(halo=halo)).frame(0, 0).render().image
        for halo in (0, 0.3)
    )
    expected = 0.7 * plain + 0.3 * ndimage.gaussian_filter(plain.astype(float), (depth, 6, 6))
    assert np.abs(wide - expected).max() < 0.002 * plain.max() < np.abs(plain - expected).max()
