import pickle

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

import dualsets as ds
from tests.cases import BUILT_IN, LOSSES, Cubic, TwoKinks, blobs

X, y = blobs(24, 3, negatives=16)
WEIGHTS = np.random.default_rng(0).integers(0, 4, 40)
D = np.array([0.3, -1.0, 0.6])


class Plain(ds.Loss):
    """A built-in loss as a user would write it."""

    def __init__(self, loss):
        self.loss = loss

    def value(self, z):
        return self.loss.value(z)

    def derivative(self, z):
        return self.loss.derivative(z)


def family_of(loss, rows=X):
    return ds.UncertaintySet(loss, rows, y, label=1, sample_weight=WEIGHTS)


@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
def test_support_and_level_agree_with_cvxpy(loss):
    family, z, c = family_of(loss), cp.Variable(3), cp.Variable()
    for level in family.min_level + np.array([0.05, 1, 30]):
        value = cp.Problem(cp.Maximize(D @ z), family[level].constraints(z)).solve("CLARABEL")
        assert family[level].support(D) == pytest.approx(value, abs=1e-6)
    point, alpha = 0.9 * z.value + 0.1 * family[family.min_level].support_point(-D), cp.Variable(24)
    value = cp.Problem(cp.Minimize(c), family.constraints(point, c, alpha=alpha)).solve("CLARABEL")
    assert family.level(point) == pytest.approx(value, rel=1e-6, abs=1e-6)
    assert_allclose(alpha.value @ X[:24], point, atol=1e-6)
    assert_allclose(alpha.value[WEIGHTS[:24] == 0], 0, atol=1e-8)


@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
def test_value_and_derivative_are_enough(loss):
    family, plain = family_of(loss), family_of(Plain(loss))
    assert plain.min_level == pytest.approx(family.min_level, abs=1e-12)
    for level in family.min_level + np.array([0, 0.2, 100]):
        assert_allclose(plain[level].support_point(D), family[level].support_point(D), atol=1e-7)
    point = family[family.min_level + 0.2].support_point(D)
    assert plain.level(point) == pytest.approx(family.level(point), abs=1e-7)
    with pytest.raises(NotImplementedError, match="conjugate_expression"):
        plain[level].constraints(cp.Variable(3))


@pytest.mark.parametrize("extra", [0, 0.1, 1, 50])
def test_a_kinked_loss_gives_its_linear_program(extra):
    # ℓ* has the slope −1.3 on [0, 1] and 0.2 on [1, 12], so each row has a cheap and a dear weight.
    family, p = family_of(TwoKinks()), WEIGHTS[:24] / WEIGHTS.sum()
    level = family.min_level + extra
    result = linprog(
        -np.tile(X[:24] @ D, 2),
        A_ub=[np.repeat([-1.3, 0.2], 24)],
        b_ub=[level + 1e-13],
        A_eq=np.ones((1, 48)),
        b_eq=1,
        bounds=np.c_[np.zeros(48), np.r_[p, 11 * p]],
    )
    assert family[level].support(D) == pytest.approx(-result.fun, abs=1e-8)


def test_quadratic_sets_are_ellipsoids():
    family, mass = family_of(ds.Quadratic()), WEIGHTS[:24].sum() / WEIGHTS.sum()
    kappa = np.sqrt(4 * (3 + 1) * mass - 1)
    ellipsoid = ds.Ellipsoid.from_samples(X[:24], kappa, sample_weight=WEIGHTS[:24])
    assert_allclose(family[3].support_point(D), ellipsoid.support_point(D), atol=1e-10)
    far = ellipsoid.center + ellipsoid.factor @ [300.0, 0, 400]
    assert family.level(far) == pytest.approx((500**2 + 1) / (4 * mass) - 1)


@given(st.sampled_from(LOSSES), st.integers(0, 10**6), st.floats(-6, 3))
def test_a_support_point_is_in_its_set_and_beats_the_others(loss, seed, exponent):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, 20), rng.integers(1, 6)
    rows = rng.standard_normal((2 * n, d)).round(rng.integers(0, 3))
    weights, labels = rng.uniform(0.6, 1.4, 2 * n), np.arange(2 * n) % 2
    family = ds.UncertaintySet(loss, rows, labels, label=0, sample_weight=weights)
    level, directions = family.min_level + 10**exponent, np.r_[np.eye(d)[:1], rng.standard_normal((2, d))]
    points = np.array([family[level].support_point(direction) for direction in directions])
    values = directions @ points.T
    assert np.all(values.diagonal()[:, None] >= values - 1e-9)
    assert family.level(points[0]) <= level + 1e-6 * (1 + abs(level))
    assert family[level].contains(points[1])


