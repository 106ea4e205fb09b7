"""A kernel problem as a linear one on a pivoted Cholesky factor of its matrix."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.solution import Solution
from dualsets._kernels.gram import Factor
from dualsets._model.functions import LinearFunction
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.newton.solver import newton_points
from dualsets._solvers.settings import Settings
from dualsets._utils.reuse import reused

# With no other solver to turn to, a factor may take 512 MB.
_MAX_ENTRIES = 2**26


def require(spec: Spec) -> None:
    if not isinstance(spec.space, KernelSpace):
        raise ValueError("A factor needs a kernel.")


def run(driver: Driver) -> None:
    gram = driver.spec.space.gram
    rank = _MAX_ENTRIES // len(gram)
    if not driver.follow(low_rank(driver.spec, driver.settings, rank, warm=True)):
        raise ValueError(
            "With a kernel, norm_penalty and Wasserstein balls work on a factor of the kernel matrix, of at "
            f"most {_MAX_ENTRIES:,} entries, and this matrix of {len(gram):,} rows has a rank above "
            f"{rank:,}. Use fewer rows, or RandomFourierFeatures and the linear kernel."
        )


def max_rank(n_rows: int) -> int:
    """The most columns that a factor may have: 2,048, and no more than fit in 256 MB."""
    return min(2048, 2**25 // n_rows)


def low_rank(
    spec: Spec[KernelSpace], settings: Settings, rank: int, warm: bool = False
) -> Iterator[Candidate]:
    """Newton's points on the factor, as points of the kernel problem.

    There are none if a factor of this rank cannot hold the matrix to near rounding. It starts from
    `settings.start` only if that is `warm`: a point at which another solver stalled is worse than none.
    """
    gram = spec.space.gram
    factor = reused("factor", lambda: gram.factor(rank), gram, rank)
    if factor.error > 1e-10:
        return
    space = reused(
        "factor's space", lambda: spec.space.on_factor(factor), factor, spec.data, spec.space.centred
    )
    start = _on_factor(spec.space, factor, settings.start) if warm else None
    linear = Spec(space, spec.loss, spec.offsets, spec.regularizer, spec.adversary)
    for point in newton_points(linear, replace(settings, start=start)):
        slopes = [part.T for part in spec.space.rows.split(np.hstack(point.slopes).T)]
        intercept = space.function(point.coef, point.intercept).intercept
        yield Candidate(factor.expansion(point.coef), intercept, point.margin, slopes, point.n_iter)


def _on_factor(space: KernelSpace, factor: Factor, start: Solution | None) -> Solution | None:
    """An earlier solution, as one of the linear problem."""
    if start is None or (found := space.locate(start._function)) is None or not len(factor.pivots):
        return None
    function = LinearFunction(found[0] @ factor.features, found[1])
    return replace(start, _function=function, _alpha=start.alpha[space.gram.numbers], _trail=())
