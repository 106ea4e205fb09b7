"""Coordinate descent on a quadratic with the penalty weight·‖x‖₁."""

import numpy as np

from _dualsets.vector cimport Int, add_multiple, count_lines, index_t, require


cdef inline double minimizer(double x, double gradient, double curvature, double weight) noexcept nogil:
    """That of a parabola plus weight·|x|, from its gradient at x."""
    cdef double target = curvature * x - gradient
    if abs(target) <= weight:
        return 0.0
    return x - (gradient + (weight if target > 0 else -weight)) / curvature


cdef inline double column_dot(
    const index_t[::1] rows, const double[::1] values, Int start, Int end, const double[::1] image
) noexcept nogil:
    """Two sums halve the wait for each addition."""
    cdef double even = 0.0, odd = 0.0
    cdef Int k
    for k in range(start, end - 1, 2):
        even += values[k] * image[rows[k]]
        odd += values[k + 1] * image[rows[k + 1]]
    if (end - start) & 1:
        even += values[end - 1] * image[rows[end - 1]]
    return even + odd


def sweep_matrix(const double[:, ::1] hessian, double weight, Int count, double[::1] x, double[::1] gradient):
    """Minimize along each coordinate in turn, `count` times over, and keep the gradient up to date."""
    cdef Int n = x.shape[0], j, _
    cdef double new
    require(hessian.shape[0] == hessian.shape[1] == gradient.shape[0] == n)
    with nogil:
        for _ in range(count):
            for j in range(n):
                new = minimizer(x[j], gradient[j], hessian[j, j], weight)
                if new != x[j]:
                    add_multiple(&gradient[0], &hessian[j, 0], new - x[j], n)
                x[j] = new


def sweep_columns(
    const index_t[::1] starts, const index_t[::1] rows, const double[::1] values, const double[:, :] coupling,
    const double[:] diagonal, const double[:] gradient, double penalty, double weight,
    double[::1] image, double[:, ::1] path,
):
    """The same for the Hessian AᵀA − CCᵀ + penalty·I, with A in CSC form. Returns the objective's change.

    It starts from path[0], where the `gradient` is, and fills a row of `path` with each pass. `image` is 0,
    and becomes A times the move.
    """
    cdef double[::1] shifts = np.zeros(coupling.shape[1])
    cdef double total = 0.0, x, slope, new, change
    cdef Int n = count_lines(starts, rows, values), count, j, k
    require(coupling.shape[0] == diagonal.shape[0] == gradient.shape[0] == path.shape[1] == n)
    with nogil:
        for count in range(1, path.shape[0]):
            for j in range(n):
                x = path[count - 1, j]
                slope = gradient[j] + penalty * (x - path[0, j])
                slope += column_dot(rows, values, starts[j], starts[j + 1], image)
                for k in range(shifts.shape[0]):
                    slope -= coupling[j, k] * shifts[k]
                new = minimizer(x, slope, diagonal[j], weight)
                path[count, j], change = new, new - x
                if change != 0:
                    total += change * (slope + diagonal[j] * change / 2) + weight * (abs(new) - abs(x))
                    for k in range(starts[j], starts[j + 1]):
                        image[rows[k]] += change * values[k]
                    for k in range(shifts.shape[0]):
                        shifts[k] += change * coupling[j, k]
    return total


def gather_columns(
    const index_t[::1] starts, const index_t[::1] rows, const double[::1] values, const Int[:] chosen,
    const double[::1] factors, index_t[::1] new_starts, index_t[::1] new_rows, double[::1] new_values,
):
    """Copy some CSC columns, with each row times its factor. Returns their squared norms."""
    result = np.empty(chosen.shape[0])
    cdef double[::1] squares = result
    cdef Int n_columns = count_lines(starts, rows, values), needed = 0, place = 0, j, k
    cdef double total, value
    for j in range(chosen.shape[0]):
        require(0 <= chosen[j] < n_columns)
        needed += starts[chosen[j] + 1] - starts[chosen[j]]
    require(new_starts.shape[0] == chosen.shape[0] + 1 and needed <= min(new_rows.shape[0], new_values.shape[0]))
    with nogil:
        for j in range(chosen.shape[0]):
            total = 0.0
            for k in range(starts[chosen[j]], starts[chosen[j] + 1]):
                value = values[k] * factors[rows[k]]
                new_rows[place], new_values[place] = rows[k], value
                total, place = total + value * value, place + 1
            new_starts[j + 1], squares[j] = place, total
    return result


def combine_columns(
    const index_t[::1] starts, const index_t[::1] rows, const double[::1] values, const double[:] x, Int n_rows
):
    """A @ x for A in CSC form. Zeros in x cost nothing."""
    result = np.zeros(n_rows)
    cdef double[::1] image = result
    cdef Int j, k
    cdef double factor
    require(x.shape[0] == count_lines(starts, rows, values))
    with nogil:
        for j in range(x.shape[0]):
            factor = x[j]
            if factor != 0:
                for k in range(starts[j], starts[j + 1]):
                    image[rows[k]] += factor * values[k]
    return result


def column_products(const index_t[::1] starts, const index_t[::1] rows, const double[::1] values, const double[::1] image):
    """Aᵀ @ image."""
    result = np.empty(count_lines(starts, rows, values))
    cdef double[::1] products = result
    cdef Int j
    with nogil:
        for j in range(products.shape[0]):
            products[j] = column_dot(rows, values, starts[j], starts[j + 1], image)
    return result
