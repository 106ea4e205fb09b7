"""Biased and minimum-error MPM, and the rates and sets that every kind reports."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import dualsets as ds
from tests.cases import blobs, cancer
from tests.storage.archives import load
from tests.storage.catalog import fit

KAPPAS = ["max", (0.2, 0.6), ("max", 0.5), (0.7, "max"), "min_error"]


def uneven(seed):
    """Two classes in the plane, of different sizes, shapes and spreads."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(8, 100, 2)
    parts = [
        rng.standard_normal((n, 2)) @ rng.standard_normal((2, 2)) * 10 ** rng.uniform(-1, 0) for n in counts
    ]
    return np.r_[parts[0] + rng.standard_normal(2), parts[1]], np.repeat([1, -1], counts)


def rates_of(f, y):
    """Cantelli's bound from the decision values alone, for each class and each column of f."""
    parts = [sign * f[y == sign] for sign in (1, -1)]
    squares = [np.maximum(part.mean(axis=0), 0) ** 2 for part in parts]
    return np.array(
        [square / (square + part.var(axis=0)) for square, part in zip(squares, parts, strict=True)]
    )


@pytest.mark.parametrize(("held", "largest"), [(1, 4.0916), (2.5, 1.1343)])
def test_reference_radii(held, largest):
    X, y = cancer()
    model = ds.MPMClassifier(("max", held), ridge=0).fit(X, y)
    assert model.kappa_ == pytest.approx((largest, held), abs=1e-4)
    assert model.distance_ == 0
    assert 0 <= model.gap_ < 1e-9
    mirror = ds.MPMClassifier((held, "max"), ridge=0).fit(X, 1 - y)
    assert_allclose(mirror.decision_function(X), -model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("seed", range(25))
def test_minimum_error_against_a_search_of_all_lines(seed):
    X, y = uneven(seed)
    model, shares = (
        ds.MPMClassifier("min_error", ridge=0).fit(X, y),
        np.array([np.mean(y > 0), np.mean(y < 0)]),
    )
    angles, places = np.linspace(0, 2 * np.pi, 720), np.linspace(0, 1, 101)[:, None]
    f = X @ [np.cos(angles), np.sin(angles)]
    apart = np.maximum(f[y > 0].mean(axis=0) - f[y < 0].mean(axis=0), 0)
    squares = [
        (part * apart / f[y == sign].std(axis=0)) ** 2 for part, sign in ((places, 1), (1 - places, -1))
    ]
    best = np.tensordot(shares, [k / (1 + k) for k in squares], 1).max()
    assert best - 1e-12 <= model.worst_case_accuracy_ <= best + 5e-3
    assert model.worst_case_accuracy_ == pytest.approx(shares @ rates_of(model.decision_function(X), y))
    assert model.gap_ <= 1e-6


@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_rates_are_those_of_the_decision_values(kappa, kernel):
    X, y = blobs(150, negatives=90, shift=1.5)
    model = ds.MPMClassifier(kappa, kernel=kernel, degree=2, coef0=1, ridge=1e-12).fit(X, y)
    assert_allclose(model.worst_case_rates_, rates_of(model.decision_function(X), y), atol=1e-8)
    promised = np.square(model.kappa_) / (1 + np.square(model.kappa_))
    if model.distance_:
        assert np.all(model.worst_case_rates_ > promised)
    else:
        assert_allclose(model.worst_case_rates_, promised, atol=1e-12)
    assert (model.sets_ is None) == (kernel != "linear")


@pytest.mark.parametrize("on_overlap", ["adjust", "raise"])
def test_a_rate_that_cannot_be_met_is_refused_with_the_largest_that_can(on_overlap):
    X, y = blobs()
    difference = X[y > 0].mean(axis=0) - X[y < 0].mean(axis=0)
    square = difference @ np.linalg.solve(np.cov(X[y < 0].T, ddof=0), difference)
    model = ds.MPMClassifier(("max", 3), ridge=0, on_overlap=on_overlap)
    with pytest.raises(ValueError, match=r"class -1(\.0)? a worst-case accuracy of 0.9 ") as error:
        model.fit(X, y)
    rate, kappa = map(float, re.search(r"can be met is (\S+) \(kappa = (\S+)\)", str(error.value)).groups())
    assert (rate, kappa) == pytest.approx((square / (1 + square), np.sqrt(square)))
    for limit in (kappa, np.sqrt(square)):
        assert model.set_params(kappa=("max", limit)).fit(X, y).worst_case_rates_ == pytest.approx((0, rate))


@pytest.mark.parametrize("kappa", [("max", 0.5), (5, "max"), "min_error"])
def test_a_flat_class_stays_on_its_side(kappa):
    X, y = blobs()
    X[y > 0, 0] = 1
    with pytest.warns(UserWarning, match="singular"):
        model = ds.MPMClassifier(kappa, ridge=0).fit(X, y)
    assert np.all(model.predict(X[y > 0]) == 1)
    assert model.worst_case_rates_[0] > 0.96
    assert model.worst_case_rates_[1] >= 0.2


@pytest.mark.parametrize("kappa", KAPPAS)
@pytest.mark.parametrize("d", [3, 30])
def test_sets_are_the_classes_ellipsoids(kappa, d):
    X, y = blobs(20 if d > 3 else 50, d=d, shift=2)
    model = ds.MPMClassifier(kappa, ridge=0.5).fit(X + 100, y)
    direction, radii = np.linspace(-1, 2, d), np.broadcast_to(model.kappa_, 2)
    for U, sign, radius, z in zip(
        pickle.loads(pickle.dumps(model.sets_)), (1, -1), radii, model.closest_points_, strict=True
    ):
        shape = np.cov(X[y == sign].T, ddof=0) + 0.5 * X.var(axis=0).mean() * np.eye(d)
        assert isinstance(U, ds.Ellipsoid)
        assert_allclose(U.center, X[y == sign].mean(axis=0) + 100)
        assert_allclose(U.factor @ U.factor.T, shape, atol=1e-10)
        width = radius * np.sqrt(direction @ shape @ direction)
        assert U.support(direction) == pytest.approx(U.center @ direction + width)
        assert U.contains(z)
        assert model.decision_function([z]) == pytest.approx(sign * model.distance_ / 2, abs=1e-7)


def test_many_classes_have_one_value_a_pair():
    X, y = load_iris(return_X_y=True)
    model, pair = (ds.MPMClassifier("min_error").fit(X[rows], y[rows]) for rows in (y >= 0, y > 0))
    assert model.worst_case_rates_.shape == (3, 2)
    assert_allclose(model.worst_case_rates_[2], pair.worst_case_rates_)
    for U, V in zip(model.sets_[2], pair.sets_, strict=True):
        assert U.support(X[0]) == pytest.approx(V.support(X[0]))


@pytest.mark.parametrize("name", ["linear", "sparse", "overlap", "rbf_many", "precomputed"])
@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning", "ignore:The covariances")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_models_gain_rates_and_sets(name):
    stored, fresh = (load(f"format-1/fitted/mpm_{name}.pickle") for _ in range(2))
    fit(fresh, f"mpm_{name}")
    assert_allclose(stored.worst_case_rates_, fresh.worst_case_rates_, atol=1e-7)
    if stored.kernel == "linear":
        for U, V in zip(stored.sets_, fresh.sets_, strict=True):
            assert U.support(np.ones(U.dimension)) == pytest.approx(V.support(np.ones(U.dimension)))
