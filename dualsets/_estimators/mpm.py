"""The minimax probability machine."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dualsets._api.mpm import Space, check_ridge
from dualsets._api.progress import gap_bar
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, heavier_class, name_pair
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._model.problem import gram_of
from dualsets._rows.source import Data
from dualsets._solvers.mpm.ellipsoids import Bounds, deviations, separate, shifts, touch
from dualsets._solvers.settings import Settings
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.types import Array
from dualsets._utils.validation import check_choice, check_count, check_number

# Ellipsoids that meet are shrunk to this share of the size at which they touch.
_SHRINK = 0.99
# A fit keeps its ellipsoids for `plot.classifier` up to this many columns, where they take 16 MB.
_DRAWN_COLUMNS = 1024


class MPMClassifier(PairwiseClassifier):
    """The minimax probability machine, which separates the ellipsoids E± = {μ± + Σ±^½u : ‖u‖ ≤ κ±}.

    μ± and Σ± are the weighted class means and covariances (divisor m±). Classical MPM grows both to the
    radius κ_max at which they touch, and takes their common tangent, scaled to w·(μ₊ − μ₋) = 1.
    Maximum-margin MPM maximizes w·(μ₊ − μ₋) − κ₊‖Σ₊^½w‖ − κ₋‖Σ₋^½w‖ over ‖w‖ = 1, and puts the boundary
    midway between them. The classes' sizes play no part. More than two classes go one against one.

    X may be sparse, memory-mapped or a Dask array, with at most 5,000 columns. With a kernel it may have
    500,000 rows, and w lies in the span of at most min(2048, 2²⁵/rows) of them. `gap_` includes the cost
    of that limit, and the fit warns if it exceeds `tol`.

    Parameters
    ----------
    kappa : "max", float or (κ₊, κ₋)
        "max" is classical MPM. κ₊ belongs to the greater label.
    ridge : float
        This times the mean variance of X's columns is added to the covariances' diagonals. With a kernel
        the mean is over the directions in which the rows vary. The default only steadies the arithmetic:
        with a kernel or few rows, choose it by cross-validation.
    kernel, gamma, degree, coef0
        As in scikit-learn's SVC, and also "laplacian" or one of this library's kernels.
    on_overlap : "adjust" or "raise"
        If the ellipsoids meet, "adjust" warns with `OverlapWarning` and shrinks both in proportion, to 99%
        of the size at which they touch. If the means are equal it predicts the heavier class.
    tol : float
        The fit warns if `gap_` exceeds this share of the quantity that it bounds.
    max_iter : int, optional
    verbose : bool

    Attributes
    ----------
    kappa_ : float or (κ₊, κ₋)
        The radii that were used.
    kappa_max_ : float
    worst_case_accuracy_ : float
        κ²/(1 + κ²) for the smaller radius: a bound for every distribution that has these moments. The
        moments are estimates, so it is no guarantee on new data.
    distance_ : float
        Between the ellipsoids; 0 for classical MPM.
    gap_ : float
        The duality gap: the optimum is at most this far above `distance_`, or above `kappa_max_` for
        classical MPM. NaN for an indefinite kernel, which has no certificate.
    n_iter_ : int
    """

    def __init__(
        self,
        kappa: float | tuple[float, float] | str = "max",
        *,
        ridge: float = 1e-6,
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
        _radii(self.kappa)
        check_ridge(self.ridge)
        check_choice("on_overlap", self.on_overlap, ("adjust", "raise"))
        check_number("tol", self.tol)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)
        self._drawn = len(training.classes) == 2 and training.X.shape[1] <= _DRAWN_COLUMNS
        return super()._prepare(training)

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        space, radii = Space.of(data, gram_of(data, kernel), float(self.ridge)), _radii(self.kappa)
        difference, classical = space.moments.difference, radii is None
        bounds = touching = touch(space.factors, difference, self.max_iter if classical else None)
        if not difference.any():
            self._overlap(
                f"The means of {name_pair(data)} are equal, so their ellipsoids overlap at every kappa. "
                "Try a nonlinear kernel.",
                "The heavier class is always predicted.",
            )
            radii, function = np.zeros(2), heavier_class(space.function(difference, 0.0), data)
        else:
            if radii is None:
                radii = np.full(2, touching.lower)
            else:
                radii = self._parted(space, radii, touching)
                with gap_bar(self.verbose) as report:
                    settings = Settings(self.tol, self.max_iter, report=report)
                    bounds = separate(space.factors, radii, difference, settings)
            function = space.function(bounds.coef, _intercept(space, bounds.coef, radii, classical))
            _warn_if_singular(space, bounds.coef, self.ridge)
            _warn_if_swamped(space, self.ridge, touching.lower)
        attributes = {
            "kappa_": tuple(radii.tolist()) if np.ndim(self.kappa) else float(radii[0]),
            "kappa_max_": touching.lower,
            "worst_case_accuracy_": _worst_case_accuracy(radii.min()),
            "distance_": 0.0 if classical else bounds.lower,
            "gap_": self._certified_gap(space, bounds, classical),
            "n_iter_": bounds.n_iter,
            "_geometry": _geometry(space, bounds, radii) if self._drawn and kernel is None else None,
        }
        return PairFit(function, attributes)

    def _parted(self, space: Space, radii: Array, touching: Bounds) -> Array:
        """The radii, shrunk as `on_overlap` says if the ellipsoids meet."""
        if radii.max() * (1 + 1e-7) < touching.lower:
            return radii
        shape, limit = radii / radii.max(), touching.lower
        if shape.min() < 1:
            factors = [share * factor for share, factor in zip(shape, space.factors, strict=True)]
            limit = touch(factors, space.moments.difference).lower
        if radii.max() * (1 + 1e-7) < limit:
            return radii

        def text(size: float) -> str:
            return "({:.6g}, {:.6g})".format(*(size * shape)) if shape.min() < 1 else f"{size:.6g}"

        self._overlap(
            f"The ellipsoids of {name_pair(space.data)} overlap at kappa={text(radii.max())}: they touch at "
            f'{text(limit)}. Choose a smaller kappa, or "max" (kappa_max = {touching.lower:.6g}).',
            f"Fitted at kappa_ = {text(_SHRINK * limit)}.",
        )
        return _SHRINK * limit * shape

    def _overlap(self, cause: str, outcome: str) -> None:
        if self.on_overlap == "raise":
            raise ValueError(cause)
        warn(f"{cause} {outcome}", OverlapWarning)

    def _certified_gap(self, space: Space, bounds: Bounds, classical: bool) -> float:
        if space.gram is not None and space.gram.indefinite:
            warn(
                "The kernel is indefinite (not positive semidefinite), so the classes have no ellipsoids and "
                "the result is uncertified. For a certificate, use a kernel such as RBF.",
                ConvergenceWarning,
            )
            return np.nan
        whole = space.widen(bounds, touching=classical)
        if whole.relative_gap > self.tol:
            cause = f"after {bounds.n_iter} steps. Raise max_iter, tol or ridge"
            if bounds.relative_gap <= self.tol:
                cause = (
                    f"because the kernel matrix was cut to rank {len(bounds.coef):,}. Use a wider kernel "
                    "(lower gamma), a larger ridge or fewer rows, or accept it by raising tol"
                )
            warn(
                f"MPM's relative gap is {whole.relative_gap:.2g}, above tol={self.tol:g}, {cause}.",
                ConvergenceWarning,
            )
        return whole.gap


def _radii(kappa: Any) -> Array | None:
    """(κ₊, κ₋), or None for classical MPM."""
    if isinstance(kappa, str) and kappa == "max":
        return None
    listed = isinstance(kappa, tuple | list) or np.ndim(kappa) > 0
    if isinstance(kappa, str) or (listed and len(kappa) != 2):
        raise ValueError(f'kappa must be "max", a number or a pair (positive, negative), got {kappa!r}.')
    return np.array([check_number("kappa", k, allow_low=True) for k in (kappa if listed else (kappa, kappa))])


def _intercept(space: Space, coef: Array, radii: Array, classical: bool) -> float:
    """The b that puts the boundary midway between the ellipsoids."""
    high, low = space.moments.means @ coef
    spreads = deviations(space.factors, coef)
    if not classical:
        return (radii[0] * spreads[0] - radii[1] * spreads[1] - high - low) / 2
    # A class that does not vary along w would lie on the boundary itself.
    share = np.clip(spreads[0] / spreads.sum(), 1e-7, 1 - 1e-7) if radii[0] < np.inf else 0.5
    return share * (high - low) - high


def _worst_case_accuracy(kappa: float) -> float:
    return float(kappa**2 / (1 + kappa**2)) if kappa < 1e100 else 1.0


def _geometry(space: Space, bounds: Bounds, radii: Array) -> tuple[list[Any], Array] | None:
    """Each ellipsoid's (center, factor, kappa), and the closest points."""
    if not np.isfinite(radii).all():
        return None
    centers = space.moments.means + space.moments.origin
    points = centers - shifts(space.factors, bounds.steps) * [[1], [-1]]
    factors = [F.T if len(F) else np.zeros((F.shape[1], 1)) for F in space.factors]
    return list(zip(centers, factors, radii, strict=True)), points


