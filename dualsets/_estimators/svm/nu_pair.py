"""The ν-SVM on two classes, and what is done when their reduced hulls meet."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dualsets._api.nu_range import hulls_meet, nu_max, nu_min
from dualsets._api.progress import gap_bar, warn_unless_optimal
from dualsets._api.solve import solve_next, solve_quietly
from dualsets._certificate.solution import Solution
from dualsets._estimators.pairwise import heavier_class, name_pair
from dualsets._estimators.svm.trainer import Fit, Trainer
from dualsets._kernels.functions import RBF
from dualsets._kernels.gram import Gram
from dualsets._kernels.mended import Flat
from dualsets._kernels.source import Source
from dualsets._losses.piecewise import NuHinge
from dualsets._model.batch import Batch, Members
from dualsets._model.functions import Function
from dualsets._model.offsets import Offsets
from dualsets._model.spaces import gram_of
from dualsets._model.spec import Spec
from dualsets._rows.source import Data
from dualsets._solvers.nonconvex.extended import Extended, extend
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.validation import LARGEST

# The most steps that are spent on proving that hulls meet.
_CLOSING_STEPS = 100
# An RBF kernel whose typical entry is above this loses a digit to its 1, which hulls that nearly meet need.
_WIDE = 0.9
# The most differences of entries that are taken to keep that digit.
_DIFFERENCES = 2**26
_NU_HINGE, _BOTH = NuHinge(1.0), Offsets(fit_margin=True, fit_intercept=True)


@dataclass(frozen=True)
class NuTrainer(Trainer):
    """`NuSVC`'s settings."""

    on_overlap: str
    fit_margin = True

    def batch(self, source: Source, members: Members) -> Batch:
        """NuHinge(ν) is NuHinge(1) with the weights over ν. On a fold, ν_max stands in for a greater ν."""
        nus = np.minimum(self.value, 2 * np.minimum(*members.class_sums(members.p)))
        return Batch(source, members.scaled(1 / nus), _NU_HINGE, _BOTH, np.ones(len(members)), ball=True)

    def fit(self, data: Data, total: float, warm: WarmStart) -> Fit:
        spec = Spec.of(data, _precise(gram_of(data, self.kernel)), NuHinge(self.value))
        nu, solution = self.value, self._solve(spec, warm)
        if self._extends(spec, solution):
            return self._fit_extended(spec)
        if hulls_meet(spec, solution):
            nu, solution = self._part_hulls(spec, solution)
        if meet := hulls_meet(spec, solution):
            solution = self._constant(spec, solution)
        else:
            warn_unless_optimal(solution, self.tol)
        # At radius 1, w is v/‖v‖ to the fit's accuracy.
        factor = 0.0 if meet else _unit(solution) / (solution.distance or 1.0)
        function, converged = over_margin(solution, data, meet), solution.status == "optimal"
        return Fit(function, nu, solution, None, factor, solution.n_iter, converged)

    def fit_fold(self, data: Data, total: float, whole: Fit) -> Function:
        """Quietly, on part of the rows. Near ν_min its own ρ is almost 0, so it takes the whole fit's."""
        nu, unit = min(whole.value, nu_max(data)), 1.0 if whole.solution is None else _unit(whole.solution)
        spec = Spec.of(data, _precise(gram_of(data, self.kernel)), NuHinge(nu))
        solution = self._solve(spec)
        if self._extends(spec, solution):
            return self._extend(spec).function.scaled(unit)
        if hulls_meet(spec, solution):
            solution = replace(self, value=nu)._raise_nu(spec, solution, nu_min(spec))[1]
        elif whole.solution is not None and whole.value == self.value:
            unit = _unit(solution)
        return solution._function.scaled(0.0 if hulls_meet(spec, solution) else unit)

    def _solve(self, spec: Spec, warm: WarmStart | None = None) -> Solution:
        return solve_next(
            spec,
            warm or WarmStart(),
            tol=self.tol,
            max_iter=self.max_iter,
            verbose=self.verbose,
            near=spec.space.resolution,
        )

    def _constant(self, spec: Spec, solution: Solution) -> Solution:
        """w = 0 as the solution, for hulls that meet or are too close to part. It is optimal if they meet."""
        if not solution.overlap:
            # The solver stopped as soon as they were too close.
            closer = solve_quietly(spec, tol=self.tol, max_iter=self.max_iter or _CLOSING_STEPS)
            solution = min(closer, solution, key=lambda each: (not each.overlap, each.distance))
        if not solution.overlap:
            ratio = (solution.distance or 0.0) / spec.space.spread
            status: Literal["optimal", "inaccurate"] = "optimal" if ratio <= self.tol else "inaccurate"
            solution = replace(
                solution, status=status, primal_value=0.0, relative_gap=ratio, margin=0.0, overlap=True
            )
        # b is 0 as well. The least float in its place changes no figure, and lets `predict` name the class.
        heavier = heavier_class(solution._function.scaled(0.0), spec.data)
        return replace(solution, _function=heavier.scaled(float(np.finfo(float).tiny)))

    def _extends(self, spec: Spec, solution: Solution) -> bool:
        return solution.overlap and self.on_overlap == "extend" and spec.space.spread > 0

    def _extend(self, spec: Spec) -> Extended:
        with gap_bar(self.verbose, "overlap") as report:
            return extend(spec, Settings(self.tol, self.max_iter, report=report))

    def _fit_extended(self, spec: Spec) -> Fit:
        end = self._extend(spec)
        if not end.settled:
            warn("The extended nu-SVM stopped short of a local optimum. Raise max_iter.", ConvergenceWarning)
        if end.balanced_accuracy < 0.55:
            warn(
                f"The reduced hulls of {name_pair(spec.data)} overlap, and the extended nu-SVM is no "
                f"better than chance: averaged over the classes, {end.balanced_accuracy:.0%} of the training "
                'rows lie strictly on their side. Raise nu, use on_overlap="adjust", or try another kernel.',
                OverlapWarning,
            )
        factor = -1 / end.objective if end.objective > 0 else 0.0
        return Fit(end.function, self.value, None, end.alpha, factor, end.n_iter, end.settled)

    def _part_hulls(self, spec: Spec, solution: Solution) -> tuple[float, Solution]:
        """Warn and raise ν, or raise an error."""
        low, high = nu_min(spec), nu_max(spec.data)
        effect = (
            "so the optimum is w = 0" if solution.overlap else "or are too close for float64 to part them"
        )
        cause = f"The reduced hulls of {name_pair(spec.data)} overlap at nu={self.value:g}, " + (
            f"and at every nu: nu_min = nu_max = {high:.6g}. Try another kernel or balanced class weights."
            if _never_part(low, high)
            else f"{effect}. Choose nu above nu_min = {low:.6g} and up to nu_max = {high:.6g}."
        )
        if self.on_overlap == "raise":
            raise ValueError(cause)
        nu, solution = self._raise_nu(spec, solution, low)
        meet = hulls_meet(spec, solution)
        outcome = "The heavier class is always predicted." if meet else f"Fitted at nu_ = {nu:.6g}."
        warn(f"{cause} {outcome}", OverlapWarning)
        return nu, solution

    def _raise_nu(self, spec: Spec, solution: Solution, low: float) -> tuple[float, Solution]:
        """The fit just above ν_min. Hulls that have barely parted can be too close to tell from meeting."""
        nu, high = self.value, nu_max(spec.data)
        for share in () if _never_part(low, high) else (0.01, 0.1, 1.0):
            nu = min(low + share * (high - low), high)
            solution = self._solve(replace(spec, loss=NuHinge(nu)))
            if not hulls_meet(spec, solution):
                break
        return nu, solution


def _precise(gram: Gram | None) -> Gram | None:
    """A wide RBF kernel's matrix as k − 1, where that is cheap. Any other stays as it is."""
    if gram is None or not isinstance(gram.kernel, RBF) or len(gram) ** 2 * gram.X.shape[1] > _DIFFERENCES:
        return gram
    return flat if gram.typical_entry > _WIDE and (flat := Flat(gram)).spread > LARGEST**-0.5 else gram


def _never_part(low: float, high: float) -> bool:
    return low >= high * (1 - 1e-6)


def _unit(solution: Solution) -> float:
    """1/ρ. Only a fit that is unfinished or uncertified, and has warned, can have ρ ≤ 0."""
    return 1 / abs(solution.margin or 1.0)


def over_margin(solution: Solution, data: Data, meet: bool) -> Function:
    """A ν-SVM's decision function f/ρ, or the heavier class if the hulls meet."""
    function = solution._function
    return heavier_class(function.scaled(0.0), data) if meet else function.scaled(_unit(solution))
