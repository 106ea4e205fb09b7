"""A kernel problem as a linear one on a pivoted Cholesky factor of its matrix."""

from collections.abc import Iterator
from dataclasses import replace

from dualsets._certificate.bounds import Candidate
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.newton.restated import restated_points
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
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
            "With a kernel, a reweighting works on a factor of the kernel matrix, of at most "
            f"{_MAX_ENTRIES:,} entries, and this matrix of {len(gram):,} rows has a rank above {rank:,}. Use "
            "fewer rows, or RandomFourierFeatures and the linear kernel."
        )


def max_rank(n_rows: int) -> int:
    """The most columns that a factor may have: 2,048, and no more than fit in 256 MB."""
    return min(2048, 2**25 // n_rows)


def low_rank(
    spec: Spec[KernelSpace], settings: Settings, rank: int, warm: bool = False
) -> Iterator[Candidate]:
    """Newton's points on the factor, as points of the kernel problem.

    There are none if a factor of this rank cannot hold the matrix to near rounding. It starts from
    `settings.warm` only if that is `warm`: a point at which another solver stalled is worse than none.
    """
    gram = spec.space.gram
    factor = reused("factor", lambda: gram.factor(rank), gram, rank)
    if factor.error > 1e-10:
        return
    space = reused(
        "factor's space", lambda: spec.space.on_factor(factor), factor, spec.data, spec.space.centred
    )
    settings = settings if warm and len(factor.pivots) else replace(settings, warm=WarmStart())
    yield from restated_points(spec, space, settings, factor.features, factor.expansion)
