"""A loss with a regularizer, which is also a pair of uncertainty sets."""

from collections.abc import Callable
from copy import copy, deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._model.perturbations import Perturbation
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import gram_of
from dualsets._model.spec import Spec
from dualsets._model.stated import Stated
from dualsets._norms import GroupNorm
from dualsets._rows.base import Block, Summary
from dualsets._rows.source import Data
from dualsets._sets.error_bars import ErrorBars
from dualsets._sets.family import UncertaintySet
from dualsets._sets.reweighting import Reweighting
from dualsets._utils.types import Array, Matrix

_STRENGTHS = ("radius", "penalty", "norm_penalty")


class Problem(Stated):
    """One classification problem, which has a loss side and a set side.

    ::

        primal  min  −2ρ + Σ pᵢ ℓ(ρ − yᵢ(w·xᵢ + b))   with ‖w‖ ≤ radius,  or  + penalty/2·‖w‖²
        dual    max  −Σ pᵢ ℓ*(αᵢ/pᵢ) − radius·‖v‖*,                        or  − ‖v‖²/(2·penalty)

    where v = Σ αᵢyᵢxᵢ, Σ αᵢ = 2 if ρ is fitted, and Σ αᵢyᵢ = 0 if b is fitted. A problem is immutable.

    Parameters
    ----------
    X : array, sparse matrix, memory-mapped array or Dask array, a row for each sample
        An array above 16 MB is used in place, so leave it unchanged while the problem is in use.
    y : any two labels
        The greater one is +1.
    loss : Loss, or "truncated_quadratic", "quadratic", "exponential", "logistic" or "hinge"
    radius, penalty, norm_penalty : float
        Give a radius, or one or both of penalty/2·‖w‖₂² and norm_penalty·‖w‖. With none, the radius is 1.
        X·k goes with radius/k, penalty·k² and norm_penalty·k. `norm_penalty` alone needs ρ held.
    norm : 1, 2, np.inf or GroupNorm
        The norm of `radius` and `norm_penalty`. ‖v‖* is its dual. A kernel takes only 2.
    perturbation : float or array, optional
        How far each row may be from where it was seen, in X's units: one radius for all, one a row, one an
        entry (X's shape) or one a column (1 × d). It needs a monotone loss and no kernel.
    perturbation_norm : 1, 2 or np.inf
        The norm of those moves. By entry or column, 2 gives ellipsoids and np.inf boxes.
    fit_margin, fit_intercept : bool
        Whether ρ and b are fitted, or held at 0.
    kernel : None, RBF, Laplacian, Polynomial, a function of two matrices of rows, or "precomputed"
        Also "rbf", "laplacian" or "poly", with the estimators' defaults. `kernel` is then the one they chose.
    sample_weight : array, optional
        Scaled to the weights pᵢ, which sum to 1. A row of weight 0 is left out.
    reweighting : CVaR, ChiSquare, KL, TotalVariation, WorstGroup or Divergence, optional
        A set of weights q around p. The mean loss is then the greatest over that set. It needs ρ held.
    subgroups : a label for each row, or a table whose combinations of values are the groups
        The set then holds the groups' shares. Without a `reweighting` they are ignored.
    constraints : scipy.optimize.Bounds or LinearConstraint, or a list of them
        Limits on w, which must allow w = 0. They need the linear kernel.

    Raises
    ------
    UnboundedProblemError
        If ρ is fitted and the loss's slope does not reach 1/min(P₊, P₋), or 2 with b held; or if
        there is only a `norm_penalty`.
    """

    _settings = (
        *("loss", "radius", "penalty", "norm", "norm_penalty", "perturbation", "perturbation_norm"),
        *("fit_margin", "fit_intercept", "kernel", "reweighting", "subgroups", "constraints"),
    )
    radius: float | None
    penalty: float | None
    norm: float | GroupNorm
    norm_penalty: float | None
    perturbation_norm: float
    fit_margin: bool
    reweighting: Reweighting | None = None
    subgroups: Any = None
    constraints: Any = None

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        loss: Loss | str,
        *,
        radius: float | None = None,
        penalty: float | None = None,
        fit_margin: bool = True,
        fit_intercept: bool = True,
        kernel: Any = None,
        sample_weight: ArrayLike | None = None,
        norm: float | GroupNorm = 2,
        norm_penalty: float | None = None,
        perturbation: ArrayLike | None = None,
        perturbation_norm: float = 2,
        reweighting: Reweighting | None = None,
        subgroups: object = None,
        constraints: object = None,
    ) -> None:
        data = Data.of(X, y, sample_weight)
        self._state(
            data,
            gram_of(data, kernel),
            kernel,
            loss=loss,
            radius=radius,
            penalty=penalty,
            fit_margin=fit_margin,
            fit_intercept=fit_intercept,
            norm=norm,
            norm_penalty=norm_penalty,
            perturbation=perturbation,
            perturbation_norm=perturbation_norm,
            reweighting=reweighting,
            subgroups=subgroups,
            constraints=constraints,
        )

    @staticmethod
    def _specify(data: Data, gram: Gram | None, **settings: Any) -> tuple[Spec, dict[str, Any]]:
        spec = Spec.of(data, gram, **settings)
        stated = {name: settings[name] for name in _STRENGTHS}
        strengths = {name: None if value is None else float(value) for name, value in stated.items()}
        strengths["radius"] = vars(spec.regularizer).get("radius")
        given = {name: settings[name] for name in ("norm", "perturbation_norm", "reweighting")}
        copies = {"subgroups": copy(settings["subgroups"]), "constraints": deepcopy(settings["constraints"])}
        return spec, strengths | given | copies | vars(spec.offsets)

    def _shown(self) -> dict[str, Any]:
        return {
            name: value for name, value in super()._shown().items() if not name.endswith("norm") or value != 2
        }

    @property
    def perturbation(self) -> float | Matrix | None:
        """The radii, as validated. None if no row can move."""
        return None if self._perturbation is None else self._perturbation.as_stated()

    @property
    def _perturbation(self) -> Perturbation | None:
        return self._spec.adversary if isinstance(self._spec.adversary, Perturbation) else None

    @property
    def sets(self) -> tuple[UncertaintySet, UncertaintySet] | None:
        """The families (U₊, U₋). None unless ρ and b are fitted and the rows have coordinates in memory."""
        return self._spec.families()

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed. Giving a radius drops the penalties, and the reverse."""
        given = [name for name in _STRENGTHS if changes.get(name) is not None]
        dropped = _STRENGTHS if "radius" in given else ("radius",) if given else ()
        return super().replace(**(dict.fromkeys(dropped) | changes))

    def objective(self, coef: ArrayLike, intercept: float = 0.0, margin: float = 0.0) -> float:
        """The primal objective at (w, b, ρ); inf outside the ball or the constraints.

        So it is if a held b or ρ is not 0. With a kernel, `coef` has a weight βᵢ for each row, and
        w = Σ βᵢ k(xᵢ, ·).
        """
        coef = np.asarray(coef, dtype=float)
        length = self.X.shape[1 if self._gram is None else 0]
        if coef.shape != (length,) or not np.isfinite(np.r_[coef, intercept, margin]).all():
            raise ValueError(f"coef must be {length} finite numbers, and intercept and margin finite too.")
        spec, scores, w = self._spec, None, Vector.of(coef)
        if self._gram is not None:
            everyone = Gram(self._gram.stated.kernel, self.X, np.ones(length), np.arange(length)).dot(coef)
            scores, w = spec.data.rows.scatter(everyone), Vector(float(np.sqrt(abs(coef @ everyone))))
        offsets = intercept, margin
        if spec.regularizer.inward(w) < 1 - 1e-7 or spec.offsets.held(*offsets) != offsets:
            return np.inf
        if spec.constraints is not None and not spec.constraints.holds(coef):
            return np.inf
        bars, radii = (
            (None, None) if self._perturbation is None else self._perturbation.by_blocks(spec.data.rows)
        )
        _, (losses,) = spec.data.rows.sweep(
            _total_loss,
            scores,
            radii,
            loss=spec.loss,
            summary=spec.summary,
            coef=coef,
            offsets=offsets,
            bars=bars,
        )
        return spec.primal_value(spec.mean(losses), margin, w)


def _total_loss(
    block: Block,
    scores: Array | None,
    radii: Matrix,
    loss: Loss,
    summary: Callable[[Array, Array], Array],
    coef: Array,
    offsets: tuple[float, float],
    bars: ErrorBars | None,
) -> tuple[None, Summary]:
    scores, (b, rho) = block.load() @ coef if scores is None else scores, offsets
    support = 0.0 if bars is None else bars.support(radii, coef)
    return None, ([summary(block.p, loss(rho - block.y * (scores + b) + support))],)
