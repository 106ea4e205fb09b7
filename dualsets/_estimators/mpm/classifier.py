"""`MPMClassifier`."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from dualsets._api.progress import gap_bar
from dualsets._estimators.kernels import is_linear
from dualsets._estimators.mpm.classes import Classes
from dualsets._estimators.mpm.diagnostics import certified_gap, warn_if_far_rows_rule, warn_if_singular
from dualsets._estimators.mpm.pairs import Attributes, classical_fits
from dualsets._estimators.mpm.radii import Request, attainable, is_pair, parted, report_overlap
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, name_pair
from dualsets._estimators.schemes import Pairs
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._model.spaces import gram_of
from dualsets._rows.source import Data
from dualsets._sets.scatter import RidgedEllipsoid, Scatter
from dualsets._solvers.mpm import variants
from dualsets._solvers.mpm.boundary import Boundary
from dualsets._solvers.mpm.coordinates import Coordinates
from dualsets._solvers.mpm.kernel import KernelCoordinates
from dualsets._solvers.mpm.linear import LinearCoordinates, linear_coordinates
from dualsets._solvers.mpm.ridge import check_ridge
from dualsets._solvers.settings import Settings
from dualsets._utils.reuse import RISING, reused
from dualsets._utils.threads import thread_pool
from dualsets._utils.validation import check_choice, check_max_iter, check_number

# Up to this many columns, a fit keeps the closest points.
_POINT_COLUMNS = 2**16


class MPMClassifier(PairwiseClassifier):
    """The minimax probability machine, which separates the ellipsoids E± = {μ± + Σ±^½u : ‖u‖ ≤ κ±}.

    μ± and Σ± are the weighted class means and covariances (divisor m±). For every distribution that has
    them, a boundary outside E± classifies at least κ±²/(1 + κ±²) of that class rightly, so a required rate η
    is κ = √(η/(1 − η)). The moments are estimates, so that is no guarantee on new data.

    Classical, biased and minimum-error MPM grow the ellipsoids until they touch, and take their common
    tangent, scaled to w·(μ₊ − μ₋) = 1. Maximum-margin MPM maximizes w·(μ₊ − μ₋) − κ₊‖Σ₊^½w‖ − κ₋‖Σ₋^½w‖ over
    ‖w‖ = 1, and puts the boundary midway between them. More than two classes go one against one.

    X may be sparse, memory-mapped or a Dask array. It has at most 5,000 columns, or is in memory and has at
    most 5,000 rows. A kernel fit needs only products with the kernel matrix, and keeps every row.

    Parameters
    ----------
    kappa : "max", "min_error", float or (κ₊, κ₋)
        "max" is classical MPM: the largest equal radii. Numbers give maximum-margin MPM; κ₊ belongs to the
        greater label. ("max", κ₋) or (κ₊, "max") is biased MPM: the largest radius for one class, given the
        other's, or a ValueError if no boundary attains the given one. "min_error" maximizes
        P₊κ₊²/(1 + κ₊²) + P₋κ₋²/(1 + κ₋²). It alone heeds the classes' sizes P±, and may give one class κ = 0.
    ridge : "auto" or float
        What is added to the covariances' diagonals. "auto" gives each class a ridge as large as the noise in
        its mean, and shares it among X's columns by their variances. A number adds that multiple of the mean
        variance of X's columns to all; with a kernel the mean is over the directions in which the rows vary.
    kernel, gamma, degree, coef0
        As in scikit-learn's SVC, and also "laplacian" or one of this library's kernels.
    on_overlap : "adjust" or "raise"
        If the ellipsoids of maximum-margin MPM meet, "adjust" warns with `OverlapWarning` and shrinks both in
        proportion, to 99% of the size at which they touch. If the means are equal it predicts the heavier
        class.
    tol : float
        The fit warns if `gap_` exceeds this share of the quantity that it bounds.
    max_iter : int, optional
    verbose : bool

    Attributes
    ----------
    kappa_ : float or (κ₊, κ₋)
        The radii that were used: a pair, unless `kappa` is "max" or one number.
    kappa_max_ : float
    ridge_ : (float, float)
        The positive class's ridge and the negative one's, as multiples of the mean variance. With a kernel,
        "auto" counts one direction for each distinct row.
    worst_case_rates_ : (float, float)
        The least accuracy of the fitted boundary on the positive class and on the negative one, over all
        distributions with these moments, the ridge included.
    worst_case_accuracy_ : float
        κ²/(1 + κ²) for the smaller radius, which holds whatever the classes' sizes. For "min_error", the
        mean of the two rates weighted by those sizes.
    sets_ : (Ellipsoid, Ellipsoid) or None
        E₊ and E₋, the ridge included. None with a kernel, or if a radius is infinite.
    closest_points_ : (z₊, z₋) or None
        Those of `sets_`, for up to 65,536 columns.
    distance_ : float
        Between the ellipsoids; 0 unless this is maximum-margin MPM.
    gap_ : float
        The duality gap: the optimum is at most this far above what was maximized. That is `kappa_max_`, the
        radius marked "max", `worst_case_accuracy_` for "min_error", or `distance_`. NaN for an indefinite
        kernel, which has no certificate.
    n_iter_ : int
    """

    # Fits that differ only in kappa share their moments and their subspace, which are most of the work.
    _path: ClassVar[dict[str, int]] = {"kappa": RISING}

    def __init__(
        self,
        kappa: float | str | tuple[float | str, float | str] = "max",
        *,
        ridge: float | str = "auto",
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        on_overlap: str = "adjust",
        tol: float = 1e-6,
        max_iter: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.kappa = kappa
        self.ridge = ridge
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.on_overlap = on_overlap
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        Request.of(self.kappa)
        check_ridge(self.ridge)
        check_choice("on_overlap", self.on_overlap, ("adjust", "raise"))
        check_number("tol", self.tol)
        check_max_iter(self.max_iter)
        # By label, so that all the pairs' ellipsoids share them.
        self._scatters: dict[object, Scatter] = {}
        return super()._prepare(training)

    def _finish(self, training: Training, fits: list[PairFit]) -> None:
        del self._scatters

    def _fit_each(self, training: Training, kernel: Kernel | None) -> list[PairFit]:
        # The factorizations are thousands of short calls to BLAS, each of which would wait for all its
        # threads: for a whole time slice, if other processes hold the cores.
        with thread_pool():
            if not (is_linear(self.kernel) and Classes.suit(training)):
                return super()._fit_each(training, kernel)
            ridge, labels = check_ridge(self.ridge), training.classes
            classes = reused("mpm classes", lambda: Classes(training, ridge), training, ridge)
            scheme, fits = Pairs(training), {}
            classical = isinstance(self.kappa, str) and self.kappa == "max" and ridge == "auto"
            if classical and self.max_iter is None and not self.verbose:
                fits = classical_fits(classes, scheme.pairs, self.tol)
            return scheme.each(
                lambda k: (
                    fits.get(k)
                    or self._fit_in(classes.coordinates(*scheme.pairs[k]), labels[scheme.pairs[k]])
                )
            )

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        ridge = check_ridge(self.ridge)

        def make() -> Coordinates:
            gram = gram_of(data, kernel)
            return linear_coordinates(data, ridge) if gram is None else KernelCoordinates(data, gram, ridge)

        return self._fit_in(reused("mpm", make, data, kernel, ridge, self.max_iter), data.classes)

    def _fit_in(self, coordinates: Coordinates, labels: np.ndarray) -> PairFit:
        """Fit the pair of classes (negative, positive)."""
        request, pair = Request.of(self.kappa), name_pair(labels)
        with gap_bar(self.verbose) as report:
            settings = Settings(self.tol, check_max_iter(self.max_iter), report=report)
            first = settings if request.kind == "classical" else Settings(self.tol)
            answer = variants.solve(variants.classical, coordinates, first)
            kappa_max = answer.bounds.lower
            answer = self._solve(request, answer, settings, labels)
        coordinates, radii, bounds = answer.coordinates, answer.radii, answer.bounds
        moments = coordinates.moments
        if moments.difference.any():
            boundary = Boundary.midway(moments.means, coordinates.factors, bounds.coef, radii)
            function, rates = coordinates.function(boundary.coef, boundary.intercept), boundary.rates
            if self.ridge != "auto":
                warn_if_singular(coordinates, boundary, pair)
            warn_if_far_rows_rule(coordinates, boundary, pair)
        else:
            heavier = moments.masses[0] > moments.masses[1]
            function = coordinates.function(bounds.coef, 1.0 if heavier else -1.0)
            rates = np.array([heavier, not heavier], dtype=float)
        unequal = is_pair(self.kappa) or request.kind == "minimum error"
        attributes = Attributes(
            kappa_=tuple(radii.tolist()) if unequal else float(radii[0]),
            kappa_max_=kappa_max,
            ridge_=tuple(coordinates.ridges.tolist()),
            worst_case_rates_=tuple(rates.tolist()),
            worst_case_accuracy_=answer.accuracy,
            distance_=bounds.lower if request.kind == "maximum margin" else 0.0,
            gap_=certified_gap(answer, self.tol),
            n_iter_=bounds.n_iter,
        )
        if isinstance(coordinates, LinearCoordinates) and np.isfinite(radii).all():
            attributes = self._with_ellipsoids(attributes, coordinates, answer, labels)
        return PairFit(function, attributes._asdict())

    def _solve(
        self, request: Request, classical: variants.Answer, settings: Settings, labels: np.ndarray
    ) -> variants.Answer:
        coordinates, radii = classical.coordinates, request.radii
        if request.kind == "biased":
            side = int(np.isnan(radii).argmax())
            other = attainable(coordinates, 1 - side, radii[1 - side], self.tol, labels)
        if not coordinates.moments.difference.any():
            report_overlap(
                f"The means of {name_pair(labels)} are equal, so their ellipsoids overlap at every kappa. "
                "Try a nonlinear kernel.",
                "The heavier class is always predicted.",
                self.on_overlap,
            )
        elif request.kind == "biased":
            return variants.solve(partial(variants.biased, side=side, other=other), coordinates, settings)
        elif request.kind == "minimum error":
            return variants.solve(variants.minimum_error, coordinates, settings)
        elif request.kind == "maximum margin":
            radii = parted(classical, radii, self.tol, self.on_overlap, labels)
            return variants.solve(partial(variants.maximum_margin, radii=radii), coordinates, settings)
        return classical

    def _with_ellipsoids(
        self,
        attributes: Attributes,
        coordinates: LinearCoordinates,
        answer: variants.Answer,
        labels: np.ndarray,
    ) -> Attributes:
        sets, columns, units = [], coordinates.columns, coordinates.units
        for side, label in enumerate(labels[::-1].tolist()):
            if label not in self._scatters:
                self._scatters[label] = coordinates.scatter(side)
            ridge = coordinates.ridges[side] * units
            sets.append(RidgedEllipsoid(self._scatters[label], ridge, float(answer.radii[side]), columns))
        points = None
        if columns.width <= _POINT_COLUMNS:
            points = tuple(columns.widen(coordinates.points(answer.bounds.steps).T).T)
        return attributes._replace(sets_=tuple(sets), closest_points_=points)
