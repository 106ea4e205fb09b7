"""The classical minimum-distance classifier between two fixed sets."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from dualsets._model.functions import LinearFunction, evaluate
from dualsets._sets.convex import ConvexSet
from dualsets._sets.family import UncertaintySet
from dualsets._sets.nearest import Approach, approaches
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.types import Array
from dualsets._utils.validation import check_count, check_number, read_only


@dataclass(frozen=True, eq=False, kw_only=True)
class Separation:
    """What `minimum_distance` returns: the boundary coef·x + intercept = 0, and the points that it parts.

    Attributes
    ----------
    distance : float
        ‖z₊ − z₋‖.
    lower_bound : float
        The width of the empty slab around the boundary, which proves that no two points are closer.
    closest_points : tuple
        (z₊, z₋).
    coef : array
        The unit normal, which points to the positive set.
    intercept : float
        It puts the boundary midway between the sets.
    overlap : bool
        Whether the sets meet. If so, the points are a common one, and the numbers above are all 0.
    """

    distance: float
    lower_bound: float
    closest_points: tuple[Array, Array]
    coef: Array
    intercept: float
    overlap: bool

    def decision_function(self, X: ArrayLike) -> Array:
        """Each row's signed distance from the boundary."""
        return evaluate(LinearFunction(self.coef, self.intercept), X)


def minimum_distance(
    positive: ConvexSet, negative: ConvexSet, *, tol: float = 1e-6, max_iter: int | None = None
) -> Separation:
    """min ‖z₊ − z₋‖ over z₊ in `positive` and z₋ in `negative`, and the boundary midway between them.

    Two hulls give the hard-margin SVM, two reduced hulls the ν-SVM, and two ellipsoids maximum-margin MPM.
    The sets may be of different kinds: only their support points are used.

    It warns with `OverlapWarning` if the sets meet, since no boundary parts them, and with
    `ConvergenceWarning` unless distance − lower_bound ≤ tol·distance. `max_iter` limits the number of support
    points of each set, which is never more than 20,000.
    """
    _check_sets(positive, negative)
    tol = check_number("tol", tol)
    limit = None if max_iter is None else check_count("max_iter", max_iter)
    origin = positive._origin
    shift = negative._origin - origin
    steps = approaches(positive._extreme, lambda d: shift + negative._extreme(d), positive.dimension)
    for last in islice(steps, limit):
        # The normal and the points are only as accurate as the root of the gap, so it is taken well past tol.
        if last.upper - last.lower <= 1e-4 * tol * last.upper or _meet(last, 1e-11):
            break
    points = read_only(origin + last.points)

    if _meet(last, 1e-8):
        warn(
            "The sets meet, so their distance is 0 and no boundary parts them; coef is 0. Shrink them, with "
            "a smaller cap, kappa or level.",
            OverlapWarning,
        )
        common, zero = read_only(points.mean(axis=0)), read_only(np.zeros(positive.dimension))
        return Separation(
            distance=0.0,
            lower_bound=0.0,
            closest_points=(common, common),
            coef=zero,
            intercept=0.0,
            overlap=True,
        )
    lower = min(max(last.lower, 0.0), last.upper)
    if last.upper - lower > tol * last.upper:
        warn(
            f"The distance is only known to be between {lower:.9g} and {last.upper:.9g}, which is not within "
            f"tol={tol:g}{'' if lower else ', and the boundary does not part the sets'}. Allow more steps "
            "(max_iter), raise tol, or standardize the features.",
            ConvergenceWarning,
        )
    return Separation(
        distance=last.upper,
        lower_bound=lower,
        closest_points=(points[0], points[1]),
        coef=read_only(last.normal),
        intercept=float(-last.middle - np.sum(last.normal * origin)),
        overlap=False,
    )


def _meet(approach: Approach, share: float) -> bool:
    """Whether no plane parts the sets, and the points agree to this share of each coordinate's extent."""
    slack = share * approach.extent + 1e-15 * np.linalg.norm(approach.extent)
    unparted = approach.lower <= 1e-15 * np.abs(approach.normal) @ approach.extent
    return bool(unparted and np.all(np.abs(approach.points[0] - approach.points[1]) <= slack))


def _check_sets(positive: ConvexSet, negative: ConvexSet) -> None:
    for U in (positive, negative):
        if not isinstance(U, ConvexSet):
            remedy = (
                "Choose a level: family[c]" if isinstance(U, UncertaintySet) else "Use ConvexHull(points)"
            )
            raise TypeError(f"Expected a dualsets.ConvexSet, got {type(U).__name__}. {remedy}.")
    if positive.dimension != negative.dimension:
        raise ValueError(
            f"The sets have {positive.dimension} and {negative.dimension} coordinates. Make both from the "
            "same features."
        )
