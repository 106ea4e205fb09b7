"""What every iterative solver is told."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dualsets._solvers.warm_start import WarmStart


def silently(n_iter: int, gap: float) -> None:
    """The report that nobody hears."""


@dataclass(frozen=True)
class Settings:
    """`max_iter` None means the solver's own limit. `report(n_iter, gap)` takes an estimate of the gap.

    `near` lets a solver stop, whatever the gap, once it has shown the sets to be no further apart.
    """

    tol: float
    max_iter: int | None = None
    warm: WarmStart = field(default_factory=WarmStart)
    report: Callable[[int, float], None] = silently
    near: float = 0.0
