"""The distribution in a Wasserstein ball that does a linear classifier the most harm.

The adversary flips rows in order of gain, while a flip pays more for its cost than a move does. What is left
of the budget carries a little mass far, in the direction in which the loss rises fastest.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dualsets._losses.base import Loss
from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.functions import LinearFunction
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import refuse_blocked
from dualsets._rows.columns import Columns
from dualsets._rows.schema import FLOATS
from dualsets._utils.errors import warn
from dualsets._utils.types import Array, Index, Matrix

# How far the distribution's risk may be below the supremum, in the loss's units and as a share of the risk.
_SHORTFALL = 2e-5
# The shares of a row that the move may carry. Less mass goes further, and comes nearer the supremum.
_SHARES = 0.5 ** np.arange(100)


class Atoms(NamedTuple):
    """Masses, each at one of the sample's rows, with a sign for its label."""

    rows: Index
    signs: Array
    masses: Array

    def split(self, place: int, mass: float) -> "Atoms":
        """With some of one atom's mass in a new one, which comes last."""
        places = np.append(np.arange(len(self.rows)), place)
        masses = np.append(self.masses, mass)
        masses[place] -= mass
        return Atoms(self.rows[places], self.signs[places], masses)


def worst_case(spec: Spec, epsilon: float, solution: object) -> tuple[Matrix, np.ndarray, Array]:
    """`WassersteinProblem.worst_case`."""
    function = _linear_function(spec, solution)
    block, loss, norm = spec.data.rows.whole("worst_case"), spec.loss, spec.regularizer.norm
    w = function.weights
    X, atoms = block.load(), Atoms(np.arange(len(block.y)), block.y, block.p)
    scores, budget, size = function(X), epsilon, norm(w)
    if isinstance(flips := spec.adversary, LabelFlips):
        gains = loss(block.y * scores) - loss(-block.y * scores)
        atoms, budget = _flip(atoms, gains - flips.cost * largest_slope(loss) * size, flips)
    move = np.zeros(len(w))
    if budget and size:
        place, mass, way = _carry(loss, -atoms.signs * scores[atoms.rows], atoms.masses, budget * size)
        atoms = atoms.split(place, mass)
        move = -way * atoms.signs[-1] * budget / mass * norm._subgradient(w)
    kept = atoms.masses > 0
    rows = _last_moved(X[atoms.rows[kept]], move, function.columns)
    return rows, spec.data.classes[(atoms.signs[kept] > 0).astype(np.intp)], atoms.masses[kept]


def _linear_function(spec: Spec, solution: object) -> LinearFunction:
    if not isinstance(spec.space, ColumnSpace):
        raise ValueError(
            "worst_case needs the linear kernel: with another, mass moves in the kernel's space, to points "
            "that are no rows. The worst-case risk itself is solution.primal_value. For rows, state the "
            "problem on RandomFourierFeatures."
        )
    if not spec.data.rows.in_memory:
        refuse_blocked("worst_case", "Its result is as large as X. The risk itself is solution.primal_value.")
    if (function := getattr(solution, "_function", None)) is None:
        raise TypeError(
            f"worst_case takes a Solution, such as dualsets.solve(problem) or a fitted estimator's "
            f"solution_, got {type(solution).__name__}."
        )
    if not isinstance(function, LinearFunction):
        raise ValueError("This solution has a kernel, and the problem none. Pass dualsets.solve(problem).")
    if function.n_features != (width := spec.data.X.shape[1]):
        raise ValueError(
            f"This solution was fitted on {function.n_features} columns, and the problem has {width}. Pass "
            "one on the same features, such as dualsets.solve(problem)."
        )
    names = getattr(solution, "_schema", FLOATS).names, spec.data.schema.names
    if all(names) and names[0] != names[1]:
        raise ValueError(
            "This solution's columns have other names than the problem's, or another order. Pass one on the "
            "same features, such as dualsets.solve(problem)."
        )
    return function


def _flip(sample: Atoms, profits: Array, flips: LabelFlips) -> tuple[Atoms, float]:
    """Flip the most profitable rows, and the last of them in part. It also gives the budget that is left."""
    order = np.argsort(-profits, kind="stable")[: np.count_nonzero(profits > 0)]
    totals = np.append(0.0, sample.masses[order].cumsum())
    whole = int(np.searchsorted(totals, flips.share, side="right")) - 1
    left, flipped = flips.share - totals[whole], order[:whole]
    if whole < len(order):
        sample = sample.split(order[whole], min(left, sample.masses[order[whole]]))
        left, flipped = 0.0, np.append(flipped, -1)
    signs = sample.signs.copy()
    signs[flipped] *= -1
    return sample._replace(signs=signs), float(left * flips.cost)


def _carry(loss: Loss, z: Array, masses: Array, push: float) -> tuple[int, float, float]:
    """The atom to move, how much of it, and the sign of the change in its z, which is `push` over that mass.

    The risk rises by at most L·push, and by all of that only where the loss has reached its largest slope.
    """
    low, high = loss.conjugate_domain
    way, supremum = 1.0 if high >= -low else -1.0, largest_slope(loss) * push
    place = int(np.argmax(way * z))
    carried = masses[place] * _SHARES
    with np.errstate(all="ignore"):
        gains = carried * (loss(z[place] + way * push / carried) - loss(z[place : place + 1]))
    shortfalls = np.where(np.isfinite(gains), supremum - gains, np.inf)
    allowed = _SHORTFALL * min(float(masses @ loss(z)) + supremum, 1.0)
    best = int(np.argmin(np.maximum(shortfalls, allowed)))
    if shortfalls[best] > allowed:
        warn(
            f"The distribution's risk is {shortfalls[best]:.3g} below the worst case, because {loss!r} "
            "overflows or rounds before it nears its largest slope. Write it so that it holds for large z."
        )
    return place, float(carried[best]), way


def _last_moved(rows: Matrix, move: Array, columns: Columns) -> Matrix:
    """Add a `move` in some columns to the last of some rows, which are not the caller's."""
    if sparse.issparse(rows):
        last = sparse.csr_array(([1.0], ([rows.shape[0] - 1], [0])))
        return rows + columns.widen_rows(last @ sparse.csr_array(move[None]))
    rows[-1] += columns.widen(move)
    return rows
