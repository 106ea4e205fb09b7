"""Every solver of a `Spec`, and the choice among them."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from dualsets._certificate.solution import Solution
from dualsets._model.spec import Spec
from dualsets._solvers import band, conic, continuation, coordinate, hinge, low_rank, newton, sgd, working_set
from dualsets._solvers.driver import Driver
from dualsets._solvers.settings import Settings
from dualsets._utils.reuse import remembering


@dataclass(frozen=True)
class Solver:
    """`require(spec)` raises the reason why it cannot take a spec. `run(driver, **options)` solves one."""

    name: str
    require: Callable[[Spec], object]
    run: Callable[..., None]
    options: tuple[str, ...] = ()


# A name takes the first of its rows that can, and otherwise refuses as the last does.
SOLVERS = (
    Solver("auto", coordinate.require, coordinate.run),
    Solver("auto", hinge.require, hinge.run),
    Solver("auto", working_set.require, working_set.run),
    Solver("auto", low_rank.require, low_rank.run),
    Solver("auto", newton.require, newton.run),
    *(
        Solver(side, partial(conic.require, side=side), partial(conic.run, side=side), ("conic_solver",))
        for side in ("primal", "dual")
    ),
    Solver("sgd", sgd.require, sgd.run, ("epochs", "random_state", "step_size", "averaging", "checkpoints")),
)
# Along a path one of these goes first. It may give up, and leave the problem to the rows above.
PATH_SOLVERS = (
    Solver("auto", continuation.require, continuation.run),
    Solver("auto", band.require, band.run),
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


def drive(spec: Spec, name: str, settings: Settings, **options: object) -> Solution:
    """The best solution that the solver of this name reaches."""
    driver = Driver(spec.narrow, settings, native=name == "auto")
    on_path = name == "auto" and remembering() and settings.max_iter is None
    if on_path and (solver := _first_able(PATH_SOLVERS, driver.spec)):
        solver.run(driver)
    if not driver.over:
        choose(driver.spec, name).run(driver, **options)
    solution = driver.finish()
    return solution if solution._spec in (None, spec) else replace(solution, _spec=spec)
