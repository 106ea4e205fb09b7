"""The dual solver's compiled part. `dualsets/_solvers/dual` states the problem, and says how it is solved."""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport PyObject
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, isinf, sqrt
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memset

from _dualsets.kernel cimport (
    LINEAR, OUTSIDE, POLYNOMIAL, SQUARED_DISTANCES, TABLE, Source, add_entries, decay, make_entries, raise_to,
    squared_distance, tile_length, transpose,
)
from _dualsets.vector cimport FAR, Int, add_lines, add_multiple, aligned, dot, require


cdef extern from "smo/loops.h" nogil:
    ctypedef struct Extremes:
        double top, bottom
        Int highest, lowest
    ctypedef struct Survey:
        double level, gap, top, bottom, square, conjugate
    ctypedef struct Cutoff:
        double low, high
    Extremes extremes(double* g, const double* a, const double* b, double step, const double*, const double*, Int)
    Int partner(const double*, const double*, const double*, const double*, double top, double own, double flat, Int)
    void fence(void* start, size_t length)
    int64_t bits_of(double value)
    double total_of(const double* values, Int n)
    double midway(double low, double high)
    Survey survey_box(const double*, const double*, const double*, const double*, const double*, Int n, bint held)
    Int mark_coupled(Int* chosen, const double*, const double*, const double*, const double*, const double*, Int)
    Int list_wishes(
        Int* listed, double* gains, Int first, Int end, const double* g, const double* u, const double* bound,
        const double* edge, const Int* chosen, double sign, double level, double slack,
    )
    Cutoff cutoff(const double* values, const double* weights, Int n, double total, double spare)
    void solve_forward(const double* R, Int stride, const double* inverse, double* x, Int n)
    void solve_backward(const double* R, Int stride, const double* inverse, double* x, Int n, Int start, Int stop)
    void rotate(double* a, double* b, double cosine, double sine, Int n)
    void mark_box(double* up, double* down, const double* u, const double* low, const double* high, Int n)

include "smo/cache.pxi"
include "smo/state.pxi"
include "smo/pieces.pxi"
include "smo/factor.pxi"
include "smo/pairs.pxi"
include "smo/active_set.pxi"
include "smo/rounds.pxi"
include "smo/start.pxi"
include "smo/certificate.pxi"
include "smo/batch.pxi"


