"""`multi_class`, and what every estimator does with many classes."""

import pickle
import tracemalloc
import warnings

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import dualsets as ds
from tests.cases import assert_certified

Classifier = ds.UncertaintySetClassifier


def clusters(classes, rows, columns, signal=1.0, seed=0):
    random, y = np.random.default_rng(seed), np.repeat(np.arange(classes), rows)
    return signal * random.normal(size=(classes, columns))[y] + random.normal(size=(len(y), columns)), y


X, CODES = clusters(4, 20, 5, 1.5)
Y = np.array(list("abcd"))[CODES]
SETTINGS = [
    {},
    {"loss": "hinge"},
    {"loss": "logistic", "calibrate": False},
    {"loss": ds.NuHinge(0.4)},
    {"norm": 1},
    {"kernel": "rbf", "gamma": 0.1},
    {"perturbation": 0.1, "perturbation_norm": np.inf},
    {"reweighting": ds.ChiSquare(0.1)},
]


@pytest.mark.parametrize("options", SETTINGS, ids=str)
def test_against_the_rest_each_class_has_its_two_class_fit(options):
    weights = 1 + np.arange(80) % 2
    model = Classifier(multi_class="ovr", tol=1e-9, **options).fit(X, Y, weights)
    assert model.multi_class_ == "ovr"
    assert [each.status for each in model.solution_] == ["optimal"] * 4
    f = model.decision_function(X)
    for code in 0, 3:
        own = Classifier(radius=model.radius_[code], tol=1e-9, **options).fit(X, code == CODES, weights)
        assert_allclose(f[:, code], own.decision_function(X), atol=1e-3 * abs(f).max())
    assert_array_equal(model.predict(X), model.classes_[f.argmax(axis=1)])
    assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), f)
    if "kernel" not in options:
        assert_allclose(X @ model.coef_.T + model.intercept_, f, atol=1e-10)


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
@pytest.mark.parametrize(
    "options", [{}, {"calibrate": False}, {"loss": "logistic", "kernel": "rbf"}], ids=str
)
def test_probabilities_sum_to_one_and_agree_with_predictions(scheme, options):
    rows, y = clusters(6, 8, 4)
    model = Classifier(multi_class=scheme, **options).fit(rows, y)
    rows = np.r_[rows, 0.1 * rows, 30 * rows, 1e6 * rows]
    found = model.predict_proba(rows)
    assert_allclose(found.sum(axis=1), 1)
    assert 0 < found.min() <= found.max() < 1
    assert_array_equal(found.argmax(axis=1), model.predict(rows))


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
@pytest.mark.parametrize("columns", [4, 70])
def test_every_problem_is_certified(scheme, columns):
    rows, y = clusters(6, 8, columns)
    model = Classifier(multi_class=scheme).fit(rows, y)
    sides = zip(*np.triu_indices(6, 1), strict=True) if scheme == "ovo" else ((None, k) for k in range(6))
    for (negative, positive), radius, solution in zip(sides, model.radius_, model.solution_, strict=True):
        weights = None if negative is None else 1.0 * np.isin(y, [negative, positive])
        problem = ds.Problem(
            rows, y == positive, ds.TruncatedQuadratic(), radius=radius, sample_weight=weights
        )
        assert_certified(problem, solution)


def test_auto_goes_against_the_rest_for_wide_linear_models_only():
    wide, y = clusters(3, 5, 60)
    assert Classifier().fit(wide, y).multi_class_ == "ovr"
    assert Classifier().fit(wide.repeat(20, axis=0), y.repeat(20)).multi_class_ == "ovr"
    assert Classifier().fit(*clusters(8, 3, 6)).multi_class_ == "ovo"
    assert Classifier(kernel="rbf").fit(wide, y).multi_class_ == "ovo"
    assert Classifier().fit(wide, y > 0).multi_class_ == "ovo"
    assert Classifier().fit(sparse.hstack([X, sparse.csr_array((80, 5000))]), Y).multi_class_ == "ovo"


def test_two_classes_have_one_function_under_any_scheme():
    f = [Classifier(multi_class=scheme).fit(X, Y == "a").decision_function(X) for scheme in ("ovo", "ovr")]
    assert_array_equal(*f)


