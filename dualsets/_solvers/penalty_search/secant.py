"""The root of a rising function whose values are dear and a little noisy, one step at a time."""

from dataclasses import dataclass, field

import numpy as np

# The longest step of the first, which doubles each time that it is taken.
_STRIDE = 2.0
# Slopes are believed within this range.
_SLOPES = 1e-9, 1e9


@dataclass
class Secant:
    """Secant steps, which bisect when they leave the bracket or fail to shorten (Dekker and Brent).

    `slope` is a guess at first, and then the last secant's.
    """

    slope: float
    low: float = -np.inf
    high: float = np.inf
    _stride: float = _STRIDE
    _points: list[tuple[float, float]] = field(default_factory=list)

    def next(self, x: float, value: float) -> float:
        """Where to look, given the value at x."""
        points = self._points
        if points and x != points[-1][0]:
            slope = (value - points[-1][1]) / (x - points[-1][0])
            # Where the function is flat, or noise hides its slope, the steps lengthen.
            self.slope = float(np.clip(max(slope, self.slope / 8), *_SLOPES))
        points.append((x, value))
        if value < 0:
            self.low, self.high = x, self.high if self.high > x else np.inf
        elif value > 0:
            self.low, self.high = self.low if self.low < x else -np.inf, x
        step = -value / self.slope
        if np.isfinite(self.high - self.low):
            slow = len(points) > 3 and abs(step) > abs(points[-2][0] - points[-3][0]) / 2
            if not value or (self.low < x + step < self.high and not slow):
                return x + step
            return (self.low + self.high) / 2
        if abs(step) > self._stride:
            step, self._stride = np.sign(step) * self._stride, 2 * self._stride
        return x + step

    @property
    def one_sided(self) -> bool:
        """Whether the last three points all fell on one side of a bracket, and hardly nearer the root."""
        values = [value for _, value in self._points[-3:]]
        alike = len(values) == 3 and values[0] * values[1] > 0 < values[0] * values[2]
        return alike and self.high - self.low < np.inf and abs(values[2]) > 0.3 * abs(values[0])

    def reopen(self) -> None:
        """Forget the bracket, whose ends may have been noise."""
        self.low, self.high, self._points = -np.inf, np.inf, self._points[-1:]
