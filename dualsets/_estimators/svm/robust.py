"""The ν-SVM that may ignore a share of its rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dualsets._api.nu_range import hulls_meet, nu_max
from dualsets._api.progress import warn_unless_optimal
from dualsets._api.solve import solve_quietly
from dualsets._certificate.solution import Solution
from dualsets._estimators.kernels import kernel_of
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, name_pair
from dualsets._estimators.svm.nu_pair import over_margin
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._losses.piecewise import NuHinge
from dualsets._model.spaces import gram_of
from dualsets._model.spec import Spec
from dualsets._rows.base import refuse_blocked
from dualsets._rows.source import Data, is_blocked, signs_of
from dualsets._solvers.nonconvex.robust import (
    MAX_ROUNDS,
    Trimmed,
    Trimming,
    is_far,
    linear_gram,
    median_starts,
)
from dualsets._utils.errors import OverlapWarning, UnboundedProblemError, warn
from dualsets._utils.types import Array
from dualsets._utils.validation import check_number, normalize_weights


class RobustNuSVC(PairwiseClassifier):
    """The robust (ν, μ)-SVM, which may ignore the share μ of the rows that fits worst.

    ::

        min  ½‖w‖² − (ν − μ)ρ + Σ pᵢηᵢ·max(ρ − yᵢf(xᵢ), 0)   over w, b, ρ and ηᵢ ∈ [0, 1], Σ pᵢηᵢ ≥ 1 − μ

    The problem is not convex. This is a local method, with no certificate of a global optimum: from two
    starts at the classes' medians it drops the worst margins and refits, until the objective stops
    falling. The decision value is f/ρ, and μ = 0 is `NuSVC`. More than two classes go one against one.

    With r the lighter class's share of the weight, corrupting any share μ of the rows leaves the problem
    bounded if ν − μ ≤ 2(r − 2μ). Outside that safe region it warns, and never trims a class below the
    weight (ν − μ)/2. If the kept rows' hulls meet, it warns with `OverlapWarning` and raises ν.

    Parameters
    ----------
    nu : float in (0, 1]
    mu : float in [0, nu)
        Choose it above the share of outliers that you expect.
    kernel, gamma, degree, coef0, class_weight
        As in `NuSVC`, but gamma="scale" leaves out far rows, up to the share μ.
    tol, max_iter, verbose
        For each ν-SVM fit.

    Attributes
    ----------
    outliers_ : boolean array
        The rows that are wholly ignored, ηᵢ = 0. With more than two classes, a mask for each pair.
    objective_ : float
    nu_ : float
        The ν that was fitted.
    n_iter_ : int
        How many ν-SVMs were fitted.
    """

    def __init__(
        self,
        nu: float = 0.5,
        *,
        mu: float = 0.05,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-6,
        max_iter: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
    ) -> None:
        self.nu = nu
        self.mu = mu
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.verbose = verbose

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        if check_number("mu", self.mu, allow_low=True) >= check_number("nu", self.nu, high=1):
            raise ValueError(f"mu must be less than nu, got mu={self.mu:g} and nu={self.nu:g}.")
        if is_blocked(training.X):
            refuse_blocked("RobustNuSVC", 'NuSVC works by blocks with kernel="linear".')
        self._check_region(training.totals.min() / (training.totals.min() + training.totals.max()))
        weights = training.sample_weight
        if self.mu and self.gamma == "scale" and self.kernel not in ("linear", "precomputed"):
            p = normalize_weights(np.ones(training.X.shape[0]) if weights is None else weights)
            weights = p * ~is_far(training.X, p, self.mu)
        return training, kernel_of(self, training.X, weights, training.schema)

    def _check_region(self, lighter: float) -> None:
        """For the most unbalanced pair, whose lighter class has this share of the weight."""
        nu, mu = self.nu, self.mu
        if nu - mu > 2 * lighter * (1 + 1e-12):
            raise UnboundedProblemError(
                f"nu={nu:g} is infeasible: nu - mu must be at most nu_max = {2 * lighter:.6g}, twice the "
                "lighter class's share of the weight. Lower nu, or balance the classes with weights."
            )
        if nu - mu > 2 * (lighter - 2 * mu) + 1e-12:
            warn(
                f"nu={nu:g} and mu={mu:g} lie outside the safe region nu + 3·mu ≤ {2 * lighter:.6g}, "
                "twice the lighter class's share of the weight: outliers in that class can spoil the fit. "
                "Lower nu or mu, or balance the classes with weights.",
                UserWarning,
            )

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        block, fits = data.rows.whole("RobustNuSVC"), 0
        signs = signs_of(data.y, data.classes[1])

        def by_caller(values: Array) -> Array:
            return data.rows.gather(data.rows.split(values))

        def refit(kept: Array, nu: float, start: Solution | None) -> Trimmed:
            nonlocal fits
            fits += 1
            rest = Data.checked(data.X, data.y, by_caller(block.p * kept), data.classes, signs)
            spec = Spec.of(rest, gram_of(rest, kernel), NuHinge(min(nu, nu_max(rest))))
            solution = solve_quietly(
                spec,
                tol=self.tol,
                max_iter=self.max_iter,
                start=start,
                verbose=self.verbose,
                near=spec.space.resolution,
            )
            return Trimmed(kept, solution, hulls_meet(spec, solution))

        X = block.load()
        trimming = Trimming(X, block.y, block.p, float(self.nu), float(self.mu), refit, self.tol)
        starts = median_starts(gram_of(data, kernel) or linear_gram(X, block.p), block.y)
        nu, best = trimming.nu, trimming.search(starts)
        if best.meet:
            nu, best = _part_hulls(trimming, starts, data, best)
        if not best.meet:
            warn_unless_optimal(best.solution, self.tol)
        if not best.settled:
            warn(
                f"The ignored rows were still changing after {MAX_ROUNDS} rounds. Raise tol.",
                ConvergenceWarning,
            )
        attributes = {
            "outliers_": by_caller(best.kept == 0) > 0,
            "objective_": -(((nu - trimming.mu) * best.distance) ** 2) / 8,
            "nu_": nu,
            "n_iter_": fits,
        }
        return PairFit(over_margin(best.solution, data, best.meet), attributes)

    def _finish(self, training: Training, fits: list[PairFit]) -> None:
        self.outliers_: np.ndarray = np.asarray(self.outliers_)


def _part_hulls(trimming: Trimming, starts: list[Array], data: Data, best: Trimmed) -> tuple[float, Trimmed]:
    """Raise ν until the hulls part. The rows that are ignored there may part them at the given ν too."""
    nu, room = trimming.nu, nu_max(data) - trimming.mu - trimming.nu
    for share in (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0) if room > 0 else ():
        raised = replace(trimming, nu=trimming.nu + share * room)
        if (found := raised.search(starts)).distance:
            if (again := trimming.search([trimming.violations(found.solution)])).distance:
                return trimming.nu, again
            nu, best = raised.nu, found
            break
    outcome = "The heavier class is always predicted. Try another kernel or balanced class weights."
    if best.distance:
        outcome = f"Fitted at nu_ = {nu:.6g}. Raise nu or mu, or try another kernel."
    warn(
        f"The reduced hulls of {name_pair(data)} overlap at nu={trimming.nu:g} for every choice of outliers "
        f"that was tried. {outcome}",
        OverlapWarning,
    )
    return nu, best
