"""The nearest point of a set of row weights, in the metric Σ pᵢΔrᵢ², and how it moves.

It is rᵢ = prox of s·g at uᵢ − η, where η and s ≥ 0 are the multipliers of the set's two sums.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import expm1, inf, log, log1p, sqrt

import numpy as np

from dualsets._sets.reweighting import Reweighting
from dualsets._utils.numerics import EPS, secant_share
from dualsets._utils.types import Array

# How nearly each sum is met.
_ACCURACY = 1e-13
LEAST_RATIO = 1e-100


@dataclass(frozen=True, eq=False)
class Projection:
    """`rates` are the prox's derivatives, and `slopes` are g′(r) where those are not 0."""

    ratios: Array
    rates: Array
    slopes: Array
    shift: float
    step: float
    # The point that was projected, less the shift.
    moved: Array

    def with_secants(self, old: "Projection", share: float) -> "Projection":
        """For the ratios that have come to rest since `old`, the rates over that share of the way back."""
        if not len(left := ((self.rates == 0) & (old.rates > 0)).nonzero()[0]):
            return self
        rates, slopes, r = self.rates.copy(), self.slopes.copy(), self.ratios[left]
        slopes[left] = old.slopes[left]
        beyond = self.moved[left] - r - self.step * slopes[left]
        rates[left] = old.rates[left] * secant_share(share * abs(r - old.ratios[left]), abs(beyond))
        return replace(self, rates=rates, slopes=slopes)

    def normals(self, p: Array) -> list[Array]:
        """Vectors k for which p·(the Jacobian in u) = diag(p·rates) − Σ (p·rates·k)(p·rates·k)ᵀ."""
        weights, normals = p * self.rates, list[Array]()
        for normal in [np.ones(len(p)), *([self.slopes] if self.step else [])]:
            before = weights @ normal**2
            for other in normals:
                normal = normal - (weights @ (other * normal)) * other
            if (square := weights @ normal**2) > 1e-20 * before:
                normals.append(normal / np.sqrt(square))
        return normals


def project(Q: Reweighting, u: Array, p: Array, shift: float = 0.0, step: float = 0.0) -> Projection:
    """The projection of u on Q, from guesses at η and s."""
    size = Q._limits.size
    # By convexity s·size ≤ Σ pᵢuᵢ(rᵢ − 1), which bounds s.
    most = float(np.ptp(u)) / size
    if 0 < most < inf:
        shift, step = Q._multipliers(u, p, shift, step)
        if 0 < step < most and (found := _by_newton(Q, u, p, shift, step)):
            return found
    last = _on_plane(Q, u, p, shift, min(step, most))
    if size == inf:
        return last

    def excess(x: float) -> tuple[float, float]:
        """log(cost/size) at s = eˣ − 1, and minus its derivative."""
        nonlocal last
        weights, step = p * last.rates, expm1(x)
        if abs(step - last.step) > 4 * EPS * step:
            drift = float(weights @ last.slopes / (weights.sum() or 1.0))
            last = _on_plane(Q, u, p, last.shift - drift * (step - last.step), step)
            weights = p * last.rates
        if (cost := float(p @ Q._cost(last.ratios))) <= 0:
            return -inf, 0.0
        variance = weights @ (last.slopes - weights @ last.slopes / (weights.sum() or 1.0)) ** 2
        return log(cost / size), (1 + step) * float(variance) / cost

    _falling_root(excess, log1p(last.step), 1.0, _ACCURACY * max(1, 1e-2 / size), least=0.0, most=log1p(most))
    return last


def _by_newton(Q: Reweighting, u: Array, p: Array, shift: float, step: float) -> Projection | None:
    """Newton's method on η and s at once, which is several times as quick. None if the guesses are too poor."""
    size, previous = Q._limits.size, inf
    for _ in range(12):
        r, rates = Q._prox(moved := u - shift, step)
        slopes, surplus, cost = (moved - r) / step, float(p @ r) - 1, float(p @ Q._cost(r))
        error = max(abs(surplus), abs(cost / size - 1) / max(1, 1e-2 / size))
        if error <= _ACCURACY:
            return Projection(r, rates, slopes, shift, step, moved)
        if not (error < previous and cost > 0 and (mass := float((weights := p * rates).sum())) > 0):
            break
        drift = float(weights @ slopes) / mass
        if not (variance := float(weights @ np.square(slopes - drift))) > 0:
            break
        # Where g is quadratic, cost^(−1/2) is linear in s.
        change = max((2 * cost * (sqrt(cost / size) - 1) - drift * surplus) / variance, -step / 2)
        shift, step, previous = shift + surplus / mass - drift * change, step + change, error
    return None


def repaired(Q: Reweighting, ratios: Array, p: Array) -> Array:
    """A point of Q near one that is almost in it. No ratio is quite 0, since a block's weights may not be."""
    r = _on_plane(Q, ratios, p, 0.0, 0.0).ratios
    r = r / (p @ r)
    size, cost = Q._limits.size, float(p @ Q._cost(r.clip(*Q._limits[:2])))
    if cost > size:
        r = 1 + size / cost * (r - 1)
    return np.maximum(r, LEAST_RATIO)


def _on_plane(Q: Reweighting, u: Array, p: Array, shift: float, step: float) -> Projection:
    """At a given s, with η such that Σ pᵢrᵢ = 1."""
    low, high, _ = Q._limits
    r = rates = moved = u

    def surplus(eta: float) -> tuple[float, float]:
        nonlocal r, rates, moved
        moved = u - eta
        if step:
            r, rates = Q._prox(moved, step)
        else:
            r, rates = moved.clip(low, high), 1.0 * ((moved > low) & (moved < high))
        return float(p @ r) - 1, float(p @ rates)

    width = 1e-3 * (abs(shift) + step) + 1.0
    shift = _falling_root(surplus, shift, width, _ACCURACY)
    return Projection(r, rates, (moved - r) / step if step else np.zeros(len(u)), shift, step, moved)


def _falling_root(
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
