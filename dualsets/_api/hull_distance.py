"""The closest points of two hulls, as a ν-SVM.

In a norm with corners, support points need thousands of steps where the linear solver needs a hundred.
"""

import numpy as np
from scipy import sparse

from dualsets._api.solve import solve_quietly
from dualsets._losses.piecewise import NuHinge
from dualsets._model.problem import Problem
from dualsets._model.stated import spec_of
from dualsets._norms import Norm
from dualsets._rows.matrix import dense, subtract_row
from dualsets._sets.hulls import Hull
from dualsets._utils.threads import thread_pool
from dualsets._utils.types import Array


def closest_of_hulls(positive: Hull, negative: Hull, norm: Norm, tol: float) -> tuple[Array, Array]:
    """A point of each hull, from the positive one's origin, and a normal.

    The ν-SVM's dual weights are at most 2pᵢ/ν, so rows that weigh their caps give each hull its own.
    """
    parts = [positive._cloud.rows, subtract_row(negative._cloud.rows, positive._origin - negative._origin)]
    X = sparse.vstack(parts, "csr") if all(map(sparse.issparse, parts)) else np.vstack([*map(dense, parts)])
    counts = [part.shape[0] for part in parts]
    y = np.repeat([1, -1], counts)
    caps = np.repeat(np.clip([positive._cap, negative._cap], np.divide(1, counts), 1), counts)
    loss = NuHinge(min(2 / caps.sum(), 1))
    problem = Problem(X, y, loss, radius=1, norm=norm, sample_weight=caps)  # type: ignore[arg-type]
    # Its steps pass between NumPy's BLAS and SciPy's, whose idle threads would take each other's cores.
    with thread_pool():
        solution = solve_quietly(spec_of(problem), tol=tol)
    assert solution.coef is not None
    return np.array([solution.alpha * (y == sign) @ X for sign in (1, -1)]), solution.coef
