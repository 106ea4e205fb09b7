"""The entropic losses, their proxes, and the sums that proxes of norms and projections on sets search with."""

import numpy as np

from _dualsets.vector cimport Int, require


cdef extern from "prox.h" nogil:
    void exponentials(double* out, const double* z, Int n)
    void softpluses(double* out, const double* z, Int n)
    void entropies(double* out, const double* a, Int n)
    void exponential_roots(double* out, const double* z, const double* logs, Int n)
    void logistic_roots(double* out, const double* z, const double* logs, Int n)
    double sums_above(const double* heights, const double* widths, Int n, double x, double* width)
    double clipped_sum(const double*, const double*, Int n, double shift, double low, double high, double* inside)


cdef elementwise(void (*loop)(double*, const double*, Int) noexcept nogil, given):
    """For an array of any shape, or a number."""
    given = np.asarray(given, float)
    result = np.empty(given.shape)
    cdef const double[::1] values = given.ravel() if given.flags.aligned else given.flatten()
    cdef double[::1] out = result.ravel()
    if values.shape[0]:
        with nogil:
            loop(&out[0], &values[0], values.shape[0])
    return result[()]


def exp(z):
    """eᶻ, which overflows without a warning."""
    return elementwise(exponentials, z)


def softplus(z):
    """log(1 + eᶻ)."""
    return elementwise(softpluses, z)


def xlogx(a):
    """a·log a, for finite a ≥ 0."""
    return elementwise(entropies, a)


def exponential_prox(const double[::1] z, const double[::1] logs, bint logistic=False):
    """The root of x + step·eˣ = z, from log(step). If `logistic`, of x + step/(1 + e⁻ˣ) = z for z ≤ step/2."""
    result = np.empty(z.shape[0])
    cdef double[::1] out = result
    require(logs.shape[0] == z.shape[0])
    with nogil:
        if z.shape[0] and logistic:
            logistic_roots(&out[0], &z[0], &logs[0], z.shape[0])
        elif z.shape[0]:
            exponential_roots(&out[0], &z[0], &logs[0], z.shape[0])
    return result


def threshold(const double[::1] heights, const double[::1] widths, double constant, double rate):
    """The x ≥ 0 at which Σ widths·max(heights − x, 0) = constant + rate·x, or 0 if there is none.

    Newton's method rises to it, and leaves out more heights at each step (Michelot, JOTA 50, 1986).
    """
    cdef Int n = heights.shape[0], _
    cdef double x = 0.0, area, width, further
    require(widths.shape[0] == n > 0)
    with nogil:
        for _ in range(n + 1):
            area = sums_above(&heights[0], &widths[0], n, x, &width)
            further = (area - constant) / (width + rate)
            if not (width + rate > 0 and further > x):
                break
            x = further
    return x


def clipped_mean(const double[::1] u, const double[::1] p, double shift, double low, double high):
    """Σ pᵢ·clip(uᵢ − shift, low, high), and the rate at which it falls with the shift."""
    cdef double total = 0.0, rate = 0.0, inside
    cdef Int first, n = u.shape[0]
    require(p.shape[0] == n)
    with nogil:
        # Short sums lose fewer digits.
        for first in range(0, n, 2048):
            total += clipped_sum(&u[first], &p[first], min(n - first, 2048), shift, low, high, &inside)
            rate += inside
    return total, rate
