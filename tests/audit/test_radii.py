from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import linprog
from sklearn import svm
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import dualsets as ds
from tests.cases import blobs

X, y = blobs(20, d=3, shift=1.5)
X = X * [1, 3, 0.4] + [2, 0, -1]


def features():
    return ds.RandomFourierFeatures(n_components=41, random_state=0)


LINEAR = {
    "solution": lambda: ds.solve(ds.Problem(X, y, ds.Exponential())),
    "distance": lambda: ds.minimum_distance(*(ds.Ellipsoid.from_samples(X[y == k], 0.3) for k in (1, -1))),
    "nu": lambda: ds.NuSVC(0.7, kernel="linear").fit(X, y),
    "robust": lambda: ds.RobustNuSVC(0.7, kernel="linear").fit(X, y),
    "mpm": lambda: ds.MPMClassifier().fit(X, y),
    "sets": lambda: ds.MinimumDistanceClassifier(partial(ds.ReducedConvexHull, cap=0.07)).fit(X, y),
    "wasserstein": lambda: ds.WassersteinClassifier().fit(X, y),
    "sgd": lambda: ds.KernelSGDClassifier(kernel="linear", random_state=0).fit(X, y),
    "logistic": lambda: LogisticRegression().fit(X, y).sparsify(),
    "ridge": lambda: RidgeClassifier(fit_intercept=False).fit(X, y),
    "svc": lambda: ds.SVC(kernel="linear").fit(X, y),
    "libsvm": lambda: svm.SVC(kernel="linear").fit(X, y),
    "scalers": lambda: make_pipeline(
        RobustScaler(), "passthrough", make_pipeline(MaxAbsScaler(), MinMaxScaler()), ds.MPMClassifier()
    ).fit(X, y),
    "projections": lambda: make_pipeline(
        PCA(whiten=True), TruncatedSVD(2, random_state=0), SelectKBest(k=1), LinearDiscriminantAnalysis()
    ).fit(X, y),
    "search": lambda: ds.PathSearchCV(
        make_pipeline(StandardScaler(), ds.UncertaintySetClassifier()),
        {"standardscaler__with_std": [False, True]},
        cv=2,
    ).fit(X, y),
}
CURVED = {
    "solution": lambda: ds.solve(ds.Problem(X, y, ds.Quadratic(), kernel=ds.RBF(0.3))),
    "svc": lambda: ds.SVC().fit(X, y),
    "robust": lambda: ds.RobustNuSVC(0.7).fit(X, y),
    "mpm": lambda: ds.MPMClassifier(kernel="rbf", ridge=1).fit(X, y),
    "sgd": lambda: ds.KernelSGDClassifier(penalty=0.1, n_components=None, random_state=0).fit(X, y),
    "streamed": lambda: ds.KernelSGDClassifier(penalty=0.1, n_components=3, random_state=0).fit(X, y),
    "features": lambda: ds.UncertaintySetClassifier(kernel="rbf", n_components=40, random_state=0).fit(X, y),
    "scaled": lambda: make_pipeline(MinMaxScaler((0, 30)), ds.NuSVC(0.7)).fit(X, y),
    "projected": lambda: make_pipeline(StandardScaler(), PCA(2), ds.NuSVC(0.7)).fit(X, y),
    "transformer": lambda: make_pipeline(StandardScaler(), features(), MaxAbsScaler(), svm.LinearSVC()).fit(
        X, y
    ),
}


def steepest(model, rows, norm):
    """The move of length 1 that lowers y·f fastest, by finite differences."""
    f, steps = model.decision_function, 1e-5 * np.eye(3)
    g = -y[:, None] * np.stack([f(rows + step) - f(rows - step) for step in steps], axis=1)
    g = {1: g * np.eye(3)[np.abs(g).argmax(axis=1)], 2: g, np.inf: np.sign(g)}[norm]
    return g / np.maximum(np.linalg.norm(g, norm, axis=1, keepdims=True), 1e-300)


