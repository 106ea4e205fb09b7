"""The extended ν-SVM against a search over all directions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from tests.cases import blobs


def extended(nu=0.1, **settings):
    return ds.NuSVC(nu, kernel="linear", on_overlap="extend", **settings)


def least_over_level(margins, nu, m):
    """min over u of −u + Σ 2·max(u − margin, 0)/(ν·m) for each column. Some margin attains it."""
    u = np.sort(margins, axis=0)
    below = np.arange(len(u))[:, None] * u - (np.cumsum(u, axis=0) - u)
    return (2 * below / (nu * m) - u).min(axis=0)


def objective(X, y, nu, directions):
    """For each column of directions, at the best b and ρ: the levels ρ ∓ b separate by class."""
    return sum(least_over_level(sign * X[y == sign] @ directions, nu, len(y)) for sign in (1, -1))


@pytest.mark.parametrize("nu", [0.02, 0.1, 0.2])
@pytest.mark.parametrize("seed", range(6))
def test_two_dimensions_against_brute_force(seed, nu):
    X, y = blobs(60, shift=0.7, seed=seed, negatives=80)
    X = X @ (np.eye(2) + 0.3 * np.random.default_rng(seed).standard_normal((2, 2))) + 5
    model = extended(nu).fit(X, y)
    angles = np.linspace(0, 2 * np.pi, 3000)
    least = objective(X, y, nu, np.array([np.cos(angles), np.sin(angles)])).min()
    # The objective at the returned w and b, with only ρ left to choose.
    margins = y * model.decision_function(X)
    ours = 2 * least_over_level(margins[:, None], 2 * nu, len(y))[0]
    assert_allclose(np.linalg.norm(model.coef_), 1)
    assert 0 < least - 5e-3 <= ours <= least + 1e-9
    assert not hasattr(model, "solution_")
    assert model.nu_ == nu


def test_many_dimensions_reach_a_local_optimum():
    X, y = blobs(600, d=6)
    model = extended().fit(X, y)
    nearby = model.coef_.T + 1e-4 * np.random.default_rng(0).standard_normal((6, 300))
    assert (
        objective(X, y, 0.1, model.coef_.T)
        <= objective(X, y, 0.1, nearby / np.linalg.norm(nearby, axis=0)).min()
    )
    assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_, atol=1e-7)
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore:.*no better than chance")
def test_the_weights_prove_a_local_optimum_on_rows_with_ties(seed):
    """They are a point of each hull, and the two differ by the depth along w."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [2, 3, 5, 100][seed % 4], (300, 25 if seed < 4 else 4)).astype(float)
    X, y = np.r_[X, X[:100]], rng.choice([-1, 1], 400)
    model = extended(0.3).fit(sparse.csr_array(X) if seed % 3 else X, y)
    w = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    weights = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    alpha = -weights[0] * y[model.support_] * objective(X, y, 0.3, w.T)
    assert_allclose(weights @ X[model.support_], w, atol=1e-8)
    assert_allclose([alpha[y[model.support_] == sign].sum() for sign in (1, -1)], 1)
    assert np.all((alpha >= 0) & (alpha <= 2 / (0.3 * 400) + 1e-9))


def test_progress_is_shown(capsys):
    extended(verbose=True).fit(*blobs())
    assert "overlap=" in capsys.readouterr().err


def test_too_few_steps_are_reported(monkeypatch):
    monkeypatch.setattr("dualsets._solvers.nonconvex.extended.MAX_ROUNDS", 1)
    with pytest.warns(ConvergenceWarning, match="short of a local optimum"):
        assert extended().fit(*blobs(300, d=8)).fit_status_ == 1


def test_weights_sparsity_and_units_change_nothing():
    X, y = blobs()
    counts = np.arange(200) % 3
    expected = extended().fit(X.repeat(counts, axis=0), y.repeat(counts)).decision_function(X)
    for rows, unit in ((X, 1), (sparse.csr_array(X), 1), (X + 1e5, 1), (X * 1e-3, 1e-3), (X * 1e6, 1e6)):
        model = extended().fit(rows, y, sample_weight=counts)
        assert_allclose(model.decision_function(rows) / unit, expected, atol=1e-7)


def test_constant_and_repeated_columns_do_not_attract_w():
    X, y = blobs()
    padded = np.c_[X, X, np.full(200, 3.0)]
    expected = np.sqrt(2) * extended().fit(X, y).decision_function(X)
    assert_allclose(extended().fit(padded, y).decision_function(padded), expected, atol=1e-8)


def test_only_pairs_that_overlap_are_extended():
    X, y = load_iris(return_X_y=True)
    model = extended(0.03, probability=True, random_state=0).fit(X, y)
    assert [solution is None for solution in model.solution_] == [False, False, True]
    assert model.score(X, y) > 0.95
    assert np.mean(model.predict_proba(X)[np.arange(150), y]) > 0.8
    parted = extended(0.5).fit(X, y)
    assert_allclose(parted.coef_, clone(parted).set_params(on_overlap="raise").fit(X, y).coef_)


def test_a_useless_optimum_is_reported():
    X, y = blobs()
    rare = np.c_[X, np.arange(200) == 7]
    with pytest.warns(ds.OverlapWarning, match="no better than chance"):
        extended().fit(rare, y)
    with pytest.warns(ds.OverlapWarning, match="heavier class"):
        extended().fit(np.ones((200, 2)), y)


def test_other_kernels_and_blocked_rows_are_refused(tmp_path):
    with pytest.raises(ValueError, match='needs kernel="linear"'):
        ds.NuSVC(on_overlap="extend").fit(*blobs())
    X = np.memmap(tmp_path / "rows", dtype=float, mode="w+", shape=(2200, 1000))
    with pytest.raises(ValueError, match="all the rows in memory"):
        extended().fit(X, np.arange(2200) % 2)
