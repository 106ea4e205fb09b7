import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import dualsets as ds
from dualsets._norms import dual_of
from dualsets._sets.error_bars import ErrorBars
from dualsets._sets.perturbed import PerturbedFamily
from tests.cases import blobs

X, y = blobs(8, 3, shift=3)
RANDOM = np.random.default_rng(0)
WEIGHTS = np.arange(16) % 3
BY_ENTRY = RANDOM.random(X.shape) * (RANDOM.random(X.shape) < 0.6)
DIRECTION = np.array([0.7, -1.0, 0.2])
KINDS = {
    "diamonds by row": (RANDOM.random((16, 1)), 1),
    "balls by row": (RANDOM.random((16, 1)), 2),
    "one box": (np.array([[0.2, 0.0, 0.7]]), np.inf),
    "ellipsoids": (BY_ENTRY, 2),
    "sparse ellipsoids": (sparse.csr_array(BY_ENTRY), 2),
    "sparse boxes": (sparse.csr_array(BY_ENTRY), np.inf),
}
every_kind = pytest.mark.parametrize(("radii", "order"), KINDS.values(), ids=KINDS)


def family_of(radii, order, loss=None):
    loss = loss or ds.TruncatedQuadratic()
    return PerturbedFamily(loss, X, y, 1, WEIGHTS, ErrorBars.of(radii, dual_of(order, "norm")))


def by_hand(radii, order):
    """A point of the family, its cost under TruncatedQuadratic, and its constraints, from the definition."""
    own = (y == 1) & (WEIGHTS > 0)
    r = np.broadcast_to(radii.toarray() if sparse.issparse(radii) else radii, X.shape)[own]
    p = WEIGHTS[own] / WEIGHTS.sum()
    alpha, u = cp.Variable(len(p)), cp.Variable(r.shape)
    constraints = [cp.sum(alpha) == 1, cp.norm(u, order, axis=1) <= alpha]
    return alpha @ X[own] + cp.sum(cp.multiply(r, u), axis=0), cp.square(alpha) @ (0.25 / p) - 1, constraints


@every_kind
def test_every_view_of_a_set_agrees_with_its_definition(radii, order):
    U, (point, cost, constraints) = family_of(radii, order)[-0.3], by_hand(radii, order)
    expected = cp.Problem(cp.Maximize(DIRECTION @ point), [*constraints, cost <= -0.3]).solve("CLARABEL")
    z, w, t = cp.Variable(3), cp.Variable(3), cp.Variable()
    assert U.support(DIRECTION) == pytest.approx(expected, rel=1e-6)
    assert_allclose(U.support_point(DIRECTION), point.value, atol=1e-3)
    for problem in (
        cp.Problem(cp.Maximize(DIRECTION @ z), U.constraints(z)),
        cp.Problem(cp.Minimize(t), [U.support_expression(w) <= t, w == DIRECTION]),
    ):
        assert problem.solve("CLARABEL") == pytest.approx(expected, rel=1e-6)
    assert U.contains(U.support_point(DIRECTION))
    assert not U.contains(U.support_point(DIRECTION) + 1e-4 * DIRECTION)


@pytest.mark.parametrize("kind", ["diamonds by row", "sparse ellipsoids"])
def test_the_level_of_a_point(kind):
    radii, order = KINDS[kind]
    family, (point, cost, constraints) = family_of(radii, order), by_hand(radii, order)
    z = 0.8 * family[0].support_point(DIRECTION) + 0.2 * family[0].support_point([1, 0, 0])
    expected = cp.Problem(cp.Minimize(cost), [*constraints, point == z]).solve("CLARABEL")
    assert family.level(z) == pytest.approx(expected, abs=1e-6)
    assert family.level(family[family.min_level].support_point(DIRECTION)) == family.min_level
    assert family.level(z + 100) == np.inf


def test_a_shared_perturbation_is_a_minkowski_sum():
    U = family_of(np.full((16, 1), 0.3), np.inf, ds.NuHinge(0.5))
    plain = ds.UncertaintySet(ds.NuHinge(0.5), X, y, label=1, sample_weight=WEIGHTS)[0]
    corner = (plain + ds.Ball(np.zeros(3), 0.3, np.inf)).support_point(DIRECTION)
    assert_allclose(U[0].support_point(DIRECTION), corner)
    assert (U.level(corner), U.level(corner + 1e-3 * DIRECTION)) == (0, np.inf)
