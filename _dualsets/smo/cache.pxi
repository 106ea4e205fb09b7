# The kernel matrix of a problem's rows, which are its members. Lines are made on demand, and kept if there is room.
#
# The solver may also focus on some members, and read the lines of that smaller matrix. Lines lie end to end in
# one store, whose pages cost nothing until they are written.

# A product of this much work is worth a call to Python, which spreads it over the cores.
cdef double OUTSIDE_WORK = 8e6
# Rows of up to this many columns are narrow, and fewer rows than this do not fill a vector.
cdef Int NARROW = 24, FEW_TARGETS = 8

cdef struct Cache:
    Source source
    # The `Gram` of all the source's rows, or NULL.
    PyObject* gram
    # The store has room for `room` entries of whole lines, and then for the focus.
    Int size, end, room, n_focus, focus_end, max_focus
    # The members from this one on have their signs turned.
    Int turned
    # A line is kept once so many products have done without it.
    Int patience
    bint gathered
    # Multiplications, roughly. It stands for the clock.
    double work
    const Int* members
    double* diagonal
    double* store
    # Where in `store` each member's line begins. If negative, it counts the products that lacked the line.
    Int* starts
    # The members, transposed.
    double* features
    Int* focus
    Int* focus_rows
    Int* focus_starts
    double* focus_features
    # Scratch. The linear kernel leaves the w of its last product in `coef`.
    Int* places
    Int* lacking
    double* weights[2]
    double* tile
    double* coef


cdef inline Int padded(Int count) noexcept nogil:
    """So far apart, transposed columns each begin a line of the processor's cache."""
    return (count + 7) // 8 * 8


cdef inline void gather(double* out, const double* line, const Int* places, Int n) noexcept nogil:
    cdef Int k
    for k in range(n):
        out[k] = line[places[k]]


cdef inline void negate(double* values, Int first, Int end) noexcept nogil:
    cdef Int k
    for k in range(first, end):
        values[k] = -values[k]


cdef inline bint keeps_all(const Cache* cache) noexcept nogil:
    return cache.patience == 0 and cache.room >= cache.size * cache.size


cdef inline double entry_work(const Cache* cache) noexcept nogil:
    return 8.0 if cache.source.kind == TABLE else 8.0 + cache.source.width if cache.source.kind != OUTSIDE else 40.0


cdef object as_array(const void* values, Int count, dtype):
    return np.frombuffer(PyBytes_FromStringAndSize(<const char*> values, count * np.dtype(dtype).itemsize), dtype)


cdef int copy_from(double* out, Int count, values, bint adding) except -1:
    cdef const double[::1] flat = np.ascontiguousarray(values, float).reshape(-1)
    cdef Int k
    require(flat.shape[0] == count)
    for k in range(count):
        out[k] = out[k] + flat[k] if adding else flat[k]
    return 0


cdef int load(Cache* cache, const Int* members, Int size) except -1 nogil:
    """Begin on these rows of the source."""
    cdef const Source* source = &cache.source
    cdef const double* x
    cdef Int i
    cache.members, cache.size, cache.end = members, size, 0
    for i in range(size):
        cache.starts[i] = -1
    if source.kind == OUTSIDE:
        with gil:
            return copy_from(cache.diagonal, size, (<object> cache.gram).diagonal[as_array(members, size, np.intp)], False)
    for i in range(size):
        x = source.values + members[i] * source.width
        if source.kind == TABLE and not source.gamma:
            cache.diagonal[i] = x[members[i]]
        else:
            cache.diagonal[i] = 1.0 if source.kind == TABLE or source.kind == SQUARED_DISTANCES else dot(x, x, source.width)
    if source.kind == POLYNOMIAL:
        raise_to(cache.diagonal, size, source.gamma, source.coef0, source.degree)
    if source.kind != TABLE:
        transpose(source, members, size, cache.features, padded(size))
    return 0


cdef inline void read_entries(const Source* source, Int row, const Int* others, double* out, Int n) noexcept nogil:
    """A table's entries between one row and others."""
    gather(out, source.values + row * source.width, others, n)
    if source.gamma:
        decay(out, source.gamma, n)


