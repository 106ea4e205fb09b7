"""Wasserstein balls, against optima from outside this library and against the primal written out."""

import pickle
import re

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import dualsets as ds
from tests.cases import TwoKinks, blobs, cancer
from tests.robust_cases import DUAL

# (epsilon, label_cost, transport_norm), and the optima of Hinge and Logistic on `cancer()`, to 4e-7.
REFERENCES = [
    ((0.05, 1, 2), (0.32181822, 0.38839875)),
    ((0.01, 0.1, 2), (0.47912467, 0.51665896)),
    ((0.05, np.inf, 2), (0.12740553, 0.17783334)),
    ((0.02, 0.5, np.inf), (0.28624183, 0.36063942)),
    ((0.1, 2, 1), (0.32248683, 0.38848241)),
    ((0.3, 0.5, 2), (1.0, 0.69314718)),
]


class Huber(ds.Loss):
    """A user's smooth loss with the largest slope 2."""

    def value(self, z):
        return np.where(z > 0, 1 + 2 * z, np.maximum(1 + z, 0) ** 2)

    def derivative(self, z):
        return 2 * np.clip(1 + z, 0, 1)

    def expression(self, z):
        return cp.huber(cp.pos(1 + z), 1)

    def conjugate_expression(self, a):
        return cp.square(a) / 4 - a


def worst_case_risk(problem, solution):
    """The primal's least value over λ, which is at its limit or at a kink."""
    y = np.where(problem.y == problem.classes[1], 1.0, -1.0)
    z, loss = -y * solution.decision_function(problem.X), problem.loss
    least = loss.conjugate_domain[1] * np.linalg.norm(solution.coef, DUAL[problem.transport_norm])
    prices = np.maximum(np.append((loss(-z) - loss(z)) / problem.label_cost, 0), least)[:, None]
    flipped = loss(-z) - problem.label_cost * prices if problem.label_cost < np.inf else 0 * prices
    risks = np.average(np.maximum(loss(z), flipped), axis=1, weights=problem.sample_weight)
    return (problem.epsilon * prices[:, 0] + risks).min()


@pytest.mark.parametrize(("ball", "optima"), REFERENCES)
def test_reference_optima(ball, optima):
    settings = dict(zip(("epsilon", "label_cost", "transport_norm"), ball, strict=True))
    for loss, optimum in zip((ds.Hinge(), ds.Logistic()), optima, strict=True):
        problem = ds.WassersteinProblem(*cancer(), loss, **settings)
        report = ds.verify_duality(
            problem, solvers=("auto", "primal", "dual")[: 3 if loss == ds.Hinge() else 2]
        )
        assert report.ok
        for solution in report.solutions.values():
            assert solution.primal_value == pytest.approx(optimum, rel=1e-6)
            assert solution.dual_value == pytest.approx(optimum, rel=1e-6)


