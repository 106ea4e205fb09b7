"""The search for the penalty, for all the problems of a batch at once."""

from dataclasses import dataclass, replace

import numpy as np

from dualsets._certificate.batch import Certified, Measures, Points
from dualsets._certificate.norm_batch import certify_norm_batch, flip_pays
from dualsets._model.batch import Batch
from dualsets._solvers import dual
from dualsets._solvers.penalty_search.secant import Secant
from dualsets._solvers.penalty_search.trials import ELASTICITY, NEAR, is_partner, mixing_share
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array

# The plain problems' tolerances in the first rounds. The very first only moves the start.
_ROUGH = (1e-2, 1e-4)
_MAX_ROUNDS = 16
# Once no more than this share of the problems is open, they are solved sooner one at a time.
_FEW = 0.002


@dataclass
class _Memo:
    """What a batch leaves for the next on a path."""

    warm: WarmStart
    budgets: Array
    penalties: Array


def solve_batch(batch: Batch, budgets: Array, rate: float, settings: Settings) -> Certified:
    """The batch's problems with R(w) = budget·‖w‖, whatever its strengths are. ρ must be held.

    Labels may be flipped at the charge rate·‖w‖. A problem in which that pays is left unsettled.
    """
    memo = settings.warm.take(_Memo)
    if memo is None or memo.budgets.shape != budgets.shape:
        lengths = np.minimum(0.1 * batch.loss(0.0) / budgets, 30 / np.sqrt(batch.source.largest or 1.0))
        memo = _Memo(WarmStart(on_path=True), budgets, budgets / lengths)
    x = np.log(memo.penalties) + np.log(budgets / memo.budgets) / ELASTICITY
    secant, n_iter = Secant(np.full(len(x), ELASTICITY)), np.zeros(len(x))
    finished = flipped = np.zeros(len(x), dtype=bool)
    found = last = None
    for number in range(_MAX_ROUNDS):
        tol = max(_ROUGH[number] if number < len(_ROUGH) else 0, settings.tol * (0.3 if number < 6 else 0.03))
        plain = replace(batch, strengths=np.exp(x), ball=False)
        points = dual.solve_batch(plain, replace(settings, tol=tol, warm=memo.warm), near_share=0.0)
        n_iter = n_iter + points.measures.n_iter
        points = points._replace(measures=points.measures._replace(n_iter=n_iter))
        with np.errstate(all="ignore"):
            residuals = np.nan_to_num(np.log(np.sqrt(points.measures.square) / budgets)).clip(-30, 30)
        if last is not None and (number > len(_ROUGH) or np.median(abs(residuals)) <= NEAR):
            mixed = _balanced(batch, points, last, budgets)
            if found is not None:
                mixed = _mixed(batch, mixed, found.points, 1.0 * found.settled)
            found = certify_norm_batch(plain, mixed, budgets, settings.tol)
            finished = found.settled
        if rate < np.inf:
            flipped = flip_pays(batch, points, rate) & (abs(residuals) < NEAR)
        # One that stays within its budget however short w is has the optimum w = 0.
        faint = points.measures.square / plain.strengths < 1e-9 * points.measures.trivial_size
        over = finished | flipped | (faint & (residuals < 0)) | (points.measures.spent > 0)
        if found is not None and np.mean(~over) <= _FEW:
            break
        steps = secant.next(x, residuals) - x if number else np.clip(-residuals / ELASTICITY, -2, 2)
        x, last = x + np.where(over, 0.0, steps.clip(-8, 8)), points
    assert found is not None
    settings.warm.keep(_Memo(memo.warm, budgets, plain.strengths))
    if rate < np.inf:
        return replace(found, settled=found.settled & ~flip_pays(batch, found.points, rate))
    return found


def _balanced(batch: Batch, points: Points, last: Points, budgets: Array) -> Points:
    """Each problem's point, mixed with its last so as to spend just the budget."""
    with np.errstate(all="ignore"):
        distances = np.sqrt([points.measures.square, last.measures.square])
        excesses, cross = distances / budgets - 1, _inner(batch, points.slopes, last.scores)
        partners = is_partner(excesses[0], excesses[1], points.measures.multiplier / last.measures.multiplier)
        shares = np.where(partners, mixing_share(excesses, distances, cross, 1 / budgets), 0.0)
    return _mixed(batch, points, last, shares)


def _mixed(batch: Batch, points: Points, other: Points, shares: Array) -> Points:
    """With these shares of the other. The offsets are mixed as w is: times the multiplier."""

    def mix(mine: Array, theirs: Array, shares: Array) -> Array:
        return np.where(shares == 0, mine, np.where(shares == 1, theirs, mine + shares * (theirs - mine)))

    with np.errstate(all="ignore"):
        each, mine, theirs = batch.members.each(shares), points.measures, other.measures
        slopes, scores = mix(points.slopes, other.slopes, each), mix(points.scores, other.scores, each)
        multiplier = mix(mine.multiplier, theirs.multiplier, shares)
        shifts = mix(mine[:2] * mine.multiplier, theirs[:2] * theirs.multiplier, shares) / multiplier
        square = np.where(
            np.isnan(mix(mine.square, theirs.square, shares)), np.nan, _inner(batch, slopes, scores)
        )
        measures = Measures._make((*shifts, multiplier, square, *mine[4:]))
        return Points(slopes, scores, mix(points.v, other.v, shares[:, None]), measures)


def _inner(batch: Batch, slopes: Array, scores: Array) -> Array:
    """For each problem, the inner product of the v that has these slopes and the v that has these scores."""
    return batch.members.sums(batch.members.y * batch.members.p * slopes * scores)
