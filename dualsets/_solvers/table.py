"""Every solver of a `Spec`, and the choice among them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dualsets._certificate.solution import Solution
from dualsets._model.spec import Spec
from dualsets._solvers import conic, hinge, low_rank, newton, sgd, working_set
from dualsets._solvers.driver import Driver
from dualsets._solvers.settings import Settings


@dataclass(frozen=True)
class Solver:
    """`require(spec)` raises the reason why it cannot take a spec. `run(driver, **options)` solves one."""

    name: str
    require: Callable[[Spec], object]
    run: Callable[..., None]
    options: tuple[str, ...] = ()


# A name takes the first of its rows that can, and otherwise refuses as the last does.
SOLVERS = (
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
OPTIONS = {solver.name: solver.options for solver in SOLVERS}
REFUSALS = (ValueError, NotImplementedError)


def choose(spec: Spec, name: str) -> Solver:
    *special, general = (solver for solver in SOLVERS if solver.name == name)
    for solver in special:
        try:
            solver.require(spec)
        except REFUSALS:
            continue
        return solver
    general.require(spec)
    return general


def drive(spec: Spec, name: str, settings: Settings, **options: object) -> Solution:
    """The best solution that the solver of this name reaches."""
    driver = Driver(spec, settings, native=name == "auto")
    choose(spec, name).run(driver, **options)
    return driver.result
