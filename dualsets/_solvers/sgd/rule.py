"""What one step of SGD does: the loss, the regularizer, and the schedules."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dualsets._losses.base import Loss, Scaled
from dualsets._losses.entropic import Exponential, Logistic
from dualsets._model.offsets import Offsets
from dualsets._model.regularizers import Regularizer
from dualsets._solvers.sgd.records import EXPONENTIAL, LOGISTIC, POLYLINE, RULE
from dualsets._utils.types import Array

Schedule = Callable[[int], float]

_FORMULAS: dict[type[Loss], int] = {Logistic: LOGISTIC, Exponential: EXPONENTIAL}


@dataclass(frozen=True)
class Rule:
    """`step_size` gives ηₜ and `averaging` sₜ, for t = 1, 2, ... Where one is None, `step_offset` sets it.

    With no `step_offset` either, the steps adapt to the data.
    """

    loss: Loss
    offsets: Offsets
    regularizer: Regularizer
    step_offset: float | None = None
    step_size: Schedule | None = None
    averaging: Schedule | None = None

    def __post_init__(self) -> None:
        for name in ("step_size", "averaging"):
            if not ((schedule := getattr(self, name)) is None or callable(schedule)):
                raise ValueError(
                    f"{name} must be a function of the step t, such as lambda t: 1 / t, got {schedule!r}."
                )

    @property
    def adaptive(self) -> bool:
        return self.step_size is None and self.step_offset is None

    @property
    def steep(self) -> bool:
        """Whether the loss's slope is unbounded, so that gradient steps can diverge."""
        return not np.isfinite(self.loss.conjugate_domain).all()

    def schedules(self, done: int, count: int) -> tuple[Array | float, Array]:
        """ηₜ and sₜ for the `count` steps after the first `done`. An adaptive ηₜ is NaN."""
        t, offset = np.arange(done + 1.0, done + count + 1), self.step_offset
        steps: Array | float = np.nan
        if self.step_size is not None:
            steps = _tabulate("step_size", self.step_size, done, count, np.inf)
        elif offset is not None:
            steps = 2 / (self.regularizer.penalty * (offset + t))
        if self.averaging is not None:
            return steps, _tabulate("averaging", self.averaging, done, count, 1.0)
        return steps, 4 / (t + 3) if offset is None else 2 * (offset + t) / ((t + 1) * (2 * offset + t))

    @cached_property
    def knots(self) -> Array:
        """The loss's derivative as a polyline, a row (z, ℓ′) for each knot short of overflow."""
        graph = self.loss._graph
        knots = np.column_stack([graph.z, graph.a])
        return knots[np.abs(knots).max(axis=1) < 1e150]

    @cached_property
    def record(self) -> Any:
        """The constants as the compiled loop reads them."""
        loss = self.loss
        factor, base = (loss.factor, loss.base) if isinstance(loss, Scaled) else (1.0, loss)
        steep, slope = self.steep, _typical_slope(self.knots)
        # A user's steps are gradient steps, except that `step_offset` is kept from overshooting a steep loss.
        stable = -1.0 if self.adaptive else 2.0 if steep and self.step_size is None else np.inf
        fields = (
            _FORMULAS.get(type(base), POLYLINE),
            factor,
            slope,
            4.0 if steep or loss(0.0) else np.inf,
            1e3 * max(slope, 2 * self.offsets.fit_margin) if steep and stable == np.inf else np.inf,
            stable,
            self.regularizer.penalty,
            self.regularizer.radius,
            self.offsets.fit_margin,
            self.offsets.fit_intercept,
        )
        return np.array([fields], dtype=RULE)


def _typical_slope(knots: Array) -> float:
    """ℓ′ just right of 0, or failing that its first positive value."""
    z, a = knots.T
    slope = np.interp(1e-9, z, a)
    return float(slope if slope > 0 else a[a > 0].min())


def _tabulate(name: str, schedule: Schedule, done: int, count: int, high: float) -> Array:
    values = np.fromiter(map(schedule, range(done + 1, done + count + 1)), float, count)
    if len(bad := np.flatnonzero(~((values >= 0) & (values <= high) & np.isfinite(values)))):
        wanted = "a share in [0, 1]" if high == 1 else "a finite number that is not negative"
        raise ValueError(f"{name}({done + 1 + bad[0]}) is {values[bad[0]]:g}. It must be {wanted}.")
    return values
