"""The colours and the slices that the page shows."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

from embryosim.experiments import Benchmark, Config
from embryosim.experiments.app import preview
from embryosim.experiments.app.colours import COLOURINGS, UNKNOWN, Palette
from embryosim.experiments.app.embryo_run import EmbryoRun
from embryosim.experiments.generation.simulation import tracks_of
from embryosim.models import lineage_tree, read_tracks, write_tracks


def run_of(config, steps=100):
    run = EmbryoRun(config, tracks_of(config))
    for _ in range(steps):
        run.step()
    return run


@pytest.mark.parametrize("frame_rate", [0.5, 1, 2])
def test_founders_are_the_roots_of_the_lineage_tree(tracks_file, frame_rate):
    run = run_of(Config(tracks=tracks_file, frame_rate=frame_rate))
    nuclei = run.moment.nuclei
    roots = lineage_tree(run.model.nuclei).set_index("track_id")["root"][nuclei["track_id"]]
    assert not run.running
    assert roots.nunique() < len(roots)
    np.testing.assert_array_equal(pd.factorize(roots)[0], pd.factorize(nuclei["founder"])[0])


@pytest.mark.parametrize("colouring", COLOURINGS)
def test_a_replay_has_the_colours_of_its_tracks(tracks_file, tmp_path, colouring):
    write_tracks(run_of(Config(tracks=tracks_file)).model.nuclei, tmp_path / "own.parquet")
    run = run_of(Config(tracks=tmp_path / "own.parquet"), steps=8)
    moment, palette = run.moment, Palette(run)
    same = KDTree(moment.real.positions).query(moment.nuclei["position"])[1]
    colours = palette.colours(moment, colouring)
    np.testing.assert_allclose(colours.simulated, colours.real[same])
    assert len(np.unique(colours.real, axis=0)) > 5


def test_real_phase_is_known_only_beside_a_division():
    points = [(1, t, 0.0, 0) for t in range(3)] + [(4, t, 90.0, 0) for t in range(6)]
    points += [(track, t, x, 1) for track, x in ((2, -9.0), (3, 9.0)) for t in range(3, 6)]
    table = pd.DataFrame(points, columns=["track_id", "t", "x", "parent_track_id"]).assign(y=0.0)
    run = EmbryoRun(Config(), read_tracks(table))
    real = Palette(run).colours(run.moment, "cycle phase").real
    np.testing.assert_array_equal(
        np.isclose(real, UNKNOWN).all(axis=1), run.moment.real.positions[:, 2] == 90
    )


@pytest.mark.parametrize("colouring", COLOURINGS)
def test_flat_tracks_with_a_gap_are_drawn(colouring):
    table = pd.DataFrame({"track_id": [1, 1, 2, 2, 2], "t": [0, 2, 0, 1, 2], "x": [0, 2, 9, 9, 8]})
    run = EmbryoRun(Config(), read_tracks(table.assign(y=[0, 1, 5, 6, 7])))
    run.step()
    for colours in Palette(run).colours(run.moment, colouring)[:2]:
        assert colours.shape == (2, 3)
        assert np.isfinite(colours).all()


@pytest.mark.parametrize("built_in", [True, False])
def test_the_preview_shows_the_datasets_own_voxels(tracks_file, built_in):
    config = Config(fraction=0.1, seed=4, photons=50, voxel_size=(4, 2, 2))
    config = config if built_in else config.updated(tracks=tracks_file, frame_rate=2)
    benchmark = Benchmark(config)
    renderer = preview.Preview(run_of(config, steps=3)).renderer(config)
    for axis in (0, 1):
        place = preview.place_among_nuclei(renderer, 3, axis, 0.5)
        plane, labels = preview.rendered_slice(renderer, 3, axis, place)
        where = (3, 0, *[slice(None)] * axis, place)
        np.testing.assert_array_equal(plane.pixels, benchmark.images[where])
        np.testing.assert_array_equal(labels, benchmark.labels[where])
        assert labels.any()


def test_a_click_on_a_nucleus_that_has_divided_meanwhile_takes_its_daughters(tracks_file):
    run = run_of(Config(tracks=tracks_file))
    tree = lineage_tree(run.model.nuclei).set_index("track_id")
    root = tree["root"].mode()[0]
    family = (tree["root"][run.moment.nuclei["track_id"]] == root).to_numpy()
    run.follow([root])
    np.testing.assert_array_equal(run.moment.followed, family)
    run.ablate([root])
    assert len(run.moment.followed) == (~family).sum() < len(family) - 1
    assert not run.moment.followed.any()
