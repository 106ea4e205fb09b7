"""The one certificate: both objectives, recomputed at feasible points."""

from collections.abc import Callable
from functools import singledispatch
from typing import cast

import numpy as np

from dualsets._certificate.bounds import Bounds, Candidate, bound_rows
from dualsets._certificate.flips import bound_flips
from dualsets._certificate.solution import Solution
from dualsets._certificate.verdict import MEETING, Figures, conclude, size_of
from dualsets._model.flips import LabelFlips
from dualsets._model.spec import Spec

# By the kind of adversary.
_bound = singledispatch(cast(Callable[..., Bounds], bound_rows))
_bound.register(LabelFlips, bound_flips)


def objective_size(spec: Spec, *values: float) -> float:
    """What the spec's gap is divided by, where its objectives have these values."""
    return float(size_of(max(map(abs, values)), 0.0, spec.trivial.size, spec.offsets.fit_margin))


def relative_gap(spec: Spec, primal: float, dual: float) -> float:
    if not np.isfinite(primal - dual):
        return np.inf
    return abs(primal - dual) / objective_size(spec, primal, dual)


def certify(spec: Spec, candidate: Candidate, tol: float, *, changed: bool = False) -> Solution:
    """Repair the candidate, and bound the optimum from both sides.

    `changed` says that the candidate solves some other problem, such as a program with a user's additions.
    Its classifier is then kept as it is, and the status is "uncertified".
    """
    space, offsets = spec.space, spec.offsets
    if not np.isfinite([np.abs(candidate.coef).max(initial=0), candidate.intercept, candidate.margin]).all():
        raise FloatingPointError("The solver diverged. Rescale the features, or regularize more strongly.")

    bounds = _bound(spec.adversary, spec, candidate, not changed)
    coef, intercept, margin, levels = bounds.coef, bounds.intercept, bounds.margin, bounds.levels
    v, separation, points = bounds.difference
    cost = levels.sum() + bounds.support
    primal, dual = bounds.primal, spec.dual_value(cost, v)
    separation *= spec.regularizer.excess(v) / (v.length or 1.0)

    # w = 0 is optimal if a dual point whose v is free attains its value, or if the rows are all one point.
    trivial = spec.trivial
    attained = trivial.value + cost <= (MEETING * trivial.size or 1e-20) or not space.spread
    overlap = bool(separation <= MEETING * trivial.slope_unit and attained and not changed)
    if overlap:
        coef, intercept, margin = np.zeros_like(coef), trivial.intercept, trivial.margin
        primal = trivial.value
    # A loss with no scale of its own has the optimum 0 there, and only the sets' distance can be measured.
    ratio = separation if overlap and not trivial.size else relative_gap(spec, primal, dual)
    distance = spec.regularizer.distance(v) if offsets.geometric else np.nan
    return conclude(
        Figures(primal, dual, ratio, margin, levels[0], levels[1], distance, candidate.n_iter),
        tol,
        space.function(coef, intercept),
        bounds.alpha,
        geometric=offsets.geometric,
        points=points,
        overlap=overlap,
        certifiable=not (changed or space.indefinite),
        _spec=spec if spec.has_sets or bounds.scenario is not None else None,
        _scenario=bounds.scenario,
        _heaviest=bounds.heaviest,
        _worst_weights=bounds.weights,
        _classes=spec.data.classes,
        _schema=spec.data.schema,
    )