def _warn_if_singular(space: Space, coef: Array, ridge: float) -> None:
    """Warn if a class is all but flat along w, and the little width that it has is mostly the ridge.

    Warn too if a kernel has many dimensions for the rows, and no real ridge holds back the faint ones.
    """
    spreads, apart = deviations(space.factors, coef), coef @ space.moments.difference
    floor = max(np.sqrt(2 * space.ridge) * np.linalg.norm(coef), 1e-7 * apart)
    crowded = space.gram is not None and ridge < 1e-4 and space.dimension > max(len(space.gram) / 8, 10)
    if crowded or spreads.min() <= min(floor, 0.05 * apart):
        warn(
            f"The covariances of {name_pair(space.data)} are singular or nearly so, and the boundary uses a "
            "direction in which a class's rows hardly vary. With few rows for the dimension that is "
            "overfitting, and worst_case_accuracy_ means nothing. Use more rows, or raise ridge (with "
            "a kernel, to between 0.01 and 1).",
            UserWarning,
        )


def _warn_if_swamped(space: Space, ridge: float, kappa_max: float) -> None:
    """Warn if the ridge hides columns of small scale that would matter on their own scale."""
    variance = space.moments.variance
    swamped = (variance > 0) & (variance < min(space.ridge, 1e-4 * variance.mean()))
    if space.gram is not None or not swamped.any():
        return
    factors = space.moments.factors(np.where(swamped, ridge * variance, space.ridge))
    fitted, possible = map(_worst_case_accuracy, (kappa_max, touch(factors, space.moments.difference).lower))
    if possible > fitted + 0.1:
        warn(
            f"The columns' scales differ so much that the ridge hides {swamped.sum()} of them, which lowers "
            f"the worst-case accuracy from {possible:.2f} to {fitted:.2f}. Standardize X, or pass ridge=0.",
            UserWarning,
        )
