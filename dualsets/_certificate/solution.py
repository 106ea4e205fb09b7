"""The result of every solver."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from dualsets._model.functions import Function, LinearFunction, evaluate
from dualsets._model.perturbations import Aim, Perturbation
from dualsets._model.spec import Spec
from dualsets._sets.convex import ConvexSet
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array
from dualsets._utils.validation import read_only


class Classifier(Stored):
    """The public face of a decision function f(x) = w·x + b."""

    _function: Function

    @property
    def coef(self) -> Array | None:
        """w, or None with a kernel."""
        return read_only(self._function.coef) if isinstance(self._function, LinearFunction) else None

    @property
    def intercept(self) -> float:
        """b."""
        return self._function.intercept

    def decision_function(self, X: ArrayLike) -> Array:
        """f(x) for each row. With a precomputed kernel, X holds k(x, xⱼ) for every training row xⱼ."""
        return evaluate(self._function, X)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Classifier):
    """A classifier f(x) = w·x + b, a dual point, and the bounds dual_value ≤ optimum ≤ primal_value.

    Attributes
    ----------
    status : str
        "optimal" if `relative_gap` is within the tolerance, and "inaccurate" if not: the bounds hold
        either way. "uncertified" for an indefinite kernel, where they do not, and for a changed program,
        which they do not describe.
    primal_value, dual_value : float
        The two objectives at feasible points. `dual_value` is minus the minimum-distance objective.
    relative_gap : float
        gap / max(|primal_value|, |dual_value|), with a floor for optima near 0. Where NuHinge's sets meet
        the optimum is 0, and it is their distance as a share of the rows' spread.
    margin : float
        ρ.
    closest_points, levels, distance
        (z₊, z₋), (c₊, c₋) and ‖z₊ − z₋‖*, in the dual norm. None unless ρ and b are both fitted. The points
        include any perturbation. With a kernel they have no coordinates, and are None.
    overlap : bool
        Whether the optimal w is 0, so that f is constant.
    n_iter : int
        Newton steps, working sets, the conic solver's iterations, or SGD steps.
    history : tuple
        SGD's classifiers at the `checkpoints`, each with `t`, `coef`, `intercept`, `margin` and
        `decision_function`.
    """

    status: Literal["optimal", "inaccurate", "uncertified"]
    primal_value: float
    dual_value: float
    relative_gap: float
    margin: float
    closest_points: tuple[Array, ...] | None
    levels: tuple[float, float] | None
    distance: float | None
    overlap: bool
    n_iter: int
    history: tuple[Any, ...] = ()
    # An array, or a sparse row if most of it is 0, as with one pair among many classes.
    _alpha: Any
    _function: Function
    # Kept only where it has sets or moved rows, so that other solutions do not drag the data along.
    _spec: Spec | None
    _aim: Aim | None = None
    # The last few solutions of a path, from which the next is predicted.
    _trail: tuple[Any, ...] = ()
    _transient = ("_trail",)

    @property
    def alpha(self) -> Array:
        """The dual weights αᵢ, by the caller's rows."""
        return read_only(self._alpha.toarray()[0] if sparse.issparse(self._alpha) else self._alpha)

    @property
    def gap(self) -> float:
        """primal_value − dual_value, which bounds the distance of both from the optimum."""
        return self.primal_value - self.dual_value

    @property
    def sets(self) -> tuple[ConvexSet, ConvexSet] | None:
        """(U₊[c₊], U₋[c₋]). None unless ρ and b are fitted and the rows have coordinates in memory."""
        families = None if self._spec is None else self._spec.families()
        if families is None or self.levels is None:
            return None
        # A level is at least the family's least, but for rounding.
        positive, negative = (U[max(c, U.min_level)] for U, c in zip(families, self.levels, strict=True))
        return positive, negative

    @property
    def worst_rows(self) -> Any:
        """X with each row moved within its perturbation so as to hurt most, or None if no row can move.

        With `alpha`, these rows are the dual point: the certificate is the ordinary problem's on them.
        """
        if self._spec is None or self._aim is None or self.coef is None:
            return None
        assert isinstance(self._spec.adversary, Perturbation)
        return self._spec.adversary.worst_rows(self._spec.data, self.coef, np.asarray(self.alpha), self._aim)

    def __repr__(self) -> str:
        return (
            f"Solution(status={self.status!r}, primal_value={self.primal_value:.9g}, "
            f"dual_value={self.dual_value:.9g}, relative_gap={self.relative_gap:.2g}, n_iter={self.n_iter}"
            f"{', overlap=True' if self.overlap else ''})"
        )
