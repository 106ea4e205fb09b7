"""Pair updates with exact line searches over the pieces of a conjugate, chosen by second-order gain.

They minimize Σ pᵢ ℓ*(aᵢ) plus a quadratic. Raising row i by t changes αᵢ = pᵢaᵢ by signsᵢ·t, and a step
raises one row of a group and lowers another by as much, which keeps the group's constraint.
"""

import numpy as np

from libc.math cimport INFINITY

from _dualsets.vector cimport Int, add_multiple, require


cdef extern from "smo/loops.h" nogil:
    ctypedef struct Extremes:
        double top, bottom
        Int highest, lowest
    Extremes extremes(double* g, const double* a, const double* b, double step, const double*, const double*, Int)
    Int partner(const double*, const double*, const double*, const double*, double top, double own, double flat, Int)

# Stands for an infinite cost.
cdef double BLOCKED = 1e150

cdef struct Pieces:
    const double* edges
    const double* anchor
    const double* z
    const double* bend
    Int count


cdef inline Int piece(const Pieces* pieces, double a, Int k, double direction) noexcept nogil:
    """The piece that a enters going in `direction`, looking from piece k; −1 at the domain's end."""
    if direction > 0:
        while k < pieces.count and a >= pieces.edges[k + 1]:
            k += 1
        return k if k < pieces.count else -1
    while k >= 0 and a <= pieces.edges[k]:
        k -= 1
    return k


cdef inline double cost(const Pieces* pieces, double a, Int k, double direction) noexcept nogil:
    """The rate at which ℓ* grows as a goes in `direction`."""
    k = piece(pieces, a, k, direction)
    return BLOCKED if k < 0 else direction * (pieces.z[k] + pieces.bend[k] * (a - pieces.anchor[k]))


cdef double walk(
    const Pieces* pieces, double* a, Int* places, const double* p, const Int* rows, const double* directions,
    Int count, double slope, double bend,
) noexcept nogil:
    """Move one or two rows to the minimum along their line. Returns how far.

    `slope` and `bend` are those of the quadratic part alone.
    """
    cdef double travelled = 0.0, total_slope, total_bend, room, distance, step, moved, near, edge
    cdef Int tightest, side, row, k, _
    for _ in range(2 * pieces.count + 4):
        total_slope, total_bend, room, tightest = slope + bend * travelled, bend, BLOCKED, -1
        for side in range(count):
            row = rows[side]
            k = piece(pieces, a[row], places[row], directions[side])
            if k < 0:
                return travelled
            places[row] = k
            total_slope += directions[side] * (pieces.z[k] + pieces.bend[k] * (a[row] - pieces.anchor[k]))
            total_bend += pieces.bend[k] / p[row]
            distance = abs(pieces.edges[k + (directions[side] > 0)] - a[row]) * p[row]
            if distance < room:
                room, tightest = distance, side
        if total_slope >= 0:
            break
        step = min(-total_slope / total_bend, room)
        travelled += step
        for side in range(count):
            row = rows[side]
            edge, moved = pieces.edges[places[row] + (directions[side] > 0)], a[row] + directions[side] * step / p[row]
            # A row that ends within rounding of an edge is put on it.
            near = 1e-14 * step / p[row] if side != tightest or step < room else INFINITY
            a[row] = edge if directions[side] * (edge - moved) <= near else moved
        if step < room:
            break
    return travelled


def descend(
    const double[:, ::1] matrix, double[::1] g, double[::1] a, const double[::1] p, const double[::1] signs,
    const Int[::1] groups, bint paired, table, double shrink, Int max_steps,
):
    """Update `a` and g until the worst violation is `shrink` times the first. Returns the steps.

    `matrix` is the quadratic's and g its gain, in the raised direction. Group k is the rows from groups[k]
    to groups[k + 1]. Unless `paired` there is no constraint, and rows move alone.
    """
    cdef const double[::1] edges = table.edges, anchor = table.anchor, z = table.z, bend = table.bend
    cdef Pieces pieces = Pieces(&edges[0], &anchor[0], &z[0], &bend[0], z.shape[0])
    cdef Int n = a.shape[0], n_groups = groups.shape[0] - 1, idle = 0, count = 0, first, length, i, j, k
    require(matrix.shape[0] == matrix.shape[1] == g.shape[0] == p.shape[0] == signs.shape[0] == n == groups[n_groups])
    cdef Int[::1] places = (np.searchsorted(table.edges, a) - 1).clip(0, pieces.count - 1)
    cdef double[::1] up = np.empty(n), down = np.empty(n), bends = np.empty(n)
    cdef double tiny = 1e-300, goal = 0.0, step, way
    cdef Int[2] rows
    cdef double[2] directions
    cdef Extremes worst
    with nogil:
        for k in range(n):
            up[k], down[k] = -cost(&pieces, a[k], places[k], signs[k]), cost(&pieces, a[k], places[k], -signs[k])
            bends[k] = matrix[k, k] + bend[places[k]] / p[k]
            tiny = max(tiny, 1e-15 * abs(matrix[k, k]))
        for k in range(n_groups):
            first = groups[k]
            worst = extremes(&g[first], &p[0], &p[0], 0.0, &up[first], &down[first], groups[k + 1] - first)
            goal = max(goal, shrink * (worst.top - worst.bottom if paired else max(worst.top, -worst.bottom)))

        # The groups take turns, until a whole round finds nothing to do.
        while count < max_steps and idle < n_groups:
            first, length = groups[count % n_groups], groups[count % n_groups + 1] - groups[count % n_groups]
            idle, count = idle + 1, count + 1
            worst = extremes(&g[first], &p[0], &p[0], 0.0, &up[first], &down[first], length)
            i, j = first + worst.highest, first + worst.lowest
            if (g[i] + up[i] - g[j] - down[j] if paired else max(g[i] + up[i], -g[j] - down[j])) <= goal:
                continue
            if paired:
                j = first + partner(
                    &g[first], &down[first], &matrix[i, first], &bends[first], g[i] + up[i], bends[i], tiny, length
                )
                rows[0], rows[1], directions[0], directions[1] = i, j, signs[i], -signs[j]
                step = max(matrix[i, i] + matrix[j, j] - 2 * matrix[i, j], tiny)
                step = walk(&pieces, &a[0], &places[0], &p[0], rows, directions, 2, g[j] - g[i], step)
                extremes(&g[0], &matrix[i, 0], &matrix[j, 0], step, &up[0], &down[0], n)
            else:
                way = 1.0 if worst.top > -worst.bottom else -1.0
                i = i if way > 0 else j
                rows[0], rows[1], directions[0] = i, i, way * signs[i]
                step = walk(&pieces, &a[0], &places[0], &p[0], rows, directions, 1, -way * g[i], max(matrix[i, i], tiny))
                add_multiple(&g[0], &matrix[i, 0], -way * step, n)
            if step > 0:
                idle = 0
            for j in range(2):
                k = rows[j]
                up[k], down[k] = -cost(&pieces, a[k], places[k], signs[k]), cost(&pieces, a[k], places[k], -signs[k])
                bends[k] = matrix[k, k] + bend[places[k]] / p[k]
    return count
