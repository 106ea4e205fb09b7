/* Loops over vectors, written so that a compiler vectorizes them. */
#ifndef DUALSETS_VECTOR_H
#define DUALSETS_VECTOR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* A VECTOR function is compiled for three generations of x86-64, and the loader picks the processor's.
   That needs GCC 12 and glibc's ifunc. Anywhere else there is one plain version. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__clang__) && !defined(DUALSETS_PLAIN)
#define VECTOR static __attribute__((unused, target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")))
#else
#define VECTOR static inline
#endif

/* SUMS lets the next loop add to these variables in any order. No other arithmetic is ever reordered.
   The next two do the same for a maximum and a minimum, and the last two keep short loops in registers. */
#ifdef _MSC_VER
#define INLINE static __forceinline
#define SUMS(...)
#define GREATEST(top)
#define EXTREMES(top, bottom)
#define LANES
#define UNROLLED
#define restrict __restrict
#else
#define INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#define SUMS(...) PRAGMA(omp simd reduction(+ : __VA_ARGS__))
#define GREATEST(top) PRAGMA(omp simd reduction(max : top))
#define EXTREMES(top, bottom) PRAGMA(omp simd reduction(max : top) reduction(min : bottom))
#define LANES PRAGMA(omp simd)
#define UNROLLED PRAGMA(GCC unroll 4)
#endif

typedef Py_ssize_t Int;

/* Stands for infinity where that might meet 0, or its own negative. */
#define FAR 1e300

INLINE Int least(Int a, Int b) { return a < b ? a : b; }

/* A float's bits. Those of non-negative floats are in the same order as the floats. */
INLINE int64_t bits_of(double value) {
    int64_t bits;
    memcpy(&bits, &value, 8);
    return bits;
}

INLINE double float_of(int64_t bits) {
    double value;
    memcpy(&value, &bits, 8);
    return value;
}

VECTOR double dot(const double *a, const double *b, Int n) {
    double total = 0;
    SUMS(total)
    for (Int k = 0; k < n; k++) total += a[k] * b[k];
    return total;
}

VECTOR void add_multiple(double *restrict out, const double *line, double weight, Int n) {
    for (Int k = 0; k < n; k++) out[k] += weight * line[k];
}

VECTOR double single_dot(const float *a, const double *b, Int n) {
    double total = 0;
    SUMS(total)
    for (Int k = 0; k < n; k++) total += a[k] * b[k];
    return total;
}

VECTOR void add_single_multiple(double *restrict out, const float *line, double weight, Int n) {
    for (Int k = 0; k < n; k++) out[k] += weight * line[k];
}

/* Add weight·(x − center) to `first`, and weight·(x − center)² to `second`. Returns ‖x − center‖². */
VECTOR double add_deviations(double *restrict first, double *restrict second, const double *x,
                             const double *center, double weight, Int n) {
    double total = 0;
    SUMS(total)
    for (Int k = 0; k < n; k++) {
        double deviation = x[k] - center[k], square = deviation * deviation;
        first[k] += weight * deviation, second[k] += weight * square, total += square;
    }
    return total;
}

/* out += Σ weights[j]·(the line of `store` that begins at starts[j]). Four go at once, to spare writes. */
VECTOR void add_lines(double *restrict out, Int n, const double *store, const Int *starts,
                      const double *weights, Int count) {
    Int j = 0;
    for (; j + 4 <= count; j += 4) {
        const double *a = store + starts[j], *b = store + starts[j + 1];
        const double *c = store + starts[j + 2], *d = store + starts[j + 3];
        double wa = weights[j], wb = weights[j + 1], wc = weights[j + 2], wd = weights[j + 3];
        for (Int k = 0; k < n; k++) out[k] = out[k] + wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k];
    }
    for (; j < count; j++) {
        const double *a = store + starts[j], wa = weights[j];
        for (Int k = 0; k < n; k++) out[k] += wa * a[k];
    }
}

#endif
