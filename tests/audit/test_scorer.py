"""Choosing by robustness, and the promise about new rows."""

import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom, norm
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import dualsets as ds

r = np.random.default_rng(0)
y = (r.random(90) < 0.3).astype(int)
X, GROUPS, WEIGHTS = r.normal(size=(90, 2)) + y[:, None], r.choice(list("abc"), 90), r.integers(0, 4, 90)
MODEL, GRID = RidgeClassifier().fit(X, y), {"alpha": [1, 300]}
TREE = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    "scoring",
    [
        ds.worst_case_error,
        ds.certified_radius,
        ds.error_bound,
        partial(ds.worst_case_error, epsilon=0.1),
        make_scorer(ds.worst_case_error, greater_is_better=False),
    ],
)
def test_an_audit_is_refused_as_a_scorer(scoring):
    calls = [
        partial(cross_val_score, MODEL, scoring=scoring),
    ]
    if not hasattr(scoring, "get_metadata_routing"):
        calls += [
            partial(f, MODEL, scoring=scoring) for f in (permutation_test_score, permutation_importance)
        ]
    for search in (ds.PathSearchCV, GridSearchCV):
        calls += [search(MODEL, GRID, scoring=each, refit=False).fit for each in (scoring, {"a": scoring})]
    for call in calls:
        with pytest.raises(ValueError, match=r"ds\.robust_scorer"):
            call(X, y)


def test_the_score_over_a_ball_is_one_minus_the_audit():
    options = {"epsilon": 0.1, "label_cost": 0.7, "norm": 1}
    ours = cross_val_score(MODEL, X, y, scoring=pickle.loads(pickle.dumps(ds.robust_scorer(**options))))
    own = cross_val_score(MODEL, X, y, scoring=lambda *given: 1 - ds.worst_case_error(*given, **options))
    assert_allclose(ours, own)


def test_scores_that_need_only_predictions():
    right = TREE.predict(X) == y
    accuracy = np.average(right, weights=WEIGHTS)
    assert ds.robust_scorer()(TREE, X, y, WEIGHTS) == pytest.approx(accuracy)
    assert ds.robust_scorer(reweighting=ds.CVaR(0.5))(TREE, X, y, WEIGHTS) == pytest.approx(
        1 - (1 - accuracy) / 0.5
    )
    balanced = balanced_accuracy_score(y, TREE.predict(X), sample_weight=WEIGHTS)
    assert ds.robust_scorer(balanced=True)(TREE, X, y, WEIGHTS) == pytest.approx(balanced)
    table = pd.DataFrame({"group": GROUPS, "side": X[:, 0] > 0})
    worst = pd.Series(right).groupby([table.group, table.side]).mean().min()
    assert ds.robust_scorer(reweighting=ds.WorstGroup())(TREE, X, y, subgroups=table) == pytest.approx(worst)


def test_a_constant_gains_nothing_from_a_common_class_when_balanced():
    labels = y + (np.arange(90) < 5) * (2 - y)
    constant = SimpleNamespace(coef_=np.zeros((3, 2)), intercept_=[1, 0, 0], classes_=np.arange(3))
    assert ds.robust_scorer(9)(constant, X, labels) == pytest.approx((labels == 0).mean())
    assert ds.robust_scorer(9, balanced=True)(constant, X, labels) == pytest.approx(1 / 3)
    assert ds.robust_scorer(balanced=True)(DummyClassifier().fit(X, labels), X, labels) == pytest.approx(
        1 / 3
    )


@pytest.mark.parametrize("epsilon", [0, 1e-12])
def test_a_class_that_the_fold_lacked_counts_as_wrong(epsilon):
    labels = np.where(np.arange(90) < 5, 2, y)
    assert ds.robust_scorer(epsilon)(MODEL, X, labels) == pytest.approx(MODEL.score(X, labels))
    with pytest.raises(ValueError, match="knows only"):
        ds.robust_scorer(epsilon)(MODEL, X, y.astype(str))


