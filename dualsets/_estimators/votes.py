"""One against one: the pairs of classes, and how their decision functions choose a class."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dualsets._utils.types import Array, Index, Matrix

# Up to this many classes, a dense matrix counts the votes faster than a sparse one.
_FEW = 16


class Pairing(NamedTuple):
    """`pairs` are (0, 1), (0, 2), ..., (1, 2), ... Each class `meets` the others in these pairs, in order.

    `sides` has a line for each class: −1 in the pairs where it is first, and +1 where it is second.
    """

    pairs: Index
    meets: Index
    sides: Matrix


@lru_cache(maxsize=8)
def pairing(n_classes: int) -> Pairing:
    """It is shared, so leave it unchanged."""
    pairs = np.stack(np.triu_indices(n_classes, 1), axis=1)
    places = np.argsort(pairs.ravel(), kind="stable")
    starts = np.arange(n_classes + 1) * (n_classes - 1)
    sides = sparse.csr_array((2.0 * (places % 2) - 1, places // 2, starts))
    return Pairing(
        pairs, (places // 2).reshape(n_classes, -1), sides.toarray() if n_classes <= _FEW else sides
    )


def votes(scores: Array, n_classes: int) -> Array:
    """For each row and class, the pairs that it wins. At a score of 0 the first class does."""
    return (pairing(n_classes).sides @ (scores.T > 0).astype(float)).T + np.arange(n_classes - 1, -1, -1)


def decisions(scores: Array, n_classes: int) -> Array:
    """f itself for two classes. For more, each class's votes plus its summed scores squashed into (−⅓, ⅓)."""
    if n_classes == 2:
        return scores[:, 0]
    sums = (pairing(n_classes).sides @ scores.T).T
    return votes(scores, n_classes) + sums / (3 * (np.abs(sums) + 1))


def winners(scores: Array, n_classes: int) -> Index:
    """The class with the most votes. A tie goes to the surest."""
    values = decisions(scores, n_classes)
    return (values > 0).astype(np.intp) if n_classes == 2 else values.argmax(axis=1)


def first_winners(scores: Array, n_classes: int) -> Index:
    """The class with the most votes. A tie goes to the first."""
    return winners(scores, 2) if n_classes == 2 else votes(scores, n_classes).argmax(axis=1)


def own_scores(scores: Array, n_classes: int) -> Array:
    """One against the rest: each class's f."""
    return scores


def greatest(scores: Array, n_classes: int) -> Index:
    """One against the rest: the class whose f is greatest."""
    return scores.argmax(axis=1)
