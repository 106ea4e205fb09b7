"""Running a conic solver: each one's names for its options, and the settings to try in turn."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._solvers.conic.frame import Frame
from dualsets._solvers.conic.parts import Model
from dualsets._solvers.settings import Settings
from dualsets._utils.threads import interruptibly
from dualsets._utils.types import Expression
from dualsets._utils.validation import check_choice


def _passing_interrupt(field: str, code: int, solve: Callable[[], Any]) -> Any:
    """ECOS and SCS catch Ctrl-C and return a code, which would pass for a failure to be retried."""
    result = solve()
    if result["info"][field] == code:
        raise KeyboardInterrupt
    return result


@dataclass(frozen=True)
class _Solver:
    """How to call a solver, its options for accuracy and for the number of steps, and our limit on those.

    Each attempt is an accuracy as a share of `tol`, a power of the number of rows by which the objective is
    multiplied, and further options.
    """

    call: Callable[[Callable[[], Any]], Any]
    tolerances: tuple[str, ...]
    steps: str
    max_steps: int
    attempts: tuple[tuple[float, float, dict[str, Any]], ...]


# With these, a solver that stalls still hands over its last point.
_CLARABEL = dict.fromkeys(("reduced_tol_gap_abs", "reduced_tol_gap_rel", "reduced_tol_feas"), 0.1)
_ECOS = dict.fromkeys(("abstol_inacc", "reltol_inacc", "feastol_inacc"), 1e-2)

_SOLVERS = {
    "CLARABEL": _Solver(
        interruptibly,  # Clarabel ignores Ctrl-C.
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        "max_iter",
        200,
        (
            (1e-4, 1.0, _CLARABEL),
            (1e-7, 0.5, _CLARABEL | {"max_step_fraction": 0.9}),
            (1e-7, 0.0, _CLARABEL | {"max_step_fraction": 0.8, "equilibrate_enable": False}),
            (1e-7, 1.0, _CLARABEL | {"max_step_fraction": 0.7, "static_regularization_constant": 1e-11}),
        ),
    ),
    "ECOS": _Solver(
        partial(_passing_interrupt, "exitFlag", -4),
        ("abstol", "reltol", "feastol"),
        "max_iters",
        300,
        ((1e-4, 1.0, _ECOS), (1e-6, 0.5, _ECOS), (1e-6, 0.0, _ECOS)),
    ),
    "SCS": _Solver(
        partial(_passing_interrupt, "status_val", -5),
        ("eps_abs", "eps_rel"),
        "max_iters",
        20_000,
        ((1e-2, 1.0, {}), (1e-4, 0.5, {}), (1e-4, 0.0, {})),
    ),
}


# What a solver makes of its last point when it is stopped. It proves nothing about the program.
_GUESSES = (cp.INFEASIBLE_INACCURATE, cp.UNBOUNDED_INACCURATE)


def check_solver(name: Any) -> str:
    """The name of a conic solver that is known and installed."""
    name = check_choice("conic_solver", name.upper() if isinstance(name, str) else name, _SOLVERS)
    if name not in cp.installed_solvers():
        raise ValueError(
            f"The conic solver {name} is not installed. Run `pip install {name.lower()}`, or choose another "
            f"conic_solver of {', '.join(_SOLVERS)}."
        )
    return name


def attempts(
    frame: Frame, model: Model, name: str, settings: Settings, constraints: list[Any], extra: Expression
) -> Iterator[tuple[Candidate | None, str]]:
    """Yield the point and CVXPY's status of each attempt. All the attempts share `settings.max_iter`."""
    solver, n_iter = _SOLVERS[name], 0
    changed = bool(constraints) or not extra.is_constant()
    for number, (share, power, options) in enumerate(solver.attempts):
        # Only the solver can judge a changed program, so after one failure it is asked for less, not more.
        share = 1e-2 if changed and number else share
        weight = len(frame.p) ** power / (frame.spec.trivial.size or 1.0)
        objective = cp.Minimize(weight * (model.objective + extra / frame.unit))
        program = cp.Problem(objective, [*model.constraints, *constraints])
        steps = solver.max_steps if settings.max_iter is None else min(settings.max_iter - n_iter, 2**31 - 1)
        if steps <= 0:
            return
        accuracy = dict.fromkeys(solver.tolerances, max(share * min(settings.tol, 1e-3), 1e-14))
        status, used = _run(program, name, {solver.steps: steps} | accuracy | options)
        n_iter += used
        if status in _GUESSES:
            status = cp.USER_LIMIT if used >= steps else cp.SOLVER_ERROR
            yield None, status
            continue
        if status not in cp.settings.SOLUTION_PRESENT:
            yield None, status
            continue
        point = model.read(weight)
        yield frame.candidate(point, n_iter) if point.finite else None, status


def points(frame: Frame, model: Model, name: str, settings: Settings) -> Iterator[Candidate]:
    """The attempts' points on the program as it stands. It is an error if there are none."""
    found = False
    for candidate, status in attempts(frame, model, name, settings, [], cp.Constant(0.0)):  # noqa: B007
        if candidate is not None:
            found = True
            yield candidate
    if not found:
        raise failure(name, status)


def failure(name: str, status: str) -> ArithmeticError:
    cause = "was stopped early, at its limit of steps, and " if status == cp.USER_LIMIT else ""
    return ArithmeticError(
        f"{name} {cause}found no point (its last status was {status!r}). Allow more steps (max_iter), "
        'standardize the features, try another conic_solver, or use the native solver (solver="auto").'
    )


def _run(program: cp.Problem, name: str, options: dict[str, Any]) -> tuple[str, int]:
    try:
        data, chain, inverse = program.get_problem_data(name, solver_opts=options)
    except cp.SolverError as error:
        raise ValueError(
            f"{name} lacks a kind of cone that this program needs, such as a semidefinite or a power cone in "
            'the added constraints or objective. Pass conic_solver="CLARABEL" or "SCS", which have them.'
        ) from error
    result = _SOLVERS[name].call(lambda: chain.solve_via_data(program, data, solver_opts=options))
    # The certificate judges the accuracy, so CVXPY's doubts about it are not passed on.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            program.unpack_results(result, chain, inverse)
        except cp.SolverError:
            return cp.SOLVER_ERROR, 0
    return program.status, int(program.solver_stats.num_iters or 0)
