"""A problem restated for a conic solver, as a linear one of ordinary scale, and the way back."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from dualsets._certificate.certify import Candidate
from dualsets._kernels.gram import Factor
from dualsets._kernels.products import kernel_rows
from dualsets._model.regularizers import Regularizer
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._utils.types import Array, Matrix

# The least unit of a column, as a share of the spread. A finer one would magnify the solver's rounding in w.
_FINEST = 1e-10


@dataclass(frozen=True, eq=False)
class Frame:
    """Rows X = (features − origin)/spread, with signs y and weights p, and the regularizer that suits them.

    The features are the problem's own, or a factor of its kernel matrix. The scores, b, ρ, the levels and the
    objective are in multiples of `unit`, which is 1 unless the loss has no scale of its own.
    """

    spec: Spec
    X: Matrix
    y: Array
    p: Array
    scales: Array
    regularizer: Regularizer
    origin: Array
    spread: float
    unit: float
    factor: Factor | None

    @classmethod
    def of(cls, spec: Spec) -> "Frame":
        space, factor = spec.space, None
        if isinstance(space, KernelSpace):
            factor = space.gram.factor(len(space.gram))
            space = space.on_factor(factor)
        spread, block, probes = space.spread or 1.0, space.block, np.array([-3.0, -0.1, 0.1, 3.0])
        homogeneous = np.array_equal(spec.loss(1024 * probes), 1024 * spec.loss(probes))
        unit = (replace(spec, space=space).reach or 1.0) if homogeneous else 1.0
        return cls(
            spec,
            block.load() / spread,
            block.y,
            block.p,
            np.where(space.scales > 0, np.maximum(space.scales / spread, _FINEST), 1.0),
            spec.regularizer.rescaled(spread, unit),
            space.origin,
            spread,
            unit,
            factor,
        )

    @property
    def numbers(self) -> np.ndarray:
        """The rows' places among the caller's."""
        rows = self.spec.data.rows
        return np.concatenate(rows.scatter(np.arange(self.spec.data.X.shape[0]))).astype(np.intp)

    def caller_features(self) -> Matrix:
        """The features of all the caller's rows, those of weight 0 included."""
        if (factor := self.factor) is None:
            return self.spec.data.X
        if not len(factor.pivots):
            return np.zeros((self.spec.data.X.shape[0], 1))
        gram = self.spec.space.gram
        pivots = gram.points[factor.pivots]
        columns = kernel_rows(gram.kernel, self.spec.data.X).dot(pivots, np.eye(len(factor.pivots)))
        return solve_triangular(factor.features[factor.pivots], columns.T, lower=True).T

    def candidate(self, w: Array, b: float, rho: float, alpha: Array, n_iter: int) -> Candidate:
        """A point of this frame as one of the problem."""
        coef, intercept = w * (self.unit / self.spread), self.unit * b
        if self.factor is not None:
            coef, intercept = self.factor.expansion(coef), intercept - float(coef @ self.origin)
        return Candidate(coef, intercept, self.unit * rho, self.spec.space.rows.split(alpha / self.p), n_iter)
