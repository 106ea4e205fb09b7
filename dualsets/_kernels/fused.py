"""Compiled tiles of the RBF kernel, which make each entry and use it while it is in cache.

Both sides are CSR triples (indptr, indices, data), so that one loop serves dense and sparse rows. A tile's
rows are transposed, which makes every inner loop a run over adjacent numbers that the compiler vectorizes.
"""

from math import factorial, log

import numpy as np

from dualsets._utils.compiled import bits_of, compiled, float_of
from dualsets._utils.types import Array

TILE = 256
Triple = tuple[np.ndarray, np.ndarray, Array]


def _series() -> tuple[float, ...]:
    """A polynomial of degree 10, highest power first, that gives 2ʳ on [−½, ½] to rounding."""
    taylor = np.polynomial.Polynomial([log(2) ** k / factorial(k) for k in range(18)])
    short = taylor.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev).truncate(11)
    return (*map(float, short.convert(kind=np.polynomial.Polynomial).coef[:0:-1]), 1.0)


_SERIES = _series()


@compiled(fastmath={"contract", "nnan", "nsz"}, inline="always")
def _exp2(x: float) -> float:
    """2ˣ for x ≤ 0. The library's exp would keep the loop around it from being vectorized."""
    x = max(x, -500.0)
    whole = np.rint(x)
    r = x - whole
    c, r2 = _SERIES, r * r
    # Two interleaved chains halve the wait for each product.
    even = ((((c[0] * r2 + c[2]) * r2 + c[4]) * r2 + c[6]) * r2 + c[8]) * r2 + c[10]
    value = ((((c[1] * r2 + c[3]) * r2 + c[5]) * r2 + c[7]) * r2 + c[9]) * r + even
    # The last bits of n + 1023 + 2⁵² are the exponent of 2ⁿ.
    return value * float_of(bits_of(whole + (2.0**52 + 1023)) << 52)


@compiled
def _lines(count: int) -> Array:
    """Zeroed lines that start on a cache line, and are not a power of two apart, which would collide."""
    store = np.zeros(count * (TILE + 8) + 8)
    skip = (8 - np.int64(store.ctypes.data) // 8 % 8) % 8
    return store[skip : skip + count * (TILE + 8)].reshape(count, TILE + 8)


@compiled
def _transpose(left: Triple, rows: np.ndarray, n_columns: int) -> tuple[Array, np.ndarray]:
    """The columns that `rows` use, one to a line, and each column's line. Line 0 is zeros."""
    indptr, indices, data = left
    lines, count = np.zeros(n_columns, dtype=np.int32), 1
    for row in rows:
        for k in range(indptr[row], indptr[row + 1]):
            if lines[indices[k]] == 0:
                lines[indices[k]] = count
                count += 1
    tile = _lines(count)
    for place, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            tile[lines[indices[k]], place] = data[k]
    return tile, lines


@compiled(fastmath={"contract", "nnan", "nsz"})
def tile_product(
    left: Triple,
    left_shift: Array,
    rows: np.ndarray,
    right: Triple,
    right_shift: Array,
    n_columns: int,
    weights: Array,
    out: Array,
    offset: int,
) -> None:
    """For up to TILE `rows`, the entries 2^(aᵢ·bⱼ + the two shifts).

    They are multiplied by `weights` and added to out[:, offset:], or stored there if `weights` is empty.
    """
    tile, lines = _transpose(left, rows, n_columns)
    indptr, indices, data = right
    n = len(rows)
    scratch = _lines(2 + weights.shape[1])
    shifts, entries, sums = scratch[0], scratch[1], scratch[2:]
    for i in range(n):
        shifts[i] = left_shift[rows[i]]
    used, values = np.zeros(len(tile) + 4, dtype=np.int32), np.zeros(len(tile) + 4)
    for j in range(len(right_shift)):
        count = 0
        for k in range(indptr[j], indptr[j + 1]):
            used[count], values[count] = lines[indices[k]], data[k]
            count += used[count] != 0
        for k in range(count, count + 4):
            used[k], values[k] = 0, 0.0
        shift = right_shift[j]
        for k in range(0, max(count, 1), 4):
            t0, t1, t2, t3 = tile[used[k]], tile[used[k + 1]], tile[used[k + 2]], tile[used[k + 3]]
            v0, v1, v2, v3 = values[k], values[k + 1], values[k + 2], values[k + 3]
            if k == 0:
                for i in range(TILE):
                    entries[i] = shifts[i] + shift + v0 * t0[i] + v1 * t1[i] + v2 * t2[i] + v3 * t3[i]
            else:
                for i in range(TILE):
                    entries[i] = entries[i] + v0 * t0[i] + v1 * t1[i] + v2 * t2[i] + v3 * t3[i]
        if len(sums) == 1:
            weight, total = weights[j, 0], sums[0]
            for i in range(TILE):
                total[i] += weight * _exp2(entries[i])
            continue
        for i in range(TILE):
            entries[i] = _exp2(entries[i])
        if len(weights) == 0:
            target = out[j, offset : offset + n]
            for i in range(n):
                target[i] = entries[i]
        for o in range(len(sums)):
            weight, total = weights[j, o], sums[o]
            for i in range(TILE):
                total[i] += weight * entries[i]
    for o in range(len(sums)):
        for i in range(n):
            out[o, offset + i] += sums[o, i]
