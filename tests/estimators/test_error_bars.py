"""UncertaintySetClassifier with other norms and with uncertain rows."""

import pickle
import re

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import dualsets as ds
from dualsets._rows import source
from tests.cases import blobs, cancer
from tests.robust_cases import assert_robustly_certified

X, Y = blobs(30, d=3, shift=2.5, negatives=40)
ENTRIES = 0.4 * np.random.default_rng(0).random(X.shape)
BARS = {"row": ENTRIES[:, 0], "entry": ENTRIES, "column": ENTRIES[:1]}
GROUPS = ds.GroupNorm(np.arange(30) % 10)
Classifier = ds.UncertaintySetClassifier


@pytest.mark.parametrize(
    ("bars", "factor", "order"),
    [(None, 0.2, 1), ("row", None, np.inf), ("entry", 0.5, 2), ("entry", None, np.inf), ("column", 2, 2)],
)
def test_it_is_the_classifier_of_its_problem(bars, factor, order):
    settings, weights = {"radius": 2, "norm": 1, "perturbation_norm": order}, np.arange(len(Y)) % 3
    model = Classifier(perturbation=factor, class_weight={1: 2}, **settings).fit(
        X, Y, weights, BARS.get(bars)
    )
    radii, weights = BARS.get(bars, 1) * (factor or 1), weights * np.where(Y > 0, 2, 1)
    problem = ds.Problem(X, Y, ds.TruncatedQuadratic(), perturbation=radii, sample_weight=weights, **settings)
    assert_robustly_certified(problem, pickle.loads(pickle.dumps(model.solution_)))
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {"norm": 1},
        {"norm": GROUPS, "loss": "logistic"},
        {"norm": 1, "norm_penalty": 0.02, "loss": "hinge"},
        {"norm": 1, "norm_penalty": 0.02, "penalty": 0.01},
        {"norm": GROUPS, "norm_penalty": 0.1},
        {"perturbation": 0.2, "perturbation_norm": np.inf},
    ],
    ids=str,
)
def test_removed_coefficients_are_exactly_0(options):
    model = Classifier(**options).fit(*cancer())
    assert 0 < (model.coef_ == 0).sum() == (np.abs(model.coef_) < 1e-5).sum()
    assert model.score(*cancer()) > 0.95
    assert (model.radius_ is None) == ("norm_penalty" in options)
    if "loss" not in options:
        assert (model.solution_.margin == 0) == ("norm_penalty" in options and "penalty" not in options)


@pytest.mark.parametrize("norm", [1, np.inf, GROUPS])
def test_the_default_radius_serves_in_every_norm(norm):
    rows, y = cancer()
    assert (
        Classifier(norm=norm).fit(1000 * rows[::2] + 5, y[::2]).score(1000 * rows[1::2] + 5, y[1::2]) > 0.94
    )


def test_each_pair_of_many_classes_gets_its_own_rows_error_bars():
    rows, y = make_blobs(60, centers=[[0, 3], [3, 0], [-3, 0]], random_state=0)
    model, bars = Classifier("logistic", tol=1e-10), ENTRIES[:60, :2]
    pairs = [clone(model).fit(rows[y != k], y[y != k], error_bars=bars[y != k]) for k in (2, 1, 0)]
    assert_allclose(model.fit(rows, y, error_bars=bars).coef_, [pair.coef_[0] for pair in pairs], atol=1e-3)


def test_tables_and_sparse_matrices_give_what_arrays_give():
    table, bars = (pd.DataFrame(values, columns=list("abc")) for values in (X, ENTRIES))
    optimum = Classifier().fit(X, Y, error_bars=ENTRIES).solution_.primal_value
    for rows, given in [(table, bars), (X, ENTRIES.tolist()), map(sparse.csr_matrix, (X, ENTRIES))]:
        assert Classifier().fit(rows, Y, error_bars=given).solution_.primal_value == pytest.approx(optimum)
    with pytest.raises(ValueError, match="another order"):
        Classifier().fit(table, Y, error_bars=bars[list("cab")])
    with pytest.raises(ValueError, match="another order"):
        ds.Problem(table, Y, ds.Exponential(), perturbation=bars[list("cab")])


def test_empty_columns_change_nothing():
    wide, bars = (sparse.hstack([sparse.csr_array((70, 2000)), part], format="csr") for part in (X, ENTRIES))
    groups = np.arange(2003) // 2
    narrow = Classifier(norm=ds.GroupNorm(groups[-3:])).fit(X, Y, error_bars=ENTRIES)
    model = Classifier(norm=ds.GroupNorm(groups)).fit(wide, Y, error_bars=bars)
    assert model.solution_.primal_value == pytest.approx(narrow.solution_.primal_value)
    with pytest.warns(ds.OverlapWarning, match="norm_penalty must be below"):
        model.set_params(norm_penalty=9).fit(wide, Y)


@pytest.mark.parametrize("kind", ["memmap", "dask"])
def test_blocked_rows_take_norms_and_error_bars(kind, tmp_path, monkeypatch):
    np.save(tmp_path / "X.npy", X)
    monkeypatch.setattr(source, "SMALL_BYTES", 0)
    rows, bars = np.load(tmp_path / "X.npy", mmap_mode="r"), BARS["row"]
    if kind == "dask":
        rows, bars = da.from_array(X, chunks=(40, -1)), da.from_array(bars, chunks=25)
    model = Classifier(norm=1, perturbation=0.5)
    optimum = clone(model).fit(X, Y, error_bars=BARS["row"]).solution_.primal_value
    assert model.fit(rows, Y, error_bars=bars).solution_.primal_value == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize(("kind", "routing"), [("row", True), ("entry", False), ("column", True)])
