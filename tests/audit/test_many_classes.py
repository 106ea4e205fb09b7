"""Radii for more than two classes, against moves that are really made."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

import dualsets as ds
from tests.cases import peak_bytes

NORMS = (1, 2, np.inf)


def data(n_classes):
    X, codes = make_blobs(15 * n_classes, 3, centers=n_classes, cluster_std=2.5, random_state=n_classes)
    return X * [1, 0.5, 2] / 4, np.array(list("dcbae"))[codes]


def steepest(gradient, norm):
    """The moves of length 1 along which linear functions with these gradients rise fastest."""
    if norm == 1:
        return np.sign(gradient) * np.eye(3)[np.abs(gradient).argmax(axis=1)]
    return np.sign(gradient) if norm > 2 else gradient / np.linalg.norm(gradient, axis=1, keepdims=True)


def assert_no_move_changes_the_class(model, X, y, radii, norm, directions):
    right = model.predict(X) == y
    assert not radii[~right].any() and (radii[right] > 0).mean() > 0.8
    moved = X[:, None] + 0.99999 * radii[:, None, None] * steepest(directions, norm)
    assert (model.predict(moved.reshape(-1, 3)).reshape(len(X), -1) == model.predict(X)[:, None]).all()


GREATEST = {
    "logistic": LogisticRegression(),
    "liblinear": svm.LinearSVC(fit_intercept=False),
    "ridge": RidgeClassifier(),
    "wrapped": OneVsRestClassifier(LogisticRegression()),
    "pipeline": make_pipeline(StandardScaler(), PCA(2), LogisticRegression()),
    "ovr": ds.UncertaintySetClassifier(multi_class="ovr"),
    "sgd": ds.KernelSGDClassifier("hinge", kernel="linear", random_state=0),
}
VOTES = {
    "svc": ds.SVC(kernel="linear"),
    "ovo": ds.UncertaintySetClassifier(multi_class="ovo"),
    "mpm": ds.MPMClassifier(),
    "libsvm": svm.SVC(kernel="linear"),
    "wrapped": OneVsOneClassifier(LogisticRegression()),
}


# Three classes have as many pairs as classes.
@pytest.mark.parametrize("n_classes", [3, 5])
@pytest.mark.parametrize("kind", GREATEST)
def test_where_the_greatest_score_wins_a_real_move_attains_the_radius(kind, n_classes):
    X, y = data(n_classes)
    model = GREATEST[kind].fit(X, y)
    w = (model.decision_function(np.eye(3)) - model.decision_function(np.zeros((1, 3)))).T
    directions = (w[:, None] - w)[~np.eye(n_classes, dtype=bool)]
    for norm in NORMS:
        radii = ds.certified_radius(model, X, y, norm=norm)
        assert_no_move_changes_the_class(model, X, y, radii, norm, directions)
        moved = X[:, None] + 1.00001 * radii[:, None, None] * steepest(directions, norm)
        assert (model.predict(moved.reshape(-1, 3)).reshape(len(X), -1) != y[:, None]).any(axis=1).all()


@pytest.mark.parametrize("n_classes", [3, 5])
@pytest.mark.parametrize("kind", VOTES)
def test_with_votes_the_radius_is_the_least_of_the_pairs_and_is_safe(kind, n_classes):
    X, y = data(n_classes)
    model = VOTES[kind].fit(X, y)
    coef = np.vstack([each.coef_ for each in getattr(model, "estimators_", [model])])
    intercepts = np.hstack([each.intercept_ for each in getattr(model, "estimators_", [model])])
    directions = np.vstack([coef, -coef, np.random.default_rng(0).normal(size=(20, 3))])
    for norm in NORMS:
        radii, least = ds.certified_radius(model, X, y, norm=norm), np.full(len(y), np.inf)
        for w, b, pair in zip(coef, intercepts, combinations(model.classes_, 2), strict=True):
            own = np.isin(y, pair)
            margins = (X[own] @ w + b) * np.where(y[own] == pair[1], 1, -1)
            margins *= np.sign(margins.sum()) / (w @ steepest(w[None], norm)[0])
            least[own] = np.minimum(least[own], margins.clip(0))
        assert_allclose(radii, least, atol=1e-10)
        assert_no_move_changes_the_class(model, X, y, radii, norm, directions)
    assert ds.worst_case_error(model, X, y, epsilon=0) == pytest.approx(1 - model.score(X, y))


@pytest.mark.parametrize(
    "model",
    [
        ds.SVC(),
        ds.UncertaintySetClassifier(kernel="rbf", multi_class="ovr"),
        *(ds.KernelSGDClassifier("hinge", penalty=0.01, n_components=m, random_state=0) for m in (None, 9)),
    ],
    ids=repr,
)
def test_no_move_within_an_rbf_radius_changes_the_class(model):
    X, y = data(4)
    directions = np.random.default_rng(0).normal(size=(100, 3))
    for norm in NORMS:
        radii = ds.certified_radius(model.fit(X, y), X, y, norm=norm)
        assert_no_move_changes_the_class(model, X, y, radii, norm, directions)


def test_the_rbf_radius_of_votes_is_the_least_of_separate_fits():
    X, y = data(4)
    least, options = np.full(len(y), np.inf), {"gamma": 0.3, "tol": 1e-10}
    for own in (np.isin(y, pair) for pair in combinations(np.unique(y), 2)):
        pair = ds.SVC(**options).fit(X[own], y[own])
        least[own] = np.minimum(least[own], ds.certified_radius(pair, X[own], y[own]))
    rows = sparse.csr_array(X)
    assert_allclose(ds.certified_radius(ds.SVC(**options).fit(rows, y), rows, y), least, atol=1e-4)


def test_the_rbf_radius_of_the_greatest_score_is_the_formula():
    X, y = data(4)
    model = ds.KernelSGDClassifier("hinge", gamma=2, penalty=0.01, n_components=None, random_state=0).fit(
        X, y
    )
    K, f = ds.RBF(2)(X), model.decision_function(X)
    a, own = np.linalg.solve(K, f - model.intercept_), model.classes_.searchsorted(y)
    differences = a[:, :, None] - a[:, None]
    lengths = np.sqrt(np.einsum("ikl,ij,jkl->kl", differences, K, differences)) + np.eye(4)
    leads = f[np.arange(len(y)), own, None] - f + 1e9 * np.eye(4)[own]
    radii = ds.certified_radius(model, X, y)
    assert_allclose(
        np.sqrt(2 - 2 * np.exp(-2 * radii**2)), (leads / lengths[own]).min(axis=1).clip(0), atol=1e-6
    )


@pytest.mark.parametrize("scaled", [False, True])
def test_empty_columns_change_no_radius_and_cost_nothing_for_each_pair(scaled):
    X, y = data(5)
    wide, radii = sparse.hstack([sparse.csr_array((len(y), 10**6)), sparse.csr_array(X)], format="csr"), []
    for rows in (X, wide):
        model = make_pipeline(MaxAbsScaler() if scaled else None, ds.SVC(kernel="linear", tol=1e-10)).fit(
            rows, y
        )
        radii.append(ds.certified_radius(model, rows, y, norm=np.inf))
    assert_allclose(*radii, atol=1e-4)
    assert peak_bytes(lambda: ds.certified_radius(model, wide, y)) < (70e6 if scaled else 10e6)


def test_bare_functions_by_hand():
    model = SimpleNamespace(coef_=[[1, 0], [0, 1], [0, 0]], intercept_=0)
    X, y = [[3, 1], [-5, 4], [-1, -6], [3, 1]], [0, 1, 2, 2]
    assert_allclose(ds.certified_radius(model, X, y, norm=np.inf), [1, 4, 1, 0])
    # After the wrong row, two cost 1 each, and half of the last is relabelled at 3.
    error = ds.worst_case_error(model, X, y, epsilon=3.5 / 4, label_cost=3, norm=np.inf)
    assert error == pytest.approx(3.5 / 4)
    with pytest.raises(ValueError, match="does not name its 3 classes"):
        ds.certified_radius(model, X, [0, 1, 1, 1])


def test_other_rules_are_refused():
    class Biased(LogisticRegression):
        def predict(self, X):
            return self.classes_[(self.decision_function(X) + np.r_[3, 0, 0]).argmax(axis=1)]

    X, y = data(3)
    with pytest.raises(ValueError, match="does not decide by the greatest"):
        ds.certified_radius(Biased().fit(X, y), X, y)
    with pytest.raises(ValueError, match="one label a row"):
        ds.certified_radius(OneVsRestClassifier(RidgeClassifier()).fit(X, 1 * (X > 0)), X, y)


def test_the_curve_is_the_share_of_rows_that_are_safe():
    from matplotlib.figure import Figure

    X, y = data(4)
    model = LogisticRegression().fit(X, y)
    (line,) = ds.plot.robustness({"model": model}, X, y, Figure().subplots()).lines
    radii = ds.certified_radius(model, X, y)
    assert_array_equal(line.get_ydata(), [((radii >= r) & (radii > 0)).mean() for r in line.get_xdata()])
