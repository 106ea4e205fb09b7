"""`SVC` takes the place of scikit-learn's, and what it shares with `NuSVC`."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from dualsets._estimators.svm.joint import JointSolver
from dualsets._estimators.training import Training
from tests.cases import assert_certified, blobs, cancer, peak_bytes

LINEAR_AND_RBF = pytest.mark.parametrize("kernel", ["linear", "rbf"])
BOTH = pytest.mark.parametrize("make", [ds.SVC, ds.NuSVC])


@pytest.fixture(params=["compiled", "general"])
def route(request, monkeypatch):
    """The general solvers are those that large data gets."""
    if request.param == "general":
        monkeypatch.setattr(JointSolver, "of", lambda *arguments: None)


def classes(count, rows=120, columns=4):
    return make_blobs(rows, n_features=columns, centers=count, center_box=(-2.5, 2.5), random_state=3)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "precomputed", rbf_kernel])
def test_same_decisions_and_attributes(route, kernel, count):
    X, y = classes(count)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    weights = np.random.default_rng(0).uniform(0.5, 6, len(y))
    settings = {"C": 0.7, "kernel": kernel, "gamma": 0.2, "class_weight": {1: 3}, "tol": 1e-10}
    ours, theirs = (
        each.SVC(**settings, decision_function_shape="ovo").fit(X, y, weights) for each in (ds, svm)
    )
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), rtol=1e-3, atol=1e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for name in "support_", "n_support_", "class_weight_", "fit_status_":
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name, strict=True)
    for name in ["dual_coef_", "intercept_"] + ["coef_"] * (kernel == "linear"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-2, atol=2e-3, err_msg=name)


def test_takes_every_argument_with_the_same_default():
    theirs, ours = svm.SVC().get_params(), ds.SVC().get_params()
    assert ours.keys() == theirs.keys()
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"tol", "probability"}


@LINEAR_AND_RBF
def test_weights_keep_their_scale(route, kernel):
    X, y = blobs(40)
    expected = ds.SVC(6, kernel=kernel, tol=1e-10).fit(X, y).decision_function(X)
    for C, weight, factor in (2, 3, 1), (2, 1, 3), (1, 2, 3):
        model = ds.SVC(C, kernel=kernel, tol=1e-10, class_weight={-1: factor, 1: factor})
        assert_allclose(model.fit(X, y, np.full(80, weight)).decision_function(X), expected, atol=1e-4)


@BOTH
@pytest.mark.parametrize("kernel", [None, ds.RBF(0.02), ds.Laplacian(0.05), ds.Polynomial(2, 0.02, 1)])
@pytest.mark.parametrize(("columns", "density"), [(5, 1), (90, 1), (1200, 0.02)])
def test_an_outsider_confirms_each_pairs_certificate(make, kernel, columns, density):
    X, y = classes(3, rows=60, columns=columns)
    random = np.random.default_rng(0)
    X = X + 3 if density == 1 else sparse.csr_array(X * (random.random(X.shape) < density))
    weights = random.integers(0, 4, len(y))
    model = pickle.loads(pickle.dumps(make(0.4, kernel=kernel or "linear").fit(X, y, weights)))
    for solution, pair in zip(model.solution_, combinations(range(3), 2), strict=True):
        own = weights * np.isin(y, pair)
        soft = {"loss": ds.Hinge(), "penalty": 1 / (0.4 * own.sum()), "fit_margin": False}
        stated = soft if make is ds.SVC else {"loss": ds.NuHinge(0.4)}
        assert_certified(ds.Problem(X, y == pair[1], kernel=kernel, sample_weight=own, **stated), solution)


def test_a_linear_solution_has_its_sets_and_closest_points():
    X, y = blobs(30, shift=2)
    ours, expected = (
        ds.NuSVC(kernel="linear", tol=1e-10).fit(X, y).solution_,
        ds.solve(ds.Problem(X, y, ds.NuHinge(0.5)), tol=1e-10),
    )
    assert_allclose(np.subtract(*ours.closest_points), np.subtract(*expected.closest_points), atol=1e-5)
    assert all(U.contains(z) for U, z in zip(ours.sets, ours.closest_points, strict=True))


@BOTH
@LINEAR_AND_RBF
def test_many_classes_take_no_python_for_each_pair(make, kernel, monkeypatch):
    monkeypatch.setattr(Training, "pair", None)
    X, y = classes(40, rows=400, columns=12)
    ours = make(kernel=kernel, probability=True, random_state=0).fit(X, y)
    assert_array_equal(
        ours.predict(X), getattr(svm, make.__name__)(kernel=kernel, tol=1e-7).fit(X, y).predict(X)
    )
    assert len(ours.solution_) == len(ours.probA_) == 780


def test_one_pair_whose_hulls_meet_leaves_the_others_alone():
    X, y = blobs(40, shift=0.4)
    X, y = np.r_[X, X[:40] + 9], np.r_[y, np.full(40, 2)]
    with pytest.warns(ds.OverlapWarning, match="classes -1 and 1"):
        model = ds.NuSVC(0.1, kernel="linear", decision_function_shape="ovo").fit(X, y)
    assert model.nu_[0] > 0.1 == model.nu_[1] == model.nu_[2]
    alone = ds.NuSVC(0.1, kernel="linear").fit(X[y > 0], y[y > 0])
    assert_allclose(model.decision_function(X)[:, 2], -alone.decision_function(X), atol=1e-3)


@LINEAR_AND_RBF
@pytest.mark.parametrize("C", [1e-8, 1e4])
def test_extreme_C_is_certified(kernel, C):
    X, y = blobs(100, d=3)
    model = ds.SVC(C, kernel=kernel).fit(X, y)
    kernel = None if kernel == "linear" else ds.RBF(model.gamma_)
    problem = ds.Problem(X, y, ds.Hinge(), penalty=1 / (200 * C), fit_margin=False, kernel=kernel)
    assert_certified(problem, model.solution_)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
@LINEAR_AND_RBF
def test_infinite_C_is_the_hard_margin(kernel, unit):
    X, y = blobs(30, shift=3.5)
    expected = svm.SVC(C=1e10, kernel=kernel, tol=1e-9).fit(X, y).decision_function(X)
    model = ds.SVC(np.inf, kernel=kernel).fit(unit * X, y)
    assert_allclose(model.decision_function(unit * X), expected, atol=2e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_hard_margin_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="does not separate"):
        ds.SVC(np.inf, kernel="linear").fit(*blobs(50))


@pytest.mark.parametrize("C", [0, -1, np.nan, "1", None, 1e300])
def test_bad_C_is_named(C):
    with pytest.raises(ValueError, match=r"^C"):
        ds.SVC(C).fit(*blobs(5))


def test_a_constant_classifier_comes_with_a_warning():
    with pytest.warns(ds.OverlapWarning, match="class 0 is always predicted"):
        model = ds.SVC(kernel="linear").fit([[-2], [-1], [0], [1], [2]], [0, 0, 1, 0, 0])
    assert not model.predict([[0], [9]]).any()


@LINEAR_AND_RBF
def test_too_few_steps_are_reported(kernel):
    with pytest.warns(ConvergenceWarning):
        assert ds.SVC(kernel=kernel, max_iter=1, tol=1e-12).fit(*cancer()).fit_status_ == 1


@pytest.mark.parametrize(("name", "value"), [("NuSVC", 0.4), ("NuSVC", 0.2), ("SVC", 0.01), ("SVC", 0.003)])
def test_rounding_makes_no_support_vectors(route, name, value):
    X, y = (part[:100] for part in load_iris(return_X_y=True))
    theirs = getattr(svm, name)(kernel="linear", tol=1e-9, **{"nu" if name == "NuSVC" else "C": value})
    assert_array_equal(
        getattr(ds, name)(value, kernel="linear").fit(X, y).n_support_, theirs.fit(X, y).n_support_
    )


@BOTH
def test_class_weights_leave_platts_prior_alone(make):
    X, y = load_digits(return_X_y=True)
    X, y = X[:600] / 16, y[:600] == 8
    model = make(0.5, probability=True, class_weight="balanced", random_state=0).fit(X, y)
    slope, offset = model.probA_, model.probB_
    assert np.mean(1 / (1 + np.exp(slope * model.decision_function(X) - offset))) == pytest.approx(
        y.mean(), abs=0.01
    )
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.015)


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_a_write_to_a_fitted_array_raises(layout):
    X, y = blobs(20, shift=2)
    models = ds.SVC(kernel="linear"), ds.NuSVC(kernel="linear"), ds.UncertaintySetClassifier()
    for model in models:
        model.fit(layout(X), y)
        for name in "coef_", "intercept_", "dual_coef_", "support_vectors_", "support_":
            if (array := getattr(model, name, None)) is not None:
                with pytest.raises(ValueError, match="read-only"):
                    array[(0,) * array.ndim] = 7
                with pytest.raises(AttributeError):
                    setattr(model, name, array)


@pytest.mark.parametrize("make", [ds.SVC, ds.NuSVC, ds.UncertaintySetClassifier])
def test_the_chosen_width_can_be_read(make):
    X, y = blobs(20, d=3, shift=2)
    for gamma, expected in ("scale", 1 / (3 * X.var())), ("auto", 1 / 3), (0.7, 0.7):
        assert make(kernel="rbf", gamma=gamma).fit(X, y).gamma_ == pytest.approx(expected)
    assert not hasattr(make(kernel="linear").fit(X, y), "gamma_")
    assert not hasattr(make(), "gamma_")


@pytest.mark.parametrize("model", [ds.SVC(), ds.SVC(kernel="linear"), ds.MPMClassifier()], ids=str)
def test_prediction_holds_no_score_for_every_row_and_pair(model):
    X, y = classes(10, rows=50, columns=2)
    model, many = clone(model).fit(X + 3 * np.c_[y, y], y), np.tile(X, (5000, 1))
    labels = []
    assert peak_bytes(lambda: labels.append(model.predict(many))) < 8 * len(many) * 45 / 2
    assert_array_equal(labels[0], np.tile(model.predict(X), 5000))
    assert_array_equal(model.predict(X[:1]), labels[0][:1])


@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning")
@parametrize_with_checks([ds.SVC()])
def test_scikit_learn_checks(estimator, check):
    if "sample_weight_equivalence" in str(check):
        # It compares decision values to 1e-7.
        estimator = clone(estimator).set_params(tol=1e-12)
    check(estimator)


def test_wide_dense_rows_that_are_mostly_zeros():
    random = np.random.default_rng(0)
    rows = (random.random((1600, 120)) < 0.1).astype(float)
    labels = rows @ random.normal(size=120) + random.normal(size=1600) > 0
    expected = svm.SVC(tol=1e-6).fit(rows, labels).decision_function(rows)
    assert_allclose(ds.SVC().fit(rows, labels).decision_function(rows), expected, atol=5e-3)
