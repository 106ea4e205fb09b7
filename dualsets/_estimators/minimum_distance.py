"""The classifier of any two sets that are made from the classes' rows."""

from collections.abc import Callable
from typing import Self, TypeAlias

from numpy.typing import ArrayLike
from scipy import sparse

from dualsets._api.distance import OVERLAP_REMEDY, separate
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, heavier_class, name_pair
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._model.functions import Function, LinearFunction
from dualsets._norms import GroupNorm, as_norm
from dualsets._rows.base import refuse_blocked
from dualsets._rows.source import Data
from dualsets._sets.convex import ConvexSet, check_sets
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.types import Matrix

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
        They get a copy of the rows, as an array, or as a CSR array if X is sparse. `negative` defaults to
        `positive`. A lambda cannot be pickled; `partial(Ellipsoid.from_samples, kappa=1)` can.
    norm : 1, 2, np.inf or GroupNorm
        The norm in which w has length 1. The distance is in its dual.
    tol, max_iter, verbose
        As in `minimum_distance`.

    Attributes
    ----------
    sets_, closest_points_ : (positive, negative)
    distance_ : float
    gap_ : float
        The sets are at least `distance_ − gap_` apart, as the empty slab around the boundary proves.
    n_iter_ : int
    """

    kernel = "linear"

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
        if sparse.issparse(training.X) and training.X.shape[1] > MAX_SPARSE_COLUMNS:
            raise ValueError(
                f"A set's points are dense, so sparse rows may have at most {MAX_SPARSE_COLUMNS:,} columns, "
                f"and X has {training.X.shape[1]:,}. Drop the empty ones (sklearn.feature_selection."
                "VarianceThreshold), or use NuSVC or MPMClassifier, for which they cost nothing."
            )
        as_norm(self.norm, training.X.shape[1])
        labels = list(enumerate(training.classes.tolist()))

        def sets(name: str, classes: list[tuple[int, object]]) -> dict[object, ConvexSet]:
            maker = getattr(self, name)
            return {label: _set_of(training.X[training.codes == k], maker, name) for k, label in classes}

        # A class's set is made once, for all the pairs that it is in.
        if self.negative is None:
            self._positives = self._negatives = sets("positive", labels)
        else:
            self._positives, self._negatives = sets("positive", labels[1:]), sets("negative", labels[:-1])
        return training, None

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        negative, positive = data.classes.tolist()
        sets = self._positives[positive], self._negatives[negative]
        found = separate(*sets, self.norm, self.tol, self.max_iter, self.verbose)
        function: Function = LinearFunction(found.coef, found.intercept)
        if found.overlap:
            function = heavier_class(function, data)
            warn(
                f"The sets of {name_pair(data)} meet, so no boundary parts them, and class "
                f"{positive if function.intercept > 0 else negative!r} is always predicted. {OVERLAP_REMEDY}",
                OverlapWarning,
            )
        attributes = {
            "sets_": sets,
            "closest_points_": found.closest_points,
            "distance_": found.distance,
            "gap_": found.distance - found.lower_bound,
            "n_iter_": max(found.n_iter, 1),
        }
        return PairFit(function, attributes)


def _set_of(rows: Matrix, maker: SetMaker, name: str) -> ConvexSet:
    if not callable(maker):
        raise TypeError(
            f"{name} must be a function from a class's rows to a ConvexSet, such as dualsets.ConvexHull, got "
            f"{type(maker).__name__}. For two sets that are already made, use minimum_distance."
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
