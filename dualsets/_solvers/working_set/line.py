"""Compiled exact line searches over the pieces of a conjugate."""

from typing import Any

import numpy as np

from dualsets._solvers.working_set.pieces import Pieces
from dualsets._utils.compiled import compiled
from dualsets._utils.types import Array

# Stands for an infinite cost, and leaves room to square it.
BLOCKED = 1e150


@compiled
def locate(pieces: Pieces, a: Array) -> np.ndarray:
    """A piece that holds each a."""
    places = np.zeros(len(a), dtype=np.int64)
    for row in range(len(a)):
        high = len(pieces.z)
        while high - places[row] > 1:
            middle = (places[row] + high) // 2
            if pieces.edges[middle] < a[row]:
                places[row] = middle
            else:
                high = middle
    return places


@compiled
def _piece(pieces: Pieces, a: float, k: int, direction: float) -> int:
    """The piece that a enters going in `direction`, looking from piece k; −1 at the domain's end."""
    edges = pieces.edges
    if direction > 0:
        while k < len(edges) - 1 and a >= edges[k + 1]:
            k += 1
        return k if k < len(edges) - 1 else -1
    while k >= 0 and a <= edges[k]:
        k -= 1
    return k


@compiled
def cost(pieces: Pieces, a: float, k: int, direction: float) -> float:
    """The rate at which ℓ* grows as a goes in `direction`."""
    k = _piece(pieces, a, k, direction)
    return BLOCKED if k < 0 else direction * (pieces.z[k] + pieces.bend[k] * (a - pieces.anchor[k]))


@compiled
def walk(
    pieces: Pieces,
    a: Array,
    places: np.ndarray,
    p: Array,
    rows: Any,
    directions: Any,
    slope: float,
    bend: float,
) -> float:
    """Move the rows, of which the second may be −1, to the minimum along their line. Returns how far.

    `slope` and `bend` are those of the quadratic part alone.
    """
    travelled = 0.0
    for _ in range(2 * len(pieces.edges) + 2):
        total_slope, total_bend, room, tightest = slope + bend * travelled, bend, BLOCKED, -1
        for side in range(2):
            row, direction = rows[side], directions[side]
            if row >= 0:
                k = _piece(pieces, a[row], places[row], direction)
                if k < 0:
                    return travelled
                places[row] = k
                total_slope += direction * (pieces.z[k] + pieces.bend[k] * (a[row] - pieces.anchor[k]))
                total_bend += pieces.bend[k] / p[row]
                distance = abs(pieces.edges[k + (direction > 0)] - a[row]) * p[row]
                if distance < room:
                    room, tightest = distance, side
        if total_slope >= 0:
            break
        step = min(-total_slope / total_bend, room)
        travelled += step
        for side in range(2):
            row, direction = rows[side], directions[side]
            if row >= 0:
                low, high = pieces.edges[places[row]], pieces.edges[places[row] + 1]
                moved = a[row] + direction * step / p[row]
                # A row that ends within rounding of an edge is put on it.
                near = (1e-14 * step / p[row]) if side != tightest or step < room else np.inf
                if direction > 0:
                    a[row] = high if high - moved <= near else moved
                else:
                    a[row] = low if moved - low <= near else moved
        if step < room:
            break
    return travelled
