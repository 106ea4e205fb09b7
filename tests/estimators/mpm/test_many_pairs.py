"""Classical MPM's pairs, fitted as one batch, against each pair fitted alone and against CVXPY."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dualsets as ds
from dualsets._solvers.mpm import batch


def classes(seed, n_classes=5, d=6):
    """They differ in size, in shape and in scale."""
    random = np.random.default_rng(seed)
    sizes = random.integers(4, 60, n_classes)
    shapes = random.normal(size=(n_classes, d, d)) * 10 ** random.uniform(-1, 1, (n_classes, 1, 1))
    X = np.vstack(
        [random.normal(size=(n, d)) @ A + random.normal(0, 4, d) for n, A in zip(sizes, shapes, strict=True)]
    )
    return X * 10 ** random.uniform(-2, 2, d) + 100, np.repeat(np.arange(n_classes), sizes)


@pytest.mark.parametrize("steps", [batch._MAX_STEPS, 2], ids=["settled", "left to the single solver"])
@pytest.mark.parametrize("seed", range(6))
def test_each_pair_is_the_fit_to_its_own_rows(seed, steps, monkeypatch):
    monkeypatch.setattr(batch, "_MAX_STEPS", steps)
    X, y = classes(seed)
    model = ds.MPMClassifier().fit(X, y)
    for k, pair in enumerate(combinations(range(5), 2)):
        alone = ds.MPMClassifier().fit(X[np.isin(y, pair)], y[np.isin(y, pair)])
        assert model.kappa_max_[k] == pytest.approx(alone.kappa_max_, rel=2e-6)
        assert model.gap_[k] <= 1e-6 * alone.kappa_max_
        assert_allclose(model.ridge_[k], alone.ridge_, rtol=1e-6)
        assert_allclose(model.closest_points_[k], alone.closest_points_, rtol=1e-4)
        expected = alone.decision_function(X)
        assert_allclose(X @ model.coef_[k] + model.intercept_[k], expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("steps", [1, 2, batch._MAX_STEPS])
def test_the_bounds_hold_however_early_it_stops(steps, monkeypatch):
    monkeypatch.setattr(batch, "_MAX_STEPS", steps)
    random = np.random.default_rng(0)
    roots, difference = random.normal(size=(4, 2, 3, 5)) * [[[1]], [[5]]], random.normal(size=(4, 5))
    ridges = random.uniform(0.1, 1, (4, 2, 5))
    found = batch.touch(roots.transpose(0, 1, 3, 2) @ roots, ridges, difference, 1e-6)
    for pair in range(4):
        w = cp.Variable(5)
        spreads = [cp.norm(np.vstack([roots[pair, s], np.diag(ridges[pair, s] ** 0.5)]) @ w) for s in (0, 1)]
        kappa = 1 / cp.Problem(cp.Minimize(sum(spreads)), [difference[pair] @ w == 1]).solve()
        assert found.lower[pair] * (1 - 1e-7) <= kappa <= found.upper[pair] * (1 + 1e-7)
    assert np.all(found.upper <= found.lower * (1 + 1e-6)) == (steps > 2)
