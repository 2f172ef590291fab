import json
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from embryosim.agents import Nucleus
from embryosim.agents.table import POSITION, ROTATION
from embryosim.models import (
    EmbryoModel,
    Tracks,
    fidelity,
    learned_values,
    read_tracks,
    speeds,
    track_summary,
    track_table,
    zebrafish,
)

GRID = np.indices((4, 5, 5)).reshape(3, -1).T * 20.0
NO_LINKS = np.empty((0, 2), int)


def counts(model):
    return model.nuclei.groupby("t").size().to_numpy()


@pytest.mark.parametrize("fraction", [0.3, 1, 2, 6])
def test_count_follows_the_real_one_without_overlap(run, fish, fraction):
    model = run(fish, fraction=fraction, preset="separate")
    assert abs(counts(model) - fraction * np.bincount(fish.t)).max() <= 0.5 + 1e-9
    assert fidelity(fish, model.nuclei, fraction=fraction)["overlap"] == 0
    assert len(model.agents) == counts(model)[-1] and model.exits == 0


def test_the_model_takes_reading_settings_and_mesas_seed():
    model = EmbryoModel(
        pd.DataFrame({"t": [0], "y": 1, "u": 2}), scale=2, columns={"x": "u"}, seed=3
    )
    assert model.nuclei[POSITION].to_numpy().tolist() == [[0, 2, 4]] and model.random_seed == 3


def test_a_fixed_first_count(run, fish):
    assert counts(run(fish, initial_count=10))[[0, -1]].tolist() == [10, 40]


