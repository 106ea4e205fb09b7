"""A kernel problem as a linear one on a pivoted Cholesky factor of its matrix."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dualsets._certificate.certify import Candidate
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.newton.solver import newton_points
from dualsets._solvers.settings import Settings


def max_rank(n_rows: int) -> int:
    """The most columns that a factor may have: 2,048, and no more than fit in 256 MB."""
    return min(2048, 2**25 // n_rows)


def low_rank(spec: Spec[KernelSpace], settings: Settings) -> Iterator[Candidate]:
    """Newton's points on the factor, as points of the kernel problem.

    There are none if the factor cannot hold the matrix to near rounding.
    """
    gram = spec.space.gram
    factor = gram.factor(max_rank(len(gram)))
    if factor.residual.max() > 1e-10 * gram.diagonal.max():
        return
    space = spec.space.on_factor(factor)
    linear = Spec(space, spec.loss, spec.offsets, spec.regularizer)
    for point in newton_points(linear, replace(settings, start=None)):
        slopes = spec.space.rows.split(np.concatenate(point.slopes))
        intercept = space.function(point.coef, point.intercept).intercept
        yield Candidate(factor.expansion(point.coef), intercept, point.margin, slopes, point.n_iter)
