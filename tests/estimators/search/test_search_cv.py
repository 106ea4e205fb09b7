"""PathSearchCV against GridSearchCV, which shares nothing between fits."""

import pickle
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import dualsets as ds
from dualsets._estimators.search import workers
from dualsets._estimators.search.plan import plan
from dualsets._kernels import held
from dualsets._utils import threads

X, y = make_classification(90, 5, n_informative=4, n_redundant=0, class_sep=1.5, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
NU = {"nu": [0.5, 0.7, 0.6]}


def mean_decision(model, X, y, sample_weight=None):
    """A score that shows any change in the fitted function."""
    return np.average(model.decision_function(X).reshape(len(y), -1)[:, 0] ** 2, weights=sample_weight)


def both(estimator, grid, X=X, y=y, fit=None, **options):
    """Run the two searches, check that they agree, and return ours."""
    ours, theirs = (
        search(estimator, grid, **{"cv": 2} | options).fit(X, y, **fit or {})
        for search in (ds.PathSearchCV, GridSearchCV)
    )
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        found = ours.cv_results_[key]
        assert type(found) is type(expected) and getattr(found, "dtype", 0) == getattr(expected, "dtype", 0)
        if key.startswith("param"):
            assert list(map(repr, found)) == list(map(repr, expected))
        elif not key.endswith("time"):
            np.testing.assert_allclose(
                found, expected, rtol=2e-3, atol=1e-3 * key.startswith("std"), err_msg=key
            )
    assert {n for n in vars(ours) if n.endswith("_")} == {n for n in vars(theirs) if n.endswith("_")}
    assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)
    assert (ours.multimetric_, ours.n_splits_) == (theirs.multimetric_, theirs.n_splits_)
    return ours


def scaled(last):
    return Pipeline([("scale", StandardScaler()), ("last", last)])


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (ds.NuSVC(), NU | {"gamma": [0.1, "scale"]}),
        (ds.SVC(tol=1e-9), {"C": [1, 0.1, 10], "kernel": ["rbf", "linear"]}),
        (ds.WassersteinClassifier(tol=1e-9), {"epsilon": [0.01, 0.05, 0.02]}),
        (ds.UncertaintySetClassifier("logistic", norm=1, tol=1e-9), {"norm_penalty": [0.01, 0.05, 0.02]}),
        (ds.NuSVC(), [{"nu": [0.7, 0.8], "kernel": ["linear", "poly"]}, {"class_weight": [{0: 1.2}, None]}]),
        (
            ds.UncertaintySetClassifier(tol=1e-9),
            [{"radius": [0.3, 0.1, 0.2, "scale"]}, {"penalty": [0.1, 1]}],
        ),
        (
            ds.UncertaintySetClassifier(kernel="rbf"),
            {"radius": [1, 2, 4], "loss": ["exponential", ds.Quadratic()]},
        ),
        (ds.UncertaintySetClassifier(solver="sgd", tol=1, random_state=0), {"radius": [1, 2]}),
        (ds.MPMClassifier(ridge=0.1), {"kappa": [0.2, "max", (0.1, 0.3)], "kernel": ["linear", "rbf"]}),
        (ds.RobustNuSVC(), {"nu": [0.5, 0.6]}),
        (
            ds.KernelSGDClassifier(n_components=16, random_state=np.random.RandomState(0)),
            {"penalty": [0.1, 1]},
        ),
        (RidgeClassifier(copy_X=False), {"alpha": [1, 30]}),
    ],
)
def test_every_estimator_gets_the_functions_of_separate_fits(estimator, grid):
    both(estimator, grid, scoring=mean_decision)


def test_many_classes_with_names_weights_and_a_table():
    rows, codes = make_classification(120, 5, n_informative=5, n_redundant=0, n_classes=3, random_state=1)
    table = pd.DataFrame(rows, columns=list("abcde"), index=np.arange(120)[::-1])
    names = pd.Series(np.array(["x", "y", "z"])[codes], index=table.index)
    fit = {"sample_weight": [0, 1, 2, 1] * 30}
    search = both(ds.UncertaintySetClassifier(kernel="rbf"), {"radius": [1, 3]}, table, names, fit)
    assert list(search.feature_names_in_) == list("abcde")
    assert (pickle.loads(pickle.dumps(search)).predict(table) == search.predict(table)).all()


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "roc_auc", "return_train_score": True},
        {"scoring": ["accuracy", "f1"], "refit": "f1"},
        {"scoring": {"a": "accuracy", "b": make_scorer(balanced_accuracy_score)}, "refit": False},
        {"scoring": lambda model, X, y: {"a": model.score(X, y), "b": model[0].mean_[0]}, "refit": "a"},
        {"refit": lambda results: 2},
        {"cv": [(np.arange(90) < 50, list(range(50, 90)))], "refit": False},
    ],
)
def test_scoring_refitting_and_splitting(options):
    both(scaled(ds.NuSVC()), {"last__nu": [0.5, 0.7], "scale__with_std": [True, False]}, **options)


