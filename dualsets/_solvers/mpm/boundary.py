"""An MPM's boundary, and the accuracy that it guarantees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dualsets._solvers.mpm.ellipsoids import deviations
from dualsets._utils.types import Array

# A class is flat along w if it deviates by less than this share of the distance between the means.
_FLAT = 1e-7


@dataclass(frozen=True, eq=False)
class Boundary:
    """f(x) = coef·x + intercept.

    `margins` are f(μ₊) and −f(μ₋), and `spreads` the classes' standard deviations of f.
    """

    coef: Array
    intercept: float
    margins: Array
    spreads: Array

    @classmethod
    def midway(cls, means: Array, factors: Sequence[Array], coef: Array, radii: Array) -> "Boundary":
        """Halfway between the ellipsoids of these radii, which is their common tangent if they touch."""
        (high, low), spreads = means @ coef, deviations(factors, coef)
        apart, widths = high - low, np.where(radii < np.inf, radii, 0.0) * spreads
        margins = widths + (apart - widths.sum()) / 2
        # A flat class would lie on the tangent itself.
        least = _FLAT * apart * (spreads <= _FLAT * apart)
        margin = min(max(margins[0], least[0]), apart - least[1])
        return cls(coef, float(margin - high), np.array([margin, apart - margin]), spreads)

    @property
    def rates(self) -> Array:
        return worst_case_rates(self.margins, self.spreads)


def worst_case_rates(margins: Array, spreads: Array) -> Array:
    """The least P(yf > 0) in each class, given the mean and deviation of yf (Cantelli's inequality)."""
    return np.square(np.maximum(margins, 0) / np.where(margins > 0, np.hypot(margins, spreads), 1.0))
