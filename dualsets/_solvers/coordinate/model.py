"""The subproblem of a proximal Newton step: the loss's quadratic model on some columns, and the penalty."""

from itertools import islice

import numpy as np

from dualsets._rows.matrix import weighted_sums
from dualsets._solvers.coordinate.design import Design
from dualsets._solvers.coordinate.hessians import hessian_on
from dualsets._utils.types import Array, Index

# The most points that are taken from one descent.
_POINTS = 40


class Model:
    """At `coef`, where the loss has the gradient −v in w and `imbalance` in the offsets' shifts.

    `lines` holds a row for each shift: what it adds to w·x. The shifts are eliminated, so that coordinate
    descent sees columns that are centred by the `curvatures`. `penalties` weigh ‖w‖₁ and ‖w‖₂²/2.
    """

    def __init__(
        self,
        design: Design,
        lines: Array,
        penalties: tuple[float, float],
        chosen: Index,
        curvatures: Array,
        coef: Array,
        v: Array,
        imbalance: Array,
    ) -> None:
        self._chosen, self._coef = chosen, coef
        (self._weight, penalty), self._roots = penalties, np.sqrt(np.abs(lines) @ curvatures)
        self._pulls = imbalance / self._roots
        self._coupling = np.ascontiguousarray(
            weighted_sums(curvatures * lines, design.X).T[chosen] / self._roots
        )
        self._x: Array = coef[chosen]
        self._gradient: Array = penalty * self._x - v[chosen] - self._coupling @ self._pulls
        self._hessian = hessian_on(design, chosen, curvatures, self._coupling, penalty)

    def minimize(self, accuracy: float, enough: float) -> tuple[Array, Array]:
        """The changes of w and of the shifts, once the slack is down to the share `accuracy`, or `enough`."""
        goal = max(accuracy * self.slack, enough)
        for point in islice(self._hessian.descend(self._x, self._gradient, self._weight), _POINTS):
            self._x, self._gradient = point
            if self.slack <= goal:
                break
        return self._changes(self._x)

    def feasible(self, room: float) -> tuple[Array, Array]:
        """Changes near the minimizer's, at which the model's |vⱼ| are within the share `room` of their limit.

        The certificate would otherwise shrink all of α for the worst column's sake. Projecting onto those
        constraints is the same problem again, from x = 0.
        """
        extra: Array = np.zeros(len(self._x))
        weight = self._weight
        for point in islice(self._hessian.descend(extra, self._gradient, (1 - room) * weight), _POINTS):
            extra, gradient = point
            if np.abs(gradient).max() <= (1 + room) * weight:
                break
        return self._changes(self._x + extra)

    @property
    def slack(self) -> float:
        """About what the distance from the model's minimizer adds to a duality gap."""
        x, gradient, weight = self._x, self._gradient, self._weight
        least = np.abs(gradient + np.where(x == 0, np.clip(-gradient, -weight, weight), weight * np.sign(x)))
        return float(least @ (np.abs(x) + least / self._hessian.diagonal))

    def _changes(self, x: Array) -> tuple[Array, Array]:
        step = np.zeros(len(self._coef))
        step[self._chosen] = move = x - self._coef[self._chosen]
        return step, -(self._pulls + move @ self._coupling) / self._roots
