"""The linear solver: an augmented Lagrangian with semismooth Newton steps."""

from contextlib import nullcontext

from scipy import sparse

from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.newton.solver import MAX_HESSIAN_COLUMNS, newton_points
from dualsets._utils.threads import thread_pool


def require(spec: Spec) -> None:
    if spec.data.rows.n_columns > MAX_HESSIAN_COLUMNS:
        spec.data.rows.whole(f"A fit on more than {MAX_HESSIAN_COLUMNS} columns")


def run(driver: Driver) -> None:
    # Products with sparse rows are too short for BLAS's threads, which only get in their way.
    with thread_pool() if sparse.issparse(driver.spec.data.X) else nullcontext():
        driver.follow(newton_points(driver.spec, driver.settings))
