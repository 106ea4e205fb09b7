"""Rows that this process holds in memory, or reads from a memory-mapped file."""

from collections.abc import Callable
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from scipy import sparse

from dualsets._rows.base import Block, PerBlock, RowMap, Rows, Summary, add_summaries
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import check_matrix


def block_length(n_columns: int) -> int:
    """Rows in a dense block: few enough that per-row vectors stay in cache and copies stay small.

    From 128 kB on, the C allocator may take each temporary vector as fresh pages, which doubles the time.
    """
    return min(max(2**21 // n_columns, min(2**24 // n_columns, 512), 1), 3 * 2**12)


def row_size(X: Any) -> int:
    """How many numbers a row of X takes."""
    return X.nnz // X.shape[0] + 1 if sparse.issparse(X) else X.shape[1]


def _as_checked(X: Matrix) -> Matrix:
    """What `check_matrix` returns for rows that have passed it before."""
    return check_matrix(X) if sparse.issparse(X) else np.asarray(X, dtype=np.float64)


class LocalRows(Rows):
    """`X[kept]` after `maps`, with one sign and one weight for each kept row.

    If `resident`, the rows are selected and mapped once. If not, that is done for each block as it is read,
    and unless they are `checked` already, the first sweep that reads them checks their values.
    """

    def __init__(
        self,
        X: Matrix,
        y: Array,
        p: Array,
        n_columns: int,
        maps: tuple[RowMap, ...] = (),
        resident: bool = True,
        checked: bool = False,
    ) -> None:
        self.n_columns, self._n_given, self._resident = n_columns, len(p), resident
        self._checked = checked or resident
        self.kept = np.flatnonzero(p) if not p.all() else None
        if self.kept is not None:
            y, p = y[self.kept], p[self.kept]
        self._all = Block(X, y, p, maps)
        if resident:
            self._all = Block(
                Block(X if self.kept is None else X[self.kept], y, p, maps).load(single=True), y, p
            )
        self._cut()

    def _cut(self) -> None:
        X, y, p, maps = self._all.stored, self._all.y, self._all.p, self._all.maps
        length = block_length(max(self.n_columns, row_size(X)))
        if not self._resident:
            maps = (_as_checked if self._checked else check_matrix, *maps)
        elif sparse.issparse(X):
            length = 2**16
        self._spans = [slice(start, start + length) for start in range(0, len(y), length)]
        if self.kept is not None and not self._resident:
            self._blocks = [Block(self.kept[s], y[s], p[s], (X.__getitem__, *maps)) for s in self._spans]
        elif len(self._spans) == 1 and self._resident:
            self._blocks = [self._all]
        else:
            self._blocks = [Block(X[s], y[s], p[s], maps) for s in self._spans]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_blocks", "_spans")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._cut()

    def sweep(
        self,
        task: Callable[..., tuple[Any, Summary]],
        *states: PerBlock,
        reads_rows: bool = True,
        **constants: Any,
    ) -> tuple[PerBlock, Summary]:
        results, total = [], None
        for arguments in zip(self._blocks, *[repeat(None) if s is None else s for s in states], strict=False):
            state, summary = task(*arguments, **constants)
            results.append(state)
            total = summary if total is None else add_summaries(total, summary)
        assert total is not None
        if reads_rows and not self._checked:
            self._checked = True
            self._cut()
        return results, total

    def mapped(self, function: RowMap) -> "LocalRows":
        block, rows = self._all, object.__new__(LocalRows)
        if self._resident:
            block = replace(block, stored=function(block.load()))
        else:
            block = replace(block, maps=(*block.maps, function))
        rows.__setstate__(vars(self) | {"_all": block})
        return rows

    def gather(self, vectors: PerBlock) -> Array:
        if self.kept is None:
            return np.concatenate(vectors)
        values = np.zeros(self._n_given)
        values[self.kept] = np.concatenate(vectors)
        return values

    def scatter(self, values: Any) -> PerBlock:
        values = values if sparse.issparse(values) else np.asarray(values, dtype=float)
        return self.split(values if self.kept is None else values[self.kept])

    def split(self, values: Array) -> PerBlock:
        return [values[span] for span in self._spans]

    @property
    def in_memory(self) -> bool:
        return self._resident

    def whole(self, purpose: str) -> Block:
        return self._all if self._resident else super().whole(purpose)
