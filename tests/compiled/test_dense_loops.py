"""The loops over dense rows and over entries, against NumPy and SciPy. Lengths leave every remainder."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, wrightomega, xlogy

from _dualsets import dense, prox

each_length = pytest.mark.parametrize("n", [1, 3, 8, 13, 70, 4099])
each_layout = pytest.mark.parametrize(
    "layout", [np.array, np.float32, np.asfortranarray, lambda X: X[::-1, ::-1]]
)


@each_length
def test_single_precision_rows_are_summed_in_double(n):
    random = np.random.default_rng(n)
    X = random.normal(size=(9, n)).astype(np.float32)
    w, weights = random.normal(size=n), np.maximum(random.normal(size=(9, 2)), 0).T
    assert_allclose(dense.single_scores(X, w), X.astype(float) @ w, atol=1e-12)
    assert_allclose(dense.sums_of_rows(weights, X), weights @ X.astype(float), atol=1e-12)


@each_length
def test_rows_are_summed_where_they_have_weight(n):
    random = np.random.default_rng(n)
    X, weights = random.normal(size=(n, 7)), np.maximum(random.normal(size=(3, n)), 0)
    assert_allclose(dense.sums_of_rows(weights, X), weights @ X, atol=1e-11)


@each_layout
@each_length
def test_deviations_by_column_and_by_row(layout, n):
    random = np.random.default_rng(n)
    X, p, center = layout(random.normal(size=(6, n))), random.random(6), random.normal(size=n)
    expected = p @ (X - center), p @ (X - center) ** 2, ((X - center) ** 2).sum(axis=1)
    for found, wanted in zip(dense.deviations(X, p, center), expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-13, atol=1e-14)


@each_length
def test_the_entropic_functions_keep_their_digits(n):
    random = np.random.default_rng(n)
    z = random.choice([-1, 1], n) * 10 ** random.uniform(-9, 2.84, n)
    a = np.where(random.random(n) < 0.5, 2 * random.random(n), 10 ** random.uniform(-300, 300, n))
    assert_allclose(prox.exp(z), np.exp(z), rtol=1e-15)
    assert_allclose(prox.softplus(z), np.logaddexp(0, z), rtol=1.5e-15)
    assert_allclose(prox.xlogx(a), xlogy(a, a), rtol=1e-15)


@np.errstate(all="ignore")
def test_the_entropic_functions_at_the_ends_of_the_floats():
    z = np.array([[np.nan, np.inf, -np.inf, 1e300, -1e300], [709.7, 710, -710, -720, -746]]).T
    assert_allclose(prox.exp(z), np.exp(z), rtol=1e-9)
    assert_allclose(prox.softplus(z), np.logaddexp(0, z), rtol=1e-9)
    assert prox.xlogx([0.0, -0.0, 1.0]).tolist() == [0, 0, 0]
    assert prox.exp(0) == 1
    assert prox.exp([]).shape == (0,)


@each_length
@pytest.mark.parametrize(("constant", "rate"), [(0.3, 0.0), (0.0, 0.0), (0.1, 2.0), (-9.0, 1.0), (1e9, 0.0)])
def test_a_threshold_is_the_least_root(n, constant, rate):
    heights, widths = np.random.default_rng(n).random((2, n)) ** 4
    x = prox.threshold(heights, widths, constant, rate)
    surplus = widths @ np.maximum(heights - x, 0) - constant - rate * x
    assert surplus < 0 if x == 0 else abs(surplus) <= 1e-13 * (1 + abs(constant))
    assert x <= max(heights.max() * (1 + 1e-15), -constant)


@each_layout
def test_rows_are_scaled_beside_their_border(layout):
    random, index = np.random.default_rng(0), np.array([4, 0, 4, 6])
    X, factors, border = layout(random.normal(size=(7, 5))), random.random(4), random.random((2, 4))
    dense.scale_into(X, index, factors, border, out := np.empty((4, 7)))
    assert_allclose(out, factors[:, None] * np.c_[X[index], border.T], rtol=1e-15)


@each_length
def test_the_exponential_prox_is_wrights_omega(n):
    random = np.random.default_rng(n)
    z, logs = random.normal(size=n) * 10 ** random.uniform(-2, 3, n), random.uniform(-30, 30, n)
    assert_allclose(prox.exponential_prox(z, logs), z - wrightomega(z + logs), rtol=1e-12, atol=1e-12)


@each_length
def test_the_logistic_prox_undoes_its_equation(n):
    random = np.random.default_rng(n)
    x, steps = -(10 ** random.uniform(-3, 3, n)), 10 ** random.uniform(-9, 9, n)
    found = prox.exponential_prox(x + steps * expit(x), np.log(steps), logistic=True)
    assert_allclose(found, x, rtol=1e-12, atol=1e-13)


@each_length
@pytest.mark.parametrize("high", [0.7, np.inf])
def test_a_clipped_mean_and_its_rate(n, high):
    u, p = np.random.default_rng(n).random((2, n)) * 2
    inside = (u - 0.3 > 0.1) & (u - 0.3 < high)
    expected = p @ (u - 0.3).clip(0.1, high), p @ inside
    assert_allclose(prox.clipped_mean(u, p, 0.3, 0.1, high), expected, rtol=1e-13)


@pytest.mark.parametrize(
    "call",
    [
        lambda: dense.single_scores(np.ones((2, 3), np.float32), np.ones(4)),
        lambda: dense.sums_of_rows(np.ones((1, 3)), np.ones((2, 3), np.float32)),
        lambda: dense.scale_into(np.eye(2), np.array([2]), np.ones(1), np.ones((0, 1)), np.ones((1, 2))),
        lambda: dense.deviations(np.ones((2, 3)), np.ones(2), np.ones(2)),
        lambda: prox.threshold(np.ones(3), np.ones(2), 1, 0),
        lambda: prox.exponential_prox(np.ones(3), np.ones(2)),
        lambda: prox.clipped_mean(np.ones(3), np.ones(2), 0, 0, 1),
    ],
)
def test_arrays_that_do_not_fit_are_refused(call):
    with pytest.raises(ValueError, match="do not fit"):
        call()
