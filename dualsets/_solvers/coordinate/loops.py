"""The compiled loops of coordinate descent."""

import numpy as np

from dualsets._utils.compiled import compiled
from dualsets._utils.types import Array, Index

_FAST = {"contract", "reassoc"}


@compiled(inline="always")
def _minimizer(x: float, gradient: float, curvature: float, weight: float) -> float:
    """That of a parabola plus weight·|x|, from its gradient at x."""
    target = curvature * x - gradient
    if abs(target) <= weight:
        return 0.0
    return x - (gradient + (weight if target > 0 else -weight)) / curvature


@compiled(fastmath=_FAST)
def sweep_matrix(hessian: Array, weight: float, count: int, x: Array, gradient: Array) -> None:
    """Minimize along each coordinate in turn, `count` times over, and keep the gradient up to date."""
    for _ in range(count):
        for j in range(len(x)):
            new = _minimizer(x[j], gradient[j], hessian[j, j], weight)
            change, x[j] = new - x[j], new
            if change != 0:
                for k in range(len(x)):
                    gradient[k] += change * hessian[j, k]


@compiled(fastmath=_FAST)
def sweep_columns(
    starts: np.ndarray,
    rows: np.ndarray,
    values: Array,
    coupling: Array,
    diagonal: Array,
    gradient: Array,
    penalty: float,
    weight: float,
    image: Array,
    path: Array,
) -> float:
    """The same for the Hessian AᵀA − CCᵀ + penalty·I, with A in CSC form. Returns the objective's change.

    It starts from path[0], where the `gradient` is, and fills a row of `path` with each pass. `image` is 0,
    and becomes A times the move.
    """
    shifts, total = np.zeros(coupling.shape[1]), 0.0
    for count in range(1, len(path)):
        for j in range(len(diagonal)):
            x = path[count - 1, j]
            slope = gradient[j] + penalty * (x - path[0, j])
            for k in range(starts[j], starts[j + 1]):
                slope += values[k] * image[rows[k]]
            for side in range(len(shifts)):
                slope -= coupling[j, side] * shifts[side]
            new = path[count, j] = _minimizer(x, slope, diagonal[j], weight)
            change = new - x
            if change != 0:
                total += change * (slope + diagonal[j] * change / 2) + weight * (abs(new) - abs(x))
                for k in range(starts[j], starts[j + 1]):
                    image[rows[k]] += change * values[k]
                for side in range(len(shifts)):
                    shifts[side] += change * coupling[j, side]
    return total


@compiled(fastmath=_FAST)
def add_chosen_gram(
    starts: np.ndarray, columns: np.ndarray, values: Array, weights: Array, places: Index, out: Array
) -> None:
    """Add to `out` a T with T + Tᵀ − diag(T) = Xᵀ·diag(weights)·X, for the CSR columns that have a place."""
    kept, entries = np.empty(len(out) + 1, np.uint64), np.empty(len(out) + 1)
    for row in range(len(weights)):
        count = 0
        for k in range(starts[row], starts[row + 1]):
            place = places[columns[k]]
            kept[count], entries[count] = place, values[k]
            count += place >= 0
        for first in range(count):
            line, scaled = out[kept[first]], weights[row] * entries[first]
            for second in range(first + 1):
                line[kept[second]] += scaled * entries[second]


@compiled(fastmath=_FAST)
def gather_columns(
    starts: np.ndarray,
    rows: np.ndarray,
    values: Array,
    chosen: Index,
    factors: Array,
    new_starts: np.ndarray,
    new_rows: np.ndarray,
    new_values: Array,
) -> Array:
    """Copy some CSC columns, with each row times its factor. Returns their squared norms."""
    squares, place = np.empty(len(chosen)), np.uint64(0)
    for j in range(len(chosen)):
        total = 0.0
        for k in range(starts[chosen[j]], starts[chosen[j] + 1]):
            value = values[k] * factors[rows[k]]
            new_rows[place], new_values[place] = rows[k], value
            total, place = total + value * value, place + np.uint64(1)
        new_starts[j + 1], squares[j] = place, total
    return squares


@compiled(fastmath=_FAST)
def combine_columns(starts: np.ndarray, rows: np.ndarray, values: Array, x: Array, n_rows: int) -> Array:
    """A @ x for A in CSC form. Zeros in x cost nothing."""
    image = np.zeros(n_rows)
    for j in range(len(x)):
        factor = x[j]
        if factor != 0:
            for k in range(starts[j], starts[j + 1]):
                image[rows[k]] += factor * values[k]
    return image


@compiled(fastmath=_FAST)
def column_products(starts: np.ndarray, rows: np.ndarray, values: Array, image: Array) -> Array:
    """Aᵀ @ image."""
    products = np.empty(len(starts) - 1)
    for j in range(len(products)):
        total = 0.0
        for k in range(starts[j], starts[j + 1]):
            total += values[k] * image[rows[k]]
        products[j] = total
    return products
