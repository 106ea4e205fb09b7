"""The certificate of all the problems of a batch at once.

Compiled code has repaired their dual points, and confirmed their scores (`_dualsets/smo/certificate.pxi`).
Both objectives are computed here, from the loss itself. The tests hold the result against `certify`.
"""

from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dualsets._certificate.bounds import INSIDE
from dualsets._certificate.verdict import CLEAR, Figures, size_of
from dualsets._model.batch import Batch
from dualsets._rows.matrix import dense
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array

# A gain over w = 0 that is below this share of the objective's terms may be rounding.
# With a curved loss, the solver knows the value at w = 0 only from a table, to about the second share.
_NO_GAIN, _NO_TABULATED_GAIN = 1e-14, 1e-5
_RANGE = 1e30
# Rounding of the scores below this share of the gap that is allowed is left out of account.
# Above the second, the problem is left to `drive`, which can keep more of a wide kernel's digits.
_NEGLIGIBLE, _COARSE = 1e-5, 0.3


class Measures(NamedTuple):
    """For each problem: ρ − b and ρ + b; λ; ‖v‖², which is NaN if no dual point is feasible; the ‖v‖² at
    which the sets count as meeting; the optimum at w = 0 and the size of its terms; the rounds taken; and 1
    if the solver gave up at one of its limits."""

    positive_shift: Array
    negative_shift: Array
    multiplier: Array
    square: Array
    near: Array
    trivial: Array
    trivial_size: Array
    n_iter: Array
    spent: Array

    @property
    def offsets(self) -> tuple[Array, Array]:
        """b and ρ."""
        return (self.negative_shift - self.positive_shift) / 2, (
            self.negative_shift + self.positive_shift
        ) / 2


class Points(NamedTuple):
    """A solver's answer. Each member has its aᵢ = αᵢ/pᵢ and its score v·xᵢ, for v = Σ αᵢyᵢxᵢ and w = v/λ.

    `v` has a line for each problem if the source has coordinates.
    """

    slopes: Array
    scores: Array
    v: Array
    measures: Measures


@dataclass(frozen=True, eq=False)
class Certified:
    """The problems' `figures`, and their w = Σ weightsᵢ·xᵢ over the members and b at the source's origin.

    Only those that are `settled` are solved. The others are for `drive`, which also knows when w = 0.
    """

    batch: Batch
    points: Points
    figures: Figures[Array]
    weights: Array
    intercepts: Array
    settled: np.ndarray

    def alpha(self, problem: int) -> Array:
        """The dual weights, by the source's rows."""
        members, alpha = self.batch.members, np.zeros(len(self.batch.source))
        span = members.span(problem)
        alpha[members.rows[span]] = members.p[span] * self.points.slopes[span] * INSIDE
        return alpha

    def linear(self) -> tuple[Array, Array]:
        """With the linear kernel, each problem's line of w and its b, for the rows as they were given."""
        source, members, v = self.batch.source, self.batch.members, self.points.v
        if v.shape[1]:
            coef: Array = v / self.points.measures.multiplier[:, None]
        else:
            shape = len(members), len(source)
            coef = dense(sparse.csr_array((self.weights, members.rows, members.starts), shape) @ source.X)
        return coef, self.intercepts if source.origin is None else self.intercepts - coef @ source.origin


def _rounding_cost(batch: Batch, z: Array, weights: Array, losses: Array, matters: Array) -> Array | float:
    """As in `bound_rows`, rounding in a kernel's scores counts at a kink, if it is as large as `matters`."""
    members, loss = batch.members, batch.loss
    if not batch.source.linear:
        rounding = 2 * EPS * batch.source.largest * np.sqrt(members.sums(weights * weights))
        if (rounding >= matters).any():
            rounding = members.each(rounding)
            return members.sums(members.p * (loss(z - rounding) + loss(z + rounding))) / 2 - losses
    return 0.0


def beats_zero(batch: Batch, measures: Measures, primal: Array, dual: Array) -> np.ndarray:
    """Whether each classifier gains over w = 0, by far more than its gap."""
    flat_until, steep_from = batch.loss._saturation
    gain, least = measures.trivial - primal, _NO_GAIN if flat_until == steep_from else _NO_TABULATED_GAIN
    return (primal - dual <= CLEAR * gain) & (gain > least * measures.trivial_size)


def certify_batch(batch: Batch, points: Points, tol: float) -> Certified:
    members, loss, measures, strengths = batch.members, batch.loss, points.measures, batch.strengths
    p, y, square, multiplier = members.p, members.y, measures.square, measures.multiplier
    with np.errstate(all="ignore"):
        turned, distance = y / members.each(multiplier), np.sqrt(square)
        weights = turned * p * points.slopes
        z = members.by_class(np.array(measures[:2]).T) - turned * points.scores
        intercepts, margins = measures.offsets
        conjugates = p * loss.conjugate(points.slopes)
        levels = members.sums(conjugates)
        positive = members.class_sums(conjugates)[0] if batch.offsets.geometric and levels.any() else levels
        # On a ball λ is at least ‖v‖/radius, so w is feasible.
        price = strengths * distance if batch.ball else distance / strengths * distance / 2
        dual = -levels - price
        losses = members.sums(p * loss(z))
        rounding = _rounding_cost(batch, z, weights, losses, _NEGLIGIBLE * tol * abs(dual))
        primal = losses + rounding - 2 * margins + (0.0 if batch.ball else price)
        size = size_of(primal, dual, measures.trivial_size, batch.offsets.fit_margin)
        ratio = abs(primal - dual) / size
        settled = (
            (ratio <= tol) & (rounding <= _COARSE * tol * size) & beats_zero(batch, measures, primal, dual)
        )
        if batch.offsets.fit_margin:
            settled &= (square > measures.near) | (measures.trivial_size > 0)
        # Numbers that near the ends of float64's range are for `Spec` to check.
        settled &= abs(np.log(multiplier)) < (
            log(_RANGE) if 1 / _RANGE < batch.source.largest < _RANGE else 0
        )
    figures = Figures(primal, dual, ratio, margins, positive, levels - positive, distance, measures.n_iter)
    return Certified(batch, points, figures, weights, intercepts, settled)
