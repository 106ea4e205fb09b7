"""The arithmetic of a loss that is known only through its conjugate."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from dualsets._losses.graph import SlopeGraph
from dualsets._losses.sampling import SampledConjugate
from dualsets._utils.types import Array, Expression, Index
from dualsets._utils.validation import read_only


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The methods of a loss whose slopes are the polyline through the knots (z, a).

    It and its conjugate are piecewise quadratic, so every method is a look-up, and the two are each
    other's conjugates to rounding. `_shift` was taken off the user's function to make the loss ≥ 0.
    """

    _z: Array
    _a: Array
    _values: Array
    _conjugates: Array
    _domain: tuple[float, float]
    _kinked: bool
    _shift: float
    _expression: Callable[[Expression], Expression] | None
    _score_unit: float = 1.0

    @classmethod
    def of(cls, function: Any, domain: Any, expression: Any) -> Self:
        if not callable(function) or not (expression is None or callable(expression)):
            raise ValueError("The conjugate, and conjugate_expression if given, must be functions of a.")
        samples = SampledConjugate(function, *_check_domain(domain))
        graph, shift = samples.graph(), max(samples.at_zero, 0.0)
        z, a, zero = graph.z, graph.a, int(np.searchsorted(graph.a, 0.0))
        values = _integrate(z, a, zero) + (shift - samples.at_zero)
        conjugates = _integrate(a, z, zero) - (shift - samples.at_zero)
        tables = map(read_only, (z, a, values, conjugates))
        domain = float(samples.low), float(samples.high)
        return cls(*tables, domain, samples.has_straight_piece(), shift, expression)  # type: ignore[call-arg]

    def __repr__(self) -> str:
        return f"Loss.from_conjugate(..., domain=({self._domain[0]:g}, {self._domain[1]:g}))"

    def value(self, z: Array) -> Array:
        k, a = self._read(self._z, self._a, z)
        return np.maximum(self._values[k] + (z - self._z[k]) * (self._a[k] / 2 + a / 2), 0.0)

    def derivative(self, z: Array) -> Array:
        return np.clip(self._read(self._z, self._a, z)[1], *self._domain)

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        return self._domain

    def expression(self, z: Expression) -> Expression:
        raise NotImplementedError(
            f"{self!r} has no CVXPY form. Write a subclass of Loss with the method expression(self, z), or "
            'use the native solver (solver="auto"), which needs none.'
        )

    def conjugate_expression(self, a: Expression) -> Expression:
        if self._expression is None:
            raise NotImplementedError(
                f"{self!r} has no CVXPY form of its conjugate. Pass conjugate_expression to "
                'Loss.from_conjugate, or use the native solver (solver="auto"), which needs none.'
            )
        return self._expression(a) - self._shift

    @property
    def _graph(self) -> SlopeGraph:
        return SlopeGraph(self._z, self._a)

    @property
    def _smooth(self) -> bool:
        return not self._kinked

    def _read(self, known: Array, wanted: Array, x: Array) -> tuple[Index, Array]:
        """The segments where one coordinate of the polyline is x, and the other coordinate there."""
        k = self._graph.segment(known, x)
        run, rise = known[k + 1] - known[k], wanted[k + 1] - wanted[k]
        with np.errstate(all="ignore"):
            return k, wanted[k] + np.where((run > 0) & (rise > 0), (x - known[k]) * (rise / run), rise)

    def _conjugate(self, a: Array) -> Array:
        k, z = self._read(self._a, self._z, a)
        return self._conjugates[k] + (a - self._a[k]) * (self._z[k] / 2 + z / 2)

    def _point(self, a: Array) -> Array:
        return self._read(self._a, self._z, a)[1]

    def _prox(self, z: Array, step: Array) -> Array:
        k = self._graph.prox_segment(z, step)
        run, rise = self._z[k + 1] - self._z[k], self._a[k + 1] - self._a[k]
        along = self._z[k] + (z - self._z[k] - step * self._a[k]) * (run / (run + step * rise))
        return np.where(rise > 0, along, z - step * self._a[k])

    def _envelope_slope(self, z: Array, a: Array, sigma: float) -> Array:
        k = self._graph.segment(self._z + self._a / sigma, z + a / sigma)
        start, rise = self._a[k], self._a[k + 1] - self._a[k]
        rate = rise / (sigma * (self._z[k + 1] - self._z[k]) + rise)
        return (start + rate * (sigma * (z - self._z[k]) + (a - start))).clip(*self._domain)


def _integrate(x: Array, y: Array, start: int) -> Array:
    """∫ y dx from the knot `start`, summed outwards so that small values keep their digits."""
    areas = np.diff(x) * (y[1:] + y[:-1]) / 2
    return np.r_[-np.cumsum(areas[:start][::-1])[::-1], 0.0, np.cumsum(areas[start:])]


def _check_domain(domain: Any) -> tuple[float, float]:
    ends = list(domain) if np.iterable(domain) else []
    if not (len(ends) == 2 and all(isinstance(end, Real) for end in ends) and ends[0] <= 0 < ends[1]):
        raise ValueError(
            f"domain must be (low, high) with low ≤ 0 < high, got {domain!r}. It is the range of the loss's "
            "slopes: without 0 the loss is unbounded below, and without a positive slope it never grows."
        )
    return float(ends[0]), float(ends[1])
