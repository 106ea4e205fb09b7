# The kernel matrix of some rows: each of its lines is made on demand, and kept.
#
# The rows in use are the members. A solver may also focus on some of them, and read the lines of that smaller
# matrix. Lines lie end to end in one store, whose pages cost nothing until they are written.

cdef enum:
    TABLE, LINEAR, SQUARED_DISTANCES, POLYNOMIAL

cdef enum:
    # The features of this many members stay in the processor's cache while they meet many rows.
    TILE = 256

# As in `dualsets/_kernels/source.py`.
cdef struct Source:
    int kind
    const double* values
    Int width, degree
    double gamma, coef0

cdef struct Cache:
    Source source
    Int size, end, n_focus, focus_end
    bint gathered
    # Multiplications, roughly. It stands for the clock.
    double work
    Int* members
    double* diagonal
    double* store
    # Where in `store` each member's line begins, or −1.
    Int* starts
    # A line for each column.
    double* features
    Int* focus
    Int* focus_starts
    double* focus_features
    # Scratch. The linear kernel leaves the w of its last product in `coef`.
    Int* places
    double* coef


cdef void make_entries(
    const Source* source, Int row, const double* features, Int stride, double* out, Int n
) noexcept nogil:
    """The kernel between one row of the source and n rows whose columns lie `stride` apart."""
    cdef const double* x = source.values + row * source.width
    meet_rows(out, n, x, source.width, features, stride, source.kind == SQUARED_DISTANCES)
    if source.kind == SQUARED_DISTANCES:
        exponentiate(out, -LOG2_E * source.gamma, n)
    elif source.kind == POLYNOMIAL:
        raise_to(out, n, source.gamma, source.coef0, source.degree)


cdef inline void gather(double* out, const double* line, const Int* places, Int n) noexcept nogil:
    cdef Int k
    for k in range(n):
        out[k] = line[places[k]]


cdef void load(Cache* cache, Int size) noexcept nogil:
    """Begin on the first `size` members, which the caller has set to rows of the source."""
    cdef Source source = cache.source
    cdef const double* x
    cdef double square
    cdef Int i, j
    cache.size, cache.end = size, 0
    for i in range(size):
        x = source.values + cache.members[i] * source.width
        cache.starts[i] = -1
        if source.kind == TABLE:
            cache.diagonal[i] = 1.0 if source.gamma else x[cache.members[i]]
            continue
        square = 0.0
        for j in range(source.width):
            cache.features[j * size + i] = x[j]
            square += x[j] * x[j]
        cache.diagonal[i] = 1.0 if source.kind == SQUARED_DISTANCES else square
    if source.kind == POLYNOMIAL:
        raise_to(cache.diagonal, size, source.gamma, source.coef0, source.degree)


cdef void make_lines(Cache* cache, const Int* rows, Int count) noexcept nogil:
    """Make the lines that these members lack."""
    cdef const Source* source = &cache.source
    cdef Int size = cache.size, first = cache.end, tile = 0, i, k
    cdef Int length = size if source.kind == TABLE or count == 1 else TILE
    cdef double* out
    for k in range(count):
        if cache.starts[rows[k]] < 0:
            cache.starts[rows[k]] = cache.end
            cache.end += size
    cache.work += (cache.end - first) * (8.0 if source.kind == TABLE else 8.0 + source.width)
    while tile < size and cache.end > first:
        for k in range(count):
            i = rows[k]
            if cache.starts[i] < first:
                continue
            out = cache.store + cache.starts[i] + tile
            if source.kind != TABLE:
                make_entries(source, cache.members[i], cache.features + tile, size, out, min(length, size - tile))
                continue
            gather(out, source.values + cache.members[i] * source.width, cache.members, size)
            if source.gamma:
                exponentiate(out, -LOG2_E * source.gamma, size)
        tile += length


cdef void add_product(Cache* cache, const Int* rows, const double* weights, Int count, double* out) noexcept nogil:
    """out += K[:, rows] @ weights. The linear kernel goes through w, and makes no lines."""
    cdef Int size = cache.size, width = cache.source.width, j, k
    if cache.source.kind == LINEAR:
        for j in range(width):
            cache.coef[j] = 0.0
        for k in range(count):
            cache.places[k] = cache.members[rows[k]] * width
        add_lines(cache.coef, width, cache.source.values, cache.places, weights, count)
        for j in range(width):
            cache.places[j] = j * size
        add_lines(out, size, cache.features, cache.places, cache.coef, width)
        cache.work += width * size
        return
    make_lines(cache, rows, count)
    for k in range(count):
        cache.places[k] = cache.starts[rows[k]]
    add_lines(out, size, cache.store, cache.places, weights, count)
    cache.work += count * size


cdef void focus(Cache* cache, Int count) noexcept nogil:
    """Turn to the first `count` of `cache.focus`, which the caller has set to members, in rising order."""
    cdef Int k
    cache.n_focus, cache.focus_end, cache.gathered = count, cache.size * cache.size, False
    for k in range(count):
        cache.focus_starts[k] = cache.starts[k] if count == cache.size else -1


cdef inline Int focus_start(Cache* cache, Int place) noexcept nogil:
    """Where a line of the focused matrix begins in the store."""
    if cache.focus_starts[place] < 0:
        cache.focus_starts[place] = make_focus_line(cache, place)
    return cache.focus_starts[place]


cdef Int make_focus_line(Cache* cache, Int place) noexcept nogil:
    cdef const Source* source = &cache.source
    cdef Int size = cache.size, count = cache.n_focus, start = cache.focus_end, i = cache.focus[place], j
    cdef bint direct = source.kind == LINEAR or (source.kind != TABLE and cache.starts[i] < 0 and 3 * count < size)
    if count == size or not direct:
        make_lines(cache, &i, 1)
    if count == size:
        return cache.starts[i]
    if direct:
        for j in range(0 if cache.gathered else source.width):
            gather(cache.focus_features + j * count, cache.features + j * size, cache.focus, count)
        cache.gathered = True
        make_entries(source, cache.members[i], cache.focus_features, count, cache.store + start, count)
    else:
        gather(cache.store + start, cache.store + cache.starts[i], cache.focus, count)
    cache.focus_end += count
    cache.work += 8 * count
    return start
