"""Norm penalties and Wasserstein balls with a kernel, against Newton's method on explicit features."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dualsets as ds
from dualsets._api.solve import solve_quietly
from dualsets._kernels.gram import Gram
from dualsets._losses.flipped import Flipped, critical_charges
from dualsets._solvers.penalty_search.secant import Secant
from tests.cases import TwoKinks, blobs

X, Y = blobs(30, d=4, shift=1.0, negatives=45)
KERNEL = ds.RBF(0.3)
_values, _vectors = np.linalg.eigh(KERNEL(X, X))
FEATURES = _vectors * np.sqrt(_values.clip(0))
LOSSES = ds.Hinge(), ds.Logistic(), TwoKinks()


@pytest.fixture(autouse=True)
def _products_alone(monkeypatch):
    monkeypatch.setattr(Gram, "factor", lambda *_: pytest.fail("The matrix was factored."))


def assert_optimum(problem, solution):
    explicit = ds.solve(problem.replace(X=FEATURES, kernel=None))
    assert solution.status == "optimal"
    assert solution.primal_value == pytest.approx(explicit.primal_value, rel=2e-6)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize(
    ("epsilon", "label_cost"),
    # No flips; none that pay; some; and so cheap that the hinge stops at its critical charge.
    [(0.01, np.inf), (0.01, 5), (0.01, 0.2), (0.002, 0.02)],
)
def test_a_ball_has_the_optimum_of_the_kernels_features(loss, epsilon, label_cost):
    problem = ds.WassersteinProblem(X, Y, loss, epsilon=epsilon, label_cost=label_cost, kernel=KERNEL)
    assert_optimum(problem, ds.solve(problem))


@pytest.mark.parametrize("seed", range(6))
def test_random_balls_with_weights_and_no_intercept(seed):
    rng = np.random.default_rng(seed)
    ball = {"epsilon": 10 ** rng.uniform(-3, -2), "label_cost": 10 ** rng.uniform(-1, 0)}
    options = {"fit_intercept": seed < 3, "sample_weight": rng.choice([0, 1, 1, 3], len(Y))}
    problem = ds.WassersteinProblem(X, Y, 2 * LOSSES[seed % 2], kernel=KERNEL, **ball, **options)
    assert_optimum(problem, ds.solve(problem))


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        (ds.Exponential(), {"fit_margin": False}),
        (ds.Quadratic(), {"fit_margin": False}),
        (ds.TruncatedQuadratic(), {"penalty": 0.1}),
        (ds.NuHinge(0.5), {"penalty": 0.1}),
    ],
    ids=repr,
)
def test_a_norm_penalty_has_the_optimum_of_the_kernels_features(loss, options):
    problem = ds.Problem(X, Y, loss, norm_penalty=0.03, kernel=KERNEL, **options)
    assert_optimum(problem, ds.solve(problem))


@pytest.mark.parametrize("loss", LOSSES[:2], ids=repr)
@pytest.mark.parametrize("label_cost", [np.inf, 1])
def test_w_0_is_proved(loss, label_cost):
    problem = ds.WassersteinProblem(X, Y, loss, epsilon=0.3, label_cost=label_cost, kernel=KERNEL)
    solution = solve_quietly(problem._spec)
    assert (solution.status, solution.overlap) == ("optimal", True)


def test_a_path_and_a_start_reach_the_same_optima():
    base = ds.WassersteinProblem(X, Y, ds.Hinge(), label_cost=0.3, kernel=KERNEL)
    problems = [base.replace(epsilon=epsilon) for epsilon in (0.02, 0.015, 0.01)]
    path = ds.solve_path(problems)
    for problem, solution in zip(problems, path, strict=True):
        assert_optimum(problem, solution)
    assert_optimum(problems[0], ds.solve(problems[0], start=path[-1]))


def test_a_limit_on_the_steps_still_gives_true_bounds():
    problem = ds.WassersteinProblem(X, Y, ds.Logistic(), epsilon=0.01, label_cost=0.2, kernel=KERNEL)
    with pytest.warns(UserWarning, match="gap"):
        cut = ds.solve(problem, max_iter=2)
    assert cut.n_iter <= 2
    assert cut.dual_value < ds.solve(problem).primal_value < cut.primal_value


@pytest.mark.parametrize("base", LOSSES, ids=repr)
@pytest.mark.parametrize("charge", [0.5, 2.0, 3.7])
def test_the_flipped_loss_agrees_with_brute_force(base, charge):
    loss = Flipped(base, charge)
    z = np.sort(np.r_[np.linspace(-30, 30, 6001), loss.kink, base._graph.z[abs(base._graph.z) < 30]])
    z = np.r_[z, -z]
    a = np.linspace(-0.99, 0.99, 23) * base.conjugate_domain[1]
    assert_allclose(loss.conjugate(a), (np.outer(a, z) - loss(z)).max(axis=1), atol=1e-4)
    smooth = np.linspace(-6.013, 6.017, 50)
    assert_allclose(np.interp(smooth, loss._graph.z, loss._graph.a), loss.derivative(smooth), atol=1e-4)


def test_the_hinge_has_one_critical_charge_and_a_smooth_loss_none():
    assert critical_charges(3 * ds.Hinge()).tolist() == [6]
    assert not critical_charges(ds.Logistic()).size


@pytest.mark.parametrize("function", [np.cbrt, np.arctan, np.sign, lambda x: np.clip(x, -1e-3, 5)])
def test_secant_steps_find_the_root_of_flat_steep_and_broken_functions(function):
    secant, x = Secant(1.0), -20.0
    for _ in range(70):
        x = secant.next(x, float(function(x - 3)))
    assert x == pytest.approx(3, abs=1e-8)
