"""The kernel matrix of some rows, for compiled code: each of its lines is made on demand, and kept.

The rows in use are the `members`. A solver may also `focus` on some of them, and read the lines of that
smaller matrix. Lines lie end to end in one store, whose pages cost nothing until they are written.
"""

from math import log
from typing import NamedTuple

import numpy as np

from dualsets._kernels.fused import _exp2
from dualsets._kernels.source import LINEAR, POLYNOMIAL, SQUARED_DISTANCES, TABLE, Source
from dualsets._utils.compiled import subroutine
from dualsets._utils.loops import BARE, add_lines, inner, vectorized
from dualsets._utils.types import Array, Index

# Places in `Cache.counts`. WORK counts multiplications, roughly, and stands for the clock.
SIZE, END, FOCUS_SIZE, FOCUS_END, GATHERED, WORK = range(6)
# The features of this many members stay in the processor's cache while they meet many rows.
_TILE = 256
_LOG2_E = 1 / log(2)


class Cache(NamedTuple):
    """`starts` says where in `store` each member's line begins, or −1. `features` has a line for a column."""

    counts: Index
    members: Index
    diagonal: Array
    store: Array
    starts: Index
    features: Array
    focus: Index
    focus_starts: Index
    focus_features: Array
    # Scratch.
    places: Index
    weights: Array

    @classmethod
    def empty(cls, source: Source, size: int) -> "Cache":
        """With room for `size` members."""
        width = 0 if source.kind == TABLE else source.values.shape[1]
        members, starts, focus, focus_starts, places = np.empty((5, max(size, width)), dtype=np.intp)
        diagonal, weights = np.empty((2, max(size, width)))
        features, focus_features = np.empty((2, width * size))
        store, counts = np.empty(2 * size * size), np.zeros(6, dtype=np.intp)
        return cls(
            counts,
            members,
            diagonal,
            store,
            starts,
            features,
            focus,
            focus_starts,
            focus_features,
            places,
            weights,
        )


@vectorized
def _entries(source: Source, row: int, features: Array, stride: int, out: Array) -> None:
    """The kernel between one row of the source and some rows whose columns lie `stride` apart."""
    x = source.values[row]
    n, width = len(out), len(x)
    for k in range(n):
        out[k] = 0.0
    for j in range(0, width - 3, 4):
        a, b = features[j * stride :], features[(j + 1) * stride :]
        c, d = features[(j + 2) * stride :], features[(j + 3) * stride :]
        xa, xb, xc, xd = x[j], x[j + 1], x[j + 2], x[j + 3]
        if source.kind == SQUARED_DISTANCES:
            for k in range(n):
                ea, eb, ec, ed = a[k] - xa, b[k] - xb, c[k] - xc, d[k] - xd
                out[k] += ea * ea + eb * eb + ec * ec + ed * ed
        else:
            for k in range(n):
                out[k] += xa * a[k] + xb * b[k] + xc * c[k] + xd * d[k]
    for j in range(width - width % 4, width):
        a, xa = features[j * stride :], x[j]
        for k in range(n):
            out[k] += (a[k] - xa) * (a[k] - xa) if source.kind == SQUARED_DISTANCES else xa * a[k]
    if source.kind == SQUARED_DISTANCES:
        _decay(out, source.gamma)
    elif source.kind == POLYNOMIAL:
        for k in range(n):
            base, out[k] = source.gamma * out[k] + source.coef0, 1.0
            for _ in range(source.degree):
                out[k] *= base


@subroutine(fastmath={"contract", "nnan", "nsz"}, **BARE)
def _decay(values: Array, gamma: float) -> None:
    """exp(−gamma·values), in place. Its arithmetic must stay in the order written."""
    for k in range(len(values)):
        values[k] = _exp2(-_LOG2_E * gamma * values[k])


