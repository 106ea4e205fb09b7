"""Which rows a stream has learned before, as when a user makes several passes with `partial_fit`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dualsets._rows.columns import Columns
from dualsets._rows.source import row_blocks
from dualsets._utils.storage import Stored
from dualsets._utils.types import Index, Matrix

_BITS = 16
# Fibonacci hashing: 2⁶⁴ over the golden ratio.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class SeenRows(Stored):
    """A Bloom filter with one hash, from which no row can be read back.

    It is half full after 45,000 distinct rows, and then gives up, with `bits` of None: so many are too many
    to overfit much.
    """

    bits: np.ndarray | None = field(default_factory=lambda: np.zeros(2**_BITS // 8, np.uint8))

    def has(self, X: Matrix) -> np.ndarray:
        """Whether each row may have been added."""
        return np.zeros(X.shape[0], bool) if self.bits is None else np.unpackbits(self.bits)[_hashes(X)] > 0

    def added(self, X: Any, weights: Any) -> "SeenRows":
        """With the rows that have weight."""
        if self.bits is None:
            return self
        bits = np.unpackbits(self.bits)
        for rows, p in row_blocks(X, weights):
            bits[_hashes(rows)[slice(None) if p is None else p > 0]] = 1
            if 2 * np.count_nonzero(bits) > len(bits):
                return SeenRows(None)
        return SeenRows(np.packbits(bits))


def _hashes(X: Matrix) -> Index:
    """Of a projection of each row, less the last digits, which depend on the order of the sum."""
    columns = Columns.of(X)
    direction = np.sin(1.0 + (np.arange(columns.width) if columns.used is None else columns.used))
    keys = (columns.select(X) @ direction).view(np.uint64) >> np.uint64(16)
    return ((keys * _MULTIPLIER) >> np.uint64(64 - _BITS)).astype(np.intp)
