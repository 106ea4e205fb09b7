"""Data, losses and reference values that several test modules share."""

import tracemalloc
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular
from sklearn.datasets import load_breast_cancer

import dualsets as ds

EPS = np.finfo(float).eps


class Cubic(ds.Loss):
    """A user's smooth loss."""

    def value(self, z):
        return np.maximum(1 + z, 0) ** 3

    def derivative(self, z):
        return 3 * np.maximum(1 + z, 0) ** 2


class TwoKinks(ds.Loss):
    """A user's loss with kinks and a bounded slope."""

    def value(self, z):
        return np.maximum(z + 1.3, 0) + 11 * np.maximum(z - 0.2, 0)

    def derivative(self, z):
        return 1.0 * (z > -1.3) + 11.0 * (z > 0.2)


BUILT_IN = [
    ds.NuHinge(0.3),
    4 * ds.Hinge(),
    ds.TruncatedQuadratic(),
    ds.Quadratic(),
    ds.Exponential(),
    4 * ds.Logistic(),
    ds.EstimationError(1.0),
]
LOSSES = [*BUILT_IN, Cubic(), TwoKinks()]


@cache
def cancer():
    """scikit-learn's breast-cancer data, standardized and read-only."""
    X, y = load_breast_cancer(return_X_y=True)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    X.flags.writeable = y.flags.writeable = False
    return X, y


def blobs(n=100, d=2, shift=1.0, seed=0, negatives=None):
    """Two unit Gaussians at ±shift along the first axis, with labels ±1."""
    y = np.repeat([1, -1], [n, n if negatives is None else negatives])
    X = np.random.default_rng(seed).standard_normal((len(y), d))
    X[:, 0] += shift * y
    return X, y


class Reference(NamedTuple):
    """An optimum on `cancer()`, from separate primal and dual solves outside this library, to 1e-8."""

    loss: ds.Loss
    radius: float | None
    penalty: float | None
    fit_margin: bool
    fit_intercept: bool
    gamma: float | None
    optimum: float

    def problem(self):
        return ds.Problem(
            *cancer(),
            self.loss,
            radius=self.radius,
            penalty=self.penalty,
            fit_margin=self.fit_margin,
            fit_intercept=self.fit_intercept,
            kernel=self.gamma and ds.RBF(self.gamma),
        )

    def assert_met(self, solution, tol=1e-6):
        size = max(1, abs(self.optimum))
        assert abs(solution.primal_value - self.optimum) <= tol * size
        assert abs(solution.dual_value - self.optimum) <= tol * size
        assert solution.dual_value - 1e-8 * size <= self.optimum <= solution.primal_value + 1e-8 * size

    def __str__(self):
        return "-".join(map(str, self[:6])).replace(" ", "")


