"""The solver's memory. Everything is allocated here, once, and serves one problem after another."""

from typing import NamedTuple

import numpy as np

from dualsets._utils.types import Array, Index

# The exact step is taken on at most this many free rows.
MAX_FREE = 2040


class Batch(NamedTuple):
    """A C-SVM, or with `fit_margin` a ν-SVM, for each of the `pairs` (negative class, positive class).

    Class c has the rows order[bounds[c] : bounds[c + 1]], and a row's cap is its weight times units[0, pair].
    `dual` receives the signed weights as libsvm lays them out: those of a row against another class go in
    that class's line, with the row's own class left out of the count. `coef` receives a linear kernel's w.

    If units[1, pair] is not 0, `dual` comes with a start that had that unit. With `resume`, the cache and the
    state still hold it. A problem is given up after `patience` work for each row, or once its hulls are
    within `near` of each other, or within `near_share` of a bound on its rows' spread.
    """

    fit_margin: bool
    pairs: Index
    order: Index
    bounds: Index
    weights: Array
    units: Array
    resume: bool
    tol: float
    max_iter: int
    patience: float
    near: float
    near_share: float
    dual: Array
    coef: Array
    figures: Array


class Box(NamedTuple):
    """Weights u between `low` and `high`, and their gradient g."""

    u: Array
    g: Array
    low: Array
    high: Array


class Part(NamedTuple):
    """The working set. `up` is 0 where u may rise and −HUGE elsewhere; `down` is 0 or HUGE for falling."""

    u: Array
    g: Array
    low: Array
    high: Array
    diagonal: Array
    up: Array
    down: Array


class Factor(NamedTuple):
    """RᵀR = the free rows' matrix, with a slot for each row. `rows` is −1 where a row has left its slot.

    `inverse` is 1/diag(R), and 0 in such a slot. `sides` holds R⁻ᵀ times the gradient and times each group's
    indicator. `counts` has the slots in use, and how many of those are empty. `shift` is in `factor.py`.
    """

    R: Array
    inverse: Array
    sides: Array
    rows: Index
    counts: Index
    shift: Array


# Places in `State.notes`. NEAR is the squared distance at which the hulls count as meeting, and DEADLINE the
# work at which the problem is given up. CRAWL is the work of pair updates that exact steps might have spared,
# or −1 at the start. RATIO is the estimate of the relative gap.
NEAR, DEADLINE, BEST_GAP, BEST_VALUE, STALLS, CRAWL, RATIO = range(7)
# Places in a cursor: the pair, and the rounds taken on it, which is −1 before the start.
PAIR, ROUNDS = range(2)


class State(NamedTuple):
    box: Box
    part: Part
    factor: Factor
    notes: Array
    # Scratch: three lines each.
    numbers: Array
    indices: Index

    @classmethod
    def empty(cls, size: int) -> "State":
        """With room for `size` rows."""
        # Lines that are a power of two apart would collide in the processor's cache.
        slots = min(size + size // 4, MAX_FREE) // 16 * 16 + 24
        lines = np.empty((18, size + 24 + size // 4))
        indices = np.empty((4, lines.shape[1]), dtype=np.intp)
        counts = np.zeros(2, dtype=np.intp)
        factor = Factor(np.empty((slots, slots)), lines[11], lines[12:15], indices[3], counts, np.zeros(1))
        return cls(Box(*lines[:4]), Part(*lines[4:11]), factor, np.zeros(7), lines[15:], indices[:3])
