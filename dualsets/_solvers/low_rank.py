"""A kernel problem as a linear one on a pivoted Cholesky factor of its matrix."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dualsets._certificate.certify import Candidate
from dualsets._model.problem import Problem
from dualsets._solvers.newton.solver import newton
from dualsets._solvers.settings import Settings


def max_rank(n_rows: int) -> int:
    """The most columns that a factor may have: 2,048, and no more than fit in 256 MB."""
    return min(2048, 2**25 // n_rows)


def low_rank(problem: Problem, settings: Settings) -> Iterator[Candidate]:
    """Newton's points on the factor, as points of the kernel problem.

    There are none if the factor cannot hold the matrix to near rounding.
    """
    gram = problem._gram
    assert gram is not None
    factor = gram.factor(max_rank(len(gram)))
    if factor.residual.max() > 1e-10 * gram.diagonal.max():
        return
    linear = problem._linear_on(factor)
    for point in newton(linear, replace(settings, start=None)):
        slopes = problem._split(np.concatenate(point.slopes))
        intercept = point.intercept - float(point.coef @ linear._frame[2])
        yield Candidate(factor.expansion(point.coef), intercept, point.margin, slopes, point.n_iter)
