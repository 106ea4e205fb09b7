"""A user's set that writes `support_point` and states no dimension."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import dualsets as ds


@dataclass(frozen=True)
class Sphere(ds.ConvexSet):
    center: object = 0.0

    def support_point(self, direction):
        return self.center + direction / np.linalg.norm(direction)

    def constraints(self, z):
        return [cp.norm(z - self.center) <= 1]


class Corners(ds.ConvexSet):
    def __init__(self, rows):
        self.rows = rows

    def support_point(self, direction):
        return self.rows[np.argmax(self.rows @ direction)]


def test_it_has_a_support_function_and_members():
    U = Sphere(np.array([3.0, 4.0]))
    assert U.support([3, 4]) == pytest.approx(30)
    assert U.contains([3.5, 4.5]) and not U.contains([4, 5])
    w = cp.Variable(2)
    assert cp.Problem(cp.Minimize(U.support_expression(w)), [w == [3, 4]]).solve() == pytest.approx(30)


@pytest.mark.parametrize("width", [2, 7])
def test_two_of_them_have_a_sum_and_a_distance(width):
    U, V = Sphere(np.full(width, 4.0)), Corners(np.zeros((1, width)))
    found = ds.minimum_distance(U, V)
    assert found.distance == pytest.approx(4 * width**0.5 - 1)
    assert found.sets[0] is U and not hasattr(U, "dimension")
    assert ds.minimum_distance(U + Sphere(), V).distance == pytest.approx(4 * width**0.5 - 2)


def test_a_formula_for_any_length_takes_that_of_what_it_meets():
    U = Sphere()
    for width in (1, 5):
        assert ds.minimum_distance(ds.Ball(np.full(width, 3), 0), U).distance == pytest.approx(
            3 * width**0.5 - 1
        )
    with pytest.raises(TypeError, match="Set its `dimension`"):
        U + U


def test_it_makes_a_classifier_and_a_picture():
    y = np.arange(40) % 2
    X = np.random.default_rng(0).standard_normal((40, 3)) + 5 * y[:, None]
    ours, hulls = (ds.MinimumDistanceClassifier(make).fit(X, y) for make in (Corners, ds.ConvexHull))
    assert_allclose(ours.coef_, hulls.coef_, atol=1e-6)
    (shadow,) = ds.plot.sets(Sphere(np.array([3.0, 4.0])), ax=Figure().subplots()).patches
    assert_allclose(np.linalg.norm(shadow.get_xy() - [3, 4], axis=1), 1)
