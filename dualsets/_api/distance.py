"""The classical minimum-distance classifier between two fixed sets."""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from dualsets._api.hull_distance import closest_of_hulls
from dualsets._api.progress import gap_bar
from dualsets._model.functions import LinearFunction, evaluate
from dualsets._norms import L2, GroupNorm, Norm, as_norm
from dualsets._sets.convex import ConvexSet, check_sets
from dualsets._sets.hulls import Hull
from dualsets._sets.inflation import inflation_steps, sparsify
from dualsets._sets.nearest import Approach, euclidean_steps
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array
from dualsets._utils.validation import check_max_iter, check_number, read_only

OVERLAP_REMEDY = "Shrink them, with a smaller cap, kappa, radius or level."
# The normal and the points are only as accurate as the root of the gap, so it is taken to this share of tol.
_GAP_SHARE = 1e-4
# The share of tol that exact zeros in the normal may cost.
_SPARSITY_SHARE = 1e-2
# Points are one if they agree to the second share of the sets' extent. The search goes on to the first.
_SOUGHT, _COMMON = 1e-11, 1e-8
# Up to this many coordinates, support points are as quick as the linear solver.
_FEW_COORDINATES = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Separation(Stored):
    """What `minimum_distance` returns: the boundary coef·x + intercept = 0, and the points that it parts.

    Attributes
    ----------
    distance : float
        ‖z₊ − z₋‖, in the dual of w's norm.
    lower_bound : float
        The width of the empty slab around the boundary, which proves that no two points are closer.
    closest_points : tuple
        (z₊, z₋).
    coef : array
        The normal w, of length 1 in its norm, which points to the positive set.
    intercept : float
        It puts the boundary midway between the sets.
    overlap : bool
        Whether the sets meet. If so, the points are a common one, and the numbers above are all 0.
    sets : tuple
        The two sets.
    n_iter : int
        The steps taken, each of which asks both sets for a support point.
    """

    distance: float
    lower_bound: float
    closest_points: tuple[Array, Array]
    coef: Array
    intercept: float
    overlap: bool
    sets: tuple[ConvexSet, ConvexSet] | None = field(default=None, repr=False)
    n_iter: int = 0

    def decision_function(self, X: ArrayLike) -> Array:
        """Each row's signed distance from the boundary, in the dual of w's norm."""
        return evaluate(LinearFunction(self.coef, self.intercept), X)


def minimum_distance(
    positive: ConvexSet,
    negative: ConvexSet,
    *,
    norm: float | GroupNorm = 2,
    tol: float = 1e-6,
    max_iter: int | None = None,
    verbose: bool = False,
) -> Separation:
    """min ‖z₊ − z₋‖* over z₊ in `positive` and z₋ in `negative`, and the boundary midway between them.

    Two hulls give the hard-margin SVM, two reduced hulls the ν-SVM, and two ellipsoids maximum-margin MPM.
    The sets may be of different kinds: only their support points are used.

    `norm` is that of the normal w: 1, 2, np.inf or a `GroupNorm`. The distance is in its dual, so norm=1
    gives a sparse w and the largest difference in any coordinate.

    It warns with `OverlapWarning` if the sets meet, since no boundary parts them, and with
    `ConvergenceWarning` unless distance − lower_bound ≤ tol·distance. `max_iter` limits the number of support
    points of each set, which is never more than 20,000. `verbose` shows a progress bar with the gap.
    """
    separation = separate(positive, negative, norm, tol, max_iter, verbose)
    if separation.overlap:
        warn(
            f"The sets meet, so their distance is 0 and no boundary parts them; coef is 0. {OVERLAP_REMEDY}",
            OverlapWarning,
        )
    return separation


def separate(
    positive: ConvexSet,
    negative: ConvexSet,
    norm: float | Norm,
    tol: float,
    max_iter: int | None,
    verbose: bool,
) -> Separation:
    """`minimum_distance`, for a caller that has its own words for an overlap."""
    given, (positive, negative) = (positive, negative), check_sets(positive, negative)
    dimension, tol = int(positive.dimension), check_number("tol", tol)
    limit = check_max_iter(max_iter)
    origin, terms = positive._origin, [[U._extreme for U in side._terms] for side in (positive, negative)]
    shift, first = negative._origin - origin, terms[1][0]
    terms[1][0] = lambda direction: shift + first(direction)
    approach = Approach(terms[0], terms[1], dimension, as_norm(norm, dimension), origin)
    euclidean, n_iter = approach.norm == L2(), 0
    steps = (euclidean_steps if euclidean else inflation_steps)(approach)
    large = dimension > _FEW_COORDINATES and limit is None
    if large and not euclidean and isinstance(positive, Hull) and isinstance(negative, Hull):
        approach.suggest(*closest_of_hulls(positive, negative, approach.norm, tol / 2))
        if approach.lower >= (1 - tol) * approach.upper or approach.meets(_COMMON):
            limit = 0
    with gap_bar(verbose) as report:
        for _ in islice(steps, limit):
            n_iter, gap = n_iter + 1, 1 - max(approach.lower, 0.0) / (approach.upper or 1.0)
            report(n_iter, gap)
            if gap <= _GAP_SHARE * tol or approach.meets(_SOUGHT):
                break
    if approach.parted and not euclidean:
        sparsify(approach, _SPARSITY_SHARE * tol * approach.lower)
    points = read_only(origin + approach.points)

    if approach.meets(_COMMON):
        common = read_only(points.mean(axis=0))
        return Separation(
            distance=0.0,
            lower_bound=0.0,
            closest_points=(common, common),
            coef=read_only(np.zeros(dimension)),
            intercept=0.0,
            overlap=True,
            sets=given,
            n_iter=n_iter,
        )
    lower, upper = min(max(approach.lower, 0.0), approach.upper), approach.upper
    if upper - lower > tol * upper:
        warn(
            f"The distance is only known to be between {lower:.9g} and {upper:.9g}, which is not within "
            f"tol={tol:g}{'' if lower else ', and the boundary does not part the sets'}. Allow more steps "
            "(max_iter), raise tol, or standardize the features.",
            ConvergenceWarning,
        )
    return Separation(
        distance=upper,
        lower_bound=lower,
        closest_points=(points[0], points[1]),
        coef=read_only(approach.normal),
        intercept=float(-approach.middle - np.sum(approach.normal * origin)),
        overlap=False,
        sets=given,
        n_iter=n_iter,
    )
