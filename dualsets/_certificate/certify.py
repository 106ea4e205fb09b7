"""The one certificate: both objectives, recomputed at feasible points."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, cast

import numpy as np
from scipy import sparse

from dualsets._certificate.bounds import Bounds, Candidate, bound_rows
from dualsets._certificate.flips import bound_flips
from dualsets._certificate.solution import Solution
from dualsets._model.flips import LabelFlips
from dualsets._model.spec import Spec

# By the kind of adversary.
_bound = singledispatch(cast(Callable[..., Bounds], bound_rows))
_bound.register(LabelFlips, bound_flips)

# Two sets count as meeting when they are this close, as a share of the rows' spread.
MEETING = 1e-7
# The least size of the objective, as a share of its terms at w = 0: with ρ held, and with ρ fitted.
_FLOORS = (1e-6, 1e-3)


def objective_size(spec: Spec, *values: float) -> float:
    """What the gap is divided by, so that no change of units alters the ratio: the largest |value|.

    So that an optimum near 0 can be certified, it has a floor, which is higher where ρ is fitted and the
    objective's terms can cancel.
    """
    return max(*map(abs, values), _FLOORS[spec.offsets.fit_margin] * spec.trivial.size, 1e-300)


def relative_gap(spec: Spec, primal: float, dual: float) -> float:
    if not np.isfinite(primal - dual):
        return np.inf
    return abs(primal - dual) / objective_size(spec, primal, dual)


def certify(spec: Spec, candidate: Candidate, tol: float, *, changed: bool = False) -> Solution:
    """Repair the candidate, and bound the optimum from both sides.

    `changed` says that the candidate solves some other problem, such as one with a user's constraints.
    Its classifier is then kept as it is, and the status is "uncertified".
    """
    space, offsets = spec.space, spec.offsets
    if not np.isfinite([np.abs(candidate.coef).max(initial=0), candidate.intercept, candidate.margin]).all():
        raise FloatingPointError("The solver diverged. Rescale the features, or regularize more strongly.")

    bounds = _bound(spec.adversary, spec, candidate, not changed)
    coef, intercept, margin, levels = bounds.coef, bounds.intercept, bounds.margin, bounds.levels
    v, separation, points = bounds.difference
    primal, dual = bounds.primal, spec.dual_value(levels.sum(), v)
    separation *= spec.regularizer.excess(v) / (v.length or 1.0)

    # w = 0 is optimal if a dual point whose v is free attains its value, or if the rows are all one point.
    trivial, certifiable = spec.trivial, not (changed or space.indefinite)
    attained = trivial.value + levels.sum() <= (MEETING * trivial.size or 1e-20) or not space.spread
    overlap = bool(separation <= MEETING * trivial.faintness and attained and not changed)
    if overlap:
        coef, intercept, margin = np.zeros_like(coef), trivial.intercept, trivial.margin
        primal = trivial.value
    # A loss with no scale of its own has the optimum 0 there, and only the sets' distance can be measured.
    ratio = separation if overlap and not trivial.size else relative_gap(spec, primal, dual)
    if certifiable and dual > primal and ratio <= tol:
        dual = primal

    return Solution(
        status="uncertified" if not certifiable else "optimal" if ratio <= tol else "inaccurate",
        primal_value=primal,
        dual_value=dual,
        relative_gap=float(ratio),
        margin=float(margin),
        _alpha=compact(bounds.alpha),
        _points=tuple(points) if offsets.geometric and points is not None else None,
        levels=(float(levels[0]), float(levels[1])) if offsets.geometric else None,
        distance=spec.regularizer.distance(v) if offsets.geometric else None,
        overlap=overlap,
        n_iter=candidate.n_iter,
        _function=space.function(coef, intercept),
        _spec=spec if spec.has_sets or bounds.aim is not None else None,
        _aim=bounds.aim,
        _worst_weights=bounds.weights,
        _classes=spec.data.classes,
        _schema=spec.data.schema,
    )


def compact(alpha: Any) -> Any:
    thin = isinstance(alpha, np.ndarray) and len(alpha) > 1000 and np.count_nonzero(alpha) < len(alpha) / 8
    return sparse.csr_array(alpha[None]) if thin else alpha