REFERENCES = [
    Reference(ds.NuHinge(0.3), 0.5, None, True, True, None, -0.98105167),
    Reference(ds.NuHinge(0.3), 2.0, None, True, True, None, -3.92420668),
    Reference(ds.NuHinge(0.3), None, 0.1, True, True, None, -19.24924759),
    Reference(ds.NuHinge(0.3), 3.0, None, True, True, 0.03, -0.77832114),
    Reference(4 * ds.Hinge(), 0.5, None, True, True, None, 0.37203151),
    Reference(4 * ds.Hinge(), 2.0, None, True, True, None, -4.51187395),
    Reference(4 * ds.Hinge(), None, 0.1, True, True, None, -51.00562790),
    Reference(4 * ds.Hinge(), None, 0.01, False, True, None, 0.19857920),
    Reference(4 * ds.Hinge(), None, 0.01, False, False, None, 0.19916229),
    Reference(4 * ds.Hinge(), 3.0, None, True, True, 0.03, 0.82151808),
    Reference(ds.TruncatedQuadratic(), 0.5, None, True, True, None, -1.24333879),
    Reference(ds.TruncatedQuadratic(), 2.0, None, True, True, None, -4.44802203),
    Reference(ds.TruncatedQuadratic(), None, 0.1, True, True, None, -6.90594375),
    Reference(ds.TruncatedQuadratic(), None, 0.01, False, True, None, 0.06999178),
    Reference(ds.TruncatedQuadratic(), None, 0.01, False, False, None, 0.06999624),
    Reference(ds.TruncatedQuadratic(), 3.0, None, True, True, 0.03, -0.70791072),
    Reference(ds.Quadratic(), 0.5, None, True, True, None, -1.13214431),
    Reference(ds.Quadratic(), 2.0, None, True, True, None, -2.34146601),
    Reference(ds.Quadratic(), None, 0.1, True, True, None, -2.14928325),
    Reference(ds.Quadratic(), None, 0.01, False, True, None, 0.21930875),
    Reference(ds.Quadratic(), None, 0.01, False, False, None, 0.28424862),
    Reference(ds.Quadratic(), 3.0, None, True, True, 0.03, -0.70791072),
    Reference(ds.Exponential(), 0.5, None, True, True, None, -1.55327348),
    Reference(ds.Exponential(), 2.0, None, True, True, None, -3.54643155),
    Reference(ds.Exponential(), None, 0.1, True, True, None, -3.53506040),
    Reference(ds.Exponential(), None, 0.01, False, True, None, 0.14144065),
    Reference(ds.Exponential(), None, 0.01, False, False, None, 0.14144183),
    Reference(ds.Exponential(), 3.0, None, True, True, 0.03, -1.04561770),
    Reference(4 * ds.Logistic(), 0.5, None, True, True, None, 0.03744379),
    Reference(4 * ds.Logistic(), 2.0, None, True, True, None, -5.76448985),
    Reference(4 * ds.Logistic(), None, 0.1, True, True, None, -52.93070434),
    Reference(4 * ds.Logistic(), None, 0.01, False, True, None, 0.28514623),
    Reference(4 * ds.Logistic(), None, 0.01, False, False, None, 0.28704849),
    Reference(4 * ds.Logistic(), 3.0, None, True, True, 0.03, 0.85149240),
    Reference(ds.EstimationError(1.0), 0.5, None, True, True, None, -3.03694317),
    Reference(ds.EstimationError(1.0), 2.0, None, True, True, None, -9.40838354),
    Reference(ds.EstimationError(1.0), None, 0.1, True, True, None, -22.49021758),
    Reference(ds.EstimationError(1.0), None, 0.01, False, True, None, 0.28927468),
    Reference(ds.EstimationError(1.0), None, 0.01, False, False, None, 0.29538135),
    Reference(ds.EstimationError(1.0), 3.0, None, True, True, 0.03, -2.11145291),
]
LINEAR_REFERENCES = [row for row in REFERENCES if row.gamma is None]
KERNEL_REFERENCES = [row for row in REFERENCES if row.gamma is not None]


class Measured(NamedTuple):
    dual: float
    primal: float
    # Σ pᵢ ℓ*(αᵢ/pᵢ), which is c₊ + c₋.
    level: float
    # What a gap is relative to.
    size: float
    # ‖v‖, and the rows' RMS norm in w's space.
    distance: float
    spread: float
    # What float64 leaves unknown of ‖v‖, and so of the dual.
    rounding: float
    dual_rounding: float


def least_norm(K, values, error):
    """‖w‖ for the shortest w in a kernel's space that has these values on the rows, each known to `error`."""
    roots = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), 1))
    factor, order, rank, _ = lapack.dpstrf(K / roots / roots[:, None], tol=1e-13, lower=True)
    errors = error * np.random.default_rng(0).standard_normal(len(K))
    factor, targets = np.tril(factor)[:, :rank], (np.c_[values, errors] / roots[:, None])[order - 1]
    w = solve_triangular(factor[:rank], targets[:rank], lower=True)
    (norm, doubt), (miss, allowed) = (np.linalg.norm(part, axis=0) for part in (w, factor @ w - targets))
    assert miss <= 1e-6 * norm + 10 * allowed, "No function in the kernel's space has these values."
    return max(norm - 10 * doubt, 0)


