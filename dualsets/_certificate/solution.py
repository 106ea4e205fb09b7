"""The result of every solver."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from dualsets._model.functions import Function, LinearFunction, evaluate
from dualsets._model.perturbations import Perturbation
from dualsets._model.spec import Spec
from dualsets._rows.dask.lazy import rowwise
from dualsets._rows.matrix import dense
from dualsets._rows.schema import FLOATS, Schema
from dualsets._sets.convex import ConvexSet
from dualsets._sets.error_bars import Scenario
from dualsets._utils.errors import RowsNotSavedError
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array
from dualsets._utils.validation import read_only

# A closest point is as good as a training row if that row has this share of its weight, or is this near.
_ONE_ROW, _SAME_ROW = 0.99, 1e-6


def _knows_labels(classifier: "Classifier") -> bool:
    if classifier._classes is None:
        raise AttributeError(
            "This solution has no labels. If it is a OneClassSVM's, use that model's predict. If an early "
            "version stored it, solve again, or take the greater label where decision_function(X) > 0."
        )
    return True


class Classifier(Stored):
    """The public face of a decision function f(x) = w·x + b."""

    _function: Function
    # The negative label and the positive one. One class has none, and the first release did not store them.
    _classes: np.ndarray | None = None
    _schema: Schema = FLOATS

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
        self._schema.check(X)
        return evaluate(self._function, X)

    @available_if(_knows_labels)
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Each row's label: the greater one where f(x) > 0."""
        classes = self._classes
        assert classes is not None
        return rowwise(classes.take, (self.decision_function(X) > 0).astype(np.intp), dtype=classes.dtype)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Classifier):
    """A classifier f(x) = w·x + b, a dual point, and the bounds dual_value ≤ optimum ≤ primal_value.

    Attributes
    ----------
    status : str
        "optimal" if `relative_gap` is within the tolerance, and "inaccurate" if not: the bounds hold
        either way. "uncertified" for an indefinite kernel, where they do not, and for a changed program,
        where both values are its optimum as the conic solver found it.
    primal_value, dual_value : float
        The two objectives at feasible points. `dual_value` is minus the minimum-distance objective.
    relative_gap : float
        gap / max(|primal_value|, |dual_value|), with a floor for optima near 0. Where NuHinge's sets meet
        the optimum is 0, and it is their distance as a share of the rows' spread.
    margin : float
        ρ.
    closest_points, levels, distance
        (z₊, z₋), (c₊, c₋) and ‖z₊ − z₋‖*, in the dual norm. None unless ρ and b are both fitted. The points
        include any perturbation. With a kernel they have no coordinates, and are None. Under constraints the
        distance leaves out the part of z₊ − z₋ that they keep w from using.
    overlap : bool
        Whether the optimal w is 0, so that f is constant.
    n_iter : int
        Newton steps, working sets, the conic solver's iterations, or SGD steps.
    history : tuple
        SGD's classifiers at the `checkpoints`, each with `t`, `coef`, `intercept`, `margin`,
        `decision_function` and `predict`.
    """

    status: Literal["optimal", "inaccurate", "uncertified"]
    primal_value: float
    dual_value: float
    relative_gap: float
    margin: float
    levels: tuple[float, float] | None
    distance: float | None
    overlap: bool
    n_iter: int
    history: tuple[Any, ...] = ()
    # An array, or a sparse row if most of it is 0, as with one pair among many classes.
    _alpha: Any
    _function: Function
    # (z₊, z₋), on the function's columns.
    _points: tuple[Array, ...] | None
    _classes: np.ndarray | None = None
    _schema: Schema = FLOATS
    # Kept only where it has sets or moved rows, so that other solutions do not drag the data along.
    _spec: Spec | None
    _scenario: Scenario | None = None
    _worst_weights: Array | None = None
    _heaviest: float | None = None
    # The attributes that it lost by being saved inside a model.
    _withheld: tuple[str, ...] = ()

    @property
    def alpha(self) -> Array:
        """The dual weights αᵢ, by the caller's rows."""
        return read_only(self._alpha.toarray()[0] if sparse.issparse(self._alpha) else self._alpha)

    @property
    def worst_weights(self) -> Array | None:
        """The dual point's weights q, by the caller's rows. None without a reweighting."""
        return read_only(self._worst_weights)

    @property
    def closest_points(self) -> tuple[Array, ...] | None:
        """(z₊, z₋)."""
        self._require_saved("closest_points")
        if self._points is None or not isinstance(self._function, LinearFunction):
            return None
        return tuple(read_only(self._function.columns.widen(z)) for z in self._points)

    @property
    def gap(self) -> float:
        """primal_value − dual_value, which bounds the distance of both from the optimum."""
        return self.primal_value - self.dual_value

    @property
    def sets(self) -> tuple[ConvexSet, ConvexSet] | None:
        """(U₊[c₊], U₋[c₋]). None unless ρ and b are fitted and the rows have coordinates in memory."""
        self._require_saved("sets")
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
        self._require_saved("worst_rows")
        if (
            self._spec is None
            or self._scenario is None
            or not isinstance(f := self._function, LinearFunction)
        ):
            return None
        spec = self._spec if f.columns.used is None else self._spec.narrow
        assert isinstance(spec.adversary, Perturbation)
        moved = spec.adversary.worst_rows(spec.data, f.weights, np.asarray(self.alpha), self._scenario)
        if spec is self._spec:
            return moved
        return self._spec.data.X + f.columns.widen_rows(moved - spec.data.X)

    def _require_saved(self, name: str) -> None:
        if name in self._withheld:
            raise RowsNotSavedError.of(name)

    def _without_rows(self) -> "Solution":
        lost = {
            "sets": self._spec is not None and self._spec.has_sets,
            "worst_rows": self._spec is not None and self._scenario is not None,
            "closest_points": self._has_row_as_point(),
        }
        withheld = (*self._withheld, *(name for name in lost if lost[name]))
        points = None if lost["closest_points"] else self._points
        return replace(self, _spec=None, _scenario=None, _points=points, _withheld=withheld)

    def _has_row_as_point(self) -> bool:
        """Whether z₊ or z₋ is one training row, or that row as it was moved. Each class's α sums to 1."""
        if self._points is None or not isinstance(self._function, LinearFunction):
            return False
        if (self._alpha.max() if self._heaviest is None else self._heaviest) > _ONE_ROW:
            return True
        if self._spec is None or not self._spec.has_sets:
            return False
        # Copies of a row share its weight.
        data = self._spec.data
        heaviest = [np.argmax(self.alpha * (data.y == label)) for label in data.classes[::-1]]
        rows = dense(self._function.columns.select(data.X[heaviest]))
        return bool(np.linalg.norm(rows - self._points, axis=1).min() <= _SAME_ROW * self._spec.space.spread)

    def __repr__(self) -> str:
        return (
            f"Solution(status={self.status!r}, primal_value={self.primal_value:.9g}, "
            f"dual_value={self.dual_value:.9g}, relative_gap={self.relative_gap:.2g}, n_iter={self.n_iter}"
            f"{', overlap=True' if self.overlap else ''})"
        )
