"""A kernel problem as a linear one on a pivoted Cholesky factor of its matrix."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.newton.solver import newton_points
from dualsets._solvers.settings import Settings

# With no other solver to turn to, a factor may take 512 MB.
_MAX_ENTRIES = 2**26


def require(spec: Spec) -> None:
    if not isinstance(spec.space, KernelSpace):
        raise ValueError("A factor needs a kernel.")


def run(driver: Driver) -> None:
    gram = driver.spec.space.gram
    rank = _MAX_ENTRIES // len(gram)
    if not driver.follow(low_rank(driver.spec, driver.settings, rank)):
        raise ValueError(
            "With a kernel, norm_penalty and Wasserstein balls work on a factor of the kernel matrix, of at "
            f"most {_MAX_ENTRIES:,} entries, and this matrix of {len(gram):,} rows has a rank above "
            f"{rank:,}. Use fewer rows, or RandomFourierFeatures and the linear kernel."
        )


def max_rank(n_rows: int) -> int:
    """The most columns that a factor may have: 2,048, and no more than fit in 256 MB."""
    return min(2048, 2**25 // n_rows)


def low_rank(spec: Spec[KernelSpace], settings: Settings, rank: int) -> Iterator[Candidate]:
    """Newton's points on the factor, as points of the kernel problem.

    There are none if a factor of this rank cannot hold the matrix to near rounding.
    """
    gram = spec.space.gram
    factor = gram.factor(rank)
    if factor.error > 1e-10:
        return
    space = spec.space.on_factor(factor)
    linear = Spec(space, spec.loss, spec.offsets, spec.regularizer, spec.adversary)
    for point in newton_points(linear, replace(settings, start=None)):
        slopes = [part.T for part in spec.space.rows.split(np.hstack(point.slopes).T)]
        intercept = space.function(point.coef, point.intercept).intercept
        yield Candidate(factor.expansion(point.coef), intercept, point.margin, slopes, point.n_iter)
