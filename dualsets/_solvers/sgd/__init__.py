"""Averaged stochastic gradient descent, on dense rows, sparse rows, random features or a kernel."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dualsets._certificate.solution import Classifier
from dualsets._model.functions import Function
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.schema import FLOATS, Schema
from dualsets._solvers.driver import Driver
from dualsets._solvers.sgd.epochs import Epochs
from dualsets._solvers.sgd.rule import Rule, Schedule
from dualsets._solvers.sgd.stream import generator_of
from dualsets._utils.validation import check_count


@dataclass(frozen=True, eq=False)
class Checkpoint(Classifier):
    """SGD's averaged classifier f(x) = w·x + b after `t` steps, with its margin ρ."""

    t: int
    margin: float
    _function: Function = field(repr=False)
    _classes: np.ndarray | None = field(default=None, repr=False)
    _schema: Schema = field(default=FLOATS, repr=False)


def require(spec: Spec) -> None:
    if not spec.plain:
        raise ValueError(
            'solver="sgd" takes only a Euclidean radius or a penalty: no other norm, norm_penalty, '
            'constraints, perturbation, reweighting or Wasserstein ball. The native solver (solver="auto") '
            "takes them all."
        )
    spec.data.rows.whole('solver="sgd"')


def run(
    driver: Driver,
    epochs: int | None = None,
    random_state: Any = None,
    step_size: Schedule | None = None,
    averaging: Schedule | None = None,
    checkpoints: Iterable[int] | None = None,
) -> None:
    """Run for the epochs or `max_iter` steps, or until the checkpoints are past and the tolerance is met."""
    spec, settings = driver.spec, driver.settings
    rule = Rule(spec.loss, spec.offsets, spec.regularizer, None, step_size, averaging)
    passes = Epochs(spec, rule, generator_of(random_state))
    n_rows = len(passes.block.y)
    total = n_rows * (_default_epochs(spec, n_rows) if epochs is None else check_count("epochs", epochs))
    if settings.max_iter is not None:
        total = settings.max_iter if epochs is None else min(total, settings.max_iter)
    recorded = _check_checkpoints(checkpoints, total)
    # A certificate costs about an epoch, so they are spaced ever more widely.
    certified = {n_rows * 4**k for k in range(2, 32) if n_rows * 4**k < total} | {total}
    if settings.warm.solution is not None:
        passes.start_from(settings.warm.solution)
        certified.add(0)

    history, last = [], max(recorded, default=0)
    for stop in sorted(recorded | certified):
        for t in passes.run_to(stop):
            settings.report(t, driver.best.relative_gap if driver.best else np.inf)
        if stop in recorded:
            coef, intercept, margin = passes.average()
            function = spec.space.function(coef, intercept)
            history.append(Checkpoint(stop, margin, function, spec.data.classes, spec.data.schema))
        if stop in certified:
            driver.restart()
            driver.follow(passes.candidates())
            if driver.over and stop >= last:
                break
    driver.best = replace(driver.result, history=tuple(history))


def _default_epochs(spec: Spec, n_rows: int) -> int:
    """From 5 to 1,000: two million steps' worth, or with a kernel two billion of its entries."""
    epochs = 2e6 / n_rows if isinstance(spec.space, ColumnSpace) else 2e9 / n_rows**2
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