def test_a_grid_may_swap_steps_of_nested_pipelines():
    grid = [
        {"inner__last": [ds.NuSVC()], "inner__last__nu": [0.5, 0.6], "inner__scale": ["passthrough"]},
        {"inner__last": [ds.MPMClassifier()], "inner__last__kappa": [0.1, 0.2]},
    ]
    both(Pipeline([("inner", scaled(ds.NuSVC()))]), grid, scoring=mean_decision)


@pytest.mark.parametrize(("kernel", "rows"), [("precomputed", rbf_kernel(X)), ("rbf", sparse.coo_array(X))])
def test_other_forms_of_the_rows(kernel, rows):
    both(ds.NuSVC(kernel=kernel), NU, rows, list(y), return_train_score=True)


@pytest.mark.parametrize("scoring", [None, "accuracy", ["accuracy", "f1"], mean_decision])
def test_weights_reach_fits_and_scores_and_groups_the_splitter(scoring):
    fit = {"sample_weight": WEIGHTS, "groups": np.arange(len(y)) % 5}
    both(ds.NuSVC(), NU, fit=fit, cv=GroupKFold(2), scoring=scoring, refit=False)


def test_a_scorer_that_cannot_take_weights_draws_a_warning():
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        both(ds.NuSVC(), NU, fit={"sample_weight": WEIGHTS}, scoring=lambda model, X, y: model.score(X, y))


def test_metadata_routing():
    with config_context(enable_metadata_routing=True):
        model = scaled(
            ds.NuSVC().set_fit_request(sample_weight="fitting").set_score_request(sample_weight=True)
        )
        model[0].set_fit_request(sample_weight=True)
        fit = {"fitting": WEIGHTS[::-1], "sample_weight": WEIGHTS, "groups": np.arange(len(y)) % 5}
        balanced = make_scorer(balanced_accuracy_score).set_score_request(sample_weight="fitting")
        for scoring in (None, {"a": balanced, "b": mean_decision}):
            both(model, {"last__nu": [0.5, 0.6]}, fit=fit, cv=GroupKFold(2), scoring=scoring, refit=False)
        with pytest.raises(TypeError, match="unknown"):
            ds.PathSearchCV(model, {}).fit(X, y, unknown=WEIGHTS)


@pytest.mark.parametrize("bars", [X[:, 0], X, sparse.coo_array(X), pd.DataFrame(X), X[:1], 0.5], ids=type)
def test_arguments_with_an_entry_for_each_row_are_split(bars):
    seen = []

    class Spy(ds.MPMClassifier):
        def fit(self, X, y, error_bars):
            seen.append(error_bars.toarray() if sparse.issparse(error_bars) else np.asarray(error_bars))
            return super().fit(X, y)

    ds.PathSearchCV(scaled(Spy()), {}, cv=KFold(2), refit=False).fit(X, y, last__error_bars=bars)
    whole = bars.toarray() if sparse.issparse(bars) else np.asarray(bars)
    for found, rows in zip(seen, (slice(45, None), slice(45)), strict=True):
        np.testing.assert_array_equal(found, whole[rows] if whole.shape[:1] == (90,) else whole)


@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_failed_fit_spoils_no_other(error_score):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        both(ds.NuSVC(), {"nu": [0.5, 1.5, -1, 0.6, "x"]}, error_score=error_score, return_train_score=True)
    failures = [str(each.message) for each in caught if each.category is FitFailedWarning]
    assert len(failures) == 2 and all("6 fits failed out of a total of 10" in text for text in failures)


def test_a_failed_score_warns():
    with pytest.warns(UserWarning, match="Scoring failed"):
        both(ds.NuSVC(), NU, scoring={"a": "accuracy", "b": lambda *_: 1 / 0}, refit="a", error_score=-9)


@pytest.mark.parametrize(
    ("changes", "error", "text"),
    [
        ({"param_grid": {"nu": [2, 3]}}, ValueError, "All the 4 fits failed"),
        ({"param_grid": {"nu": [0.5, 2]}, "error_score": "raise"}, ValueError, "nu must be"),
        ({"param_grid": {"mu": [1]}}, ValueError, "Invalid parameter 'mu'"),
        ({"param_grid": []}, ValueError, "No fits"),
        ({"param_grid": {"kernel": ["precomputed"]}}, ValueError, "square"),
        ({"error_score": "ignore"}, ValueError, "error_score"),
        ({"scoring": ["accuracy", "f1"]}, ValueError, "refit must be set"),
        ({"scoring": lambda *_: "good"}, ValueError, "must return a number"),
        ({"refit": lambda results: 3}, IndexError, "out of range"),
        ({"refit": lambda results: 0.5}, TypeError, "not an integer"),
    ],
)
def test_a_refusal_leaves_the_search_as_it_was(changes, error, text):
    search = ds.PathSearchCV(ds.NuSVC(), NU, cv=2).fit(X, y)
    results = search.cv_results_
    with pytest.raises(error, match=text):
        search.set_params(**changes).fit(X, y)
    assert search.cv_results_ is results


