"""Where the dual solver starts: from the last point of a path, or from a rough solution on a sample."""

from dataclasses import dataclass, replace

import numpy as np

from dualsets._certificate.batch import Points
from dualsets._certificate.verdict import MEETING
from dualsets._model.batch import Batch, Members
from dualsets._solvers.dual.pieces import is_box, table_of
from dualsets._solvers.dual.workers import Start, Workers, kept_rows
from dualsets._solvers.settings import Settings
from dualsets._utils.types import Array

# When the caps rise, all weights rise with them if there are this many rows at their caps for each free one.
_HELD_BACK = 0.3
# A slope this close to its cap, as a share, is at it.
_AT_CAP = 1 - 1e-12
# Large problems start from a sample of one row in so many, solved to this gap.
_ONE_IN, _ROUGH = 4, 0.03


@dataclass(frozen=True, eq=False)
class Last:
    """What a solve leaves for the next on its path."""

    batch: Batch
    points: Points
    workers: Workers

    def serves(self, batch: Batch) -> bool:
        return self.batch.source is batch.source and self.batch.members.rows is batch.members.rows

    def start(self, batch: Batch) -> Start:
        """For the same rows, with another loss or other strengths."""
        old, members = self.batch, batch.members
        slopes, scores, table = self.points.slopes, self.points.scores, table_of(batch.loss)
        # The problems' weights may have been scaled.
        same, firsts = members is old.members, members.starts[:-1]
        scales = 1.0 if same else members.p[firsts] / old.members.p[firsts]
        if is_box(table) and (old.loss is batch.loss or is_box(table_of(old.loss))):
            top, fixed = old.loss.conjugate_domain[1], batch.offsets.fit_margin or batch.ball or old.ball
            caps = scales * (batch.loss.conjugate_domain[1] / top)
            factors = members.each(
                carried(members, slopes, top, caps, 1.0 if fixed else old.strengths / batch.strengths)
            )
            slopes, scores = slopes * factors, scores * factors
        return Start(slopes if same else slopes * (old.members.p / members.p), scores)


def carried(
    members: Members, slopes: Array, top: float, caps: Array | float, growth: Array | float = 1.0
) -> Array:
    """The factors for α in boxes whose `caps` have changed by so much, and whose 1/λ has had this `growth`.

    Each weight keeps its share of its cap, unless the caps on w's weights rise and held few back. The slopes
    were at most `top`.
    """
    held, used = members.sums(slopes >= _AT_CAP * top), members.sums(slopes != 0)
    return np.where((caps * growth > 1) & (held * (1 + 1 / _HELD_BACK) <= used), 1 / growth, caps)


def sample_start(batch: Batch, settings: Settings) -> Start | None:
    """The slopes that a rough solution on some of the rows gives to all of them. None if the rows are few."""
    members, loss, gram = batch.members, batch.loss, batch.source.gram
    if gram is None or members.sizes.min() <= kept_rows(batch.source):
        return None
    sample = replace(batch, members=_sample(members))
    rough = Settings(_ROUGH, report=lambda n_iter, gap: settings.report(0, np.inf))
    points = Workers.of(sample).solve(sample, rough, sample_start(sample, settings), MEETING, max_steps=10)
    if points.measures.spent.any():
        return None
    weights = sample.members.y * sample.members.p * points.slopes
    scores = np.empty(len(members.rows))
    for problem in range(len(members)):
        span, own = members.span(problem), sample.members.span(problem)
        used = np.flatnonzero(weights[own]) + own.start
        scores[span] = gram.columns_dot(sample.members.rows[used], weights[used], members.rows[span])
    shifts = members.by_class(points.shifts)
    slopes = loss.derivative(shifts - members.y * scores / members.each(points.measures.multiplier))
    # A steep loss would give a few rows, which the sample did not see, almost all the weight.
    return Start(np.minimum(slopes, points.slopes.max()) if loss._smooth else slopes)


def _sample(members: Members) -> Members:
    """Each class keeps its weight."""
    generator, sides, p = np.random.default_rng(len(members.rows)), [], members.p.copy()
    for first, count, end in zip(members.starts, members.n_positive, members.starts[1:], strict=False):
        for places in np.arange(first, first + count), np.arange(first + count, end):
            taken = np.sort(generator.permutation(places)[: max(len(places) // _ONE_IN, 100)])
            p[taken] *= p[places].sum() / (p[taken].sum() or 1.0)
            sides.append(taken)
    sample = Members.of(list(zip(sides[::2], sides[1::2], strict=True)), p)
    return replace(sample, rows=members.rows[sample.rows], p=p[sample.rows])