cdef void make_lines(Cache* cache, const Int* rows, Int count) noexcept nogil:
    """Make the lines that these members lack, as far as the room and the patience allow."""
    cdef const Source* source = &cache.source
    cdef Int size = cache.size, first = cache.end, tile = 0, waiting = 0, k
    cdef Int length = size if source.kind == TABLE or count == 1 else max(tile_length(source.width), 256)
    cdef const double* x[4]
    cdef double* out[4]
    for k in range(count):
        if cache.starts[rows[k]] < -cache.patience and cache.end + size <= cache.room:
            cache.starts[rows[k]] = cache.end
            cache.end += size
        elif cache.starts[rows[k]] < 0:
            cache.starts[rows[k]] -= 1
    cache.work += (cache.end - first) * entry_work(cache)
    while tile < size and cache.end > first:
        for k in range(count):
            if cache.starts[rows[k]] >= first and source.kind == TABLE:
                read_entries(source, cache.members[rows[k]], cache.members, cache.store + cache.starts[rows[k]], size)
            elif cache.starts[rows[k]] >= first:
                x[waiting] = source.values + cache.members[rows[k]] * source.width
                out[waiting] = cache.store + cache.starts[rows[k]] + tile
                waiting += 1
            if waiting == 4 or k == count - 1:
                make_entries(source, x, waiting, cache.features + tile, padded(size), out, min(length, size - tile))
                waiting = 0
        tile += length


cdef double row_product(
    const Source* source, Int target, const Int* rows, const double* weights, Int count, double* scratch
) noexcept nogil:
    """K[target, rows] @ weights, from rows that are not transposed."""
    cdef const double* x = source.values + target * source.width
    cdef const double* other
    cdef double total = 0.0
    cdef Int first, some, k
    for first in range(0, count, 256):
        some = min(256, count - first)
        if source.kind == TABLE:
            read_entries(source, target, rows + first, scratch, some)
        for k in range(0 if source.kind == TABLE else some):
            other = source.values + rows[first + k] * source.width
            scratch[k] = squared_distance(x, other, source.width) if source.kind == SQUARED_DISTANCES else dot(x, other, source.width)
        if source.kind == SQUARED_DISTANCES:
            decay(scratch, source.gamma, some)
        elif source.kind == POLYNOMIAL:
            raise_to(scratch, some, source.gamma, source.coef0, source.degree)
        total += dot(scratch, weights + first, some)
    return total