def test_embeddings_are_classified_as_well_as_by_logistic_regression():
    rows, y = clusters(12, 40, 100, 0.35)
    rows *= np.arange(1, 101) ** -0.35
    ours, peer = (model.fit(rows[::2], y[::2]) for model in (Classifier(), LogisticRegression()))
    assert ours.score(rows[1::2], y[1::2]) > peer.score(rows[1::2], y[1::2]) - 0.02
    assert np.divide(*(log_loss(y[1::2], model.predict_proba(rows[1::2])) for model in (ours, peer))) < 1.1


@pytest.mark.parametrize(("scheme", "columns"), [("ovo", 10), ("ovr", 40)])
def test_unequal_classes_are_not_lost_to_a_shared_radius(scheme, columns):
    rows, y = clusters(12, 140, columns, 4 / np.sqrt(columns))
    places = np.arange(len(y)) % 140
    train, test = places < np.geomspace(4, 40, 12)[y], places >= 40
    ours, peer = (
        model.fit(rows[train], y[train]).score(rows[test], y[test])
        for model in (Classifier(multi_class=scheme), LogisticRegression())
    )
    assert ours > peer - 0.03


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_batch_gives_what_single_fits_give(scheme, kernel):
    batch = Classifier(radius=5, kernel=kernel, multi_class=scheme, tol=1e-10)
    batch, single = batch.fit(X, Y), clone(batch).set_params(max_iter=10**6).fit(X, Y)
    assert_allclose(batch.predict_proba(X), single.predict_proba(X), atol=1e-3)
    for ours, theirs in zip(pickle.loads(pickle.dumps(batch)).solution_, single.solution_, strict=True):
        assert ours.primal_value == pytest.approx(theirs.primal_value)
        assert_allclose(ours.alpha, theirs.alpha, atol=1e-4)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
        assert_array_equal(ours.predict(X), theirs.predict(X))
        if kernel == "linear":
            assert_allclose(ours.closest_points, theirs.closest_points, atol=1e-3)
    assert batch.fit(X, Y == "a").solution_.status == "optimal"


def test_rows_in_blocks_go_against_the_rest_too():
    found = Classifier(multi_class="ovr").fit(
        da.from_array(X[:60], chunks=(30, 5)), da.from_array(CODES[:60], 30)
    )
    expected = Classifier(multi_class="ovr").fit(X[:60], CODES[:60])
    assert_allclose(found.radius_, expected.radius_)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-2)


@pytest.mark.parametrize(
    ("model", "category", "share"),
    [
        (Classifier(max_iter=1), ConvergenceWarning, "6 of the 6 pairs"),
        (Classifier(max_iter=1, multi_class="ovr"), ConvergenceWarning, "4 of the 4 classes"),
        (Classifier("logistic", norm_penalty=100), ds.OverlapWarning, "6 of the 6 pairs"),
        (ds.WassersteinClassifier(max_iter=1), ConvergenceWarning, "of the 6 pairs"),
        (ds.MPMClassifier(kappa=100.0), ds.OverlapWarning, "6 of the 6 pairs"),
    ],
    ids=repr,
)
def test_a_cause_is_warned_of_once_with_its_extent(model, category, share):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        clone(model).fit(X, Y)
    (warning,) = (each for each in caught if each.category is category)
    assert share in str(warning.message)
    assert warning.filename == __file__


def test_a_warning_names_the_pairs_that_it_concerns():
    rows = np.r_[X[:60], X[:20]]
    with pytest.warns(ds.OverlapWarning, match=r"1 of the 6 pairs of classes: \('a', 'd'\)\.$"):
        Classifier().fit(rows, Y)


PAIRED = [
    Classifier(multi_class="ovo"),
    ds.SVC(),
    ds.NuSVC(),
    ds.RobustNuSVC(),
    ds.MPMClassifier(),
    ds.WassersteinClassifier(),
    ds.MinimumDistanceClassifier(ds.ConvexHull),
]


@pytest.mark.parametrize(
    ("model", "classes", "limit"),
    [
        (model, 20_000, "10,000")
        for model in (*PAIRED, Classifier(multi_class="ovr"), ds.KernelSGDClassifier())
    ]
    + [(model, 3000, "2,000") for model in PAIRED],
    ids=str,
)
def test_too_many_classes_are_refused_before_memory_is_taken(model, classes, limit):
    rows = np.arange(20_000.0)[:, None]
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{limit} classes"):
            model.fit(rows, np.arange(20_000) % classes)
        assert tracemalloc.get_traced_memory()[1] < 1e7
    finally:
        tracemalloc.stop()
    assert not hasattr(model, "classes_")