def price(problem, distance):
    """What the dual pays for ‖v‖."""
    return problem.radius * distance if problem.penalty is None else distance**2 / (2 * problem.penalty)


def measure(problem, solution):
    """A certificate as an outsider recomputes it: from public attributes, which must be feasible."""
    X = problem.X.toarray() if hasattr(problem.X, "toarray") else np.asarray(problem.X)
    y = np.where(problem.y == problem.classes[1], 1.0, -1.0)
    p = np.ones(len(y)) if problem.sample_weight is None else problem.sample_weight
    p, alpha, used = p / p.sum(), np.asarray(solution.alpha), p > 0
    assert not alpha[~used].any()
    assert abs(alpha.sum() - 2) < 1e-10 if problem.fit_margin else solution.margin == 0
    assert (
        abs(alpha @ y) < 1e-10 * max(1, abs(alpha).sum())
        if problem.fit_intercept
        else solution.intercept == 0
    )
    scores, y, p, alpha = (each[used] for each in (solution.decision_function(X), y, p, alpha))
    if problem.kernel is None:
        sizes = np.abs(X[used]) @ np.abs(solution.coef) + abs(solution.intercept)
        assert np.all(np.abs(X[used] @ solution.coef + solution.intercept - scores) <= 1e-12 * sizes)
        rounding = 4 * EPS * np.linalg.norm(np.abs(alpha) @ np.abs(X[used]))
        X = X[used] - problem.fit_intercept * (p @ X[used])
        norm, distance = np.linalg.norm(solution.coef), np.linalg.norm((alpha * y) @ X)
        spread = np.sqrt(p @ np.square(X).sum(axis=1))
    else:
        K = (X if isinstance(problem.kernel, str) else problem.kernel(X, X))[np.ix_(used, used)]
        norm = least_norm(K, scores - solution.intercept, EPS * abs(solution.intercept))
        distance = np.sqrt(abs((alpha * y) @ K @ (alpha * y)))
        rounding = np.sqrt(16 * EPS * np.abs(alpha) @ np.abs(K) @ np.abs(alpha))
        spread = np.sqrt(abs(p @ K.diagonal() - problem.fit_intercept * (p @ K @ p)))
    mean_loss = p @ problem.loss(solution.margin - y * scores)
    primal, level = mean_loss - 2 * solution.margin, p @ problem.loss.conjugate(alpha / p)
    if problem.penalty is None:
        assert norm <= problem.radius * (1 + 1e-8)
    else:
        primal += problem.penalty * norm**2 / 2
    dual = -level - price(problem, distance)
    doubt = price(problem, np.hypot(distance, rounding)) - price(problem, distance)
    # With ρ fitted the objective's terms can cancel, and with ρ held they can all vanish.
    floor = 1e-3 * (mean_loss + 2 * abs(solution.margin)) if problem.fit_margin else 1e-6 * problem.loss(0.0)
    return Measured(
        dual, primal, level, max(abs(primal), abs(dual), floor), distance, spread, rounding, doubt
    )


def independent_bounds(problem, solution):
    """(dual, primal)."""
    return measure(problem, solution)[:2]


def assert_certified(problem, solution):
    """The status is "optimal", and the bounds are what an outsider's calculation makes them."""
    dual, primal, level, size, distance, spread, rounding, dual_rounding = measure(problem, solution)
    assert solution.status == "optimal"
    assert abs(solution.primal_value - primal) <= 5e-7 * size + 1e-15
    if solution.overlap:
        # The claim is that v is 0 to 1e-7 of the spread, and that the bounds would meet if it were 0.
        assert np.ptp(solution.decision_function(problem.X)) == 0
        assert distance <= 1e-7 * spread + rounding
        assert abs(primal + level) <= 1.5e-6 * max(abs(primal), abs(level), problem.loss(0.0)) + 1e-15
    else:
        # The library counts the rounding against itself.
        assert -min(dual_rounding, 1e-6 * size) - 5e-7 * size <= solution.dual_value - dual <= 5e-7 * size
        assert -1e-9 * size <= primal - dual <= 1.5e-6 * size


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
