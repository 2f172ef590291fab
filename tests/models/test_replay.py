from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from embryosim.agents.table import POSITION, ROTATION
from embryosim.models import EmbryoModel, Tracks, fidelity, track_summary, track_table


def ordered(points):
    return points[np.lexsort(points.T)]


def test_replay_keeps_the_points_and_the_lineage(run, fish):
    model = run(fish, mode="replay")
    nuclei = model.nuclei
    assert np.array_equal(ordered(nuclei[POSITION].to_numpy()), ordered(fish.positions))
    assert model.divisions == fish.divisions == (track_summary(nuclei).fate == "divided").sum()
    assert np.array_equal(ordered(model.columns["position"]), ordered(model.real_positions()))
    assert fidelity(fish, run(fish, mode="replay", clearance=1).nuclei)["overlap"] == 0


def test_the_major_axis_comes_from_the_real_daughters(run, fish):
    nuclei = run(fish, mode="replay").nuclei
    births = nuclei[nuclei.parent_track_id > 0].groupby("track_id").head(1)
    births = births.sort_values("parent_track_id")
    mothers = nuclei.groupby("track_id").last().loc[births.parent_track_id[::2]]
    apart = np.diff(births[POSITION].to_numpy(), axis=0)[::2]
    apart /= np.linalg.norm(apart, axis=1, keepdims=True)
    for table, axis in ((mothers, [1, 0, 0]), (births[::2], [0, 0, 1])):
        turned = Rotation.from_rotvec(np.array(table[ROTATION])).apply(axis)
        assert abs((turned * apart).sum(axis=1)).min() > 0.9999
    assert (mothers.cycle_state == mothers.cycle_length).all()


def test_a_table_is_kept_under_the_preset_that_made_it(run, fish):
    table = run(fish, preset="paper").nuclei
    again = run(table, preset="paper", random_seed=1).nuclei
    pd.testing.assert_frame_equal(again[table.columns], table)
    assert run(table, radius=2).nuclei.radius.max() < 2.3


@pytest.mark.parametrize("first", [0, 12])
def test_our_own_table_is_shown_as_it_is(run, fish, first):
    table = run(fish, fraction=0.5).nuclei.assign(brightness=lambda x: x.track_id / 7)
    table = table[table.t >= first].reset_index(drop=True)
    model = run(table)
    assert model.mode == "replay"
    pd.testing.assert_frame_equal(model.nuclei[table.columns], table)
    assert EmbryoModel(table, fraction=0.5).mode == "simulate"


def test_a_gap_starts_a_child_track_in_the_same_cycle(run):
    t = np.array([0, 1, 2, 5, 6])
    links = np.column_stack([np.arange(4), np.arange(1, 5)])
    tracks = Tracks(t, np.outer(t, [1.0, 1, 1]), links, pd.DataFrame({"track_id": [7] * 5}))
    nuclei = run(tracks, mode="replay").nuclei
    assert nuclei.track_id.tolist() == [7, 7, 7, 8, 8]
    assert nuclei.parent_track_id.tolist() == [0, 0, 0, 7, 7]
    assert nuclei.fate.tolist() == ["continued"] * 3 + ["survived"] * 2
    assert (nuclei.cycle_state - t).nunique() == 1
    assert (nuclei.cycle_state / nuclei.cycle_length).between(0.2, 0.8).all()


def test_radii_shrink_gently_around_a_near_miss(run):
    t = np.tile(np.arange(41), 2)
    positions = np.zeros((82, 3))
    positions[41:, 1:] = np.column_stack([np.full(41, 5), 20.0 * np.arange(-20, 21)])
    links = np.delete(np.arange(81), 40)[:, None] + [0, 1]
    tracks = Tracks(t, positions, links, pd.DataFrame({"radius": [5.0] * 82}))
    radii = run(tracks, mode="replay", clearance=1).nuclei.query("track_id == 1").radius.to_numpy()
    assert radii[0] == radii[-1] == 5 and 2.49 < radii[20] <= 2.5
    assert abs(np.diff(np.log(radii))).max() < 0.061
    assert (run(tracks, mode="replay").nuclei.radius == 5).all()


@pytest.mark.parametrize("rate", [0.25, 2])
def test_other_frame_rates_pass_through_the_given_points(run, fish, rate):
    nuclei, real = run(fish, mode="replay", frame_rate=rate).nuclei, track_table(fish)
    for t in (0, 12, 28):
        found, given = nuclei[nuclei.t == t * rate], real[real.t == t]
        assert np.allclose(*(ordered(x[POSITION].to_numpy()) for x in (found, given)))
    assert (track_summary(nuclei).parent_track_id == 0).sum() == 40


@pytest.mark.parametrize(("name", "value"), [("video_id", 57), ("cycle_length", np.nan)])
def test_values_that_cannot_be_rendered_are_named(fish, name, value):
    tracks = replace(fish, attributes=pd.DataFrame({name: [value] * len(fish)}))
    with pytest.raises(ValueError, match=name):
        EmbryoModel(tracks, mode="replay")


@pytest.mark.parametrize("frame_rate", [1, 0.2])
def test_frames_that_were_not_imaged_are_interpolated(run, frame_rate):
    t, links = np.array([5, 10, 15, 15]), np.array([[0, 1], [1, 2], [1, 3]])
    tracks = Tracks(t, np.column_stack([t, [0, 0, -9, 9], 0 * t]).astype(float), links)
    nuclei = run(tracks, mode="replay", frame_rate=frame_rate).nuclei
    assert nuclei.z.tolist() == [*range(5, 15, round(1 / frame_rate)), 15, 15]
    assert (nuclei.t == nuclei.z * frame_rate).all()
    assert nuclei.parent_track_id.tolist()[-3:] == [0, 1, 1]


def test_stray_points_and_frames_are_refused(fish):
    first = np.arange(len(fish)) == 0
    with pytest.raises(ValueError, match="far outside the embryo"):
        EmbryoModel(replace(fish, positions=fish.positions + 1e5 * first[:, None]))
    with pytest.raises(ValueError, match="no points between"):
        EmbryoModel(replace(fish, t=fish.t + 900_000 * (fish.t == fish.t.max())))