def test_seeds(run, fish):
    one, same, other = (run(fish, random_seed=seed).nuclei for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(one, same)
    assert not track_summary(one).equals(track_summary(other))
    drawn = EmbryoModel(fish)
    assert drawn.random_seed != EmbryoModel(fish).random_seed
    assert drawn.nuclei.equals(EmbryoModel(fish, rng=drawn.random_seed).nuclei)


@pytest.mark.parametrize(
    ("off", "figure", "worse"),
    [
        ({"share_weight": 0}, "shape", 1),
        ({"allow_overlap": True}, "closest_5", -1),
        ({"flow_weight": 0}, "flow", -1),
    ],
)
def test_each_rule_earns_its_place(run, fish, off, figure, worse):
    full, without = (
        fidelity(fish, run(fish, fraction=0.75, **options).nuclei, fraction=0.75)[figure]
        for options in ({}, off)
    )
    assert worse * (without - full) > 0


def test_individual_motion_can_be_set(run):
    rng, n = np.random.default_rng(0), len(GRID)
    positions = GRID + rng.normal(size=(12, n, 3)).cumsum(axis=0)
    links = np.arange(11 * n)[:, None] + [0, n]
    tracks = Tracks(np.repeat(np.arange(12), n), positions.reshape(-1, 3), links)
    learned, none = (run(tracks, fraction=0.5, individual_motion=x).nuclei for x in (None, 0))
    real = 1.538  # the median length of a standard normal vector in 3D
    assert speeds(learned).speed.median() == pytest.approx(real, rel=0.1)
    assert speeds(none).speed.median() < 0.75 * real
    assert "flow" not in fidelity(tracks, learned)


def test_radius_and_rotation_change_slowly(run, fish):
    nuclei = run(fish).nuclei.sort_values(["track_id", "t"])
    same = np.diff(nuclei.track_id) == 0
    turns = Rotation.from_rotvec(np.array(nuclei[ROTATION]))
    angles, divides = (turns[1:] * turns[:-1].inv()).magnitude(), nuclei.fate[1:] == "divided"
    assert 0 < angles[same & ~divides].max() < 0.06 and angles[same & divides].max() < 0.4
    assert abs(np.diff(np.log(nuclei.radius)))[same].max() < 0.04


def test_nuclei_go_when_the_count_truly_falls(run, drifting):
    tracks = drifting(GRID, counts=[100] * 5 + [90, 80, 70, 60] + [50] * 5)
    model = run(tracks)
    assert counts(model).tolist() == np.bincount(tracks.t).tolist()
    last = model.nuclei.groupby("track_id").last()
    assert (last.fate.isin(["died", "left"]) == (last.z > 30)).mean() > 0.9
    assert counts(run(tracks, exits=False))[-1] == 100


def test_a_flickering_count_makes_no_divisions_or_deaths(run, drifting):
    tracks = drifting(GRID, counts=[96, 96, 100, 93, 99, 60, 100, 94, 98, 92, 100, 96, 96])
    assert run(tracks, count_tolerance=0).exits > 50
    model = run(tracks)
    assert model.exits == model.divisions == 0


def test_without_links_a_passing_swell_of_the_count_is_noise(run, drifting):
    swell = drifting(GRID, counts=[85] * 5 + [100] * 6 + [85] * 5)
    assert run(replace(swell, links=NO_LINKS)).exits <= 8
    fall = replace(drifting(GRID, counts=[100] * 5 + [85] * 5), links=NO_LINKS)
    assert run(fall).exits == 15


def test_divisions_without_parents_are_not_taken_for_noise(fish):
    table = track_table(fish).drop(columns="parent_track_id")
    assert learned_values(read_tracks(table))["count_tolerance"] == 0


def test_nuclei_that_enter_at_once_spread_over_the_embryo(run, drifting):
    nuclei = run(drifting(GRID, counts=[1] + [100] * 3), fraction=0.25).nuclei
    assert np.allclose(nuclei.loc[nuclei.t == 1, POSITION].mean(), GRID.mean(axis=0), atol=8)


def renewing(cycles):
    """A tissue of constant size: whenever a nucleus divides, one daughter soon dies."""
    rows, frames = [], 80
    for number, place in enumerate(GRID[:40]):
        births = np.cumsum(cycles(number))
        mother = -1
        for t in range(frames):
            if t in births and t < frames - 1:
                rows.append((t, *(place + 7), mother))
            rows.append((t, *place, mother))
            mother = len(rows) - 1
    return pd.DataFrame(rows, columns=["t", *POSITION, "parent_id"]).rename_axis("id")


def test_divisions_and_deaths_that_cancel_are_simulated(run):
    tracks = renewing(lambda seed: np.r_[1 + seed % 20, [20] * 5])
    model = run(tracks, fraction=0.5)
    assert model.divisions == pytest.approx(model.tracks.divisions / 2, rel=0.1)
    assert model.exits == pytest.approx(model.divisions, abs=3)
    assert fidelity(tracks, model.nuclei, fraction=0.5)["cycle"] == pytest.approx(1, abs=0.2)
    assert run(tracks, exits=False).divisions < 5


def test_splits_that_come_at_random_are_not(run):
    tracks = renewing(lambda seed: np.random.default_rng(seed).geometric(1 / 10, 30))
    assert run(tracks).divisions < 10


def test_nuclei_that_wander_in_are_not_born(run, drifting):
    tracks = drifting(GRID, counts=[80] * 4 + [90] * 4)
    model = run(tracks)
    assert model.divisions == 0 and counts(model)[-1] == 90
    assert run(tracks, entries=False).divisions == 10


def test_a_lineage_that_starts_far_away_appears_there(run, drifting):
    nuclei = run(
        drifting(np.vstack([GRID[:10], GRID[:10] + 900]), counts=[10] * 3 + [20] * 3)
    ).nuclei
    assert (nuclei[nuclei.t == 3].x > 800).sum() == 10


@pytest.mark.parametrize(("rate", "frames"), [(3, 88), (1.5, 44), (0.5, 15), (0.07, 3), (0.001, 1)])
def test_frame_rates(run, fish, rate, frames):
    model, plain = run(fish, frame_rate=rate), run(fish)
    assert model.nuclei.t.unique().tolist() == list(range(frames)) == list(model.frames)
    assert len(model.real_positions(frames - 1)) == pytest.approx(model.real_count, rel=0.05)
    if rate >= 0.5:
        assert abs(counts(model) - model.real_counts).max() <= 1
        ratio = speeds(model.nuclei).speed.median() / speeds(plain.nuclei).speed.median()
        assert ratio * rate == pytest.approx(1, abs=0.12)


def test_a_lower_frame_rate_films_the_same_embryo(run, fish):
    half, whole = run(fish, frame_rate=0.5).nuclei, run(fish).nuclei
    assert np.array_equal(half[POSITION], whole.loc[whole.t % 2 == 0, POSITION])


def test_late_start_gaps_and_empty_frames(run, drifting):
    tracks = drifting(GRID, (0, 1, 0), counts=[100] * 4)
    t = np.array([50, 51, 54, 55])[tracks.t]
    model = run(replace(tracks, t=t, positions=np.tile(GRID, (4, 1)) + np.outer(t, [0, 1, 0])))
    assert list(model.frames) == list(range(50, 56)) and (counts(model) == 100).all()
    assert speeds(model.nuclei).speed.median() == pytest.approx(1, abs=0.1)


def test_a_link_that_skips_frames_keeps_its_nucleus(run):
    positions = np.outer([0, 0, 0, 0, 0, 50, 54], [0, 1.0, 0])
    links = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [5, 6]])
    model = run(Tracks(np.array([0, 1, 2, 3, 4, 0, 4]), positions, links))
    assert (counts(model) == 2).all() and model.real_positions(2)[:, 1].max() == 52


def test_no_links_at_all(run, fish):
    figures = fidelity(fish, run(replace(fish, links=NO_LINKS), fraction=0.5).nuclei, fraction=0.5)
    assert figures["flow"] > 0.85 and 0.85 < figures["speed"] < 1.15 and figures["shape"] < 0.75


@pytest.mark.parametrize("frames", [1, 5])
def test_a_single_nucleus(run, drifting, frames):
    nuclei = run(drifting([[1, 2, 3]], (1, 0, 2), counts=[1] * frames), fraction=0.25).nuclei
    assert np.allclose(nuclei[POSITION].iloc[-1], [frames, 2, 1 + 2 * frames])
    assert nuclei.radius.between(4, 6).all()


