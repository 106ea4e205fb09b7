"""What to tell a user whose adversary is so strong that the best classifier is w = 0."""

import numpy as np

from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.perturbations import Perturbation
from dualsets._model.spec import Spec
from dualsets._model.stated import Stated
from dualsets._model.wasserstein import WassersteinProblem, with_epsilon
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import drive

# The limit on ε is found to this share of itself, and looked for down to this share of where it starts.
_ACCURACY, _SMALLEST = 0.005, 1e-6


def overwhelmed(problem: Stated) -> str | None:
    """The warning for a problem whose optimum is w = 0. None without an adversary, where it is an answer."""
    if isinstance(problem, WassersteinProblem):
        return epsilon_too_large(problem._spec)
    return PERTURBATION_TOO_LARGE if isinstance(problem._spec.adversary, Perturbation) else None


PERTURBATION_TOO_LARGE = (
    "The optimum is w = 0, which classifies nothing: with the perturbation, the rows can be moved until no "
    "direction tells the classes apart. Lower the perturbation, which is in X's units, or any norm_penalty. "
    "If w is 0 without them too, the classes' own sets meet: change the loss."
)


def epsilon_too_large(spec: Spec) -> str:
    """The warning for a Wasserstein spec whose optimum is w = 0."""
    epsilon = spec.regularizer.norm_penalty / largest_slope(spec.loss)
    start = f"At epsilon={epsilon:g} the optimum is w = 0, which classifies nothing."
    flips = ""
    if isinstance(spec.adversary, LabelFlips):
        half = spec.adversary.cost / 2
        flips = f" A larger label_cost raises the limit, which is never above label_cost/2 = {half:g}."
        epsilon = min(epsilon, half)
    if not (limit := _epsilon_limit(spec, epsilon)):
        return f"{start} So it is for any epsilon: change the loss, the features or the kernel."
    return f"{start} On this data epsilon must be below about {limit:.3g}.{flips}"


def _epsilon_limit(spec: Spec, high: float) -> float:
    """The largest ε at which w is not 0, by bisection below `high`. 0 if there is none."""
    # No dual point has a larger ‖v‖/L, with ‖v‖₁ ≤ √d·‖v‖₂.
    high, low = min(high, spec.space.spread * np.sqrt(spec.data.X.shape[1])), 0.0
    smallest, start = _SMALLEST * high, None
    while high > max(smallest, (1 + _ACCURACY) * low):
        epsilon = float(np.sqrt(low * high)) or high / 4
        solution = drive(with_epsilon(spec, epsilon), "auto", Settings(1e-6, start=start))
        if solution.overlap or solution.primal_value >= with_epsilon(spec, epsilon).trivial.value:
            high = epsilon
        else:
            low, start = epsilon, solution
    return low
