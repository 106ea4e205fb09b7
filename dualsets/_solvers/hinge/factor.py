"""A Cholesky factor that rows join and leave, each at the cost of a triangular solve.

Its matrix is K + shift·[i and j are in one group] + a tiny ridge. The shift changes nothing along moves that
keep the groups' sums, and makes the matrix definite wherever K is so along them. Where K is not, the ridge
turns the Newton step into a long move along the flat direction, which ends at a bound.
"""

import numpy as np

from dualsets._solvers.hinge.state import Factor
from dualsets._utils.loops import dot, inner, vectorized
from dualsets._utils.types import Array

# Places in `Factor.counts`, and the line of `Factor.sides` before the groups'.
SLOTS, EMPTY = 0, 1
GRADIENT = 0
# As a share of the diagonal: somewhat above the rounding of a pivot.
_RIDGE = 2e-14


@vectorized
def forward(R: Array, inverse: Array, x: Array) -> None:
    """x ← R⁻ᵀx."""
    n = len(x)
    for first in range(0, n, 4):
        end = min(first + 4, n)
        for i in range(first, end):
            value = x[i]
            for j in range(first, i):
                value -= R[j, i] * x[j]
            x[i] = value * inverse[i]
        if end < n:
            a, b, c, d = R[first, end:], R[first + 1, end:], R[first + 2, end:], R[first + 3, end:]
            xa, xb, xc, xd, rest = x[first], x[first + 1], x[first + 2], x[first + 3], x[end:]
            for k in range(n - end):
                rest[k] -= xa * a[k] + xb * b[k] + xc * c[k] + xd * d[k]


@vectorized
def backward(R: Array, inverse: Array, x: Array, start: int, stop: int) -> None:
    """x ← R⁻¹x in the places from `start` to `stop`, given that the later ones are done."""
    n = len(x)
    for end in range(stop, start, -4):
        first = max(end - 4, start)
        a, b = R[end - 1, end:], R[max(end - 2, first), end:]
        c, d = R[max(end - 3, first), end:], R[first, end:]
        sa = sb = sc = sd = 0.0
        rest = x[end:]
        for k in range(n - end):
            sa += a[k] * rest[k]
            sb += b[k] * rest[k]
            sc += c[k] * rest[k]
            sd += d[k] * rest[k]
        for i in range(end - 1, first - 1, -1):
            value = x[i] - sa
            for j in range(i + 1, end):
                value -= R[i, j] * x[j]
            x[i] = value * inverse[i]
            sa, sb, sc = sb, sc, sd


@inner
def append(factor: Factor, row: int, group: int, column: Array, diagonal: float) -> None:
    """Give a slot to a row, from its `column` of the matrix, which is overwritten."""
    n = factor.counts[SLOTS]
    forward(factor.R, factor.inverse, column)
    for i in range(n):
        factor.R[i, n] = column[i]
    pivot = np.sqrt(max(diagonal - dot(column, column), 0.0) + _RIDGE * diagonal)
    factor.R[n, n], factor.inverse[n], factor.rows[n] = pivot, 1 / pivot, row
    factor.sides[GRADIENT, n] = 0.0
    for other in range(2):
        side = factor.sides[1 + other]
        side[n] = ((other == group) - dot(column, side)) / pivot
    factor.counts[SLOTS] += 1


@vectorized
def remove(factor: Factor, slot: int) -> None:
    """Empty a slot, by rotating its line of R into the lines below."""
    R, sides, n = factor.R, factor.sides, factor.counts[SLOTS]
    for i in range(slot + 1, n):
        if factor.rows[i] < 0:
            continue
        pivot = np.sqrt(R[i, i] * R[i, i] + R[slot, i] * R[slot, i])
        inverse = 1 / pivot
        cos, sin = R[i, i] * inverse, R[slot, i] * inverse
        R[i, i], factor.inverse[i] = pivot, inverse
        line, spike = R[i, i + 1 : n], R[slot, i + 1 : n]
        for k in range(len(line)):
            line[k], spike[k] = cos * line[k] + sin * spike[k], cos * spike[k] - sin * line[k]
        for k in range(3):
            own, other = sides[k, i], sides[k, slot]
            sides[k, i], sides[k, slot] = cos * own + sin * other, cos * other - sin * own
    factor.rows[slot], factor.inverse[slot] = -1, 0.0
    for k in range(3):
        sides[k, slot] = 0.0
    factor.counts[EMPTY] += 1
    while factor.counts[SLOTS] and factor.rows[factor.counts[SLOTS] - 1] < 0:
        factor.counts[SLOTS] -= 1
        factor.counts[EMPTY] -= 1


@inner
def compact(factor: Factor, kept: np.ndarray) -> None:
    """Close up the empty slots. `kept` is scratch."""
    n = 0
    for slot in range(factor.counts[SLOTS]):
        kept[n] = slot
        n += factor.rows[slot] >= 0
    for i in range(n):
        old, new = factor.R[kept[i]], factor.R[i]
        for k in range(i, n):
            new[np.uintp(k)] = old[np.uintp(kept[np.uintp(k)])]
        factor.rows[i], factor.inverse[i] = factor.rows[kept[i]], factor.inverse[kept[i]]
        for k in range(3):
            factor.sides[k, i] = factor.sides[k, kept[i]]
    factor.counts[SLOTS], factor.counts[EMPTY] = n, 0
