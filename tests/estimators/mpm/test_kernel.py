"""Kernel MPM from products alone, against the linear MPM on the kernel's exact coordinates."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

import dualsets as ds
from dualsets._solvers.mpm import kernel
from tests.cases import blobs

X, Y = blobs(80, d=4, negatives=40, shift=1.5)
WEIGHTS = np.arange(120) % 3 + 1.0
VALUES = {
    "max": lambda model: model.kappa_max_,
    0.3: lambda model: model.distance_,
    (0.9, 0.1): lambda model: model.distance_,
    ("max", 1): lambda model: model.kappa_[0],
    (0.2, "max"): lambda model: model.kappa_[1],
    "min_error": lambda model: model.worst_case_accuracy_,
}


@pytest.fixture(autouse=True)
def small_factor(monkeypatch):
    """As on many rows: a factor of low rank, and no matrix held."""
    monkeypatch.setattr(kernel, "_FACTOR_ENTRIES", 12 * len(X))
    monkeypatch.setattr(kernel, "HELD_ROWS", 0)


@cache
def coordinates():
    values, vectors = np.linalg.eigh(ds.RBF(0.3)(X))
    return vectors * np.sqrt(values)


def exact(kappa, ridge):
    # Centred, the rows vary in one direction fewer than there are coordinates.
    return ds.MPMClassifier(kappa, ridge=ridge * 120 / 119, tol=1e-10).fit(coordinates(), Y, WEIGHTS)


def fit(kappa, ridge, **settings):
    return ds.MPMClassifier(kappa, ridge=ridge, kernel="rbf", gamma=0.3, **settings).fit(X, Y, WEIGHTS)


@pytest.mark.filterwarnings("ignore:The covariances")
@pytest.mark.parametrize("kappa", VALUES)
@pytest.mark.parametrize("ridge", [1, 0.01])
def test_the_optimum_is_within_the_gap(kappa, ridge):
    optimum, value = exact(kappa, ridge), VALUES[kappa]
    for tol in 1e-2, 1e-8:
        model = fit(kappa, ridge, tol=tol)
        assert -1e-10 <= value(optimum) - value(model) <= model.gap_ + 1e-10
        assert model.gap_ <= 1.1 * tol * max(value(model), 1)
    assert model.kappa_max_ == pytest.approx(optimum.kappa_max_, rel=1e-8)
    assert_allclose(model.decision_function(X), optimum.decision_function(coordinates()), atol=1e-3)


@pytest.mark.parametrize("kappa", VALUES)
def test_the_default_ridge_is_certified_too(monkeypatch, kappa):
    model, value = fit(kappa, "auto", tol=1e-3), VALUES[kappa]
    monkeypatch.undo()
    assert -1e-10 <= value(fit(kappa, "auto", tol=1e-10)) - value(model) <= model.gap_ + 1e-10


def test_a_fit_that_is_cut_short_warns_and_its_gap_holds(monkeypatch):
    monkeypatch.setattr(kernel, "_MAX_STEPS", 3)
    with pytest.warns(ConvergenceWarning, match="relative gap"):
        model = fit("max", 0.1)
    assert model.kappa_max_ < exact("max", 0.1).kappa_max_ < model.kappa_max_ + model.gap_


@pytest.mark.parametrize("kappa", [(30, 10), (0, 30)])
def test_ellipsoids_overlap_where_they_do_in_the_whole_space(kappa):
    with pytest.warns(ds.OverlapWarning):
        found, expected = fit(kappa, 0.1), exact(kappa, 0.1)
    assert found.kappa_ == pytest.approx(expected.kappa_, rel=1e-6)


def test_a_rate_that_only_the_whole_space_can_meet_is_not_refused():
    limit = exact(("max", 0), 0.1).kappa_[0]
    assert fit((0.999 * limit, "max"), 0.1).kappa_[1] > 0
    with pytest.raises(ValueError, match="largest that can be met"):
        fit((1.001 * limit, "max"), 0.1)


@pytest.mark.parametrize("kappa", ["max", "min_error"])
def test_a_kernel_that_sees_no_neighbours(kappa):
    # K = I, so the subspace holds the optimum after two steps, and later residuals are only rounding.
    model = ds.MPMClassifier(kappa, kernel="rbf", gamma=1e6, tol=1e-14).fit(X, Y)
    assert model.kappa_max_ == pytest.approx(np.sqrt(120 / 119), rel=1e-12)


def test_classes_of_the_same_rows_have_equal_means():
    with pytest.warns(ds.OverlapWarning, match="are equal"):
        ds.MPMClassifier(kernel="rbf").fit(np.r_[X[:60], X[:60]], np.arange(120) < 60)


def test_a_path_keeps_the_subspace(monkeypatch):
    made, first_factor = [], kernel._first_factor
    monkeypatch.setattr(kernel, "_first_factor", lambda *given: made.append(1) or first_factor(*given))
    ds.PathSearchCV(ds.MPMClassifier(kernel="rbf"), {"kappa": [0.1, 0.2, 0.3]}, cv=2, refit=False).fit(X, Y)
    assert len(made) == 2


def test_blas_runs_on_one_thread(monkeypatch):
    seen, first_factor = [], kernel._first_factor
    monkeypatch.setattr(
        kernel, "_first_factor", lambda *given: seen.extend(threadpool_info()) or first_factor(*given)
    )
    with threadpool_limits(2):
        fit("max", "auto")
    assert {library["num_threads"] for library in seen if library["user_api"] == "blas"} <= {1}
