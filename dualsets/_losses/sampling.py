"""From the values of a convex function ℓ* to the graph of its slopes, through a convex quadratic spline."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.optimize import isotonic_regression

from dualsets._losses.graph import SlopeGraph
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array

# An interval is halved while its departure from a parabola exceeds this share of the loss there.
_TOLERANCE = 1e-9
_MAX_SAMPLES = 60_000
_HUGE = 1e200
_OUTWARDS = 2.0 ** np.r_[-6:10:0.5, 10:200]


class SampledConjugate:
    """Samples (a, values) of a function, close enough that the spline through them can stand for it."""

    def __init__(self, function: Callable[[Any], Any], low: float, high: float) -> None:
        self.function = function
        self.at_zero = self._at_end(0.0, high)
        if not abs(self.at_zero) < _HUGE:
            raise ValueError(
                f"The conjugate must be finite at a = 0, or its loss is unbounded below; got {self.at_zero}."
            )
        (self.low, left, left_values), (self.high, right, right_values) = self._side(low), self._side(high)
        if self.high <= 1e-30:
            raise ValueError("The conjugate must be finite for some a > 0, or its loss never grows.")
        self.a = np.r_[left[::-1], 0.0, right]
        self.values = np.r_[left_values[::-1], self.at_zero, right_values]
        self._unit = min(self.high, 1.0)
        self._size = float(np.abs(self.values[np.abs(self.a) <= self._unit]).max()) or 1e-300
        self._rounding = self._measure_rounding()
        self._refine()

    def _evaluate(self, a: Array) -> Array:
        """The function on an array, or one number at a time if it was written for numbers."""
        with np.errstate(all="ignore"):
            try:
                if (
                    a.size > 1
                    and (values := np.asarray(self.function(a.copy()), dtype=float)).shape == a.shape
                ):
                    return values
            except (TypeError, ValueError, ArithmeticError):
                pass
            return np.array([self._evaluate_one(number) for number in a])

    def _evaluate_one(self, a: float) -> float:
        try:
            return float(np.asarray(self.function(a), dtype=float).item())
        except OverflowError:
            return np.inf

    def _at_end(self, end: float, inside: float) -> float:
        """The value at an end of the domain, or its limit where a formula such as a·log a has none."""
        try:
            value = self._evaluate(np.full(2, end))[0]
        except (ValueError, ZeroDivisionError):
            value = np.nan
        if np.isnan(value) or (end and np.isinf(value)):
            value = self._evaluate(np.full(2, end * (1 - EPS) or np.copysign(1e-300, inside)))[0]
        return float(value)

    def _side(self, end: float) -> tuple[float, Array, Array]:
        """Where the domain ends on one side of 0, and the first samples from 0 towards it."""
        if end == 0:
            return 0.0, np.empty(0), np.empty(0)
        a = np.copysign(min(abs(end), 1.0), end) * _OUTWARDS
        a = a[np.abs(a) < 0.9 * abs(end)]
        values = self._evaluate(a)
        if np.isfinite(end):
            a, values = np.r_[a, end], np.r_[values, self._at_end(end, 0.0)]
        if (finite := np.abs(values) < _HUGE).all():
            return end, a, values
        count = int(finite.argmin())
        inner, outer = a[count - 1] if count else 0.0, a[count]
        for _ in range(120):
            middle = (inner + outer) / 2
            inside = abs(self._evaluate(np.full(2, middle))[0]) < _HUGE
            inner, outer = (middle, outer) if inside else (inner, middle)
        if abs(self._evaluate(np.full(2, inner))[0]) > np.sqrt(_HUGE) and np.isinf(end):
            return end, a[:count], values[:count]
        if np.isnan(values[count]):
            raise _not_finite(outer)
        return (inner if abs(inner) > 1e-30 else 0.0), *self._side(inner if abs(inner) > 1e-30 else 0.0)[1:]

    def _measure_rounding(self) -> float:
        """The function's rounding error near 0, from fourth differences over steps too short to bend it."""
        values = self._evaluate(self._unit * (0.3719 + 1.37e-6 * np.arange(40)))
        return float(np.quantile(np.abs(np.diff(values, 4)), 0.75)) / 8 + EPS * self._size

    def _noise(self) -> Array:
        """For each interval, a bound on the rounding error of the values at its ends."""
        terms = np.abs(self.values[1:]) + np.abs(self.values[:-1]) + np.abs(self.a[1:] * self._chords())
        return self._rounding * (1 + terms / self._size)

    def _chords(self) -> Array:
        return np.diff(self.values) / np.diff(self.a)

    def _refine(self) -> None:
        for _ in range(64):
            if not (finite := np.isfinite(self.values)).all():
                raise _not_finite(self.a[~finite][0])
            widths, chords, noise = np.diff(self.a), self._chords(), self._noise()
            bends, spans = np.diff(chords), widths[1:] + widths[:-1]
            concave = bends < -1e3 * (noise[1:] / widths[1:] + noise[:-1] / widths[:-1])
            if concave.any():
                place = min(self.a[1:-1][concave], key=abs)
                raise ValueError(f"The conjugate must be convex, and is not near a = {place:.4g}.")
            changes = np.pad(np.abs(np.diff(bends / spans)), 1, mode="edge")
            error = maximum_filter1d(changes, 3) * widths**2
            loss = np.abs(self.a[:-1] * chords - self.values[:-1] + self.at_zero)
            # No solution has losses many decades above the usual, so those need fewer digits.
            slack = 1 + (np.log10(1 + loss / self._size) / 3) ** 6
            rough = error > _TOLERANCE * slack * loss + 100 * noise
            rough = np.flatnonzero(rough & (widths > 1e-13 * (np.abs(self.a[1:]) + 1e-3 * self._unit)))
            if not len(rough):
                return
            if len(self.a) + len(rough) > _MAX_SAMPLES:
                break
            middles = self.a[rough] + widths[rough] / 2
            self.a = np.insert(self.a, rough + 1, middles)
            self.values = np.insert(self.values, rough + 1, self._evaluate(middles))
        raise ValueError(
            f"The conjugate is too rough to follow with {_MAX_SAMPLES} samples. Compute it in float64, "
            "from a formula and not by an iteration with a loose tolerance."
        )

    def graph(self) -> SlopeGraph:
        """The spline's slopes. Each interval has one inner knot, placed so that it meets both samples."""
        widths = np.diff(self.a)
        chords = isotonic_regression(self._chords(), weights=widths).x
        curvatures = np.diff(chords) / (widths[1:] + widths[:-1])
        slopes = np.r_[
            chords[0] - curvatures[0] * widths[0], chords + np.r_[curvatures, curvatures[-1]] * widths
        ]
        rises = np.diff(slopes)
        shares = np.divide(slopes[1:] - chords, rises, out=np.full_like(rises, 0.5), where=rises > 0)
        inner = np.minimum(self.a[:-1] + widths * shares.clip(0, 1), self.a[1:])
        between = np.arange(1, len(self.a))
        z, a = np.maximum.accumulate(np.insert(slopes, between, chords)), np.insert(self.a, between, inner)
        for end, last, earlier in ((self.low, 0, 8), (self.high, -1, -9)):
            if np.isinf(end) and abs(z[last] - z[earlier]) <= 1e-4 * abs(z[last]):
                raise ValueError(
                    f"The conjugate's slope stops at {z[last]:.4g} as a goes to {end}, so its loss is "
                    "infinite beyond that z. Bound the domain, or make it grow faster than a line."
                )
        # At an end of the domain the loss goes on as a straight line.
        if np.isfinite(self.low):
            z, a = np.r_[z[0] - 1 - abs(z[0]), z], np.r_[self.low, a]
        if np.isfinite(self.high):
            z, a = np.r_[z, z[-1] + 1 + abs(z[-1])], np.r_[a, self.high]
        distinct = np.r_[True, (np.diff(z) > 0) | (np.diff(a) > 0)]
        return SlopeGraph(z[distinct], a[distinct])

    def has_straight_piece(self) -> bool:
        """Whether the function is a line over some stretch, which is a kink of the loss."""
        widths, noise = np.diff(self.a), self._noise()
        narrow = np.minimum(widths[1:], widths[:-1])
        straight = np.diff(self._chords()) * narrow <= 10 * noise[1:]
        return bool(np.any(straight & (narrow > 3e-3 * (self._unit + np.abs(self.a[1:-1])))))


def _not_finite(a: float) -> ValueError:
    return ValueError(
        f"The conjugate is not finite at a = {a:.6g}, inside its domain. Pass the domain on which it is, "
        "as domain=(low, high)."
    )
