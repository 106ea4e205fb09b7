"""Problems: their arguments, their objective, and when they have no solution."""

import pickle

import numpy as np
import pytest

import dualsets as ds
from tests.cases import blobs


class Softplus(ds.Loss):
    def value(self, z):
        return 2 * np.logaddexp(0, z)

    def derivative(self, z):
        return 1 + np.tanh(z / 2)


class Huber(ds.Loss):
    def value(self, z):
        return np.clip(z, 0, 1) ** 2 + 2 * np.maximum(z - 1, 0)

    def derivative(self, z):
        return 2 * np.clip(z, 0, 1)


def test_the_objective_is_the_formula():
    X, y = blobs(10)
    weights, w = np.arange(20.0), np.array([0.6, -0.3])
    expected = -2 * 0.2 + weights @ np.exp(0.2 - y * (X @ w + 0.1)) / weights.sum()
    problem = ds.Problem(X, y, ds.Exponential(), sample_weight=weights)
    assert problem.objective(w, 0.1, 0.2) == pytest.approx(expected)
    assert problem.replace(penalty=3).objective(w, 0.1, 0.2) == pytest.approx(expected + 1.5 * w @ w)
    assert problem.replace(radius=0.5).objective(w, 0.1, 0.2) == np.inf
    assert problem.replace(fit_margin=False).objective(w, 0.1, 0.2) == np.inf
    expansion = np.linalg.lstsq(X.T, w)[0]
    assert problem.replace(kernel=lambda A, B: A @ B.T).objective(expansion, 0.1, 0.2) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("loss", "negatives", "message"),
    [
        (ds.Hinge(), 10, r"unbounded.*reach 1/min\(P₊, P₋\) = 2.*3 \* Hinge\(\)"),
        (2 * ds.Logistic(), 10, "no minimizer"),
        (Softplus(), 10, "no minimizer"),
        (4 * ds.Logistic(), 30, "no minimizer"),
        (ds.NuHinge(0.5), 90, "nu_max = 0.2,"),
    ],
)
def test_unbounded_problems_give_the_limit(loss, negatives, message):
    with pytest.raises(ds.UnboundedProblemError, match=message):
        ds.Problem(*blobs(10, negatives=negatives), loss)


@pytest.mark.parametrize("loss", [2 * ds.Hinge(), ds.NuHinge(1), Huber()], ids=repr)
def test_a_slope_that_just_reaches_the_limit_joins_the_means(loss):
    X, y = blobs(15)
    solution = ds.solve(ds.Problem(X, y, loss))
    np.testing.assert_allclose(solution.closest_points, [X[y > 0].mean(axis=0), X[y < 0].mean(axis=0)])
    assert np.mean(np.sign(solution.decision_function(X)) == y) > 0.7


def test_a_problem_is_immutable_and_keeps_its_own_rows():
    X, y = blobs()
    problem = ds.Problem(X, y, ds.TruncatedQuadratic())
    before = ds.solve(problem).primal_value
    X[:], y[:] = 0, 1
    with pytest.raises(AttributeError, match="replace"):
        problem.radius = 2
    assert ds.solve(pickle.loads(pickle.dumps(problem))).primal_value == before


def test_replace():
    X, y = blobs()
    problem = ds.Problem(X, y, ds.Exponential(), penalty=2)
    assert (problem.replace(radius=3).radius, problem.replace(radius=3).penalty) == (3, None)
    flipped = problem.replace(y=-y)
    assert flipped.penalty == 2
    np.testing.assert_allclose(ds.solve(flipped).coef, -ds.solve(problem).coef, atol=1e-9)
    with pytest.raises(TypeError, match="lambda_"):
        problem.replace(lambda_=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"radius": 1, "penalty": 1}, "not both"),
        ({"radius": 0}, "radius must be"),
        ({"radius": 1e200}, "float64"),
        ({"penalty": np.nan}, "penalty must be"),
        ({"fit_margin": "no"}, "True or False"),
        ({"loss": ds.Hinge}, "instance"),
        ({"y": np.arange(20) % 3}, "two classes"),
        ({"y": np.ones(19)}, "one label for each"),
        ({"y": [None, "a"] * 10}, "missing"),
        ({"sample_weight": -np.ones(20)}, "not negative"),
        ({"sample_weight": np.arange(20) < 10}, "class -1 has zero weight"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    X, y = blobs(10)
    with pytest.raises(ValueError, match=message):
        ds.Problem(**({"X": X, "y": y, "loss": ds.Exponential()} | arguments))
