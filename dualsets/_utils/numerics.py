"""Root finding for monotone functions, which may jump, and their secants."""

from collections.abc import Callable
from math import inf

import numpy as np
from scipy.optimize import brentq

from dualsets._utils.types import Array, Index

EPS = float(np.finfo(float).eps)
# How far a class's total weight may miss its mark through rounding alone.
MASS_ROUNDING = 1e-12


def invert_increasing(
    function: Callable[[Array, Index], Array],
    target: Array,
    bracket: tuple[Array, Array],
    values: tuple[Array, Array],
) -> Array:
    """Solve function(x) = target elementwise, to rounding, inside the given brackets.

    `function(x, index)` evaluates the elements at `index`; `values` holds its values at the brackets'
    ends. The steps are Anderson–Björck secants, and every fourth one bisects.
    """
    old, new = bracket
    root = np.empty_like(target)
    index = np.arange(target.size)
    with np.errstate(all="ignore"):
        old_error, new_error = values[0] - target, values[1] - target
        for step in range(800):
            x = old + (new - old) * (old_error / (old_error - new_error))
            secant = np.isfinite(x + old_error + new_error) & (step % 4 != 3)
            x = np.where(secant, x, old / 2 + new / 2)
            error = function(x, index) - target
            root[index] = x
            crossed = (error > 0) != (new_error > 0)
            damping = 1 - error / new_error
            old_error = np.where(crossed, new_error, old_error * np.where(damping > 0, damping, 0.5))
            old, new, new_error = np.where(crossed, new, old), x, error
            going = (np.abs(error) > 2 * EPS * np.abs(target)) & (
                np.abs(new - old) > 2 * EPS * np.abs(new) + 1e-30
            )
            if not going.any():
                return root
            index, target, old, new = index[going], target[going], old[going], new[going]
            old_error, new_error = old_error[going], new_error[going]
    raise ArithmeticError("A root search did not converge: the function is not monotone in its bracket.")


def falling_root(
    function: Callable[[float], tuple[float, float]],
    x: float,
    width: float,
    accuracy: float,
    least: float = -inf,
    most: float = inf,
) -> float:
    """Newton's method within a bracket, for a falling function that returns its value and its rate of fall.

    It ends at the last x that it evaluated, which is `least` or `most` if the root lies beyond.
    """
    low, high, previous = -inf, inf, inf
    for _ in range(300):
        value, rate = function(x)
        low, high = (x, high) if value > 0 else (low, x)
        if abs(value) <= accuracy or high - low <= 4 * EPS * abs(x) or high == least or low == most:
            break
        move = value / rate if rate > 0 and abs(value) < inf else (inf if value > 0 else -inf)
        if abs(move) <= 2 * EPS * abs(x):
            break
        if high - low == inf:
            move, width = min(max(move, -width), width), 8 * width
        elif not (low < x + move < high and abs(move) < previous / 2):
            move = (low + high) / 2 - x
        x, previous = min(max(x + move, least), most), abs(move) if high - low < inf else inf
    return x


def secant_share(rise: Array, flat: Array) -> Array:
    """The mean slope of a function over a stretch where it has slope 1 and one where it is flat.

    A share too small to matter is 0, so that its row can be left out.
    """
    return np.divide(rise, rise + flat, out=np.zeros(rise.shape), where=rise > 1e-3 * flat)


def scalar_root(function: Callable[[float], float], start: float, width: float) -> float:
    """Where a non-decreasing function changes sign, searching outwards from `start` in steps of `width`."""

    def bounded(x: float) -> float:
        with np.errstate(over="ignore"):
            return min(max(function(x), -1e100), 1e100)

    first = bounded(start)
    if first == 0:
        return start
    near, step = start, -width if first > 0 else width
    for _ in range(500):
        far = near + step
        if bounded(far) * np.sign(first) <= 0:
            return float(brentq(bounded, near, far, xtol=EPS * width, rtol=4 * EPS, maxiter=2000))
        near, step = far, 4 * step
    raise ArithmeticError("A root search found no change of sign: the function never reaches zero.")
