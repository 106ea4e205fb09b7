import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsOneClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from tests.cases import LOSSES, assert_certified, blobs

X, Y = blobs(60, d=3, shift=1.6, negatives=90)
Classifier = ds.UncertaintySetClassifier


class Softened(ds.Loss):
    """A user's loss whose slope stays below 1."""

    def value(self, z):
        return (z + np.hypot(z, 1)) / 2

    def derivative(self, z):
        return (1 + z / np.hypot(z, 1)) / 2


def four_classes():
    rows, codes = make_blobs(160, centers=[[0, 2], [2, 0], [-2, 0], [0, -2]], cluster_std=1.5, random_state=0)
    return rows, np.array(["north", "east", "west", "south"])[codes]


def expected_failures(estimator):
    if estimator.kernel == "linear" or estimator.n_components:
        return {}
    reason = (
        "The check compares at 1e-7. A gap g pins f only to about √g, and the two kernel fits differ by 2e-6."
    )
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [Classifier(), Classifier(kernel="rbf"), Classifier(kernel="rbf", n_components=128)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    name = check.func.__name__
    if "sample_weight_equivalence" in name:
        estimator = clone(estimator).set_params(tol=1e-12)
    with warnings.catch_warnings():
        if name == "check_class_weight_classifiers":
            # Its weights differ by 1e7, and the light class's mean lies in the heavy class's hull.
            warnings.simplefilter("ignore", ds.OverlapWarning)
        check(estimator)


def test_the_linear_kernel_ignores_n_components():
    assert_array_equal(Classifier(n_components=1).fit(X, Y).coef_, Classifier().fit(X, Y).coef_)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_it_is_the_classifier_of_its_problem(loss):
    loss = ds.NuHinge(0.6) if isinstance(loss, ds.NuHinge) else loss
    model = Classifier(loss, radius=2).fit(X, Y)
    assert_certified(ds.Problem(X, Y, loss, radius=2), model.solution_)
    assert_allclose(model.decision_function(X), model.solution_.decision_function(X), atol=1e-12)
    assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_[0], atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "gamma": 0.3}, {"loss": "hinge", "penalty": 0.1}])
def test_many_classes_go_one_against_one(options):
    rows, y = four_classes()
    model = Classifier(tol=1e-10, **options).fit(rows, y)
    peer = OneVsOneClassifier(Classifier(tol=1e-10, **options)).fit(rows, y)
    assert_allclose(model.decision_function(rows), peer.decision_function(rows), atol=1e-4)
    assert_array_equal(model.predict(rows), peer.predict(rows))
    assert_allclose(model.intercept_, [pair.intercept_[0] for pair in peer.estimators_], atol=1e-4)
    assert len(model.solution_) == len(model.radius_) == len(model.n_iter_) == 6


def test_logistic_probabilities_are_logistic_regressions():
    weights = np.arange(150) % 3 + 1.0
    model = Classifier("logistic", penalty=0.05, tol=1e-12).fit(X, Y, weights)
    peer = LogisticRegression(tol=1e-12).fit(X, Y, weights / (0.05 * weights.sum()))
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss._smooth], ids=repr)
@pytest.mark.parametrize("data", [(X, Y), four_classes()], ids=["two", "four"])
def test_probabilities_never_contradict_predictions(loss, data):
    model = Classifier(loss).fit(*data)
    rows = np.concatenate([factor * data[0] for factor in (1, 0.1, 10, 1e6)])
    probabilities = model.predict_proba(rows)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert 0 < probabilities.min() <= probabilities.max() < 1
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(rows))


def test_a_kink_implies_no_probabilities():
    assert not hasattr(Classifier("hinge"), "predict_proba")
    assert not hasattr(Classifier(ds.NuHinge(0.5)).fit(X, Y), "predict_proba")


def test_an_overlap_warns_and_the_probabilities_are_the_classes_shares():
    rows, y = [[-1], [1], [-2], [2], [0]], list("aabbb")
    with pytest.warns(ds.OverlapWarning, match="'a' and 'b' overlap.*class 'b' is always"):
        model = Classifier("logistic").fit(rows, y)
    assert model.solution_.overlap
    assert not model.coef_.any()
    assert_allclose(model.predict_proba(rows), np.tile([0.4, 0.6], (5, 1)))


@pytest.mark.parametrize(
    ("loss", "fitted"),
    [
        *[(loss, False) for loss in ("hinge", ds.Logistic(), 2 * ds.Logistic(), 2 * ds.Hinge(), Softened())],
        *[(loss, True) for loss in (4 * ds.Logistic(), 2.5 * ds.Hinge(), 3 * Softened(), "exponential")],
    ],
    ids=str,
)
def test_the_margin_is_held_only_where_it_would_be_unbounded(loss, fitted):
    found = Classifier(loss).fit(X, Y).solution_
    assert found.primal_value == Classifier(loss, fit_margin=fitted).fit(X, Y).solution_.primal_value
    assert (found.margin != 0) == fitted
    if not fitted:
        with pytest.raises(ds.UnboundedProblemError, match="fit_margin=False"):
            Classifier(loss, fit_margin=True).fit(X, Y)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "squared_hinge"},
        {"radius": "auto"},
        {"radius": 0},
        {"radius": None},
        {"multi_class": "multinomial"},
        {"penalty": -1},
        {"fit_margin": "yes"},
        {"fit_intercept": 1},
        {"kernel": "gaussian"},
        {"gamma": -1, "kernel": "rbf"},
        {"n_components": 0, "kernel": "rbf"},
        {"solver": "lbfgs"},
        {"tol": 0},
        {"max_iter": -1},
        {"calibrate": "yes"},
        {"calibrate": 2},
        {"class_weight": "auto"},
    ],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Classifier(**options).fit(X, Y)


def test_a_nu_that_is_too_large_is_refused_and_not_held():
    with pytest.raises(ds.UnboundedProblemError, match=r"nu_max = 0\.8"):
        Classifier(ds.NuHinge(0.9)).fit(X, Y)


def test_one_unequal_pair_holds_the_margin_for_all():
    rows, y = four_classes()
    margins = [
        [each.margin for each in Classifier(3 * ds.Hinge(), class_weight=weights).fit(rows, y).solution_]
        for weights in (None, {"west": 0.3})
    ]
    assert all(margins[0])
    assert not any(margins[1])