@pytest.mark.parametrize("kind", LINEAR)
def test_a_move_just_past_a_linear_radius_flips_the_row_and_one_just_short_does_not(kind):
    model = LINEAR[kind]()
    right = y * model.decision_function(X) > 0
    for norm in (1, 2, np.inf):
        radii = ds.certified_radius(model, X, y, norm=norm)
        assert_array_equal(radii > 0, right)
        moves = radii[:, None] * steepest(model, X, norm)
        assert_array_equal(y * model.decision_function(X + 0.99999 * moves) > 0, right)
        assert (y * model.decision_function(X + 1.00001 * moves) < 0).all()


@pytest.mark.parametrize("kind", CURVED)
def test_a_gradient_attack_inside_an_rbf_radius_never_flips_the_row_and_far_outside_it_does(kind):
    model = CURVED[kind]()
    right = y * model.decision_function(X) > 0

    def survivors(radii, norm):
        moves, alive = np.zeros_like(X), right
        for step in range(6):
            moves += (radii[:, None] * steepest(model, X + moves, norm) - moves) * 2 / (step + 2)
            alive = alive & (y * model.decision_function(X + moves) > 0)
        return alive

    for norm in (1, 2, np.inf):
        radii = ds.certified_radius(model, X, y, norm=norm)
        assert_array_equal(radii > 0, right)
        assert_array_equal(survivors(radii, norm), right)
    assert survivors(10 * radii, np.inf).sum() < right.sum() / 2


def test_the_rbf_radius_is_the_formula_on_libsvms_fit():
    peer = svm.NuSVC(nu=0.7, gamma=0.2, tol=1e-10).fit(X, y)
    a = peer.dual_coef_[0]
    moves = (y * peer.decision_function(X)).clip(0) / np.sqrt(a @ ds.RBF(0.2)(peer.support_vectors_) @ a)
    for form in (np.array, sparse.csr_array):
        radii = ds.certified_radius(ds.NuSVC(0.7, gamma=0.2, tol=1e-10).fit(form(X), y), form(X), y)
        assert_allclose(np.sqrt(2 - 2 * np.exp(-0.2 * radii**2)), moves, atol=1e-5)


@pytest.mark.parametrize(
    ("norm", "epsilon", "label_cost"),
    [(2, 0, 1), (1, 0.03, np.inf), (2, 0.2, 0.4), (np.inf, 0.1, 0.5), (2, 0.1, 0), (2, 9, np.inf)],
)
def test_the_worst_case_error_is_that_of_a_transport_program(norm, epsilon, label_cost):
    model, weights = LogisticRegression().fit(X, y), np.arange(len(y)) % 4
    # Mass may go to any row, or to just past any row's foot on the boundary, and under either label.
    moves, f = steepest(model, X, norm), model.decision_function(X)
    feet = X + (1 + 1e-8) * moves * (f / (f - model.decision_function(X + moves)))[:, None]
    places, labels = np.vstack([X, feet, X, feet]), np.r_[y, y, -y, -y]
    costs = np.linalg.norm(X[:, None] - places, norm, axis=2) + min(label_cost, 1e6) * (y[:, None] != labels)
    program = linprog(
        -np.tile(1.0 * (model.predict(places) != labels), len(y)),
        costs.reshape(1, -1),
        epsilon,
        sparse.kron(sparse.eye(len(y)), np.ones((1, len(places)))),
        weights / weights.sum(),
    )
    options = {"epsilon": epsilon, "label_cost": label_cost, "norm": norm, "sample_weight": weights}
    assert ds.worst_case_error(model, X, y, **options) == pytest.approx(-program.fun, abs=1e-6)


