"""Changed programs against the same programs written by hand, on rows of no special origin or scale."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from tests.cases import blobs

X, Y = blobs(20, d=3, negatives=25)
X = X * [7, 30, 2] + [40, -90, 15] + np.outer(Y, [0, 12, 1])
P = 1 + np.arange(45) % 3.0
P /= P.sum()
RBF = ds.RBF(1e-3)
each_setting = pytest.mark.parametrize(
    ("loss", "strength"),
    [(ds.NuHinge(0.7), {"radius": 0.05}), (ds.TruncatedQuadratic(), {"penalty": 200.0})],
    ids=str,
)


def features(kernel):
    if kernel is None:
        return X
    values, vectors = np.linalg.eigh(kernel(X))
    return vectors * np.sqrt(values.clip(0))


def minimum(objective, constraints):
    return cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")


def dual_by_hand(F, loss, strength, change):
    """The minimum, and f on the rows from the multipliers of v = Σ αᵢyᵢxᵢ and Σ αᵢyᵢ = 0."""
    alpha, v, high = cp.Variable(45), cp.Variable(F.shape[1]), loss.conjugate_domain[1]
    tie, balance = F.T @ cp.multiply(Y, alpha) - v == 0, Y @ alpha == 0
    own = [tie, balance, cp.sum(alpha) == 2, alpha >= 0, alpha <= min(high, 1e4) * P]
    price = (
        strength["radius"] * cp.norm(v)
        if "radius" in strength
        else cp.sum_squares(v) / 2 / strength["penalty"]
    )
    constraints, extra = change(alpha, v)
    value = minimum(P @ loss.conjugate_expression(alpha / P) + price + extra, own + constraints)
    return value, F @ tie.dual_value + balance.dual_value


DUAL_CHANGES = {
    "bound": lambda alpha, v: ([v[1] <= 0.5], 0),
    "price": lambda alpha, v: ([], 0.1 * cp.abs(v[0]) + 1e-3 * cp.square(v[1] - 1)),
    "caps": lambda alpha, v: ([alpha <= 0.075], 0),
    "spread": lambda alpha, v: ([], 3 * cp.sum_squares(alpha)),
}


@each_setting
@pytest.mark.parametrize(
    ("kernel", "name"), [*((None, name) for name in DUAL_CHANGES), (RBF, "caps"), (RBF, "spread")], ids=str
)
def test_a_changed_dual_gives_its_own_value_and_multipliers(kernel, name, loss, strength):
    strength = strength if kernel is None else dict.fromkeys(strength, 0.5)
    program = ds.dual_program(ds.Problem(X, Y, loss, kernel=kernel, sample_weight=P, **strength))
    difference = None if kernel else program.points[0] - program.points[1]
    solution = program.solve(*DUAL_CHANGES[name](program.alpha, difference))
    value, scores = dual_by_hand(features(kernel), loss, strength, DUAL_CHANGES[name])
    assert solution.status == "uncertified"
    assert solution.dual_value == solution.primal_value == pytest.approx(-value, rel=1e-6)
    assert_allclose(solution.decision_function(X), scores, atol=2e-3 * np.abs(scores).max())


def test_a_bound_on_one_point_gives_the_classifier_of_the_set_that_it_cuts():
    """Its boundary is normal to z₊ − z₋, and for a ν-SVM f is ±ρ on the cut sets' closest points."""
    problem = ds.Problem(X, Y, ds.NuHinge(0.04), radius=0.05)
    problem = problem.replace(X=X + np.outer(Y, [30, 0, 0]))
    program, free = ds.dual_program(problem), ds.solve(problem).closest_points[0]
    solution = program.solve([program.points[0][2] >= free[2] + 2])
    positive, negative = solution.closest_points
    assert positive[2] == pytest.approx(free[2] + 2)
    assert_allclose(solution.coef, 0.05 * (positive - negative) / solution.distance, atol=1e-6)
    assert_allclose(solution.decision_function([positive, negative]) / solution.margin, [1, -1], atol=1e-4)


@each_setting
@pytest.mark.parametrize("kernel", [None, RBF], ids=str)
def test_a_changed_primal_gives_its_own_value(kernel, loss, strength):
    def change(scores, rho):
        return [scores[0] <= -0.1, rho <= 0.2], 0.3 * cp.square(cp.sum(scores) / 45 - 0.1) + 2

    strength = strength if kernel is None else dict.fromkeys(strength, 0.5)
    program = ds.primal_program(ds.Problem(X, Y, loss, kernel=kernel, sample_weight=P, **strength))
    solution = program.solve(*change(program.scores, program.margin))
    F = features(kernel)
    w, b, rho = cp.Variable(F.shape[1]), cp.Variable(), cp.Variable()
    constraints, extra = change(scores := F @ w + b, rho)
    risk = P @ loss.expression(rho - cp.multiply(Y, scores)) - 2 * rho + extra
    ball = [cp.norm(w) <= strength["radius"]] if "radius" in strength else []
    value = minimum(risk + strength.get("penalty", 0) / 2 * cp.sum_squares(w), constraints + ball)
    assert solution.primal_value == solution.dual_value == pytest.approx(value, rel=1e-6)
    assert_allclose(solution.decision_function(X), scores.value, atol=2e-3 * np.abs(scores.value).max())


def test_scores_cover_rows_without_weight_where_the_kernels_origin_is_moved():
    rows = np.abs(X[:, None] - X).sum(axis=2) / -100
    problem = ds.Problem(rows, Y, ds.TruncatedQuadratic(), kernel="precomputed", sample_weight=np.arange(45))
    program = ds.primal_program(problem)
    assert program.solve([program.scores[0] == -2]).decision_function(rows)[0] == pytest.approx(-2, abs=1e-5)


@pytest.mark.parametrize("make", [ds.primal_program, ds.dual_program])
@pytest.mark.parametrize("max_iter", [1, 2, 5])
def test_scs_that_is_stopped_early_is_not_believed(make, max_iter):
    program = make(ds.Problem(X, Y, ds.Exponential()))
    bound = program.margin <= 5 if make is ds.primal_program else program.alpha <= 0.5
    try:
        with pytest.warns(ConvergenceWarning, match="stopped short"):
            program.solve([bound], conic_solver="SCS", max_iter=max_iter)
    except ArithmeticError as error:
        assert "stopped early" in str(error)
