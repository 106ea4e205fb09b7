/* Loops behind the proxes that NumPy would need dozens of passes for. */
#include "kernel.h"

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