def test_a_bare_function_a_constant_one_and_a_row_on_the_boundary():
    rows, labels = [[0, 0], [3, 4], [-3, -4], [3, 4]], ["no", "yes", "no", "no"]
    bare, constant = SimpleNamespace(coef_=[3, 4], intercept_=0), SimpleNamespace(coef_=[0, 0], intercept_=-1)
    assert_allclose(ds.certified_radius(bare, rows, labels), [0, 5, 5, 0])
    assert_allclose(ds.certified_radius(bare, [[-3, -4]], [-1]), [5])
    assert [ds.worst_case_error(bare, rows, labels, epsilon=e) for e in (0, 1e-30)] == [0.25, 0.5]
    assert_allclose(ds.certified_radius(constant, rows, labels), [np.inf, 0, np.inf, np.inf])
    assert ds.worst_case_error(constant, rows, labels, epsilon=1e9) == 0.25
    assert ds.worst_case_error(constant, rows, labels, epsilon=0.2, label_cost=2) == pytest.approx(0.35)
    with pytest.raises(ValueError, match="two labels"):
        ds.certified_radius(bare, [[3, 4]], ["yes"])


def test_tables_named_labels_and_rows_of_one_class():
    table, labels = pd.DataFrame(X, columns=list("abc")), pd.Series(np.where(y > 0, "a", "b"))
    model = make_pipeline(StandardScaler(), ds.MPMClassifier()).fit(table, labels)
    expected = ds.certified_radius(make_pipeline(StandardScaler(), ds.MPMClassifier()).fit(X, y), X, y)
    for side in (y > 0, y < 0):
        assert_allclose(ds.certified_radius(model, table[side], labels[side]), expected[side], rtol=1e-5)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_solution_knows_which_class_a_lone_label_is(side):
    labels = np.where(y > 0, 2, 1)
    solution, own = ds.solve(ds.Problem(X, labels, ds.Quadratic())), y == side
    assert_allclose(
        ds.certified_radius(solution, X[own], labels[own]), ds.certified_radius(solution, X, labels)[own]
    )


def test_a_scaler_that_works_in_place_leaves_the_callers_rows():
    rows, model = X.copy(), make_pipeline(StandardScaler(copy=False), ds.MPMClassifier()).fit(X.copy(), y)
    ds.certified_radius(model, rows, y)
    assert_array_equal(rows, X)


class Cautious(LogisticRegression):
    def predict(self, X):
        return np.where(self.decision_function(X) > 1, 1, -1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ds.MPMClassifier(kernel="poly", ridge=1), "kernel is Polynomial"),
        (ds.UncertaintySetClassifier(kernel="laplacian", n_components=3), "of the Laplacian kernel"),
        (make_pipeline(features(), ds.MPMClassifier(kernel="rbf", ridge=1)), "a kernel follows"),
        (make_pipeline(Normalizer(), LogisticRegression()), "Normalizer is not known to be affine"),
        (make_pipeline(MinMaxScaler(clip=True), LogisticRegression()), "MinMaxScaler is not known"),
        (svm.SVC(), "fit dualsets.SVC"),
        (DecisionTreeClassifier(), "no coef_"),
        (GridSearchCV(RidgeClassifier(), {}, cv=2, refit=False), "refit=True"),
        (LinearRegression(), "does not decide by the sign"),
        (Cautious(), "does not decide by the sign"),
    ],
)
def test_what_cannot_be_audited_is_told_why(model, message):
    with pytest.raises(ValueError, match=message):
        ds.certified_radius(model.fit(X, y), X, y)


def test_bad_arguments():
    model = LogisticRegression().fit(X, y)
    for change, message in [
        ({"y": y + 1}, "knows only"),
        ({"y": y[1:]}, "inconsistent"),
        ({"X": X[:, :2]}, "2 features"),
        ({"X": X * np.nan}, "NaN"),
        ({"norm": 3}, "norm must be"),
        ({"epsilon": -1}, "epsilon must be"),
        ({"label_cost": np.nan}, "label_cost"),
    ]:
        with pytest.raises(ValueError, match=message):
            ds.worst_case_error(**{"classifier": model, "X": X, "y": y} | change)
    with pytest.raises(NotFittedError):
        ds.certified_radius(ds.NuSVC(), X, y)
