"""What the user stated, validated once."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import gram_of
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, Summary
from dualsets._rows.source import Data
from dualsets._sets.family import UncertaintySet
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array

_SETTINGS = ("loss", "radius", "penalty", "fit_margin", "fit_intercept", "kernel")


class Problem(Stored):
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
    _spec: Spec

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
        data, offsets = (
            Data.of(X, y, sample_weight),
            {"fit_margin": fit_margin, "fit_intercept": fit_intercept},
        )
        self._state(data, gram_of(data, kernel), kernel, loss=loss, radius=radius, penalty=penalty, **offsets)

    def _state(self, data: Data, gram: Gram | None, kernel: Any, **settings: Any) -> None:
        spec = Spec.of(data, gram, **settings)
        stated = {"radius": None, "penalty": None} | vars(spec.regularizer) | vars(spec.offsets)
        vars(self).update(stated, loss=spec.loss, kernel=None if gram is None else kernel, _spec=spec)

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
        return self._spec.data.X

    @property
    def y(self) -> Any:
        """The labels, as given."""
        return self._spec.data.y

    @property
    def sample_weight(self) -> Any:
        """The weights, as given."""
        return self._spec.data.sample_weight

    @property
    def classes(self) -> np.ndarray:
        """The negative label, then the positive one."""
        return self._spec.data.classes.copy()

    @property
    def sets(self) -> tuple[UncertaintySet, UncertaintySet] | None:
        """The families (U₊, U₋). None unless ρ and b are fitted and the rows have coordinates in memory."""
        return self._spec.families()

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
        data, problem = self._spec.data, object.__new__(Problem)
        gram = gram_of(data, changes["kernel"]) if "kernel" in changes else self._gram
        problem._state(data, gram, **(settings | changes))
        return problem

    @property
    def _gram(self) -> Gram | None:
        return getattr(self._spec.space, "gram", None)

    def objective(self, coef: ArrayLike, intercept: float = 0.0, margin: float = 0.0) -> float:
        """The primal objective at (w, b, ρ); inf if w is outside the ball, or a held b or ρ is not 0.

        With a kernel, `coef` has a weight βᵢ for each row, and w = Σ βᵢ k(xᵢ, ·).
        """
        coef = np.asarray(coef, dtype=float)
        length = self.X.shape[1 if self._gram is None else 0]
        if coef.shape != (length,) or not np.isfinite([*coef, intercept, margin]).all():
            raise ValueError(f"coef must be {length} finite numbers, and intercept and margin finite too.")
        spec, scores, w = self._spec, None, Vector.of(coef)
        if self._gram is not None:
            everyone = Gram(self._gram.kernel, self.X, np.ones(length), np.arange(length)).dot(coef)
            scores, w = spec.data.rows.scatter(everyone), Vector(float(np.sqrt(abs(coef @ everyone))))
        if spec.regularizer.inward(w) < 1 - 1e-7 or spec.offsets.held(intercept, margin) != (
            intercept,
            margin,
        ):
            return np.inf
        _, (loss,) = spec.data.rows.sweep(
            _total_loss, scores, loss=spec.loss, coef=coef, b=intercept, rho=margin
        )
        return spec.primal_value(loss, margin, w)


def spec_of(problem: object) -> Spec:
    """What solvers see of the problem that a user passed."""
    if not isinstance(problem, Problem):
        raise TypeError(f"Expected a dualsets.Problem(X, y, loss), got {type(problem).__name__}.")
    return problem._spec


def _total_loss(
    block: Block, scores: Array | None, loss: Loss, coef: Array, b: float, rho: float
) -> tuple[None, Summary]:
    scores = block.load() @ coef if scores is None else scores
    return None, (block.p @ loss(rho - block.y * (scores + b)),)
