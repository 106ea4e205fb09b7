"""A saved model holds no training row that it does not need, and is otherwise whole."""

import copy
import io
import pickle
from itertools import combinations

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

import dualsets as ds
from dualsets._utils import storage
from tests.storage import catalog
from tests.storage.archives import load, needs_rows
from tests.storage.models import ESTIMATORS, variants
from tests.storage.outputs import outputs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VARIANTS = variants()
# The classes' sizes, the columns, and the form. No other axis of a model's arrays has these lengths.
SHAPES = {
    "far": ([23, 19], 7, lambda X: X + 100),
    "wide": ([13, 11], 37, np.array),
    "sparse_many": ([19, 17, 13], 7, sparse.csr_array),
}
ADVICE = "Store the Solution.*or the Problem"


def rows_of(shape):
    """Rows, labels, and weights of which a few are 0."""
    sizes, width, form = SHAPES[shape]
    random, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    X = random.normal(size=(len(y), width)) + 1.5 * y[:, None]
    return form(X), y, np.arange(len(y)) % 9 * 0.5


def fitted(model, shape):
    """The model, with the rows, labels and weights that it was given."""
    X, y, weights = rows_of(shape)
    model, given = clone(model), {"sample_weight": weights}
    if model.get_params().get("perturbation"):
        given["error_bars"] = np.random.default_rng(1).random(X.shape)
    if model.get_params().get("constraints") is not None:
        y = np.minimum(y, 1)
    model.fit(X, y, **{name: value for name, value in given.items() if has_fit_parameter(model, name)})
    return model, X, y, weights if has_fit_parameter(model, "sample_weight") else np.ones(len(y))


def arrays_in(thing):
    """The floating-point arrays in its pickle, dense."""
    found = []

    class Watcher(pickle.Pickler):
        def persistent_id(self, part):
            if (isinstance(part, np.ndarray) or sparse.issparse(part)) and part.dtype.kind == "f":
                found.append(part.toarray() if sparse.issparse(part) else np.asarray(part))

    Watcher(io.BytesIO()).dump(thing)
    return found


def needed_rows(model, X):
    """The support vectors: those of an SVM, or those of an exact kernel's functions."""
    if hasattr(model, "support_"):
        return set(model.support_)
    parts = model._scores.parts if hasattr(model, "_scores") else []
    found = set()
    for f in (f for f, _ in parts if hasattr(f, "points")):
        points = sparse.csr_array(f.points).toarray()[f.weights.reshape(len(f.weights), -1).any(axis=1)]
        found |= set(np.flatnonzero((X[:, None] == points).all(axis=2).any(axis=1)))
    return found


def assert_holds_no_rows(thing, model, X, y, weights):
    """`thing` is the model, or what it is a part of."""
    X, content = sparse.csr_array(X).toarray(), pickle.dumps(thing)
    needed = needed_rows(model, X)
    assert weights[list(needed)].all()
    spare = X[[row for row in range(len(X)) if row not in needed]]
    # As they came, in any layout. Single precision needs two entries, to rule out chance.
    assert not any(entry.tobytes() in content for entry in spare[:, :2].ravel())
    assert not any(part.astype(np.float32).tobytes() in content for part in (*spare[:, :2], X[1:3, 0]))

    labels = np.unique(y)
    groups = [np.isin(y, some) for k in (1, 2, len(labels)) for some in combinations(labels, k)]
    counts = {int(rows.sum()) for group in groups for rows in (group, group & (weights > 0))}
    means = [0 * X[0], *(np.average(X[group], 0, w[group]) for group in groups for w in (weights, y * 0 + 1))]
    moved = np.concatenate([(spare - mean) / scale for mean in means for scale in (1, X.std(axis=0))])
    moved /= np.linalg.norm(moved, axis=1, keepdims=True)
    for array in arrays_in(thing):
        for axis in np.flatnonzero(np.array(array.shape) == X.shape[1]):
            lines = np.moveaxis(array, axis, -1).reshape(-1, X.shape[1])
            lines = lines / (np.linalg.norm(lines, axis=1, keepdims=True) + 1e-300)
            assert abs(lines @ moved.T).max(initial=0) < 1 - 1e-10, "A row, perhaps centred or scaled."
        vectors = array.ndim == 2 and array.shape[1] == X.shape[1] and np.isin(array, X).all()
        if array.ndim > 1 and min(array.shape) > 5 and not vectors:
            assert not counts & {*array.shape}, "A factor of the rows, their features or their error bars."
            assert array.shape != (X.shape[1],) * 2, "A covariance, which spans wide rows."


