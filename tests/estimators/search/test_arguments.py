"""What a search is given reaches each fit and each score as it does in GridSearchCV."""

from array import array
from collections import UserList, deque

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import accuracy_score, check_scoring, make_scorer
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_classifiers_one_label_sample_weights

import dualsets as ds
from tests.cases import peak_bytes
from tests.estimators.search.test_search_cv import WEIGHTS, X, both, mean_decision, scaled, y

ALPHAS = {"alpha": [1, 300]}


@pytest.mark.parametrize("scoring", [None, "f1"])
def test_a_step_that_works_in_place_spoils_no_other_candidates_rows(scoring):
    model = OneVsRestClassifier(make_pipeline(StandardScaler(copy=False), RidgeClassifier()))
    grid = {"estimator__ridgeclassifier__alpha": [1, 1, 1]}
    search = both(model, grid, X * 5 + 20, scoring=scoring, refit=False)
    assert len(set(search.cv_results_["mean_test_score"])) == 1


def test_nor_does_a_score_that_does():
    def spoiling(labels, predicted):
        score = accuracy_score(labels, predicted)
        labels[:] = 0
        return score

    both(RidgeClassifier(), {"alpha": [1, 1]}, scoring=make_scorer(spoiling))


@pytest.mark.parametrize("name", [None, "f1", ["accuracy", "f1"]])
def test_scorer_objects_are_weighted(name):
    scoring = check_scoring(RidgeClassifier(), name)
    both(RidgeClassifier(), ALPHAS, fit={"sample_weight": WEIGHTS}, scoring=scoring, refit=False)


class OnlyAnArray:
    def __array__(self, dtype=None, copy=None):
        return WEIGHTS


@pytest.mark.parametrize(
    "weights", [array("d", WEIGHTS), UserList(WEIGHTS), deque(WEIGHTS), OnlyAnArray()], ids=type
)
def test_any_sequence_is_split(weights):
    both(RidgeClassifier(), ALPHAS, UserList(X.tolist()), array("i", y), {"sample_weight": weights})


@pytest.mark.parametrize("estimator", [ds.SVC(), ds.UncertaintySetClassifier(), ds.MPMClassifier()], ids=repr)
def test_weights_that_leave_one_class(estimator):
    check_classifiers_one_label_sample_weights(
        "PathSearchCV", ds.PathSearchCV(estimator, {"tol": [1e-3]}, cv=2)
    )


@pytest.mark.parametrize("size", [1000, 10**12])
def test_a_grid_past_the_limit_is_refused_before_it_is_listed(size):
    def search():
        with pytest.raises(ValueError, match=f"{size**2:,} candidates, and the limit is 100,000"):
            ds.PathSearchCV(ds.SVC(), {"C": range(size), "gamma": range(size)}).fit(X, y)

    assert peak_bytes(search) < 10**6


@pytest.mark.parametrize("name", ["subgroups", "last__subgroups"])
def test_subgroups_go_to_each_fit_and_scorer_that_takes_them(name):
    fits, scores = [], []

    class Spy(RidgeClassifier):
        def fit(self, X, y, sample_weight=None, subgroups=None):
            fits.append(np.ravel(subgroups))
            return super().fit(X, y)

    def scorer(model, X, y, subgroups):
        scores.append(np.ravel(subgroups))
        return isinstance(model[-1], Spy) * 1.0

    numbers, halves = np.arange(90), [np.arange(45), np.arange(45, 90)]
    grid = {"last": [RidgeClassifier(), Spy(), CalibratedClassifierCV(RidgeClassifier(), cv=2)]}
    search = ds.PathSearchCV(scaled(Spy()), grid, scoring={"a": scorer, "b": "f1"}, refit="a", cv=KFold(2))
    search.fit(X, y, **{name: pd.DataFrame(numbers, index=numbers[::-1])})
    assert_array_equal(np.concatenate(fits), np.r_[halves[1], halves[0], numbers])
    assert_array_equal(scores, np.repeat(halves, 3, axis=0))
    for bad, cause in ((numbers[1:], "each of the 90 rows"), ([None, *numbers[1:]], "missing value")):
        with pytest.raises(ValueError, match=cause):
            search.fit(X, y, **{name: bad})


@pytest.mark.parametrize(
    ("reweighting", "name", "sizes"),
    [(ds.KL(1), "epsilon", np.linspace(0.02, 0.03, 6)), (ds.CVaR(1), "share", np.linspace(0.8, 0.85, 6))],
)
def test_a_reweighting_is_followed_from_its_smallest_set(reweighting, name, sizes):
    model, steps = ds.UncertaintySetClassifier("logistic", penalty=0.1, reweighting=reweighting, tol=1e-9), []

    def scorer(fitted, X, y):
        steps.append((getattr(fitted[-1].reweighting, name), fitted[-1].n_iter_))
        return mean_decision(fitted, X, y)

    grid = {f"last__reweighting__{name}": sizes[[3, 0, 5, 1, 4, 2]]}
    both(scaled(model), grid, fit={"last__subgroups": np.arange(90) % 4}, scoring=scorer)
    ours, theirs = np.split(np.array(steps), 2)
    assert_array_equal(ours[:6, 0], sizes if name == "epsilon" else sizes[::-1])
    assert ours[:, 1].sum() < 0.8 * theirs[:, 1].sum()
    assert model.reweighting == reweighting


def test_an_invalid_size_fails_its_own_fits_alone():
    model = ds.UncertaintySetClassifier(radius=1, reweighting=ds.CVaR(1))
    with pytest.warns((FitFailedWarning, UserWarning)) as caught:
        search = ds.PathSearchCV(model, {"reweighting__share": [2, 0.9]}, cv=2).fit(X, y)
    assert search.best_index_ == 1 and "2 fits failed" in str(caught[0].message)
