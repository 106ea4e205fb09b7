"""The linear solver: an augmented Lagrangian with semismooth Newton steps."""

from contextlib import nullcontext
from dataclasses import replace

from scipy import sparse

from dualsets._model.spec import Spec
from dualsets._rows.matrix import MAX_HESSIAN_COLUMNS
from dualsets._solvers.driver import Driver
from dualsets._solvers.newton.solver import is_wide, newton_points
from dualsets._solvers.newton.span import has_span, span_is_cheap, span_points
from dualsets._solvers.settings import Settings
from dualsets._utils.threads import thread_pool

# The steps that conjugate gradients get where the rows' span could take over.
_TRIAL_STEPS = 80


def require(spec: Spec) -> None:
    if spec.data.rows.n_columns > MAX_HESSIAN_COLUMNS:
        spec.data.rows.whole(f"A fit on more than {MAX_HESSIAN_COLUMNS} columns")


def run(driver: Driver) -> None:
    """Conjugate gradients are quick on most wide problems, and stall on badly conditioned ones."""
    spec, settings = driver.spec, driver.settings
    if not (is_wide(spec) and has_span(spec)):
        _follow(driver, settings)
        return
    if not span_is_cheap(spec):
        _follow(driver, replace(settings, max_iter=min(settings.max_iter or _TRIAL_STEPS, _TRIAL_STEPS)))
    if not driver.over:
        driver.follow(span_points(spec, replace(driver.settings, warm=settings.warm)))


def _follow(driver: Driver, settings: Settings) -> None:
    # Products with sparse rows are too short for BLAS's threads, which only get in their way. Wide steps
    # use NumPy's BLAS and SciPy's by turns, and their two sets of threads would fight.
    with thread_pool() if sparse.issparse(driver.spec.data.X) or is_wide(driver.spec) else nullcontext():
        driver.follow(newton_points(driver.spec, settings))