def by_joblib(thing):
    joblib.dump(thing, buffer := io.BytesIO())
    return joblib.load(io.BytesIO(buffer.getvalue()))


def by_skops(thing):
    content = skops.io.dumps(thing)
    return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))


def by_pickle(thing):
    return pickle.loads(pickle.dumps(thing))


def read(model, X):
    """Its outputs, but for the sets, which are slow to read."""
    return outputs(model, X, skip=needs_rows)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", VARIANTS)
def test_no_estimator_saves_a_row_that_it_does_not_need(name, shape):
    model, X, y, weights = fitted(VARIANTS[name], shape)
    assert_holds_no_rows(model, model, X, y, weights)
    # Reading makes whatever is made on request.
    expected = read(model, X)
    assert_holds_no_rows(model, model, X, y, weights)
    assert read(by_pickle(model), X) == expected
    if shape == "sparse_many" or name in ESTIMATORS:
        assert read(by_skops(model), X) == expected


def test_the_search_for_rows_finds_them():
    model, X, y, weights = fitted(ds.UncertaintySetClassifier(), "wide")
    kept = X[weights > 0]
    forms = X.T, X.astype(np.float32), X[5], 3 * (X[5] - X.mean(axis=0)), np.linalg.qr(kept.T)[1], np.cov(X.T)
    for form in (*forms, sparse.csc_array(X), model.solution_):
        with pytest.raises(AssertionError):
            assert_holds_no_rows([model, form], model, X, y, weights)


@pytest.mark.parametrize("search", [ds.PathSearchCV, GridSearchCV])
@pytest.mark.parametrize(
    ("model", "grid"),
    [(ds.NuSVC(kernel="linear"), {"nu": [0.2, 0.3]}), (ds.UncertaintySetClassifier(), {"radius": [1, 2]})],
)
def test_a_search_over_a_pipeline_saves_no_rows(search, model, grid):
    X, y, _ = rows_of("far")
    pipeline = make_pipeline(StandardScaler(), model)
    search = search(pipeline, {f"{pipeline.steps[1][0]}__{k}": v for k, v in grid.items()}, cv=2).fit(X, y)
    scaler, best = search.best_estimator_
    assert_holds_no_rows(search, best, scaler.transform(X), y, np.ones(len(y)))
    assert not any(entry.tobytes() in pickle.dumps(search) for entry in X[:, 0])
    for way in by_pickle, by_joblib, by_skops:
        assert_array_equal(way(search).decision_function(X), search.decision_function(X))


@pytest.mark.parametrize("way", [by_pickle, by_joblib, by_skops])
def test_what_needs_the_rows_says_what_to_store(way):
    model, X, _, _ = fitted(ds.UncertaintySetClassifier(perturbation=0.1), "far")
    before, loaded = outputs(model, X), way(way(model))
    for name in "sets", "worst_rows":
        with pytest.raises(ValueError, match=f"{name} needs the training rows.*{ADVICE}"):
            getattr(loaded.solution_, name)
    assert_array_equal(loaded.solution_.closest_points, model.solution_.closest_points)
    assert outputs(model, X) == before
    assert outputs(way(model.solution_), X) == outputs(model.solution_, X)
    assert loaded.fit(*rows_of("far")[:2]).solution_.sets

    with pytest.raises(AttributeError, match=ADVICE):
        _ = way(fitted(ds.NuSVC(kernel="linear"), "far")[0]).solution_.sets
    assert way(fitted(ds.NuSVC(), "far")[0]).solution_.sets is None
    for name in "MPMClassifier", "MinimumDistanceClassifier":
        model = fitted(ESTIMATORS[name], "wide")[0]
        with pytest.raises(AttributeError, match=f"sets_ needs the training rows.*{ADVICE}"):
            _ = way(way(model)).sets_
        assert len(way(model.sets_)) == len(way(model).fit(*rows_of("wide")[:2]).sets_) == 2


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("name", ["UncertaintySetClassifier", "MPMClassifier", "MinimumDistanceClassifier"])
def test_a_closest_point_that_is_a_row_is_not_saved(name, copies):
    X, y, _ = rows_of("far")
    X, y = np.r_[X[y == 0], X[[-1] * copies]], np.r_[y[y == 0], [1] * copies]
    model = clone(ESTIMATORS[name]).fit(X, y)
    for array in arrays_in(model):
        assert array.shape[-1:] != X.shape[1:] or abs(array - X[-1]).max(axis=-1).min() > 0.1
    with pytest.raises(AttributeError, match=ADVICE):
        _ = by_pickle(model).solution_.closest_points if "Set" in name else by_pickle(model).closest_points_


