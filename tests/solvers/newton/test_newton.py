"""The native linear solver, against reference optima, peers and recomputed bounds."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import dualsets as ds
from tests.cases import LINEAR_REFERENCES, LOSSES, assert_certified, blobs, cancer, peak_bytes


@pytest.mark.parametrize("row", LINEAR_REFERENCES, ids=str)
def test_reference_optima(row):
    solution = ds.solve(row.problem())
    assert solution.status == "optimal"
    row.assert_met(solution)


def test_hinge_with_the_margin_held_is_the_c_svm():
    X, y = cancer()
    peer = SVC(kernel="linear", C=0.5, tol=1e-10).fit(X, y)
    solution = ds.solve(ds.Problem(X, y, ds.Hinge(), penalty=1 / (0.5 * len(y)), fit_margin=False))
    np.testing.assert_allclose(solution.decision_function(X), peer.decision_function(X), atol=1e-3)


def test_logistic_with_the_margin_held_is_logistic_regression():
    X, y = cancer()
    peer = LogisticRegression(tol=1e-12, solver="newton-cholesky").fit(X, y)
    solution = ds.solve(ds.Problem(X, y, ds.Logistic(), penalty=1 / len(y), fit_margin=False))
    np.testing.assert_allclose(solution.decision_function(X), peer.decision_function(X), atol=1e-3)


def test_quadratic_with_the_margin_held_is_ridge_regression():
    X, y = blobs(d=4)
    expected = np.linalg.solve(X.T @ X / len(y) + 0.15 * np.eye(4), X.T @ y / len(y))
    problem = ds.Problem(X, y, ds.Quadratic(), penalty=0.3, fit_margin=False, fit_intercept=False)
    np.testing.assert_allclose(ds.solve(problem, tol=1e-14).coef, expected, atol=1e-7)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_a_radius_that_does_not_bind_still_gives_the_classifier(loss):
    """There z₊ = z₋, and the formula w = radius·(z₊ − z₋)/‖z₊ − z₋‖ would be 0/0."""
    X, y = blobs(shift=0.5)
    small, large = (ds.solve(ds.Problem(X, y, loss, radius=r, fit_margin=False)) for r in (1e2, 1e5))
    assert large.primal_value == pytest.approx(small.primal_value, rel=1e-6, abs=1e-9)
    assert np.linalg.norm(large.coef) < 10


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_sparse_rows_give_the_dense_optimum(loss):
    X, y = blobs(d=12, shift=2)
    X[np.abs(X) < 0.7] = 0
    X[:, 5] += 1e4
    dense, thin = (ds.solve(ds.Problem(form(X), y, loss)) for form in (np.array, sparse.csc_matrix))
    assert thin.primal_value == pytest.approx(dense.primal_value, rel=2e-6)


def text(rows, columns, words):
    """Word counts with a long-tailed vocabulary, labelled by a hidden linear rule."""
    generator = np.random.default_rng(0)
    places = np.repeat(np.arange(rows), words), (columns ** generator.random(rows * words)).astype(int)
    X = sparse.csr_array((np.ones(rows * words), places), shape=(rows, columns))
    scores = X @ generator.standard_normal(columns)
    return X, scores > np.median(scores)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize(
    "form", [{"radius": 3}, {"penalty": 0.01, "fit_margin": False}, {"fit_intercept": False}], ids=str
)
def test_wide_rows(loss, form):
    problem = ds.Problem(*text(150, 1500, 12), loss, **form)
    assert_certified(problem, ds.solve(problem))


def test_wide_dense_rows():
    problem = ds.Problem(*blobs(20, d=3000), ds.NuHinge(0.4))
    assert_certified(problem, ds.solve(problem))


@pytest.mark.parametrize("columns", [400, 100_000])
def test_sparse_rows_are_never_made_dense(columns):
    X, y = text(20_000 if columns == 400 else 1000, columns, 5)
    ds.solve(ds.Problem(X[:50], y[:50], ds.TruncatedQuadratic()))
    assert peak_bytes(lambda: ds.solve(ds.Problem(X, y, ds.TruncatedQuadratic()))) < 8 * np.prod(X.shape) / 4


def test_many_rows_take_less_than_one_more_copy():
    X, y = blobs(100_000, d=50)
    assert peak_bytes(lambda: ds.NuSVC(kernel="linear").fit(X, y)) < X.nbytes


def test_hard_margin_through_a_tiny_penalty():
    X, y = blobs(shift=4)
    solution = ds.solve(ds.Problem(X, y, ds.Hinge(), penalty=1e-8, fit_margin=False))
    hulls = ds.minimum_distance(ds.ConvexHull(X[y > 0]), ds.ConvexHull(X[y < 0]))
    assert 2 / np.linalg.norm(solution.coef) == pytest.approx(hulls.distance, rel=1e-4)


def test_a_tiny_radius_still_finds_the_direction():
    """Any w is within the tolerance of the optimum here."""
    X, y = blobs(d=3, negatives=60)
    solution = ds.solve(ds.Problem(X, y, ds.Exponential(), radius=1e-9))
    between = X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0)
    assert not solution.overlap
    np.testing.assert_allclose(solution.coef / 1e-9, between / np.linalg.norm(between), atol=1e-3)


def test_a_hard_margin_far_thinner_than_the_largest_column():
    """Unscaled, these hulls are 8e-5 apart, on rows of norm 700."""
    problem = ds.Problem(*load_breast_cancer(return_X_y=True), ds.NuHinge(0.005))
    assert_certified(problem, ds.solve(problem))


@pytest.mark.parametrize("rare", [0, 30])
def test_hessians_from_a_sample_of_rows_reach_the_peers_optimum(rare):
    """A column that only a few rows use is missing from the sample."""
    X, y = blobs(6000, d=40, shift=0.7)
    X[:, -1] = np.arange(len(y)) < rare
    peer = LogisticRegression(tol=1e-12, solver="newton-cholesky").fit(X, y)
    problem = ds.Problem(X, y, ds.Logistic(), penalty=1 / len(y), fit_margin=False)
    np.testing.assert_allclose(ds.solve(problem, tol=1e-10).coef, peer.coef_[0], atol=1e-3)
