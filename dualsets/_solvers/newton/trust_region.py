"""Newton steps in θ = (w, b, ρ) that keep w inside a ball.

It is the trust-region subproblem of Moré and Sorensen (Computing a trust region step, 1983).
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import blas, lapack

from dualsets._utils.threads import is_serial
from dualsets._utils.types import Array


def ball_step(
    hessian: Array, gradient: Array, w: Array, radius: float, multiplier: float
) -> tuple[Array, float]:
    """Minimize gradient·s + ½ sᵀ·hessian·s subject to ‖w + s[:d]‖ ≤ radius.

    Returns s and the ball's multiplier λ, which is searched for from `multiplier` by Moré and Sorensen's
    iteration. Cholesky factors, unlike eigenvalues, stay accurate when columns differ widely in scale.
    """
    d, n = len(w), len(gradient)
    padded = np.zeros(n)
    low, high = -1.0, np.inf
    for _ in range(100):
        factor = _cholesky(hessian, multiplier, d)
        padded[:d] = w
        step = solve_factored(factor, -gradient - multiplier * padded)
        if radius == np.inf:
            return step, 0.0
        padded[:d] += step[:d]
        norm = float(np.sqrt(padded @ padded))
        if norm <= radius and multiplier == 0:
            return step, 0.0
        padded /= norm or 1.0
        tangent = solve_factored(factor, padded)
        rate = float(padded @ tangent)
        change = (norm / radius - 1) / rate if rate > 0 else -np.inf
        low, high = (multiplier, high) if norm > radius else (low, multiplier)
        # Once λ is nearly right, its first-order effect on the step is exact to rounding.
        if abs(change) * rate <= 1e-6 and abs(change) <= 1e-3 * multiplier:
            step -= change * norm * tangent
            break
        if high - low <= 1e-13 * multiplier:
            break
        proposal = max(multiplier + change, 0.0)
        multiplier = proposal if low < proposal < high else (max(low, 0.0) + high) / 2
    end = w + step[:d]
    if (norm := float(np.sqrt(end @ end))) > radius:
        step[:d] -= end * (1 - radius / norm)
    return step, multiplier


def solve_factored(factor: Array, image: Array) -> Array:
    """The x with FᵀF·x = image, for an upper triangle F. For one x this is quicker than LAPACK's solver."""
    return blas.dtrsv(factor, blas.dtrsv(factor, image, trans=1), overwrite_x=True)


def _factored(matrix: Array) -> Array | None:
    """SciPy's LAPACK works in place. But it has threads of its own, which would fight with NumPy's."""
    if is_serial(len(matrix)):
        factor, failed = lapack.dpotrf(matrix, overwrite_a=True, clean=False)
        return None if failed else factor
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(matrix).T
    return None


def _cholesky(hessian: Array, multiplier: float, d: int) -> Array:
    """The factor of hessian + λ·I on w, with as little added to its diagonal as rounding demands."""
    for jitter in (1e-14, 1e-12, 1e-10, 1e-7, 1e-3):
        matrix = hessian.copy()
        diagonal = matrix.ravel()[:: len(matrix) + 1]
        # A reweighting's curvature is a difference, which can leave a zero just below 0.
        diagonal *= np.copysign(1 + jitter, diagonal)
        diagonal[:d] += multiplier
        if (factor := _factored(matrix.T)) is not None:
            return factor
    raise FloatingPointError(
        "The Newton system overflowed. Rescale the features, or regularize more strongly."
    )