@pytest.mark.parametrize("options", [{}, {"fraction": 3}, {"preset": "paper"}, {"mode": "replay"}])
def test_2d_tracks_stay_in_their_plane(run, fish, options):
    nuclei = run(
        replace(fish, positions=fish.positions * [0, 1, 1] + [0.1, 0, 0]), **options
    ).nuclei
    assert (nuclei.z == 0.1).all()
    assert abs(Rotation.from_rotvec(np.array(nuclei[ROTATION])).apply([1, 0, 0])[:, 0]).max() < 1e-3


@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [{}, {"fraction": 0.3}, {"fraction": 4}, {"mode": "replay"}, {"preset": "paper"}]
    ),
    st.sampled_from([1, 1, 0.4, 2.5]),
)
def test_any_tangle_of_points_and_links_gives_a_valid_table(run, seed, options, rate):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 60)
    t, links = rng.integers(3, 15, n), rng.integers(n, size=(rng.integers(2 * n), 2))
    links = np.unique(links[t[links[:, 0]] < t[links[:, 1]]], axis=0)
    tracks = Tracks(t, rng.integers(4, size=(n, 3)) * 10.0, links)
    model = run(tracks, frame_rate=rate, **options)
    json.dumps([model.derived, fidelity(tracks, model.nuclei, frame_rate=rate)], allow_nan=False)


def test_learned_values_and_their_overrides(drifting):
    tracks = drifting(GRID, (0, 3, 4), counts=[100] * 5)
    learned = learned_values(tracks)
    assert (
        learned["spacing"] == [20, 20]
        and learned_values(tracks, packing=0.36)["radius"] == [7.2] * 2
    )
    assert learned["speed"] == 5 and learned["individual_motion"] == 0
    for given_radius, radius in ((3, 3), (11.5, 11.5), (15, 13)):
        sized = replace(tracks, attributes=pd.DataFrame({"radius": [given_radius] * 500}))
        assert learned_values(sized)["radius"] == [radius, radius]
    chosen = {"spacing": 9, "radius": 2, "cycle_min": 5, "cycle_max": 8, "neighbours": 3}
    chosen |= {"individual_motion": 1, "density_radius": 30, "count_tolerance": 0.2}
    derived = tomllib.loads(tomli_w.dumps(EmbryoModel(tracks, **chosen).derived))
    assert {name: np.mean(derived[name]) for name in chosen} == chosen


@pytest.mark.parametrize("regulation", [True, False])
def test_an_emptied_embryo_runs_on(run, fish, regulation):
    class Fleeting(Nucleus):
        def step(self):
            self.remove()

    assert run(fish, agent_class=Fleeting, regulation=regulation).nucleus_count == 0


def test_a_removed_agent_does_not_show_another_row(fish):
    model = EmbryoModel(fish, random_seed=0)
    agent = model.columns.agents[0]
    agent.remove()
    model.step()
    with pytest.raises(LookupError, match="removed"):
        agent.position  # noqa: B018


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fractoin": 1}, "fractoin"),
        ({"fraction": 0}, "fraction"),
        ({"fraction": 0.5, "initial_count": 3}, "initial_count"),
        ({"fraction": 0.5, "mode": "replay"}, "fraction"),
        ({"cycle_min": 9, "cycle_max": 3}, "cycle_max"),
        ({"preset": "papr"}, "papr"),
        ({"division_rule": "eldest"}, "eldest"),
        ({"division_rule": lambda model, count: [10**6]}, "division rule"),
        ({"forces": [lambda model: np.zeros((2, 2))]}, "shape"),
        ({"agent_class": int}, "Nucleus"),
        ({"random_seed": -1}, "random_seed"),
        ({"initial_count": 10**9}, "limit"),
    ],
)
def test_bad_input_gives_one_line(fish, options, cause):
    with pytest.raises(ValueError, match=cause) as error:
        EmbryoModel(fish, **options).step()
    assert "\n" not in str(error.value)


def test_the_built_in_zebrafish_spreads_and_converges():
    tracks = zebrafish(
        frames=60, first_count=200, last_count=900, yolk_radius=130, epiboly=1, convergence=1
    )
    first, last = (tracks.positions[tracks.t == t] / 130 - 1.5 for t in (0, 59))
    assert (len(first), len(last), tracks.divisions) == (200, 900, 700)
    assert first[:, 1].max() < -0.3 and last[:, 1].max() > 0.8
    dorsal = [(abs(np.arctan2(x[:, 2], -x[:, 0])) < np.pi / 6).mean() for x in (first, last)]
    assert dorsal[0] < 0.25 and dorsal[1] > 0.55
    assert EmbryoModel(random_seed=1).tracks is EmbryoModel(random_seed=2).tracks


def test_one_mistracked_point_flings_no_nucleus_away(small_tracks):
    points = pd.read_csv(small_tracks)
    widest = points["x"].max()
    points.loc[points.index[points["t"] == 5][5], "x"] = 2000
    model = EmbryoModel(points, random_seed=0, stray_points="keep")
    model.run_model()
    assert model.nuclei["x"].max() < widest + 12
