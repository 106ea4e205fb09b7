"""Time and memory follow the entries and the job, never the declared shape."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dualsets as ds
from tests.cases import blobs, peak_bytes
from tests.hard_inputs.routes import each_route, make

WIDTH, MEGABYTE = 2**24, 2**20
RANDOM = np.random.default_rng(0)
SMALL, Y = blobs(30, d=40, shift=3)
SMALL[:, 1:] *= RANDOM.random((60, 39)) < 0.2
# The training rows are the even ones, which leave the last columns to the others.
SMALL[::2, 36:] = 0
PLACES = np.sort(RANDOM.choice(WIDTH, 40, replace=False))
NARROW = sparse.csr_array(SMALL)


def spread_out(rows, width=WIDTH):
    rows = sparse.csr_array(rows)
    return sparse.csr_array((rows.data, PLACES[rows.indices], rows.indptr), shape=(rows.shape[0], width))


WIDE = spread_out(SMALL)


def scores_and_peak(model, y=Y, **fit):
    """Measured on a second fit, which compiles and imports nothing."""

    def use():
        return pickle.loads(pickle.dumps(model.fit(WIDE[::2], y[::2], **fit))).decision_function(WIDE)

    return use(), peak_bytes(use)


@each_route(without=["features", "streaming-features", "mpm-linear", "dual", "nu-laplacian", "robust-rbf"])
def test_empty_columns_change_nothing_and_cost_nothing(route):
    model = make(route, gamma=0.1)
    expected = model.fit(NARROW[::2], Y[::2]).decision_function(NARROW)
    scores, peak = scores_and_peak(model)
    assert_allclose(scores, expected, atol=3e-3 * np.abs(expected).max())
    assert peak < 4 * MEGABYTE


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "poly"])
@pytest.mark.parametrize("kind", [ds.SVC, ds.UncertaintySetClassifier])
def test_many_classes_with_the_default_width(kind, kernel):
    model, y = kind(kernel=kernel), np.where(Y > 0, 2, SMALL[:, 0] > -3)
    scores, peak = scores_and_peak(model, y)
    assert peak < 4 * MEGABYTE
    if kernel == "laplacian":
        assert model.gamma_ == pytest.approx(1 / (36 * SMALL[::2, :36].std()), rel=0.02)
    if kernel in ("rbf", "poly"):
        variance = WIDE[::2].power(2).sum() / 30 / WIDTH - (WIDE[::2].sum() / 30 / WIDTH) ** 2
        assert model.gamma_ == pytest.approx(1 / (WIDTH * variance), rel=1e-12)
    stated = kind(kernel=kernel, gamma=getattr(model, "gamma_", 1.0)).fit(NARROW[::2], y[::2])
    assert_allclose(scores, stated.decision_function(NARROW), atol=1e-2)


@pytest.mark.parametrize("kernel", [ds.RBF(0.02), ds.Laplacian(0.05)], ids=str)
def test_random_features_serve_columns_that_the_fit_did_not_see(kernel):
    features = ds.RandomFourierFeatures(kernel, n_components=5000, random_state=0).fit(WIDE[:1])
    found = features.transform(WIDE)
    assert_allclose(found @ found.T, kernel(SMALL), atol=0.07)
    assert_allclose(features.fit(WIDE).transform(WIDE), found, atol=1e-12)
    with pytest.raises(ValueError, match="limit is 2 GB"):
        _ = features.frequencies_


@pytest.mark.parametrize("route", ["features", "streaming-features"])
def test_classifiers_on_random_features(route):
    scores, peak = scores_and_peak(make(route, n_components=256))
    assert np.mean(np.sign(scores) == Y) > 0.9 and peak < 4 * MEGABYTE


def test_a_penalty_that_removes_every_column_is_explained_cheaply():
    def fit():
        with pytest.warns(ds.OverlapWarning, match="norm_penalty must be below"):
            ds.UncertaintySetClassifier("logistic", norm=1, norm_penalty=100).fit(WIDE, Y)

    fit()
    assert peak_bytes(fit) < 4 * MEGABYTE


def test_a_stream_takes_new_columns_as_they_come():
    models = [make("streaming-linear"), make("streaming-linear")]
    for model, rows in zip(models, (NARROW, WIDE), strict=True):
        model.partial_fit(rows[::2], Y[::2], classes=[-1, 1]).partial_fit(rows[1::2], Y[1::2])
    assert_allclose(models[1].decision_function(WIDE), models[0].decision_function(NARROW), atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "solver"), [("plain", "dual"), ("groups", "primal"), ("by row", "auto"), ("by entry", "auto")]
)
def test_a_solution_is_in_the_callers_columns(kind, solver):
    def problem(rows, places):
        options = {
            "plain": {},
            "groups": {"norm": ds.GroupNorm(places % 7)},
            "by row": {"perturbation": np.linspace(0, 0.2, 60), "norm": 1},
            "by entry": {"perturbation": 0.1 * abs(rows), "perturbation_norm": np.inf},
        }
        return ds.Problem(rows, Y, ds.TruncatedQuadratic(), **options[kind])

    used = np.arange(40) * 50 + 3
    rows = sparse.csr_array((NARROW.data, used[NARROW.indices], NARROW.indptr), shape=(60, 2500))
    wide = problem(rows, np.arange(2500))
    expected = ds.solve(problem(NARROW, used), tol=1e-9)
    solution = ds.solve(wide, solver=solver, start=ds.solve(wide.replace(radius=0.8)))
    assert solution.primal_value == pytest.approx(expected.primal_value, rel=2e-6)
    value = wide.objective(solution.coef, solution.intercept, solution.margin)
    assert value == pytest.approx(solution.primal_value, rel=1e-9)
    moved = rows if solution.worst_rows is None else solution.worst_rows
    assert_allclose(solution.closest_points[0], solution.alpha * (Y > 0) @ moved, atol=1e-6)
    assert solution.sets[0].dimension == 2500
    assert_array_equal(solution.decision_function(rows.toarray()) > 0, expected.predict(NARROW) > 0)


@pytest.mark.parametrize(
    ("model", "rows", "limit"),
    [
        (ds.NuSVC(kernel="poly", degree=10**12), SMALL, "at most 10,000"),
        (ds.NuSVC(1e-300), SMALL, "at least 1e-20"),
        (ds.RandomFourierFeatures(n_components=10**7), SMALL, "at most 1,048,576"),
        (ds.KernelSGDClassifier(n_components=10**7), SMALL, "n_components=None"),
        (ds.UncertaintySetClassifier(radius=10**400), SMALL, "finite"),
        (ds.SVC(kernel="sigmoid", gamma=1e308), SMALL, "lower gamma"),
        (
            ds.MinimumDistanceClassifier(ds.ConvexHull),
            sparse.kron(sparse.eye_array(60), np.ones((1, 17_500)), "csr"),
            "at most 1,048,576 columns",
        ),
        (ds.SVC(), spread_out(SMALL, 10**10), "limit is 2,147,483,647"),
        (ds.MPMClassifier(), spread_out(SMALL, 10**10).tocoo(), "limit is 2,147,483,647"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_limit(model, rows, limit):
    with pytest.raises(ValueError, match=limit):
        model.fit(rows, Y)
