import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from dualsets._api.overwhelmed import epsilon_limit
from dualsets._estimators import wasserstein
from tests.cases import blobs, cancer

X, Y = blobs(30, d=3, shift=1.6, negatives=45)
Classifier = ds.WassersteinClassifier


@parametrize_with_checks([Classifier()])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    if "sample_weight_equivalence" in check.func.__name__:
        estimator = clone(estimator).set_params(tol=1e-12)
    elif not check.func.__name__.startswith(("check_classifiers_train", "check_fit_idempotent")):
        # The others try the interface, in hundreds of fits, so they get the quickest.
        estimator = clone(estimator).set_params(loss="logistic", label_cost=np.inf, tol=0.01)
    monkeypatch.setattr(wasserstein, "epsilon_limit", lambda specs, rough: 0.0)
    with warnings.catch_warnings():
        # Some checks have random labels, for which the optimum is w = 0.
        warnings.simplefilter("ignore", ds.OverlapWarning)
        check(estimator)


def test_the_risk_is_the_reference_optimum_and_the_removed_coefficients_are_0():
    rows, y = cancer()
    model = Classifier(epsilon=0.02, label_cost=0.5, transport_norm=np.inf).fit(sparse.csr_array(rows), y)
    assert model.worst_case_risk_ == pytest.approx(0.28624183, rel=1e-6)
    assert_allclose(model.decision_function(rows), model.solution_.decision_function(rows), atol=1e-12)
    assert (model.coef_ == 0).sum() == (np.abs(model.coef_) < 1e-5).sum() > 5
    assert not hasattr(model, "predict_proba")


def test_a_kernel_and_class_weights_are_the_problems():
    model = Classifier("logistic", kernel="rbf", gamma=0.3, class_weight={1: 3}).fit(X, Y)
    problem = ds.WassersteinProblem(
        X, Y, ds.Logistic(), label_cost=1, kernel=ds.RBF(0.3), sample_weight=np.where(Y > 0, 3, 1)
    )
    assert model.worst_case_risk_ == pytest.approx(ds.solve(problem).primal_value, rel=2e-6)
    assert_allclose(model.predict_proba(X)[:, 1], expit(model.decision_function(X)))


def test_many_classes_go_one_against_one():
    rows, y = make_blobs(60, centers=[[0, 2], [2, 0], [-2, 0]], random_state=0)
    model = Classifier("logistic", tol=1e-9).fit(rows, y)
    peer = OneVsOneClassifier(clone(model)).fit(rows, y)
    assert_allclose(model.worst_case_risk_, [pair.worst_case_risk_ for pair in peer.estimators_])
    assert_array_equal(model.predict(rows), peer.predict(rows))
    assert_array_equal(model.predict_proba(rows).argmax(axis=1), model.predict(rows))


def test_too_large_an_epsilon_gets_the_limit_and_the_heavier_class():
    model = Classifier("logistic", epsilon=0.6)
    with pytest.warns(ds.OverlapWarning, match="1 is always predicted") as caught:
        assert (model.fit(X, -Y).predict(X) == 1).all()
    assert_allclose(model.decision_function(X), model.solution_.decision_function(X), atol=1e-9)
    limit = float(re.search(r"below about ([\d.]*\d)", str(caught[0].message))[1])
    assert model.set_params(epsilon=0.98 * limit).fit(X, -Y).coef_.any()


def test_many_classes_get_one_warning_with_the_limit_of_the_nearest_pair():
    rows, y = make_blobs(30, centers=[[0, 9], [1, 0], [-1, 0]], random_state=0)
    with pytest.warns(ds.OverlapWarning, match=r"\[\[0, 1\], \[0, 2\], \[1, 2\]\]") as caught:
        Classifier("logistic", epsilon=9, label_cost=np.inf).fit(rows, y)
    (message,) = (str(each.message) for each in caught)
    limit = np.linalg.norm(rows[y == 1].mean(axis=0) - rows[y == 2].mean(axis=0)) / 4
    assert float(re.search(r"below about ([\d.]*\d)", message)[1]) == pytest.approx(limit, rel=0.01)


def test_a_search_starts_warm_and_scores_as_a_grid_does():
    def scoring(model, rows, y):
        return {"risk": model.worst_case_risk_, "steps": model.n_iter_}

    grid = {"epsilon": [0.01, 0.012, 0.015], "label_cost": [1, np.inf]}
    warm, cold = (
        search(Classifier("logistic"), grid, cv=2, scoring=scoring, refit=False).fit(X, Y).cv_results_
        for search in (ds.PathSearchCV, GridSearchCV)
    )
    assert_allclose(warm["mean_test_risk"], cold["mean_test_risk"], rtol=2e-6)
    assert warm["mean_test_steps"].sum() < 0.8 * cold["mean_test_steps"].sum()


def test_a_search_finds_the_limit_once_a_fold(monkeypatch):
    calls = []
    monkeypatch.setattr(
        wasserstein, "epsilon_limit", lambda *a, **k: calls.append(1) or epsilon_limit(*a, **k)
    )
    model, folds = Classifier("logistic", label_cost=np.inf), [(np.arange(len(Y)), [0, -1])] * 2
    with pytest.warns(ds.OverlapWarning) as caught:
        ds.PathSearchCV(model, {"epsilon": [0.05, 1, 2]}, cv=folds, refit=False).fit(X, Y)
    assert (len(calls), len(caught)) == (2, 4)
    limit = np.linalg.norm(((Y > 0) - np.mean(Y > 0)) @ X) / len(Y)
    for each in caught:
        assert 0.8 * limit < float(re.search(r"below about ([\d.]*\d)", str(each.message))[1]) < 1.01 * limit


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "exponential"}, "finite largest slope"),
        ({"kernel": "rbf", "transport_norm": 1}, "only with the Euclidean norm"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"label_cost": "inf"}, "label_cost"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(options, message):
    model = Classifier().fit(X, Y)
    before = model.solution_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, Y)
    assert model.solution_ is before
