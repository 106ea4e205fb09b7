"""What a solve tells its user: a progress bar, and a warning if it falls short."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from dualsets._certificate.solution import Solution
from dualsets._solvers.settings import silently
from dualsets._utils.errors import warn


def gap_bar(verbose: bool, measure: str = "gap") -> AbstractContextManager[Callable[[int, float], None]]:
    """Give a function `report(n_iter, relative_gap)`, which draws a bar if `verbose`."""
    return _drawn(measure) if verbose else nullcontext(silently)


@contextmanager
def _drawn(measure: str) -> Iterator[Callable[[int, float], None]]:
    with tqdm(desc="dualsets", unit=" steps") as bar:

        def report(n_iter: int, gap: float) -> None:
            bar.set_postfix_str(f"{measure}={gap:.1e}", refresh=False)
            bar.update(n_iter - bar.n)

        yield report


def warn_unless_optimal(solution: Solution, tol: float) -> None:
    if solution.status == "uncertified":
        warn(
            "The kernel is indefinite (not positive semidefinite), so the problem is not convex and the "
            "result is uncertified. For a certificate, use a positive semidefinite kernel such as RBF.",
            ConvergenceWarning,
        )
    elif solution.status == "inaccurate":
        warn(
            f"The solver stopped after {solution.n_iter} steps at a relative gap of "
            f"{solution.relative_gap:.2g}, above tol={tol:g}. Allow more steps (max_iter, or epochs for "
            "SGD), raise tol, standardize the features, or regularize more strongly.",
            ConvergenceWarning,
        )
