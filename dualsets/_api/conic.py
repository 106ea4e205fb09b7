"""The CVXPY routes, and their programs for users to extend."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from dualsets._api.progress import warn_unless_optimal
from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import certify
from dualsets._certificate.solution import Solution
from dualsets._model.stated import Stated, spec_of
from dualsets._rows.matrix import subtract_row
from dualsets._sets.convex import check_expression
from dualsets._solvers.conic.frame import Frame
from dualsets._solvers.driver import Driver
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import choose
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.types import Expression
from dualsets._utils.validation import check_max_iter, check_number

if TYPE_CHECKING:
    from dualsets._solvers.conic.parts import Model


class _Program:
    def __init__(self, problem: Stated, side: str) -> None:
        from dualsets._solvers.conic.models import model_of

        self._stated, self._spec, self._side = problem, spec_of(problem), side
        choose(self._spec, side)
        self._frame = Frame.of(self._spec)
        self._model = model_of(self._frame, side)

    def __repr__(self) -> str:
        return f"{self._side}_program({self._stated!r})"

    def solve(
        self,
        constraints: Iterable[Any] = (),
        extra_objective: Expression = 0,
        *,
        tol: float = 1e-6,
        max_iter: int | None = None,
        conic_solver: str = "CLARABEL",
    ) -> Solution:
        """Minimize the objective plus the convex `extra_objective`, under the further `constraints`.

        With either, the status is "uncertified", and `primal_value` and `dual_value` are both the changed
        program's optimal value as the conic solver found it; on the dual side, minus that minimum. The
        options are those of `solve`. Neither argument stays in the program.
        """
        import cvxpy as cp

        from dualsets._solvers.conic.attempts import check_solver, points

        conic_solver = check_solver(conic_solver)
        constraints = [constraints] if isinstance(constraints, cp.Constraint) else list(constraints)
        extra = check_expression("extra_objective", extra_objective, ())
        _check_changes(self._model, constraints, extra)
        limit = check_max_iter(max_iter)
        settings = Settings(check_number("tol", tol), limit)
        if constraints or not extra.is_constant():
            return self._solve_changed(settings, conic_solver, constraints, extra)
        driver = Driver(self._spec, settings, native=False)
        with np.errstate(over="ignore", invalid="ignore"):
            driver.follow(points(self._frame, self._model, conic_solver, settings))
        warn_unless_optimal(solution := driver.finish(), tol)
        return solution

    def _solve_changed(
        self, settings: Settings, conic_solver: str, constraints: list[Any], extra: Expression
    ) -> Solution:
        """The first attempt that the solver itself calls optimal, since nothing else can judge it."""
        from dualsets._solvers.conic.attempts import attempts, failure

        found, status, value = None, "", np.nan
        for candidate, status in attempts(
            self._frame, self._model, conic_solver, settings, constraints, extra
        ):
            if status.startswith("infeasible") and found is None:
                raise ValueError(
                    "No point meets the added constraints and the program's own. Relax or drop some."
                )
            if status.startswith("unbounded") and found is None:
                raise ValueError(
                    "extra_objective makes the program unbounded. Scale it down, or add constraints."
                )
            if candidate is not None:
                found, value = candidate, self._frame.unit * self._model.objective.value + extra.value
            if candidate is not None and status == "optimal":
                break
        if found is None:
            raise failure(conic_solver, status)
        if status != "optimal":
            warn(
                f"{conic_solver} stopped short of its tolerance after {found.n_iter} steps, so the added "
                "constraints may not be met. Allow more steps (max_iter), raise tol, or try another "
                "conic_solver.",
                ConvergenceWarning,
            )
        solution = self._describe(found, float(value), settings.tol)
        scores = solution.decision_function(self._spec.data.X)
        if np.ptp(scores) <= 1e-7 * min(self._spec.score_size, self._frame.unit):
            warn(
                "The changed program's optimum is w = 0, up to rounding: its sets meet, or its constraints "
                "leave no better w. It classifies nothing. Relax the constraints, or shrink the sets.",
                OverlapWarning,
            )
        return solution

    def _describe(self, found: Candidate, value: float, tol: float) -> Solution:
        """The point's geometry, with the classifier as it is: a multiplier need not lie in the ball."""
        value = value if self._side == "primal" else -value
        return replace(
            certify(self._spec, found, tol, changed=True),
            primal_value=value,
            dual_value=value,
            relative_gap=0.0,
            _function=self._spec.space.function(found.coef, found.intercept),
        )


