"""`NuSVC` takes the place of scikit-learn's, and is right where that one is not."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from tests.cases import blobs, cancer

LINEAR_AND_RBF = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def classes(count, rows=120):
    X, y = make_blobs(
        rows, n_features=4, centers=count, cluster_std=1.0, center_box=(-2.5, 2.5), random_state=3
    )
    return X - X.mean(axis=0), np.array(list("dacbe"))[y]


def peer(X, y, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return svm.NuSVC(**settings, tol=1e-9, max_iter=10**7).fit(X, y)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def callable_kernel(A, B):
    return rbf_kernel(A, B, gamma=0.2)


KERNELS = {
    "linear": {"kernel": "linear"},
    "rbf": {},
    "auto width": {"gamma": "auto", "nu": 0.3},
    "given width": {"gamma": 0.7, "nu": 0.2},
    "poly": {"kernel": "poly", "nu": 0.61},
    "poly with a constant": {"kernel": "poly", "degree": 2, "coef0": 1.5, "gamma": 0.3},
    "callable": {"kernel": callable_kernel},
    "precomputed": {"kernel": "precomputed"},
}


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize(
    ("name", "layout"),
    [(name, np.array) for name in KERNELS]
    + [(name, sparse.csr_matrix) for name in ("linear", "rbf", "poly")],
)
def test_same_decisions_and_attributes(name, layout, count):
    X, y = classes(count)
    new = X[::2] + 0.3
    X, new = (callable_kernel(A, X) if name == "precomputed" else layout(A) for A in (X, new))
    settings = KERNELS[name] | {"decision_function_shape": "ovo"}
    theirs = peer(X, y, **settings)
    assert_allclose(
        ds.NuSVC(**settings).fit(X, y).decision_function(new), theirs.decision_function(new), atol=1e-3
    )

    ours = ds.NuSVC(**settings, tol=1e-10).fit(X, y)
    assert_array_equal(ours.predict(new), theirs.predict(new))
    for attribute in ("classes_", "support_", "n_support_", "class_weight_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute), attribute, strict=True)
    arrays = (
        ["dual_coef_", "intercept_"]
        + ["coef_"] * (name == "linear")
        + ["support_vectors_"] * (name != "callable")
    )
    for attribute in arrays:
        mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
        assert sparse.issparse(mine) == sparse.issparse(expected)
        assert_allclose(dense(mine), dense(expected), rtol=1e-3, atol=1e-3, err_msg=attribute, strict=True)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert hasattr(ours, "coef_") == (name == "linear")
    for model in (ours, theirs):
        model.set_params(decision_function_shape="ovr")
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-3)


@LINEAR_AND_RBF
@pytest.mark.parametrize("nu", [0.1, 0.3, 0.7])
def test_same_decisions_on_real_data_at_the_default_tolerance(kernel, nu):
    X, y = cancer()
    ours = ds.NuSVC(nu, kernel=kernel).fit(X, y)
    assert ours.solution_.status == "optimal"
    assert_allclose(
        ours.decision_function(X), peer(X, y, nu=nu, kernel=kernel).decision_function(X), atol=1e-3
    )


def test_sigmoid_kernel_predicts_alike_but_is_uncertified():
    X, y = cancer()
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        ours = ds.NuSVC(kernel="sigmoid").fit(X, y)
    assert ours.solution_.status == "uncertified"
    assert np.mean(ours.predict(X) == peer(X, y, kernel="sigmoid").predict(X)) > 0.99


def test_takes_every_argument_with_the_same_default():
    theirs, ours = svm.NuSVC().get_params(), ds.NuSVC().get_params()
    assert ours.keys() == theirs.keys() | {"on_overlap"}
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"tol", "probability"}
    X, y = blobs(20, shift=2)
    expected = ds.NuSVC().fit(X, y).decision_function(X)
    idle = theirs | {"shrinking": False, "cache_size": 1, "random_state": 3, "verbose": 0, "tol": 1e-6}
    assert_array_equal(ds.NuSVC(**idle).fit(X, y).decision_function(X), expected)


@pytest.mark.parametrize("break_ties", [False, True])
def test_ties_between_classes(break_ties):
    X, y = classes(5)
    far = np.random.default_rng(0).uniform(-6, 6, (1000, 4))
    settings = {"kernel": "linear", "nu": 0.7, "break_ties": break_ties}
    ours, theirs = ds.NuSVC(**settings, tol=1e-10).fit(X, y), peer(X, y, **settings)
    assert_array_equal(ours.predict(far), theirs.predict(far))
    assert (
        np.all(ours.predict(far) == ours.classes_[ours.decision_function(far).argmax(axis=1)]) == break_ties
    )
    with pytest.raises(ValueError, match="break_ties must be False"):
        ours.set_params(break_ties=True, decision_function_shape="ovo").predict(far)


@pytest.mark.parametrize("count", [2, 3])
def test_probabilities_are_close_to_libsvms(count):
    X, y = classes(count, rows=240)
    X += np.random.default_rng(0).standard_normal(X.shape)
    settings = {"probability": True, "random_state": 0, "nu": 0.6}
    ours, theirs = ds.NuSVC(**settings).fit(X, y), peer(X, y, **settings)
    probabilities = ours.predict_proba(X)
    assert np.abs(probabilities - theirs.predict_proba(X)).mean() < 0.02
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(ours.predict_log_proba(X), np.log(probabilities))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        assert_allclose(ours.probA_, theirs.probA_, rtol=0.2)
        assert_allclose(ours.probB_, theirs.probB_, atol=0.2)


@LINEAR_AND_RBF
def test_probabilities_never_contradict_predictions(kernel):
    X, y = blobs(30, shift=0.8, negatives=90)
    model = ds.NuSVC(0.49, kernel=kernel, probability=True, random_state=0).fit(X, y)
    grid = np.random.default_rng(0).uniform(-3, 3, (2000, 2))
    scores, first = model.decision_function(grid), model.predict_proba(grid)[:, 0]
    assert_array_equal(first > 0.5, model.predict(grid) == -1)
    platt = expit(model.probA_ * scores - model.probB_)
    agrees = (platt > 0.5) == (scores <= 0)
    assert not agrees.all()
    assert_allclose(first[agrees], platt[agrees], atol=1e-6)


def test_probabilities_with_tiny_classes_and_without_asking():
    X, y = blobs(1, shift=3, negatives=3)
    assert ds.NuSVC(probability=True).fit(X, y).predict_proba(X).shape == (4, 2)
    model = ds.NuSVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert model.probA_.shape == (0,)
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(X)


def test_data_frames_pickling_and_grid_search():
    X, y = classes(3)
    frame = pd.DataFrame(X, columns=list("pqrs"))
    search = GridSearchCV(ds.NuSVC(), {"nu": [0.3, 0.6]}, cv=2).fit(frame, pd.Series(y))
    model = pickle.loads(pickle.dumps(search.best_estimator_))
    assert model.feature_names_in_.tolist() == list("pqrs")
    assert_array_equal(model.predict(frame), peer(X, y, nu=model.nu).predict(X))


def test_overlap_gives_nu_min_and_one_good_classifier_in_any_order():
    X, y = blobs()
    low, high = ds.nu_range(X, y)
    scores = []
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(200)
        with pytest.warns(ds.OverlapWarning, match=f"nu_min = {low:.6g}"):
            model = ds.NuSVC(0.1, kernel="linear").fit(X[order], y[order])
        scores.append(model.decision_function(X))
    assert_allclose(model.nu_, low + 0.01 * (high - low))
    assert np.ptp(scores, axis=0).max() < 1e-3
    assert model.score(*blobs(5000, seed=1)) > 0.83
    with pytest.raises(ValueError, match="nu_min"):
        model.set_params(on_overlap="raise").fit(X, y)
    assert_array_equal(model.decision_function(X), scores[-1])


def test_overlap_with_a_kernel():
    X, y = blobs(50)
    with pytest.warns(ds.OverlapWarning, match="Fitted at nu_"):
        model = ds.NuSVC(0.05, kernel="poly", degree=1).fit(X, y)
    assert 0 < model.nu_ - ds.nu_range(X, y)[0] < 0.02
    assert model.score(X, y) > 0.8


def test_hulls_too_close_to_certify_count_as_meeting():
    X, y = blobs(d=1)
    with pytest.warns(ds.OverlapWarning, match="Fitted at nu_"):
        model = ds.NuSVC(0.05).fit(X, y)
    assert model.solution_.status == "optimal"
    assert model.score(*blobs(2000, d=1, seed=1)) > 0.8


@LINEAR_AND_RBF
def test_hulls_that_never_part_give_the_heavier_class(kernel):
    X = np.tile(blobs(3)[0], (3, 1))
    with pytest.warns(ds.OverlapWarning, match="heavier class"):
        model = ds.NuSVC(kernel=kernel).fit(X, np.arange(18) < 12)
    assert model.predict(X).all()


def test_infeasible_nu_is_refused_before_any_kernel_value():
    def never(A, B):
        raise AssertionError

    X, y = blobs(10, negatives=90)
    for labels in (y, np.where(np.arange(100) >= 70, 2, y)):
        with pytest.raises(ds.UnboundedProblemError, match=r"nu_max = 0\.2"):
            ds.NuSVC(kernel=never).fit(X, labels)


@LINEAR_AND_RBF
@pytest.mark.parametrize(("few", "many"), [(1, 9), (7, 23), (10, 90), (13, 48), (29, 30), (35, 35)])
def test_nu_at_its_limit(kernel, few, many):
    X, y = blobs(few, shift=2.5, negatives=many)
    limit = 2 * few / (few + many)
    model = ds.NuSVC(limit, kernel=kernel, tol=1e-9).fit(X, y)
    below = ds.NuSVC(limit * (1 - 1e-4), kernel=kernel, tol=1e-9).fit(X, y)
    assert_allclose(model.decision_function(X), below.decision_function(X), atol=0.02)
    assert model.score(X, y) > 0.9


@LINEAR_AND_RBF
@pytest.mark.parametrize(("factor", "shift"), [(1e3, 0), (1e-3, 0), (1, 1e5)])
def test_units_and_origin_change_nothing(kernel, factor, shift):
    X, y = blobs(50)
    expected = ds.NuSVC(kernel=kernel).fit(X, y).decision_function(X)
    moved = factor * X + shift
    assert_allclose(ds.NuSVC(kernel=kernel).fit(moved, y).decision_function(moved), expected, atol=2e-3)


@pytest.mark.parametrize(
    ("X", "y", "complaint"),
    [
        ([[1e200], [0]], [0, 1], "overflow"),
        ([[np.nan], [0]], [0, 1], "NaN"),
        ([[np.inf], [0]], [0, 1], "infinity"),
        (np.empty((0, 2)), [], "0 sample"),
        ([[1], [0]], [1, 1], "one class"),
    ],
)
def test_bad_rows_are_named(X, y, complaint):
    with pytest.raises(ValueError, match=complaint):
        ds.NuSVC().fit(X, y)


@LINEAR_AND_RBF
def test_class_weights_are_sample_weights(kernel):
    X, y = blobs(50, shift=2.5)
    with pytest.raises(ValueError, match=r"nu_max = 0\.0198"):
        ds.NuSVC(kernel=kernel, class_weight={1: 100}).fit(X, y)
    by_class = ds.NuSVC(0.3, kernel=kernel, class_weight={1: 3}).fit(X, y)
    by_row = ds.NuSVC(0.3, kernel=kernel, gamma=1 / X.var() / X.shape[1]).fit(
        X, y, sample_weight=np.where(y > 0, 3, 1)
    )
    assert_allclose(by_class.decision_function(X), by_row.decision_function(X), atol=1e-6)
    assert by_class.class_weight_.tolist() == [1, 3]


@LINEAR_AND_RBF
@pytest.mark.parametrize("count", [2, 3])
def test_weights_are_deleted_and_repeated_rows(kernel, count):
    X, y = classes(count)
    counts = np.arange(len(y)) % 3
    origin = np.arange(len(y)).repeat(counts)
    ours = ds.NuSVC(kernel=kernel, tol=1e-10).fit(X, y, sample_weight=counts)
    theirs = peer(X[origin], y[origin], kernel=kernel)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert set(ours.support_) == set(origin[theirs.support_])
    assert_array_equal(ours.support_vectors_, X[ours.support_])


@LINEAR_AND_RBF
def test_too_few_steps_are_reported(kernel):
    with pytest.warns(ConvergenceWarning):
        assert ds.NuSVC(0.2, kernel=kernel, max_iter=1, tol=1e-12).fit(*cancer()).fit_status_ == 1


@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning")
@parametrize_with_checks(
    [
        ds.NuSVC(0.3),
        ds.NuSVC(0.3, kernel="linear"),
    ],
    expected_failed_checks=lambda _: {"check_class_weight_classifiers": "Its weights make nu_max tiny."},
)
def test_scikit_learn_checks(estimator, check):
    if "sample_weight_equivalence" in str(check):
        # It compares decision values to 1e-7.
        estimator = clone(estimator).set_params(tol=1e-12)
    if "estimator_sparse" in str(check):
        # Its rows are noise, fitted in nine formats. A large nu spares as many searches for nu_min.
        estimator = clone(estimator).set_params(nu=0.95, class_weight="balanced")
    check(estimator)
