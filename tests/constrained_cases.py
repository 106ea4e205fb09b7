"""Constraints as SciPy states them, a check of them from outside, and random problems under them."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import dualsets as ds


def rising(count, width):
    """The first `count` coefficients do not fall."""
    return LinearConstraint(np.diff(np.eye(count, width), axis=0), 0, np.inf)


def covariance(X, sensitive, limit):
    return LinearConstraint((sensitive - np.mean(sensitive)) @ X / X.shape[0], -limit, limit)


def assert_met(constraints, w):
    for each in constraints if isinstance(constraints, list) else [constraints]:
        if isinstance(each, Bounds):
            assert np.all((each.lb <= w) & (w <= each.ub))
            continue
        A = sparse.csr_array(each.A).toarray()
        nearest = (A @ w).clip(each.lb, each.ub)
        assert np.all(
            abs(A @ w - nearest) <= 1e-9 * (np.linalg.norm(A, axis=1) * np.linalg.norm(w) + abs(nearest))
        )


def random_problem(seed):
    """Every kind of constraint, with every kind of loss, norm, error bar and reweighting."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    m, d = pick(12, 60, 200), pick(3, 6, 20)
    y = np.r_[1, -1, np.where(rng.random(m - 2) < pick(0.5, 0.25), 1, -1)]
    X = rng.standard_normal((m, d)) + pick(0.5, 1, 2) * y[:, None] * rng.standard_normal(d) / d**0.3
    units = pick(np.ones(d), np.ones(d), 10 ** rng.uniform(-1.5, 1.5, d))
    X = pick(X, X.round(), X + 3) * units
    A = rng.standard_normal((k := pick(1, 3, d + 5), d)) * (rng.random((k, d)) < pick(1, 0.5)) * units
    kinds = [
        Bounds(*np.array([[0, -np.inf, -np.inf], [np.inf, 0, np.inf]])[:, rng.integers(0, 3, d)]),
        Bounds(-0.3 * rng.random(d) / units, 0.3 * rng.integers(0, 3, d) / units),
        rising(pick(2, d), d),
        covariance(X, X[:, 0] > 0, pick(0, 0.01, 0.2)),
        LinearConstraint(A, -np.inf, rng.random(k)),
        LinearConstraint(sparse.csr_array(A[:2]), 0, pick(0, np.inf)),
        # Redundant rows, of every size.
        LinearConstraint(np.r_[A[:2], A[:2] * 1e9, A[:2].sum(axis=0, keepdims=True) * 1e-9], 0, np.inf),
    ]
    held = rng.random() < 0.65
    losses = [ds.Hinge(), ds.Hinge(), ds.Logistic()] if held else [ds.NuHinge(0.15), 20 * ds.Logistic()]
    strength = pick({"radius": 2}, {"penalty": 10 ** rng.uniform(-3, 0)}, *[{"norm_penalty": 0.03}] * held)
    return ds.Problem(
        pick(X, X, sparse.csr_array(X)),
        y,
        pick(*losses, ds.TruncatedQuadratic(), ds.Exponential()),
        constraints=[pick(*kinds) for _ in range(pick(1, 1, 2, 3))],
        sample_weight=pick(None, None, np.r_[3, 3, rng.integers(0, 4, m - 2)]) if held else None,
        fit_margin=not held,
        fit_intercept=pick(True, True, False),
        norm=2 if "penalty" in strength else pick(1, 2, np.inf),
        perturbation=pick(None, None, None, 0.05, 0.1 * rng.random((m, d)) * units),
        perturbation_norm=pick(2, np.inf),
        reweighting=pick(None, None, None, ds.CVaR(0.6), ds.KL(0.05)) if held else None,
        **strength,
    )
