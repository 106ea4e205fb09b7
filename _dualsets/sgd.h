/* A dense row, of floats or of doubles, against vectors of doubles. */
#include "vector.h"

#define DENSE_ROW(products, move, Real)                                                               \
    VECTOR double products(const Real *row, const double *direction, Int n, double *square) {         \
        double product = 0, total = 0;                                                                \
        SUMS(product, total)                                                                          \
        for (Int j = 0; j < n; j++) product += row[j] * direction[j], total += (double)row[j] * row[j]; \
        *square = total;                                                                              \
        return product;                                                                               \
    }                                                                                                 \
    VECTOR void move(const Real *row, Int n, double *restrict direction, double forward,              \
                     double *restrict base, double back) {                                            \
        for (Int j = 0; j < n; j++) direction[j] += forward * row[j], base[j] += back * row[j];       \
    }
DENSE_ROW(single_products, single_move, float)
DENSE_ROW(double_products, double_move, double)
