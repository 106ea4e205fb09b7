"""The compiled solver of the C-SVM and the ν-SVM. `dualsets/_solvers/hinge` states the problem."""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from _dualsets.kernel cimport exponentiate, meet_rows, raise_to
from _dualsets.vector cimport FAR, Int, add_lines, add_multiple, dot, require


cdef extern from "smo/loops.h" nogil:
    ctypedef struct Extremes:
        double top, bottom
        Int highest, lowest
    ctypedef struct Survey:
        double level, gap, top, bottom, n_free
    ctypedef struct Cutoff:
        double low, high
    Extremes extremes(double* g, const double* a, const double* b, double step, const double*, const double*, Int)
    Int partner(const double*, const double*, const double*, const double*, double top, double own, double flat, Int)
    Survey survey(const double* u, const double* g, const double* low, const double* high, Int n)
    Cutoff cutoff(const double* values, const double* weights, Int n, double total, double spare)
    void solve_forward(const double* R, Int stride, const double* inverse, double* x, Int n)
    void solve_backward(const double* R, Int stride, const double* inverse, double* x, Int n, Int start, Int stop)
    void rotate(double* a, double* b, double cosine, double sine, Int n)
    void mark_bounds(double* up, double* down, const double* u, const double* low, const double* high, Int n)

cdef double LOG2_E = 1.4426950408889634

include "smo/cache.pxi"
include "smo/state.pxi"
include "smo/factor.pxi"
include "smo/pairs.pxi"
include "smo/active_set.pxi"
include "smo/rounds.pxi"
include "smo/start.pxi"
include "smo/certificate.pxi"
include "smo/batch.pxi"


cdef class Workspace:
    """One thread's memory, for up to `size` rows of `width` columns. It serves one problem after another."""

    cdef State state
    cdef Batch batch
    cdef Int size, width, stride
    # What the pointers point into.
    cdef list owned
    cdef tuple given

    def __cinit__(self, Int size, Int width):
        require(0 < size < 2**16 and width >= 0)
        self.size, self.width, self.owned = size, width, []
        cdef Cache* cache = &self.state.cache
        cdef Factor* factor = &self.state.factor
        cdef Int n = size + 1, k
        cache.members, cache.starts, cache.places = self.ints(n), self.ints(n), self.ints(max(n, width))
        cache.focus, cache.focus_starts = self.ints(n), self.ints(n)
        cache.diagonal, cache.coef, cache.store = self.floats(n), self.floats(width), self.floats(2 * size * size)
        cache.features, cache.focus_features = self.floats(width * size), self.floats(width * size)
        self.state.box = Box(self.floats(n), self.floats(n), self.floats(n), self.floats(n))
        self.state.part = WorkingSet(
            self.floats(n), self.floats(n), self.floats(n), self.floats(n),
            self.floats(n), self.floats(n), self.floats(n),
        )
        # Lines that are a power of two apart would collide in the processor's cache.
        factor.capacity = min(size + size // 4, MAX_FREE) // 16 * 16 + 24
        n = max(n, factor.capacity)
        factor.R, factor.inverse, factor.rows = self.floats(factor.capacity**2), self.floats(n), self.ints(n)
        for k in range(3):
            factor.sides[k], self.state.numbers[k] = self.floats(n), self.floats(n)
            self.state.indices[k] = self.ints(n)

    cdef double* floats(self, Int count) except NULL:
        """They begin on a line of the processor's cache."""
        cdef double[::1] array = np.empty(count + 8)
        self.owned.append(array.base)
        return &array[0] + (8 - <size_t> &array[0] // 8 % 8) % 8

    cdef Int* ints(self, Int count) except NULL:
        return <Int*> self.floats(count)

    def take(self, source, batch, Int first, Int stride):
        """Turn to every `stride`th pair of a batch, from the `first` on."""
        cdef const double[:, ::1] values = source.values, units = batch.units
        cdef const Int[:, ::1] pairs = batch.pairs
        cdef const Int[::1] order = batch.order, bounds = batch.bounds
        cdef const double[::1] weights = batch.weights
        cdef double[:, ::1] dual = batch.dual, coef = batch.coef, figures = batch.figures
        cdef Int n_pairs = pairs.shape[0], n_rows = values.shape[0], a, b, k
        require(values.shape[1] == (n_rows if source.kind == TABLE else self.width) > 0)
        require(weights.shape[0] == dual.shape[1] == n_rows and dual.shape[0] == bounds.shape[0] - 2)
        require(units.shape[1] == coef.shape[0] == figures.shape[0] == n_pairs and coef.shape[1] <= self.width)
        require(pairs.shape[1] == units.shape[0] == 2 and figures.shape[1] * sizeof(double) == sizeof(Figures))
        require(bounds[0] == 0 and bounds[bounds.shape[0] - 1] == order.shape[0] and first >= 0 and stride > 0)
        for k in range(order.shape[0]):
            require(0 <= order[k] < n_rows)
        for k in range(n_pairs):
            a, b = pairs[k, 0], pairs[k, 1]
            require(0 <= a < b < bounds.shape[0] - 1 and bounds[a] < bounds[a + 1] <= bounds[b] < bounds[b + 1])
            require(bounds[a + 1] - bounds[a] + bounds[b + 1] - bounds[b] <= self.size)
        self.given, self.stride, self.state.pair, self.state.rounds = (source, batch), stride, first, -1
        self.state.cache.source = Source(
            source.kind, &values[0, 0], values.shape[1], source.degree, source.gamma, source.coef0
        )
        self.batch = Batch(
            batch.fit_margin, batch.resume, n_pairs, n_rows, coef.shape[1], batch.max_iter,
            &pairs[0, 0], &order[0], &bounds[0], &weights[0], &units[0, 0],
            batch.tol, batch.patience, batch.near, batch.near_share,
            &dual[0, 0], NULL, <Figures*> &figures[0, 0],
        )
        if coef.shape[1]:
            self.batch.coef = &coef[0, 0]

    def advance(self):
        """Work for a moment. Returns whether all the pairs are done."""
        cdef bint done
        with nogil:
            done = advance(&self.state, &self.batch, self.stride)
        return done

    @property
    def rounds(self):
        """Those taken so far on a pair that is under way."""
        return max(self.state.rounds, 0)

    @property
    def relative_gap(self):
        """The solver's own estimate."""
        return self.state.relative_gap

    def copy_scores(self, double[::1] out):
        """Write K @ dual on the last pair's rows, as its certificate computed it."""
        cdef Int i
        require(out.shape[0] == self.batch.n_rows)
        for i in range(self.state.cache.size):
            out[self.state.cache.members[i]] = self.state.part.g[i]

    def forget_gradient(self):
        """For testing that the certificate does not rest on it."""
        memset(self.state.box.g, 0, self.state.cache.size * sizeof(double))
