/* The entropic losses and their proxes. NumPy's exp and log are vectorized only with AVX-512. */
#include "kernel.h"

/* e^x. The reduction is Cody and Waite's, and the scale comes in two halves, so that it may overflow. */
INLINE double exp_of(double x) {
    x = x < -800 ? -800 : x > 800 ? 800 : x;
    double n = (x * LOG2_E + ROUNDER) - ROUNDER, half = n / 2 + ROUNDER;
    double rest = (x - n * 6.93147180369123816490e-01) - n * 1.90821492927058770002e-10;
    return two_to(rest * LOG2_E) * scale_of(half) * scale_of(n - (half - ROUNDER) + ROUNDER);
}

/* log(1 + x) for x from −1/2 to 1, as 2·artanh(s). The series in s² is Chebyshev's. */
INLINE double log1p_of(double x) {
    const double c[] = {
        0.17044163562781398, 0.0832450651186082, 0.12110168728069218, 0.13300374032674625,
        0.1538661404230401, 0.18181740832504806, 0.22222224080747674, 0.28571428545454114,
        0.4000000000018575, 0.6666666666666615, 2.0};
    double s = x / (2 + x), t = s * s, t2 = t * t;
    double even = ((((c[0] * t2 + c[2]) * t2 + c[4]) * t2 + c[6]) * t2 + c[8]) * t2 + c[10];
    return s * (((((c[1] * t2 + c[3]) * t2 + c[5]) * t2 + c[7]) * t2 + c[9]) * t + even);
}

VECTOR void exponentials(double *restrict out, const double *z, Int n) {
    for (Int k = 0; k < n; k++) out[k] = exp_of(z[k]);
}

/* log(1 + e^z). */
VECTOR void softpluses(double *restrict out, const double *z, Int n) {
    for (Int k = 0; k < n; k++) out[k] = exp_of(-fabs(z[k]));
    for (Int k = 0; k < n; k++) out[k] = (z[k] > 0 ? z[k] : 0) + log1p_of(out[k]);
}

/* a·log a, for finite a ≥ 0. a is 2^n times a number from 3/4 to 3/2. */
VECTOR void entropies(double *restrict out, const double *a, Int n) {
    for (Int k = 0; k < n; k++) {
        uint64_t bits = (uint64_t)bits_of(a[k]) & INT64_MAX, exponent = (bits + (1ULL << 51)) >> 52;
        double whole = float_of((int64_t)exponent | bits_of(ROUNDER - 1023)) - ROUNDER;
        double rest = float_of((int64_t)(bits - ((exponent - 1023) << 52)));
        out[k] = a[k] * (whole * (1 / LOG2_E) + log1p_of(rest - 1));
    }
}

/* The t with t + e^t = target, to within 0.4. A float's bits go nearly as its logarithm. */
INLINE double rough_log_omega(double target) {
    const double shift = 4503599627370496.0;
    double whole = float_of((bits_of(target > 1 ? target : 1) >> 32) | bits_of(shift)) - shift;
    double bend = target > -2.5 ? (target + 2.5) / 3.5 : 0;
    return target > 1 ? (whole / 1048576 - 1023) / LOG2_E : target - bend * bend;
}

INLINE double bounded(double value) { return value < -FAR ? -FAR : value > FAR ? FAR : value; }

/* The roots of x + step·e^x = z, from log(step). Each of Halley's steps cubes the error of log(step·e^x).
   A step is a pass of its own, so that the processor can overlap the entries' long chains of products. */
VECTOR void exponential_roots(double *restrict out, const double *z, const double *logs, Int n) {
    for (Int k = 0; k < n; k++) out[k] = rough_log_omega(bounded(z[k] + logs[k]));
    for (int left = 2; left >= 0; left--)
        for (Int k = 0; k < n; k++) {
            double t = out[k], omega = power_of_two(LOG2_E * t), rate = 1 / (1 + omega);
            double newton = (t + omega - bounded(z[k] + logs[k])) * rate;
            double change = newton / (1 - newton * omega * rate / 2);
            /* At the end, each form keeps its digits where the other cancels. */
            out[k] = left ? t - change : t < 0 ? z[k] - omega * (1 - change) : t - change - logs[k];
        }
}

/* The roots of x + step/(1 + e^−x) = z, for z ≤ step/2. They lie left of 0, within log 2 of the exponential's. */
VECTOR void logistic_roots(double *restrict out, const double *z, const double *logs, Int n) {
    for (Int k = 0; k < n; k++) {
        double target = bounded(z[k] + logs[k]), t = rough_log_omega(target);
        double x = target > 1 ? t - logs[k] : bounded(z[k]) + (t - target);
        out[k] = x > 0 ? 0 : x;
    }
    for (int count = 0; count < 3; count++)
        for (Int k = 0; k < n; k++) {
            double x = out[k], rest = 1 / (1 + power_of_two(LOG2_E * x));
            double pull = power_of_two(LOG2_E * (x + logs[k])) * rest, slope = 1 + pull * rest;
            double error = x - bounded(z[k]) + pull, bend = (slope - 1) / slope * (rest - 0.5);
            out[k] = x - error / (slope - error * bend);
        }
}

/* Σ widths·heights over the heights above x, and in `width` the sum of their widths. */
VECTOR double sums_above(const double *heights, const double *widths, Int n, double x, double *width) {
    double area = 0, total = 0;
    SUMS(area, total)
    for (Int k = 0; k < n; k++) {
        double height = heights[k], own = widths[k];
        own = height > x ? own : 0;
        area += own * height, total += own;
    }
    *width = total;
    return area;
}

/* Σ p·clip(u − shift, low, high), and in `inside` the weight of those that are not clipped. */
VECTOR double clipped_sum(const double *u, const double *p, Int n, double shift, double low, double high,
                          double *inside) {
    double total = 0, weight = 0;
    SUMS(total, weight)
    for (Int k = 0; k < n; k++) {
        double moved = u[k] - shift, raised = moved > low ? moved : low;
        total += p[k] * (raised < high ? raised : high);
        weight += (moved > low) & (moved < high) ? p[k] : 0;
    }
    *inside = weight;
    return total;
}
