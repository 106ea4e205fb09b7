"""The part of a problem that is left once w is fixed: the intercept b and the margin ρ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dualsets._losses.base import Loss
from dualsets._utils.numerics import MASS_ROUNDING, scalar_root
from dualsets._utils.types import Array, Index


class Sum(NamedTuple):
    """The dual's constraint Σ signᵢ·αᵢ = total, with a sign of ±1 or 0 for each class, positive first.

    Its multiplier is a *shift*, which adds signᵢ·shift to each row's z = ρ − y·f(x).
    """

    signs: Array
    total: float

    def on(self, y: Array) -> Array:
        """Each row's sign."""
        return np.where(y > 0, self.signs[0], self.signs[1])


# By (fit_margin, fit_intercept). No row is in two sums.
_SUMS = {
    (True, True): (Sum(np.array([1.0, 0.0]), 1.0), Sum(np.array([0.0, 1.0]), 1.0)),
    (True, False): (Sum(np.array([1.0, 1.0]), 2.0),),
    (False, True): (Sum(np.array([1.0, -1.0]), 0.0),),
    (False, False): (),
}


def from_class_shifts(positive: float, negative: float) -> tuple[float, float]:
    """(b, ρ) from what they add to each class's z, which is ρ − b and ρ + b."""
    return float(negative - positive) / 2, float(negative + positive) / 2


def quantile(values: Array, weights: Array, mass: float) -> float:
    """The least value at or below which lies that much weight. Equal weights need no sort."""
    if weights.min() == weights.max():
        rank = np.searchsorted(weights.cumsum(), mass)
        return float(np.partition(values, rank)[rank])
    order = values.argsort()
    return float(values[order[np.searchsorted(weights[order].cumsum(), mass)]])


@dataclass(frozen=True)
class Offsets:
    """Which of ρ and b are fitted, as the columns that they add and the sums that they constrain."""

    fit_margin: bool
    fit_intercept: bool

    @property
    def free(self) -> Array:
        """For b and ρ: 1 if it is fitted, and 0 if it is held."""
        return np.array([self.fit_intercept, self.fit_margin], dtype=float)

    @property
    def sums(self) -> tuple[Sum, ...]:
        return _SUMS[self.fit_margin, self.fit_intercept]

    @property
    def geometric(self) -> bool:
        """Whether α sums to 1 in each class, so that v is the difference of two points."""
        return len(self.sums) == 2

    def held(self, intercept: float, margin: float) -> tuple[float, float]:
        """(b, ρ), with 0 for whichever is held."""
        return intercept if self.fit_intercept else 0.0, margin if self.fit_margin else 0.0

    def to_shifts(self, intercept: float, margin: float) -> Array:
        by_class = np.array([margin - intercept, margin + intercept])
        return np.array([signs @ by_class / (signs @ signs) for signs, _ in self.sums])

    def from_shifts(self, shifts: Sequence[float] | Array) -> tuple[float, float]:
        parts = (shift * signs for shift, (signs, _) in zip(shifts, self.sums, strict=True))
        return from_class_shifts(*sum(parts, np.zeros(2)))

    def groups(self, y: Array) -> tuple[Index, Array]:
        """For each row, the number of the sum that it is in and its sign there. Without sums, 0 and +1."""
        signs = self.sums[0].on(y) if self.sums else np.ones(len(y))
        return (signs == 0).astype(np.intp), signs + (signs == 0)

    def even_slopes(self, masses: Array) -> Array:
        """Each class's αᵢ/pᵢ if the sums are met evenly. The loss's slope must reach them all."""
        return sum((signs * total / (abs(signs) @ masses) for signs, total in self.sums), np.zeros(2))

    def best(self, loss: Loss, signed_scores: Array, y: Array, p: Array) -> tuple[float, float]:
        """The (b, ρ) that minimize −2ρ + Σ pᵢ ℓ(ρ − yᵢb − signed_scoresᵢ)."""
        (low, high), (flat_until, steep_from) = loss.conjugate_domain, loss._saturation
        width = float(np.ptp(signed_scores)) or 1.0

        def shift(signs: Array, total: float) -> float:
            s, weights, signs = (values[signs != 0] for values in (signed_scores, p, signs))
            if total and weights.sum() * high <= total * (1 + MASS_ROUNDING):
                return float(s.max()) + steep_from
            if total and low == 0 and flat_until == steep_from:
                # For a hinge it is a quantile.
                return quantile(s, weights, total / high) + steep_from
            pull, start = weights * signs, float(s.mean()) if total else 0.0
            return scalar_root(lambda u: float(pull @ loss.derivative(signs * u - s)) - total, start, width)

        return self.from_shifts([shift(each.on(y), each.total) for each in self.sums])

    def trivial(self, loss: Loss, masses: Array) -> "Trivial":
        """The best classifier that has w = 0."""
        signs, domain = np.array([1.0, -1.0]), loss.conjugate_domain
        if self.fit_margin:
            slopes = self.even_slopes(masses).clip(*domain)
            z = loss._point(slopes)
            intercept, margin = from_class_shifts(*z)
        else:
            flat_until, steep_from = loss._saturation
            if domain[0] == 0 and flat_until == steep_from < 0:
                # Under a hinge the heavier class sits at its kink.
                intercept, margin = self.held(float(np.sign(masses[1] - masses[0])) * steep_from, 0.0)
            else:
                intercept, margin = self.best(loss, np.zeros(2), signs, masses)
            z = -signs * intercept
            slopes = loss.derivative(z)
            if self.fit_intercept:
                # At a kink, take the slope that balances the classes.
                lighter = masses.argmin()
                slopes = np.clip(masses[lighter] * slopes[lighter] / masses, *domain)
        mean_loss = float(masses @ loss(z))
        return Trivial(intercept, margin, slopes, mean_loss, mean_loss - 2 * margin)


@dataclass(frozen=True)
class Trivial:
    """The optimum at w = 0: b, ρ, each class's αᵢ/pᵢ, the mean loss, and the objective."""

    intercept: float
    margin: float
    slopes: Array
    loss: float
    value: float

    @cached_property
    def slope_unit(self) -> float:
        """The loss's largest slope here, if that is below 1. α and v are then as small."""
        return min(float(np.abs(self.slopes).max()), 1.0) or 1.0

    @property
    def size(self) -> float:
        """The size of the objective's terms. It is 0 for a loss with no scale of its own, like NuHinge."""
        size = self.loss + 2 * abs(self.margin)
        return size if size > 1e-20 * self.slope_unit else 0.0
