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
    monkeypatch.setattr("dualsets._solvers.mpm.coordinates._FEW_COLUMNS", 5000)


@pytest.mark.parametrize("kappa", ["max", (0.2, 0.6), ("max", 0.5), "min_error"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_span_of_the_rows_gives_the_same_fit(monkeypatch, kappa, form):
    X, y = blobs(15, d=120, negatives=10)
    X[:, 5], X[:, 6], X[7] = 3.0, X[:, 6] + 1e4, X[8]
    weights, new = np.arange(25) % 4, X + blobs(15, d=120, negatives=10, seed=1)[0]
    model = ds.MPMClassifier(kappa, ridge=3).fit(form(X), y, weights)
    in_columns(monkeypatch)
    plain = ds.MPMClassifier(kappa, ridge=3).fit(X, y, weights)
    assert_allclose(model.decision_function(new), plain.decision_function(new), atol=1e-8)
    assert_allclose(model.worst_case_rates_, plain.worst_case_rates_, atol=1e-9)
    assert_allclose(model.closest_points_, plain.closest_points_, atol=1e-7)


@pytest.mark.parametrize("largest", [0, 6])
def test_columns_of_low_rank_and_any_scale_have_the_kappa_max_of_their_source(largest):
    X, y = blobs(20, d=5)
    rng = np.random.default_rng(0)
    wide = X @ rng.standard_normal((5, 200))
    wide[:, :2] *= 10.0 ** (2 * largest)
    assert ds.kappa_max(wide * 10 ** rng.uniform(-largest, 0, 200), y) == pytest.approx(ds.kappa_max(X, y))


def test_a_ridge_that_hides_columns_warns():
    X, y = blobs(20, d=2, shift=2)
    with pytest.warns(UserWarning, match="ridge hides 149 of them"):
        ds.MPMClassifier().fit(np.c_[1e8 * X[:, 1], np.tile(X[:, :1], 149)], y)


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