def test_cross_validation_splits_error_bars_with_the_rows(kind, routing):
    def optimum(model, rows, y):
        return model[-1].solution_.primal_value

    bars, cv = BARS[kind], KFold(2, shuffle=True, random_state=0)
    model = Classifier("logistic", perturbation=0.5)
    expected = [
        clone(model)
        .fit(StandardScaler().fit_transform(X[train]), Y[train], None, bars[train] if len(bars) > 1 else bars)
        .solution_.primal_value
        for train, _ in cv.split(X)
    ]
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", model)])
    params = {"error_bars" if routing else "svm__error_bars": bars}
    with config_context(enable_metadata_routing=routing):
        found = [cross_validate(pipeline, X, Y, cv=cv, scoring=optimum, params=params)["test_score"]]
        for kind_of_search in (GridSearchCV, ds.PathSearchCV):
            search = kind_of_search(pipeline, {"svm__perturbation": [0.5]}, cv=cv, scoring=optimum)
            found.append([search.fit(X, Y, **params).cv_results_[f"split{k}_test_score"][0] for k in (0, 1)])
            assert search.best_estimator_[-1].solution_.worst_rows is not None
    assert_allclose(found, [expected] * 3, rtol=2e-6)


def test_too_large_a_norm_penalty_gets_its_limit():
    with pytest.warns(ds.OverlapWarning, match="-1 is always predicted") as caught:
        Classifier("logistic", norm=1, norm_penalty=5).fit(X, Y)
    limit = float(re.search(r"must be below ([\d.]*\d)", str(caught[0].message))[1])
    # The gradient of logistic regression's loss at its best constant.
    assert limit == pytest.approx(np.abs(((Y > 0) - np.mean(Y > 0)) @ X).max() / len(Y), rel=5e-3)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"perturbation": 5}, "Lower the perturbation"),
        ({"loss": "hinge", "norm_penalty": 5}, "norm_penalty must be below"),
        ({"loss": ds.NuHinge(0.5), "norm_penalty": 0.01}, "give a radius"),
    ],
)
def test_w_0_names_its_cause(options, remedy):
    with pytest.warns(ds.OverlapWarning, match=remedy):
        assert (Classifier(**options).fit(X, Y).predict(X) == -1).all()


def test_a_norm_penalty_is_not_blamed_for_classes_that_coincide():
    with pytest.warns(ds.OverlapWarning, match="sets of classes 0 and 1 overlap"):
        Classifier(norm=1, norm_penalty=0.1).fit(np.vstack([X, X]), np.repeat([0, 1], len(X)))


@pytest.mark.parametrize(
    ("options", "bars", "message"),
    [
        ({"kernel": "rbf", "norm": 1}, None, "norm other than 2 needs"),
        ({"kernel": "rbf", "n_components": 8, "norm": np.inf}, None, "norm other than 2 needs"),
        ({"kernel": "rbf", "n_components": 8, "perturbation": 0.1}, None, "error_bars needs"),
        ({"kernel": "poly"}, ENTRIES, "error_bars needs"),
        ({"perturbation": ENTRIES}, None, "one number"),
        ({"perturbation": -1}, ENTRIES, "perturbation must be"),
        ({"loss": "quadratic"}, ENTRIES, "monotone"),
        ({"norm_penalty": 0.1, "radius": 1}, None, "radius or norm_penalty"),
        ({"norm_penalty": 0.1, "fit_margin": True}, None, "margin held"),
        ({}, ENTRIES[1:], "error_bars must be one radius"),
        ({}, ENTRIES - 0.1, "error_bars must be finite and not negative"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(options, bars, message):
    model = Classifier().fit(X, Y).set_params(**options)
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y, error_bars=bars)
    assert vars(model).keys() == before.keys() and model.solution_ is before["solution_"]


@pytest.mark.parametrize("rows", [3, 60])
def test_a_series_gives_one_bar_a_column_by_name(rows):
    frame, y = pd.DataFrame(X[:rows] * [1, 2, 3], columns=list("abc")), np.arange(rows) % 2
    frame["a"] += 4 * y
    bars = 0.1 * frame.std()
    expected = Classifier().fit(frame, y, error_bars=bars.to_numpy()[None]).coef_
    for given in bars, bars[::-1]:
        assert_allclose(Classifier().fit(frame, y, error_bars=given).coef_, expected)
    if rows > 3:
        assert_allclose(Classifier().fit(frame.to_numpy(), y, error_bars=bars).coef_, expected)
        with pytest.raises(ValueError, match=r"no entry for X's columns \['c'\]"):
            Classifier().fit(frame, y, error_bars=bars.rename({"c": "z"}))


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"loss": "quadratic"}], ids=str)
@pytest.mark.parametrize("bars", [None, np.ones((1, 3))], ids=["alone", "with bars"])
def test_a_perturbation_of_zero_is_the_plain_fit(options, bars):
    found = Classifier(perturbation=0, **options).fit(X, Y, error_bars=bars).decision_function(X)
    assert_allclose(found, Classifier(**options).fit(X, Y).decision_function(X))


def test_the_warning_gives_the_largest_perturbation():
    rows, y = blobs(40, d=3)
    limit = np.linalg.norm(rows[y > 0].mean(axis=0) - rows[y < 0].mean(axis=0)) / 2
    with pytest.warns(ds.OverlapWarning, match="below about") as caught:
        Classifier("logistic", perturbation=9).fit(rows, y)
    assert 0.97 * limit < float(str(caught[0].message).split("about ")[1].split(". ")[0]) <= limit
