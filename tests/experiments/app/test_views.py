"""What the page shows, without a browser."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.spatial import KDTree

from embryosim.experiments import Benchmark, Config
from embryosim.experiments.app import displays, forms, preview
from embryosim.experiments.app.colours import COLOURINGS, UNKNOWN, Palette
from embryosim.experiments.app.cover_run import CoverRun, sample_of_file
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


def test_a_replay_has_the_colours_of_its_tracks(tracks_file, tmp_path):
    write_tracks(run_of(Config(tracks=tracks_file)).model.nuclei, tmp_path / "own.parquet")
    run = run_of(Config(tracks=tmp_path / "own.parquet"), steps=8)
    moment, palette = run.moment, Palette(run.model.learned)
    same = KDTree(moment.real.positions).query(moment.nuclei["position"])[1]
    colours = palette.colours(moment, "origin")
    np.testing.assert_allclose(colours.simulated, colours.real[same])
    assert len(np.unique(colours.real, axis=0)) > 10


def test_real_phase_is_known_only_beside_a_division():
    points = [(1, t, 0.0, 0) for t in range(3)] + [(4, t, 90.0, 0) for t in range(6)]
    points += [(track, t, x, 1) for track, x in ((2, -9.0), (3, 9.0)) for t in range(3, 6)]
    table = pd.DataFrame(points, columns=["track_id", "t", "x", "parent_track_id"]).assign(y=0.0)
    run = EmbryoRun(Config(), read_tracks(table))
    real = Palette(run.model.learned).colours(run.moment, "cycle phase").real
    np.testing.assert_array_equal(
        np.isclose(real, UNKNOWN).all(axis=1), run.moment.real.positions[:, 2] == 90
    )


@pytest.mark.parametrize("colouring", COLOURINGS)
def test_flat_tracks_with_a_gap_are_drawn(colouring):
    table = pd.DataFrame({"track_id": [1, 1, 2, 2, 2], "t": [0, 2, 0, 1, 2], "x": [0, 2, 9, 9, 8]})
    run = EmbryoRun(Config(), read_tracks(table.assign(y=[0, 1, 5, 6, 7])))
    run.step()
    for cloud in displays.embryos(run, Palette(run.model.learned), colouring)["clouds"]:
        assert np.isfinite(np.frombuffer(cloud["balls"], "<f4").reshape(2, 4)).all()
        assert len(cloud["colours"]) == 6


@pytest.mark.parametrize("built_in", [True, False])
def test_the_preview_shows_the_datasets_own_voxels(tracks_file, built_in):
    config = Config(tracks=None if built_in else tracks_file, fraction=0.3, seed=4, photons=50)
    benchmark = Benchmark(config)
    renderer, t = preview.Preview(run_of(config, steps=3)).renderer(config)
    for axis in (0, 1):
        part = preview.cut(renderer, t, axis, 0.5)
        where = (3, 0, *[slice(None)] * axis, part.place)
        np.testing.assert_array_equal(part.image, benchmark.images[where])
        np.testing.assert_array_equal(part.labels, benchmark.labels[where])
        assert part.labels.any()


def test_a_long_run_is_previewed_frame_by_frame(tracks_file, monkeypatch):
    monkeypatch.setattr(preview, "MOST_ROWS", 100)
    config = Config(tracks=tracks_file)
    run = run_of(config, steps=0)
    slices = preview.Preview(run)
    for t in (1, 2):
        run.step()
        assert slices.renderer(config)[0].frames == range(t, t + 1)
    assert "will differ" in slices.pictures(config, z=0.5, y=0.5, outlines=True)["caption"]


def test_chosen_rims_lie_on_the_nuclei_of_an_opened_image(tmp_path):
    y, x = np.mgrid[:60, :120]
    centres = np.array([(20, 25), (40, 90)])
    plane = sum(100.0 * (np.hypot(y - row, x - column) < 9) for row, column in centres)
    stack = np.random.default_rng(0).poisson(10 + np.stack([0 * plane, plane, 0 * plane]))
    tifffile.imwrite(tmp_path / "a.tif", stack.astype("u2"), imagej=True, metadata={"axes": "ZYX"})
    cover = CoverRun(sample_of_file(tmp_path / "a.tif"), {}, 0)
    while cover.running:
        cover.step()
    rings = cover.states()[0]["pictures"][0]["rings"]
    rims = np.frombuffer(rings["chosen"], "<f4").reshape(-1, rings["points"], 2)
    found = rims.mean(axis=1) * plane.shape - 0.5
    np.testing.assert_allclose(found[found[:, 0].argsort()], centres, atol=1)


def test_controls_change_only_what_they_stand_for():
    config = Config(initial_count=5, frames="1:2", scale=2, seed=3, debris=7, wavelength=0.6)
    assert forms.with_changes(config, "embryo.fraction", 0.5).embryo.initial_count is None
    assert forms.with_changes(config, "seed", None).seed == 0
    assert forms.with_changes(config, "field.voxel_size", "2, 1,1").field.voxel_size == (2, 1, 1)
    other = forms.with_changes(config, "tracks", "other.csv")
    assert (other.frames, other.reading.scale, other.seed) == (None, None, 3)
    easy = forms.with_changes(forms.with_changes(config, "imaging", "hard"), "imaging", "easy")
    assert easy == config.updated(preset="easy", debris=0)
    paper = forms.with_changes(config, "rules", "paper")
    assert paper != config == forms.with_changes(paper, "rules", "default")
