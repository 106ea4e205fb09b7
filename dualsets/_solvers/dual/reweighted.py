"""A reweighted kernel problem as a few plain ones, whose row weights climb the dual.

The optimum at fixed ratios r = q/p is concave in r, and its gradient is the rows' losses. The steps are
projected ones of spectral length (Birgin, Martínez and Raydan, SIAM Journal on Optimization 10, 2000), from a
mixture of the last few trials (Anderson, JACM 12, 1965). That mixture is also the primal point.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualsets._certificate.batch import certify_batch
from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import relative_gap
from dualsets._certificate.verdict import MEETING
from dualsets._kernels.gram import Product
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._sets.projection import Projection, project
from dualsets._solvers.driver import Driver
from dualsets._solvers.dual.single import as_batch
from dualsets._solvers.dual.start import Last, sample_start
from dualsets._solvers.dual.workers import Start, Workers
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.threads import thread_pool
from dualsets._utils.types import Array

# So many trials are mixed. It gives up after so many in all, or so many that fail to halve the gap.
_MEMORY, _MAX_TRIALS, _PATIENCE = 8, 200, 10
# The RMS change of the ratios in the first step.
_FIRST_STEP = 0.3
# A trial is solved to this share of the gap so far.
_FORCING = 0.02
# A row keeps this ratio in place of 0, so that the solver's cache of the rows stays valid.
_LEAST = 1e-20
# It keeps a mixture of nearly dependent trials from magnifying their errors.
_RIDGE = 1e-4


class Trial(NamedTuple):
    """Each unit's ratio and mean loss, and the plain optimum there: w's weights, its scores and b."""

    ratios: Array
    losses: Array
    coef: Array
    scores: Array
    intercept: float


def require(spec: Spec) -> None:
    """A subspace needs few dimensions for a smooth loss, but one for each row at a kink."""
    if not isinstance(spec.space, KernelSpace) or spec.worst_mean is None or spec.space.indefinite:
        raise ValueError("This search is for a reweighting, with a definite kernel.")
    if spec.loss._smooth or spec.adversary or not spec.regularizer.euclidean:
        raise ValueError("This search takes a loss with a kink, and a radius or a penalty alone.")


def run(driver: Driver) -> None:
    with thread_pool(), np.errstate(all="ignore"):
        driver.follow(_candidates(driver.spec, driver.settings))


def _candidates(spec: Spec[KernelSpace], settings: Settings) -> Iterator[Candidate]:
    """The best point of each side so far: when they are within the tolerance, and at the end."""
    space, worst, last = spec.space, spec.worst_mean, settings.warm.take(Last)
    assert worst is not None
    batch, units, numbers = as_batch(spec, settings.warm), worst.units, space.gram.numbers
    members, workers = batch.members, Workers.of(batch, last.workers if last else None)
    rows, order, y = numbers[members.rows], members.rows.argsort(), space.block.y
    ratios, start = worst.ratios_of(None), None
    if (given := settings.warm.solution) is not None:
        ratios = worst.ratios_of(given.worst_weights)
        start = Start(worst.unweighted(given.alpha, ratios)[rows] / members.p)
        ratios = project(worst.weights, ratios, units.p).ratios
    ascent, n_iter, gaps = _Ascent(spec), 0, [0.1]
    lowest, highest, best = np.inf, -np.inf, None
    for _ in range(_MAX_TRIALS):
        by_row, tol = units.by_row(ratios)[rows], _FORCING * min(gaps[-1], 0.1)
        plain = replace(batch, members=members.weighted(members.p * np.maximum(by_row, _LEAST)))
        left = settings.max_iter and settings.max_iter - n_iter
        own = Settings(tol, left, WarmStart(on_path=True), lambda *_, n=n_iter: settings.report(n, gaps[-1]))
        points = workers.solve(plain, own, start or sample_start(plain, own), MEETING)
        settings.warm.keep(Last(batch, points._replace(slopes=points.slopes * by_row), workers))
        found, measures = certify_batch(plain, points, tol), points.measures
        n_iter, start = n_iter + max(int(measures.n_iter[0]), 1), Start(points.slopes)
        scores, intercept = points.scores[order] / measures.multiplier, float(found.intercepts[0])
        losses = units.means(spec.loss(-y * (scores + intercept)))
        if not np.isfinite(losses.sum() + (bound := found.figures.dual_value[0])):
            break
        slopes = space.rows.split((points.slopes * (by_row > 0))[order])
        coef = (found.weights * (by_row > 0))[order]
        mixture, moved = ascent.step(Trial(ratios, losses, coef, scores, intercept))
        product = Product(space.gram, mixture.coef, mixture.scores)
        point = Candidate(mixture.coef, mixture.intercept, 0.0, slopes, n_iter, product, ratios=ratios)
        value, best, ratios = ascent.objective(mixture), best or point, moved
        best = (point if value < lowest else best).with_dual_of(point if bound > highest else best)
        lowest, highest = min(lowest, value), max(highest, bound)
        gaps.append(max(relative_gap(spec, lowest, highest), 1e-12))
        stalled = len(gaps) > _PATIENCE + 1 and not gaps[-1] < gaps[-1 - _PATIENCE] / 2
        if stalled or measures.spent[0] or n_iter == settings.max_iter:
            break
        if gaps[-1] <= settings.tol:
            yield replace(best, n_iter=n_iter)
    if best is not None:
        yield replace(best, n_iter=n_iter)


class _Ascent:
    """The last trials, the steps' `length`, and the set's multipliers for each unit of that."""

    def __init__(self, spec: Spec[KernelSpace]) -> None:
        assert spec.worst_mean is not None
        self._spec, self._worst, self._p = spec, spec.worst_mean, spec.worst_mean.units.p
        self._trials: deque[Trial] = deque(maxlen=_MEMORY)
        self._length = 0.0
        self._multipliers: Array = np.zeros(2)

    def step(self, trial: Trial) -> tuple[Trial, Array]:
        """The mixture that would move least, and the ratios that it moves to."""
        p, trials = self._p, self._trials
        if trials:
            move, change = trial.ratios - trials[-1].ratios, trial.losses - trials[-1].losses
            bend, square = float(-(p * move) @ change), float(p @ move**2)
            self._length = min(square / bend, 30 * self._length) if bend > 0 else 2 * self._length
        else:
            spread = np.sqrt(p @ np.square(trial.losses - p @ trial.losses))
            self._length = _FIRST_STEP / (max(spread, 1e-3 * p @ trial.losses) or 1.0)
        trials.append(trial)
        lines = [np.array(part) for part in zip(*trials, strict=True)]
        # Each trial's move, by the projection's tangent at the last.
        here, offsets = self._moved(trial), lines[0] - trial.ratios
        (weights, normals), pushes = here.jacobian(), offsets + self._length * (lines[1] - trial.losses)
        for normal in normals:
            pushes -= np.outer(pushes @ (weights * normal), normal)
        shares = _least_mixture(here.ratios - lines[0] + pushes * (weights / p), p)
        mixture = Trial(*(shares @ part for part in lines))
        return mixture, self._moved(mixture).ratios

    def _moved(self, trial: Trial) -> Projection:
        found, self._multipliers = self._worst.ascended(
            trial.ratios, trial.losses, self._length, self._multipliers
        )
        return found

    def objective(self, trial: Trial) -> float:
        """The primal's value, or a close bound on it."""
        spec, w = self._spec, Vector(float(np.sqrt(abs(trial.coef @ trial.scores))))
        shrink = spec.regularizer.inward(w)
        losses = spec.loss(-spec.space.block.y * (shrink * trial.scores + trial.intercept))
        return spec.primal_value(self._worst.of([losses], *self._multipliers), 0.0, w.scaled(shrink))


def _least_mixture(lines: Array, p: Array) -> Array:
    """The shares, of sum 1 and either sign, that make the lines' mixture shortest."""
    products = (lines * p) @ lines.T
    sizes = np.sqrt(products.diagonal() + 1e-24 * np.arange(len(lines), 0, -1) ** 4)
    cosines = products / sizes / sizes[:, None]
    shares = np.linalg.solve(cosines + _RIDGE * np.eye(len(lines)), 1 / sizes) / sizes
    return shares / shares.sum()
