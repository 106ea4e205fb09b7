"""UncertaintySetClassifier under a reweighting."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualsets as ds

rng = np.random.default_rng(0)
y, RARE = rng.choice([-1, 1], 300), rng.random(300) < 0.15
X = rng.standard_normal((300, 2)) + np.c_[y, np.where(RARE, -y, y)]
WORST = ds.UncertaintySetClassifier("logistic", penalty=0.01, reweighting=ds.WorstGroup())


def optimum(rows, labels, groups, **settings):
    problem = ds.Problem(
        rows,
        labels,
        "logistic",
        penalty=0.01,
        fit_margin=False,
        reweighting=ds.WorstGroup(),
        subgroups=groups,
    )
    return ds.solve(problem.replace(**settings), solver="primal").primal_value


def worst_loss(model):
    losses = ds.TruncatedQuadratic()(-y * model.decision_function(X))
    return max(losses[RARE].mean(), losses[~RARE].mean())


def test_it_solves_the_problem_with_class_weights_and_error_bars():
    model = clone(WORST).set_params(class_weight={1: 3}, reweighting=ds.KL(0.1))
    groups, bars = pd.DataFrame({"rare": RARE, "class": y}), 0.1 * np.abs(X[:, 0])
    solution = model.fit(X, y, subgroups=groups, error_bars=bars).solution_
    expected = optimum(X, y, groups, sample_weight=2 + y, perturbation=bars, reweighting=ds.KL(0.1))
    assert solution.primal_value == pytest.approx(expected, rel=2e-6)
    assert_allclose(pickle.loads(pickle.dumps(model)).solution_.worst_weights, solution.worst_weights)


@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "rbf"}, {"kernel": "rbf", "n_components": 32, "random_state": 0}], ids=str
)
def test_the_default_loss_and_radius_serve_the_worst_group(settings):
    plain = ds.UncertaintySetClassifier(**settings, fit_margin=False).fit(X, y, subgroups=RARE)
    model = ds.UncertaintySetClassifier(**settings, reweighting=ds.WorstGroup()).fit(X, y, subgroups=RARE)
    assert model.radius_ == plain.radius_
    assert model.score(X[RARE], y[RARE]) > plain.score(X[RARE], y[RARE])
    ours, theirs = (model.solution_.primal_value, worst_loss(plain))
    assert ours == pytest.approx(worst_loss(model)) and ours < theirs
    assert np.array_equal(model.predict_proba(X)[:, 1] > 0.5, model.predict(X) > 0)


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_each_fit_of_many_classes_reweights_its_own_rows(scheme):
    labels = np.where(X[:, 0] + X[:, 1] > 2.5, 2, y)
    model = clone(WORST).set_params(multi_class=scheme).fit(X, labels, subgroups=RARE)
    rows = (labels != 2) | (scheme == "ovr")
    expected = optimum(X[rows], labels[rows] == -1, RARE[rows])
    assert model.solution_[0].primal_value == pytest.approx(expected, rel=2e-6)
    assert not model.solution_[0].worst_weights[~rows].any()


def test_dask_rows_and_subgroups():
    model = clone(WORST).fit(da.from_array(X, (100, 2)), da.from_array(y, 100), subgroups=da.from_array(RARE))
    assert model.solution_.primal_value == pytest.approx(optimum(X, y, RARE), rel=2e-6)


def test_a_search_splits_the_subgroups_though_a_fold_lacks_one():
    groups = np.where(np.arange(len(y)) < 5, "few", np.where(RARE, "rare", "common"))
    pipeline = make_pipeline(StandardScaler(), clone(WORST).set_params(reweighting=ds.KL(1)))
    step = "uncertaintysetclassifier__"
    grid = [{f"{step}reweighting__epsilon": [0, 0.05, 0.2]}, {f"{step}reweighting": [None]}]
    ours, theirs = (
        search(pipeline, grid, cv=3, scoring="neg_log_loss").fit(X, y, **{f"{step}subgroups": groups})
        for search in (ds.PathSearchCV, GridSearchCV)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], rtol=2e-3)


def test_too_large_a_set_warns_with_the_limit():
    with pytest.warns(ds.OverlapWarning, match="share must be above about"):
        clone(WORST).set_params(reweighting=ds.CVaR(0.05)).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "groups", "message"),
    [
        ({}, None, "needs subgroups"),
        ({}, RARE[:5], "each of the 300 rows"),
        ({"solver": "sgd"}, RARE, "reweighting"),
        ({"fit_margin": True}, RARE, "fit_margin=False"),
        ({"loss": ds.NuHinge(0.5)}, RARE, "reweighting already"),
    ],
)
def test_refusals(settings, groups, message):
    with pytest.raises(ValueError, match=message):
        clone(WORST).set_params(**settings).fit(X, y, subgroups=groups)
