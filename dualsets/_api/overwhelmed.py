"""What to tell a user whose adversary or penalty is so strong that the best classifier is w = 0."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dualsets._certificate.certify import MEETING
from dualsets._certificate.solution import Solution
from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.perturbations import Perturbation
from dualsets._model.spaces import KernelSpace, Space
from dualsets._model.spec import Spec
from dualsets._model.stated import Stated
from dualsets._model.wasserstein import WassersteinProblem, with_epsilon
from dualsets._rows.base import Block, Summary
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import drive
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array

# A limit is found to this share of itself, and looked for down to this share of where the search starts.
_ACCURACY, _SMALLEST = 0.005, 1e-6
# The share for a `rough` limit, which takes a third of the fits, and at a looser tolerance.
_ROUGH_ACCURACY = 0.2
# A limit is always rough beyond this many rows with a kernel, or this many entries of X without one.
_MANY_ROWS, _MANY_ENTRIES = 1000, 100_000
# A class with less than this share of the weight may be why no ball leaves a classifier.
_UNEVEN = 0.45


class Sized(NamedTuple):
    """The problems `at(size)`, whose adversary grows with the size and leaves no classifier at `high`."""

    at: Callable[[float], Spec]
    high: float


def has_direction(spec: Spec, solution: Solution) -> bool:
    """Whether the solution does better than w = 0."""
    return not solution.overlap and solution.primal_value < spec.trivial.value


def tells_apart(spec: Spec, solution: Solution) -> bool:
    """Whether it `has_direction`, and with label flips also predicts both classes on the training rows.

    Flips charge for scores that are far from the others, and so can hold w tiny beside b though it is not 0.
    """
    flips = isinstance(spec.adversary, LabelFlips)
    return has_direction(spec, solution) and not (flips and only_side(spec, solution))


def only_side(spec: Spec, solution: Solution) -> int:
    """The sign of the class that all the training rows are given, or 0 if both are predicted."""
    space = spec.space.narrow
    located = space.locate(solution._function)
    assert located is not None
    coef, intercept = located
    if isinstance(space, KernelSpace):
        # A few rows nearly always settle it, and spare a pass over the matrix.
        used, some = np.flatnonzero(coef), np.arange(0, len(coef), len(coef) // 128 + 1)
        if 0 < np.mean(space.gram.columns_dot(used, coef[used], some) + intercept > 0) < 1:
            return 0
    scores = space.scores(space.weigh(coef)[1])
    _, (counts,) = space.rows.sweep(_predicted, scores, coef=coef, intercept=intercept)
    return int(counts[1] > 0) - int(counts[0] > 0)


def _predicted(block: Block, scores: Array | None, coef: Array, intercept: float) -> tuple[None, Summary]:
    positive = (block.load() @ coef if scores is None else scores) + intercept > 0
    return None, (np.bincount(positive, minlength=2),)


Judge = Callable[[Spec, Solution], bool]


def largest_size(problems: Iterable[Sized], *, useful: Judge = has_direction, rough: bool = False) -> float:
    """The largest size at which every one of the problems has a `useful` solution, or 0 if there is none.

    The size that is returned has been tried. It falls in growing strides until one serves, and then bisects.
    """
    limit = np.inf
    for at, high in problems:
        accuracy = _ROUGH_ACCURACY if rough or _is_large(at(high)) else _ACCURACY
        # For a smooth loss, what w gains near the limit is of second order in the distance from it.
        attempt = partial(_attempt, at, useful, (accuracy / 5) ** 2)
        if limit >= high or not attempt(limit, None):
            limit = _bisect(attempt, min(limit, high), accuracy)
        if not limit:
            break
    return limit


def _is_large(spec: Spec) -> bool:
    if isinstance(spec.space, KernelSpace):
        return len(spec.space.gram) > _MANY_ROWS
    return bool(spec.data.X.size > _MANY_ENTRIES)


def _attempt(
    at: Callable[[float], Spec], useful: Judge, tol: float, size: float, start: Solution | None
) -> Solution | None:
    solution = drive(spec := at(size), "auto", Settings(tol, warm=WarmStart(start)))
    return solution if useful(spec, solution) else None


def _bisect(
    attempt: Callable[[float, Solution | None], Solution | None], high: float, accuracy: float
) -> float:
    low, smallest, stride, start = 0.0, _SMALLEST * high, 2.0, None
    while high > max(smallest, (1 + accuracy) * low):
        size = float(np.sqrt(low * high)) or max(high / stride, smallest)
        if solution := attempt(size, start):
            low, start = size, solution
        else:
            high, stride = size, min(stride**2, 1 / _SMALLEST)
    return low


def rounded_down(limit: float) -> str:
    """A positive limit to three digits, such that the number shown is within it."""
    unit = 10.0 ** (np.floor(np.log10(limit)) - 2)
    return f"{np.floor(limit / unit) * unit:.3g}"


def overwhelmed(problem: Stated) -> str | None:
    """The warning for a problem whose optimum is w = 0. None without an adversary, where it is an answer."""
    spec = problem._spec
    if isinstance(problem, WassersteinProblem):
        advice = epsilon_advice(epsilon_limit([spec]), spec, "sample weights")
        return f"At epsilon={problem.epsilon:g} the optimum is w = 0, which classifies nothing. {advice}"
    if spec.worst_mean is not None:
        return reweighting_too_large([spec])
    if not isinstance(spec.adversary, Perturbation):
        return None
    radii = spec.adversary.radii
    return perturbation_too_large([spec], float(radii[0, 0]) if radii.shape == (1, 1) else None)


def perturbation_too_large(specs: Iterable[Spec], given: float | None, *, rough: bool = False) -> str:
    """The warning for perturbed problems whose optimum is w = 0.

    `given` is the user's `perturbation`, to which the radii are proportional, or None if that is an array.
    """
    share = largest_size((Sized(partial(_with_radii_times, spec), 1.0) for spec in specs), rough=rough)
    start = "The optimum is w = 0, which classifies nothing"
    if not share:
        return (
            f"{start}, and so it is with a millionth of this perturbation. Lower the perturbation if it is "
            "not in X's units. Otherwise lower any norm_penalty, balance the classes, or change the loss."
        )
    limit = f"{rounded_down(share)} times what it is" if given is None else rounded_down(share * given)
    return (
        f"{start}: the rows can be moved until no direction tells the classes apart. Lower the perturbation, "
        f"which on this data must be below about {limit}."
    )


def _with_radii_times(spec: Spec, factor: float) -> Spec:
    assert spec.adversary is not None
    return replace(spec, adversary=spec.adversary.rescaled(1 / factor))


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


def epsilon_limit(specs: Iterable[Spec], *, useful: Judge = has_direction, rough: bool = False) -> float:
    """The `largest_size` of the ball, for Wasserstein specs whose own is too large."""

    def sized(spec: Spec) -> Sized:
        high = spec.regularizer.norm_penalty / largest_slope(spec.loss)
        if isinstance(spec.adversary, LabelFlips):
            high = min(high, spec.adversary.cost / 2)
        # No dual point has a larger ‖v‖/L, with ‖v‖₁ ≤ √d·‖v‖₂.
        high = min(high, spec.space.spread * np.sqrt(len(spec.data.columns)) or high)
        return Sized(partial(with_epsilon, spec), high)

    return largest_size(map(sized, specs), useful=useful, rough=rough)


def epsilon_advice(limit: float, spec: Spec, weights: str) -> str:
    """What to change, given the `epsilon_limit`. `weights` says how the caller can balance the classes."""
    if limit:
        advice = f"On this data epsilon must be below about {rounded_down(limit)}."
        if isinstance(flips := spec.adversary, LabelFlips):
            advice += f" A larger label_cost raises the limit, up to label_cost/2, now {flips.cost / 2:g}."
        return advice
    if (share := spec.data.masses.min()) < _UNEVEN:
        return (
            f"So it is for any epsilon, since the loss gives up on a class with {100 * share:.2g}% of the "
            f"weight. Balance the classes with {weights}."
        )
    return "So it is for any epsilon: the classes have the same mean. Try another kernel or other features."


def reweighting_too_large(specs: Iterable[Spec], *, rough: bool = False) -> str:
    """The warning for problems under one reweighting whose optimum is w = 0."""
    specs = list(specs)
    assert specs[0].worst_mean is not None
    weights = specs[0].worst_mean.weights
    start = f"Under {weights!r} the optimum is w = 0, which classifies nothing"
    if weights._parameter is None:
        advice = "Try a kernel, fewer subgroups, or ChiSquare on them."
        return f"{start}: no direction serves every subgroup. {advice}"
    share = largest_size((Sized(partial(_with_set_times, spec), 1.0) for spec in specs), rough=rough)
    if not share:
        return (
            f"{start}, and so it is with hardly any reweighting. Lower any norm_penalty or perturbation, "
            "balance the classes, or change the loss."
        )
    limit = getattr(weights._shrunk(share), weights._parameter)
    bound = (
        f"below about {rounded_down(limit)}" if weights._grows else f"above about {min(1.005 * limit, 1):.3g}"
    )
    return (
        f"{start}: the set can weigh the rows until no direction tells the classes apart. On this data "
        f"{weights._parameter} must be {bound}."
    )


def _with_set_times(spec: Spec, factor: float) -> Spec:
    worst = spec.worst_mean
    assert worst is not None
    return replace(spec, worst_mean=replace(worst, weights=worst.weights._shrunk(factor)))
