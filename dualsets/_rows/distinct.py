"""The size of a sample, counted so that neither repeating rows nor scaling their weights changes it."""

from dataclasses import dataclass

import numpy as np

from dualsets._rows.base import Block, PerBlock, Rows, Summary
from dualsets._rows.columns import Columns
from dualsets._utils.types import Array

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
            sizes = np.abs(values)
            values = values[np.diff(values, prepend=-np.inf) > _SAME_KEY * (sizes + np.median(sizes))]
        return cls(values[:MOST_DISTINCT].copy())

    def __add__(self, other: "_Keys") -> "_Keys":
        return _Keys.of(np.concatenate([self.values, other.values]))


def count_distinct(rows: Rows, among: PerBlock = None) -> int:
    """How many different pairs (x, y) there are, up to `MOST_DISTINCT`. `among` may mask the rows.

    Rows are told apart by their projection on one direction that no data favours.
    """
    _, classes = rows.sweep(_keys, among)
    return min(sum(len(keys.values) for keys in classes), MOST_DISTINCT)


def _keys(block: Block, mask: np.ndarray | None) -> tuple[None, Summary]:
    columns = Columns.of(X := block.load())
    direction = np.sin((1.0 + (np.arange(columns.width) if columns.used is None else columns.used)) ** 1.5)
    keys, signs = columns.select(X) @ direction, block.y if mask is None else block.y * mask
    return None, (_Keys.of(keys[signs > 0]), _Keys.of(keys[signs < 0]))
