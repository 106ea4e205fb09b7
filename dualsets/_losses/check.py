"""A numerical test of the properties that the duality needs from a loss."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualsets._losses.base import Loss, Scaled
from dualsets._utils.types import Array

_HALF = np.unique(np.r_[np.linspace(0, 8, 257), np.geomspace(1e-3, 200, 120)])
_GRID = np.r_[-_HALF[:0:-1], _HALF]
_OWN_MODULES = {f"dualsets._losses.{name}" for name in ("piecewise", "entropic", "tabulated", "flipped")}


def check_loss(loss: Loss) -> None:
    """Raise a ValueError that names the property which `loss` lacks, if there is one.

    On a grid over [−200, 200], the loss must be elementwise, non-negative and convex, must grow for large
    z, and must agree with its derivative. Its conjugate, domain, prox and CVXPY expressions, whether
    written or derived, must agree with the loss. It need not be monotone.
    """
    require_valid(loss)
    z = np.linspace(-4.03, 4.01, 41)
    a = loss.derivative(z)
    for name, points, expected in (
        ("expression", z, loss(z)),
        ("conjugate_expression", a, loss.conjugate(a)),
    ):
        _check_expression(loss, name, points, expected)


def require_valid(loss: Any) -> None:
    """Check a user's loss once, leaving out its CVXPY expressions."""
    if not isinstance(loss, Loss):
        raise ValueError(
            f"loss must be an instance of dualsets.Loss, such as dualsets.Exponential(), got {loss!r}."
        )
    if isinstance(loss, Scaled):
        require_valid(loss.base)
    elif type(loss).__module__ not in _OWN_MODULES:
        with np.errstate(all="ignore"):
            values, slopes = _evaluate(loss, "value"), _evaluate(loss, "derivative")
            loss._remember("checked", lambda: _check_numbers(loss, values, slopes))


def _evaluate(loss: Loss, name: str) -> Array:
    z = _GRID.copy()
    remedy = f"{loss!r}.{name} must work elementwise on an array, as np.maximum and np.where do"
    try:
        result = getattr(loss, name)(z)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{remedy}, but it raised: {error}") from error
    if np.shape(result) != z.shape:
        raise ValueError(f"{remedy}, but it returned shape {np.shape(result)} for {z.shape}.")
    if not np.array_equal(z, _GRID):
        raise ValueError(f"{loss!r}.{name} changes its argument. Compute the result in a new array.")
    if np.asarray(result).dtype == bool:
        raise ValueError(f"{loss!r}.{name} returns booleans. Multiply the result by 1.0.")
    return np.asarray(result, dtype=float)


def _check_numbers(loss: Loss, values: Array, slopes: Array) -> None:
    def require(holds: np.ndarray, z: Array, complaint: str) -> None:
        if not holds.all():
            failing = z[~holds]
            raise ValueError(f"{loss!r} {complaint} (near z = {failing[np.abs(failing).argmin()]:.4g}).")

    finite = np.isfinite(values) & np.isfinite(slopes)
    require(finite | (np.abs(_GRID) > 4), _GRID, "must have a finite value and derivative")
    z, values, slopes = _GRID[finite], values[finite], slopes[finite]
    size = np.abs(values) + np.abs(slopes) * (1 + np.abs(z)) + np.abs(values[np.abs(z) <= 1]).max()
    require(values >= -1e-9 * size, z, "must be non-negative: add a constant if it is bounded below")
    chords, noise = np.diff(values) / np.diff(z), 1e-10 * np.maximum(size[1:], size[:-1]) / np.diff(z)
    require(np.diff(chords) >= -(noise[1:] + noise[:-1]), z[1:-1], "is not convex")
    if chords[-1] <= 0:
        raise ValueError(
            f"{loss!r} must be increasing for large z. Here z = ρ − y·f(x) is a violation, not a margin: "
            "for a loss φ of the margin, use φ(−z)."
        )
    matches = (slopes[:-1] <= chords + noise) & (chords - noise <= slopes[1:])
    require(matches, z[1:], "has a derivative that does not match its value")
    low, high = loss.conjugate_domain
    unit = np.abs(slopes[np.abs(z) <= 1]).max()
    if not np.allclose((low, high), loss._graph.slope_range(), rtol=1e-6, atol=1e-9 * unit):
        raise ValueError(
            f"{loss!r} states the conjugate_domain ({low:g}, {high:g}), but its slopes range over "
            f"{loss._graph.slope_range()}. Correct it, or leave it out to have it derived."
        )
    slopes = np.clip(slopes, low, high)
    tight = np.abs(loss.conjugate(slopes) + values - slopes * z) <= 1e-7 * size
    require(tight, z, "has a conjugate that fails ℓ(z) + ℓ*(ℓ′(z)) = z·ℓ′(z)")
    inverse = np.abs(loss.prox(z + 0.7 * slopes, 0.7) - z) <= 1e-6 * (1 + np.abs(z))
    require(inverse, z, "has a prox that does not invert z + step·ℓ′(z)")


def _check_expression(loss: Loss, name: str, points: Array, expected: Array) -> None:
    import cvxpy as cp

    variable = cp.Variable(len(points), value=points)
    build: Callable[[Any], Any] = getattr(loss, name)
    try:
        expression = build(variable)
    except NotImplementedError:
        return
    if not (isinstance(expression, cp.Expression) and expression.is_convex()):
        raise ValueError(f"{loss!r}.{name} must return an expression that is convex by CVXPY's DCP rules.")
    if expression.shape != points.shape or not np.allclose(expression.value, expected, rtol=1e-6, atol=1e-7):
        raise ValueError(f"{loss!r}.{name} does not give the same values, elementwise, as the loss's own.")
