"""The nearest point of a set of row weights, in the metric Σ pᵢΔrᵢ², and how it moves.

It is rᵢ = prox of s·g at uᵢ − η, where η and s ≥ 0 are the multipliers of the set's two sums.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import expm1, inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from dualsets._sets.cloud import ACCURACY, box_shift
from dualsets._sets.reweighting import Reweighting
from dualsets._utils.numerics import EPS, falling_root, secant_share
from dualsets._utils.types import Array

LEAST_RATIO = 1e-100
# So many ratios are found at a time, whose vectors stay in the processor's cache.
_SPAN = 3 * 2**12


class Sums(NamedTuple):
    """Σ pᵢrᵢ − 1 and Σ pᵢ g(rᵢ). With the weights p·rates: their sum, and the mean and scatter of g′(r)."""

    surplus: float
    cost: float
    mass: float
    drift: float
    scatter: float


@dataclass(frozen=True, eq=False)
class Projection:
    """The prox at some η and s, which are the `shift` and the `step`."""

    Q: Reweighting
    u: Array
    p: Array
    shift: float
    step: float

    @cached_property
    def _prox(self) -> Array:
        found, (low, high, _) = np.empty((2, len(self.u))), self.Q._limits
        for span in self._spans:
            moved = self.u[span] - self.shift
            found[0, span], found[1, span] = (
                self.Q._prox(moved, self.step)
                if self.step
                else (moved.clip(low, high), (moved > low) & (moved < high))
            )
        return found

    @property
    def _spans(self) -> list[slice]:
        return [slice(start, start + _SPAN) for start in range(0, len(self.u), _SPAN)]

    @property
    def ratios(self) -> Array:
        return self._prox[0]

    def _slopes(self, units: slice | np.ndarray) -> Array:
        """g′(r), where the prox's rate is not 0."""
        return (self.u[units] - self.shift - self.ratios[units]) / (self.step or inf)

    @cached_property
    def sums(self) -> Sums:
        totals = np.zeros(5)
        for span in self._spans:
            p, (r, rates), slopes = self.p[span], self._prox[:, span], self._slopes(span)
            pulls = (weights := p * rates) * slopes
            totals += p @ r, p @ self.Q._cost(r), weights.sum(), pulls.sum(), pulls @ slopes
        total, cost, mass, first, second = totals.tolist()
        drift = first / (mass or 1.0)
        return Sums(total - 1, cost, mass, drift, max(second - drift * first, 0.0))

    def jacobian(
        self,
        old: "Projection | None" = None,
        secant: float = 0.0,
        weigh: Callable[[Array, Array], Array] = np.multiply,
    ) -> tuple[Array, list[Array]]:
        """Weights d and vectors k for which p·(the Jacobian in u) = diag(d) − Σ (d·k)(d·k)ᵀ.

        A ratio that has come to rest since `old` gets the rate of a secant over that share of the way back.
        d is `weigh(p, rates)`, which may be a sample.
        """
        (r, rates), slopes, normals = self._prox, self._slopes(slice(None)), list[Array]()
        if old is not None and len(left := ((rates == 0) & (old._prox[1] > 0)).nonzero()[0]):
            slopes[left] = old._slopes(left)
            beyond = self.u[left] - self.shift - r[left] - self.step * slopes[left]
            shares = secant_share(secant * abs(r[left] - old.ratios[left]), abs(beyond))
            rates = rates.copy()
            rates[left] = old._prox[1, left] * shares
        weights = weigh(self.p, rates)
        for normal in [np.ones(len(r)), *([slopes] if self.step else [])]:
            before = weights @ normal**2
            for other in normals:
                normal = normal - (weights @ (other * normal)) * other
            if (square := weights @ normal**2) > 1e-20 * before:
                normals.append(normal / np.sqrt(square))
        return weights, normals


def project(
    Q: Reweighting, u: Array, p: Array, shift: float = 0.0, step: float = 0.0, slack: float = 1.0
) -> Projection:
    """The projection of u on Q, from guesses at η and s. Its sums may have `slack` times their error."""
    if (size := Q._limits.size) == inf:
        return _on_plane(Q, u, p, shift, 0.0)
    if known := Q._multipliers(u, p, shift, step):
        return Projection(Q, u, p, *known)
    # By convexity s·size ≤ Σ pᵢuᵢ(rᵢ − 1), which bounds s.
    most, accuracy = float(np.ptp(u)) / size, ACCURACY * max(1, 1e-2 / size)
    for guess in _guesses(Projection(Q, u, p, shift, step)):
        if 0 < guess.step < most and (found := _by_newton(guess, accuracy, slack)):
            return found
    last = _on_plane(Q, u, p, shift, min(step, most))

    def excess(x: float) -> tuple[float, float]:
        """log(cost/size) at s = eˣ − 1, and minus its derivative."""
        nonlocal last
        if abs((step := expm1(x)) - last.step) > 4 * EPS * step:
            last = _on_plane(Q, u, p, last.shift - last.sums.drift * (step - last.step), step)
        cost = last.sums.cost
        return (log(cost / size), (1 + step) * last.sums.scatter / cost) if cost > 0 else (-inf, 0.0)

    falling_root(excess, log1p(last.step), 1.0, accuracy, least=0.0, most=log1p(most))
    return last


def _guesses(given: Projection) -> Iterator[Projection]:
    """The given one, and then the projection that a parabola in place of g would give."""
    yield given
    Q, u, p = given.Q, given.u, given.p
    bend, mean = float(Q._cost(np.array([0.9, 1.1])).sum()) / 0.1**2, float(p @ u)
    if bend > 0:
        shrinking = sqrt(bend * float(p @ np.square(u - mean)) / (2 * Q._limits.size))
        yield Projection(Q, u, p, mean - 1, (shrinking - 1) / bend)


def _by_newton(guess: Projection, accuracy: float, slack: float) -> Projection | None:
    """Newton's method on η and s at once, which is quicker. None if the guess is too poor."""
    size, previous = guess.Q._limits.size, inf
    for _ in range(12):
        surplus, cost, mass, drift, scatter = guess.sums
        if (error := max(abs(surplus) / ACCURACY, abs(cost / size - 1) / accuracy)) <= slack:
            return guess
        if not (error < previous and min(cost, mass, scatter) > 0):
            break
        # Where g is quadratic, cost^(−1/2) is linear in s.
        change = max((2 * cost * (sqrt(cost / size) - 1) - drift * surplus) / scatter, -guess.step / 2)
        shift, previous = guess.shift + surplus / mass - drift * change, error
        guess = Projection(guess.Q, guess.u, guess.p, shift, guess.step + change)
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
    if not step:
        return Projection(Q, u, p, box_shift(u, p, *Q._limits[:2], 1.0, shift), 0.0)
    last = Projection(Q, u, p, shift, step)

    def surplus(eta: float) -> tuple[float, float]:
        nonlocal last
        last = Projection(Q, u, p, eta, step)
        return last.sums.surplus, last.sums.mass

    falling_root(surplus, shift, 1e-3 * (abs(shift) + step) + 1.0, ACCURACY)
    return last
