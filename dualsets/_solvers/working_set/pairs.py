"""The compiled inner solver: exact line searches on pairs of rows, chosen by second-order gain.

It minimizes Σ pᵢ ℓ*(aᵢ) plus a quadratic. Raising row i by t changes αᵢ = pᵢaᵢ by signsᵢ·t, and a step
raises one row of a group and lowers another by as much, which keeps the group's constraint.
"""

import numpy as np

from dualsets._solvers.working_set.line import BLOCKED, cost, locate, walk
from dualsets._solvers.working_set.pieces import Pieces
from dualsets._utils.compiled import bits_of, compiled
from dualsets._utils.types import Array

_FAST = {"contract", "nnan", "ninf", "nsz", "arcp"}
# A row's number is kept in a score's last bits, so that one vectorized maximum finds both.
_ROW_BITS = 2**12 - 1


@compiled(fastmath=_FAST)
def _cheapest(gradient: Array, costs: Array, sign: float) -> int:
    """The row with the least sign·gradient + costs."""
    best = 2**63 - 1
    for row in range(len(costs)):
        bits = bits_of(sign * gradient[row] + costs[row])
        # Flipping a negative number's magnitude puts all floats in the order of their bits.
        best = min(best, ((bits ^ ((bits >> 63) & (2**63 - 1))) & ~_ROW_BITS) | row)
    return best & _ROW_BITS


@compiled(fastmath=_FAST)
def _partner(
    gradient: Array, lower: Array, bends: Array, line: Array, up: float, bend: float, tiny: float
) -> int:
    """The row whose lowering gains most, given the raised row's cost `up`, bend and line of the matrix."""
    best = 0
    for row in range(len(lower)):
        violation = max(gradient[row] - lower[row] - up, 0.0)
        gain = violation * violation / max(bend + bends[row] - 2 * line[row], tiny)
        best = max(best, (bits_of(gain) & ~_ROW_BITS) | row)
    return best & _ROW_BITS


@compiled(fastmath=_FAST)
def _pull(gradient: Array, first: Array, second: Array, step: float, second_step: float) -> None:
    for row in range(len(gradient)):
        gradient[row] += step * first[row] - second_step * second[row]


@compiled
def descend(
    matrix: Array,
    gradient: Array,
    a: Array,
    p: Array,
    signs: Array,
    groups: np.ndarray,
    paired: bool,
    pieces: Pieces,
    shrink: float,
    max_steps: int,
) -> int:
    """Update `a` and `gradient` until the worst violation is `shrink` times the first. Returns the steps.

    `matrix` and `gradient` are the quadratic's, in the raised direction. Group g is the rows from
    groups[g] to groups[g + 1]. Unless `paired` there is no constraint, and rows move alone.
    """
    n = len(a)
    places = locate(pieces, a)
    raising, lowering, bends = np.empty(n), np.empty(n), np.empty(n)
    tiny = 1e-300
    for row in range(n):
        raising[row] = cost(pieces, a[row], places[row], signs[row])
        lowering[row] = cost(pieces, a[row], places[row], -signs[row])
        bends[row] = matrix[row, row] + pieces.bend[places[row]] / p[row]
        tiny = max(tiny, 1e-15 * abs(matrix[row, row]))
    goal, idle, n_groups = 0.0, 0, len(groups) - 1
    for g in range(n_groups):
        least, most = BLOCKED, -BLOCKED
        for row in range(groups[g], groups[g + 1]):
            least, most = min(least, gradient[row] + raising[row]), max(most, gradient[row] - lowering[row])
        goal = max(goal, shrink * (most - least if paired else max(most, -least)))

    # The groups take turns, until a whole round finds nothing to do.
    for count in range(max_steps):
        if idle == n_groups:
            return count
        idle += 1
        start = groups[count % n_groups]
        span = slice(start, groups[count % n_groups + 1])
        i = start + _cheapest(gradient[span], raising[span], 1.0)
        j = start + _cheapest(gradient[span], lowering[span], -1.0)
        up, down = gradient[i] + raising[i], lowering[j] - gradient[j]
        if -(up + down if paired else min(up, down)) <= goal:
            continue
        if paired:
            j = start + _partner(
                gradient[span], lowering[span], bends[span], matrix[i, span], up, bends[i], tiny
            )
            bend = max(matrix[i, i] + matrix[j, j] - 2 * matrix[i, j], tiny)
            step = walk(pieces, a, places, p, (i, j), (signs[i], -signs[j]), gradient[i] - gradient[j], bend)
            _pull(gradient, matrix[i], matrix[j], step, step)
        else:
            i, j, way = (i, i, 1.0) if up < down else (j, j, -1.0)
            bend = max(matrix[i, i], tiny)
            step = walk(pieces, a, places, p, (i, -1), (way * signs[i], 0.0), way * gradient[i], bend)
            _pull(gradient, matrix[i], matrix[i], way * step, 0.0)
        if step > 0:
            idle = 0
        for row in (i, j):
            raising[row] = cost(pieces, a[row], places[row], signs[row])
            lowering[row] = cost(pieces, a[row], places[row], -signs[row])
            bends[row] = matrix[row, row] + pieces.bend[places[row]] / p[row]
    return max_steps


@compiled(fastmath=_FAST)
def orient(matrix: Array, signs: Array, factor: float) -> None:
    """Multiply entry (i, j) by factor·signsᵢ·signsⱼ, in place."""
    for i in range(len(signs)):
        line, scale = matrix[i], factor * signs[i]
        for j in range(len(signs)):
            line[j] *= scale * signs[j]
