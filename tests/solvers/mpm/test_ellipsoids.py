"""The MPM solvers against the cone programs, and their bounds against the points that prove them."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dualsets._solvers.mpm.ellipsoids import separate
from dualsets._solvers.mpm.frontier import Frontier
from dualsets._solvers.settings import Settings


def ellipsoids(seed):
    """Two factors, often singular, whose rows together span the space, and a difference of means."""
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 8)
    first = rng.integers(1, d + 1)
    ranks = first, rng.integers(max(d - first, 1), d + 1)
    scales = 10 ** rng.uniform(-1, 1, d)
    factors = [rng.standard_normal((k, d)) * scales * 10 ** rng.uniform(-1, 0) for k in ranks]
    return factors, rng.standard_normal(d) * scales, rng


def reach(factors, bounds):
    """‖u±‖ for the two points, and how far they bring the centres together."""
    steps = bounds.steps
    return np.array([np.linalg.norm(u) for u in steps]), factors[0].T @ steps[0] + factors[1].T @ steps[1]


@pytest.mark.parametrize("seed", range(30))
def test_touching_radius_is_the_cone_programs(seed):
    factors, difference, _ = ellipsoids(seed)
    w = cp.Variable(len(difference))
    program = cp.Problem(cp.Minimize(sum(cp.norm(F @ w) for F in factors)), [difference @ w == 1])
    bounds = Frontier(factors, difference).touch()
    assert bounds.lower == pytest.approx(1 / program.solve(solver="CLARABEL"), rel=1e-6)
    assert bounds.relative_gap < 1e-8
    norms, closed = reach(factors, bounds)
    assert norms.max() == pytest.approx(bounds.upper)
    assert_allclose(closed, difference, atol=1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_distance_is_the_cone_programs(seed):
    factors, difference, rng = ellipsoids(seed)
    kappas = Frontier(factors, difference).touch().lower * rng.choice([0, 0.3, 0.9, 0.99], 2)
    steps = [cp.Variable(len(F)) for F in factors]
    program = cp.Problem(
        cp.Minimize(cp.norm(difference - factors[0].T @ steps[0] - factors[1].T @ steps[1])),
        [cp.norm(u) <= kappa for u, kappa in zip(steps, kappas, strict=True)],
    )
    bounds = separate(factors, kappas, difference, Settings(1e-6))
    assert bounds.lower == pytest.approx(program.solve(solver="CLARABEL"), rel=1e-6, abs=1e-7)
    assert bounds.relative_gap < 1e-6


@pytest.mark.parametrize("max_iter", [1, 2, None])
@pytest.mark.parametrize("seed", range(10))
def test_bounds_hold_however_early_the_solver_stops(seed, max_iter):
    factors, difference, _ = ellipsoids(seed)
    exact, early = Frontier(factors, difference).touch(), Frontier(factors, difference).touch(max_iter)
    assert early.lower * (1 - 1e-8) <= exact.lower <= early.upper * (1 + 1e-8)
    kappas = exact.lower * np.array([0.8, 0.5])
    bounds = separate(factors, kappas, difference, Settings(1e-6, max_iter))
    norms, closed = reach(factors, bounds)
    assert np.all(norms <= kappas * (1 + 1e-7))
    assert np.linalg.norm(difference - closed) == pytest.approx(bounds.upper)
    widths = [np.linalg.norm(F @ bounds.coef) for F in factors]
    assert np.linalg.norm(bounds.coef) == pytest.approx(1)
    assert bounds.coef @ difference - kappas @ widths == pytest.approx(bounds.lower)


@pytest.mark.parametrize("seed", range(30))
def test_largest_radius_is_the_cone_programs(seed):
    factors, difference, rng = ellipsoids(seed)
    frontier, side = Frontier(factors, difference), seed % 2
    other = min(frontier.limit(1 - side), 3 * frontier.touch().lower) * rng.choice([0, 0.3, 0.7, 0.99])
    steps = [cp.Variable(len(F)) for F in factors]
    meet = factors[0].T @ steps[0] + factors[1].T @ steps[1] == difference
    program = cp.Problem(cp.Minimize(cp.norm(steps[side])), [meet, cp.norm(steps[1 - side]) <= other])
    optimum, bounds = program.solve(solver="CLARABEL"), frontier.largest(side, other)
    assert bounds.lower == pytest.approx(optimum, rel=1e-5, abs=1e-7)
    assert bounds.relative_gap < 1e-8
    early = frontier.largest(side, other, max_iter=2)
    assert early.lower * (1 - 1e-8) <= bounds.lower <= early.upper * (1 + 1e-8)
