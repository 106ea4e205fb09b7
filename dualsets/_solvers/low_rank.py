"""A kernel problem as a linear one on a pivoted Cholesky factor of its matrix."""

from collections.abc import Iterator
from dataclasses import replace

from dualsets._certificate.bounds import Candidate
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.newton.restated import restated_points
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.reuse import reused


def max_rank(n_rows: int) -> int:
    """The most columns that a factor may have: 2,048, and no more than fit in 256 MB."""
    return min(2048, 2**25 // n_rows)


def low_rank(spec: Spec[KernelSpace], settings: Settings) -> Iterator[Candidate]:
    """Newton's points on the factor, as points of the kernel problem.

    There are none if a factor of `max_rank` cannot hold the matrix to near rounding. It starts afresh: a
    point at which another solver stalled is worse than none.
    """
    gram = spec.space.gram
    rank = max_rank(len(gram))
    factor = reused("factor", lambda: gram.factor(rank), gram, rank)
    if factor.error > 1e-10:
        return
    space = reused(
        "factor's space",
        lambda: spec.space.on_features(factor.features),
        factor,
        spec.data,
        spec.space.centred,
    )
    settings = replace(settings, warm=WarmStart())
    yield from restated_points(spec, space, settings, factor.features, factor.expansion)