def random_ball(seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(25, int(rng.integers(1, 6)), rng.choice([1.0, 2.0]), seed, negatives=rng.choice([12, 25]))
    unit = rng.choice([1e-3, 1.0, 1e3])
    X = unit * (X + rng.choice([0, 2])) * (rng.random(X.shape) < 0.9)
    return ds.WassersteinProblem(
        sparse.csr_array(X) if rng.random() < 0.5 else X,
        y,
        (ds.Hinge(), 3 * ds.Logistic(), Huber(), TwoKinks())[seed % 4],
        epsilon=unit * rng.choice([0.003, 0.03, 0.1]),
        label_cost=unit * rng.choice([0.3, 1.0, 10.0, np.inf]),
        transport_norm=rng.choice([1, 2, np.inf]),
        fit_intercept=bool(rng.random() < 0.7),
        sample_weight=rng.choice([0, 1, 1, 2], len(y)) if rng.random() < 0.5 else None,
    )


@pytest.mark.parametrize("seed", range(16))
def test_random_balls_agree_on_every_route_that_the_loss_has(seed):
    problem = random_ball(seed)
    solutions = ds.verify_duality(problem).solutions
    assert len(solutions) == (1 if isinstance(problem.loss, TwoKinks) else 3)
    for solution in solutions.values():
        assert solution.status == "optimal"
        assert solution.primal_value == pytest.approx(worst_case_risk(problem, solution), rel=1e-9)
        assert solution.dual_value <= min(each.primal_value for each in solutions.values()) * (1 + 1e-12)


@pytest.mark.parametrize("label_cost", [0.5, np.inf])
def test_a_kernel_is_its_features(label_cost):
    X, y = blobs(25)
    kernel = ds.RBF(0.5)
    values, vectors = np.linalg.eigh(kernel(X, X))
    problem = ds.WassersteinProblem(X, y, ds.Hinge(), epsilon=0.02, label_cost=label_cost, kernel=kernel)
    explicit = ds.solve(problem.replace(X=vectors * np.sqrt(values.clip(0)), kernel=None))
    report = ds.verify_duality(problem)
    assert report.ok
    assert report.solutions["auto"].primal_value == pytest.approx(explicit.primal_value, rel=2e-6)


def test_a_path_and_a_pickle_give_what_single_fits_give():
    base = ds.WassersteinProblem(*blobs(40), ds.Logistic(), label_cost=1.0)
    problems = [pickle.loads(pickle.dumps(base.replace(epsilon=epsilon))) for epsilon in (0.1, 0.05, 0.02)]
    for problem, solution in zip(problems, ds.solve_path(problems), strict=True):
        assert solution.primal_value == pytest.approx(ds.solve(problem).primal_value, rel=2e-6)


@pytest.mark.parametrize(("loss", "label_cost"), [(ds.Logistic(), np.inf), (ds.Hinge(), 0.5)])
def test_an_epsilon_that_leaves_no_classifier_gets_its_limit(loss, label_cost):
    X, y = blobs(30)
    problem = ds.WassersteinProblem(X, y, loss, epsilon=5.0, label_cost=label_cost)
    with pytest.warns(ds.OverlapWarning, match="w = 0") as caught:
        assert not ds.solve(problem).coef.any()
    limit = float(re.search(r"below about ([\d.]*\d)", str(caught[0].message))[1])
    assert ds.solve(problem.replace(epsilon=0.99 * limit)).coef.any()
    with pytest.warns(ds.OverlapWarning):
        ds.solve(problem.replace(epsilon=1.02 * limit))
    if label_cost == np.inf:
        assert limit == pytest.approx(np.linalg.norm(y @ X) / len(y) / 2, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": ds.Exponential()}, "finite largest slope"),
        ({"kernel": ds.RBF(1.0), "transport_norm": 1}, "only with the Euclidean norm"),
        ({"epsilon": -1}, "epsilon must be"),
        ({"epsilon": 1e-200}, "0 or at least 1e-100"),
        ({"label_cost": 0}, "label_cost"),
        ({"transport_norm": 3}, "transport_norm must be"),
    ],
)
def test_refusals_say_why(options, message):
    with pytest.raises(ValueError, match=message):
        ds.WassersteinProblem(*blobs(10), **({"loss": ds.Hinge()} | options))


@pytest.mark.parametrize(
    ("scales", "kernel"), [([1, 1], ds.RBF(0.5)), ([1, 1], ds.RBF(0.02)), ([1, 1e-8], None)]
)
def test_faint_columns_do_not_stall_label_flips(scales, kernel):
    """A smooth kernel's factor has them, in few dimensions."""
    X, y = blobs(50)
    problem = ds.WassersteinProblem(X * scales, y, ds.Hinge(), label_cost=1.0, kernel=kernel)
    solution = ds.solve(problem, max_iter=60)
    assert solution.status == "optimal"
    assert solution.primal_value == pytest.approx(ds.solve(problem, solver="primal").primal_value, rel=2e-6)


def test_the_ball_of_radius_0_is_the_sample():
    X, y = blobs(30, shift=0.7)
    problem = ds.WassersteinProblem(X, y, ds.Hinge(), epsilon=0, label_cost=1)
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    least = cp.Problem(cp.Minimize(cp.mean(cp.pos(1 - cp.multiply(y, X @ w + b))))).solve("CLARABEL")
    solution = ds.solve_path([problem.replace(epsilon=0.01), problem])[1]
    assert solution.primal_value == pytest.approx(least, rel=2e-6)
    rows, labels, _ = problem.worst_case(solution)
    assert np.array_equal(rows, X) and np.array_equal(labels, y)
