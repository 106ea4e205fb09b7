import pickle
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.svm import NuSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from tests.cases import blobs, cancer, peak_bytes


def ellipsoid(kappa):
    return partial(ds.Ellipsoid.from_samples, kappa=kappa)


class Box(ds.ConvexSet):
    """A user's set: each column between two of its quantiles."""

    def __init__(self, rows, share=0.3):
        self.low, self.high = np.quantile(rows, [share, 1 - share], axis=0)
        self.dimension = rows.shape[1]

    def support_point(self, direction):
        return np.where(direction > 0, self.high, self.low)


@dataclass(frozen=True)
class BallAtMean:
    """Not a function, whose address would give the checks other names in each process."""

    def __call__(self, rows):
        return ds.Ball(rows.mean(axis=0), 0.01)


ball = BallAtMean()


# The checks' labels are often random, and then the sets rightly meet.
@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning")
@parametrize_with_checks([ds.MinimumDistanceClassifier(ball)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_reduced_hulls_give_the_direction_of_libsvms_nu_svm(form):
    X, y = cancer()
    model = ds.MinimumDistanceClassifier(partial(ds.ReducedConvexHull, cap=2 / (0.3 * len(y)))).fit(
        form(X), y
    )
    w = NuSVC(nu=0.3, kernel="linear", tol=1e-9).fit(X, y).coef_
    assert_allclose(model.coef_, w / np.linalg.norm(w), atol=1e-5)
    assert 0 <= model.gap_ <= 1e-6 * model.distance_


def test_ellipsoids_give_maximum_margin_mpm():
    X, y = cancer()
    model = ds.MinimumDistanceClassifier(ellipsoid(0.5), ellipsoid(1.5)).fit(X, y)
    mpm = ds.MPMClassifier((0.5, 1.5), ridge=0, tol=1e-10).fit(X, y)
    assert model.distance_ == pytest.approx(1.517842, abs=1e-6)
    assert_allclose(model.decision_function(X), mpm.decision_function(X), atol=1e-3)
    assert [U.kappa for U in model.sets_] == [0.5, 1.5]


@pytest.mark.parametrize(("norm", "dual"), [(1, np.inf), (2, 2), (np.inf, 1)])
def test_a_users_boxes_are_as_far_apart_as_their_faces(norm, dual):
    X, y = blobs(40, d=5, shift=3)
    model = ds.MinimumDistanceClassifier(Box, norm=norm).fit(X, y)
    U, V = model.sets_
    gaps = np.maximum(np.maximum(U.low - V.high, V.low - U.high), 0)
    assert model.distance_ == pytest.approx(np.linalg.norm(gaps, dual))
    assert np.linalg.norm(model.coef_[0], norm) == pytest.approx(1)
    assert_allclose(model.decision_function(model.closest_points_), model.distance_ * np.array([0.5, -0.5]))


def test_each_pair_of_many_classes_is_its_own_fit_and_all_of_it_pickles():
    X, y = load_iris(return_X_y=True)
    model = ds.MinimumDistanceClassifier(Box, ellipsoid(1)).fit(X, y)
    for k, pair in enumerate(combinations(range(3), 2)):
        alone = ds.minimum_distance(Box(X[y == pair[1]]), ellipsoid(1)(X[y == pair[0]]))
        assert_allclose(np.r_[model.coef_[k], model.intercept_[k]], np.r_[alone.coef, alone.intercept])
        assert ds.minimum_distance(*model.sets_[k]).distance == model.distance_[k] == alone.distance
        assert_array_equal(model.closest_points_[k], alone.closest_points)
    assert pickle.loads(pickle.dumps(model)).score(X, y) > 0.9


def test_a_stored_model_holds_no_row():
    X, y = blobs(20, shift=6)
    model = ds.MinimumDistanceClassifier(ds.ConvexHull).fit(X, y)
    assert model.sets_ and model.closest_points_
    stored = pickle.dumps(model)
    assert not any(value.tobytes() in stored for value in X.ravel())
    assert_array_equal(pickle.loads(stored).decision_function(X), model.decision_function(X))
    for name in "sets_", "closest_points_":
        with pytest.raises(AttributeError, match="needs the training rows"):
            getattr(pickle.loads(stored), name)


def spread_out(X, width):
    places, X = np.arange(X.shape[1]) * (width // X.shape[1]), sparse.csr_array(X)
    return sparse.csr_array((X.data, places[X.indices], X.indptr), shape=(X.shape[0], width)), places


def padded_hull(rows):
    return ds.ConvexHull(rows) + ds.Ball(np.zeros(rows.shape[1]), 0.1)


@pytest.mark.parametrize("width", [10**6, 10**9])
@pytest.mark.parametrize(("maker", "norm"), [(ds.ConvexHull, 1), (padded_hull, 2), (ellipsoid(1), np.inf)])
def test_empty_columns_change_nothing_and_cost_nothing(maker, norm, width):
    X, y = blobs(20, d=4, shift=6)
    wide, model = spread_out(X, width)[0], ds.MinimumDistanceClassifier(maker, norm=norm)
    expected = model.fit(X, y).decision_function(X)
    assert peak_bytes(lambda: model.fit(wide, y)) < 1e6
    assert_allclose(model.decision_function(wide), expected, atol=1e-4)


@pytest.mark.parametrize("by_column", [False, True])
def test_sets_and_points_have_all_the_columns(by_column):
    X, y = blobs(20, d=4, shift=6)
    wide, places = spread_out(X, 2000)
    maker = (lambda rows: ds.ConvexHull(rows) + ds.Ball(np.zeros(2000), 0.1)) if by_column else padded_hull
    model = ds.MinimumDistanceClassifier(maker, norm=ds.GroupNorm(np.arange(2000) // 1000)).fit(wide, y)
    plain = ds.MinimumDistanceClassifier(padded_hull, norm=ds.GroupNorm([0, 0, 1, 1])).fit(X, y)
    assert_allclose(model.coef_[0, places], plain.coef_[0], atol=1e-3)
    (U, V), (high, low), w = model.sets_, model.closest_points_, model.coef_[0]
    assert [-U.support(-w) - V.support(w), (high - low) @ w] == pytest.approx([plain.distance_] * 2, rel=1e-5)


def test_a_losss_family_is_made_from_one_classs_rows():
    # The quadratic loss's set at the level c is the ellipsoid with κ² = 4(c + 1)P − 1, and here P = 1.
    X, y = blobs(30, d=3, shift=4)
    model = ds.MinimumDistanceClassifier(lambda rows: ds.UncertaintySet(ds.Quadratic(), rows)[-0.5]).fit(X, y)
    assert model.distance_ == pytest.approx(ds.MPMClassifier(1, ridge=0).fit(X, y).distance_)


def test_a_sets_size_can_be_cross_validated():
    X, y = blobs(60, shift=2)
    X[:, 1] = 30 * X[:, 1] + 20 * y
    makers = [ellipsoid(0), ellipsoid(0.8)]
    search = GridSearchCV(ds.MinimumDistanceClassifier(Box), {"positive": makers}, cv=3).fit(X, y)
    assert search.best_params_["positive"] is makers[1]


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_sets_that_meet_give_the_larger_class_and_no_direction(norm):
    X, y = blobs(30, shift=0.3)
    X, y = X[5:], np.where(y > 0, "a", "b")[5:]
    larger = max("ab", key=y.tolist().count)
    with pytest.warns(ds.OverlapWarning, match=f"class '{larger}' is always predicted"):
        model = ds.MinimumDistanceClassifier(ds.ConvexHull, norm=norm).fit(X, y)
    assert model.distance_ == 0 and not model.coef_.any() and set(model.predict(X)) == {larger}


def test_too_few_steps_warn_and_show_in_the_gap(capsys):
    with pytest.warns(ConvergenceWarning):
        model = ds.MinimumDistanceClassifier(ellipsoid(1), max_iter=3, verbose=True).fit(*cancer())
    assert model.distance_ - model.gap_ < 2.045004 < model.distance_ and model.n_iter_ == 3
    assert "gap=" in capsys.readouterr().err


def overwriting(rows):
    rows[:] = 0
    return rows


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"positive": ds.Ball([0, 0], 1)}, TypeError, "positive must be a function"),
        ({"negative": overwriting}, TypeError, r"negative\(rows\) must return"),
        ({"positive": lambda rows: Box(rows[:, :1])}, ValueError, "1 coordinates, and X has 2"),
        ({"norm": 3}, ValueError, "norm must be"),
        ({"tol": 0}, ValueError, "tol must be"),
    ],
)
def test_a_refusal_changes_nothing(change, error, message):
    X, y = blobs(20, shift=3)
    model = ds.MinimumDistanceClassifier(Box).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(error, match=message):
        model.set_params(**change).fit(X, y)
    assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize(("norm", "form"), [(1, np.array), (np.inf, sparse.csr_array)])
@pytest.mark.parametrize("caps", [(1, 1), (0.1, 0.3), (1 / 30, 5)])
def test_hulls_with_many_columns_against_the_linear_program(norm, form, caps):
    X, y = blobs(30, d=50, negatives=20, shift=3)
    makers = [partial(ds.ReducedConvexHull, cap=cap) for cap in caps]
    model = ds.MinimumDistanceClassifier(*makers, norm=norm).fit(form(X + 100 * (np.arange(50) < 2)), y)
    (U, V), w = model.sets_, cp.Variable(50)
    width = -U.support_expression(-w) - V.support_expression(w)
    optimum = cp.Problem(cp.Maximize(width), [cp.norm(w, norm) <= 1]).solve("CLARABEL")
    assert model.distance_ == pytest.approx(optimum, rel=2e-6) and model.gap_ <= 1e-6 * optimum
    assert U.contains(model.closest_points_[0]) and V.contains(model.closest_points_[1])
    assert model.n_iter_ == 1


def test_hulls_with_many_columns_that_meet():
    with pytest.warns(ds.OverlapWarning):
        model = ds.MinimumDistanceClassifier(ds.ConvexHull, norm=1).fit(*blobs(100, d=45, shift=0))
    assert model.distance_ == 0
