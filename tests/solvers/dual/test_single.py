"""The dual solver on single problems."""

import numpy as np
import pytest
from sklearn.svm import SVC

import dualsets as ds
from dualsets._solvers.dual.pieces import Pieces, table_of
from tests.cases import KERNEL_REFERENCES, LOSSES, assert_certified, blobs, cancer

FORMS = [
    {"radius": 3},
    {"penalty": 0.05},
    {"penalty": 0.01, "fit_margin": False},
    {"radius": 3, "fit_intercept": False},
    {"radius": 3, "fit_margin": False, "fit_intercept": False},
]


@pytest.mark.parametrize("row", KERNEL_REFERENCES, ids=str)
def test_reference_optima(row):
    solution = ds.solve(row.problem())
    assert solution.status == "optimal"
    assert solution.coef is solution.closest_points is solution.sets is None
    row.assert_met(solution)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("form", FORMS, ids=str)
def test_a_precomputed_linear_kernel_gives_the_linear_optimum(loss, form):
    X, y = blobs(30, d=70, negatives=45)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    linear = ds.solve(ds.Problem(X / 8, y, loss, sample_weight=weights, **form))
    problem = ds.Problem(X @ X.T / 64, y, loss, kernel="precomputed", sample_weight=weights, **form)
    solution = ds.solve(problem)
    assert_certified(problem, solution)
    assert solution.primal_value == pytest.approx(linear.primal_value, rel=2e-6, abs=1e-9)


@pytest.mark.parametrize(("loss", "form"), list(zip(LOSSES, 2 * FORMS, strict=False)), ids=str)
def test_more_rows_than_a_working_set(loss, form):
    """So many that the start comes from a sample, and rounds leave rows out."""
    problem = ds.Problem(*blobs(1400, d=6, shift=1.5, negatives=1700), loss, kernel=ds.RBF(0.2), **form)
    assert_certified(problem, ds.solve(problem))


def test_hinge_with_the_margin_held_is_the_kernel_c_svm():
    X, y = cancer()
    peer = SVC(C=2, gamma=0.03, tol=1e-10).fit(X, y)
    problem = ds.Problem(X, y, ds.Hinge(), penalty=1 / (2 * len(y)), fit_margin=False, kernel=ds.RBF(0.03))
    np.testing.assert_allclose(ds.solve(problem).decision_function(X), peer.decision_function(X), atol=1e-3)


@pytest.mark.parametrize("loss", [ds.TruncatedQuadratic(), ds.Exponential()], ids=repr)
def test_a_singular_kernel_with_a_radius_that_does_not_bind(loss):
    X, y = blobs(shift=0.5)
    linear = ds.solve(ds.Problem(X, y, loss, radius=10))
    solution = ds.solve(ds.Problem(X, y, loss, radius=10, kernel=ds.Polynomial(1, 1.0, 0.0)), tol=1e-5)
    np.testing.assert_allclose(solution.decision_function(X), linear.decision_function(X), atol=1e-2)


def test_the_whole_matrix_is_never_asked_for():
    sizes = []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return ds.RBF(0.2)(A, B)

    X, y = blobs(2100, d=6)
    solution = ds.solve(ds.Problem(X, y, ds.NuHinge(0.5), kernel=kernel))
    built_in = ds.solve(ds.Problem(X, y, ds.NuHinge(0.5), kernel=ds.RBF(0.2)))
    assert solution.primal_value == pytest.approx(built_in.primal_value, rel=2e-6)
    assert max(sizes) < len(y) ** 2 / 4


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_table_holds_the_conjugates_slopes(loss):
    """Each z in the table's subdifferential at a must make Fenchel's inequality tight."""
    a, table = np.clip(np.linspace(-1, 13, 1401), *loss.conjugate_domain), table_of(loss)
    for side in "left", "right":
        piece = Pieces(*table[(np.searchsorted(table[:, 0], a, side) - 1).clip(0)].T)
        z = piece.z + piece.bend * (a - piece.anchor)
        assert np.abs(loss(z) + loss.conjugate(a) - a * z).max() < 1e-8
        value = piece.value + (a - piece.anchor) * (piece.z + z) / 2
        # These are sums of trapezoids, and only tell the solver the objective's size.
        np.testing.assert_allclose(value, loss.conjugate(a), rtol=1e-4, atol=1e-4)
