"""Solving one problem by independent routes, and checking that they agree."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from dualsets._api.solve import solve_quietly
from dualsets._certificate.solution import Solution
from dualsets._model.spec import Spec
from dualsets._model.stated import Stated, spec_of
from dualsets._solvers.table import REFUSALS, choose
from dualsets._utils.storage import Stored
from dualsets._utils.validation import check_choice, check_count, check_number

_ROUTES = {
    "primal": "primal (CVXPY)",
    "dual": "dual (CVXPY)",
    "auto": "auto (native)",
    "sgd": "sgd",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DualityReport(Stored):
    """What `verify_duality` returns. It prints as a table, and is true if `ok`.

    Attributes
    ----------
    solutions : dict
        The `Solution` of each route that ran, by the solver's name.
    seconds : dict
        Each route's time, with any import or compilation that it was the first to need.
    skipped : dict
        For each route that the loss or the data cannot take, the reason.
    failures : tuple of str
        Why the duality is not verified. Empty if it is.
    """

    solutions: Mapping[str, Solution]
    seconds: Mapping[str, float]
    skipped: Mapping[str, str]
    failures: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether at least two routes ran, every one is optimal, and their brackets share a point."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        row = "{:<15} {:<12} {:>16} {:>16} {:>9} {:>8}".format
        lines = [row("route", "status", "dual value", "primal value", "rel. gap", "seconds")]
        for name, s in self.solutions.items():
            numbers = f"{s.dual_value:.9g}", f"{s.primal_value:.9g}", f"{s.relative_gap:.1e}"
            lines.append(row(_ROUTES[name], s.status, *numbers, f"{self.seconds[name]:.3f}"))
        lines += [f"{_ROUTES[name]:<15} {'skipped':<12} {reason}" for name, reason in self.skipped.items()]
        if len(self.failures) == 1 and [s.status for s in self.solutions.values()] == ["optimal"]:
            low, high = _bracket(self.solutions)
            proof = f"The gap proves the optimum: by weak duality it is in [{low:.9g}, {high:.9g}]."
            return "\n".join([*lines, proof, f"Not cross-checked: {self.failures[0]}"])
        if not self.ok:
            return "\n".join(lines + [f"NOT verified: {failure}" for failure in self.failures])
        low, high = sorted(_bracket(self.solutions))
        return "\n".join(
            [*lines, f"ok: {len(self.solutions)} routes agree on an optimum in [{low:.9g}, {high:.9g}]"]
        )


def verify_duality(
    problem: Stated,
    *,
    solvers: Iterable[str] = ("primal", "dual", "auto"),
    tol: float = 1e-6,
    conic_solver: str = "CLARABEL",
    sgd_tol: float = 1e-2,
    epochs: int | None = None,
    random_state: Any = 0,
) -> DualityReport:
    """Solve the loss side, the set side and the native form, and report whether they agree.

    Each route brackets the optimum: dual_value ≤ optimum ≤ primal_value. `report.ok` needs at least two
    routes, each of them optimal, and a point that is in all their brackets. A CVXPY route is skipped if the
    loss has no expression for it, or the data is too large for it.

    Parameters
    ----------
    solvers : names of `solve`'s solvers
        Add "sgd" to include stochastic gradient descent.
    tol, conic_solver
        As in `solve`.
    sgd_tol, epochs, random_state
        For "sgd": the looser relative gap at which it counts as optimal, and its options. By default it makes
        as many passes as give 300,000 steps, and at least 5.
    """
    spec = spec_of(problem)
    listed = [solvers] if isinstance(solvers, str) else solvers
    names = list(dict.fromkeys(check_choice("Each of solvers", name, _ROUTES) for name in listed))
    if len(names) < 2:
        raise ValueError(f"solvers must name at least two routes to compare, got {names}.")
    tol, sgd_tol = check_number("tol", tol), check_number("sgd_tol", sgd_tol)
    epochs = max(5, -(-300_000 // problem.X.shape[0])) if epochs is None else check_count("epochs", epochs)
    conic = {"tol": tol, "conic_solver": conic_solver}
    options: dict[str, dict[str, Any]] = {
        "primal": conic,
        "dual": conic,
        "auto": {"tol": tol},
        "sgd": {"tol": sgd_tol, "epochs": epochs, "random_state": random_state},
    }

    solutions, seconds, skipped, failures = {}, {}, {}, []
    for name in names:
        try:
            choose(spec.narrow, name)
        except REFUSALS as reason:
            skipped[name] = str(reason)
            continue
        start = perf_counter()
        try:
            solutions[name] = solve_quietly(spec, solver=name, **options[name])
        except ArithmeticError as error:
            failures.append(f"{name} failed: {error}")
        seconds[name] = perf_counter() - start
    failures += _disagreements(spec, solutions, skipped, {name: options[name]["tol"] for name in names})
    return DualityReport(solutions=solutions, seconds=seconds, skipped=skipped, failures=tuple(failures))


def _bracket(solutions: Mapping[str, Solution]) -> tuple[float, float]:
    """The best lower bound and the best upper bound."""
    return max(s.dual_value for s in solutions.values()), min(s.primal_value for s in solutions.values())


def _too_few(solutions: Mapping[str, Solution], skipped: list[str]) -> str:
    cause = (
        f", since {' and '.join(skipped)} {'were' if len(skipped) > 1 else 'was'} skipped" if skipped else ""
    )
    return (
        f"fewer than two routes ran{cause}, so there is nothing to compare. For a second opinion, do what "
        'the reason for skipping says, or add a route to solvers, such as "sgd".'
    )


def _disagreements(
    spec: Spec, solutions: Mapping[str, Solution], skipped: Mapping[str, str], tols: dict[str, float]
) -> list[str]:
    if any(s.status == "uncertified" for s in solutions.values()):
        return ["the kernel is indefinite, so the problem is not convex and the bounds do not hold."]
    failures = [
        f"{name} stopped at a relative gap of {s.relative_gap:.2g}, above {tols[name]:g}."
        for name, s in solutions.items()
        if s.status != "optimal"
    ]
    if len(solutions) < 2:
        return [*failures, _too_few(solutions, [name for name in tols if name in skipped])]
    low, high = _bracket(solutions)
    if not low <= high + 1e-10 * max(abs(high), spec.trivial.size):
        failures.append(f"one route's lower bound, {low:.12g}, is above another's upper bound, {high:.12g}.")
    return failures
