from itertools import combinations_with_replacement

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

import dualsets as ds
from dualsets._norms import GroupNorm
from tests.cases import LOSSES, blobs, cancer

X, y = blobs(30, 4, shift=3)


def kinds(label, rows=X):
    points = rows[y == label]
    return [
        ds.ConvexHull(points),
        ds.ReducedConvexHull(points, 0.15),
        ds.Ellipsoid.from_samples(points, 1.5),
        ds.UncertaintySet(ds.TruncatedQuadratic(), rows, y, label=label)[0.5],
    ]


def ellipsoids(positive, negative):
    rows, labels = cancer()
    return [
        ds.Ellipsoid.from_samples(rows[labels == k], kappa) for k, kappa in ((1, positive), (0, negative))
    ]


@pytest.mark.parametrize(("i", "j"), list(combinations_with_replacement(range(4), 2)))
def test_any_two_kinds_agree_with_cvxpy(i, j):
    U, V, u, v = kinds(1)[i], kinds(-1)[j], cp.Variable(4), cp.Variable(4)
    expected = cp.Problem(cp.Minimize(cp.norm(u - v)), U.constraints(u) + V.constraints(v)).solve("CLARABEL")
    s = ds.minimum_distance(U, V)
    assert s.distance == pytest.approx(expected, rel=1e-6)
    assert -U.support(-s.coef) - V.support(s.coef) == pytest.approx(s.distance, rel=1e-9)
    assert_allclose(s.decision_function(np.array(s.closest_points)), [s.distance / 2, -s.distance / 2])


class Egg(ds.ConvexSet):
    """The unit ball of the 4-norm, known only by its support point."""

    dimension = 4

    def support_point(self, direction):
        return np.cbrt(direction) / np.linalg.norm(np.cbrt(direction), 4)


# Each norm of w, with itself and its dual in CVXPY.
NORMS = {
    "l1": (1, cp.norm1, cp.norm_inf),
    "l2": (2, cp.norm2, cp.norm2),
    "max": (np.inf, cp.norm_inf, cp.norm1),
    "groups": (
        GroupNorm(["a", "b", "b", "a"]),
        lambda w: cp.norm(w[[0, 3]]) + cp.norm(w[1:3]),
        lambda v: cp.maximum(cp.norm(v[[0, 3]]), cp.norm(v[1:3])),
    ),
}
every_norm = pytest.mark.parametrize(("norm", "primal", "dual"), NORMS.values(), ids=NORMS)


@every_norm
@pytest.mark.parametrize("kind", range(4))
def test_every_norm_has_a_certificate_and_agrees_with_cvxpy(norm, primal, dual, kind):
    U, V, (u, v, egg) = kinds(1)[kind], kinds(-1)[kind - 1] + ds.Ball([-1, 0, 0, 0], 0.1), cp.Variable((3, 4))
    constraints = [*U.constraints(u), *V.constraints(v), cp.norm(egg, 4) <= 1]
    expected = cp.Problem(cp.Minimize(dual(u + egg - v)), constraints).solve("CLARABEL")
    s = ds.minimum_distance(U + Egg(), V, norm=norm)
    assert s.distance == pytest.approx(expected, rel=1e-6)
    assert primal(s.coef).value == pytest.approx(1)
    assert -(U + Egg()).support(-s.coef) - V.support(s.coef) == pytest.approx(s.lower_bound, rel=1e-12)
    assert dual(np.subtract(*s.closest_points)).value == pytest.approx(s.lower_bound, rel=1e-7)
    assert V.support(s.coef) + s.intercept == pytest.approx(-s.lower_bound / 2)
    assert V.contains(s.closest_points[1])


@every_norm
def test_sets_that_meet_or_just_touch_give_no_normal_in_any_norm(norm, primal, dual):
    for U, V in [(Egg(), ds.Ball([1, 0, 0, 0], 0.1)), (Egg(), ds.Ball([2, 0.1, 0, 0], 1, np.inf))]:
        with pytest.warns(ds.OverlapWarning):
            s = ds.minimum_distance(U, V, norm=norm)
        assert s.overlap and not s.coef.any()


