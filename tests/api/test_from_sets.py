"""The paper's two examples of a set that is revised into a loss."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import dualsets as ds
from tests.cases import blobs, cancer

Z = np.linspace(-60, 40, 301)


def mahalanobis(points):
    mean, precision = points.mean(axis=0), np.linalg.inv(np.cov(points.T, bias=True))
    return lambda z: np.sqrt((z - mean) @ precision @ (z - mean))


def test_mahalanobis_balls_give_the_truncated_quadratic():
    X, y = blobs(30, d=3, negatives=70)
    plus, minus = mahalanobis(X[y > 0]), mahalanobis(X[y < 0])
    loss = ds.loss_from_sets(lambda z: plus(z) ** 2, lambda z: minus(z) ** 2 + 5, X, y)
    # ℓ*(a) = square·a² − linear·a.
    masses, norms = np.array([0.3, 0.7]), np.array([plus(np.zeros(3)), minus(np.zeros(3))]) ** 2
    square, linear = masses**2 @ norms, 2 * masses @ norms
    assert_allclose(loss(Z), linear**2 / (4 * square) * ds.TruncatedQuadratic()(Z / linear), atol=1e-9)
    assert loss.conjugate_domain == (0, np.inf)


def test_default_radius_allows_for_the_stretch():
    X, y = cancer()
    plus, minus = mahalanobis(X[y == 1]), mahalanobis(X[y == 0])
    loss = ds.loss_from_sets(lambda z: plus(z) ** 2, lambda z: minus(z) ** 2, X, y)
    ours, plain = (ds.UncertaintySetClassifier(one, tol=1e-10) for one in (loss, ds.TruncatedQuadratic()))
    assert_allclose(
        ours.set_params(calibrate=True).fit(X, y).predict_proba(X),
        plain.fit(X, y).predict_proba(X),
        atol=1e-4,
    )


@pytest.mark.parametrize("r", [0.2, 1.5])
def test_an_uncertain_mean_gives_estimation_error(r):
    X, y = blobs(40, negatives=60)
    X -= X[y < 0].mean(axis=0)
    plus, minus = mahalanobis(X[y > 0]), mahalanobis(X[y < 0])
    loss = ds.loss_from_sets(lambda z: (plus(z) + r) ** 2, lambda z: (minus(z) + r) ** 2, X, y)
    d = plus(np.zeros(2))
    assert_allclose(loss(Z), d**2 * ds.EstimationError(r / d)(Z / (0.4 * d**2)), rtol=1e-8, atol=1e-8)
    for kernel in ("linear", "rbf"):
        model = pickle.loads(pickle.dumps(ds.UncertaintySetClassifier(loss, kernel=kernel).fit(X, y)))
        assert model.solution_.status == "optimal"
        assert np.mean(model.classes_[model.predict_proba(X).argmax(axis=1)] == y) > 0.75


def test_weights_count_as_repeats_and_rows_may_be_sparse():
    X, y = blobs(10)
    counts = np.arange(20) % 3
    balls = (lambda z: np.sum((z - [1, 0]) ** 4), lambda z: np.sum((z + 1) ** 2))
    weighted = ds.loss_from_sets(*balls, sparse.csr_array(X), y, sample_weight=counts)
    repeated = ds.loss_from_sets(*balls, X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted(Z), repeated(Z), rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(
    ("h", "complaint"),
    [
        (np.linalg.norm, "grow faster than a line"),
        (lambda z: -z @ z, "must be convex"),
        (np.square, "h_positive must be a function from one point"),
        (lambda z: np.inf, "finite at the origin"),
        (None, "h_positive must be a function"),
    ],
)
def test_refusals(h, complaint):
    with pytest.raises(ValueError, match=complaint):
        ds.loss_from_sets(h, h, *blobs(10))


def test_class_means_at_the_origin_are_refused():
    with pytest.raises(ValueError, match="Both class means are at the origin"):
        ds.loss_from_sets(np.linalg.norm, np.linalg.norm, [[1], [-1], [2], [-2]], [0, 0, 1, 1])
