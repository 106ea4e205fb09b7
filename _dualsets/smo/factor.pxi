# A Cholesky factor that rows join and leave, each at the cost of a triangular solve.
#
# Its matrix is K + shift·[i and j are in one group] + a tiny ridge. The shift changes nothing along moves that
# keep the groups' sums, and makes the matrix definite wherever K is so along them. Where K is not, the ridge
# turns the Newton step into a long move along the flat direction, which ends at a bound.

# As a share of the diagonal: somewhat above the rounding of a pivot.
cdef double RIDGE = 2e-14


cdef void append_row(Factor* factor, Int row, Int group, double* column, double diagonal) noexcept nogil:
    """Give a slot to a row, from its `column` of the matrix, which is overwritten."""
    cdef Int n = factor.n_slots, stride = factor.capacity, i
    solve_forward(factor.R, stride, factor.inverse, column, n)
    for i in range(n):
        factor.R[i * stride + n] = column[i]
    cdef double pivot = sqrt(max(diagonal - dot(column, column, n), 0.0) + RIDGE * diagonal)
    factor.R[n * stride + n], factor.inverse[n], factor.rows[n] = pivot, 1 / pivot, row
    factor.sides[0][n] = 0.0
    for i in range(2):
        factor.sides[1 + i][n] = ((i == group) - dot(column, factor.sides[1 + i], n)) / pivot
    factor.n_slots += 1


cdef void remove_row(Factor* factor, Int slot) noexcept nogil:
    """Empty a slot, by rotating its line of R into the lines below."""
    cdef Int n = factor.n_slots, i, k
    cdef double* spike = factor.R + slot * factor.capacity
    cdef double* line
    cdef double pivot, cosine, sine, own, other
    for i in range(slot + 1, n):
        if factor.rows[i] < 0:
            continue
        line = factor.R + i * factor.capacity
        pivot = sqrt(line[i] * line[i] + spike[i] * spike[i])
        factor.inverse[i] = 1 / pivot
        cosine, sine = line[i] * factor.inverse[i], spike[i] * factor.inverse[i]
        line[i] = pivot
        rotate(line + i + 1, spike + i + 1, cosine, sine, n - i - 1)
        for k in range(3):
            own, other = factor.sides[k][i], factor.sides[k][slot]
            factor.sides[k][i], factor.sides[k][slot] = cosine * own + sine * other, cosine * other - sine * own
    factor.rows[slot], factor.inverse[slot] = -1, 0.0
    for k in range(3):
        factor.sides[k][slot] = 0.0
    factor.n_empty += 1
    while factor.n_slots and factor.rows[factor.n_slots - 1] < 0:
        factor.n_slots -= 1
        factor.n_empty -= 1


cdef void compact(Factor* factor, Int* kept) noexcept nogil:
    """Close up the empty slots. `kept` is scratch."""
    cdef Int n = 0, i, k
    for i in range(factor.n_slots):
        kept[n] = i
        n += factor.rows[i] >= 0
    for i in range(n):
        gather(factor.R + i * factor.capacity + i, factor.R + kept[i] * factor.capacity, kept + i, n - i)
        factor.rows[i], factor.inverse[i] = factor.rows[kept[i]], factor.inverse[kept[i]]
        for k in range(3):
            factor.sides[k][i] = factor.sides[k][kept[i]]
    factor.n_slots, factor.n_empty = n, 0
