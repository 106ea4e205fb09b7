"""What to tell a user whose adversary or penalty is so strong that the best classifier is w = 0."""

from collections.abc import Iterable

import numpy as np

from dualsets._certificate.certify import MEETING
from dualsets._certificate.solution import Solution
from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.perturbations import Perturbation
from dualsets._model.spaces import Space
from dualsets._model.spec import Spec
from dualsets._model.stated import Stated
from dualsets._model.wasserstein import WassersteinProblem, with_epsilon
from dualsets._rows.base import Block, Summary
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import drive
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array

# The limit on ε is found to this share of itself, and looked for down to this share of where it starts.
_ACCURACY, _SMALLEST = 0.005, 1e-6
# The share for a `rough` limit, which takes a third of the fits.
_ROUGH_ACCURACY = 0.2


def overwhelmed(problem: Stated) -> str | None:
    """The warning for a problem whose optimum is w = 0. None without an adversary, where it is an answer."""
    if isinstance(problem, WassersteinProblem):
        return epsilon_too_large(problem.epsilon, problem.label_cost, epsilon_limit([problem._spec]))
    return PERTURBATION_TOO_LARGE if isinstance(problem._spec.adversary, Perturbation) else None


PERTURBATION_TOO_LARGE = (
    "The optimum is w = 0, which classifies nothing: with the perturbation, the rows can be moved until no "
    "direction tells the classes apart. Lower the perturbation, which is in X's units, or any norm_penalty. "
    "If w is 0 without them too, the classes' own sets meet: change the loss."
)


def norm_penalty_too_large(spec: Spec, solution: Solution) -> str:
    """The warning for an optimum w = 0 with no adversary. It is empty unless `norm_penalty` is the cause.

    The solution's dual point proves that w = 0 for any norm_penalty from ‖v‖* up. For a smooth loss there is
    no other such point, and so that is the limit itself.
    """
    if not (given := spec.regularizer.norm_penalty):
        return ""
    spec = spec.narrow
    space, rows = spec.space, spec.space.rows
    _, (sums,) = rows.sweep(_class_sums, rows.scatter(solution.alpha), kind=type(space))
    v, separation, _ = space.difference(solution.alpha, sums, None)
    if separation <= MEETING:
        return ""
    start = f"At norm_penalty={given:g} the optimum is w = 0, which classifies nothing."
    limit = f"On this data norm_penalty must be below {spec.regularizer.distance(v):.3g}"
    if spec.loss._smooth:
        return f"{start} {limit}."
    return f"{start} {limit}, and perhaps far below. If no value serves, try a smooth loss or class weights."


def _class_sums(block: Block, alpha: Array, kind: type[Space]) -> tuple[None, Summary]:
    return None, (kind.class_sums(block, alpha),)


def epsilon_too_large(epsilon: float, label_cost: float, limit: float) -> str:
    """The warning for a Wasserstein ball whose optimum is w = 0, given its `epsilon_limit`."""
    start = f"At epsilon={epsilon:g} the optimum is w = 0, which classifies nothing."
    if not limit:
        return f"{start} So it is for any epsilon: change the loss, the features or the kernel."
    start += f" On this data epsilon must be below about {limit:.3g}."
    flips = f" A larger label_cost raises the limit, which is never above label_cost/2 = {label_cost / 2:g}."
    return start if label_cost == np.inf else start + flips


def epsilon_limit(specs: Iterable[Spec], *, rough: bool = False) -> float:
    """The largest ε at which w is not 0 in any of some Wasserstein specs, where it is 0 now. It may be 0."""
    limit, accuracy = np.inf, _ROUGH_ACCURACY if rough else _ACCURACY
    for spec in specs:
        if limit == np.inf or not _informative(spec, limit, accuracy):
            epsilon = spec.regularizer.norm_penalty / largest_slope(spec.loss)
            limit = _bisect(spec, min(limit, epsilon), accuracy)
        if not limit:
            break
    return limit


def _bisect(spec: Spec, high: float, accuracy: float) -> float:
    if isinstance(spec.adversary, LabelFlips):
        high = min(high, spec.adversary.cost / 2)
    # No dual point has a larger ‖v‖/L, with ‖v‖₁ ≤ √d·‖v‖₂.
    high, low = min(high, spec.space.spread * np.sqrt(len(spec.data.columns))), 0.0
    smallest, stride, start = _SMALLEST * high, 2.0, None
    while high > max(smallest, (1 + accuracy) * low):
        epsilon = float(np.sqrt(low * high)) or max(high / stride, smallest)
        if solution := _informative(spec, epsilon, accuracy, start):
            low, start = epsilon, solution
        else:
            high, stride = epsilon, min(stride**2, 1 / _SMALLEST)
    return low


def _informative(
    spec: Spec, epsilon: float, accuracy: float, start: Solution | None = None
) -> Solution | None:
    """The solution at another ε, if it does better than w = 0."""
    spec = with_epsilon(spec, epsilon)
    # For a smooth loss, what w gains near the limit is of second order in ε's distance from it.
    solution = drive(spec, "auto", Settings((accuracy / 5) ** 2, warm=WarmStart(start)))
    return None if solution.overlap or solution.primal_value >= spec.trivial.value else solution
