"""The kernel solver: it improves the dual on a few rows at a time, and never holds the kernel matrix."""

from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.low_rank import low_rank, max_rank
from dualsets._solvers.working_set.solver import working_set
from dualsets._solvers.working_set.start import cold_start, warm_start
from dualsets._utils.threads import thread_pool


def require(spec: Spec) -> None:
    if not (isinstance(spec.space, KernelSpace) and spec.plain):
        raise ValueError("Working sets need a kernel, and a radius or a penalty alone.")


def run(driver: Driver) -> None:
    """Working sets are cheap, but slow down as K becomes singular, which is when a factor of it is small."""
    gram = driver.spec.space.gram
    _follow(driver, budget=20)
    if not driver.over and (gram.indefinite or not gram.singular):
        # Newton on a whole factor costs the cube of the rows, so the wait before turning to it grows too.
        whole = len(gram) <= max_rank(len(gram))
        _follow(driver, budget=int(300 * max(len(gram) / 1000, 1) ** 3) if whole else 300)
    if driver.over or gram.indefinite:
        return
    if not driver.follow(low_rank(driver.spec, driver.settings, max_rank(len(gram)))):
        _follow(driver, budget=3000)
    elif not driver.result.overlap:
        # The factor's w is a sum over its pivots. Prefer the sum over support vectors, if it certifies too.
        _follow(driver, budget=20)


def _follow(driver: Driver, budget: int) -> None:
    """Run the dual solver for at most `budget` pair steps a row."""
    spec, settings = driver.spec, driver.settings
    with thread_pool():
        dual = cold_start(spec) if settings.warm.solution is None else warm_start(spec, settings.warm)
        driver.follow(working_set(dual, settings, budget * max(len(dual.a), 1000)))