@pytest.mark.parametrize("loss", [ds.TruncatedQuadratic(), ds.Exponential(), Cubic()], ids=repr)
def test_the_ends_of_a_family(loss):
    family, p = family_of(loss), WEIGHTS[:24] / WEIGHTS.sum()
    mean, top = p @ X[:24] / p.sum(), np.where(p > 0, X[:24] @ D, -np.inf).argmax()
    assert_allclose(family[family.min_level].support_point(D), mean, atol=1e-12)
    assert family.level(mean) == pytest.approx(family.min_level)
    assert_allclose(family[1e6].support_point(D), X[top])
    assert family.level(X[top]) == pytest.approx(p[top] * loss.conjugate(1 / p[top]), rel=1e-6)
    assert family.level(X[top] + 1e-5 * D) == family.level(1e50 * D) == np.inf
    with pytest.raises(ValueError, match="min_level"):
        family[family.min_level - 1e-6]


@pytest.mark.parametrize("loss", [ds.NuHinge(0.3), 4 * ds.Hinge()], ids=repr)
def test_hinge_sets_do_not_depend_on_the_level(loss):
    family = ds.UncertaintySet(loss, X, y, label=1)
    point = ds.ReducedConvexHull(X[:24], loss.conjugate_domain[1] / 40).support_point(D)
    for level in (family.min_level, 5):
        assert_allclose(family[level].support_point(D), point)
    assert family.level(point) == family.min_level
    assert family.level(point + 1e-5 * D) == np.inf


def test_level_ignores_units_and_repeated_columns():
    family = family_of(ds.Exponential())
    point = family[0].support_point(D)

    def moved(rows):
        return np.c_[rows * [1e-8, 1, 1e8] + [0, 1e5, 0], rows[:, 0], np.full(len(rows), 3.0)]

    for rows in (moved(X), sparse.csr_array(moved(X))):
        other, z = family_of(ds.Exponential(), rows), moved(point[None])[0]
        assert other.level(z) == pytest.approx(0, abs=1e-8)
        assert other.level(z + np.eye(5)[3] * 1e-4) == other.level(z + np.eye(5)[4]) == np.inf


def test_weights_are_repeated_rows_and_sets_pickle():
    repeated = ds.UncertaintySet(ds.Exponential(), X.repeat(WEIGHTS, axis=0), y.repeat(WEIGHTS), label=1)
    U = pickle.loads(pickle.dumps(family_of(ds.Exponential())[0]))
    assert_allclose(U.support_point(D), repeated[0].support_point(D), atol=1e-10)


def test_refusals():
    with pytest.raises(ds.UnboundedProblemError, match=r"2 \* Hinge"):
        ds.UncertaintySet(ds.Hinge(), X, y, label=1)
    with pytest.raises(ds.UnboundedProblemError, match=r"at most 0\.8"):
        ds.UncertaintySet(ds.NuHinge(0.9), X, y, label=-1)
    with pytest.raises(ValueError, match="-1 or 1, got 0"):
        ds.UncertaintySet(ds.Exponential(), X, y, label=0)
    with pytest.raises(TypeError, match="not iterable"):
        list(family_of(ds.Exponential()))
    with pytest.raises(ValueError, match="finite number"):
        family_of(ds.Exponential())[np.nan]


def test_without_labels_all_the_rows_are_the_class():
    rng = np.random.default_rng(0)
    X, counts, direction = rng.standard_normal((12, 3)), np.arange(12) % 3, rng.standard_normal(3)
    family = ds.UncertaintySet(ds.NuHinge(0.5), X, sample_weight=counts)
    hull = ds.ReducedConvexHull(X.repeat(counts, axis=0), cap=2 / (0.5 * counts.sum()))
    assert family[family.min_level].support(direction) == pytest.approx(hull.support(direction))
    assert "label" not in repr(family)
    with pytest.raises(ValueError, match="Give y"):
        ds.UncertaintySet(ds.Logistic(), X, label=1)
    with pytest.raises(ValueError, match="label must be one of"):
        ds.UncertaintySet(ds.Logistic(), X, counts > 0)
    with pytest.raises(ds.UnboundedProblemError, match="The sets are empty"):
        ds.UncertaintySet(0.5 * ds.Hinge(), X)