cdef class Workspace:
    """One thread's memory, which serves one problem after another.

    It takes up to `size` rows of `width` columns, and has room for `n_lines` of their kernel matrix and for a
    working set of `max_focus`.
    """

    cdef State state
    cdef Int size, width, stride
    cdef bint busy
    # What the pointers point into.
    cdef list owned
    cdef tuple given

    def __cinit__(self, Int size, Int width, Int n_lines, Int max_focus):
        require(min(size, 2 * FEW) <= max_focus <= min(size, 2**16) and size > 0 and width >= 0 and n_lines >= 0)
        self.size, self.width, self.owned = size, width, []
        cdef State* state = &self.state
        cdef Cache* cache = &state.cache
        cdef Factor* factor = &state.factor
        # Lines that are a power of two apart would collide in the processor's cache.
        factor.capacity = min(max_focus + max_focus // 4, MAX_FREE) // 16 * 16 + 24
        cdef Int n = max(size + 1, factor.capacity, width), k
        cdef double* lines[48]
        self.allocate(lines, 48, n)
        state.rows, state.part = as_rows(lines), as_rows(lines + 10)
        state.curvature, state.gaps, state.moved, state.zeros = lines[20], lines[21], lines[22], lines[23]
        factor.inverse, factor.rows, cache.diagonal, cache.coef = lines[24], <Int*> lines[25], lines[26], lines[27]
        cache.starts, cache.places, cache.lacking = <Int*> lines[28], <Int*> lines[29], <Int*> lines[30]
        cache.focus, cache.focus_rows, cache.focus_starts = <Int*> lines[31], <Int*> lines[32], <Int*> lines[33]
        cache.weights[0], cache.weights[1] = lines[34], lines[35]
        for k in range(3):
            factor.sides[k], state.numbers[k], state.indices[k] = lines[36 + k], lines[39 + k], <Int*> lines[42 + k]
        memset(state.zeros, 0, n * sizeof(double))
        cache.room, cache.max_focus = n_lines * size, max_focus
        self.allocate(&cache.store, 1, cache.room + max_focus**2)
        self.allocate(&cache.features, 1, width * padded(size))
        self.allocate(&cache.focus_features, 1, width * padded(max_focus))
        self.allocate(&cache.tile, 1, (width + 4) * 520)
        self.allocate(&factor.R, 1, factor.capacity**2)

    cdef int allocate(self, double** lines, Int count, Int length) except -1:
        """Each begins on a line of the processor's cache. AddressSanitizer is told of the gaps between them."""
        cdef Int stride = length // 16 * 16 + 24, k
        # NumPy would hand a block under 1 KB to another array, with the gaps still fenced.
        cdef double[::1] array = np.empty(max(count * stride + 8, 128))
        self.owned.append(array.base)
        for k in range(count):
            lines[k] = aligned(&array[0]) + k * stride
            fence(lines[k] + length, (stride - length) * sizeof(double))
        return 0

    def take(self, source, task, Int first, Int stride):
        """Turn to every `stride`th problem of a task, from the `first` on."""
        cdef const double[:, ::1] values = source.values, pieces = task.pieces
        cdef const Int[::1] starts = task.starts, n_positive = task.n_positive, rows = task.rows
        cdef const double[::1] p = task.p, strengths = task.strengths
        cdef double[::1] slopes = task.slopes, scores = task.scores
        cdef double[:, ::1] coef = task.coef, measures = task.measures
        cdef Int count = n_positive.shape[0], n_rows = len(source), kind = source.kind, k
        require(not self.busy and first >= 0 and stride > 0)
        require(kind == OUTSIDE or values.shape[1] == (n_rows if kind == TABLE else self.width) > 0)
        require(source.gram is not None and self.state.cache.room == 0 if kind == OUTSIDE else values.shape[0] == n_rows)
        require(starts.shape[0] - 1 == strengths.shape[0] == coef.shape[0] == measures.shape[0] == count > 0)
        require(starts[0] == 0 and rows.shape[0] == p.shape[0] == slopes.shape[0] == scores.shape[0] == starts[count])
        require(coef.shape[1] <= self.width and measures.shape[1] * sizeof(double) == sizeof(Measures))
        require(pieces.shape[0] > 0 and pieces.shape[1] * sizeof(double) == sizeof(Piece))
        require(not task.resume or count == 1 and rows.shape[0] == self.state.cache.size)
        for k in range(count):
            require(0 < n_positive[k] <= starts[k + 1] - starts[k] <= self.size)
        for k in range(rows.shape[0]):
            require(0 <= rows[k] < n_rows)
        self.given, self.stride, self.state.problem, self.state.rounds = (source, task), stride, first, -1

        cdef Cache* cache = &self.state.cache
        cache.source = Source(kind, NULL, 0, source.degree, source.gamma, source.coef0)
        if kind != OUTSIDE:
            cache.source.values, cache.source.width = &values[0, 0], values.shape[1]
        cache.patience, cache.gram = task.patience, NULL
        if source.gram is not None:
            cache.gram = <PyObject*> source.gram

        cdef Batch* batch = &self.state.batch
        cdef const Piece* table = <const Piece*> &pieces[0, 0]
        cdef bint box = pieces.shape[0] == 1 and table.bend == 0 and table.value == table.z * table.anchor
        if not (task.resume and box and batch.conjugate.box):
            self.state.factor.n_slots = self.state.factor.n_empty = 0
        batch.conjugate = Conjugate(table, pieces.shape[0], box, pieces.shape[0] > FEW_PIECES)
        batch.fit_margin, batch.fit_intercept, batch.ball = task.fit_margin, task.fit_intercept, task.ball
        batch.definite, batch.started, batch.scored, batch.resume = source.definite, task.started, task.scored, task.resume
        batch.count, batch.n_coef, batch.max_iter = count, coef.shape[1], task.max_iter
        batch.tol, batch.floor, batch.clear = task.tol, task.floor, task.clear
        batch.near, batch.near_share, batch.max_work, batch.max_steps = task.near, task.near_share, task.max_work, task.max_steps
        batch.starts, batch.n_positive, batch.rows = &starts[0], &n_positive[0], &rows[0]
        batch.p, batch.strengths, batch.slopes, batch.scores = &p[0], &strengths[0], &slopes[0], &scores[0]
        batch.measures = <Measures*> &measures[0, 0]
        if coef.shape[1]:
            batch.coef = &coef[0, 0]

    def advance(self):
        """Work for a moment. Returns whether all the problems are done."""
        cdef bint done
        require(not self.busy)
        self.busy = True
        try:
            with nogil:
                done = advance(&self.state, self.stride)
        finally:
            self.busy = False
        return done

    @property
    def rounds(self):
        """Those taken so far on a problem that is under way."""
        return max(self.state.rounds, 0)

    @property
    def relative_gap(self):
        """The solver's own estimate."""
        return self.state.relative_gap

    @property
    def lines(self):
        """A view of the kernel's entries that are kept, for tests to spoil."""
        return np.asarray(<double[: self.state.cache.end]> self.state.cache.store)


cdef Int FEW_PIECES = 16


cdef Rows as_rows(double** lines) noexcept:
    return Rows(
        lines[0], lines[1], lines[2], lines[3], lines[4], lines[5], lines[6], lines[7], lines[8], <Int*> lines[9]
    )
