"""Moving a solver's answer into the feasible set, and choosing among equally good b and ρ."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dualsets._model.offsets import Offsets
from dualsets._rows.base import Block, Largest
from dualsets._rows.moments import class_weights
from dualsets._utils.numerics import MASS_ROUNDING
from dualsets._utils.types import Array

Domain = tuple[float, float]


def survey(
    block: Block, slopes: Array, scores: Array | None, coef: Array, domain: Domain
) -> tuple[tuple[Array, Array], tuple[Any, ...]]:
    """Each row's aᵢ = αᵢ/pᵢ inside the domain and its margin yᵢ·w·xᵢ, with the sums that a repair needs."""
    margins = block.y * (block.load() @ coef if scores is None else scores)
    slopes = slopes.clip(*domain)
    sides = class_weights(block, block.p)
    full = slopes > (domain[0] + domain[1]) / 2 if np.isfinite(domain).all() else slopes >= domain[1]
    sums = [(sides * values).sum(axis=1) for values in (slopes, _room(slopes, domain), full)]
    edges = [
        np.where((sides > 0) & rows, sign * margins, -np.inf).max(axis=1)
        for rows, sign in ((full, 1), (~full, -1))
    ]
    return (slopes, margins), (*sums, Largest(np.array(edges)))


def _room(slopes: Array, domain: Domain) -> Array:
    if domain == (-np.inf, np.inf):
        return np.ones_like(slopes)
    return np.minimum(slopes - domain[0], domain[1] - slopes)


@dataclass(frozen=True)
class Repair:
    """a ↦ a + along·room(a) + shift + stretch·a, with a column of these three for each class.

    Rows inside the domain take up the error if they can, in proportion to their room. That costs the
    dual least, and makes no new support vectors. Otherwise all rows move towards an end of the domain.
    """

    coefficients: Array
    domain: Domain

    @classmethod
    def plan(cls, offsets: Offsets, masses: Array, sums: Array, room: Array) -> "Repair":
        """The repair that gives Σ αᵢ = 2 if ρ is fitted, and Σ αᵢyᵢ = 0 if b is."""
        domain = offsets.loss.conjugate_domain
        if offsets.fit_margin and not offsets.fit_intercept:
            masses, sums, room = (np.full(2, values.sum()) for values in (masses, sums, room))
            targets = np.full(2, 2.0)
        elif offsets.fit_intercept:
            shared = 1.0 if offsets.fit_margin else np.clip(sums.mean(), *np.multiply(domain, masses.min()))
            targets = np.full(2, shared)
        else:
            targets = sums
        coefficients = np.zeros((3, 2))
        for side, missing in enumerate(targets - sums):
            end = domain[int(missing > 0)]
            if abs(missing) <= 1e-15 * abs(targets[side]):
                continue
            if abs(missing) <= room[side]:
                coefficients[0, side] = missing / room[side]
            elif np.isinf(end):
                coefficients[1, side] = missing / masses[side]
            else:
                share = abs(missing) / max(abs(end * masses[side] - sums[side]), abs(missing))
                coefficients[1:, side] = share * end, -share
        return cls(coefficients, domain)

    def __call__(self, slopes: Array, y: Array) -> Array:
        if not self.coefficients.any():
            return slopes
        along, shift, stretch = self.coefficients.take((y < 0).astype(np.intp), axis=1)
        return (slopes + along * _room(slopes, self.domain) + shift + stretch * slopes).clip(*self.domain)


def break_ties(
    offsets: Offsets, masses: Array, full: Array, edges: Array, intercept: float, margin: float
) -> tuple[float, float]:
    """Where a whole interval of b or ρ is optimal, take its middle, or its finite end if it has only one.

    That happens when every row sits on a straight piece of the loss, and the rows on the steep piece (of
    weight `full`) balance the objective exactly. `edges` holds their greatest margin, and minus the least
    margin of the others. The middle is libsvm's choice; at ν_max, where
    ρ has no upper limit, the smallest ρ is taken.
    """
    low, high = offsets.loss.conjugate_domain
    if not np.isfinite([low, high]).all():
        return intercept, margin
    flat_until, steep_from = offsets.loss._saturation
    pulls = high * full + low * (masses - full)
    # The intervals of u± = ρ ∓ b over which no row leaves its piece.
    lower = np.array([edge + steep_from if edge > -np.inf else -np.inf for edge in edges[0]])
    upper = np.array([flat_until - edge if edge > -np.inf else np.inf for edge in edges[1]])

    def choose(start: float, end: float, imbalance: float, current: float) -> float:
        ends = [value for value in (start, end) if np.isfinite(value)]
        level = abs(imbalance) <= 2 * MASS_ROUNDING * np.abs(pulls).max()
        return sum(ends) / len(ends) if level and ends and np.inf > start <= end > -np.inf else current

    if offsets.fit_margin and offsets.fit_intercept:
        if high * masses.min() <= 1 + MASS_ROUNDING:
            upper = np.where(lower <= upper, np.inf, upper)
        positive = choose(lower[0], upper[0], pulls[0] - 1, margin - intercept)
        negative = choose(lower[1], upper[1], pulls[1] - 1, margin + intercept)
        return (negative - positive) / 2, (negative + positive) / 2
    if offsets.fit_margin:
        return 0.0, choose(lower.max(), upper.min(), pulls.sum() - 2, margin)
    if offsets.fit_intercept:
        return choose(max(lower[1], -upper[0]), min(upper[1], -lower[0]), pulls[0] - pulls[1], intercept), 0.0
    return 0.0, 0.0
