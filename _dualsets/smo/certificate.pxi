# `certify` for the C-SVM and the ν-SVM, so that thousands of small problems cost no Python.
#
# It takes a solver's signed weights uᵢ = yᵢαᵢ, positive rows first, and its b and ρ. Everything else it
# computes from the kernel. The tests hold it against `certify`.

# A weight below this share of its cap and of the largest weight is left over from rounding.
cdef double DUST = 1e-13
# An error of this share in a sum is not worth moving rows off their bounds for.
cdef double SUM_ROUNDING = 1e-14
cdef double MASS_ROUNDING = 1e-12

# Of a class: the greatest margin of the rows at their caps and the least of the rest; those caps' sum, and all.
cdef struct Edges:
    double low, high, pull, capacity


cdef void repair(double* alpha, const double* caps, Int n, double total, double target) noexcept nogil:
    """Bring one class's α from this total to the target. Free rows take up the error if they can."""
    cdef double missing = target - total, room = 0.0, capacity = 0.0
    cdef Int i
    for i in range(n):
        room += min(alpha[i], caps[i] - alpha[i])
        capacity += caps[i]
    if room < abs(missing) <= SUM_ROUNDING * target:
        return
    for i in range(n if missing else 0):
        if abs(missing) <= room:
            alpha[i] += missing / room * min(alpha[i], caps[i] - alpha[i])
        elif missing <= MASS_ROUNDING * target or capacity <= total:
            alpha[i] = min(alpha[i] * target / total, caps[i])
        else:
            alpha[i] += missing / (capacity - total) * (caps[i] - alpha[i])


cdef double middle_of(double low, double high, double imbalance, double current) noexcept nogil:
    """The middle of an interval of optimal offsets, or its finite end. `current` if there is none."""
    if abs(imbalance) > 2 * MASS_ROUNDING or low > high or (low == -INFINITY and high == INFINITY):
        return current
    return high if low == -INFINITY else low if high == INFINITY else (low + high) / 2


cdef Edges edges_of(const double* alpha, const double* caps, const double* margins, Int n) noexcept nogil:
    cdef Edges edges = Edges(-INFINITY, INFINITY, 0.0, 0.0)
    cdef Int i
    for i in range(n):
        edges.capacity += caps[i]
        if alpha[i] > caps[i] / 2:
            edges.low, edges.pull = max(edges.low, margins[i]), edges.pull + caps[i]
        else:
            edges.high = min(edges.high, margins[i])
    return edges


cdef bint certify_hinge(
    Cache* cache, bint fit_margin, const double* caps, Int split, double* u, double tol,
    Figures* figures, double* scores, double* alpha, double* margins, Int* rows,
) noexcept nogil:
    """Repair u in place, set `scores` to Ku, and fill in `figures`. Returns whether the point is settled.

    αᵢ ≤ capsᵢ, and the negative rows begin at `split`. The figures come with b and ρ for w = Σ uᵢk(xᵢ, ·).
    They leave as those of Hinge with the penalty 1/Σ caps, or with `fit_margin` of NuHinge at radius 1.
    """
    cdef Int size = cache.size, count = 0, i
    cdef double largest = 0.0, positive = 0.0, negative = 0.0, rounding = 0.0, square = 0.0, loss = 0.0
    for i in range(size):
        alpha[i] = min(max(u[i] if i < split else -u[i], 0.0), caps[i])
        largest = max(largest, alpha[i])
    for i in range(size):
        alpha[i] *= alpha[i] > DUST * min(caps[i], largest)
        positive += alpha[i] * (i < split)
        negative += alpha[i] * (i >= split)
    cdef double target = 1.0 if fit_margin else min(positive, negative)
    repair(alpha, caps, split, positive, target)
    repair(alpha + split, caps + split, size - split, negative, target)

    for i in range(size):
        u[i], scores[i] = alpha[i] if i < split else -alpha[i], 0.0
        rows[count], margins[count] = i, u[i]
        count += alpha[i] != 0
        rounding += 4 * DBL_EPSILON * u[i] * u[i] * abs(cache.diagonal[i])
    add_product(cache, rows, margins, count, scores)
    for i in range(size):
        margins[i] = scores[i] if i < split else -scores[i]
    square = abs(dot(u, scores, size)) + (0.0 if cache.source.kind == LINEAR else rounding)

    # The margins below which each class's rows have a loss, with ties broken as in `repair.break_ties`.
    cdef Edges one = edges_of(alpha, caps, margins, split)
    cdef Edges two = edges_of(alpha + split, caps + split, margins + split, size - split)
    cdef double intercept = figures.intercept, lighter = min(one.capacity, two.capacity)
    cdef double total = one.capacity + two.capacity, first, second, imbalance
    if fit_margin:
        if lighter <= 1 + MASS_ROUNDING:
            one.high = INFINITY if one.low <= one.high else one.high
            two.high = INFINITY if two.low <= two.high else two.high
        first = middle_of(one.low, one.high, one.pull - 1, figures.margin - intercept)
        second = middle_of(two.low, two.high, two.pull - 1, figures.margin + intercept)
    else:
        imbalance = (one.pull - two.pull) / max(one.pull, two.pull, 1e-300)
        intercept = middle_of(max(two.low - 1, 1 - one.high), min(two.high - 1, 1 - one.low), imbalance, intercept)
        first, second = 1 - intercept, 1 + intercept
    for i in range(size):
        loss += caps[i] * max((first if i < split else second) - margins[i], 0.0)

    cdef double distance = sqrt(square), unit, trivial, primal, dual
    if fit_margin:
        unit, trivial = 1 / max(distance, 1e-300), 0.0
        primal, dual = (loss - first - second) * unit, -distance
        figures.intercept, figures.margin = (second - first) / 2 * unit, (second + first) / 2 * unit
    else:
        distance, trivial = distance / total, 2 * lighter / total
        primal, dual = (loss + square / 2) / total, (2 * target - square / 2) / total
        figures.intercept, figures.margin = intercept, 0.0
    cdef double ratio = abs(primal - dual) / max(abs(primal), abs(dual), 1e-6 * trivial, 1e-300)
    dual = min(dual, primal) if ratio <= tol else dual
    figures.primal, figures.dual, figures.relative_gap, figures.distance = primal, dual, ratio, distance
    # As in the driver, it must be clearly better than w = 0. Whether that is optimal is for `certify` to say.
    cdef double gain = trivial - primal
    return ratio <= tol and primal - dual <= 0.01 * gain and gain > SUM_ROUNDING * trivial
