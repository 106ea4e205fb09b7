import pickle
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from tests.cases import blobs, cancer

KAPPAS = ["max", 0.4, (0.2, 0.6), ("max", 0.5), "min_error"]


# The checks' data is often random, which rightly draws this warning.
@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning")
@parametrize_with_checks([ds.MPMClassifier(), ds.MPMClassifier(0.5), ds.MPMClassifier(kernel="rbf")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("kappa", "distance"), [(1, 2.045004), ((0.5, 1.5), 1.517842)])
def test_reference_distances(kappa, distance):
    model = ds.MPMClassifier(kappa, ridge=0).fit(*cancer())
    assert model.distance_ == pytest.approx(distance, abs=1e-6)
    assert model.kappa_max_ == pytest.approx(1.855394, abs=1e-6)
    assert model.kappa_ == kappa
    assert 0 <= model.gap_ < 1e-9


def test_classical_fit_is_the_cone_programs():
    X, y = blobs(60, d=4, negatives=25)
    X[y > 0] *= [0.5, 2, 1, 1]
    positive, negative = X[y > 0], X[y < 0]
    w = cp.Variable(4)
    widths = [cp.norm((part - part.mean(axis=0)) @ w) / np.sqrt(len(part)) for part in (positive, negative)]
    apart = (positive.mean(axis=0) - negative.mean(axis=0)) @ w
    kappa = 1 / cp.Problem(cp.Minimize(sum(widths)), [apart == 1]).solve(solver="CLARABEL")
    model = ds.MPMClassifier(ridge=0).fit(X, y)
    assert_allclose(model.coef_[0], w.value, atol=1e-4)
    assert_allclose(model.intercept_, kappa * widths[0].value - positive.mean(axis=0) @ w.value, atol=1e-4)
    assert model.worst_case_accuracy_ == pytest.approx(kappa**2 / (1 + kappa**2))
    assert model.distance_ == 0


def test_boundary_is_midway_between_the_ellipsoids():
    X, y = cancer()
    model = ds.MPMClassifier((0.5, 1.5), ridge=0).fit(X, y)
    f = model.decision_function(X)
    assert f[y == 1].mean() - 0.5 * f[y == 1].std() == pytest.approx(model.distance_ / 2)
    assert f[y == 0].mean() + 1.5 * f[y == 0].std() == pytest.approx(-model.distance_ / 2)


def test_kappa_zero_is_the_nearest_mean():
    X, y = blobs(d=3)
    model, difference = ds.MPMClassifier(0).fit(X, y), X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0)
    assert_allclose(model.coef_[0] * model.distance_, difference)
    assert model.worst_case_accuracy_ == 0


@pytest.mark.parametrize("kappa", [5, (6, 2), (40, 0)])
def test_overlap(kappa):
    X, y = blobs()
    with pytest.raises(ValueError, match=r"overlap at kappa=.*kappa_max = "):
        ds.MPMClassifier(kappa, on_overlap="raise").fit(X, y)
    with pytest.warns(ds.OverlapWarning, match="Fitted at kappa_"):
        model = ds.MPMClassifier(kappa).fit(X, y)
    used, asked = np.broadcast_to(model.kappa_, 2), np.broadcast_to(kappa, 2)
    assert_allclose(used / used[0], asked / asked[0])
    assert ds.MPMClassifier(used * 1.0101).fit(X, y).distance_ < 1e-3 * model.distance_
    assert model.score(X, y) > 0.7


def test_kappa_max_itself_is_an_overlap():
    with pytest.warns(ds.OverlapWarning):
        ds.MPMClassifier(ds.kappa_max(*blobs()), ridge=0).fit(*blobs())


@pytest.mark.parametrize("kappa", ["max", 0.4, (0.2, 0.6), ("max", 0), "min_error"])
@pytest.mark.parametrize(
    ("X", "kernel"), [([0.1, 0.5, 0.2, 0.3, 0.4], "linear"), ([1.0] * 5, "rbf"), ([0.0] * 5, "poly")]
)
def test_equal_means(kappa, X, kernel):
    X, y = np.array(X)[:, None], list("aabbb")
    with pytest.warns(ds.OverlapWarning, match="means .* are equal"):
        model = ds.MPMClassifier(kappa, kernel=kernel).fit(X, y)
    assert set(model.predict(X)) == {"b"}
    assert model.kappa_max_ == model.worst_case_accuracy_ == 0
    assert model.worst_case_rates_ == (1, 0)
    with pytest.raises(ValueError, match="are equal"):
        model.set_params(on_overlap="raise").fit(X, y)


@pytest.mark.parametrize("ridge", [0, 1e-6])
@pytest.mark.parametrize("shape", [(5, 40, 5), (1, 2, 50), (1, 3, 1)])
def test_singular_covariances_warn(shape, ridge):
    X, y = blobs(*shape[:2], shift=0, negatives=shape[2])
    with pytest.warns(UserWarning, match="singular"):
        model = ds.MPMClassifier(ridge=ridge).fit(X, y)
    assert_array_equal(model.predict(X[y > 0]), 1)


