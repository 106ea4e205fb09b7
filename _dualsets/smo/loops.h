/* The dual solver's passes over its rows. */
#include "vector.h"

/* In a checked build, touching these bytes is an error. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define fence ASAN_POISON_MEMORY_REGION
#else
#define fence(start, length)
#endif

/* A float with a place below 2^16 in its last bits. A maximum then also says where it is. */
INLINE double tagged(double value, Int place) { return float_of((bits_of(value) & -65536) | place); }
INLINE Int place_of(double value) { return (Int)(bits_of(value) & 65535); }
/* They pass over a b that is NaN. */
INLINE double higher(double a, double b) { return b > a ? b : a; }
INLINE double lower(double a, double b) { return b < a ? b : a; }

typedef struct {
    double top, bottom;
    Int highest, lowest;
} Extremes;

/* Take step·(a − b) from g. Find its greatest where u may rise, and its least where u may fall. */
VECTOR Extremes extremes(double *restrict g, const double *a, const double *b, double step, const double *up,
                         const double *down, Int n) {
    double top = tagged(-FAR, 0), bottom = tagged(FAR, 0);
    EXTREMES(top, bottom)
    for (Int k = 0; k < n; k++) {
        double value = g[k] - step * (a[k] - b[k]);
        g[k] = value;
        top = higher(top, tagged(value + up[k], k));
        bottom = lower(bottom, tagged(value + down[k], k));
    }
    Extremes found = {top, bottom, place_of(top), place_of(bottom)};
    return found;
}

/* The row whose fall gains most, with the rise of a row of gradient `top` and curvature `own`. */
VECTOR Int partner(const double *g, const double *down, const double *line, const double *diagonal, double top,
                   double own, double flat, Int n) {
    double best = 0;
    GREATEST(best)
    for (Int k = 0; k < n; k++) {
        double slope = top - g[k] - down[k], curvature = higher(flat, own + diagonal[k] - 2 * line[k]);
        /* A float's bits go nearly as its logarithm, so this is about 1/√curvature, without a division. */
        double rate = float_of(0x5FE8000000000000 - (int64_t)((uint64_t)bits_of(curvature) >> 1));
        best = higher(best, tagged(slope * rate, k));
    }
    return place_of(best);
}

typedef struct {
    double level, gap, top, bottom, square, conjugate;
} Survey;

/* The middle of an interval, or its one end that is not far. */
INLINE double midway(double low, double high) {
    return low <= -FAR ? (high >= FAR ? 0 : high) : high >= FAR ? low : (low + high) / 2;
}

/* A group's level, its share of the gap there, its extreme gradients as in `extremes`, and its terms of uᵀKu
   and of Σφ(u), where φ(u) = slope·u. The level is 0 unless the group's sum is `held`. */
VECTOR Survey survey_box(const double *u, const double *g, const double *low, const double *high,
                         const double *slope, Int n, int held) {
    double top = -FAR, bottom = FAR, total = 0, count = 0, gap = 0, square = 0, conjugate = 0;
    EXTREMES(top, bottom)
    for (Int k = 0; k < n; k++) {
        double value = g[k];
        top = higher(top, u[k] < high[k] ? value : -FAR);
        bottom = lower(bottom, u[k] > low[k] ? value : FAR);
    }
    SUMS(total, count, square, conjugate)
    for (Int k = 0; k < n; k++) {
        double rises = u[k] < high[k] ? 1.0 : 0.0, inside = u[k] > low[k] ? rises : 0.0;
        total += inside * g[k], count += inside;
        square -= u[k] * (g[k] + slope[k]), conjugate += u[k] * slope[k];
    }
    double level = !held ? 0 : count ? total / count : midway(top, bottom);
    SUMS(gap)
    for (Int k = 0; k < n; k++) {
        double excess = g[k] - level, above = high[k] - u[k], below = low[k] - u[k];
        gap += excess * (excess > 0 ? above : below);
    }
    Survey found = {level, gap, top, bottom, square, conjugate};
    return found;
}

/* Mark and count the free rows that K ties to the others far more than their own bends hold them in place. */
VECTOR Int mark_coupled(Int *restrict chosen, const double *u, const double *low, const double *high,
                        const double *bend, const double *diagonal, Int n) {
    Int count = 0;
    for (Int k = 0; k < n; k++) {
        chosen[k] = (u[k] > low[k]) & (u[k] < high[k]) & (bend[k] <= 0.1 * fabs(diagonal[k]));
        count += chosen[k];
    }
    return count;
}

/* List the rows not yet chosen that gain more than −slack by moving in the direction `sign`, with their gains.
   `edge` is their `up` or `down`. A box has none, and its rows move unless they are at their `bound`. */