@inner
def load(source: Source, cache: Cache, size: int) -> None:
    """Begin on the first `size` of `cache.members`, which the caller has set to rows of the source."""
    cache.counts[SIZE], cache.counts[END] = size, 0
    for i in range(size):
        x = source.values[cache.members[i]]
        cache.starts[i] = -1
        if source.kind == TABLE:
            cache.diagonal[i] = 1.0 if source.gamma else x[cache.members[i]]
            continue
        square = 0.0
        for j in range(len(x)):
            cache.features[j * size + i] = x[j]
            square += x[j] * x[j]
        if source.kind == POLYNOMIAL:
            square = (source.gamma * square + source.coef0) ** source.degree
        cache.diagonal[i] = 1.0 if source.kind == SQUARED_DISTANCES else square


@inner
def make_lines(source: Source, cache: Cache, rows: Index) -> None:
    """Make the lines that these members lack."""
    size, first = cache.counts[SIZE], cache.counts[END]
    for i in rows:
        if cache.starts[i] < 0:
            cache.starts[i] = cache.counts[END]
            cache.counts[END] += size
    if cache.counts[END] == first:
        return
    cache.counts[WORK] += (cache.counts[END] - first) * (
        8 if source.kind == TABLE else 8 + source.values.shape[1]
    )
    length = size if source.kind == TABLE or len(rows) == 1 else _TILE
    for tile in range(0, size, length):
        for i in rows:
            if cache.starts[i] < first:
                continue
            out = cache.store[cache.starts[i] + tile : cache.starts[i] + min(tile + length, size)]
            if source.kind == TABLE:
                line = source.values[cache.members[i]]
                for k in range(size):
                    out[k] = line[np.uintp(cache.members[k])]
                if source.gamma:
                    _decay(out, source.gamma)
            else:
                _entries(source, cache.members[i], cache.features[tile:], size, out)


@inner
def add_product(source: Source, cache: Cache, rows: Index, weights: Array, out: Array) -> None:
    """out += K[:, rows] @ weights. The linear kernel goes through w, and makes no lines."""
    size, count = cache.counts[SIZE], len(rows)
    if source.kind == LINEAR:
        count = source.values.shape[1]
        w = cache.weights[:count]
        for j in range(count):
            w[j], cache.places[j] = 0.0, j * size
        for k in range(len(rows)):
            x, weight = source.values[cache.members[rows[k]]], weights[k]
            for j in range(count):
                w[j] += weight * x[j]
        add_lines(out, cache.features, cache.places[:count], w)
    else:
        make_lines(source, cache, rows)
        for k in range(count):
            cache.places[k] = cache.starts[rows[k]]
        add_lines(out, cache.store, cache.places[:count], weights)
    cache.counts[WORK] += count * size


@inner
def focus(cache: Cache, count: int) -> None:
    """Turn to the first `count` of `cache.focus`, which the caller has set to members, in rising order."""
    size = cache.counts[SIZE]
    cache.counts[FOCUS_SIZE], cache.counts[FOCUS_END], cache.counts[GATHERED] = count, size * size, 0
    for k in range(count):
        cache.focus_starts[k] = cache.starts[k] if count == size else -1


@inner
def focus_line(source: Source, cache: Cache, place: int) -> int:
    """Make the line of the focused matrix that has no start yet, and return its start."""
    size, count, start = cache.counts[SIZE], cache.counts[FOCUS_SIZE], cache.counts[FOCUS_END]
    i, width = cache.focus[place], source.values.shape[1]
    direct = source.kind == LINEAR or (source.kind != TABLE and cache.starts[i] < 0 and 3 * count < size)
    if count == size or not direct:
        make_lines(source, cache, cache.focus[place : place + 1])
    if count == size:
        cache.focus_starts[place] = cache.starts[i]
        return cache.starts[i]
    out, chosen = cache.store[start : start + count], cache.focus[:count]
    if direct:
        if not cache.counts[GATHERED]:
            for j in range(width):
                column, short = cache.features[j * size :], cache.focus_features[j * count :]
                for k in range(count):
                    short[k] = column[np.uintp(chosen[k])]
            cache.counts[GATHERED] = 1
        _entries(source, cache.members[i], cache.focus_features, count, out)
    else:
        line = cache.store[cache.starts[i] :]
        for k in range(count):
            out[k] = line[np.uintp(chosen[k])]
    cache.focus_starts[place], cache.counts[FOCUS_END] = start, start + count
    cache.counts[WORK] += 8 * count
    return start
