"""The classifier of any two sets that are made from the classes' rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from dualsets._api.distance import OVERLAP_REMEDY, separate
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, heavier_class, name_pair
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._model.functions import Function, LinearFunction
from dualsets._norms import GroupNorm, as_norm
from dualsets._rows.base import refuse_blocked
from dualsets._rows.columns import Columns
from dualsets._rows.source import Data
from dualsets._sets.convex import ConvexSet, check_sets
from dualsets._utils.errors import OverlapWarning, RowsNotSavedError, warn
from dualsets._utils.types import Array, Matrix

T = TypeVar("T")
Pair: TypeAlias = tuple[T, T]
SetMaker: TypeAlias = Callable[[Matrix], ConvexSet]

# The search keeps many of the sets' points, each of which takes 8 MB at this width.
MAX_SPARSE_COLUMNS = 2**20


class MinimumDistanceClassifier(PairwiseClassifier):
    """The boundary midway between two sets, one made from each class's rows: see `minimum_distance`.

    `ConvexHull` gives the hard-margin SVM, reduced hulls the direction of the ν-SVM, and ellipsoids
    maximum-margin MPM. If the sets meet, it warns with `OverlapWarning` and predicts the larger class. More
    than two classes go one against one, and the greater label of each pair is its positive class.

    Parameters
    ----------
    positive, negative : functions from a class's rows to a `ConvexSet`
        They get a copy of the rows, as an array, or as a CSR array if X is sparse. If most of over 1,000
        sparse columns are empty, those are left out, unless the function fails without them. `negative`
        defaults to `positive`.
        A lambda cannot be pickled; `partial(Ellipsoid.from_samples, kappa=1)` can.
    norm : 1, 2, np.inf or GroupNorm
        The norm in which w has length 1. The distance is in its dual.
    tol, max_iter, verbose
        As in `minimum_distance`.

    Attributes
    ----------
    sets_, closest_points_ : (positive, negative)
        They would show training rows, so a pickle leaves them out.
    distance_ : float
    gap_ : float
        The sets are at least `distance_ − gap_` apart, as the empty slab around the boundary proves.
    n_iter_ : int
    """

    kernel = "linear"
    _unsaved = ("_sets", "_points")

    def __init__(
        self,
        positive: SetMaker,
        negative: SetMaker | None = None,
        *,
        norm: float | GroupNorm = 2,
        tol: float = 1e-6,
        max_iter: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.positive = positive
        self.negative = negative
        self.norm = norm
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # type: ignore[override]
        """Fit to rows X and labels y. There are no sample weights, since a set is made from rows alone.

        If it fails, the estimator stays as it was.
        """
        return super().fit(X, y)

    def _require_blockwise(self) -> None:
        refuse_blocked(
            "MinimumDistanceClassifier", "NuSVC(kernel='linear') and MPMClassifier work by blocks."
        )

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        as_norm(self.norm, training.X.shape[1])
        columns = Columns.of(training.X)
        X = columns.select(training.X)
        rows = {label: X[training.codes == k] for k, label in enumerate(training.classes.tolist())}
        self._sets = ClassSets.of(self.positive, self.negative, rows, columns)
        self._points: list[tuple[Array, Array]] = []
        return training, None

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        (negative, positive), columns = data.classes.tolist(), self._sets.columns
        norm = as_norm(self.norm, columns.width)._narrowed(columns)
        found = separate(*self._sets.pair(negative, positive), norm, self.tol, self.max_iter, self.verbose)
        function: Function = LinearFunction(found.coef, found.intercept, columns)
        if found.overlap:
            function = heavier_class(function, data)
            warn(
                f"The sets of {name_pair(data)} meet, so no boundary parts them, and class "
                f"{positive if function.intercept > 0 else negative!r} is always predicted. {OVERLAP_REMEDY}",
                OverlapWarning,
            )
        self._points.append(found.closest_points)
        attributes = {
            "distance_": found.distance,
            "gap_": found.distance - found.lower_bound,
            "n_iter_": max(found.n_iter, 1),
        }
        return PairFit(function, attributes)

    @cached_property
    def sets_(self) -> Pair[ConvexSet] | list[Pair[ConvexSet]]:
        """The two sets, on all of X's columns."""
        sets = self._fitted_sets("sets_").widened()
        pairs = [sets.pair(*labels) for labels in combinations(self.classes_.tolist(), 2)]
        return pairs if len(pairs) > 1 else pairs[0]

    @cached_property
    def closest_points_(self) -> Pair[Array] | Array:
        """(z₊, z₋)."""
        widen = self._fitted_sets("closest_points_").columns.widen
        pairs = [(widen(positive), widen(negative)) for positive, negative in self._points]
        return np.array(pairs) if len(pairs) > 1 else pairs[0]

    def _fitted_sets(self, name: str) -> "ClassSets":
        self._require_fitted()
        if "_sets" not in vars(self):
            raise RowsNotSavedError.of(name)
        return self._sets


