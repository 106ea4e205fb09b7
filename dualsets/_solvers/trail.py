"""What a solution leaves for the next one on a path, and the prediction made from it."""

from dataclasses import dataclass

import numpy as np

from dualsets._certificate.solution import Solution
from dualsets._model.problem import Problem
from dualsets._utils.types import Array


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A solved problem's `point`, and what tells whether it suits another problem.

    The point is (w, b, ρ), or with a kernel two lines: α·y and K @ (α·y). `family` is all that defines the
    problem but its `position`, the logarithm of the radius or penalty.
    """

    fingerprint: str | None
    family: str
    position: float
    cap: float
    point: Array

    @classmethod
    def of(cls, problem: Problem, point: Array) -> "Waypoint":
        fingerprint = None if problem._gram is None else problem._gram.fingerprint
        form = problem.fit_margin, problem.fit_intercept, problem.radius is None
        position = float(np.log(problem.radius or problem.penalty or 1.0))
        return cls(fingerprint, repr((problem.loss, form)), position, problem.loss.conjugate_domain[1], point)


def predict(problem: Problem, start: Solution, shape: tuple[int, ...]) -> tuple[Array, bool] | None:
    """A guess at the problem's point, and whether it was made on the same kernel matrix.

    A smooth loss's solutions lie on a smooth curve, which is extrapolated. None if `start` left no point of
    that shape.
    """
    if not start._trail or (last := start._trail[-1]).point.shape != shape:
        return None
    here = Waypoint.of(problem, last.point)
    same = here.fingerprint is not None and here.fingerprint == last.fingerprint
    if not problem.loss._smooth:
        # Rows at the old cap go to the new one.
        return last.point * (here.cap / last.cap if np.isfinite(here.cap + last.cap) else 1.0), same
    alike = (here.family, last.fingerprint, shape)
    known = [each for each in start._trail if (each.family, each.fingerprint, each.point.shape) == alike]
    offsets = np.array([each.position - here.position for each in known])
    steps = np.diff([*offsets, 0.0])
    if len(known) < 2 or not np.all((steps * steps[-1] > 0) & (abs(steps) > abs(steps[-1]) / 3)):
        return last.point, same
    weights = np.linalg.inv(np.vander(offsets / steps[-1], increasing=True))[0]
    return np.tensordot(weights, [each.point for each in known], 1), same
