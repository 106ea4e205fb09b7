"""The outer loop of the kernel solver: rounds on the rows that still matter, then a look at all of them."""

from collections.abc import Iterator

import numpy as np

from dualsets._certificate.certify import MEETING, Candidate
from dualsets._kernels.gram import Product
from dualsets._solvers.settings import Settings
from dualsets._solvers.working_set.dual import WHOLE, Dual
from dualsets._utils.types import Array, Index


def working_set(dual: Dual, settings: Settings, budget: int) -> Iterator[Candidate]:
    """Yield better and better points, starting when they are likely to be within the tolerance.

    It gives up after `budget` pair steps, and always yields the point that it ends on.
    """
    spec = dual.spec
    limit, n_iter, idle = settings.max_iter or 20_000 + len(dual.a), 0, 0
    for _ in range(limit + 1):
        dual.fit_offsets()
        z, size = dual.violations(), dual.size()
        gap = dual.gap(z)
        settings.report(n_iter, gap / size)
        # A round on some of the rows may find nothing to do, though one on all of them would.
        last = n_iter >= limit or dual.steps >= budget or idle == 2
        met = (
            dual.squared_distance <= max(MEETING * spec.space.spread, settings.near) ** 2
            and not dual.gram.indefinite
        )
        if last or met or gap <= settings.tol * size:
            signed = dual.y * dual.p * dual.a
            product = Product(dual.gram, signed, dual.scores.copy())
            yield Candidate(
                signed / dual.multiplier, *dual.offsets, spec.space.rows.split(dual.a.copy()), n_iter, product
            )
        if last:
            return

        chosen = None if idle else _active(dual, z)
        part = dual if chosen is None else dual.subset(chosen)
        goal = max(0.03 * min(gap, 1e300), min(0.5 * settings.tol * size, 0.3 * gap))
        z, idle = part.violations(), idle + 1
        for _ in range(min(limit - n_iter, 20 + len(part.a) // 50)):
            n_iter += 1
            moved = part.improve(part.choose(z))
            idle, z = 0 if moved else idle, part.violations()
            if not moved or part.gap(z) <= goal or part.steps >= budget:
                break
        if chosen is not None:
            dual.absorb(part, chosen)


def _active(dual: Dual, z: Array) -> Index | None:
    """The rows that may soon move, if leaving the others out of a round is worth it."""
    clearance, dual.clearance_hint = dual.clearance_hint, None
    if clearance is not None:
        limit = max(float(np.quantile(clearance, 0.25)), 0.0)
    else:
        # A row stays in if it is held at its edge by less than most violators violate.
        clearance = np.minimum(dual.right - z, z - dual.left)
        limit = float(np.quantile(np.append(-clearance[clearance < 0], 0), 0.9))
    chosen = np.flatnonzero(clearance <= limit)
    return chosen if len(z) > WHOLE and 2 <= len(chosen) <= 0.6 * len(z) else None
