"""The perspective q·h(a/q) in CVXPY, elementwise, for any h that has a CVXPY form.

CVXPY's own perspective takes one number at a time, which is far too slow for a term a row. So h is put in
conic form once, and that form is repeated for every row with its constants multiplied by q.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from dualsets._losses.base import Loss
from dualsets._sets.family import conjugate_cost
from dualsets._utils.types import Expression

Form = tuple[Expression, list[Any]]


def conjugate_perspective(loss: Loss, a: Expression, q: Expression) -> Form:
    """q·ℓ*(a/q)."""
    return perspective(partial(conjugate_cost, loss, np.ones(1)), a, q)


def perspective(function: Callable[[Expression], Form], a: Expression, q: Expression) -> Form:
    """The terms, which are exact once minimized, and constraints that also keep a/q in the domain.

    `function` gives h of one number, and the constraints of its domain.
    """
    slope, value, given = cp.Variable(1), cp.Variable(), cp.Parameter(1)
    cost, domain = function(slope)
    scalar, forms = cp.Problem(cp.Minimize(value), [cost <= value, slope == given, *domain]), []
    for given.value in ([0.0], [1.0]):
        forms.append(scalar.get_problem_data(cp.CLARABEL)[0])
    form, cones = forms[0], forms[0]["dims"]
    if cones.psd:
        raise NotImplementedError("This loss's CVXPY form needs a semidefinite cone. Use another solver.")

    x = cp.Variable((len(form["c"]), a.size))
    constants = np.array([form["b"], forms[1]["b"] - form["b"]]).T
    slack, end = constants @ cp.vstack([q, a]) - form["A"] @ x, 0

    def take(count: int) -> Expression:
        nonlocal end
        end += count
        return slack[end - count : end] if count > 1 else slack[end - 1]

    constraints: list[Any] = [take(cones.zero) == 0, take(cones.nonneg) >= 0]
    constraints += [
        cp.SOC(take(1), cp.reshape(take(size - 1), (size - 1, a.size), "C")) for size in cones.soc
    ]
    constraints += [cp.ExpCone(take(1), take(1), take(1)) for _ in range(cones.exp)]
    constraints += [cp.PowCone3D(take(1), take(1), take(1), power) for power in cones.p3d]
    return form["c"] @ x, constraints
