import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

import dualsets as ds
from dualsets._norms import GroupNorm
from tests.cases import LOSSES

POINTS = np.random.default_rng(0).standard_normal((30, 3)) * [1, 2, 0.5]
DIRECTIONS = np.random.default_rng(1).standard_normal((4, 3))
LABELS = np.arange(30) % 3 > 0
MAKERS = {
    "hull": ds.ConvexHull,
    "reduced": lambda X: ds.ReducedConvexHull(X, 0.13),
    "ellipsoid": lambda X: ds.Ellipsoid.from_samples(X, 1.5),
    "level": lambda X: ds.UncertaintySet(ds.Exponential(), X, LABELS, label=True)[0],
    "sum": lambda X: ds.ReducedConvexHull(X / 2, 0.13) + ds.Ellipsoid.from_samples(X / 2, 1),
}
every_kind = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def family(loss, X=POINTS):
    return ds.UncertaintySet(loss, X, LABELS, label=True, sample_weight=1 + np.arange(30) % 4)


class Diamond(ds.ConvexSet):
    dimension = 3

    def support_point(self, direction):
        return np.sign(direction) * (np.arange(3) == np.abs(direction).argmax())

    def constraints(self, z):
        return [cp.norm1(z) <= 1]


BUILT_IN = [loss for loss in LOSSES if type(loss).__module__.startswith("dualsets")]
SETS = {
    **{name: make(POINTS + 50) for name, make in MAKERS.items()},
    "mean": ds.ReducedConvexHull(POINTS, 1 / 30),
    "sparse": ds.ReducedConvexHull(sparse.csr_array(POINTS * (POINTS > 0)), 0.3),
    **{f"ball {norm}": ds.Ball([1, 2, 3], [0.5, 0, 2], norm) for norm in (1, 2, np.inf)},
    "group ball": ds.Ball([1, 2, 3], 2, GroupNorm([0, 1, 0])),
    **{repr(loss): family(loss)[family(loss).min_level + 0.3] for loss in BUILT_IN},
    "least level": family(ds.Exponential())[family(ds.Exponential()).min_level],
    "a user's": Diamond() + ds.Ball([1, 2, 3], 0.5),
}


class Box(ds.ConvexSet):
    dimension = 3

    def support_point(self, direction):
        return np.sign(direction)


@pytest.mark.parametrize("U", SETS.values(), ids=SETS)
def test_support_expression_in_a_robust_constraint(U):
    w, t, d = cp.Variable(3), cp.Variable(), DIRECTIONS[1]
    support = U.support_expression(2 * w)
    assert support.is_convex() and support.value is None
    value = cp.Problem(cp.Minimize(t), [support <= t, w == d / 2]).solve("CLARABEL")
    assert value == pytest.approx(U.support(d), rel=1e-6)
    w.value = 1e-12 * d
    assert support.value == pytest.approx(2e-12 * U.support(d), rel=1e-12, abs=0)


def test_support_expression_of_constants_parameters_and_bad_arguments():
    U, w, t = SETS["level"], cp.Parameter(3), cp.Variable()
    problem = cp.Problem(cp.Minimize(t), [U.support_expression(w) <= t])
    for w.value in DIRECTIONS[:2]:
        assert problem.solve("CLARABEL") == pytest.approx(U.support(w.value))
        assert U.support_expression(w.value).value == U.support(w.value)
    with pytest.raises(ValueError, match="affine"):
        U.support_expression(cp.square(cp.Variable(3)))
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        U.support_expression(cp.Variable(2))
    with pytest.raises(NotImplementedError, match="Box has no CVXPY form"):
        (U + Box()).support_expression(cp.Variable(3))


@pytest.mark.parametrize(("norm", "dual"), [(1, np.inf), (2, 2), (np.inf, 1)])
def test_a_ball_is_its_norms(norm, dual):
    radius = np.array([0.5, 3, 1])
    U = ds.Ball([1, 2, 3], radius, norm)
    assert (U.norm, repr(ds.Ball([0], 2, norm))) == (norm, f"Ball(dimension=1, radius=2, norm={norm})")
    for d in DIRECTIONS:
        assert U.support(d) == pytest.approx(d @ U.center + np.linalg.norm(radius * d, dual))
        edge = radius * d / np.linalg.norm(d, norm)
        assert U.contains(U.center + edge) and not U.contains(U.center + 1.00001 * edge)


