"""Smooth losses with an l1 penalty, by the optimality conditions and against liblinear."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

import dualsets as ds
from tests.cases import blobs, cancer
from tests.robust_cases import assert_robustly_certified


class Cubic(ds.Loss):
    def value(self, z):
        return np.maximum(1 + z, 0) ** 3

    def derivative(self, z):
        return 3 * np.maximum(1 + z, 0) ** 2


LOSSES = [
    ds.Logistic(),
    ds.TruncatedQuadratic(),
    ds.Quadratic(),
    ds.Exponential(),
    ds.EstimationError(1),
    Cubic(),
]


@pytest.fixture(autouse=True)
def alone(monkeypatch):
    """Without the augmented Lagrangian, which would otherwise finish what proximal steps leave."""
    monkeypatch.setattr("dualsets._solvers.newton.objective.Envelope", None)


@pytest.fixture(params=["matrix", "columns"])
def hessian(request, monkeypatch):
    monkeypatch.setattr("dualsets._solvers.coordinate.hessians._MATRIX_PASSES", np.inf)
    if request.param == "columns":
        monkeypatch.setattr("dualsets._solvers.coordinate.hessians._MATRIX_COLUMNS", 0)


def lasso(X, y, weight, loss=LOSSES[0], **options):
    return ds.Problem(X, y, loss, norm=1, norm_penalty=weight, **{"fit_margin": False} | options)


def drawn(seed):
    """Tall or wide, dense or sparse, with empty, repeated and shifted columns, and any offsets."""
    rng = np.random.default_rng(seed)
    m, d = [(80, 10), (30, 300), (200, 40)][seed % 3]
    X = (
        rng.standard_normal((m, d))
        * (rng.random((m, d)) < rng.choice([0.2, 1]))
        * 10 ** rng.uniform(-1, 1, d)
    )
    y = np.where(X[:, :4].sum(axis=1) + rng.standard_normal(m) > 0, 1, -1)
    X[:, 4], X[:, 5], X[:, 6] = X[:, 0], 0, X[:, 6] + 20
    loss, penalty = LOSSES[seed // 3 % len(LOSSES)], rng.choice([None, 1e-3, 0.1])
    return lasso(
        sparse.csr_array(X) if seed % 2 else X,
        y,
        10 ** rng.uniform(-2.5, -1),
        loss,
        penalty=penalty,
        fit_margin=bool(penalty and loss != ds.Logistic() and rng.random() < 0.5),
        fit_intercept=bool(rng.random() < 0.7),
        sample_weight=rng.integers(0, 4, m) if rng.random() < 0.5 else None,
    )


@pytest.mark.parametrize("seed", range(18))
def test_random_problems_are_certified(seed, hessian):
    problem = drawn(seed)
    assert_robustly_certified(problem, solution := ds.solve(problem))
    assert solution.coef[5] == 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_it_has_liblinears_zeros_and_coefficients(form, hessian):
    X, y = cancer()
    peer = LinearSVC(C=0.1, penalty="l1", fit_intercept=False, tol=1e-10, max_iter=10**5, random_state=0)
    expected = peer.fit(X, y).coef_[0]
    coef = ds.solve(
        lasso(form(X), y, 10 / len(y), ds.TruncatedQuadratic(), fit_intercept=False), tol=1e-11
    ).coef
    assert_array_equal(coef == 0, expected == 0)
    assert_allclose(coef, expected, atol=1e-5)


def test_w_is_zero_from_the_largest_correlation_on():
    X, y = blobs(d=5)
    limit = np.abs(y @ X).max() / (2 * len(y))
    assert ds.solve(lasso(X, y, 1.001 * limit)).overlap
    assert np.count_nonzero(ds.solve(lasso(X, y, 0.999 * limit)).coef) == 1


def test_a_path_takes_fewer_steps_and_a_poor_start_does_no_harm():
    X, y = cancer()
    problems = [lasso(X, y, weight) for weight in np.geomspace(0.05, 0.002, 8)]
    warm, cold = ds.solve_path(problems), [ds.solve(problem) for problem in problems]
    assert sum(s.n_iter for s in warm) < 0.6 * sum(s.n_iter for s in cold)
    assert_allclose([s.primal_value for s in warm], [s.primal_value for s in cold], rtol=2e-6)
    opposite = lasso(1000 * X, 1 - y, 10.0, ds.Exponential())
    assert_robustly_certified(opposite, ds.solve(opposite, start=warm[-1]))


def test_too_few_steps_are_reported():
    with pytest.warns(ConvergenceWarning, match="after 2 steps"):
        solution = ds.solve(lasso(*cancer(), 1e-3), max_iter=2)
    assert solution.dual_value < ds.solve(lasso(*cancer(), 1e-3)).primal_value < solution.primal_value
