/* Cosines and sines of a product with a few columns. */
#include "vector.h"

/* Add to four lines of `turns` the product of a 4 × 4 block x with four lines of frequencies, or with
   `phases` start them afresh. The frequencies outgrow the fastest cache, so each read serves four rows. */
#define BLOCK_ROW(x, start) (start + (x)[0] * u[j] + (x)[1] * v[j] + (x)[2] * w[j] + (x)[3] * z[j])
VECTOR void add_block(double *restrict a, double *restrict b, double *restrict c, double *restrict d, Int n,
                      const double *restrict x, const double **lines, const double *restrict phases) {
    const double *u = lines[0], *v = lines[1], *w = lines[2], *z = lines[3];
    if (phases)
        for (Int j = 0; j < n; j++) {
            a[j] = BLOCK_ROW(x, phases[j]), b[j] = BLOCK_ROW(x + 4, phases[j]);
            c[j] = BLOCK_ROW(x + 8, phases[j]), d[j] = BLOCK_ROW(x + 12, phases[j]);
        }
    else
        for (Int j = 0; j < n; j++) {
            a[j] = BLOCK_ROW(x, a[j]), b[j] = BLOCK_ROW(x + 4, b[j]);
            c[j] = BLOCK_ROW(x + 8, c[j]), d[j] = BLOCK_ROW(x + 12, d[j]);
        }
}

/* out = amplitude·(cos θ, sin θ) for θ = 2π·turns. With r the part of a turn, polynomials in r² of so many
   terms give the cosine and the sine of πr, and these give those of 2πr. */
#define WAVES(name, Real, TERMS)                                                                      \
    VECTOR void name(Real *restrict out, const double *turns, Int n, Real amplitude,                  \
                     const Real *restrict cosine, const Real *restrict sine) {                        \
        for (Int j = 0; j < n; j++) out[j] = (Real)(turns[j] - rint(turns[j]));                       \
        for (Int j = 0; j < n; j++) {                                                                 \
            Real r = out[j], square = r * r, c = cosine[0], s = sine[0];                              \
            for (int k = 1; k < TERMS; k++) c = c * square + cosine[k], s = s * square + sine[k];     \
            s *= r;                                                                                   \
            Real twice = (amplitude + amplitude) * s;                                                 \
            out[j] = amplitude - twice * s, out[n + j] = twice * c;                                   \
        }                                                                                             \
    }
WAVES(single_waves, float, 5)
WAVES(double_waves, double, 8)
