"""The solver for a smooth loss along a path: extrapolate the last solutions, and correct by Newton steps."""

from dualsets._kernels.held import HeldGram
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.continuation.corrector import Corrector
from dualsets._solvers.driver import Driver

# Beyond this, factoring the Hessian is most of a step, and little is saved by keeping it.
_MAX_COLUMNS = 1000


def require(spec: Spec) -> None:
    space = spec.space
    if isinstance(space, KernelSpace):
        cheap = isinstance(space.gram, HeldGram) and not space.indefinite
    else:
        cheap = space.rows.in_memory and space.rows.n_columns <= _MAX_COLUMNS
    if not (cheap and spec.plain and spec.loss._smooth):
        raise ValueError("Continuation needs a smooth loss, and narrow rows or a held kernel matrix.")


def run(driver: Driver) -> None:
    """It gives up quickly where Newton's method needs more care, and leaves that to the next solver."""
    spec, settings = driver.spec, driver.settings
    corrector = settings.warm.take(Corrector)
    if corrector is None or not corrector.serves(spec):
        corrector = Corrector.of(spec, settings.warm.solution)
    driver.follow(corrector.points(spec, settings))
    if driver.over and not driver.result.overlap:
        settings.warm.keep(corrector)
