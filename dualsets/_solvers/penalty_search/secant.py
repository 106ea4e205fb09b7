"""The root of a rising function whose values are dear and a little noisy, one step at a time."""

from dataclasses import dataclass, field
from typing import Any, Generic

import numpy as np

from dualsets._certificate.verdict import Value

# Without a bracket a step is at most this long, and twice as long each time that it was.
_STRIDE = 2.0
# Slopes are believed within this range.
_SLOPES = 1e-9, 1e9


def _where(condition: Any, chosen: Any, other: Any) -> Any:
    """`np.where`, which gives a number for numbers."""
    return np.where(condition, chosen, other)[()]


@dataclass
class Secant(Generic[Value]):
    """Secant steps, which bisect when they leave the bracket or fail to shorten (Dekker and Brent).

    It follows one function, or an array of them. `slope` is a guess at first, and then the last secant's.
    """

    slope: Value
    _points: list[tuple[Value, Value]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._stride: Any = _STRIDE
        self._low: Any
        self._high: Any
        self.reopen()

    def next(self, x: Value, value: Value) -> Value:
        """Where to look, given the value at x."""
        points = self._points
        with np.errstate(all="ignore"):
            if points:
                slope = np.divide(value - points[-1][1], x - points[-1][0])
                # Where the function is flat, or noise hides its slope, the steps lengthen.
                slope = np.maximum(slope, self.slope / 8).clip(*_SLOPES)
                self.slope = _where(x == points[-1][0], self.slope, slope)
            points.append((x, value))
            low = self._low = np.where(value < 0, x, np.where(self._low < x, self._low, -np.inf))
            high = self._high = np.where(value > 0, x, np.where(self._high > x, self._high, np.inf))
            step, bracketed = -value / self.slope, high - low < np.inf
            slow = len(points) > 3 and abs(step) > abs(points[-2][0] - points[-3][0]) / 2
            bisects = bracketed & (value != 0) & (slow | (x + step <= low) | (x + step >= high))
            free = np.where(bracketed, step, np.clip(step, -self._stride, self._stride))
            self._stride = self._stride * (1 + (~bracketed & (abs(step) > self._stride)))
            return _where(bisects, (low + high) / 2, x + free)

    @property
    def width(self) -> Value:
        """The bracket's."""
        return (self._high - self._low)[()]

    @property
    def one_sided(self) -> bool:
        """Whether one function's last three points fell on one side of a bracket, and hardly came nearer."""
        values = [float(value) for _, value in self._points[-3:]]
        alike = len(values) == 3 and values[0] * values[1] > 0 < values[0] * values[2]
        return bool(alike and self.width < np.inf and abs(values[2]) > 0.3 * abs(values[0]))

    def reopen(self) -> None:
        """Forget the bracket, whose ends may have been noise."""
        self._low, self._high, self._points = np.array(-np.inf), np.array(np.inf), self._points[-1:]
