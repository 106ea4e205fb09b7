"""A line search that reads only slopes, and so still works when values differ by mere rounding."""

from collections.abc import Callable
from math import inf, sqrt

# A slope is near enough to 0 within these shares of the first one.
_SHORT, _BEYOND = 0.2, 0.05


def line_search(
    slopes: Callable[[list[float]], list[float]], descent: float, probes: int, risk: float = inf
) -> float:
    """A length in [0, 1] near the minimum of a convex function whose slope at 0 is −descent.

    `slopes(lengths)` evaluates up to `probes` rising lengths at a time. A small slope may lie far beyond a
    kink, so a length is taken only once convexity shows that the function rises by at most `risk` there.
    """
    low, low_slope, high, high_slope, gain = 0.0, -descent, inf, inf, 0.0
    lengths = [0.5**k for k in reversed(range(probes))]
    for attempt in range(60):
        for length, slope in zip(lengths, slopes(lengths), strict=True):
            if slope <= 0 or descent <= 0:
                low, low_slope, gain = length, slope, gain - (length - low) * slope
            else:
                high, high_slope = length, slope
                break
        if low == 1:
            return 1.0
        guess = low + (high - low) * low_slope / (low_slope - high_slope) if high_slope < inf else low
        flat = high_slope <= _BEYOND * descent
        if flat and (high - low) * high_slope <= gain + risk:
            return 1.0 if high == 1 else guess
        if high <= 1.5 * low or low_slope >= -_SHORT * descent:
            if guess == low or (guess - low) * high_slope <= gain + risk:
                return guess
            if high <= 1.5 * low:
                return low
        if probes > 1:
            ratio = low / high or 0.25 ** (probes + 1)
            lengths = [high * ratio ** (k / (probes + 1)) for k in range(probes, 0, -1)]
        elif low == 0:
            lengths = [min(max(guess, 1e-3 * high), high / 3 if attempt or flat else high)]
        else:
            # Slopes steepen along the step, so that the secant falls short: lean to the middle.
            lengths = [sqrt(guess * sqrt(low * high))]
    return low
