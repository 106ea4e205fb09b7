"""Newton's method on the same rows in other coordinates, and the way there and back."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._model.functions import LinearFunction
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._solvers.newton.solver import newton_points
from dualsets._solvers.settings import Settings
from dualsets._utils.types import Array


def restated_points(
    spec: Spec, space: ColumnSpace, settings: Settings, there: Array, back: Callable[[Array], Array]
) -> Iterator[Candidate]:
    """Newton's points on `space`, which has the rows that have weight, as points of the problem.

    The problem's coef is coef @ `there` in that space, and `back` is the inverse.
    """
    rows, start = spec.space.rows, None
    if (given := settings.warm.solution) is not None and (located := spec.space.locate(given._function)):
        function = LinearFunction(located[0] @ there, located[1])
        alpha = np.concatenate(rows.scatter(given.alpha))
        q = None if given.worst_weights is None else np.concatenate(rows.scatter(given.worst_weights))
        start = replace(given, _function=function, _alpha=alpha, _worst_weights=q)
    warm = replace(settings.warm, solution=start, waypoints=())
    for point in newton_points(spec.restated(space), replace(settings, warm=warm)):
        slopes = [part.T for part in rows.split(np.hstack(point.slopes).T)]
        intercept = space.function(point.coef, point.intercept).intercept
        yield replace(point, coef=back(point.coef), intercept=intercept, slopes=slopes)
