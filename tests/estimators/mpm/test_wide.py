"""Linear MPM with many more columns than rows."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import dualsets as ds
from tests.cases import blobs


def in_columns(monkeypatch):
    monkeypatch.setattr("dualsets._solvers.mpm.linear._FEW_COLUMNS", 5000)


@pytest.mark.parametrize("kappa", ["max", (0.2, 0.6), ("max", 0.5), "min_error"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("ridge", [3, "auto"])
def test_the_span_of_the_rows_gives_the_same_fit(monkeypatch, kappa, form, ridge):
    X, y = blobs(15, d=120, negatives=10)
    X[:, 5], X[:, 6], X[7] = 3.0, X[:, 6] + 1e4, X[8]
    weights, new = np.arange(25) % 4, X + blobs(15, d=120, negatives=10, seed=1)[0]
    model = ds.MPMClassifier(kappa, ridge=ridge, tol=1e-13).fit(form(X), y, weights)
    in_columns(monkeypatch)
    plain = ds.MPMClassifier(kappa, ridge=ridge, tol=1e-13).fit(X, y, weights)
    # Only here is the span found by iteration, which leaves w free by the root of the gap.
    atol = 3e-7 if ridge == "auto" and model.distance_ else 1e-8
    assert_allclose(model.decision_function(new), plain.decision_function(new), atol=atol)
    assert_allclose(model.worst_case_rates_, plain.worst_case_rates_, atol=atol / 10)
    assert_allclose(model.closest_points_, plain.closest_points_, atol=10 * atol)


@pytest.mark.parametrize("kappa", ["max", 0.3, (0.9, 0.1)])
@pytest.mark.parametrize("decades", [1, 5])
def test_the_default_ridge_on_columns_of_any_scale(monkeypatch, kappa, decades):
    X, y = blobs(15, d=120, negatives=10, shift=3)
    X *= 10 ** np.random.default_rng(0).uniform(-decades, decades, 120)
    model = ds.MPMClassifier(kappa).fit(X, y)
    in_columns(monkeypatch)
    plain = ds.MPMClassifier(kappa).fit(X, y)
    assert model.kappa_max_ == pytest.approx(plain.kappa_max_, rel=1e-9)
    assert model.distance_ == pytest.approx(plain.distance_, rel=1e-6)
    (U, V), w = model.sets_, model.coef_[0]
    assert -U.support(-w) - V.support(w) == pytest.approx(model.distance_, abs=1e-9)


@pytest.mark.parametrize("largest", [0, 6])
def test_columns_of_low_rank_and_any_scale_have_the_kappa_max_of_their_source(largest):
    X, y = blobs(20, d=5)
    rng = np.random.default_rng(0)
    wide = X @ rng.standard_normal((5, 200))
    wide[:, :2] *= 10.0 ** (2 * largest)
    assert ds.kappa_max(wide * 10 ** rng.uniform(-largest, 0, 200), y) == pytest.approx(ds.kappa_max(X, y))


@pytest.mark.parametrize("columns", [4900, 100_000])
def test_memory_follows_the_rank(columns):
    X, y = sparse.random_array((100, columns), density=30 / columns, format="csr", rng=0), np.arange(100) % 2
    tracemalloc.start()
    try:
        model = ds.MPMClassifier(0.02, ridge=100).fit(X, y)
        assert ds.kappa_max(X, y) == np.inf
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    assert len(pickle.dumps(model)) < 3e5 + 24 * columns
    w = model.coef_[0]
    assert -model.sets_[0].support(-w) - model.sets_[1].support(w) == pytest.approx(model.distance_)
