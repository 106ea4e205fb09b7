"""A kernel problem with a norm penalty or a Wasserstein ball, as a short search over plain problems."""

from contextlib import nullcontext

from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.low_rank import low_rank
from dualsets._solvers.penalty_search.search import Drive, Search
from dualsets._utils.reuse import Memory, remembering


def require(spec: Spec) -> None:
    if not (
        isinstance(spec.space, KernelSpace) and spec.regularizer.norm_penalty and spec.worst_mean is None
    ):
        raise ValueError("The search over penalties needs a kernel, a norm_penalty and fixed weights.")


def run(driver: Driver, drive: Drive) -> None:
    """`drive` is the table's, for the plain problems.

    Where the dual solver falls short K is nearly singular, and Newton's method on a factor goes on.
    """
    spec = driver.spec
    with nullcontext() if remembering() else Memory():
        candidates = Search(spec, driver.settings, drive).candidates()
        # The search has limits of its own, and its gap need not fall at each step.
        while driver.follow(candidates) and not driver.over:
            pass
        if not driver.over and not spec.space.indefinite:
            driver.follow(low_rank(spec, driver.settings))