VECTOR Int list_wishes(Int *restrict listed, double *restrict gains, Int first, Int end, const double *g,
                       const double *u, const double *bound, const double *edge, const Int *chosen, double sign,
                       double level, double slack) {
    Int count = 0;
    for (Int start = first; start < end; start += 16) {
        Int n = least(16, end - start), any = 0;
        double gain[16];
        for (Int k = 0; k < n; k++) {
            Int i = start + k;
            double step = edge ? edge[i] : u[i] == bound[i] ? -sign * FAR : 0;
            gain[k] = chosen[i] ? -FAR : sign * (g[i] - level + step);
            any += gain[k] >= -slack;
        }
        for (Int k = 0; k < (any ? n : 0); k++) {
            listed[count] = start + k, gains[count] = gain[k];
            count += gain[k] >= -slack;
        }
    }
    return count;
}

typedef struct {
    double low, high;
} Cutoff;

/* The values above `high` weigh at most `total`, and those above `low` at least. The values between the two
   are equal, or weigh at most `spare`. Each pass splits them at their mean. */
VECTOR Cutoff cutoff(const double *values, const double *weights, Int n, double total, double spare) {
    double low = -FAR, high = FAR, above = 0;
    for (int pass = 0; pass < 64; pass++) {
        double mass = 0, moment = 0, upper = 0;
        SUMS(mass, moment)
        for (Int k = 0; k < n; k++) {
            double value = values[k], weight = weights[k];
            weight = value > low ? weight : 0, weight = value <= high ? weight : 0;
            mass += weight, moment += weight * value;
        }
        if (mass <= spare || above + mass <= total) break;
        double middle = moment / mass;
        SUMS(upper)
        for (Int k = 0; k < n; k++) {
            double value = values[k], weight = weights[k];
            weight = value > middle ? weight : 0;
            upper += value <= high ? weight : 0;
        }
        if (upper == 0 || upper >= mass * (1 - 1e-12)) break;
        if (above + upper > total)
            low = middle;
        else
            high = middle, above += upper;
    }
    Cutoff found = {low, high};
    return found;
}

/* x ← R⁻ᵀx, for an upper triangle whose lines lie `stride` apart. `inverse` is 1/diag(R). */
VECTOR void solve_forward(const double *R, Int stride, const double *inverse, double *restrict x, Int n) {
    for (Int first = 0; first < n; first += 4) {
        Int end = least(first + 4, n);
        for (Int i = first; i < end; i++) {
            double value = x[i];
            for (Int j = first; j < i; j++) value -= R[j * stride + i] * x[j];
            x[i] = value * inverse[i];
        }
        if (end == n) break;
        const double *a = R + first * stride, *b = a + stride, *c = b + stride, *d = c + stride;
        double xa = x[first], xb = x[first + 1], xc = x[first + 2], xd = x[first + 3];
        for (Int k = end; k < n; k++) x[k] = x[k] - xa * a[k] - xb * b[k] - xc * c[k] - xd * d[k];
    }
}

/* x ← R⁻¹x in the places from `start` to `stop`, given that the later ones are done. */
VECTOR void solve_backward(const double *R, Int stride, const double *inverse, double *x, Int n, Int start,
                           Int stop) {
    for (Int end = stop; end > start; end -= 4) {
        Int first = end - least(4, end - start);
        const double *a = R + (end - 1) * stride, *b = R + (end - least(2, end - first)) * stride;
        const double *c = R + (end - least(3, end - first)) * stride, *d = R + first * stride;
        double sa = 0, sb = 0, sc = 0, sd = 0;
        SUMS(sa, sb, sc, sd)
        for (Int k = end; k < n; k++) sa += a[k] * x[k], sb += b[k] * x[k], sc += c[k] * x[k], sd += d[k] * x[k];
        for (Int i = end - 1; i >= first; i--) {
            double value = x[i] - sa;
            for (Int j = i + 1; j < end; j++) value -= R[i * stride + j] * x[j];
            x[i] = value * inverse[i];
            sa = sb, sb = sc, sc = sd;
        }
    }
}

VECTOR double total_of(const double *values, Int n) {
    double total = 0;
    SUMS(total)
    for (Int k = 0; k < n; k++) total += values[k];
    return total;
}

/* Givens' rotation of two lines. */
VECTOR void rotate(double *restrict a, double *restrict b, double cosine, double sine, Int n) {
    for (Int k = 0; k < n; k++) {
        double first = a[k], second = b[k];
        a[k] = cosine * first + sine * second, b[k] = cosine * second - sine * first;
    }
}

/* `up` is 0 where u may rise and −FAR elsewhere, and `down` is 0 or FAR for falling. */
VECTOR void mark_box(double *restrict up, double *restrict down, const double *u, const double *low,
                        const double *high, Int n) {
    for (Int k = 0; k < n; k++) up[k] = u[k] < high[k] ? 0 : -FAR, down[k] = u[k] > low[k] ? 0 : FAR;
}