def test_a_fit_to_dask_rows_saves_none():
    import dask.array as da

    X, y, weights = rows_of("far")
    for model in ds.UncertaintySetClassifier(radius=1), ds.SVC(kernel="linear"), ds.MPMClassifier():
        model.fit(da.from_array(X, chunks=(21, -1)), da.from_array(y, chunks=21), weights)
        assert_holds_no_rows(model, model, X, y, weights)


@pytest.mark.parametrize("name", ["UncertaintySetClassifier", "NuSVC-linear", "MinimumDistanceClassifier"])
def test_a_copy_keeps_everything(name):
    model, X, y, weights = fitted(VARIANTS[name], "far")
    shallow, (deep, again) = copy.copy(model), copy.deepcopy([model, model])
    assert outputs(shallow, X) == outputs(deep, X) == outputs(model, X)
    assert deep is again
    assert shallow._scores is model._scores is not deep._scores
    assert_holds_no_rows(deep, deep, X, y, weights)


@pytest.mark.parametrize("name", ["UncertaintySetClassifier", "SVC", "NuSVC-linear"])
def test_a_model_predicts_without_its_solution(name):
    model, X, _, _ = fitted(VARIANTS[name], "far")
    expected = model.decision_function(X)
    del model.solution_
    assert not hasattr(by_pickle(model), "solution_")
    assert_array_equal(by_pickle(model).decision_function(X), expected)


@pytest.mark.parametrize("name", [f"format-{n}/fitted/any_linear.pickle" for n in (1, 2)])
def test_an_old_model_opens_with_its_sets_and_is_saved_again_without_rows(name):
    model = load(name)
    for U, z in zip(model.solution_.sets, model.solution_.closest_points, strict=True):
        assert U.contains(z, tol=1e-6)
    assert all(row.tobytes() in pickle.dumps(model.solution_) for row in catalog.X)
    assert not any(row.tobytes() in pickle.dumps(model) for row in catalog.X)


def test_skops_refuses_a_newer_format(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        content = skops.io.dumps(ds.SVC())
    with pytest.raises(ValueError, match="Upgrade dualsets"):
        skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))


@pytest.mark.parametrize("settings", [{}, {"multi_class": "ovr"}, {"norm": 1}], ids=str)
def test_a_closest_point_that_is_one_repeated_row_is_not_saved_with_many_classes(settings):
    random = np.random.default_rng(0)
    rows = np.r_[
        np.tile([9.0, 7.0], (10, 1)), random.normal(size=(20, 2)), random.normal(size=(20, 2)) - [3, 0]
    ]
    model = ds.UncertaintySetClassifier(radius=0.3, **settings).fit(rows, np.repeat([0, 1, 2], [10, 20, 20]))
    assert np.isclose(model.solution_[0].closest_points, rows[0]).all(axis=1).any()
    first, _, last = pickle.loads(pickle.dumps(model)).solution_
    with pytest.raises(AttributeError, match="closest_points"):
        _ = first.closest_points
    assert np.allclose(last.closest_points, model.solution_[2].closest_points)
