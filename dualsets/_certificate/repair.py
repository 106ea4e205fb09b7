"""Moving a solver's answer into the feasible set, and choosing among equally good b and ρ."""

from dataclasses import dataclass

import numpy as np

from dualsets._model.offsets import Offsets
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, Largest, PerBlock, Summary
from dualsets._rows.matrix import scores_of
from dualsets._rows.moments import class_weights
from dualsets._sets.error_bars import ErrorBars
from dualsets._utils.numerics import MASS_ROUNDING
from dualsets._utils.types import Array, Matrix

Domain = tuple[float, float]


def survey(
    block: Block,
    slopes: Array,
    scores: Array | None,
    radii: Matrix,
    coef: Array,
    domain: Domain,
    bars: ErrorBars | None,
) -> tuple[tuple[Array, Array], Summary]:
    """Each row's aᵢ = αᵢ/pᵢ inside the domain and its least yᵢ·w·xᵢ, with the sums for a repair."""
    signed_scores = block.y * (scores_of(block.load(single=True), coef) if scores is None else scores)
    if bars is not None:
        signed_scores -= bars.support(radii, coef)
    slopes = slopes.clip(*domain)
    sides = class_weights(block, block.p)
    sums = [(sides * values).sum(axis=1) for values in (slopes, _room(slopes, domain), _full(slopes, domain))]
    return (slopes, signed_scores), tuple(sums)


def _full(slopes: Array, domain: Domain) -> np.ndarray:
    """The rows that are nearer the top of the domain. It matters only if both ends are finite."""
    return slopes > (float(domain[0]) + float(domain[1])) / 2


def _edges(block: Block, state: tuple[Array, Array], domain: Domain) -> tuple[None, Summary]:
    """By class, the greatest signed score of the full rows, and minus the least of the others."""
    (slopes, signed_scores), sides = state, np.array([block.y > 0, block.y < 0])
    full = _full(slopes, domain)
    edges = [
        np.where(sides & rows, sign * signed_scores, -np.inf).max(axis=1)
        for rows, sign in ((full, 1), (~full, -1))
    ]
    return None, (Largest(np.array(edges)),)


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
    def plan(cls, offsets: Offsets, domain: Domain, masses: Array, sums: Array, room: Array) -> "Repair":
        """The repair that meets the offsets' sums."""
        # Arithmetic on so few numbers is far quicker outside NumPy.
        sides = [[*side] for side in zip(masses.tolist(), sums.tolist(), room.tolist(), strict=True)]
        targets, coefficients = sums.tolist(), np.zeros((3, 2))
        for signs, total in offsets.sums:
            if not total:
                low, high = (end * min(masses.tolist()) for end in domain)
                targets = 2 * [min(max(_common_sum(sums, room), low), high)]
            elif all(signs.tolist()):
                # Classes that share a sum are repaired as one.
                targets, sides = 2 * [total], 2 * [[one + other for one, other in zip(*sides, strict=True)]]
            else:
                targets[signs.argmax()] = total
        for side, (target, (mass, given, spare)) in enumerate(zip(targets, sides, strict=True)):
            missing = target - given
            end = domain[int(missing > 0)]
            if abs(missing) <= 1e-15 * abs(target):
                continue
            if abs(missing) <= spare + MASS_ROUNDING * abs(target):
                coefficients[0, side] = missing / max(spare, abs(missing))
            elif np.isinf(end):
                coefficients[1, side] = missing / mass
            else:
                share = abs(missing) / max(abs(end * mass - given), abs(missing))
                coefficients[1:, side] = share * end, -share
        return cls(coefficients, domain)

    def __call__(self, slopes: Array, y: Array) -> Array:
        if not self.coefficients.any():
            return slopes
        along, shift, stretch = self.coefficients.take((y < 0).astype(np.intp), axis=1)
        return (slopes + along * _room(slopes, self.domain) + shift + stretch * slopes).clip(*self.domain)


def _common_sum(sums: Array, room: Array) -> float:
    """Where the two classes' sums meet: midway, unless the lesser has no room to rise that far."""
    lesser = int(sums.argmin())
    return float(min((sums[0] + sums[1]) / 2, sums[lesser] + room[lesser]))


def break_ties(
    spec: Spec, state: PerBlock, full: Array, intercept: float, margin: float
) -> tuple[float, float]:
    """Where a whole interval of b or ρ is optimal, take its middle, or its finite end if it has only one.

    That happens when every row sits on a straight piece of the loss, and the rows on the steep piece (of
    weight `full`) balance the objective exactly. `state` and `full` are from `survey`.
    The middle is libsvm's choice. At ν_max, where ρ has no upper limit, it is the least.
    """
    offsets, masses, (low, high) = spec.offsets, spec.data.masses, spec.loss.conjugate_domain
    if high - low == np.inf:
        return intercept, margin
    pulls = high * full + low * (masses - full)
    rounding = 2 * MASS_ROUNDING * np.abs(pulls).max()
    balanced = [abs(signs @ pulls - total) <= rounding for signs, total in offsets.sums]
    if not any(balanced):
        return intercept, margin
    flat_until, steep_from = spec.loss._saturation
    edges = spec.space.rows.sweep(_edges, state, reads_rows=False, domain=(low, high))[1][0].value
    # The intervals of u± = ρ ∓ b over which no row leaves its piece.
    lower = np.array([edge + steep_from if edge > -np.inf else -np.inf for edge in edges[0]])
    upper = np.array([flat_until - edge if edge > -np.inf else np.inf for edge in edges[1]])

    if offsets.geometric and high * masses.min() <= 1 + MASS_ROUNDING:
        upper = np.where(lower <= upper, np.inf, upper)

    def choose(signs: Array, balanced: bool, current: float) -> float:
        start = np.where(signs > 0, lower, -upper)[signs != 0].max()
        end = np.where(signs > 0, upper, -lower)[signs != 0].min()
        ends = [value for value in (start, end) if np.isfinite(value)]
        return sum(ends) / len(ends) if balanced and ends and np.inf > start <= end > -np.inf else current

    shifts = zip(offsets.sums, balanced, offsets.to_shifts(intercept, margin), strict=True)
    return offsets.from_shifts([choose(each.signs, tied, shift) for each, tied, shift in shifts])
