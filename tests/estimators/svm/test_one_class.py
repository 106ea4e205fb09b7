"""`OneClassSVM`, against scikit-learn's and against its own definition."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from dualsets._estimators.svm import one_hull

RNG = np.random.default_rng(0)
X, NEW = RNG.standard_normal((151, 3)) + 2, 1.5 * RNG.standard_normal((40, 3)) + 2
COUNTS = RNG.integers(0, 4, len(X))


@pytest.fixture(params=["batch", "single"])
def route(request, monkeypatch):
    """Both ways to the dual solver: the second takes what the first leaves."""
    if request.param == "single":
        monkeypatch.setattr(one_hull.Hull, "_by_batch", lambda *arguments: None)


@pytest.mark.parametrize("nu", [0.03, 0.5, 0.9])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", laplacian_kernel])
def test_it_agrees_with_scikit_learn(kernel, nu, route):
    ours = ds.OneClassSVM(nu, kernel=kernel, tol=1e-12).fit(X)
    if callable(kernel):
        theirs, new = svm.OneClassSVM(nu=nu, kernel="precomputed", tol=1e-9).fit(kernel(X)), kernel(NEW, X)
    else:
        theirs, new = svm.OneClassSVM(nu=nu, kernel=kernel, tol=1e-9).fit(X), NEW
    close = {"atol": 1e-4 * theirs.offset_[0]}
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(new), **close)
    assert_allclose(ours.score_samples(NEW), theirs.score_samples(new), **close)
    assert_array_equal(ours.predict(NEW), theirs.predict(new))
    for name in "offset_", "intercept_", *["coef_"] * (kernel == "linear"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), strict=True, **close)
    for name in "support_", "n_support_", "fit_status_", *["shape_fit_"] * isinstance(kernel, str):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)
    assert_array_equal(ours.support_vectors_, X[ours.support_])


def test_the_solution_is_the_nearest_point_of_the_reduced_hull(route):
    nu, p = 0.2, COUNTS / COUNTS.sum()
    model = ds.OneClassSVM(nu, kernel="linear", tol=1e-9).fit(X, sample_weight=COUNTS)
    alpha, s = cp.Variable(len(X), nonneg=True), model.solution_
    nearest = cp.Problem(cp.Minimize(cp.norm(alpha @ X)), [cp.sum(alpha) == 1, alpha <= p / nu]).solve()
    assert s.status == "optimal" and s.distance == pytest.approx(nearest, rel=1e-6)
    assert s.alpha.sum() == pytest.approx(1) and np.all(s.alpha <= p / nu)
    assert_allclose(s.coef, s.alpha @ X, atol=1e-4)
    primal = s.coef @ s.coef / 2 - s.margin + p @ np.maximum(s.margin - X @ s.coef, 0) / nu
    assert (s.primal_value, s.dual_value) == pytest.approx(
        (primal, -np.sum((s.alpha @ X) ** 2) / 2), rel=1e-11
    )
    assert_allclose(model.decision_function(NEW), nu * COUNTS.sum() * (NEW @ s.coef - s.margin), atol=1e-2)


def test_a_rho_that_is_not_unique_is_the_least(route):
    rows = np.arange(1.0, 11)[:, None]
    assert ds.OneClassSVM(1, kernel="linear").fit(rows).solution_.margin == pytest.approx(5.5 * 10)
    model = ds.OneClassSVM(0.3, kernel="linear").fit(rows)
    assert model.solution_.margin == pytest.approx(2 * 3)
    assert_array_equal(model.predict(rows), [-1] * 2 + [1] * 8)


@pytest.mark.parametrize("gamma", [1e-14, 1e-9, 1e-4, "scale", 30, 1e9])
@pytest.mark.parametrize("nu", [1e-300, 1e-4, 0.02, 0.5, 1])
@pytest.mark.parametrize("copies", [1, 4])
def test_at_most_a_share_nu_are_outliers_and_none_is_on_the_boundary(gamma, nu, copies):
    rows = np.tile(X, (copies, 1))
    model = ds.OneClassSVM(nu, gamma=gamma).fit(rows)
    outliers = model.predict(rows) < 0
    assert outliers.mean() <= nu <= len(model.support_) / len(rows)
    assert_allclose(model.solution_.alpha[outliers], 1 / (nu * len(rows)))
    assert_array_equal(
        [model.predict(rows[[i]])[0] < 0 for i in model.support_[:20]], outliers[model.support_[:20]]
    )


def test_a_wide_kernel_gives_the_ball_of_its_limit():
    """As gamma falls, the boundary becomes a sphere that leaves out a share nu."""
    wide, wider = (ds.OneClassSVM(0.2, gamma=gamma).fit(X).predict(X) for gamma in (1e-4, 1e-8))
    assert np.count_nonzero(wide != wider) <= 1 and 0.17 < np.mean(wider < 0) <= 0.2


def test_a_weight_is_a_repetition(route):
    weighted = ds.OneClassSVM(0.3, tol=1e-12).fit(X, sample_weight=COUNTS)
    repeated = ds.OneClassSVM(0.3, tol=1e-12).fit(X.repeat(COUNTS, axis=0))
    assert_allclose(weighted.decision_function(NEW), repeated.decision_function(NEW), atol=1e-4)
    assert COUNTS[weighted.support_].all()


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_rows(kernel, route):
    rows, new = (sparse.csr_matrix(np.c_[part, np.zeros((len(part), 3000))]) for part in (X, NEW))
    model, plain = (ds.OneClassSVM(0.3, kernel=kernel, gamma=0.3, tol=1e-10).fit(part) for part in (rows, X))
    assert_allclose(model.decision_function(new), plain.decision_function(NEW), atol=1e-3)
    assert sparse.issparse(model.support_vectors_) and sparse.issparse(model.dual_coef_)
    assert kernel == "rbf" or model.coef_.shape == (1, 3003)


def test_a_precomputed_kernel(route):
    model = ds.OneClassSVM(0.3, kernel="precomputed", tol=1e-10).fit(rbf_kernel(X, gamma=0.3))
    expected = ds.OneClassSVM(0.3, gamma=0.3, tol=1e-10).fit(X).decision_function(NEW)
    assert_allclose(model.decision_function(rbf_kernel(NEW, X, gamma=0.3)), expected, atol=1e-3)
    with pytest.raises(ValueError, match="square"):
        model.fit(X)


def test_an_indefinite_kernel_is_uncertified_and_keeps_the_share():
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        model = ds.OneClassSVM(0.3, kernel="sigmoid").fit(X)
    assert model.solution_.status == "uncertified" and np.mean(model.predict(X) < 0) <= 0.3


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_hull_that_holds_the_origin_has_no_boundary(kernel):
    with pytest.warns(ds.OverlapWarning, match="holds the origin"):
        model = ds.OneClassSVM(0.5, kernel=kernel).fit(np.r_[X - 2, 2 - X])
    assert (
        model.solution_.overlap and not model.decision_function(NEW).any() and model.predict(NEW).min() == 1
    )


def test_a_search_with_a_users_scorer():
    def missed(model, rows):
        return -abs(np.mean(model.decision_function(rows)))

    grid = {"nu": [0.05, 0.11, 0.31], "gamma": [0.1, 1]}
    ours, theirs = (
        search(ds.OneClassSVM(tol=1e-10), grid, scoring=missed, cv=3).fit(X).cv_results_["mean_test_score"]
        for search in (ds.PathSearchCV, GridSearchCV)
    )
    assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "weights", "message"),
    [({"nu": 0}, None, "nu"), ({"nu": 1.1}, None, "nu"), ({}, 0 * COUNTS, "weight"), ({}, -COUNTS, "weight")],
)
def test_bad_input_changes_nothing(settings, weights, message):
    before = (model := ds.OneClassSVM().fit(NEW)).decision_function(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**settings).fit(X, sample_weight=weights)
    assert_array_equal(model.decision_function(X), before)


@parametrize_with_checks([ds.OneClassSVM(tol=1e-12)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
