"""Data, weights, loss and regularizer, validated once."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from dualsets._kernels.functions import Precomputed, as_kernel
from dualsets._kernels.gram import Factor, Gram
from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._losses.piecewise import NuHinge
from dualsets._model.offsets import Offsets, Trivial
from dualsets._rows.base import Block, PerBlock, Rows
from dualsets._rows.local import LocalRows
from dualsets._rows.moments import Moments
from dualsets._rows.source import Data
from dualsets._sets.family import UncertaintySet
from dualsets._utils.errors import UnboundedProblemError
from dualsets._utils.numerics import MASS_ROUNDING
from dualsets._utils.types import Array
from dualsets._utils.validation import LARGEST, check_flag, check_number

_SETTINGS = ("loss", "radius", "penalty", "fit_margin", "fit_intercept", "kernel")
# An exact kernel's cost grows with the square of the rows. This many take hours.
MAX_KERNEL_ROWS = 2_000_000


class Problem:
    """One classification problem, which has a loss side and a set side.

    ::

        primal  min  −2ρ + Σ pᵢ ℓ(ρ − yᵢ(w·xᵢ + b))   with ‖w‖ ≤ radius,  or  + penalty/2·‖w‖²
        dual    max  −Σ pᵢ ℓ*(αᵢ/pᵢ) − radius·‖v‖,                         or  − ‖v‖²/(2·penalty)

    where v = Σ αᵢyᵢxᵢ, Σ αᵢ = 2 if ρ is fitted, and Σ αᵢyᵢ = 0 if b is fitted. A problem is immutable.

    Parameters
    ----------
    X : array, sparse matrix, memory-mapped array or Dask array, a row for each sample
        An array above 16 MB is used in place, so leave it unchanged while the problem is in use.
    y : any two labels
        The greater one is +1.
    loss : Loss
    radius, penalty : float
        Give one of the two. With neither, the radius is 1. X·k goes with radius/k or penalty·k².
    fit_margin, fit_intercept : bool
        Whether ρ and b are fitted, or held at 0.
    kernel : None, RBF, Laplacian, Polynomial, a function of two matrices of rows, or "precomputed"
    sample_weight : array, optional
        Scaled to the weights pᵢ, which sum to 1. A row of weight 0 is left out.

    Raises
    ------
    UnboundedProblemError
        If ρ is fitted and the loss's slope does not reach 1/min(P₊, P₋), or 2 with b held.
    """

    loss: Loss
    radius: float | None
    penalty: float | None
    fit_margin: bool
    fit_intercept: bool
    kernel: Any
    _data: Data
    _gram: Gram | None

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        loss: Loss,
        *,
        radius: float | None = None,
        penalty: float | None = None,
        fit_margin: bool = True,
        fit_intercept: bool = True,
        kernel: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        data = Data.of(X, y, sample_weight)
        self._set(data, gram_of(data, kernel), loss, radius, penalty, fit_margin, fit_intercept, kernel)

    @classmethod
    def _on(cls, data: Data, gram: Gram | None, loss: Loss, **settings: Any) -> "Problem":
        """A problem on data that is already validated."""
        problem = object.__new__(cls)
        settings.setdefault("kernel", None if gram is None else gram.kernel)
        problem._set(data, gram, loss, **settings)
        return problem

    def _set(
        self,
        data: Data,
        gram: Gram | None,
        loss: Loss,
        radius: float | None = None,
        penalty: float | None = None,
        fit_margin: bool = True,
        fit_intercept: bool = True,
        kernel: Any = None,
    ) -> None:
        require_valid(loss)
        if radius is not None and penalty is not None:
            raise ValueError("Give either radius or penalty, not both.")
        if penalty is None:
            radius = check_number("radius", 1.0 if radius is None else radius)
        else:
            penalty = check_number("penalty", penalty)
        vars(self).update(
            _data=data,
            _gram=gram,
            loss=loss,
            radius=radius,
            penalty=penalty,
            fit_margin=check_flag("fit_margin", fit_margin),
            fit_intercept=check_flag("fit_intercept", fit_intercept),
            kernel=None if gram is None else kernel,
        )
        self._require_bounded()
        if self._spread and not 1 / LARGEST <= self._reach <= LARGEST:
            raise ValueError(
                f"On rows of typical norm {self._spread:.3g}, this {'radius' if radius else 'penalty'} gives "
                f"scores of size {self._reach:.3g}, which float64 cannot work with. Choose one nearer "
                f"{1 / self._spread if radius else self._spread**2:.3g}."
            )

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A Problem is immutable. Use problem.replace({name}=...).")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        settings = ", ".join(f"{k}={getattr(self, k)!r}" for k in _SETTINGS if getattr(self, k) is not None)
        return f"Problem({self.X.shape[0]} × {self.X.shape[1]}, {settings})"

    @property
    def X(self) -> Any:
        """The rows, as validated."""
        return self._data.X

    @property
    def y(self) -> Any:
        """The labels, as given."""
        return self._data.y

    @property
    def sample_weight(self) -> Any:
        """The weights, as given."""
        return self._data.sample_weight

    @property
    def classes(self) -> np.ndarray:
        """The negative label, then the positive one."""
        return self._data.classes.copy()

    @property
    def sets(self) -> tuple[UncertaintySet, UncertaintySet] | None:
        """The families (U₊, U₋). None unless ρ and b are fitted and the rows have coordinates in memory."""
        if not self._geometric or self._gram is not None or not self._data.rows.in_memory:
            return None
        positive, negative = (
            UncertaintySet(self.loss, self.X, self.y, label=label, sample_weight=self.sample_weight)
            for label in self.classes[::-1]
        )
        return positive, negative

    def replace(self, **changes: Any) -> "Problem":
        """A copy with some arguments changed. Giving a radius drops the penalty, and the reverse."""
        settings = {name: getattr(self, name) for name in _SETTINGS}
        if changes.get("radius") is not None or changes.get("penalty") is not None:
            settings |= {"radius": None, "penalty": None}
        if unknown := changes.keys() - {*_SETTINGS, "X", "y", "sample_weight"}:
            raise TypeError(f"A Problem has no argument {min(unknown)!r}.")
        if changes.keys() - set(_SETTINGS):
            return Problem(
                **({"X": self.X, "y": self.y, "sample_weight": self.sample_weight} | settings | changes)
            )
        gram = gram_of(self._data, changes["kernel"]) if "kernel" in changes else self._gram
        return Problem._on(self._data, gram, **(settings | changes))

    def objective(self, coef: ArrayLike, intercept: float = 0.0, margin: float = 0.0) -> float:
        """The primal objective at (w, b, ρ); inf if w is outside the ball, or a held b or ρ is not 0.

        With a kernel, `coef` has a weight βᵢ for each row, and w = Σ βᵢ k(xᵢ, ·).
        """
        coef = np.asarray(coef, dtype=float)
        length = self.X.shape[1 if self._gram is None else 0]
        if coef.shape != (length,) or not np.isfinite([*coef, intercept, margin]).all():
            raise ValueError(f"coef must be {length} finite numbers, and intercept and margin finite too.")
        rows, scores, squared_norm = self._data.rows, None, coef @ coef
        if self._gram is not None:
            everyone = Gram(self._gram.kernel, self.X, np.ones(length), np.arange(length)).dot(coef)
            scores, squared_norm = rows.scatter(everyone), coef @ everyone
        outside = self.radius is not None and squared_norm > (self.radius * (1 + 1e-7)) ** 2
        if outside or (intercept and not self.fit_intercept) or (margin and not self.fit_margin):
            return np.inf
        _, (loss,) = rows.sweep(_total_loss, scores, loss=self.loss, coef=coef, b=intercept, rho=margin)
        return self._primal_value(loss, margin, squared_norm)

    # What the certificate and the solvers use.

    def _linear_on(self, factor: Factor) -> "Problem":
        """This kernel problem as a linear one on a factor of its matrix."""
        settings = {name: getattr(self, name) for name in _SETTINGS if name != "kernel"}
        return Problem._on(self._data.restated(factor.features), None, **settings)

    def _primal_value(self, loss: float, margin: float, squared_norm: float) -> float:
        return float(loss - 2 * margin + (self.penalty or 0.0) / 2 * squared_norm)

    def _dual_value(self, conjugate: float, distance: float) -> float:
        """The dual objective from Σ pᵢ ℓ*(αᵢ/pᵢ) and ‖v‖."""
        if self.penalty is not None:
            return float(-conjugate - distance * (distance / self.penalty) / 2)
        return float(-conjugate - (self.radius or 0.0) * distance)

    @property
    def _geometric(self) -> bool:
        return self.fit_margin and self.fit_intercept

    @property
    def _offsets(self) -> Offsets:
        return Offsets(self.loss, self.fit_margin, self.fit_intercept)

    @cached_property
    def _trivial(self) -> Trivial:
        return self._offsets.trivial(self._data.masses)

    @property
    def _frame(self) -> tuple[Rows, Moments, Array]:
        """A linear problem's rows, moments and origin, in the coordinates that solvers work in."""
        if self.fit_intercept:
            return self._data.centered
        return self._data.rows, self._data.moments, np.zeros(self._data.rows.n_columns)

    @property
    def _rows(self) -> Rows:
        return self._frame[0] if self._gram is None else self._data.rows

    def _split(self, values: Array) -> PerBlock:
        """A vector over the rows that have weight, cut into the blocks of `_rows`."""
        assert isinstance(self._data.rows, LocalRows)
        return self._data.rows.split(values)

    @property
    def _column_scales(self) -> Array:
        """Each column's RMS, about its mean if b is fitted."""
        moments = self._frame[1]
        return np.sqrt(moments.variance + (0 if self.fit_intercept else moments.mean**2))

    @cached_property
    def _spread(self) -> float:
        """The RMS norm of the rows, centred if b is fitted."""
        if self.fit_intercept:
            return spread_of(self._data, self._gram)
        if self._gram is None:
            return float(np.linalg.norm(self._column_scales))
        return float(np.sqrt(abs(self._gram.p @ self._gram.diagonal)))

    @property
    def _reach(self) -> float:
        """The size of the scores w·x that the regularizer allows."""
        if self.penalty is not None:
            return self._spread * (self._spread / self.penalty)
        return self._spread * (self.radius or 0.0)

    def _require_bounded(self) -> None:
        needed, slope = self._offsets.needed_slope(self._data.masses), self.loss.conjugate_domain[1]
        if slope > needed * (1 + MASS_ROUNDING):
            return
        reaches = slope >= needed * (1 - MASS_ROUNDING)
        if reaches and np.isfinite(self.loss._saturation[1]):
            return
        if isinstance(self.loss, NuHinge):
            raise UnboundedProblemError(
                f"nu={self.loss.nu:g} is infeasible: it must be at most nu_max = {2 / needed:.6g}, twice the "
                "lighter class's share of the weight, or a reduced hull is empty and the problem unbounded. "
                "Lower nu, or balance the classes with weights."
            )
        limit = f"1/min(P₊, P₋) = {needed:.6g}" if self.fit_intercept else "2"
        factor = np.floor(needed / slope) + 1
        raise UnboundedProblemError(
            f"The problem {'has no minimizer' if reaches else 'is unbounded'}: with the margin fitted, the "
            f"loss's slope must reach {limit}, and that of {self.loss!r} "
            f"{'only tends to' if reaches else 'is at most'} {slope:.6g}. "
            f"Scale the loss, as in {factor * self.loss!r}, or pass fit_margin=False."
        )


