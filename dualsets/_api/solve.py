"""`solve` and `solve_path`."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np
from scipy import sparse

from dualsets._api.overwhelmed import overwhelmed
from dualsets._api.progress import gap_bar, warn_unless_optimal
from dualsets._certificate.solution import Solution
from dualsets._kernels.held import held
from dualsets._model.spaces import KernelSpace, Space
from dualsets._model.spec import Spec
from dualsets._model.stated import Stated, spec_of
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import OPTIONS, drive
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.reuse import Memory
from dualsets._utils.validation import check_choice, check_max_iter, check_number


def solve(
    problem: Stated,
    *,
    solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
    verbose: bool = False,
    **options: Any,
) -> Solution:
    """Solve a problem, and certify the answer.

    It warns if the status is not "optimal", or if a perturbation or a Wasserstein ball leaves only w = 0.

    Parameters
    ----------
    solver : str
        "auto" is the fastest exact native solver for the problem. "primal" is the regularized-loss
        problem in CVXPY, and "dual" the generalized minimum-distance problem in CVXPY. "sgd" is averaged
        stochastic gradient descent.
    tol : float
        The relative gap at which the solution is "optimal".
    max_iter : int, optional
        A limit on the steps that `Solution.n_iter` counts; 0 counts as 1. Each solver has one of its own.
    start : Solution, optional
        An earlier solution on data of the same shape, to start from. The CVXPY solvers do not use it.
    verbose : bool
        Show a progress bar with the gap.
    conic_solver : "CLARABEL", "ECOS" or "SCS"
        For "primal" and "dual".
    epochs, random_state, step_size, averaging, checkpoints
        For "sgd". `step_size` and `averaging` are functions of the step t, and `checkpoints` lists the
        steps whose classifiers fill `Solution.history`.
    """
    options |= {"solver": solver, "tol": tol, "max_iter": max_iter, "verbose": verbose}
    return _solve(problem, spec_of(problem), WarmStart(_checked_start(spec_of(problem), start)), **options)


def _solve(
    problem: Stated, spec: Spec, warm: WarmStart, *, solver: str = "auto", tol: float = 1e-6, **options: Any
) -> Solution:
    _check_options(solver, options)
    solution = solve_next(spec, warm, solver=solver, tol=tol, **options)
    warn_unless_optimal(solution, tol)
    if solution.overlap and (message := overwhelmed(problem)):
        warn(message, OverlapWarning)
    return solution


def solve_quietly(spec: Spec, *, start: Solution | None = None, **options: Any) -> Solution:
    """`solve`, for callers that know their options and judge the status."""
    return solve_next(spec, WarmStart(start), **options)


def solve_next(
    spec: Spec,
    warm: WarmStart,
    *,
    solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    verbose: bool = False,
    near: float = 0.0,
    **options: Any,
) -> Solution:
    """Solve from a warm start, without warnings. `near` is as in `Settings`.

    A start that a path chose must not cost a fit its certificate, so an inaccurate one is repeated from cold.
    """
    tol = check_number("tol", tol)
    max_iter = check_max_iter(max_iter)
    if warm.solution is not None and _shape(warm.solution) != spec.data.X.shape:
        warm.forget()
    chosen = warm.on_path and warm.solution is not None and solver == "auto" and max_iter is None
    with gap_bar(verbose) as report:
        settings = Settings(tol, max_iter, warm, report, near)
        solution = drive(spec, solver, settings, **options)
        if chosen and solution.status == "inaccurate":
            cold = drive(spec, solver, replace(settings, warm=WarmStart()), **options)
            return min(solution, cold, key=lambda each: each.relative_gap)
    return solution


def solve_path(problems: Iterable[Stated], **options: Any) -> list[Solution]:
    """Solve problems in order, each started from the last one's solution. It takes `solve`'s options.

    Problems on the same rows share a kernel matrix, if it fits in 256 MB. Make them with `Problem.replace`,
    so that the rows are validated once. A problem of another shape than the last starts afresh.
    """
    solutions: list[Solution] = []
    start, warm, memory, space = options.pop("start", None), WarmStart(), Memory(), None
    for problem in problems:
        spec = spec_of(problem)
        with memory:
            if space is None or not _alike(space, spec.space):
                last = warm.solution if solutions else _checked_start(spec, start)
                warm, space = WarmStart(last, warm.waypoints, on_path=True), _held(spec.space)
            if isinstance(space, KernelSpace) or space.data is not spec.data:
                spec = replace(spec, space=space)
            solutions.append(_solve(problem, spec, warm, **options))
    return solutions


def _held(space: Space) -> Space:
    if isinstance(space, KernelSpace) and space.gram.stated is space.gram:
        return replace(space, gram=held(space.gram, space.data.X))
    return space


def _alike(one: Space, other: Space) -> bool:
    """Whether they are the same space, though perhaps made apart."""
    kernels = [space.gram.stated.kernel if isinstance(space, KernelSpace) else None for space in (one, other)]
    if one.centred != other.centred or kernels[0] != kernels[1]:
        return False
    first, second = one.data, other.data
    if first is second or not (first.rows.in_memory and second.rows.in_memory):
        return first is second
    arrays = ((getattr(first, name), getattr(second, name)) for name in ("X", "y", "sample_weight"))
    return first.schema == second.schema and all(starmap(_equal, arrays))


def _equal(a: Any, b: Any) -> bool:
    if sparse.issparse(a) or sparse.issparse(b):
        return type(a) is type(b) and a.shape == b.shape and not (a != b).nnz
    return np.asarray(a).dtype == np.asarray(b).dtype and np.array_equal(a, b)


def _check_options(solver: str, options: dict[str, Any]) -> None:
    allowed = ("tol", "max_iter", "start", "verbose", *OPTIONS[check_choice("solver", solver, OPTIONS)])
    if unknown := options.keys() - set(allowed):
        raise TypeError(f"solver={solver!r} has no option {min(unknown)!r}. It takes {', '.join(allowed)}.")


def _shape(solution: Solution) -> tuple[int, int]:
    return solution._alpha.shape[-1], solution._function.n_features


def _checked_start(spec: Spec, start: object) -> Solution | None:
    if start is None:
        return None
    if not isinstance(start, Solution):
        raise TypeError(f"start must be an earlier Solution, got {type(start).__name__}.")
    if (shape := _shape(start)) != spec.data.X.shape:
        raise ValueError(
            f"start was solved on data of shape {shape}, and this problem has {spec.data.X.shape}. "
            "Start from a solution on the same rows, or leave start out."
        )
    return start
