"""When a point counts as optimal, and the `Solution` that says so. One problem and a batch both end here."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from dualsets._certificate.solution import Solution
from dualsets._model.functions import Function
from dualsets._utils.types import Array

# A float for one problem, and an array for a batch.
Value = TypeVar("Value", float, Array)

# Two sets count as meeting when they are this close, as a share of the rows' spread.
MEETING = 1e-7
# A native solver's gap must also be this small a share of what its classifier gains over w = 0. Under strong
# regularization w = 0 is within the tolerance too, and any direction would pass.
CLEAR = 0.01
# The least size of the objective, as a share of its terms at w = 0: with ρ held, and with ρ fitted.
FLOORS = (1e-6, 1e-3)


class Figures(NamedTuple, Generic[Value]):
    """A certificate's numbers, as `Solution` explains them."""

    primal_value: Value
    dual_value: Value
    relative_gap: Value
    margin: Value
    positive_level: Value
    negative_level: Value
    distance: Value
    n_iter: Value


def size_of(primal: Value, dual: Value, trivial_size: Value, fit_margin: bool) -> Value:
    """What the gap is divided by, so that no change of units alters the ratio: the larger |value|.

    So that an optimum near 0 can be certified, it has a floor, which is higher where ρ is fitted and the
    objective's terms can cancel.
    """
    return np.maximum(np.maximum(abs(primal), abs(dual)), FLOORS[fit_margin] * trivial_size + 1e-300)


def conclude(
    figures: Figures[float],
    tol: float,
    function: Function,
    alpha: Any,
    *,
    geometric: bool,
    points: Array | None = None,
    overlap: bool = False,
    certifiable: bool = True,
    **kept: Any,
) -> Solution:
    """The solution that these figures certify. It also keeps the private fields that are given."""
    primal, dual, ratio, margin, positive, negative, distance, n_iter = map(float, figures)
    optimal = certifiable and ratio <= tol
    thin = isinstance(alpha, np.ndarray) and len(alpha) > 1000 and np.count_nonzero(alpha) < len(alpha) / 8
    return Solution(
        status="optimal" if optimal else "inaccurate" if certifiable else "uncertified",
        primal_value=primal,
        dual_value=min(dual, primal) if optimal else dual,
        relative_gap=ratio,
        margin=margin,
        levels=(positive, negative) if geometric else None,
        distance=distance if geometric else None,
        overlap=overlap,
        n_iter=int(n_iter),
        _alpha=sparse.csr_array(alpha[None]) if thin else alpha,
        _points=tuple(points) if geometric and points is not None else None,
        _function=function,
        **kept,
    )
