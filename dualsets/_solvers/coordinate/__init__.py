"""The solver of smooth losses with an ℓ₁ penalty: proximal Newton steps, by coordinate descent."""

from contextlib import nullcontext

from scipy import sparse

from dualsets._model.spec import Spec
from dualsets._norms import L1
from dualsets._solvers.driver import Driver
from dualsets._utils.threads import thread_pool


def require(spec: Spec) -> None:
    regularizer = spec.regularizer
    if not (
        regularizer.norm == L1() and regularizer.norm_penalty and spec.adversary is spec.worst_mean is None
    ):
        raise ValueError("Coordinate descent needs an l1 penalty, and rows that are certain.")
    if not spec.loss._smooth:
        raise ValueError("Coordinate descent needs a differentiable loss.")
    spec.data.rows.whole("Coordinate descent")


def run(driver: Driver) -> None:
    from dualsets._solvers.coordinate.solver import proximal_newton_points

    # Products with sparse rows are too short for BLAS's threads, which only get in their way.
    with thread_pool() if sparse.issparse(driver.spec.data.X) else nullcontext():
        driver.follow(proximal_newton_points(driver.spec, driver.settings))
