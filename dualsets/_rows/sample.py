"""A sample of the distinct rows, the same whatever their order, blocks and units, and however often repeated.

Each distinct row has a rank that is a hash of its key, and a class's sample is the rows of least rank. Those
of several blocks can be merged, and the greatest rank among them estimates how many rows there are in all:
the "k minimum values" sketch.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dualsets._rows.base import Block, PerBlock, Rows, Summary
from dualsets._rows.distinct import first_of_equals, row_keys
from dualsets._rows.matrix import rows_at
from dualsets._utils.types import Array, Index, Matrix

# A sketch holds this many rows of each class.
MOST_SAMPLED = 4096
# A rank is the fractional part of this multiple of a standardized key: far below its spread, and far above
# its rounding.
_SCRAMBLE = 2.0**24
# A row with less than this share of its class's weight is not counted.
_WEIGHTLESS = 1e-14


@dataclass(frozen=True)
class _Least:
    """The distinct keys of least rank, in order of rank, each with the total weight of its rows."""

    keys: Array
    ranks: Array
    weights: Array

    @classmethod
    def of(cls, keys: Array, ranks: Array, weights: Array) -> "_Least":
        if not len(keys):
            return cls(keys, ranks, weights)
        order = keys.argsort()
        starts = np.flatnonzero(first_of_equals(keys[order]))
        firsts, totals = order[starts], np.add.reduceat(weights[order], starts)
        least = ranks[firsts].argsort()[:MOST_SAMPLED]
        return cls(keys[firsts[least]], ranks[firsts[least]], totals[least])

    def __add__(self, other: "_Least") -> "_Least":
        return _Least.of(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def count(self) -> float:
        """How many distinct keys there were. Beyond `MOST_SAMPLED` it is an estimate."""
        if len(self.keys) < MOST_SAMPLED:
            return len(self.keys)
        return MOST_SAMPLED / max(float(self.ranks[-1]), 1e-9)


class Sample(NamedTuple):
    """Distinct rows and their signs. The weights p sum to 1, and give each class its share of the whole.

    `places` are their numbers among the rows that have weight, if those are in memory. `recurs` marks the
    rows that are there with both signs.
    """

    X: Matrix
    y: Array
    p: Array
    places: Index | None
    recurs: np.ndarray


class Sketch:
    """What samples of some rows are drawn from. `counts` are the classes' distinct rows, positive first."""

    def __init__(self, rows: Rows, masses: Array) -> None:
        self._rows, self._masses = rows, masses
        self._keys, (mean,) = rows.sweep(_keys)
        _, (unit,) = rows.sweep(_deviation, self._keys, reads_rows=False, mean=mean)
        frame = {"mean": mean, "unit": unit or 1.0, "floors": _WEIGHTLESS * masses}
        _, self._classes = rows.sweep(_least, self._keys, reads_rows=False, **frame)
        self.counts = np.array([least.count for least in self._classes], dtype=float)

    def sample(self, size: int) -> Sample:
        """At most `size` rows, with equally many from each class as far as they have them."""
        sizes = np.minimum(self.counts, np.maximum(size // 2, size - self.counts[::-1])).astype(int)
        parts = [(least.keys[:n], least.weights[:n]) for least, n in zip(self._classes, sizes, strict=True)]
        keys, y = np.concatenate([keys for keys, _ in parts]), np.repeat([1.0, -1.0], sizes)
        p = np.concatenate([mass * w / w.sum() for mass, (_, w) in zip(self._masses, parts, strict=True)])
        order, recurs = keys.argsort(), np.empty(len(keys), dtype=bool)
        repeats = ~first_of_equals(keys[order])
        recurs[order] = repeats | np.roll(repeats, -1)
        if self._rows.in_memory:
            places = _find(keys, np.concatenate(self._keys))
            X = rows_at(self._rows.whole("").load(single=True), places)
            return Sample(X.astype(np.float64, copy=False), y, p, places, recurs)
        return Sample(self._read(keys, self._keys), y, p, None, recurs)

    def _read(self, wanted: Array, keys: PerBlock) -> Matrix:
        _, (found,) = self._rows.sweep(_rows_with, keys, wanted=wanted)
        return rows_at(found.X, _find(wanted, found.keys))


@dataclass(frozen=True)
class _Found:
    """One row for each of some keys."""

    keys: Array
    X: Matrix

    def __add__(self, other: "_Found") -> "_Found":
        new = np.flatnonzero(~np.isin(other.keys, self.keys))
        if not len(new):
            return self
        stack = sparse.vstack if sparse.issparse(self.X) else np.vstack
        return _Found(np.concatenate([self.keys, other.keys[new]]), stack([self.X, other.X[new]]))


def _find(wanted: Array, keys: Array) -> Index:
    order = keys.argsort()
    return order[np.searchsorted(keys[order], wanted)]


def _keys(block: Block) -> tuple[Array, Summary]:
    keys = row_keys(block.load())
    return keys, (block.p @ keys,)


def _deviation(block: Block, keys: Array, mean: float) -> tuple[None, Summary]:
    return None, (block.p @ np.abs(keys - mean),)


def _least(block: Block, keys: Array, mean: float, unit: float, floors: Array) -> tuple[None, Summary]:
    # The constant keeps keys that lie on a grid away from the jump between 1 and 0.
    ranks = (np.pi + _SCRAMBLE / np.e * (keys - mean) / unit) % 1
    sides = block.y * block.p > floors[0], block.y * block.p < -floors[1]
    return None, tuple(_Least.of(keys[side], ranks[side], block.p[side]) for side in sides)


def _rows_with(block: Block, keys: Array, wanted: Array) -> tuple[None, Summary]:
    found, places, _ = np.intersect1d(keys, wanted, return_indices=True)
    return None, (_Found(found, block.load()[places]),)
