"""The one-class SVM, with scikit-learn's interface."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import OutlierMixin

from dualsets._api.progress import warn_unless_optimal
from dualsets._estimators.base import KernelModel
from dualsets._estimators.kernels import kernel_of
from dualsets._estimators.scores import Scores
from dualsets._estimators.svm.one_hull import Hull
from dualsets._estimators.svm.support import Support, shown
from dualsets._estimators.training import check_rows, fresh_fit
from dualsets._kernels.functions import Custom, Precomputed
from dualsets._model.functions import LinearFunction
from dualsets._rows.base import refuse_blocked
from dualsets._rows.schema import Schema
from dualsets._rows.source import is_blocked, prepare
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.reuse import FALLING, reused
from dualsets._utils.types import Array
from dualsets._utils.validation import check_max_iter, check_number, check_weights, read_only


class OneClassSVM(OutlierMixin, KernelModel):
    """The one-class ν-SVM: the boundary between the origin and the reduced convex hull αᵢ ≤ pᵢ/ν.

    It takes the place of `sklearn.svm.OneClassSVM`, with the same arguments, attributes and decision values
    ν·Σ weights·(z·x − ρ), where z is the hull's nearest point to the origin. If the hull holds the origin
    there is no boundary: it warns with `OverlapWarning`, and every row is an inlier. `shrinking` and
    `cache_size` are accepted and have no effect.

    Parameters
    ----------
    nu : float in (0, 1]
        At most this share of the training weight is called an outlier. Rows on the boundary are inliers.
    kernel, degree, gamma, coef0
        As in scikit-learn; `kernel` may also be "laplacian" or one of this library's kernels.
    tol : float
        The relative duality gap to reach.
    max_iter : int
        A limit on the solver's Newton steps or working sets. −1 is its own finite limit, and 0 counts as 1.
    verbose : bool
        Show a progress bar with the gap.

    Attributes
    ----------
    solution_ : Solution
        Of min ½‖w‖² − ρ + Σ pᵢ·max(ρ − w·xᵢ, 0)/ν. Its `alpha` sums to 1, its w is z, its `distance` is ‖z‖,
        and its `margin` is ρ: the least, where that is not unique.
    offset_ : array of one number
        ν·Σ weights·ρ, lowered by the solver's tolerance so that no row on the boundary falls under it.
    gamma_ : float
        The kernel's width, if it has one.
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_, shape_fit_
        As in scikit-learn.
    """

    _path: ClassVar[dict[str, int]] = {"nu": FALLING}

    def __init__(
        self,
        nu: float = 0.5,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-6,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows X, and ignore y. A weight of k counts as k copies of its row.

        If it fails, the estimator stays as it was.
        """
        if is_blocked(X):
            refuse_blocked("OneClassSVM", "Fit it on a sample of the rows; it predicts by blocks.")
        nu, tol = check_number("nu", self.nu, high=1), check_number("tol", self.tol)
        max_iter = None if self.max_iter == -1 else check_max_iter(self.max_iter)
        with fresh_fit(self):
            hull = self._hull(X, sample_weight)
            solution, threshold = hull.fit(nu, tol, max_iter, bool(self.verbose), self._warm_start())
            if solution.overlap:
                warn(
                    f"At nu={nu:g} the reduced hull of the rows holds the origin, so there is no boundary "
                    'and every row is an inlier. Use kernel="rbf", or do not centre the columns.',
                    OverlapWarning,
                )
            else:
                warn_unless_optimal(solution, tol)
            self.solution_, self.n_iter_ = solution, solution.n_iter
            self.fit_status_, self.shape_fit_ = int(solution.status != "optimal"), hull.X.shape
            self._keep(
                hull, nu * (hull.X.shape[0] if hull.weights is None else hull.weights.sum()), threshold
            )
        return self

    def _hull(self, given: ArrayLike, sample_weight: ArrayLike | None) -> Hull:
        checked = check_rows(self, given, reset=True)
        X, schema = reused("prepared rows", lambda: prepare(checked), checked), Schema.of(given)
        weights = None
        if sample_weight is not None:
            weights = reused("weights", lambda: check_weights(sample_weight, X.shape[0]), sample_weight, X)
        kernel = kernel_of(self, X, weights, schema)
        return reused("hull", lambda: Hull(X, weights, kernel, schema), X, weights, kernel, schema)

    def _keep(self, hull: Hull, unit: float, threshold: float) -> None:
        """Take the solution in scikit-learn's units, in which α sums to `unit`."""
        function, alpha = self.solution_._function, self.solution_.alpha
        rows = np.flatnonzero(alpha)
        if isinstance(hull.kernel, Precomputed):
            vectors = np.empty((0, 0))
        elif isinstance(function, LinearFunction) or not np.array_equal(function.numbers, rows):
            vectors = hull.X[rows]
        else:
            vectors = function.points
        counts = np.array([len(rows)], dtype=np.int32)
        self._support = Support(rows.astype(np.int32), counts, unit * alpha[None, rows], vectors)
        self._sparse = sparse.issparse(hull.X) and not isinstance(hull.kernel, Custom)
        function = replace(function, weights=unit * function.weights[:, None])
        fitted_on = None if self._warm_starts is None else hull.X
        self._scores = Scores([(function, np.arange(1))], np.array([-unit * threshold]), 1, None, fitted_on)

    def decision_function(self, X: ArrayLike) -> Array:
        """Each row's signed distance from the boundary, in scikit-learn's units: negative for an outlier."""
        return self._apply(_values, X)

    def score_samples(self, X: ArrayLike) -> Array:
        """`decision_function` plus `offset_`. The lower, the more unusual."""
        return self.decision_function(X) + self.offset_[0]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """+1 for an inlier, and −1 for an outlier."""
        return self._apply(_signs, X)

    @property
    def offset_(self) -> Array:
        """The threshold on `score_samples`."""
        return read_only(-self.intercept_)

    @property
    def intercept_(self) -> Array:
        """The constant of the decision function."""
        self._require_fitted()
        return read_only(self._scores.intercepts)

    @property
    def coef_(self) -> Any:
        """The decision function's weights, with the linear kernel. Sparse after a fit on sparse rows."""
        self._require_fitted()
        if self._sparse and isinstance(function := self._scores.parts[0][0], LinearFunction):
            return shown(function.columns.widen_rows(sparse.csr_array(function.weights.T)), True)
        return super().coef_

    @property
    def support_(self) -> np.ndarray:
        """The rows that have αᵢ > 0."""
        self._require_fitted()
        return read_only(self._support.rows)

    @property
    def n_support_(self) -> np.ndarray:
        """How many they are."""
        self._require_fitted()
        return read_only(self._support.counts)

    @property
    def support_vectors_(self) -> Any:
        """X[support_]; empty with a precomputed kernel."""
        self._require_fitted()
        return shown(self._support.vectors, self._sparse or sparse.issparse(self._support.vectors))

    @property
    def dual_coef_(self) -> Any:
        """The support vectors' weights in the decision function."""
        self._require_fitted()
        return shown(self._support.weights, self._sparse)


def _values(scores: Array, n_classes: int) -> Array:
    return scores[:, 0]


def _signs(scores: Array, n_classes: int) -> np.ndarray:
    return np.where(scores[:, 0] < 0, -1, 1)
