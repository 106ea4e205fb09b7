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
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.reuse import Memory, remembering, starts
from dualsets._utils.validation import check_choice, check_count, check_number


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
        A limit on the steps that `Solution.n_iter` counts. Each solver has a finite one of its own.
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
    options |= {"max_iter": max_iter, "start": start, "verbose": verbose}
    return _solve(problem, spec_of(problem), solver=solver, tol=tol, **options)


def _solve(
    problem: Stated, spec: Spec, *, solver: str = "auto", tol: float = 1e-6, **options: Any
) -> Solution:
    _check_options(solver, options)
    solution = (_solve_or_restart if remembering() else solve_quietly)(
        spec, solver=solver, tol=tol, **options
    )
    warn_unless_optimal(solution, tol)
    if solution.overlap and (message := overwhelmed(problem)):
        warn(message, OverlapWarning)
    return solution


def solve_quietly(
    spec: Spec,
    *,
    solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
    verbose: bool = False,
    near: float = 0.0,
    **options: Any,
) -> Solution:
    """`solve`, for callers that know their options and judge the status. `near` is as in `Settings`."""
    tol = check_number("tol", tol)
    max_iter = None if max_iter is None else check_count("max_iter", max_iter)
    _check_start(spec, start)
    with gap_bar(verbose) as report:
        return drive(spec, solver, Settings(tol, max_iter, start, report, near), **options)


def solve_next(spec: Spec, *, solver: str = "auto", max_iter: int | None = None, **options: Any) -> Solution:
    """`solve_quietly` for an estimator. On a search's path, it starts from the same classes' last solution.

    It does not if the start would change the answer by more than the tolerance.
    """
    if solver != "auto" or max_iter is not None:
        return solve_quietly(spec, solver=solver, max_iter=max_iter, **options)
    known, key = starts(), ("solution", spec.data.X.shape, *spec.data.classes.tolist())
    solution = _solve_or_restart(spec, start=known.pop(key, None), **options)
    if solution.status == "optimal":
        known[key] = replace(solution, _spec=None)
    return solution


def _solve_or_restart(spec: Spec, *, start: Solution | None = None, **options: Any) -> Solution:
    """A start that the path chose must not cost a fit its certificate."""
    solution = solve_quietly(spec, start=start, **options)
    unlimited = options.get("solver", "auto") == "auto" and options.get("max_iter") is None
    if start and unlimited and solution.status == "inaccurate":
        return min(solution, solve_quietly(spec, **options), key=lambda each: each.relative_gap)
    return solution


def solve_path(problems: Iterable[Stated], **options: Any) -> list[Solution]:
    """Solve problems in order, each started from the last one's solution. It takes `solve`'s options.

    Problems on the same rows share a kernel matrix, if it fits in 256 MB. Make them with `Problem.replace`,
    so that the rows are validated once. A problem of another shape than the last starts afresh.
    """
    solutions: list[Solution] = []
    start, memory, space = options.pop("start", None), Memory(), None
    for problem in problems:
        spec = spec_of(problem)
        if solutions and _shape(start) != spec.data.X.shape:
            start = None
        with memory.opened():
            if space is None or not _alike(space, spec.space):
                memory.starts.clear()
                space = _held(spec.space)
            if isinstance(space, KernelSpace) or space.data is not spec.data:
                spec = replace(spec, space=space)
            start = _solve(problem, spec, start=start, **options)
        solutions.append(start)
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
    return solution.alpha.shape[0], solution._function.n_features


def _check_start(spec: Spec, start: Any) -> None:
    if start is None:
        return
    if not isinstance(start, Solution):
        raise TypeError(f"start must be an earlier Solution, got {type(start).__name__}.")
    if (shape := _shape(start)) != spec.data.X.shape:
        raise ValueError(
            f"start was solved on data of shape {shape}, and this problem has {spec.data.X.shape}. "
            "Start from a solution on the same rows, or leave start out."
        )
