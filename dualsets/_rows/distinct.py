"""The size of a sample, counted so that neither repeating rows nor scaling their weights changes it."""

from dataclasses import dataclass

import numpy as np

from dualsets._rows.base import Block, PerBlock, Rows, Summary
from dualsets._rows.columns import Columns
from dualsets._utils.types import Array, Index, Matrix

# Counting stops here, which bounds what a block reports.
MOST_DISTINCT = 2**16
# Keys that are this close, for their size, differ only by the rounding of a product.
_SAME_KEY = 1e-13


@dataclass(frozen=True)
class _Keys:
    """The least `MOST_DISTINCT` of some numbers, in order and once each."""

    values: Array

    @classmethod
    def of(cls, values: Array) -> "_Keys":
        values = np.sort(values)
        if len(values):
            values = values[first_of_equals(values)]
        return cls(values[:MOST_DISTINCT].copy())

    def __add__(self, other: "_Keys") -> "_Keys":
        return _Keys.of(np.concatenate([self.values, other.values]))


def first_of_equals(keys: Array) -> np.ndarray:
    """Which of some sorted keys differ from the one before by more than rounding."""
    sizes = np.abs(keys)
    typical = np.partition(sizes, middle := len(keys) // 2)[middle]
    return np.concatenate([[True], keys[1:] - keys[:-1] > _SAME_KEY * (sizes[1:] + typical)])


def row_keys(X: Matrix) -> Array:
    """Numbers that tell rows apart: their projections on one direction that no data favours."""
    columns = Columns.of(X)
    direction = np.sin((1.0 + (np.arange(columns.width) if columns.used is None else columns.used)) ** 1.5)
    return columns.select(X) @ direction


def distinct_places(keys: Array, y: Array) -> tuple[Index, Index]:
    """The place of one copy of each distinct (key, y), and which of those each row is."""
    order, copies = np.lexsort((keys, y)), np.empty(len(keys), dtype=np.intp)
    new = first_of_equals(keys[order]) | (np.diff(y[order], prepend=0) != 0)
    copies[order] = np.cumsum(new) - 1
    return order[new], copies


def count_distinct(rows: Rows, among: PerBlock = None) -> int:
    """How many different pairs (x, y) there are, up to `MOST_DISTINCT`. `among` may mask the rows."""
    return min(sum(count_by_class(rows, among)), MOST_DISTINCT)


def count_by_class(rows: Rows, among: PerBlock = None) -> tuple[int, ...]:
    """The distinct rows of each class, positive first, each up to `MOST_DISTINCT`."""
    return tuple(len(keys.values) for keys in rows.sweep(_keys, among)[1])


def _keys(block: Block, mask: np.ndarray | None) -> tuple[None, Summary]:
    keys, signs = row_keys(block.load()), block.y if mask is None else block.y * mask
    return None, (_Keys.of(keys[signs > 0]), _Keys.of(keys[signs < 0]))
