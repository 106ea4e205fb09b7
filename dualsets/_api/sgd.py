"""`solve(solver="sgd")`: running SGD, certifying its average, and recording checkpoints."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dualsets._api.progress import gap_bar
from dualsets._certificate.certify import certify
from dualsets._certificate.solution import Classifier, Solution
from dualsets._model.functions import KernelFunction, LinearFunction
from dualsets._model.problem import Problem
from dualsets._solvers.settings import Settings
from dualsets._solvers.sgd.epochs import Epochs
from dualsets._solvers.sgd.rule import Rule, Schedule
from dualsets._solvers.sgd.stream import generator_of
from dualsets._utils.validation import check_count


@dataclass(frozen=True, eq=False)
class Checkpoint(Classifier):
    """SGD's averaged classifier f(x) = w·x + b after `t` steps, with its margin ρ."""

    t: int
    margin: float
    _function: LinearFunction | KernelFunction = field(repr=False)


def solve_sgd(
    problem: Problem,
    settings: Settings,
    *,
    verbose: bool = False,
    epochs: int | None = None,
    random_state: Any = None,
    step_size: Schedule | None = None,
    averaging: Schedule | None = None,
    checkpoints: Iterable[int] | None = None,
) -> Solution:
    """Run for the epochs or `max_iter` steps, or until the checkpoints are past and the tolerance is met."""
    rule = Rule(problem._offsets, problem.radius, problem.penalty, None, step_size, averaging)
    run = Epochs(problem, rule, generator_of(random_state))
    n_rows = len(run.block.y)
    total = n_rows * (_default_epochs(problem, n_rows) if epochs is None else check_count("epochs", epochs))
    if settings.max_iter is not None:
        total = settings.max_iter if epochs is None else min(total, settings.max_iter)
    recorded = _check_checkpoints(checkpoints, total)
    # A certificate costs about an epoch, so they are spaced ever more widely.
    certified = {n_rows * 4**k for k in range(2, 32) if n_rows * 4**k < total} | {total}
    if settings.start is not None:
        run.start_from(settings.start)
        certified.add(0)

    history, gap, last = [], np.inf, max(recorded, default=0)
    with gap_bar(verbose) as report:
        for stop in sorted(recorded | certified):
            for t in run.run_to(stop):
                report(t, gap)
            if stop in recorded:
                function, margin = run.classifier()
                history.append(Checkpoint(stop, margin, function))
            if stop in certified:
                solutions = [certify(problem, point, settings.tol) for point in run.candidates()]
                solution = min(solutions, key=lambda each: each.gap)
                report(stop, gap := solution.relative_gap)
                if gap <= settings.tol and stop >= last:
                    break
    return replace(solution, history=tuple(history))


def _default_epochs(problem: Problem, n_rows: int) -> int:
    """From 5 to 1,000: two million steps' worth, or with a kernel two billion of its entries."""
    epochs = 2e6 / n_rows if problem._gram is None else 2e9 / n_rows**2
    return int(np.clip(epochs, 5, 1000))


def _check_checkpoints(checkpoints: Any, total: int) -> set[int]:
    if not (checkpoints is None or isinstance(checkpoints, Iterable)):
        raise ValueError(f"checkpoints must be a list of steps, such as [10, 100], got {checkpoints!r}.")
    listed = () if checkpoints is None else checkpoints
    whole = (int(t) if isinstance(t, float) and t.is_integer() else t for t in listed)
    steps = {check_count("A checkpoint", t, low=0) for t in whole}
    if max(steps, default=0) > total:
        raise ValueError(
            f"The checkpoint {max(steps):,} is beyond the run's {total:,} steps, one a row in each epoch. "
            "Raise epochs or max_iter, or drop that checkpoint."
        )
    return steps
