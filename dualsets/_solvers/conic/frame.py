"""A problem restated for a conic solver, as a linear one of ordinary scale, and the way back."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from dualsets._certificate.certify import Candidate
from dualsets._kernels.gram import Factor
from dualsets._kernels.products import kernel_rows
from dualsets._model.problem import Problem
from dualsets._utils.types import Array, Matrix

# The most entries of X, or of a kernel matrix, that go to CVXPY, which needs some 300 bytes for each.
MAX_ENTRIES = 25_000_000
# A row's or a column's own variables and cones, counted in entries.
_OVERHEAD = 10
# The least unit of a column, as a share of the spread. A finer one would magnify the solver's rounding in w.
_FINEST = 1e-10


@dataclass(frozen=True, eq=False)
class Frame:
    """Rows X = (features − origin)/spread, with signs y and weights p, and the regularizer that suits them.

    The features are the problem's own, or a factor of its kernel matrix. The scores, b, ρ, the levels and the
    objective are in multiples of `unit`, which is 1 unless the loss has no scale of its own.
    """

    problem: Problem
    X: Matrix
    y: Array
    p: Array
    scales: Array
    radius: float | None
    penalty: float | None
    origin: Array
    spread: float
    unit: float
    factor: Factor | None

    @classmethod
    def of(cls, problem: Problem) -> "Frame":
        require_small(problem)
        block = problem._data.rows.whole("A CVXPY solver")
        linear, factor = problem, None
        if problem._gram is not None:
            factor = problem._gram.factor(len(block.y))
            linear = problem._linear_on(factor)
        spread, probes = linear._spread or 1.0, np.array([-3.0, -0.1, 0.1, 3.0])
        homogeneous = np.array_equal(problem.loss(1024 * probes), 1024 * problem.loss(probes))
        unit = (linear._reach or 1.0) if homogeneous else 1.0
        return cls(
            problem,
            linear._rows.whole("A CVXPY solver").load() / spread,
            block.y,
            block.p,
            np.where(linear._column_scales > 0, np.maximum(linear._column_scales / spread, _FINEST), 1.0),
            problem.radius and problem.radius * spread / unit,
            problem.penalty and problem.penalty / spread / spread * unit,
            linear._frame[2],
            spread,
            unit,
            factor,
        )

    @property
    def numbers(self) -> np.ndarray:
        """The rows' places among the caller's."""
        rows = self.problem._data.rows
        return np.concatenate(rows.scatter(np.arange(self.problem.X.shape[0]))).astype(np.intp)

    def caller_features(self) -> Matrix:
        """The features of all the caller's rows, those of weight 0 included."""
        gram, factor = self.problem._gram, self.factor
        if gram is None or factor is None:
            return self.problem.X
        if not len(factor.pivots):
            return np.zeros((self.problem.X.shape[0], 1))
        pivots = gram.points[factor.pivots]
        columns = kernel_rows(gram.kernel, self.problem.X).dot(pivots, np.eye(len(factor.pivots)))
        return solve_triangular(factor.features[factor.pivots], columns.T, lower=True).T

    def candidate(self, w: Array, b: float, rho: float, alpha: Array, n_iter: int) -> Candidate:
        """A point of this frame as one of the problem."""
        coef, intercept = w * (self.unit / self.spread), self.unit * b
        if self.factor is not None:
            coef, intercept = self.factor.expansion(coef), intercept - float(coef @ self.origin)
        return Candidate(coef, intercept, self.unit * rho, self.problem._split(alpha / self.p), n_iter)


def require_small(problem: Problem) -> None:
    """Refuse data that is read by blocks, or too large for CVXPY."""
    X = problem._data.rows.whole("A CVXPY solver").load()
    m, d = X.shape
    if problem._gram is None:
        what, entries = f"{m:,} × {d:,} data", (X.nnz if sparse.issparse(X) else m * d) + _OVERHEAD * (m + d)
    else:
        what, entries = f"a {m:,} × {m:,} kernel matrix", m * m
    if entries > MAX_ENTRIES:
        raise ValueError(
            f"A CVXPY program on {what} has {entries:,} entries and takes some {entries * 3e-7:,.0f} GB; the "
            f'limit is {MAX_ENTRIES:,} entries. Use the native solver (solver="auto"), or fewer rows.'
        )