def require_problem(problem: Any) -> None:
    if not isinstance(problem, Problem):
        raise TypeError(f"Expected a dualsets.Problem(X, y, loss), got {type(problem).__name__}.")


def gram_of(data: Data, kernel: Any) -> Gram | None:
    """The kernel matrix of the rows that have weight. None for the linear kernel."""
    if (kernel := as_kernel(kernel)) is None:
        return None
    if isinstance(kernel, Precomputed) and data.X.shape[0] != data.X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, got shape {data.X.shape}.")
    gram = Gram.of(kernel, data.rows)
    if len(gram) > MAX_KERNEL_ROWS:
        raise ValueError(
            f"An exact kernel fit takes at most {MAX_KERNEL_ROWS:,} rows, and got {len(gram):,}. Use random "
            "features: UncertaintySetClassifier(n_components=...) or KernelSGDClassifier."
        )
    return gram


def spread_of(data: Data, gram: Gram | None) -> float:
    """The RMS norm of the centred rows in the kernel's space."""
    return float(np.sqrt(data.moments.variance.sum())) if gram is None else gram.spread


def _total_loss(
    block: Block, scores: Array | None, loss: Loss, coef: Array, b: float, rho: float
) -> tuple[None, tuple[Any, ...]]:
    scores = block.load() @ coef if scores is None else scores
    return None, (block.p @ loss(rho - block.y * (scores + b)),)