def test_bad_balls_and_sums_are_refused():
    for arguments, cause in [
        (([0, 0], -1), "negative"),
        (([0, 0], np.inf), "radius contains"),
        (([0, 0], [1, 1, 1]), "radius must be a vector of 2"),
        ((0, 1), "center must be a vector"),
        (([0, 0], 1, 3), "norm must be"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ds.Ball(*arguments)
    with pytest.raises(ValueError, match="3 and 2 coordinates"):
        Box() + ds.Ball([0, 0], 1)
    with pytest.raises(TypeError, match=r"Ball\(point, 0\)"):
        np.ones(3) + Box()
    with pytest.raises(TypeError, match=r"family\[c\]"):
        family(ds.Exponential()) + Box()


def test_a_sum_of_boxes_is_a_box():
    U = sum([Box(), ds.Ball([1, 0, 0], [1, 2, 3], np.inf), Box()])
    assert_allclose(U.support_point([1, -1, 1]), [4, -4, 5])
    assert U.contains([4, 0.3, -5]) and not U.contains([4, 0.3, -5.001])


@pytest.mark.parametrize("U", SETS.values(), ids=SETS)
def test_support_agrees_with_the_constraints(U):
    z, d = cp.Variable(3), DIRECTIONS[0]
    value = cp.Problem(cp.Maximize(d @ z), U.constraints(z)).solve("CLARABEL")
    assert U.support(d) == pytest.approx(value, rel=1e-6)
    assert_allclose(U.support_point(d), z.value, atol=1e-3)


@every_kind
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e7)])
def test_support_and_membership_at_any_scale(make, scale, offset):
    U, plain = make(scale * POINTS + offset), make(POINTS)
    for d in DIRECTIONS[:2]:
        z = U.support_point(d * 1e-200)
        assert_allclose((z - offset) / scale, plain.support_point(d), atol=1e-7)
        assert U.contains(z)
        assert U.contains((z + U.support_point(-d)) / 2)
        assert not U.contains(z + 1e-4 * scale * d)
        assert U.contains(z + 1e-4 * scale * d, tol=1e-3)


@every_kind
def test_sparse_points_and_the_zero_direction(make):
    X = POINTS * (POINTS > 0)
    U, d = make(sparse.csr_matrix(X)), DIRECTIONS[0]
    assert_allclose(U.support_point(d), make(X).support_point(d), atol=1e-9)
    assert U.support(np.zeros(3)) == 0
    assert U.contains(U.support_point(np.zeros(3)))


@every_kind
def test_a_set_of_one_point(make):
    U = make(np.tile([0.1, -7.0, 0.0], (30, 1)))
    assert_allclose(U.support_point(DIRECTIONS[0]), [0.1, -7, 0], atol=1e-14)
    assert U.contains([0.1, -7, 0])
    assert not U.contains([0.1, -7, 1e-9])


@every_kind
def test_bad_arguments_are_named(make):
    X = POINTS.copy()
    U = make(X)
    X[:] = np.nan
    assert U.support(DIRECTIONS[0]) == make(POINTS).support(DIRECTIONS[0])
    with pytest.raises(ValueError, match="NaN"):
        make(X)
    with pytest.raises(ValueError, match="vector of 3"):
        U.support([1, 2])
    with pytest.raises(ValueError, match="NaN"):
        U.contains([np.nan, 0, 0])
    with pytest.raises(ValueError, match="tol"):
        U.contains([0, 0, 0], tol=-1)
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        U.constraints(cp.Variable((3, 1)))


@pytest.mark.parametrize("cap", [1 / 30, 0.05, 0.13, 1, 7])
def test_reduced_hull_is_its_linear_program(cap):
    for d in DIRECTIONS:
        expected = -linprog(-POINTS @ d, A_eq=np.ones((1, 30)), b_eq=1, bounds=(0, cap)).fun
        assert ds.ReducedConvexHull(POINTS, cap).support(d) == pytest.approx(expected, abs=1e-12)


def test_an_empty_reduced_hull_is_refused():
    with pytest.raises(ValueError, match="at least 1/30"):
        ds.ReducedConvexHull(POINTS, 0.03)


def test_ellipsoid_has_the_weighted_moments():
    counts = np.arange(30) % 4
    U, repeated = ds.Ellipsoid.from_samples(POINTS, 2, sample_weight=counts), POINTS.repeat(counts, axis=0)
    assert_allclose(U.center, repeated.mean(axis=0))
    assert_allclose(U.factor @ U.factor.T, np.cov(repeated.T, bias=True))


def test_a_flat_ellipsoid():
    U = ds.Ellipsoid([1, 1, 1], [[3, 0, 3], [0, 1, 0], [0, 0, 0]], 2)
    assert U.support([0, 1, 5]) == pytest.approx(8)
    assert U.support([0, 0, 1]) == 1
    assert U.contains([1 + 2 * 18**0.5, 1, 1])
    assert not U.contains([1, 1, 1.001])
    with pytest.raises(ValueError, match="a row for each coordinate"):
        ds.Ellipsoid([0, 0], np.ones((3, 2)), 1)
    with pytest.raises(ValueError, match="kappa"):
        ds.Ellipsoid([0, 0], np.eye(2), -1)


def test_a_users_set_needs_only_its_support_point():
    assert Box().support([1, -2, 3]) == 6
    assert Box().contains([0.3, 1, -0.9])
    assert not Box().contains([0.3, 1.001, 0])
    assert ds.minimum_distance(Box(), ds.Ellipsoid([4, 5, 0], np.eye(3), 1)).distance == pytest.approx(4)
    with pytest.raises(NotImplementedError, match="constraints"):
        Box().constraints(cp.Variable(3))
