"""Rare classes, shifted rows, flat kernels and scikit-learn's corners, for `SVC` and `NuSVC`."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn import svm
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, log_loss

import dualsets as ds
from dualsets._estimators.svm.platt import probabilities
from tests.cases import blobs


def platts(model, X):
    """libsvm's formula for the second class."""
    return expit(-model.probA_ * model.decision_function(X) + model.probB_)


def assert_rises(f, p):
    assert (np.diff(p[np.argsort(f)]) > 0).all()


@pytest.mark.parametrize(("class_weight", "precision"), [("balanced", 0.47), (None, 0.70)])
def test_probabilities_of_a_rare_class_rank_as_the_decision_values_do(class_weight, precision):
    X, y = make_classification(3000, 6, weights=[0.93], class_sep=0.6, random_state=3)
    model = ds.SVC(probability=True, class_weight=class_weight, random_state=0).fit(X[:1000], y[:1000])
    X, y = X[1000:], y[1000:]
    p, agree = model.predict_proba(X), (platts(model, X) > 0.5) == model.predict(X)
    assert_rises(model.decision_function(X), p[:, 1])
    assert average_precision_score(y, p[:, 1]) > precision
    assert not agree.all()
    if class_weight:
        assert_allclose(p[:, 1], platts(model, X), atol=1e-7)
    else:
        assert_array_equal(p.argmax(axis=1), model.predict(X))
        assert_allclose(p[agree, 1], platts(model, X)[agree], atol=1e-4)
        assert log_loss(y, p) < 0.16


@pytest.mark.parametrize("how", ["bent", "untouched"])
@pytest.mark.parametrize("sigmoid", [(10, 7), (3, -4), (1e-4, 2), (40, 0)])
def test_probabilities_rise_far_into_the_tails(how, sigmoid):
    f = np.r_[np.linspace(-50, 50, 2001), -1e-9, 1e-9]
    p = probabilities(f[:, None], 2, np.array([sigmoid]), how, None)
    assert_rises(f, p[:, 1])
    assert_allclose(p.sum(axis=1), 1)
    assert p.min() > 0
    assert how == "untouched" or np.array_equal(p.argmax(axis=1), f > 0)


@pytest.mark.parametrize("seed", range(4))
def test_probabilities_rise_on_noise_too(seed):
    X, y = blobs(25, shift=0, seed=seed)
    model = ds.SVC(probability=True, class_weight={1: 1.2}, random_state=0).fit(X, y)
    assert_rises(model.decision_function(X + 0.1), model.predict_proba(X + 0.1)[:, 1])


def test_class_weights_level_no_probabilities_of_many_classes():
    X, y = make_blobs([150, 30, 12], cluster_std=5, random_state=0)
    model = ds.SVC(probability=True, class_weight="balanced", random_state=0).fit(X, y)
    p = model.predict_proba(X)
    assert np.diff(np.sort(p), axis=1).min() > 1e-9
    assert_allclose(p.mean(axis=0), np.bincount(y) / len(y), atol=0.04)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("make", [ds.SVC, ds.NuSVC])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_model_on_large_rows_has_its_own_support_vectors(monkeypatch, make, kernel, form):
    monkeypatch.setattr("dualsets._rows.source.SMALL_BYTES", 100)
    rows, y = blobs(30, shift=2)
    model = make(kernel=kernel).fit(X := form(rows), y)
    values = model.decision_function(rows)
    (X.data if sparse.issparse(X) else X)[:] = 0
    assert_array_equal(sparse.csr_array(model.support_vectors_).toarray(), rows[model.support_])
    assert_array_equal(model.decision_function(rows), values)


def test_a_solution_on_all_of_some_large_rows_has_its_own(monkeypatch):
    monkeypatch.setattr("dualsets._rows.source.SMALL_BYTES", 100)
    rows, y = blobs(20)
    solution = ds.solve(ds.Problem(X := rows.copy(), y, ds.Exponential(), kernel=ds.RBF(3.0)))
    values, X[:] = solution.decision_function(rows), 0
    assert len(solution._function.weights) == len(rows)
    assert_array_equal(solution.decision_function(rows), values)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_constant_nu_svm_has_the_solution_that_predicts(sign):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(400, 1)).round(), sign * np.where(random.random(400) < 0.8, 1, -1)
    with pytest.warns(ds.OverlapWarning, match="always predicted"):
        model = ds.NuSVC(0.1, gamma=0.003).fit(X, y)
    solution = model.solution_
    assert (solution.status, solution.overlap, solution.primal_value, model.fit_status_) == (
        "optimal",
        1,
        0,
        0,
    )
    assert_allclose(solution.decision_function(X), 0, atol=1e-300)
    assert set(solution.predict(X)) == set(model.predict(X)) == {sign}
    v = solution.alpha * y
    assert abs(v @ np.expm1(-0.003 * cdist(X, X, "sqeuclidean")) @ v) < 1e-14


@pytest.mark.parametrize("seed", [0, 4, 7])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_hulls_that_nearly_meet_are_certified_wherever_the_rows_lie(seed, form):
    random = np.random.default_rng(seed)
    X, y, weights = random.normal(size=(400, 2)), random.random(400) < 0.5, random.random(400)
    with pytest.warns(ds.OverlapWarning, match="Fitted at"):
        near, far = (ds.NuSVC(0.3, gamma=0.005).fit(rows, y, weights) for rows in (X, form(X + 1000)))
    assert far.solution_.status == "optimal"
    assert far.nu_ == pytest.approx(near.nu_, rel=1e-3)


@pytest.mark.parametrize("n_rows", [40, 600])
def test_the_rbf_kernel_keeps_its_digits_on_sparse_rows_with_offset_columns(n_rows):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(n_rows, 2)) + 1000, random.random((n_rows, 80)) < 0.02]
    assert_allclose(
        ds.RBF(0.005)(sparse.csr_array(X)), np.exp(-0.005 * cdist(X, X, "sqeuclidean")), rtol=1e-14
    )


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array])
def test_a_kernel_function_gets_the_kind_of_sparse_rows_that_was_given(kind):
    def kernel(a, b):
        assert type(a) is type(b) is kind
        return a * b.T if kind is sparse.csr_matrix else a @ b.T

    rows, y = blobs(20)
    X = kind(rows)
    ours, theirs = ds.SVC(kernel=kernel, tol=1e-10).fit(X, y), svm.SVC(kernel=kernel, tol=1e-9).fit(X, y)
    assert type(ours.dual_coef_) is np.ndarray
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    for model in ds.UncertaintySetClassifier(), ds.KernelSGDClassifier(n_components=None, random_state=0):
        assert model.set_params(kernel=kernel).fit(X, y).score(X, y) > 0.7
    assert ds.solve(ds.Problem(X, y, ds.Quadratic(), kernel=kernel)).status == "optimal"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shift", [0, 1e2, 1e3, 1e5])
def test_a_polynomial_certificate_holds_for_the_decision_values(seed, shift):
    y = np.arange(40) % 2 * 2 - 1
    X = np.random.default_rng(seed).normal(size=(40, 2)) + 3 * y[:, None] + shift
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = ds.SVC(C=1000, kernel="poly", degree=2, coef0=1).fit(X, y)
    solution, loss = model.solution_, np.maximum(1 - y * model.decision_function(X), 0).mean()
    assert shift or solution.status == "optimal"
    assert solution.status == "inaccurate" or loss <= solution.primal_value + 1e-12
