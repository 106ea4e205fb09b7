"""The certificate of all the problems of a batch at once.

Compiled code has repaired their dual points, and confirmed their scores (`_dualsets/smo/certificate.pxi`).
Both objectives are computed here, from the loss itself. The tests hold the result against `certify`.
"""

from dataclasses import dataclass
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

    @property
    def shifts(self) -> Array:
        """A line (ρ − b, ρ + b) for each problem."""
        return np.array(self.measures[:2]).T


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


def _rounding_cost(batch: Batch, z: Array, rounding: Array | float, losses: Array) -> Array:
    """As in `bound_rows`, rounding in a kernel's scores counts at a kink."""
    members, loss = batch.members, batch.loss
    rounding = members.each(np.atleast_1d(rounding))
    return members.sums(members.p * (loss(z - rounding) + loss(z + rounding))) / 2 - losses


def beats_zero(batch: Batch, measures: Measures, primal: Array, dual: Array) -> np.ndarray:
    """Whether each classifier gains over w = 0, by far more than its gap."""
    flat_until, steep_from = batch.loss._saturation
    gain, least = measures.trivial - primal, _NO_GAIN if flat_until == steep_from else _NO_TABULATED_GAIN
    return (primal - dual <= CLEAR * gain) & (gain > least * measures.trivial_size)


@np.errstate(all="ignore")
def certify_batch(batch: Batch, points: Points, tol: float) -> Certified:
    members, loss, fit_margin, largest = (
        batch.members,
        batch.loss,
        batch.offsets.fit_margin,
        batch.source.largest,
    )
    turned, terms = members.y / members.each(points.measures.multiplier), np.empty((3, len(members.p)))
    weights, z = turned * members.p * points.slopes, members.by_class(points.shifts) - turned * points.scores
    terms[0], terms[1], terms[2] = (
        members.p * loss.conjugate(points.slopes),
        members.p * loss.value(z),
        weights**2,
    )
    lines = np.concatenate([*members.class_sums(terms), points.measures, [batch.strengths]])
    # A lone problem's figures are numbers, whose arithmetic is ten times as quick as that of arrays.
    lines = lines[:, 0] if len(members) == 1 else lines
    positive, (levels, losses, squares), strengths = lines[0], lines[:3] + lines[3:6], lines[-1]
    measures = Measures(*lines[6:-1])
    distance, (intercepts, margins) = np.sqrt(measures.square), measures.offsets
    # On a ball λ is at least ‖v‖/radius, so w is feasible.
    price = strengths * distance if batch.ball else distance / strengths * distance / 2
    dual, rounding = -levels - price, 0.0 if batch.source.linear else 2 * EPS * largest * np.sqrt(squares)
    matters = np.count_nonzero(rounding > _NEGLIGIBLE * tol * abs(dual))
    rounding = _rounding_cost(batch, z, rounding, losses).reshape(dual.shape) if matters else 0.0
    primal = losses + rounding - 2 * margins + (0.0 if batch.ball else price)
    size = size_of(primal, dual, measures.trivial_size, fit_margin)
    ratio = abs(primal - dual) / size
    settled = (ratio <= tol) & (rounding <= _COARSE * tol * size) & beats_zero(batch, measures, primal, dual)
    if fit_margin:
        settled &= (measures.square > measures.near) | (measures.trivial_size > 0)
    # Numbers that near the ends of float64's range are for `Spec` to check.
    most = _RANGE if 1 / _RANGE < largest < _RANGE else 1.0
    settled &= (measures.multiplier > 1 / most) & (measures.multiplier < most)
    found = primal, dual, ratio, margins, positive, levels - positive, distance, measures.n_iter, intercepts
    *figures, intercepts = np.array(found).reshape(len(found), -1)
    return Certified(batch, points, Figures(*figures), weights, intercepts, np.array(settled, ndmin=1))
