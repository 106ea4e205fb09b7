"""Random Fourier features. NumPy's float64 cosines and sines are many times slower."""

from cython cimport floating

from _dualsets.vector cimport Int, require


cdef extern from "waves.h" nogil:
    void add_block(double*, double*, double*, double*, Int n, const double* x, const double** lines, const double* phases)
    void single_waves(float* out, const double* turns, Int n, float amplitude, const float*, const float*)
    void double_waves(double* out, const double* turns, Int n, double amplitude, const double*, const double*)


def waves(
    const double[:, ::1] X, const double[:, ::1] frequencies, const double[::1] phases, double[:, ::1] turns,
    double amplitude, const floating[::1] cosine, const floating[::1] sine, floating[:, ::1] out,
):
    """Each row of `out` becomes amplitude·(cos θ, sin θ), with θ = 2π·(x @ frequencies + phases).

    With few columns this product beats BLAS's, since it stays in cache, in the four rows of `turns`. With no
    `frequencies`, X is the product already. Whole turns are removed in float64, so a float32 `out` loses
    nothing to rows far from the origin.
    """
    cdef Int n_rows = X.shape[0], width = frequencies.shape[0], n = phases.shape[0], i, j, k, column
    cdef double[16] block
    cdef const double* lines[4]
    require(X.shape[1] == (width or n) and frequencies.shape[1] == turns.shape[1] == n > 0 and turns.shape[0] == 4)
    require(out.shape[0] == n_rows and out.shape[1] == 2 * n)
    require(cosine.shape[0] == sine.shape[0] == (5 if sizeof(floating) == 4 else 8))
    cdef const double* first = &phases[0]
    with nogil:
        for i in range(n_rows):
            if not width:
                for j in range(n):
                    turns[i % 4, j] = X[i, j] + phases[j]
            for column in range(0, 0 if i % 4 else width, 4):
                # Beyond the last column the block is 0, and beyond the last row it repeats.
                for j in range(4):
                    lines[j] = &frequencies[min(column + j, width - 1), 0]
                    for k in range(4):
                        block[4 * k + j] = X[min(i + k, n_rows - 1), column + j] if column + j < width else 0.0
                add_block(
                    &turns[0, 0], &turns[1, 0], &turns[2, 0], &turns[3, 0], n, block, lines,
                    <const double*> NULL if column else first,
                )
            if floating is float:
                single_waves(&out[i, 0], &turns[i % 4, 0], n, amplitude, &cosine[0], &sine[0])
            else:
                double_waves(&out[i, 0], &turns[i % 4, 0], n, amplitude, &cosine[0], &sine[0])
