"""Eq. 1 to 7 of Stegmaier et al., against values worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from embryosim.agents.table import POSITION, ROTATION
from embryosim.models import EmbryoModel, Tracks, cycle_lengths
from embryosim.models.guidance.reference import RealFrame
from embryosim.models.rules.division import density_difference, divisions_needed
from embryosim.models.rules.forces import attraction, flow, pair_repulsion, repulsion
from embryosim.models.rules.shares import Surroundings


def on_x(*values):
    return np.outer(values, [0.0, 0, 1])


def around(positions, real, steps=None, k=1):
    steps = np.zeros_like(real) if steps is None else np.array(steps, float)
    frame = RealFrame(real, steps, np.ones(len(real)), np.empty((0, 3)), 1.0)
    return Surroundings(frame, positions, k, 10.0)


@pytest.mark.parametrize(
    ("p", "real", "simulated", "expected"),
    [(0.5, 100, 42, 8), (0.25, 1000, 250, 0), (0.75, 100, 90, 0), (0.25, 103, 20, 6)],
)
def test_eq_1(p, real, simulated, expected):
    assert divisions_needed(p, real, simulated) == expected


def test_eq_2():
    real, simulated = on_x(0, 10, 20, 30, 200), on_x(5, 190, 210, 220)
    expected = [4 / 5 - 0 / 4, 1 / 5 - 2 / 4, 1 / 5 - 2 / 4, 1 / 5 - 2 / 4]
    assert_allclose(density_difference(around(simulated, real), 40), expected)


def test_eq_3():
    steps = [[3, 0, 0], [0, 6, 0], [0, 0, 9], [50, 50, 50]]
    found = flow(around(on_x(1), on_x(0, 4, 8, 100), steps, k=3))
    assert_allclose(found, [[1, 2, 3]])


@pytest.mark.parametrize(
    ("distance", "push"),
    # R_N = 16 and R_M = 32, so c = (1 − 1/2)² − 1 = −0.75.
    [(1e-9, 1), (4, 0.8125), (8, 0.625), (16, 0.25), (24, 0.0625), (32, 0), (40, 0), (0, 0)],
)
def test_eq_4_and_5(distance, push):
    direction = np.array([[0.6, 0, -0.8]])
    assert_allclose(pair_repulsion(distance * direction, np.array([16.0])), -push * direction)


def test_repulsion_sums_over_neighbours():
    found = repulsion(on_x(0, 8, 32), np.array([7.0, 9, 7]))
    assert_allclose(found, on_x(-0.625, 0.625 - 0.0625, 0.0625))


def test_eq_6_and_its_clamp():
    surroundings = around(on_x(4, 70, 50), on_x(0, 50))
    found = attraction(surroundings, np.array([[0, 1.0, 0]] * 3), weight=0.1)
    assert_allclose(found, on_x(-0.4, -1, 0))


@pytest.mark.parametrize(
    ("off", "expected"),
    [
        ({}, [[0, 2, -0.625 - 0.4], [0, 2, 0.625 - 1.2]]),
        ({"flow_weight": 0}, [[0, 0, -0.625 - 0.4], [0, 0, 0.625 - 1.2]]),
        ({"repulsion_weight": 0}, [[0, 2, -0.4], [0, 2, -1.2]]),
        ({"attraction_weight": 0}, [[0, 2, -0.625], [0, 2, 0.625]]),
    ],
)
def test_eq_7_in_the_paper_preset(off, expected):
    real = on_x(0, 100)
    later = real + np.array([[0, 1, 0], [0, 3, 0]])
    tracks = Tracks(np.array([0, 0, 1, 1]), np.vstack([real, later]), np.array([[0, 2], [1, 3]]))
    model = EmbryoModel(tracks, preset="paper", random_seed=0, **off)
    model.columns["position"], model.columns["radius"] = on_x(4, 12), [7, 9]
    model.step()
    assert_allclose(model.columns["position"] - on_x(4, 12), expected, atol=1e-12)


@pytest.mark.parametrize(("rule", "mother"), [("density", 2), ("oldest", 3), ("cycle", 4)])
def test_each_rule_picks_its_mother(drifting, rule, mother):
    tracks = drifting(on_x(0, 10, 20, 300, 310), counts=[4, 5])
    model = EmbryoModel(tracks, preset="paper", division_rule=rule, random_seed=0)
    # The first has the largest density difference, but is younger than l_min = 28.
    model.columns["position"] = on_x(-15, 45, 290, 310)
    model.columns["cycle_state"], model.columns["cycle_length"] = [27, 28, 50, 30], [60, 60, 60, 30]
    model.step()
    assert model.columns["parent_track_id"].tolist() == [0, 0, 0, mother, mother]


def test_the_cycle_rule_ignores_the_count(run, drifting):
    tracks = drifting(on_x(0, 100), counts=[2] * 25)
    nuclei = run(tracks, division_rule="cycle", cycle_min=5, cycle_max=7).nuclei
    assert set(cycle_lengths(nuclei).cycle_length) == {5, 6, 7}


def test_the_paper_start(fish):
    model = EmbryoModel(fish, preset="paper", fraction=0.5, random_seed=0)
    columns, real = model.columns, {tuple(point) for point in fish.positions[fish.t == 0]}
    assert len({tuple(point) for point in columns["position"]} & real) == 20
    assert 7 <= columns["radius"].min() < 7.6 and 9.4 < columns["radius"].max() <= 10
    assert (
        (columns["cycle_state"] >= 1) & (columns["cycle_state"] <= columns["cycle_length"])
    ).all()
    assert columns["cycle_length"].min() >= 28


def test_daughters_lie_along_the_major_axis(run, fish):
    nuclei = run(fish, allow_overlap=True).nuclei
    births = nuclei[nuclei.parent_track_id > 0].groupby("track_id").head(1)
    mothers = nuclei.groupby("track_id").last().loc[births.parent_track_id[::2]]
    apart = np.diff(births[POSITION].to_numpy(), axis=0)[::2]
    apart /= np.linalg.norm(apart, axis=1, keepdims=True)
    for table, axis in ((mothers, [1, 0, 0]), (births[::2], [0, 0, 1])):
        turned = Rotation.from_rotvec(np.array(table[ROTATION])).apply(axis)
        assert abs((turned * apart).sum(axis=1)).min() > 0.995