cdef int add_fresh_product(
    Cache* cache, const Int* targets, Int n, const Int* rows, const double* weights, Int count, double* out
) except -1 nogil:
    """out += K[targets, rows] @ weights, for rows of the source. It reads nothing that the cache has kept."""
    cdef const Source* source = &cache.source
    cdef Int length = tile_length(source.width), first = 0, some, j, k
    cdef Int stride = length + 8
    cdef double work = entry_work(cache) * n * count
    cdef double* scratch = cache.tile
    cdef double* columns = scratch + 4 * stride
    cdef double* lines[4]
    cdef const double* x[4]
    cache.work += work
    if count and cache.gram and (source.kind == OUTSIDE or (source.kind == SQUARED_DISTANCES and work > OUTSIDE_WORK)):
        with gil:
            product = (<object> cache.gram).columns_dot(
                as_array(rows, count, np.intp), as_array(weights, count, float), as_array(targets, n, np.intp)
            )
            return copy_from(out, n, product, True)
    if n < (count // 4 if source.kind == TABLE else FEW_TARGETS):
        for k in range(n):
            out[k] += row_product(source, targets[k], rows, weights, count, scratch)
        return 0
    while count and first < n:
        some = min(length, n - first)
        if source.kind == TABLE:
            for k in range(count):
                read_entries(source, rows[k], targets + first, scratch, some)
                add_multiple(out + first, scratch, weights[k], some)
        else:
            transpose(source, targets + first, some, columns, stride)
            for k in range(0, count, 4):
                for j in range(min(4, count - k)):
                    x[j], lines[j] = source.values + rows[k + j] * source.width, scratch + j * stride
                add_entries(source, x, min(4, count - k), columns, stride, weights + k, out + first, some, lines)
        first += length
    return 0


cdef int add_product(Cache* cache, const Int* rows, const double* weights, Int count, double* out) except -1 nogil:
    """out += K[:, rows] @ weights, for members. The linear kernel goes through w, and makes no lines."""
    cdef Int size = cache.size, width = cache.source.width, n_kept = 0, n_lacking = 0, j, k
    cdef double* kept = cache.weights[0]
    cdef double* lacking = cache.weights[1]
    cdef double weight
    if cache.source.kind != LINEAR:
        make_lines(cache, rows, count)
    for k in range(count):
        weight = -weights[k] if rows[k] >= cache.turned else weights[k]
        if cache.source.kind == LINEAR:
            cache.places[k], kept[k] = cache.members[rows[k]] * width, weight
        elif cache.starts[rows[k]] >= 0:
            cache.places[n_kept], kept[n_kept] = cache.starts[rows[k]], weight
            n_kept += 1
        else:
            cache.lacking[n_lacking], lacking[n_lacking] = cache.members[rows[k]], weight
            n_lacking += 1
    negate(out, cache.turned, size)
    if cache.source.kind == LINEAR:
        memset(cache.coef, 0, width * sizeof(double))
        add_lines(cache.coef, width, cache.source.values, cache.places, kept, count)
        for j in range(width):
            cache.places[j] = j * padded(size)
        add_lines(out, size, cache.features, cache.places, cache.coef, width)
        cache.work += width * size
    else:
        add_lines(out, size, cache.store, cache.places, kept, n_kept)
        cache.work += n_kept * size
        add_fresh_product(cache, cache.members, size, cache.lacking, lacking, n_lacking, out)
    negate(out, cache.turned, size)
    return 0


cdef inline bint shares_lines(const Cache* cache) noexcept nogil:
    return cache.n_focus == cache.size == cache.turned and keeps_all(cache)


cdef void turn_focus_line(Cache* cache, Int place, double* line) noexcept nogil:
    cdef Int k
    for k in range(cache.n_focus if cache.turned < cache.size else 0):
        line[k] = -line[k] if (cache.focus[k] >= cache.turned) != (cache.focus[place] >= cache.turned) else line[k]


cdef int focus(Cache* cache, Int count) except -1 nogil:
    """Turn to the first `count` of `cache.focus`, which the caller has set to members, in rising order."""
    cdef Int k
    cache.n_focus, cache.focus_end, cache.gathered = count, cache.room, False
    cdef bint shared = shares_lines(cache)
    for k in range(count):
        cache.focus_rows[k], cache.focus_starts[k] = cache.members[cache.focus[k]], cache.starts[k] if shared else -1
    if cache.source.kind == OUTSIDE and count:
        with gil:
            rows = as_array(cache.focus_rows, count, np.intp)
            copy_from(cache.store + cache.room, count * count, (<object> cache.gram).block(rows, rows), False)
        for k in range(count):
            cache.focus_starts[k] = cache.room + k * count
            turn_focus_line(cache, k, cache.store + cache.focus_starts[k])
        cache.work += entry_work(cache) * count * count
    return 0


cdef inline Int focus_start(Cache* cache, Int place) noexcept nogil:
    """Where a line of the focused matrix begins in the store."""
    if cache.focus_starts[place] < 0:
        cache.focus_starts[place] = make_focus_line(cache, place)
    return cache.focus_starts[place]


cdef Int make_focus_line(Cache* cache, Int place) noexcept nogil:
    cdef const Source* source = &cache.source
    cdef Int count = cache.n_focus, i = cache.focus[place]
    cdef double* out = cache.store + cache.focus_end
    cdef const double* x
    cdef bint whole = source.kind != LINEAR and keeps_all(cache) and (source.kind == TABLE or 3 * count >= cache.size)
    if whole or shares_lines(cache):
        make_lines(cache, &i, 1)
    if shares_lines(cache):
        return cache.starts[i]
    # Gathering scattered entries from memory costs as much as making those of narrow rows.
    if cache.starts[i] >= 0 and source.kind != LINEAR and (whole or source.kind == TABLE or source.width > NARROW):
        gather(out, cache.store + cache.starts[i], cache.focus, count)
    elif source.kind == TABLE:
        read_entries(source, cache.focus_rows[place], cache.focus_rows, out, count)
    else:
        if not cache.gathered:
            transpose(source, cache.focus_rows, count, cache.focus_features, padded(count))
            cache.gathered = True
        x = source.values + cache.focus_rows[place] * source.width
        make_entries(source, &x, 1, cache.focus_features, padded(count), &out, count)
    turn_focus_line(cache, place, out)
    cache.focus_end += count
    cache.work += 8 * count
    return cache.focus_end - count
