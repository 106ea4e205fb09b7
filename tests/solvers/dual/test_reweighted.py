"""A reweighted hinge with a kernel, by the dual solver alone, against the conic one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from dualsets._solvers import subspace
from dualsets._solvers.dual import reweighted
from tests.cases import blobs
from tests.reweighted_cases import Cubic, assert_inside

X, Y = blobs(40, d=4)
GROUPS = 2 * (X[:, 0] > 0) + (Y > 0)
WEIGHTS = np.random.default_rng(0).integers(0, 3, len(Y))
SETS = [ds.CVaR(0.7), ds.ChiSquare(0.1), ds.KL(0.05), ds.TotalVariation(0.02), ds.Divergence(Cubic(), 0.01)]


@pytest.fixture
def alone(monkeypatch):
    monkeypatch.setattr(subspace, "_MAX_ROUNDS", 0)


def problem_of(Q, X=X, y=Y, **settings):
    settings = settings if "radius" in settings else {"penalty": 0.01} | settings
    return ds.Problem(X, y, ds.Hinge(), kernel=ds.RBF(0.3), fit_margin=False, reweighting=Q, **settings)


@pytest.mark.parametrize("settings", [{}, {"radius": 2.5, "fit_intercept": False}], ids=["penalty", "ball"])
@pytest.mark.parametrize(
    ("Q", "groups"), [*((Q, None) for Q in SETS[:4]), (ds.WorstGroup(), GROUPS), (ds.KL(0.1), GROUPS)]
)
def test_its_bounds_hold_the_conic_optimum(Q, groups, settings, alone):
    problem = problem_of(Q, subgroups=groups, sample_weight=WEIGHTS, **settings)
    solution, conic = ds.solve(problem), ds.solve(problem, solver="primal")
    assert solution.status == "optimal"
    assert solution.primal_value == pytest.approx(conic.primal_value, rel=2e-6)
    assert solution.dual_value <= conic.primal_value + 1e-12
    assert_inside(Q, solution.worst_weights, WEIGHTS / WEIGHTS.sum(), groups)


@pytest.mark.parametrize("Q", SETS, ids=repr)
def test_a_weight_is_a_repetition(Q, alone):
    weighted = ds.solve(problem_of(Q, sample_weight=WEIGHTS), tol=1e-8)
    repeated = ds.solve(problem_of(Q, X.repeat(WEIGHTS, axis=0), Y.repeat(WEIGHTS)), tol=1e-8)
    assert weighted.primal_value == pytest.approx(repeated.primal_value, rel=2e-8)
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=5e-3)


def test_rows_that_the_worst_case_leaves_out_are_not_kept(alone):
    solution = ds.solve(problem_of(ds.CVaR(0.5), *blobs(300, d=4)))
    assert len(solution._function.weights) < 0.6 * 600


def test_a_path_goes_on_from_each_solution(alone):
    problems = [problem_of(Q) for Q in (None, SETS[0], None, *SETS, SETS[-1])]
    path = ds.solve_path(problems)
    assert_allclose([s.primal_value for s in path], [ds.solve(p).primal_value for p in problems], rtol=2e-6)
    assert path[-1].n_iter < ds.solve(problems[-1]).n_iter


@pytest.mark.parametrize("trials", [1, 3])
def test_a_subspace_finishes_what_it_leaves(trials, monkeypatch):
    expected = ds.solve(problem := problem_of(ds.KL(0.05))).primal_value
    monkeypatch.setattr(reweighted, "_MAX_TRIALS", trials)
    assert ds.solve(problem).primal_value == pytest.approx(expected, rel=2e-6)


def test_max_iter_counts_the_rounds_of_all_the_trials():
    with pytest.warns(ConvergenceWarning):
        assert ds.solve(problem_of(ds.KL(0.05)), max_iter=7).n_iter == 7
