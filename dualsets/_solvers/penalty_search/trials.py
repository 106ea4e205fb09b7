"""A plain problem's solution, read as a point of the problem with a norm penalty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.solution import Solution
from dualsets._certificate.verdict import Value
from dualsets._kernels.gram import Product
from dualsets._losses.flipped import Flipped
from dualsets._model.flips import LabelFlips
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array

# A typical d log ‖v‖ / d log μ.
ELASTICITY = 0.55
# A point is offered to the certificate once it misses the budget by no more than this share.
NEAR = 0.02


class Point(NamedTuple):
    """A plain problem's slopes αᵢ/pᵢ, its scores K @ (α·y), its (b, ρ), its objective and its gap."""

    slopes: Array
    scores: Array
    offsets: Array
    value: float
    gap: float

    @classmethod
    def of(cls, space: KernelSpace, solution: Solution, warm: WarmStart) -> "Point":
        """From a solution, and the warm start that it left, which has the solver's product."""
        alpha, located = np.asarray(solution.alpha)[space.gram.numbers], space.locate(solution._function)
        assert located is not None
        known = Product(space.gram, *warm.waypoints[-1].point) if warm.waypoints else None
        scores = space.gram.dot(space.block.y * alpha, known)
        offsets = np.array([located[1], solution.margin])
        return cls(alpha / space.block.p, scores, offsets, solution.primal_value, solution.gap)


@dataclass(frozen=True, eq=False)
class Trial:
    """A `point` whose w is v/penalty, where ‖v‖ is the `distance`.

    With flips, `masses` has the three lines in which the dual is concave: (1 − q)a, qb and q, as in
    `Flipped.split`. `excess` is the share of the budget by which it is overspent.
    """

    point: Point
    penalty: float
    distance: float
    excess: float
    masses: Array | float

    @classmethod
    def of(cls, spec: Spec[KernelSpace], point: Point, penalty: float, flipped: Flipped | None) -> "Trial":
        block, regularizer, slopes = spec.space.block, spec.regularizer, point.slopes
        distance = float(np.sqrt(abs((block.y * block.p * slopes) @ point.scores)))
        excess = distance * (1 - regularizer.penalty / penalty) / regularizer.norm_penalty - 1
        if not isinstance(flips := spec.adversary, LabelFlips):
            return cls(point, penalty, distance, excess, 0.0)
        if flipped is None:
            return cls(point, penalty, distance, excess, np.outer([1, 0, 0], slopes))
        # Where the flipped shares are not unique, take those that come nearest the budget.
        least, most = (
            np.array([(1 - q) * a, q * b, q]) for a, b, q in (flipped.split(slopes, s) for s in (1, -1))
        )
        low, high = (excess + float(block.p @ each[2]) / flips.share for each in (least, most))
        excess = max(low, min(high, 0.0))
        share = (excess - low) / (high - low) if high > low else 0.0
        return cls(point, penalty, distance, excess, least + share * (most - least))

    @property
    def length(self) -> float:
        """‖w‖."""
        return self.distance / self.penalty

    @property
    def residual(self) -> float:
        """The logarithm of what is spent, as a share of the budget."""
        return float(np.log(max(1 + self.excess, 1e-12)))


def balanced(spec: Spec[KernelSpace], trials: Sequence[Trial], n_iter: int) -> Candidate:
    """The last trial, mixed with an earlier one so as to spend just the budget.

    A point that misses the budget has a gap of first order in the miss. The mixture's is of second order, and
    it takes no product with the kernel.
    """
    *earlier, last = trials
    partners = [t for t in earlier if is_partner(last.excess, t.excess, last.penalty / t.penalty)]
    # One on the same side is the poorer partner.
    other = min(
        partners, key=lambda t: abs(t.excess) * (10 if t.excess * last.excess > 0 else 1), default=last
    )
    space, regularizer, share = spec.space, spec.regularizer, 0.0
    if partners:
        cross = float((space.block.y * space.block.p * last.point.slopes) @ other.point.scores)
        excesses, distances = np.array([[t.excess, t.distance] for t in (last, other)]).T
        rate = (1 - regularizer.penalty / last.penalty) / regularizer.norm_penalty
        share = float(mixing_share(excesses, distances, cross, rate))
    parts = (
        (t.point.slopes, t.point.scores, t.penalty * t.point.offsets, t.penalty, t.masses)
        for t in (last, other)
    )
    slopes, scores, offsets, penalty, masses = (a + share * (b - a) for a, b in zip(*parts, strict=True))
    signed = space.block.y * space.block.p * slopes
    if np.ndim(masses):
        kept, flipped, q = masses
        slopes = np.array([kept / np.where(q < 1, 1 - q, 1.0), flipped / np.where(q > 0, q, 1.0), q])
    intercept, margin = offsets / penalty
    by_block = [part.T for part in space.rows.split(slopes.T)]
    return Candidate(
        signed / penalty, intercept, margin, by_block, n_iter, Product(space.gram, signed, scores)
    )


def is_partner(excess: Value, other: Value, penalty_ratio: Value) -> np.ndarray:
    """Whether the other trial is on the other side of the budget, or serves for a short extrapolation."""
    return (excess * other < 0) | ((abs(excess) < 0.3 * abs(other)) & (abs(np.log(penalty_ratio)) < 0.5))


def mixing_share(excesses: Array, distances: Array, cross: Value, rate: Value) -> Array:
    """The second of two trials' share in a mixture that has no excess.

    `cross` is the inner product of their v, and `rate` what a unit of ‖v‖ adds to the excess.
    """
    (first, second), shortfall = distances, 0.0
    for _ in range(3):
        share = (excesses[0] - rate * shortfall) / (excesses[0] - excesses[1])
        # The mixture's ‖v‖ falls short of the mixed lengths, by the angle between the two.
        mixed = first + share * (second - first)
        shortfall = mixed - np.sqrt(abs(mixed**2 - 2 * share * (1 - share) * (first * second - cross)))
    return share


def between(space: KernelSpace, trials: Sequence[Trial], penalty: float) -> Array | None:
    """α·y and its scores, interpolated between the nearest trials on the two sides of a penalty, if any."""
    below, above = ([t for t in trials if sign * (t.penalty - penalty) > 0] for sign in (-1, 1))
    if not (below and above):
        return None
    low, high = max(below, key=lambda t: t.penalty), min(above, key=lambda t: t.penalty)
    share = np.log(penalty / low.penalty) / np.log(high.penalty / low.penalty)
    ends = np.array([[space.block.y * space.block.p * t.point.slopes, t.point.scores] for t in (low, high)])
    return ends[0] + share * (ends[1] - ends[0])
