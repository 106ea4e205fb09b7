"""Every solver of a `Spec`, and the choice among them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from dualsets._certificate.batch import Certified, certify_batch
from dualsets._certificate.solution import Solution
from dualsets._certificate.verdict import MEETING
from dualsets._model.batch import Batch
from dualsets._model.spec import Spec
from dualsets._solvers import conic, dual, newton, penalty_search, sgd, subspace
from dualsets._solvers.driver import Driver
from dualsets._solvers.dual import reweighted
from dualsets._solvers.settings import Settings


@dataclass(frozen=True)
class Solver:
    """`require(spec)` raises the reason why it cannot take a spec. `run(driver, **options)` solves one.

    If that does not settle the problem, each of the `fallbacks` goes on from the best point so far.
    """

    name: str
    require: Callable[[Spec], object]
    run: Callable[..., None]
    options: tuple[str, ...] = ()
    fallbacks: tuple[Callable[[Driver], None], ...] = ()


# A name takes the first of its rows that can, and otherwise refuses as the last does.
SOLVERS = (
    Solver("auto", subspace.require_smooth, subspace.run, fallbacks=(dual.run, dual.persist)),
    Solver("auto", dual.require, dual.run, fallbacks=(dual.persist, dual.turn_to_factor)),
    Solver("auto", penalty_search.require, lambda driver: penalty_search.run(driver, drive)),
    Solver("auto", reweighted.require, reweighted.run, fallbacks=(subspace.run,)),
    Solver("auto", subspace.require, subspace.run),
    Solver("auto", dual.require_linear, dual.run_linear, fallbacks=(newton.run,)),
    Solver("auto", newton.require, newton.run),
    *(
        Solver(side, partial(conic.require, side=side), partial(conic.run, side=side), ("conic_solver",))
        for side in ("primal", "dual")
    ),
    Solver("sgd", sgd.require, sgd.run, ("epochs", "random_state", "step_size", "averaging", "checkpoints")),
)
OPTIONS = {solver.name: solver.options for solver in SOLVERS}
REFUSALS = (ValueError, NotImplementedError)


def choose(spec: Spec, name: str) -> Solver:
    *special, general = (solver for solver in SOLVERS if solver.name == name)
    if solver := _first_able(special, spec):
        return solver
    general.require(spec)
    return general


def _first_able(solvers: Iterable[Solver], spec: Spec) -> Solver | None:
    for solver in solvers:
        with suppress(*REFUSALS):
            solver.require(spec)
            return solver
    return None


def drive_batch(batch: Batch, settings: Settings, near_share: float = MEETING) -> Certified:
    """All the problems by the dual solver. Those that it leaves unsettled are for `drive`, one at a time.

    Among them are any whose sets are within `near_share` of the rows' spread of each other.
    """
    return certify_batch(batch, dual.solve_batch(batch, settings, near_share), settings.tol)


def drive(spec: Spec, name: str, settings: Settings, **options: object) -> Solution:
    """The best solution that the solver of this name reaches. On a path, it is left in the warm start."""
    driver = Driver(spec.narrow, settings, native=name == "auto")
    (solver := choose(driver.spec, name)).run(driver, **options)
    for fallback in solver.fallbacks:
        if not driver.over:
            fallback(driver)
    solution = driver.finish()
    if (warm := settings.warm).on_path:
        warm.solution, warm.waypoints = replace(solution, _spec=None), driver.warm.waypoints
    return solution if solution._spec in (None, spec) else replace(solution, _spec=spec)
