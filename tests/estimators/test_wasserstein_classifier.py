import re
import warnings
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_wine, make_blobs, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from dualsets._api.overwhelmed import epsilon_limit
from dualsets._estimators import balls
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
    monkeypatch.setattr(balls, "epsilon_limit", lambda specs, **options: next(specs) and 0.0)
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
    model = Classifier("logistic", epsilon=0.01, kernel="rbf", gamma=0.3, class_weight={1: 3}).fit(X, Y)
    problem = ds.WassersteinProblem(
        X, Y, ds.Logistic(), label_cost=1, kernel=ds.RBF(0.3), sample_weight=np.where(Y > 0, 3, 1)
    )
    assert model.worst_case_risk_ == pytest.approx(ds.solve(problem).primal_value, rel=2e-6)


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
    with pytest.warns(ds.OverlapWarning, match=r"3 of the 3 pairs") as caught:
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
    monkeypatch.setattr(balls, "epsilon_limit", lambda *a, **k: calls.append(1) or epsilon_limit(*a, **k))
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
        ({"epsilon": -1}, "epsilon must be"),
        ({"epsilon": "scale"}, "epsilon must be"),
        ({"label_cost": "inf"}, "label_cost"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(options, message):
    model = Classifier().fit(X, Y)
    before = model.solution_
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(X, Y)
    assert model.solution_ is before


def rare(share, rows=1000, seed=1):
    """Training rows and labels, and four times as many to test on."""
    rows_, y = make_classification(
        5 * rows, 10, weights=[1 - share], n_clusters_per_class=1, class_sep=0.7, flip_y=0, random_state=seed
    )
    return rows_[:rows], y[:rows], rows_[rows:], y[rows:]


def limit_in(caught):
    (warning,) = caught
    return float(re.search(r"below about (\S*\d)", str(warning.message))[1])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("share", [0.5, 0.1, 0.03])
def test_the_default_ranks_and_gives_odds_as_logistic_regression_does(share, kernel):
    rows, y, new, truth = rare(share, 400)
    model = Classifier(kernel=kernel).fit(rows, y)
    ours, theirs = (each.predict_proba(new)[:, 1] for each in (model, LogisticRegression().fit(rows, y)))
    assert roc_auc_score(truth, ours) > roc_auc_score(truth, theirs) - (0.01 if kernel == "linear" else 0.03)
    if kernel == "rbf":
        theirs = CalibratedClassifierCV(SVC(), cv=3).fit(rows, y).predict_proba(new)[:, 1]
    assert log_loss(truth, ours) < 1.2 * log_loss(truth, theirs)
    assert (np.diff(ours[np.argsort(model.decision_function(new))]) > 0).all()


@pytest.mark.parametrize(("load", "kernel"), [(load_wine, "linear"), (load_digits, "rbf")])
def test_the_default_serves_many_classes_on_raw_columns(load, kernel):
    rows, y = load(return_X_y=True)
    rows, y = rows[y % 5 < 3][:400], y[y % 5 < 3][:400]
    model = Classifier(kernel=kernel).fit(rows[::2], y[::2])
    assert model.score(rows[1::2], y[1::2]) > 0.93
    surest = model.predict_proba(rows[1::2]).max(axis=1)
    assert surest.mean() == pytest.approx(model.score(rows[1::2], y[1::2]), abs=0.05)


def test_the_default_states_its_problem_and_follows_units_and_repeats():
    model = Classifier().fit(X, Y)
    assert (model.loss_, model.label_cost_) == (ds.Logistic(), np.inf)
    problem = ds.WassersteinProblem(X, Y, model.loss_, epsilon=model.epsilon_)
    assert model.worst_case_risk_ == pytest.approx(ds.solve(problem).primal_value, rel=2e-6)
    assert Classifier().fit(1000 * X + 5, Y).epsilon_ == pytest.approx(1000 * model.epsilon_)
    counts = np.arange(len(Y)) % 3
    repeated = Classifier().fit(X.repeat(counts, axis=0), Y.repeat(counts))
    assert Classifier().fit(X, Y, counts).epsilon_ == pytest.approx(repeated.epsilon_)
    assert Classifier(label_cost=0.01).fit(X, Y).epsilon_ == pytest.approx(0.01 * 0.4 / 10)


def test_an_epsilon_alone_is_the_hinge_with_flips_at_a_cost_of_1():
    model = Classifier(epsilon=0.05).fit(*cancer())
    assert (model.loss_, model.epsilon_, model.label_cost_) == (ds.Hinge(), 0.05, 1)
    assert model.worst_case_risk_ == pytest.approx(0.32181822, rel=1e-6)


def test_the_advice_for_a_hinge_that_gives_up_on_a_rare_class_works():
    rows, y = make_classification(600, 10, weights=[0.97], class_sep=0.5, random_state=1)
    model = Classifier("hinge", epsilon=0.01, label_cost=1)
    with pytest.warns(ds.OverlapWarning, match='any epsilon.*class_weight="balanced".*epsilon at "auto"'):
        model.fit(rows, y)
    model.set_params(class_weight="balanced", epsilon="auto").fit(rows, y)
    assert roc_auc_score(y, model.decision_function(rows)) > 0.75


@pytest.mark.parametrize(
    ("loss", "kernel", "epsilon"), [("logistic", "linear", 0.08), ("hinge", "rbf", 0.03)]
)
def test_a_w_that_flips_hold_tiny_beside_b_is_warned_of_with_a_limit_that_works(loss, kernel, epsilon):
    rows, y = make_classification(
        1500, 10, weights=[0.9 if kernel == "linear" else 0.97], class_sep=0.8, random_state=1
    )
    rows, y = rows[:200], y[:200]
    model = Classifier(loss, epsilon=epsilon, kernel=kernel)
    with pytest.warns(ds.OverlapWarning, match="nearly so.*class 0 is always predicted") as caught:
        assert not model.fit(rows, y).predict(rows).any()
    assert np.ptp(model.decision_function(rows)) > 0
    assert model.set_params(epsilon=limit_in(caught)).fit(rows, y).predict(rows).any()


@pytest.mark.parametrize("scales", [1, [1e3, 1, 1e-2]])
def test_epsilon_0_is_the_unregularized_fit(scales):
    model = Classifier("logistic", epsilon=0).fit(X * scales, Y)
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(X, Y)
    assert model.worst_case_risk_ == pytest.approx(log_loss(Y, peer.predict_proba(X)), rel=2e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_epsilon_0_separates_separable_rows(loss, kernel):
    y = X[:, 0] + X[:, 1] > 0
    model = Classifier(loss, epsilon=0, kernel=kernel).fit(X, y)
    assert (model.solution_.status, model.score(X, y), model.epsilon_) == ("optimal", 1, 0)
    assert model.worst_case_risk_ < 1e-3


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "rbf", "class_weight": {0: 3}},
        {"epsilon": 0.02, "label_cost": np.inf, "fit_intercept": False},
        # Flips pay in some of the pairs.
        {"epsilon": 0.02, "label_cost": 4},
        {"loss": "logistic", "epsilon": 0.02, "label_cost": 4},
    ],
    ids=repr,
)
def test_the_pairs_of_a_batch_have_their_own_problems_optima(options):
    rows, y = make_blobs(90, 4, centers=6, cluster_std=1.5, center_box=(-3, 3), random_state=0)
    model = Classifier(**options).fit(rows, y)
    assert len(model._solved.single) < 15 * (model.label_cost_ < np.inf) + 1
    kernel = ds.RBF(model.gamma_) if "kernel" in options else None
    ball = {"label_cost": model.label_cost_, "kernel": kernel, "fit_intercept": model.fit_intercept}
    for number, pair in list(enumerate(combinations(range(6), 2)))[::2]:
        weights = np.isin(y, pair) * np.where(y == 0, 3 if kernel else 1, 1)
        ball |= {"epsilon": model.epsilon_[number], "sample_weight": weights}
        alone = ds.solve(ds.WassersteinProblem(rows, y == pair[1], model.loss_, **ball))
        own = model.solution_[number]
        assert own.status == "optimal"
        assert own.dual_value <= alone.primal_value and alone.dual_value <= own.primal_value
        assert model.worst_case_risk_[number] == pytest.approx(alone.primal_value, rel=2e-6)
        z = np.where(y == pair[1], -1, 1) * own.decision_function(rows)
        theirs = np.where(y == pair[1], -1, 1) * alone.decision_function(rows)
        risks = (np.average(model.loss_(each), weights=weights) for each in (z, theirs))
        assert next(risks) == pytest.approx(next(risks), rel=0.02, abs=1e-5)