def test_a_real_ridge_cures_singular_covariances():
    assert ds.MPMClassifier(ridge=1).fit(*blobs(5, d=40, shift=0)).worst_case_accuracy_ < 0.9


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_constant_and_repeated_columns_change_nothing(form):
    X, y = blobs(d=3)
    padded = form(np.c_[np.full(len(y), 0.1), X, X[:, 0], np.zeros(len(y)), X @ [1, 2, 3]])
    plain, model = (ds.MPMClassifier(ridge=0).fit(rows, y) for rows in (X, padded))
    assert_allclose(model.decision_function(padded), plain.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize(("scale", "shift"), [(1e3, 0), (1e-3, 0), (1, 1e5), (1e90, 0), (1e-90, 0)])
def test_units_do_not_matter(kappa, scale, shift):
    X, y = blobs()
    moved = X * scale + shift
    expected = ds.MPMClassifier(kappa).fit(X, y).predict(X)
    assert_array_equal(ds.MPMClassifier(kappa).fit(moved, y).predict(moved), expected)


@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("scales", [[1, 1e8], [1e8, 1]])
def test_columns_of_very_different_scales(kappa, scales):
    X, y = blobs()
    assert ds.MPMClassifier(kappa, ridge=0).fit(X * scales, y).score(X * scales, y) > 0.8


@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("ridge", ["auto", 0.1])
def test_weights_are_repeated_rows(kappa, kernel, ridge):
    X, y = blobs(40, d=3)
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    weighted, repeated = (ds.MPMClassifier(kappa, kernel=kernel, ridge=ridge) for _ in range(2))
    weighted.fit(X, y, sample_weight=counts)
    repeated.fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-7)


def test_memory_mapped_rows_sorted_by_class(tmp_path):
    X, y = blobs(60_000, d=20)
    np.save(tmp_path / "X.npy", X + 1e4)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_allclose(ds.MPMClassifier().fit(mapped, y).coef_, ds.MPMClassifier().fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("kappa", KAPPAS)
def test_a_linear_kernel_matrix_gives_the_linear_fit(kappa):
    X, y = blobs(d=4)
    expected = ds.MPMClassifier(kappa, ridge=0.1).fit(X, y).decision_function(X)
    for kernel, rows in [("precomputed", X @ X.T), (lambda A, B: A @ B.T, X)]:
        model = ds.MPMClassifier(kappa, ridge=0.1, kernel=kernel).fit(rows, y)
        assert_allclose(model.decision_function(rows), expected, atol=1e-8)


def test_kernel_fit_is_the_linear_fit_on_the_kernels_coordinates():
    X, y = blobs(20, d=6)
    values, vectors = np.linalg.eigh(ds.RBF(0.2)(X))
    coordinates = vectors * np.sqrt(values)
    # Centred, the rows vary in one direction fewer than there are coordinates.
    linear = ds.MPMClassifier(ridge=0.4).fit(coordinates, y)
    model = ds.MPMClassifier(ridge=0.39, kernel="rbf", gamma=0.2).fit(X, y)
    assert_allclose(model.decision_function(X), linear.decision_function(coordinates), atol=1e-8)


def test_an_indefinite_kernel_has_no_certificate():
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        model = ds.MPMClassifier(kernel="sigmoid", ridge=0.1).fit(*blobs())
    assert np.isnan(model.gap_)


@pytest.mark.parametrize("kappa", ["max", 1, ("max", 1), "min_error"])
def test_an_unfinished_fit_warns(kappa):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        ds.MPMClassifier(kappa, max_iter=1).fit(*cancer())


@pytest.mark.filterwarnings("ignore:The covariances")
@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize(("ridge", "form"), [("auto", np.array), ("auto", sparse.csr_array), (0, np.array)])
def test_classes_measured_once_give_each_pairs_own_fit(kappa, ridge, form):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(5), [12, 30, 15, 20, 25])
    X, weights = rng.standard_normal((len(y), 5)) + 3 * np.eye(5)[y], rng.integers(0, 4, len(y))
    # Columns that are far from 0, constant, and constant in some of the pairs.
    X = np.c_[X + 1e4, np.full(len(y), 0.1), np.where(y < 3, 0.3, rng.standard_normal(len(y)))]
    model = ds.MPMClassifier(kappa, ridge=ridge).fit(form(X), y, weights)
    for k, pair in enumerate(combinations(range(5), 2)):
        rows = np.isin(y, pair)
        alone = ds.MPMClassifier(kappa, ridge=ridge).fit(X[rows], y[rows], weights[rows])
        assert_allclose(X @ model.coef_[k] + model.intercept_[k], alone.decision_function(X), atol=1e-6)
        assert_allclose(model.ridge_[k], alone.ridge_)


def test_three_classes_and_pickling():
    X, y = load_iris(return_X_y=True)
    model = pickle.loads(pickle.dumps(ds.MPMClassifier((0.5, 1)).fit(X, y)))
    assert model.kappa_.shape == (3, 2)
    assert model.kappa_max_[2] == pytest.approx(ds.kappa_max(X[y > 0], y[y > 0], ridge="auto"))
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(
    "bad",
    [
        {"kappa": k}
        for k in (
            "min",
            -1,
            (1, 2, 3),
            (1, np.nan),
            ("min_error", 1),
            ("max", -1),
            [[1, 2], [3, 4]],
            None,
            True,
        )
    ]
    + [{"ridge": -1}, {"ridge": "scale"}, {"on_overlap": "extend"}, {"tol": 0}, {"max_iter": -2}],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=f"{min(bad)} must be"):
        ds.MPMClassifier(**bad).fit(*blobs())


def test_a_kernel_with_no_ridge_warns_of_directions_that_are_rounding():
    X, y = blobs(200, d=1)
    with pytest.warns(UserWarning, match="raise ridge"):
        ds.MPMClassifier(kernel="rbf", gamma=0.02, ridge=0).fit(X, y)
    assert ds.MPMClassifier(kernel="rbf", gamma=0.02, ridge=1e-6).fit(X, y).score(X, y) > 0.8


def test_a_far_row_that_decides_a_polynomial_fit_warns():
    X, y = blobs(200, 5, shift=3)
    X[0, 1] = 1000
    with pytest.warns(UserWarning, match="far rows"):
        ds.MPMClassifier(kernel="poly", ridge=0.1).fit(X, y)
