"""With no arguments, MPM is useful and claims no more than it scores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_digits

import dualsets as ds
from tests.cases import blobs


def gaussians(positives, negatives, d, seed, apart=3.2):
    """Unit Gaussians. At this distance the best accuracy is 94.5%."""
    y = np.repeat([1, -1], [positives, negatives])
    return np.random.default_rng(seed).standard_normal((len(y), d)) + apart / 2 / np.sqrt(d) * y[:, None], y


def rates(model, X, y):
    return np.array([model.score(X[y == sign], y[y == sign]) for sign in (1, -1)])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("positives", "negatives", "d", "least"),
    [(100, 100, 180, 0.85), (40, 40, 600, 0.72), (15, 285, 100, 0.75), (150, 150, 5, 0.9)],
)
def test_each_class_scores_well_and_above_its_claim(kernel, positives, negatives, d, least):
    model = ds.MPMClassifier(kernel=kernel).fit(*gaussians(positives, negatives, d, 0))
    found = rates(model, *gaussians(500, 500, d, 1))
    assert found.mean() > least
    assert np.all(found > model.worst_case_rates_)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("positives", [50, 10])
def test_noise_in_many_dimensions_claims_a_half_for_each_class(kernel, positives):
    model = ds.MPMClassifier(kernel=kernel).fit(*gaussians(positives, 100 - positives, 3000, 0, apart=0))
    assert model.worst_case_accuracy_ == pytest.approx(0.5, abs=0.04)
    assert_allclose(rates(model, *gaussians(100, 100, 3000, 1, apart=0)), 0.5, atol=0.25)


def test_raw_columns_are_as_good_as_standardized_ones():
    X, y = load_breast_cancer(return_X_y=True)
    raw, scaled = (ds.MPMClassifier().fit(rows[::2], y[::2]) for rows in (X, X / X.std(axis=0)))
    assert_allclose(raw.decision_function(X), scaled.decision_function(X / X.std(axis=0)), atol=1e-9)
    assert raw.score(X[1::2], y[1::2]) > 0.95


@pytest.mark.parametrize("d", [3, 200])
def test_the_ridge_is_the_stated_one(d):
    X, y = blobs(30, d=d, negatives=10)
    X *= np.geomspace(1e-2, 1e2, d)
    model = ds.MPMClassifier().fit(np.c_[X, np.ones(40)], y)
    assert model.ridge_ == pytest.approx((d * 10 / (30 * 40), d * 30 / (10 * 40)))
    for U, sign, ridge, z in zip(model.sets_, (1, -1), model.ridge_, model.closest_points_, strict=True):
        shape = np.cov(X[y == sign].T, ddof=0) + ridge * np.diag(X.var(axis=0))
        assert_allclose((U.factor @ U.factor.T)[:d, :d], shape, atol=1e-9)
        assert_allclose(z, U.support_point(-sign * model.coef_[0]), atol=1e-7)
    assert ds.MPMClassifier(ridge=0.3).fit(X, y).ridge_ == (0.3, 0.3)


@pytest.mark.parametrize(("kernel", "least"), [("linear", 0.93), ("rbf", 0.96)])
def test_many_classes_with_few_rows_each(kernel, least):
    X, y = load_digits(return_X_y=True)
    X, y = X[y < 5], y[y < 5]
    assert ds.MPMClassifier(kernel=kernel).fit(X[::6], y[::6]).score(X, y) > least