def test_earlier_steps_and_the_kernel_see_each_folds_training_rows_once():
    scalings, entries = [], []

    class Scaler(StandardScaler):
        def fit(self, X, y=None):
            scalings.append(X.copy())
            return super().fit(X)

    def kernel(A, B):
        entries.append(len(A) * len(B))
        return rbf_kernel(A, B)

    model = Pipeline([("scale", Scaler(copy=False)), ("last", ds.UncertaintySetClassifier(kernel=kernel))])
    grid, given = {"last__radius": [1, 2, 3], "last__loss": ["logistic", "quadratic"]}, X.copy()
    ds.PathSearchCV(model, grid, cv=KFold(2), scoring=lambda *_: 0, refit=False).fit(given, y)
    np.testing.assert_array_equal(scalings, [X[45:], X[:45]])
    np.testing.assert_array_equal(given, X)
    assert sum(entries) == 2 * 45**2


@pytest.mark.parametrize("rows", [held.HELD_ROWS, 0])
def test_fits_start_from_their_neighbours_with_or_without_a_held_matrix(rows, monkeypatch):
    monkeypatch.setattr(held, "HELD_ROWS", rows)
    model, grid = ds.UncertaintySetClassifier(kernel="rbf"), {"radius": np.geomspace(2, 2.5, 8)}
    ours, theirs = (
        search(model, grid, cv=2, scoring=lambda model, X, y: model.n_iter_).fit(X, y).cv_results_
        for search in (ds.PathSearchCV, GridSearchCV)
    )
    assert ours["mean_test_score"].sum() < 0.6 * theirs["mean_test_score"].sum()


def test_a_path_begins_at_the_strongest_regularization_and_takes_short_steps():
    class Two(ds.UncertaintySetClassifier):
        _path = {"penalty": -1, "radius": 1}  # noqa: RUF012

    ((path,),) = plan(Two(), list(ParameterGrid({"radius": [2, 1], "penalty": [1, 3, 2]})))
    assert [tuple(values.values()) for _, values in path.points] == [
        (3, 1),
        (3, 2),
        (2, 2),
        (2, 1),
        (1, 1),
        (1, 2),
    ]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_bar_counts_every_fit(n_jobs, capsys):
    with parallel_config("threading"):
        both(ds.NuSVC(), NU, n_jobs=n_jobs, verbose=1)
    assert "6/6" in capsys.readouterr().err


def test_folds_on_threads_give_the_same_results_and_pass_on_an_error(monkeypatch):
    monkeypatch.setattr(workers, "_THREADED_ROWS", 0)
    monkeypatch.setattr(threads, "_allowed_threads", lambda: 2)
    seen = set()

    def scoring(model, X, y):
        seen.add(threading.current_thread())
        return mean_decision(model, X, y)

    both(scaled(ds.SVC(tol=1e-9)), {"last__C": [1, 10], "last__gamma": [0.1, 1]}, scoring=scoring, cv=3)
    assert seen - {threading.main_thread()}
    # The third fold's widths go to both threads.
    both(ds.SVC(tol=1e-9), {"C": [1, 10], "gamma": [0.03, 0.1, 1]}, scoring=mean_decision, cv=3)
    with pytest.raises(ValueError, match="C must be"):
        ds.PathSearchCV(ds.SVC(), {"C": [1, -1]}, error_score="raise").fit(X, y)


@pytest.mark.parametrize("estimator", [ds.SVC(), ds.UncertaintySetClassifier(kernel="rbf", tol=1e-8)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_named_scorers_see_the_decision_values_of_separate_fits(estimator, n_classes):
    scoring = make_scorer(lambda y, values: np.abs(values).mean(), response_method="decision_function")
    grid = {
        "C" if isinstance(estimator, ds.SVC) else "radius": [1, 2],
        "gamma": [0.5],
        "kernel": ["rbf", "laplacian"],
    }
    labels = np.where(np.arange(len(y)) % 3 == 0, n_classes - 1, y)
    both(estimator, grid, y=labels, scoring=scoring, return_train_score=True)


def test_error_bars_reach_the_fits():
    fit = {"last__error_bars": 0.2 * np.abs(X[::-1])}
    model = scaled(ds.UncertaintySetClassifier(tol=1e-8))
    both(model, {"last__radius": [0.1, 0.3], "last__perturbation": [0.5, 1]}, fit=fit, scoring=mean_decision)
