"""Both sides of the duality in CVXPY, which only the other modules of this folder import."""

import numpy as np
from scipy import sparse

from dualsets._model.perturbations import Perturbation
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver

# The most entries of X, or of a kernel matrix, that go to CVXPY, which needs some 300 bytes for each.
MAX_ENTRIES = 25_000_000
# A row's or a column's own variables and cones, counted in entries.
_OVERHEAD = 10


def require(spec: Spec, side: str) -> None:
    """Refuse a loss that lacks this side's CVXPY form, and data that is read by blocks or too large."""
    import cvxpy as cp

    name = "expression" if side == "primal" else "conjugate_expression"
    form = getattr(spec.loss, name)(cp.Variable(3))
    if not (isinstance(form, cp.Expression) and form.shape == (3,) and form.is_convex()):
        raise ValueError(
            f"{spec.loss!r}.{name} must work elementwise, and return an expression that is convex by "
            "CVXPY's DCP rules. check_loss tests it."
        )
    X = spec.data.rows.whole("A CVXPY solver").load()
    m, d = X.shape
    what, entries = f"{m:,} × {d:,} data", (X.nnz if sparse.issparse(X) else m * d) + _OVERHEAD * (m + d)
    if isinstance(spec.adversary, Perturbation) and spec.adversary.radii.shape == (m, d):
        entries += _OVERHEAD // 2 * m * d
    if isinstance(spec.space, KernelSpace):
        what, entries = f"a {m:,} × {m:,} kernel matrix", m * m
    if entries > MAX_ENTRIES:
        raise ValueError(
            f"A CVXPY program on {what} has {entries:,} entries and takes some {entries * 3e-7:,.0f} GB; the "
            f'limit is {MAX_ENTRIES:,} entries. Use the native solver (solver="auto"), or fewer rows.'
        )


def run(driver: Driver, side: str, conic_solver: str = "CLARABEL") -> None:
    from dualsets._solvers.conic.attempts import check_solver, points
    from dualsets._solvers.conic.frame import Frame
    from dualsets._solvers.conic.models import model_of

    name, frame = check_solver(conic_solver), Frame.of(driver.spec)
    with np.errstate(over="ignore", invalid="ignore"):
        driver.follow(points(frame, model_of(frame, side), name, driver.settings))
