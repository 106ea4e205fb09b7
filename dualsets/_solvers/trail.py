"""What a solution leaves for the next one on a path, and the prediction made from it."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.solution import Solution
from dualsets._model.functions import LinearFunction
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._utils.types import Array


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A solved problem's `point`, and what tells whether it suits another problem.

    The point is (w, b, ρ), or with a kernel two lines: α·y and K @ (α·y). `family` is all that defines the
    problem but its `position`, the logarithm of the regularizer's strength.
    """

    fingerprint: str | None
    family: str
    position: float
    cap: float
    point: Array

    @classmethod
    def of(cls, spec: Spec, point: Array) -> "Waypoint":
        fingerprint = spec.space.gram.fingerprint if isinstance(spec.space, KernelSpace) else None
        family = repr((spec.loss, spec.offsets, type(spec.regularizer)))
        return cls(fingerprint, family, position(spec), spec.loss.conjugate_domain[1], point)


def with_trail(spec: Spec, solution: Solution, candidate: Candidate, start: Solution | None) -> Solution:
    """The solution, with its own waypoint after the last two of `start`."""
    if isinstance(function := solution._function, LinearFunction):
        point = np.concatenate([function.weights, [solution.intercept, solution.margin]])
    elif candidate.product is not None:
        point = np.array(candidate.product[1:])
    else:
        return solution
    return replace(solution, _trail=(*(start._trail[-2:] if start else ()), Waypoint.of(spec, point)))


def predict(spec: Spec, start: Solution, shape: tuple[int, ...]) -> tuple[Array, bool] | None:
    """A guess at the problem's point, and whether it was made on the same kernel matrix.

    A smooth loss's solutions lie on a smooth curve, which is extrapolated. None if `start` left no point of
    that shape.
    """
    if not start._trail or (last := start._trail[-1]).point.shape != shape:
        return None
    here = Waypoint.of(spec, last.point)
    same = here.fingerprint is not None and here.fingerprint == last.fingerprint
    if not spec.loss._smooth:
        # Rows at the old cap go to the new one.
        return last.point * (here.cap / last.cap if np.isfinite(here.cap + last.cap) else 1.0), same
    alike = (here.family, last.fingerprint, shape)
    known = [each for each in start._trail if (each.family, each.fingerprint, each.point.shape) == alike]
    return extrapolate({each.position: each.point for each in known or [last]}, here.position), same


def position(spec: Spec) -> float:
    """The logarithm of the regularizer's strength."""
    return -float(np.log(spec.regularizer.length(1.0)))


def extrapolate(known: dict[float, Array], here: float) -> Array:
    """The polynomial through the latest points that lead up to `here`, in steps that are not too short."""
    places = [*known][-1:]
    for earlier in [*known][-2::-1]:
        step = here - places[0]
        if not (places[-1] - earlier) * step > step * step / 3 > 0:
            break
        places.append(earlier)
    weights = [
        prod((here - other) / (place - other) for other in places if other != place) for place in places
    ]
    return np.dot(weights, [known[place].ravel() for place in places]).reshape(known[places[0]].shape)