@dataclass(frozen=True, eq=False)
class ClassSets:
    """Each class's sets on the `columns`, by label. They are made once, for all the pairs that it is in."""

    positives: dict[object, ConvexSet]
    negatives: dict[object, ConvexSet]
    columns: Columns
    # What makes them on all the columns, unless they are.
    remake: Callable[[], "ClassSets"] | None = None

    @classmethod
    def of(
        cls, positive: SetMaker, negative: SetMaker | None, rows: dict[object, Matrix], columns: Columns
    ) -> "ClassSets":
        """From each class's `rows` on the columns."""

        def on_all_columns() -> ClassSets:
            whole = {label: columns.widen_rows(part) for label, part in rows.items()}
            return cls.of(positive, negative, whole, Columns(columns.width))

        def sets(maker: SetMaker, name: str, labels: list[object]) -> dict[object, ConvexSet]:
            return {label: _set_of(rows[label].copy(), maker, name) for label in labels}

        labels, narrow = list(rows), columns.used is not None
        try:
            positives = sets(positive, "positive", labels if negative is None else labels[1:])
            negatives = positives if negative is None else sets(negative, "negative", labels[:-1])
        except (ValueError, IndexError):
            if not narrow or columns.width > MAX_SPARSE_COLUMNS:
                raise
            # The function may be written for X's own width, as with a radius for each column.
            return on_all_columns()
        return cls(positives, negatives, columns, on_all_columns if narrow else None)

    def widened(self) -> "ClassSets":
        return self if self.remake is None else self.remake()

    def pair(self, negative: object, positive: object) -> Pair[ConvexSet]:
        return self.positives[positive], self.negatives[negative]


def _set_of(rows: Matrix, maker: SetMaker, name: str) -> ConvexSet:
    if not callable(maker):
        raise TypeError(
            f"{name} must be a function from a class's rows to a ConvexSet, such as dualsets.ConvexHull, got "
            f"{type(maker).__name__}. For two sets that are already made, use minimum_distance."
        )
    if sparse.issparse(rows) and rows.shape[1] > MAX_SPARSE_COLUMNS:
        raise ValueError(
            f"A set's points are dense, so one made from sparse rows may have at most {MAX_SPARSE_COLUMNS:,} "
            f"columns, and this would have {rows.shape[1]:,}. Use fewer columns, or NuSVC."
        )
    if not isinstance(made := maker(rows), ConvexSet):
        raise TypeError(f"{name}(rows) must return a dualsets.ConvexSet, got {type(made).__name__}.")
    (made,) = check_sets(made, width=rows.shape[1])
    if made.dimension != rows.shape[1]:
        raise ValueError(
            f"{name}(rows) returned a set of {made.dimension} coordinates, and X has {rows.shape[1]} "
            "columns. Make the set from all the columns, and select them in an earlier step of a Pipeline."
        )
    return made
