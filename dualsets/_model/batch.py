"""Many plain problems on the rows of one kernel matrix, laid end to end so that none costs any Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dualsets._kernels.source import Source
from dualsets._losses.base import Loss
from dualsets._model.offsets import Offsets
from dualsets._utils.types import Array, Index


def class_order(codes: Index) -> Index:
    """The stable order of some classes' numbers. They fit in 16 bits, which NumPy sorts in linear time."""
    return codes.astype(np.int16).argsort(kind="stable")


@dataclass(frozen=True, eq=False)
class Members:
    """Problem k has the `rows` from starts[k] to starts[k + 1], and the first n_positive[k] are positive.

    Their weights `p` are the caller's divided by the problem's total.
    """

    starts: Index
    n_positive: Index
    rows: Index
    p: Array
    totals: Array

    @classmethod
    def of(cls, sides: Sequence[tuple[Index, Index]], weights: Array) -> "Members":
        """From each problem's positive and negative rows, all of which must have weight."""
        parts = [rows for pair in sides for rows in pair]
        return cls._weighted(np.concatenate(parts), np.array([*map(len, parts)], dtype=np.intp), weights)

    @classmethod
    def pairs(cls, codes: Index, pairs: Index, weights: Array) -> "Members":
        """A problem for each (negative class, positive class). Rows without weight are left out."""
        kept = weights.nonzero()[0]
        order, counts = kept[class_order(codes[kept])], np.bincount(codes[kept])
        classes = pairs[:, ::-1].ravel()
        lengths = counts[classes]
        places = (counts.cumsum()[classes] - lengths.cumsum()).repeat(lengths)
        return cls._weighted(order[places + np.arange(len(places))], lengths, weights)

    @classmethod
    def against_rest(cls, codes: Index, n_classes: int, weights: Array) -> "Members":
        """A problem for each class, in which it is positive and all the others are negative."""
        kept = np.flatnonzero(weights)
        return cls.of([(kept[codes[kept] == c], kept[codes[kept] != c]) for c in range(n_classes)], weights)

    @classmethod
    def _weighted(cls, rows: Index, lengths: Index, weights: Array) -> "Members":
        starts, p = np.zeros(len(lengths) // 2 + 1, dtype=np.intp), weights[rows]
        starts[1:] = lengths.cumsum()[1::2]
        totals = np.add.reduceat(p, starts[:-1])
        return cls(starts, lengths[::2].copy(), rows, p / totals.repeat(starts[1:] - starts[:-1]), totals)

    def __len__(self) -> int:
        return len(self.n_positive)

    @cached_property
    def sizes(self) -> Index:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def largest(self) -> int:
        """The most members that a problem has."""
        return int(self.sizes[self.sizes.argmax()])

    @cached_property
    def _lengths(self) -> Index:
        """Those of each problem's positive and negative rows, in turn."""
        lengths = self.n_positive.repeat(2)
        lengths[1::2] = self.sizes - self.n_positive
        return lengths

    @cached_property
    def _bounds(self) -> Index | None:
        """Where each of those begins. None if some are empty."""
        lengths = self._lengths
        return lengths.cumsum() - lengths if np.count_nonzero(lengths) == len(lengths) else None

    @cached_property
    def y(self) -> Array:
        return self.by_class(np.array([[1.0, -1.0]]).repeat(len(self), axis=0))

    def scaled(self, factors: Array) -> "Members":
        """With each problem's weights multiplied, which is as if its loss were."""
        return self.weighted(self.p * self.each(factors))

    def weighted(self, p: Array) -> "Members":
        """With other weights, and all that is known of the rows."""
        other = object.__new__(Members)
        vars(other).update(vars(self), p=p)
        return other

    def span(self, problem: int) -> slice:
        return slice(*self.starts[problem : problem + 2])

    def each(self, values: np.ndarray) -> np.ndarray:
        """For each member, its problem's value."""
        return values.repeat(self.sizes)

    def by_class(self, values: np.ndarray) -> np.ndarray:
        """For each member, its class's value, from a line (positive, negative) for each problem."""
        return values.ravel().repeat(self._lengths)

    def sums(self, values: np.ndarray) -> Array:
        """For each problem, the sum of its members' values, or of each line of them."""
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def class_sums(self, values: Array) -> tuple[Array, Array]:
        """The same, over its positive members and over its negative ones."""
        if (bounds := self._bounds) is None:
            positive = values * (self.y > 0)
            return self.sums(positive), self.sums(values - positive)
        sums = np.add.reduceat(values, bounds, axis=-1)
        return sums[..., ::2], sums[..., 1::2]


@dataclass(frozen=True, eq=False)
class Batch:
    """For each problem of the `members`, min −2ρ + Σ pᵢ ℓ(ρ − yᵢf(xᵢ)) + R(w).

    Its entry of `strengths` is R's radius if that is a `ball`, and otherwise its penalty. A problem may lack
    negative rows if b is held.
    """

    source: Source
    members: Members
    loss: Loss
    offsets: Offsets
    strengths: Array
    ball: bool