def test_subgroups_and_weights_reach_the_scorer_in_each_kind_of_search():
    scorer = ds.robust_scorer(reweighting=ds.WorstGroup())
    expected = [
        scorer(RidgeClassifier().fit(X[a], y[a], WEIGHTS[a]), X[b], y[b], WEIGHTS[b], GROUPS[b])
        for a, b in KFold(2).split(X)
    ]
    options, given = {"scoring": scorer, "cv": KFold(2)}, {"sample_weight": WEIGHTS, "subgroups": GROUPS}
    scores = [ds.PathSearchCV(RidgeClassifier(), {}, **options).fit(X, y, **given).best_score_]
    with config_context(enable_metadata_routing=True):
        model = RidgeClassifier().set_fit_request(sample_weight=True)
        for search in (ds.PathSearchCV, GridSearchCV):
            scores.append(search(model, {}, **options).fit(X, y, **given).best_score_)
    assert_allclose(scores, np.mean(expected))
    with pytest.raises(ValueError, match=r"needs subgroups.*PathSearchCV"):
        cross_val_score(MODEL, X, y, scoring=scorer, error_score="raise")
    several = GridSearchCV(MODEL, {}, scoring={"a": "accuracy", "b": ds.robust_scorer()}, refit=False)
    results = several.fit(X, y, sample_weight=WEIGHTS).cv_results_
    assert_allclose(results["mean_test_a"], results["mean_test_b"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": -1}, "epsilon"),
        ({"norm": 3}, "norm"),
        ({"balanced": "yes"}, "balanced"),
        ({"reweighting": ds.CVaR}, "reweighting must be"),
        ({"epsilon": 0.1, "reweighting": ds.CVaR(0.5)}, "not both"),
    ],
)
def test_a_bad_scorer_is_refused_when_it_is_made(options, message):
    with pytest.raises(ValueError, match=message):
        ds.robust_scorer(**options)


def test_the_bound_is_the_rate_at_which_so_few_errors_have_the_chance_allowed():
    rows, solution = X.copy(), ds.solve(ds.Problem(X, y, ds.Quadratic(), kernel=ds.Laplacian(1)))
    in_place = make_pipeline(StandardScaler(copy=False), RidgeClassifier()).fit(X.copy(), y)
    for model, predicted in (
        (TREE, TREE.predict(X)),
        (in_place, in_place.predict(X.copy())),
        (solution, solution.decision_function(X) > 0),
    ):
        bound = ds.error_bound(model, rows, y, confidence=0.9)
        assert binom.cdf((predicted != y).sum(), 90, bound) == pytest.approx(0.1)
    assert ds.error_bound(TREE, X, TREE.predict(X)) == pytest.approx(1 - 0.05 ** (1 / 90))
    assert ds.error_bound(TREE, X, 1 - TREE.predict(X)) == ds.error_bound(MODEL, X, y, radius=1e9) == 1
    for bad in ({"confidence": 95}, {"radius": -1}, {"norm": 0}, {"subgroups": GROUPS[1:]}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            ds.error_bound(MODEL, X, y, **bad)


@pytest.mark.parametrize(("radius", "shifts"), [(0, [1.0]), (0.3, [1.0]), (0.1, [0.8, 2.0, 1.0])])
def test_the_bound_covers_the_true_error_as_often_as_it_says_and_not_always(radius, shifts):
    """y·x is N(shift, 1) in each group, so the sign of x has the error Φ(radius − shift) there."""
    model, r = SimpleNamespace(coef_=[1.0], intercept_=0.0), np.random.default_rng(1)
    truth, covered = norm.cdf(radius - min(shifts)), []
    for _ in range(400):
        groups, signs = r.integers(len(shifts), size=300), r.choice([-1, 1], 300)
        rows = (signs * r.normal(np.take(shifts, groups)))[:, None]
        covered.append(
            truth <= ds.error_bound(model, rows, signs, confidence=0.8, radius=radius, subgroups=groups)
        )
    assert 0.8 <= np.mean(covered) < 1 - 0.1 / len(shifts) ** 2
