"""The dual solver of plain problems: decomposition into working sets, which SMO solves.

With u = yα/λ, which are the weights of w, it minimizes  ½ uᵀKu + Σ pᵢ/λ·ℓ*(αᵢ/pᵢ)  while the sums that b and
ρ ask for are held. λ is the penalty, or follows ‖v‖/radius. The gradient g is the gain from raising uᵢ. At
the optimum the free rows of one sum share a value of it, the level, which gives b and ρ.

A round picks a working set, improves it by pair updates, or by an active-set method where those are slow,
and brings all the gradients up to date. All that is compiled (`_dualsets/smo`), and takes a whole batch.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dualsets._certificate.batch import Points, certify_batch
from dualsets._certificate.bounds import Candidate
from dualsets._certificate.verdict import MEETING
from dualsets._kernels.gram import Product
from dualsets._kernels.held import HELD_ROWS
from dualsets._model.batch import Batch
from dualsets._model.spaces import ColumnSpace, KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.dual.pieces import is_box, table_of
from dualsets._solvers.dual.single import as_batch
from dualsets._solvers.dual.start import Last, carried, sample_start
from dualsets._solvers.dual.workers import FIRST_STEPS, Start, Workers
from dualsets._solvers.low_rank import low_rank, max_rank
from dualsets._solvers.settings import Settings
from dualsets._utils.threads import serial_blas, thread_pool

# Pair updates for each row: if the matrix has no small factor, and if that is all there is to try.
_MORE_STEPS, _LAST_STEPS = 300, 3000
# While the certificate asks for more, the solver goes on with the tolerance cut by these factors.
_TIGHTER = (1.0, 0.1, 1e-3, 1e-6)
# Linear sets are brought this close, as a share of the spread, so that they meet in every column.
_MET = MEETING / 100
# A hinge whose scores may be this many times its margin is all but a linear program.
_SLACK_SCORES = 1e5


def require(spec: Spec) -> None:
    if not (isinstance(spec.space, KernelSpace) and spec.plain):
        raise ValueError("The dual solver needs a kernel, and a radius or a penalty alone.")


def require_linear(spec: Spec) -> None:
    """On more rows, or with a curved loss, Newton's method is quicker."""
    small = (
        spec.data.rows.in_memory and spec.data.X.shape[0] <= HELD_ROWS and isinstance(spec.space, ColumnSpace)
    )
    if not (small and spec.plain and not spec.loss._smooth and is_box(table_of(spec.loss))):
        raise ValueError("Without a kernel, the dual solver takes a hinge on a few thousand rows.")
    if not spec.offsets.fit_margin and spec.score_size > _SLACK_SCORES:
        raise ValueError("The dual solver finds w from v, which is 0 where the regularizer is slack.")


def run(driver: Driver) -> None:
    _follow(driver, None)


def run_linear(driver: Driver) -> None:
    """One try, which ends once it has cost as much as Newton's method would. That then starts afresh."""
    spec, settings = driver.spec, driver.settings
    if settings.max_iter is not None:
        return
    batch = as_batch(spec, settings.warm)
    with np.errstate(all="ignore"):
        found = certify_batch(batch, solve_batch(batch, settings, _MET), settings.tol)
        ((coef,), (intercept,)), measures = found.linear(), found.points.measures
    margin, slopes = found.figures.margin[0], found.points.slopes[batch.members.rows.argsort()]
    if not found.settled[0]:
        # Its dual point may still prove that w = 0 is optimal.
        coef, intercept, margin = np.zeros_like(coef), spec.trivial.intercept, spec.trivial.margin
    if found.settled[0] or measures.square[0] <= measures.near[0]:
        n_iter = max(int(measures.n_iter[0]), 1)
        driver.follow([Candidate(coef, intercept, margin, spec.space.rows.split(slopes), n_iter)])
    if not driver.over:
        driver.restart()


def persist(driver: Driver) -> None:
    """Pair updates slow down as K becomes singular, which is when a factor of it is small. If not, go on."""
    gram = driver.spec.space.gram
    if gram.indefinite or not gram.singular:
        # Newton on a whole factor costs the cube of the rows, so the wait before turning to it grows too.
        whole = len(gram) <= max_rank(len(gram))
        _follow(driver, _MORE_STEPS * (max(len(gram) / 1000, 1) ** 3 if whole else 1))


def turn_to_factor(driver: Driver) -> None:
    """Newton's method on a factor of the matrix, if there is one."""
    gram = driver.spec.space.gram
    if gram.indefinite:
        return
    with serial_blas(len(gram)):
        factored = driver.follow(low_rank(driver.spec, driver.settings))
    if not factored:
        _follow(driver, _LAST_STEPS)
    elif not driver.result.overlap:
        # The factor's w is a sum over its pivots. Prefer the sum over support vectors, if it certifies too.
        _follow(driver, FIRST_STEPS)


def solve_batch(batch: Batch, settings: Settings, near_share: float) -> Points:
    """On a path it starts from the last batch, if that had the same rows."""
    last = settings.warm.take(Last)
    start = last.start(batch) if last and last.serves(batch) else sample_start(batch, settings)
    workers = Workers.of(batch, last.workers if last else None)
    points = workers.solve(batch, settings, start, near_share)
    settings.warm.keep(Last(batch, points, workers))
    return points


def _start(spec: Spec[KernelSpace], batch: Batch, settings: Settings, last: Last | None) -> Start | None:
    """From an earlier solution on as many rows, whose weights need not be feasible here."""
    warm, members, gram = settings.warm, batch.members, spec.space.gram
    if warm.solution is None:
        return sample_start(batch, settings)
    if spec.loss._smooth and (guess := warm.predict(spec, (2, len(gram)))):
        signed, scores = guess[0][:, members.rows]
        return Start(members.y * signed / members.p, scores if guess[1] else None)
    if last and last.serves(batch):
        return last.start(batch)
    slopes = np.asarray(warm.solution.alpha)[gram.numbers[members.rows]] / members.p
    if is_box(table_of(spec.loss)) and (top := slopes.max()) > 0:
        slopes = slopes * carried(members, slopes, top, spec.loss.conjugate_domain[1] / top)
    return Start(slopes)


def _follow(driver: Driver, max_steps: float | None) -> None:
    with thread_pool():
        driver.follow(_candidates(driver.spec, driver.settings, max_steps))


def _candidates(spec: Spec[KernelSpace], settings: Settings, max_steps: float | None) -> Iterator[Candidate]:
    """It always yields the point that it ends on."""
    batch, last, space = as_batch(spec, settings.warm), settings.warm.take(Last), spec.space
    start, workers = _start(spec, batch, settings, last), Workers.of(batch, last.workers if last else None)
    near, n_iter, order = max(settings.near, MEETING * space.spread), 0, batch.members.rows.argsort()
    for share in _TIGHTER:
        rest = settings.max_iter and settings.max_iter - n_iter
        own = replace(settings, tol=share * settings.tol, max_iter=rest, near=near)
        points = workers.solve(batch, own, start, max_steps=max_steps)
        settings.warm.keep(Last(batch, points, workers))
        start, measures = Start(points.slopes, points.scores), points.measures
        (intercept,), (margin,) = measures.offsets
        slopes, n_iter = points.slopes[order], n_iter + max(int(measures.n_iter[0]), 1)
        signed = space.block.y * space.block.p * slopes
        product = Product(space.gram, signed, points.scores[order])
        yield Candidate(
            signed / measures.multiplier, intercept, margin, space.rows.split(slopes), n_iter, product
        )
        if measures.spent[0] or n_iter == settings.max_iter:
            return
