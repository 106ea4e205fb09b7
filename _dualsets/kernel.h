/* A kernel's entries. */
#include "vector.h"

#define LOG2_E 1.4426950408889634

/* Adding this rounds to a whole number n, and leaves the exponent of 2^n in the last bits. */
#define ROUNDER (6755399441055744.0 + 1023)
INLINE double scale_of(double rounded) { return float_of((int64_t)((uint64_t)bits_of(rounded) << 52)); }

/* 2^r on [−1/2, 1/2], to rounding. The library's exp would keep a loop from being vectorized. */
INLINE double two_to(double r) {
    /* Chebyshev's approximation, highest power first. */
    const double c[] = {
        7.07419456260315e-09, 1.0208690835930358e-07, 1.3215432534254166e-06, 1.5252657257186048e-05,
        0.00015403530463727974, 0.0013333558230170625, 0.009618129107587255, 0.05550410866444768,
        0.24022650695910155, 0.69314718055995, 1.0};
    /* Two interleaved chains halve the wait for each product. */
    double r2 = r * r, even = ((((c[0] * r2 + c[2]) * r2 + c[4]) * r2 + c[6]) * r2 + c[8]) * r2 + c[10];
    return ((((c[1] * r2 + c[3]) * r2 + c[5]) * r2 + c[7]) * r2 + c[9]) * r + even;
}

/* 2^x for x ≤ 0, or 2^−500 if that is more. */
INLINE double power_of_two(double x) {
    x = x > -500 ? x : -500;
    double rounded = x + ROUNDER;
    return two_to(x - (rounded - ROUNDER)) * scale_of(rounded);
}

/* values ← 2^(factor·values). */
VECTOR void exponentiate(double *values, double factor, Int n) {
    for (Int k = 0; k < n; k++) values[k] = power_of_two(factor * values[k]);
}

/* A row's inner products with others become its squared distances, from the squared norms. */
VECTOR void expand(double *restrict products, double own, const double *others, Int n) {
    for (Int k = 0; k < n; k++) {
        double square = own + others[k] - 2 * products[k];
        products[k] = square > 0 ? square : 0;
    }
}

/* out += weight·2^(factor·exponents). */
VECTOR void add_powers(double *restrict out, const double *exponents, double factor, double weight, Int n) {
    for (Int k = 0; k < n; k++) out[k] += weight * power_of_two(factor * exponents[k]);
}

/* out = first + shift + Σ weights[j]·(the line at starts[j]). n is a multiple of 32. */
VECTOR void combine(double *restrict out, Int n, const double *first, double shift, const double *store,
                    const Int *starts, const double *weights, Int count) {
    for (Int next = 0; next < n; next += 32) {
        double sums[4][8];
        UNROLLED for (int i = 0; i < 4; i++) LANES for (int k = 0; k < 8; k++) sums[i][k] = first[next + 8 * i + k] + shift;
        for (Int j = 0; j < count; j++) {
            const double *line = store + starts[j] + next, weight = weights[j];
            UNROLLED for (int i = 0; i < 4; i++) LANES for (int k = 0; k < 8; k++) sums[i][k] += weight * line[8 * i + k];
        }
        UNROLLED for (int i = 0; i < 4; i++) LANES for (int k = 0; k < 8; k++) out[next + 8 * i + k] = sums[i][k];
    }
}

VECTOR double squared_distance(const double *a, const double *b, Int n) {
    double total = 0;
    SUMS(total)
    for (Int j = 0; j < n; j++) total += (a[j] - b[j]) * (a[j] - b[j]);
    return total;
}

#define SQUARE(j) (columns[(j) * stride + k] - x[j]) * (columns[(j) * stride + k] - x[j])
#define PRODUCT(j) columns[(j) * stride + k] * x[j]
#define PASS(sum) for (Int k = 0; k < n; k++) out[k] = sum;
#define MEET(TERM)                                              \
    if (first == 1) PASS(TERM(0))                               \
    if (first == 2) PASS(TERM(0) + TERM(1))                     \
    if (first == 3) PASS(TERM(0) + TERM(1) + TERM(2))           \
    if (first == 4) PASS(TERM(0) + TERM(1) + TERM(2) + TERM(3)) \
    for (Int j = first; j < width; j += 4) PASS(out[k] + TERM(j) + TERM(j + 1) + TERM(j + 2) + TERM(j + 3))

/* The squared distances from x to n rows, or else its inner products. Their columns lie `stride` apart. */
VECTOR void meet_rows(double *restrict out, Int n, const double *x, Int width, const double *columns,
                      Int stride, int distances) {
    /* The first pass takes from one to four columns, and each later pass four. */
    Int first = (width - 1) % 4 + 1;
    if (distances) {
        MEET(SQUARE)
    } else {
        MEET(PRODUCT)
    }
}

#define MEET_FOUR(TERM)                                                  \
    for (Int next = 0; next < n; next += 8) {                            \
        Int first = least(next, n - 8);                                  \
        double sums[4][8] = {{0}};                                       \
        for (Int j = 0; j < width; j++) {                                \
            const double *column = columns + j * stride + first;         \
            UNROLLED for (int i = 0; i < 4; i++) {                       \
                double own = x[i][j];                                    \
                LANES for (int k = 0; k < 8; k++) sums[i][k] += TERM;    \
            }                                                            \
        }                                                                \
        for (int i = 0; i < 4; i++)                                      \
            for (int k = 0; k < 8; k++) out[i][first + k] = sums[i][k];  \
    }

/* The same for four rows x and n ≥ 8. The sums stay in registers, and each entry is read once for all four. */
VECTOR void meet_four(double *const *out, Int n, const double *const *x, Int width, const double *columns,
                      Int stride, int distances) {
    if (distances) {
        MEET_FOUR((column[k] - own) * (column[k] - own))
    } else {
        MEET_FOUR(column[k] * own)
    }
}

/* values ← (gamma·values + coef0)^degree, by squaring. */
VECTOR void raise_to(double *values, Int n, double gamma, double coef0, Int degree) {
    double base[64];
    for (Int first = 0; first < n; first += 64) {
        double *out = values + first;
        Int count = least(n - first, 64);
        for (Int k = 0; k < count; k++) base[k] = gamma * out[k] + coef0, out[k] = 1;
        for (Int rest = degree; rest; rest >>= 1) {
            if (rest & 1)
                for (Int k = 0; k < count; k++) out[k] *= base[k];
            if (rest > 1)
                for (Int k = 0; k < count; k++) base[k] *= base[k];
        }
    }
}
