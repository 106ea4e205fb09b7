"""What one solve leaves for the next on a path, and the prediction made from it."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from math import inf, log, prod
from typing import TypeVar, cast

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.solution import Solution
from dualsets._model.functions import LinearFunction
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._utils.types import Array

State = TypeVar("State")


@dataclass(frozen=True, eq=False)
class Waypoint:
    """A solved problem's `point`, and what tells whether it suits another problem.

    The point is (w, b, ρ), or with a kernel two lines: α·y and K @ (α·y). `family` is all that defines the
    problem but its `position`, the logarithm of the regularizer's strength over any hinge's slope.
    """

    fingerprint: str | None
    family: object
    position: float
    point: Array

    @classmethod
    def of(cls, spec: Spec, point: Array) -> "Waypoint":
        fingerprint = spec.space.gram.fingerprint if isinstance(spec.space, KernelSpace) else None
        loss, position, cap = spec.loss, -log(spec.regularizer.length(1.0)), spec.loss.conjugate_domain[1]
        kind, position = (loss, position) if loss._smooth or cap == inf else (type(loss), position - log(cap))
        return cls(fingerprint, (kind, spec.offsets, type(spec.regularizer)), position, point)


@dataclass(eq=False)
class WarmStart:
    """All that a solver may start from. Every part is only a hint, and may come from another problem.

    A path owns one and passes it to each solve, which leaves its `solution` and the last three `waypoints`
    there. A lone solve gets a new one.
    """

    solution: Solution | None = None
    waypoints: tuple[Waypoint, ...] = ()
    # Whether more solves will follow, so that a state is worth keeping.
    on_path: bool = False
    _states: dict[type, object] = field(default_factory=dict)

    def take(self, kind: type[State]) -> State | None:
        """The working state of this class that a solver kept. It is removed, so a failure leaves none."""
        return cast(State | None, self._states.pop(kind, None))

    def keep(self, state: object) -> None:
        """Leave a solver's working state, such as its multipliers or its kernel cache, for the next solve."""
        if self.on_path:
            self._states[type(state)] = state

    def after(self, spec: Spec, solution: Solution, candidate: Candidate | None) -> "WarmStart":
        """The start that a solution gives, which shares these states. `candidate` was certified as it."""
        if isinstance(function := solution._function, LinearFunction):
            point = np.concatenate([function.weights, [solution.intercept, solution.margin]])
        elif candidate is not None and candidate.product is not None:
            point = np.array(candidate.product[1:])
        else:
            return replace(self, solution=solution, waypoints=())
        return replace(self, solution=solution, waypoints=(*self.waypoints[-2:], Waypoint.of(spec, point)))

    def forget(self) -> None:
        self.solution, self.waypoints = None, ()
        self._states.clear()

    def predict(self, spec: Spec, shape: tuple[int, ...]) -> tuple[Array, bool] | None:
        """A guess at the problem's point, and whether it was made on the same kernel matrix.

        The solutions' curve is extrapolated. None if no point of that shape was left.
        """
        if not self.waypoints or (last := self.waypoints[-1]).point.shape != shape:
            return None
        here = Waypoint.of(spec, last.point)
        same = here.fingerprint is not None and here.fingerprint == last.fingerprint
        alike = (here.family, last.fingerprint, shape)
        known = [
            each for each in self.waypoints if (each.family, each.fingerprint, each.point.shape) == alike
        ]
        return extrapolate({each.position: each.point for each in known or [last]}, here.position), same


class WarmStarts(dict[Hashable, WarmStart]):
    """What a search's path passes to each estimator on it: a start for each of its two-class problems."""

    def __missing__(self, problem: Hashable) -> WarmStart:
        return self.setdefault(problem, WarmStart(on_path=True))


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
