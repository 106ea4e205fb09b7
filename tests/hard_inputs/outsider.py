"""What each estimator claims of a fit, confirmed from its public attributes."""

from dataclasses import dataclass

import numpy as np
import pytest

import dualsets as ds
from tests.cases import assert_certified, measure


@dataclass
class Case:
    """A model, with the rows, the labels ±1 and the weights, which sum to 1, that it was given."""

    model: object
    X: np.ndarray
    y: np.ndarray
    p: np.ndarray

    @property
    def lighter(self):
        return min(self.p[self.y > 0].sum(), self.p[self.y < 0].sum())

    @property
    def scores(self):
        return self.model.decision_function(self.X)

    def kernel(self):
        """The kernel that the parameters describe."""
        name, gamma, columns = self.model.kernel, self.model.gamma, self.X.shape[1]
        if name == "linear":
            return None
        if gamma == "scale":
            variance = self.p @ np.mean((self.X - np.mean(self.p @ self.X)) ** 2, axis=1)
            size = np.sqrt(variance) if name == "laplacian" else variance
            gamma = 1 / (columns * size) if np.ptp(self.X[self.p > 0]) else 1.0
        return {"rbf": ds.RBF, "laplacian": ds.Laplacian, "poly": lambda g: ds.Polynomial(3, g, 0)}[name](
            gamma
        )

    def nu_problem(self, nu):
        return ds.Problem(self.X, self.y, ds.NuHinge(nu), kernel=self.kernel(), sample_weight=self.p)

    def problem(self):
        """The one that `solution_` solves."""
        model = self.model
        if isinstance(model, ds.NuSVC):
            return self.nu_problem(model.nu_)
        return ds.Problem(
            model.features_.transform(self.X) if model.n_components else self.X,
            self.y,
            model.loss,
            radius=model.radius_,
            penalty=model.penalty,
            fit_margin=model.loss not in (ds.Hinge(), ds.Logistic()),
            kernel=None if model.n_components else self.kernel(),
            sample_weight=self.p,
        )


def confirm_hulls_meet(case):
    """A feasible α shows two points of the reduced hulls that are as near as can be told."""
    problem = case.nu_problem(case.model.nu)
    found = measure(problem, ds.solve(problem))
    assert found.distance <= (1e-7 if problem.kernel is None else 1e-4) * found.spread + found.rounding


def confirm_certificate(case):
    """Returns False if rounding here, where K and v are plain float64, hides whether the gap is closed."""
    problem, solution = case.problem(), case.model.solution_
    found = measure(problem, solution)
    # Whatever the status, the reported bounds may be no tighter than the true ones.
    assert solution.primal_value >= found.primal - 1e-6 * found.size or solution.overlap
    assert solution.dual_value <= found.dual + 1e-6 * found.size + found.dual_rounding or solution.overlap
    if solution.status != "optimal":
        return True
    if getattr(case.model, "solver", None) == "sgd":
        dual = -found.level if solution.overlap else found.dual
        assert found.primal - dual <= case.model.tol * max(found.size, 1e-3) * (1 + 1e-6)
    elif solution.overlap or abs(solution.dual_value - found.dual) < 5e-7 * found.size:
        assert_certified(problem, solution)
    else:
        assert abs(solution.dual_value - found.dual) <= found.dual_rounding
        return False
    return True


def ellipsoids_hold(case):
    """Whether each class's mean score is κ deviations from the boundary, as Chebyshev's bound needs."""
    model, scores, y, p = case.model, case.scores, case.y, case.p
    if not np.ptp(scores):
        return not np.any(model.kappa_)
    means = np.array([np.average(scores[y == sign], weights=p[y == sign]) for sign in (1, -1)])
    variances = np.array([np.cov(scores[y == sign], aweights=p[y == sign], ddof=0) for sign in (1, -1)])
    apart = means[0] - means[1]
    if model.kernel == "linear" and model.ridge:
        ridge = model.ridge * np.mean(p @ (case.X - p @ case.X) ** 2)
        widths = np.sqrt(variances + np.sum((np.sqrt(ridge) * model.coef_) ** 2))
        distance = apart - np.sum(np.multiply(model.kappa_, widths))
        assert distance == pytest.approx(model.distance_, abs=1e-6 * apart)
    # The ridge only widens the ellipsoids. With none, κ may be infinite.
    return np.all(np.minimum(model.kappa_, 1e4) * np.sqrt(variances) <= means * [1, -1] + 1e-6 * apart)


def confirm_trimming(case):
    """At most μ is ignored, and the ν-property holds for the rest."""
    model, margins, p = case.model, case.y * case.scores, case.p
    assert p[model.outliers_].sum() <= model.mu + 1e-9
    if np.ptp(margins * case.y):
        assert p[margins < 1 - 1e-2].sum() <= model.nu_ + 1e-9
        assert p[(margins < 1 + 1e-2) & ~model.outliers_].sum() >= model.nu_ - model.mu - 1e-9


def confirm_descent(case):
    """SGD has no certificate, but it must not end above where it began, at f = 0."""
    loss, used = case.model.loss, case.p > 0
    assert case.p[used] @ loss(-(case.y * case.scores)[used]) <= 1.1 * loss(0.0) + 1e-12