@every_norm
def test_rounding_in_a_constant_column_parts_nothing(norm, primal, dual):
    U, V = (ds.Ball([x, 0, 0, 1e7 + 4e-9 * x], [1, 1, 1, 0]) for x in (0, 1))
    with pytest.warns(ds.OverlapWarning):
        assert not ds.minimum_distance(U, V, norm=norm).coef.any()


def test_the_l1_norm_removes_columns_exactly_and_takes_very_many():
    rows = np.random.default_rng(0).standard_normal((20, 2000))
    rows[:10, :3] += 4
    s = ds.minimum_distance(ds.ConvexHull(rows[:10]), ds.ConvexHull(rows[10:]), norm=1)
    assert np.count_nonzero(s.coef) < 20
    assert np.abs(s.coef[s.coef != 0]).min() > 1e-6


def test_a_support_point_that_is_not_one_is_refused():
    class Backwards(Egg):
        def support_point(self, direction):
            return -super().support_point(direction)

    with pytest.raises(ValueError, match="d·z is greatest"):
        ds.minimum_distance(Backwards(), ds.Ball([5, 0, 0, 0], 1))


@pytest.mark.parametrize(("kappas", "expected"), [((1, 1), 2.045004), ((0.5, 1.5), 1.517842)])
def test_reference_ellipsoids(kappas, expected):
    assert ds.minimum_distance(*ellipsoids(*kappas)).distance == pytest.approx(expected, abs=1e-6)


def test_two_hulls_are_the_hard_margin_svm():
    s, svm = ds.minimum_distance(kinds(1)[0], kinds(-1)[0]), SVC(kernel="linear", C=1e6, tol=1e-9).fit(X, y)
    assert_allclose(2 / s.distance * s.decision_function(X), svm.decision_function(X), atol=1e-4)


def test_a_margin_far_narrower_than_the_data():
    rows, labels = load_breast_cancer(return_X_y=True)
    s = ds.minimum_distance(ds.ConvexHull(rows[labels == 1]), ds.ConvexHull(rows[labels == 0]))
    assert s.distance < 1e-7 * rows.max()
    assert ((2 * labels - 1) * s.decision_function(rows)).min() == pytest.approx(s.distance / 2, rel=1e-6)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_a_solutions_sets_are_at_its_distance(loss):
    solution = ds.solve(ds.Problem(*cancer(), loss, radius=0.5), tol=1e-10)
    s = ds.minimum_distance(*solution.sets)
    assert s.distance == pytest.approx(solution.distance, rel=1e-8)
    assert_allclose(0.5 * s.coef, solution.coef, atol=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-40, 0), (1e40, 0), (1, 1e8)])
@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_scale_and_offset(scale, offset, norm):
    plain, rows = ds.minimum_distance(kinds(1)[1], kinds(-1)[2], norm=norm), scale * X + offset
    s = ds.minimum_distance(kinds(1, rows)[1], kinds(-1, rows)[2], norm=norm)
    assert_allclose(s.decision_function(rows) / scale, plain.decision_function(X), atol=1e-4)


def test_overlap_gives_no_normal():
    balls = [ds.Ellipsoid([x, x], np.eye(2), 2**0.5) for x in (1, -1)]
    for U, V in (ellipsoids(2, 2), balls, (kinds(1)[0], kinds(1)[3]), [ds.ConvexHull([[1, 2]])] * 2):
        with pytest.warns(ds.OverlapWarning):
            s = ds.minimum_distance(U, V)
        assert s.overlap and s.distance == 0 and not s.coef.any()
        assert U.contains(s.closest_points[0]) and V.contains(s.closest_points[1])


def test_too_few_steps_warn_and_still_bracket():
    with pytest.warns(ConvergenceWarning, match="only known"):
        s = ds.minimum_distance(*ellipsoids(1, 1), max_iter=3)
    assert s.lower_bound < 2.045004 < s.distance


def test_refusals():
    with pytest.raises(TypeError, match=r"family\[c\]"):
        ds.minimum_distance(*ds.Problem(X, y, ds.Exponential()).sets)
    with pytest.raises(ValueError, match="4 and 2 coordinates"):
        ds.minimum_distance(ds.ConvexHull(X), ds.ConvexHull(X[:, :2]))