class PrimalProgram(_Program):
    """The regularized-loss problem, with CVXPY expressions for its unknowns. See `primal_program`."""

    @cached_property
    def _weights(self) -> Expression:
        return self._model.expressions["w"] * (self._frame.unit / self._frame.spread)

    @property
    def coef(self) -> Expression | None:
        """w, or None with a kernel."""
        return self._weights if self._frame.factor is None else None

    @cached_property
    def intercept(self) -> Expression:
        """b, which is the constant 0 if held."""
        b, origin = self._frame.unit * self._model.expressions["b"], self._frame.origin
        return b - origin @ self._weights if origin.any() else b

    @cached_property
    def margin(self) -> Expression:
        """ρ, which is the constant 0 if held."""
        return self._frame.unit * self._model.expressions["rho"]

    @cached_property
    def scores(self) -> Expression:
        """f(xᵢ) for each of the caller's rows."""
        features = subtract_row(self._frame.caller_features(), self._frame.origin)
        return features @ self._weights + self._frame.unit * self._model.expressions["b"]


class DualProgram(_Program):
    """The minimum-distance problem, with CVXPY expressions for its unknowns. See `dual_program`."""

    @cached_property
    def alpha(self) -> Expression:
        """α for each of the caller's rows. It is 0 where the weight is."""
        everyone = sparse.eye_array(self._spec.data.X.shape[0], format="csc")
        return everyone[:, self._frame.numbers] @ self._model.expressions["alpha"]

    @cached_property
    def points(self) -> tuple[Expression, ...] | None:
        """(z₊, z₋). None with a kernel, or unless ρ and b are both fitted."""
        frame = self._frame
        if not self._spec.offsets.geometric or frame.factor is not None:
            return None
        return tuple(frame.origin + frame.spread * z for z in self._model.expressions["points"])

    @cached_property
    def levels(self) -> tuple[Expression, ...] | None:
        """(c₊, c₋). None unless ρ and b are both fitted."""
        if not self._spec.offsets.geometric:
            return None
        return tuple(self._frame.unit * c for c in self._model.expressions["levels"])


def primal_program(problem: Stated) -> PrimalProgram:
    """The problem's loss side in CVXPY: min −2ρ + Σ pᵢ ℓ(ρ − yᵢf(xᵢ)), with the radius or the penalty.

    Its `coef`, `intercept`, `margin` and `scores` are expressions in X's own coordinates, from which to
    build the arguments of `program.solve(constraints, extra_objective)`. The loss needs an `expression`.
    """
    return PrimalProgram(problem, "primal")


def dual_program(problem: Stated) -> DualProgram:
    """The problem's set side in CVXPY: min c₊ + c₋ + radius·‖z₊ − z₋‖ subject to z± ∈ U±[c±].

    A penalty makes the last term ‖z₊ − z₋‖²/(2·penalty). With ρ or b held, the objective is minus the dual
    of `Problem`. Its `alpha`, `points` and `levels` are expressions in X's own coordinates, from which to
    build the arguments of `program.solve(constraints, extra_objective)`. The classifier is read from the
    multipliers: w is that of the constraint which ties z₊ − z₋ to α, so a change to z₊ − z₋ can take it
    outside the ball. The loss needs a `conjugate_expression`.
    """
    return DualProgram(problem, "dual")


def _check_changes(model: "Model", constraints: list[Any], extra: Expression) -> None:
    import cvxpy as cp

    for constraint in constraints:
        if not isinstance(constraint, cp.Constraint):
            raise TypeError(
                f"constraints must be CVXPY constraints, such as [program.margin >= 0], got {constraint!r}."
            )
    if not (extra.is_convex() and all(constraint.is_dcp() for constraint in constraints)):
        raise ValueError(
            "The constraints and extra_objective, which is minimized, must be convex by CVXPY's DCP rules."
        )
    changes = cp.Problem(cp.Minimize(extra), constraints)
    own = {v.id for v in cp.Problem(cp.Minimize(model.objective), model.constraints).variables()}
    if (used := {v.id for v in changes.variables()}) and not used & own:
        raise ValueError(
            "The added constraints and extra_objective use none of this program's unknowns. Build them from "
            "the same program object whose solve is called."
        )
    if changes.is_mixed_integer():
        raise ValueError("The conic solvers take no integer or boolean variables. Relax them to intervals.")
