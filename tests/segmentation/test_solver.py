import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

from embryosim.segmentation.circles.candidates import overlapping_circles
from embryosim.segmentation.solver import SWEEPS, Interactions, adjacency, energy, minimize, trws


def exact(costs, pairs):
    """Solve the integer program, with a variable y >= x_i + x_j - 1 for each pair."""
    n, m = len(costs), len(pairs.first)
    matrix = np.hstack([np.zeros((m, n)), -np.eye(m)])
    matrix[np.arange(m), pairs.first] = matrix[np.arange(m), pairs.second] = 1
    objective = np.concatenate([costs, np.minimum(pairs.penalty, 1e3)])
    constraints = LinearConstraint(matrix, ub=1)
    return milp(objective, constraints=constraints, integrality=1, bounds=(0, 1))


def circles(seed):
    rng = np.random.default_rng(seed)
    centers, radii = rng.uniform(0, 120, (40, 2)), rng.uniform(7, 15, 40)
    return rng.uniform(-1, 0.1, 40), overlapping_circles(centers, radii, 0.75)


@pytest.mark.parametrize("seed", range(8))
def test_trws_is_exact_on_trees(seed):
    rng = np.random.default_rng(seed)
    children = np.arange(1, 25)
    penalties = np.where(rng.random(24) < 0.5, np.inf, rng.random(24))
    costs, pairs = (
        rng.uniform(-1, 0.2, 25),
        Interactions(rng.integers(children), children, penalties),
    )
    found = energy(costs, pairs, trws(costs, *adjacency(costs, pairs), 100))
    assert found == pytest.approx(exact(costs, pairs).fun, abs=1e-5)


def test_overlapping_circles_come_close_to_the_exact_optimum():
    shares = []
    for costs, pairs in map(circles, range(20)):
        answers = trws(costs, *adjacency(costs, pairs), SWEEPS), minimize(costs, pairs)
        found = [energy(costs, pairs, chosen) for chosen in answers]
        shares.append(np.array(found) / exact(costs, pairs).fun)
    alone, with_exchanges = np.transpose(shares)
    assert alone.min() > 0.85 and alone.mean() > 0.97
    assert with_exchanges.min() > 0.98 and with_exchanges.max() < 1 + 1e-4
    assert (with_exchanges > 1 - 1e-6).mean() >= 0.85


def test_a_better_previous_optimum_is_kept():
    """Where the minimiser alone misses the exact optimum, it must not give that optimum up."""
    rng, missed = np.random.default_rng(0), 0
    for _ in range(12):
        first, second = np.triu(rng.random((30, 30)) < 0.2, 1).nonzero()
        costs = rng.uniform(-1, -0.8, 30)
        pairs = Interactions(first, second, np.full(len(first), np.inf))
        best = exact(costs, pairs).x[: len(costs)] > 0.5
        lowest = energy(costs, pairs, best)
        missed += energy(costs, pairs, minimize(costs, pairs)) > lowest + 1e-6
        assert energy(costs, pairs, minimize(costs, pairs, previous=best)) <= lowest + 1e-12
    assert missed > 1


def test_two_small_candidates_replace_the_large_one_that_excludes_them():
    pairs = Interactions(np.array([0, 0]), np.array([1, 2]), np.full(2, np.inf))
    previous = np.array([True, False, False])
    assert minimize(np.array([-1, -0.6, -0.6]), pairs, previous=previous).tolist() == [0, 1, 1]
    assert minimize(np.array([-1, -0.4, -0.4]), pairs, previous=previous).tolist() == [1, 0, 0]
