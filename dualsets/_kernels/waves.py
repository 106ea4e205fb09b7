"""Cosines and sines in loops that the compiler can vectorize. NumPy's float64 ones are many times slower."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from dualsets._utils.compiled import compiled
from dualsets._utils.types import Array

Terms = tuple[Any, ...]


@cache
def polynomials(dtype: type) -> tuple[Terms, Terms]:
    """cos(πr) and sin(πr)/r on |r| ≤ ½ in powers of r², highest first: to 1e-14, or to 1e-7 in float32."""
    degree = 4 if dtype is np.float32 else 7

    def terms(function: Callable[[Array], Array]) -> Terms:
        fitted = Chebyshev.interpolate(lambda square: function(np.sqrt(square)), degree, [0, 0.25])
        return tuple(fitted.convert(kind=Polynomial).coef[::-1].astype(dtype))

    return terms(lambda r: np.cos(np.pi * r)), terms(lambda r: np.pi * np.sinc(r))


@compiled(fastmath={"contract"})
def waves(
    X: Array,
    frequencies: Array,
    phases: Array,
    turns: Array,
    amplitude: Any,
    cosine: Terms,
    sine: Terms,
    out: Array,
) -> None:
    """Each row of `out` becomes amplitude·(cos θ, sin θ), with θ = 2π·(x @ frequencies + phases).

    With few columns this product beats BLAS's, since it stays in cache, in the four rows of `turns`. With no
    `frequencies`, X is the product already. Whole turns are removed in float64, so a float32 `out` loses
    nothing to rows far from the origin.
    """
    count = len(phases)
    for i in range(len(out)):
        own, cosines = turns[i % 4], out[i, :count]
        if not len(frequencies):
            for j in range(count):
                own[j] = X[i, j] + phases[j]
        elif i % 4 == 0:
            for column in range(0, len(frequencies), 4):
                _add_block(X, i, column, frequencies, phases, turns)
        for j in range(count):
            cosines[j] = own[j] - np.rint(own[j])
        _double_angles(cosines, out[i, count:], amplitude, cosine, sine)


@compiled(fastmath={"contract"})
def _add_block(X: Array, row: int, column: int, frequencies: Array, phases: Array, turns: Array) -> None:
    """Add to `turns` the part of X @ frequencies that a 4 × 4 block of X makes. Column 0 starts it afresh.

    The frequencies outgrow the fastest cache, so each one that is read serves four rows.
    """
    a, b = _entries(X, row, column), _entries(X, row + 1, column)
    c, d = _entries(X, row + 2, column), _entries(X, row + 3, column)
    last = len(frequencies) - 1
    u, v = frequencies[column], frequencies[min(column + 1, last)]
    w, z = frequencies[min(column + 2, last)], frequencies[min(column + 3, last)]
    A, B, C, D = turns[0], turns[1], turns[2], turns[3]
    if column == 0:
        for j in range(len(phases)):
            f, p = (u[j], v[j], w[j], z[j]), phases[j]
            A[j], B[j], C[j], D[j] = _add(p, a, f), _add(p, b, f), _add(p, c, f), _add(p, d, f)
    else:
        for j in range(len(phases)):
            f = u[j], v[j], w[j], z[j]
            A[j], B[j], C[j], D[j] = _add(A[j], a, f), _add(B[j], b, f), _add(C[j], c, f), _add(D[j], d, f)


@compiled(inline="always")
def _entries(X: Array, row: int, column: int) -> Terms:
    """Four entries of a row. Beyond the last column they are 0, and beyond the last row it repeats."""
    row, left = min(row, len(X) - 1), X.shape[1] - column
    return (
        X[row, column],
        X[row, column + 1] if left > 1 else 0.0,
        X[row, column + 2] if left > 2 else 0.0,
        X[row, column + 3] if left > 3 else 0.0,
    )


@compiled(inline="always")
def _add(total: float, x: Terms, f: Terms) -> Any:
    return total + x[0] * f[0] + x[1] * f[1] + x[2] * f[2] + x[3] * f[3]


@compiled(fastmath={"contract"})
def _double_angles(cosines: Array, sines: Array, amplitude: Any, cosine: Terms, sine: Terms) -> None:
    """`cosines` comes in holding r. The polynomials give the cosine and sine of πr, and these of 2πr."""
    for j in range(len(cosines)):
        r = cosines[j]
        square, c, s = r * r, cosine[0], sine[0]
        for k in range(1, len(cosine)):
            c, s = c * square + cosine[k], s * square + sine[k]
        s *= r
        twice = (amplitude + amplitude) * s
        cosines[j], sines[j] = amplitude - twice * s, twice * c
