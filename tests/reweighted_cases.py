"""The sets of row weights as their definitions have them, and random problems under them."""

import cvxpy as cp
import numpy as np
from scipy import sparse

import dualsets as ds


class Cubic(ds.Loss):
    """A loss with only the two methods. Its conjugate is 2·(a/3)^1.5 − a."""

    def value(self, z):
        return np.maximum(1 + z, 0) ** 3

    def derivative(self, z):
        return 3 * np.maximum(1 + z, 0) ** 2


SETS = [
    *(ds.CVaR(0.3), ds.ChiSquare(0.5), ds.KL(0.2), ds.KL(20), ds.TotalVariation(0.1), ds.WorstGroup()),
    ds.Divergence(Cubic(), 0.1),
]


def rules(Q, r, p):
    """The constraints on r = q/p."""
    own = {
        ds.CVaR: lambda: [r <= 1 / Q.share],
        ds.ChiSquare: lambda: [p @ cp.square(r - 1) <= Q.epsilon],
        ds.KL: lambda: [-p @ cp.entr(r) <= Q.epsilon],
        ds.TotalVariation: lambda: [p @ cp.abs(r - 1) / 2 <= Q.epsilon],
        ds.WorstGroup: list,
        ds.Divergence: lambda: [2 * p @ cp.power(r / 3, 1.5) <= 2 / 3**1.5 + Q.epsilon],
    }
    return [r >= 0, p @ r == 1, *own[type(Q)]()]


def assert_inside(Q, q, p, subgroups):
    assert not q[p == 0].any()
    codes = np.unique((np.arange(len(p)) if subgroups is None else subgroups)[p > 0], return_inverse=True)[1]
    shares = np.bincount(codes, p[p > 0])
    ratios = np.bincount(codes, q[p > 0]) / shares
    np.testing.assert_allclose(q[p > 0], p[p > 0] * ratios[codes], atol=1e-14)
    r = cp.Variable(len(ratios))
    r.value = ratios
    assert max(np.max(rule.violation()) for rule in rules(Q, r, shares)) <= 1e-9


def random_problem(seed):
    """Every set, on rows or subgroups, with every kind of loss, norm, error bar and kernel."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    m, d, size = pick(12, 60), pick(2, 6, 20), 10 ** rng.uniform(-3, 0)
    y = np.r_[1, -1, np.where(rng.random(m - 2) < pick(0.5, 0.15), 1, -1)]
    X = rng.standard_normal((m, d)) + pick(0, 1, 2) * y[:, None] * rng.standard_normal(d) / d**0.3
    loss = pick(ds.Hinge(), ds.Logistic(), ds.TruncatedQuadratic(), ds.Exponential(), 3 * ds.Hinge(), Cubic())
    Q = pick(
        *(ds.CVaR(rng.uniform(0.05, 1)), ds.ChiSquare(size), ds.KL(size), ds.TotalVariation(size / 3)),
        *(ds.WorstGroup(), ds.Divergence(Cubic(), size)),
    )
    grouped = ds.WorstGroup() == Q or rng.random() < 0.35
    strength = pick({"radius": 2}, {"penalty": 10 ** rng.uniform(-3, 0)}, {"norm_penalty": 0.03})
    radii = pick(None, 0.1, 0.2 * rng.random(m), 0.1 * rng.random((m, d)))
    norm = 2 if "penalty" in strength else pick(1, 2, np.inf)
    columns = {"norm": norm, "perturbation": radii, "perturbation_norm": pick(2, np.inf)}
    return ds.Problem(
        pick(X, X.round(), sparse.csr_array(X.round())),
        y,
        loss,
        reweighting=Q,
        subgroups=pick(y, 2 * rng.integers(0, 3, m) + (y > 0)) if grouped else None,
        sample_weight=pick(None, np.r_[1, 1, rng.integers(0, 4, m - 2)]),
        fit_margin=False,
        fit_intercept=pick(True, True, False),
        **strength,
        **pick({}, columns, columns, {"kernel": ds.RBF(1 / d)}),
    )
