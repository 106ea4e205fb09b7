"""What an MPM reports of a pair of classes, and the pairs that are fitted as one batch."""

from typing import NamedTuple

import numpy as np

from dualsets._estimators.joining import PairFit
from dualsets._estimators.mpm.classes import Classes
from dualsets._model.functions import LinearFunction
from dualsets._sets.scatter import RidgedEllipsoid
from dualsets._solvers.mpm.ellipsoids import rate
from dualsets._utils.types import Array, Index


class Attributes(NamedTuple):
    """As `MPMClassifier` explains them."""

    kappa_: float | tuple[float, ...]
    kappa_max_: float
    ridge_: tuple[float, ...]
    worst_case_rates_: tuple[float, ...]
    worst_case_accuracy_: float
    distance_: float
    gap_: float
    n_iter_: int
    sets_: tuple[RidgedEllipsoid, ...] | None = None
    closest_points_: tuple[Array, ...] | None = None


def classical_fits(classes: Classes, pairs: Index, tol: float) -> dict[int, PairFit]:
    """Classical MPM with the ridge "auto", by the pairs' numbers. Any that it cannot certify are left out."""
    (lower, upper, coef, spreads, shifts, n_iter), means, origin, ridges, units = classes.touch(pairs, tol)
    with np.errstate(all="ignore"):
        points, gaps = origin[:, None] + means - shifts * [[1], [-1]], np.maximum(upper - lower, 0)
        intercepts = lower * spreads[:, 0] - np.einsum("pj,pj->p", coef, means[:, 0] + origin)
        settled = np.flatnonzero((gaps <= tol * upper) & (upper < np.inf))
        figures = np.column_stack([lower, rate(lower), gaps, intercepts, n_iter, ridges]).tolist()
        added, columns, fits = ridges[..., None] * units[:, None], classes.columns, {}
    for number, (negative, positive) in zip(settled.tolist(), pairs[settled].tolist(), strict=True):
        kappa, accuracy, gap, intercept, steps, *ridge = figures[number]
        sets = tuple(
            RidgedEllipsoid(classes.scatters[code], added[number, side], kappa, columns)
            for side, code in enumerate((positive, negative))
        )
        rates, closest = (accuracy, accuracy), tuple(points[number])
        found = Attributes(kappa, kappa, tuple(ridge), rates, accuracy, 0.0, gap, int(steps), sets, closest)
        fits[number] = PairFit(LinearFunction(coef[number], intercept, columns), found._asdict())
    return fits
