"""The robust ν-SVM: outliers cannot spoil it, and it minimizes what it says."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.svm import NuSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from tests.cases import blobs

TEST = blobs(5000, d=5, shift=1.5, seed=99)


def corrupted(distance, seed=0, among=400):
    """400 rows, of which 5% are moved to the wrong side. The first 200 are the positive class."""
    X, y = blobs(200, d=5, shift=1.5, seed=seed)
    bad = np.random.default_rng(seed).choice(among, 20, replace=False)
    X[bad, 0] -= distance * y[bad]
    return X, y, bad


def robust(**settings):
    return ds.RobustNuSVC(**{"nu": 0.5, "mu": 0.08, "kernel": "linear"} | settings)


@pytest.mark.parametrize("distance", [10, 1e3, 1e6])
@pytest.mark.parametrize(("seed", "among"), [(0, 400), (1, 400), (2, 200), (3, 200)])
def test_far_outliers_are_flagged_and_cost_under_a_point(distance, seed, among):
    X, y, bad = corrupted(distance, seed, among)
    model, clean = robust().fit(X, y), robust().fit(*corrupted(0, seed)[:2])
    assert model.outliers_[bad].all()
    assert model.outliers_.sum() == 32
    assert abs(model.score(*TEST) - clean.score(*TEST)) < 0.01
    assert clean.score(*TEST) > 0.92


@pytest.mark.parametrize("distance", [10, 1e3, 1e6])
def test_the_same_outliers_make_the_plain_hulls_meet(distance):
    X, y, _ = corrupted(distance)
    with pytest.warns(ds.OverlapWarning):
        plain = ds.NuSVC(kernel="linear").fit(X, y)
    assert distance == 10 or plain.score(*TEST) < 0.65


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_default_width_is_not_spoiled(kernel):
    X, y, _ = corrupted(1e6)
    assert robust(kernel=kernel, coef0=1, tol=1e-4).fit(X, y).score(*TEST) > 0.91


def test_far_rows_on_their_own_side_are_kept():
    X, y, bad = corrupted(-1e6)
    model = robust().fit(X, y)
    assert not model.outliers_[bad].any()
    assert model.score(*TEST) > 0.92


def test_flipped_labels_are_found_with_a_kernel():
    X, y = make_moons(160, noise=0.1, random_state=0)
    y[:8] = 1 - y[:8]
    model = robust(nu=0.3, mu=0.05, kernel="rbf", gamma=2).fit(X, y)
    assert_array_equal(np.flatnonzero(model.outliers_), np.arange(8))


def test_objective_is_the_stated_one_and_no_trimming_does_better_for_this_classifier():
    X, y, _ = corrupted(10)
    model = robust(tol=1e-9).fit(X, y)
    # The objective is quadratic along the ray through (w, b, ρ) = (coef, intercept, 1).
    losses = np.maximum(1 - y * model.decision_function(X), 0)
    assert_allclose(losses[~model.outliers_].sum(), np.sort(losses)[:-32].sum())
    slope = losses[~model.outliers_].sum() / 400 - 0.42
    assert_allclose(model.objective_, -(slope**2) / (2 * np.sum(model.coef_**2)), rtol=1e-7)


def test_reaches_the_global_optimum_of_a_small_problem():
    X, y = blobs(7, shift=1.5, seed=1)
    X[[0, 8], 0] *= -3
    nu, mu = 0.5, 2 / 14

    def objective(dropped):
        rest = np.delete(np.arange(14), dropped)
        solution = ds.solve(ds.Problem(X[rest], y[rest], ds.NuHinge((nu - mu) / (1 - mu))))
        return -(((nu - mu) * solution.distance) ** 2) / 8

    best = min(combinations(range(14), 2), key=objective)
    model = robust(nu=nu, mu=mu).fit(X, y)
    assert tuple(np.flatnonzero(model.outliers_)) == best
    assert_allclose(model.objective_, objective(best), rtol=1e-5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_without_trimming_it_is_the_nu_svm(kernel):
    X, y = blobs(40, shift=1.5)
    model = robust(mu=0, kernel=kernel, tol=1e-9).fit(X, y)
    peer = NuSVC(kernel=kernel, tol=1e-9, max_iter=10**6).fit(X, y)
    assert not model.outliers_.any()
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-3)


def test_weights_are_repeats_and_indices_are_the_callers():
    X, y, bad = corrupted(1e3)
    counts = np.arange(400) % 3
    weighted = robust(mu=0.1, tol=1e-9).fit(X, y, sample_weight=counts)
    repeated = robust(mu=0.1, tol=1e-9).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-4)
    assert_array_equal(weighted.outliers_[bad], counts[bad] > 0)


def test_sparse_precomputed_moved_and_rescaled_rows_agree():
    X, y, _ = corrupted(10)
    expected = robust(tol=1e-9).fit(X, y)
    for rows, kernel in (
        (sparse.csr_array(X), "linear"),
        (X @ X.T, "precomputed"),
        (X + 1e7, "linear"),
        (X * 1e-3, "linear"),
    ):
        model = pickle.loads(pickle.dumps(robust(kernel=kernel, tol=1e-9).fit(rows, y)))
        assert_array_equal(model.outliers_, expected.outliers_)
        assert_allclose(model.decision_function(rows), expected.decision_function(X), atol=1e-3)


def test_each_pair_of_classes_has_its_own_outliers():
    X, y = load_iris(return_X_y=True)
    X[0] = 1e4 * X[120]
    model = robust().fit(X, y)
    assert model.outliers_.shape == (3, 150)
    assert model.outliers_[:, 0].tolist() == [True, True, False]
    assert model.score(X[1:], y[1:]) > 0.92


@pytest.mark.parametrize(("nu", "mu"), [(0.5, 0.17), (0.9, 0.2), (1.0, 0.5)])
def test_warns_outside_the_safe_region_and_still_fits(nu, mu):
    X, y, _ = corrupted(10, among=200)
    with pytest.warns(UserWarning, match="safe region"):
        assert robust(nu=nu, mu=mu).fit(X, y).score(*TEST) > 0.85


def test_the_edge_of_the_safe_region_is_safe():
    assert robust(nu=0.7, mu=0.1).fit(*corrupted(1e3, among=200)[:2]).score(*TEST) > 0.92


def test_hulls_that_meet_are_reported():
    X, y = blobs()
    with pytest.warns(ds.OverlapWarning, match="Fitted at nu_"):
        model = robust(nu=0.1, mu=0.01).fit(X, y)
    assert model.nu_ > 0.1
    assert model.score(X, y) > 0.8
    with pytest.warns(ds.OverlapWarning, match="heavier class"):
        model = robust(nu=0.3, mu=0.01).fit(np.ones((30, 2)), np.arange(30) < 18)
    assert model.predict(X).all()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"mu": 0.5}, "less than nu"), ({"mu": -0.1}, "mu must be"), ({"nu": 0.9}, "nu_max = 0.5")],
)
def test_refusals(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        robust(**settings).fit(*blobs(10, negatives=30))


@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning", "ignore:.*outside the safe region")
@parametrize_with_checks(
    [ds.RobustNuSVC(nu=0.4)],
    expected_failed_checks=lambda _: {
        "check_class_weight_classifiers": "Its weights make nu_max tiny.",
        "check_sample_weight_equivalence_on_dense_data": "Its margins tie, so rounding picks the outliers.",
        "check_sample_weight_equivalence_on_sparse_data": "Its margins tie, so rounding picks the outliers.",
    },
)
def test_scikit_learn_checks(estimator, check):
    if "estimator_sparse" in str(check):
        # Its rows are noise, fitted in nine formats. A large nu spares as many searches for nu_min.
        estimator = clone(estimator).set_params(nu=0.95, mu=0.01, class_weight="balanced")
    check(estimator)
