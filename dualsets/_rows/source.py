"""From what the caller passed to `Rows`, and from new rows to predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from dualsets._rows.base import Mapped, Rows
from dualsets._rows.census import Census, lazy_targets
from dualsets._rows.columns import Columns
from dualsets._rows.dask.lazy import check_dask_matrix, chunk_lengths, map_chunks, rowwise
from dualsets._rows.local import LocalRows, block_length, row_size
from dualsets._rows.matrix import MAX_HESSIAN_COLUMNS
from dualsets._rows.moments import Moments, class_masses, recenter
from dualsets._rows.schema import FLOATS, Schema
from dualsets._utils.reuse import reused
from dualsets._utils.storage import State, Stored
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import (
    check_entries,
    check_labels,
    check_matrix,
    check_two_classes,
    check_weights,
    is_dask,
    is_single,
    normalize_weights,
    read_only,
)

# An array up to this size is copied, so that the caller may change theirs afterwards; a larger one is
# used in place. A memory-mapped file up to this size counts as being in memory.
SMALL_BYTES = 2**24


def is_blocked(X: Any) -> bool:
    """Whether X must be read a block at a time."""
    if isinstance(X, np.ndarray):
        # With n_jobs, joblib shares an array that is in memory through a file of its own.
        file = getattr(X, "filename", None)
        return (
            file is not None
            and X.ndim == 2
            and X.nbytes > SMALL_BYTES
            and "joblib_memmapping" not in str(file)
        )
    return isinstance(X, Mapped) or is_dask(X)


def is_borrowed(X: Matrix) -> bool:
    """Whether `prepare` may use these rows in place."""
    return bool((X.data if sparse.issparse(X) else X).nbytes > SMALL_BYTES)


def stored(X: Any) -> Any:
    """The array that X's rows are read from."""
    return X.X if isinstance(X, Mapped) else X


@dataclass(frozen=True, eq=False)
class Data(Stored):
    """Validated rows, labels and weights, with the statistics that problems on them share."""

    X: Any
    y: Any
    sample_weight: Any
    classes: np.ndarray
    rows: Rows
    masses: Array
    schema: Schema = FLOATS
    # Columns that count as used even if they are empty.
    kept: Columns | None = None
    _shared = ("X",)

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> "Data":
        given, X = X, prepare(X)
        if lazy := lazy_targets(stored(X), y, sample_weight):
            classes = Census.of(*lazy).labels
            check_two_classes(classes)
            return cls.checked(X, *lazy, classes, signs_of(lazy[0], classes[1]))
        classes, signs = check_labels(y, X.shape[0])
        weights = None if sample_weight is None else check_weights(sample_weight, X.shape[0])
        return cls.checked(X, np.array(y), weights, classes, signs, Schema.of(given))

    @classmethod
    def checked(
        cls, X: Any, y: Any, weights: Any, classes: np.ndarray, signs: Any, schema: Schema = FLOATS
    ) -> "Data":
        """From a prepared X, and labels and weights that are valid and the library's own."""
        rows = make_rows(X, signs, weights)
        masses = class_masses(rows)
        if not masses.all():
            raise ValueError(
                f"Every row of class {classes.tolist()[int(masses[0] == 0)]!r} has zero weight, which leaves "
                "one class. Give a positive weight to some rows of each class."
            )
        return cls(X, read_only(y), read_only(weights), classes, rows, masses, schema)

    @classmethod
    def one_class(cls, X: Matrix, weights: Array | None, schema: Schema = FLOATS) -> "Data":
        """Rows in memory that are all positive, for a problem that holds b."""
        y, rows = np.ones(X.shape[0], dtype=np.intp), make_rows(X, None, weights)
        return cls(X, y, weights, np.array([-1, 1]), rows, np.array([1.0, 0.0]), schema)

    def restated(self, X: Array) -> "Data":
        """The rows that have weight, with other features: one row of X for each."""
        block = self.rows.whole("A kernel fit")
        X, y = X if X.shape[1] else np.zeros((len(X), 1)), self.classes[(block.y > 0).astype(np.intp)]
        return Data(X, y, block.p, self.classes, make_rows(X, block.y, block.p), self.masses)

    @cached_property
    def columns(self) -> Columns:
        """The columns that the rows with weight use."""
        if not sparse.issparse(self.X):
            return Columns(self.X.shape[1])
        used = Columns.of(self.rows.whole("").load())
        return used if self.kept is None else used.union(self.kept)

    def keeping(self, columns: Index) -> "Data":
        """The same data, with these among its `columns`."""
        known = self.columns.find(columns)[1].all()
        return self if known else replace(self, kept=Columns(self.X.shape[1], columns))

    @cached_property
    def _narrow(self) -> "Data":
        X = self.columns.select(self.X)
        rows = make_rows(X, signs_of(self.y, self.classes[1]), self.sample_weight)
        return replace(self, X=X, rows=rows, kept=None if self.kept is None else Columns(X.shape[1]))

    @property
    def narrow(self) -> "Data":
        """The same data on its `columns` alone."""
        return self if self.columns.used is None else self._narrow

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.rows)

    @cached_property
    def centered(self) -> tuple[Rows, Moments, Array]:
        """The rows, moments and origin that a problem with a free intercept is solved in."""
        return recenter(self.rows, self.moments)

    def __getstate__(self) -> State:
        """Rows in memory are made again, since they may be a second copy of most of X."""
        return super().__getstate__() | ({"rows": None} if self.rows.in_memory else {})

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        if self.rows is None:
            # joblib may have mapped X from its file, which must not turn it into blocked data.
            X = self.X if sparse.issparse(self.X) else np.asarray(self.X)
            vars(self).update(X=X, rows=make_rows(X, signs_of(self.y, self.classes[1]), self.sample_weight))


def signs_of(y: Any, positive: Any) -> Any:
    """+1 where y is `positive`, and −1 elsewhere."""
    return rowwise(partial(_signs, positive=positive), y, dtype=float)


def _signs(y: np.ndarray, positive: Any) -> Array:
    return np.where(y == positive, 1.0, -1.0)


def stays_single(X: Any) -> bool:
    """Whether X is in float32, and so large and tall that a linear fit is better off reading it in place."""
    return is_single(X) and X.nbytes > SMALL_BYTES and X.shape[1] <= min(len(X) // 4, MAX_HESSIAN_COLUMNS)


def prepare(X: Any, *, single: bool = False) -> Any:
    """X as a problem keeps it, which may be in `single` precision. Blocked data is checked as it is read."""
    if single and stays_single(X):
        check_entries(X)
        return read_only(X)
    if is_blocked(X):
        if is_dask(X):
            check_dask_matrix(X)
        return X
    X = check_matrix(X)
    if sparse.issparse(X):
        return X if is_borrowed(X) else X.copy()
    if not (is_borrowed(X) and X.flags.forc):
        X = np.array(X, order="C")
    return read_only(X)


def make_rows(X: Any, signs: Any, weights: Any) -> Rows:
    """The rows of a prepared X. No signs means all +1, and no weights all equal."""
    source, maps = (X.X, (X.function,)) if isinstance(X, Mapped) else (X, ())
    if is_dask(source):
        from dualsets._rows.dask.cluster import DaskRows

        p = 1 / X.shape[0] if weights is None else normalize_weights(weights)
        return DaskRows.of(source, 1 if signs is None else signs, p, X.shape[1], maps)
    ones = np.broadcast_to(1.0, X.shape[0])
    signs, p = ones if signs is None else signs, normalize_weights(ones if weights is None else weights)
    return LocalRows(source, signs, p, X.shape[1], maps, resident=not is_blocked(X))


def map_rows(function: Callable[[Matrix], np.ndarray], X: Any, width: int | None = None) -> Any:
    """`function` of the validated rows of X. Blocked data goes a block at a time.

    So does any data if `width` is given: the number of columns that `function` makes on its way.
    On a Dask array the result is lazy.
    """
    if is_dask(X):
        return map_chunks(partial(map_rows, function, width=width or X.shape[-1]), X)
    if not is_blocked(X):
        X = reused("rows to map", partial(check_matrix, X), X)
        if width is None:
            return function(X)
    length = block_length(width or X.shape[1])
    return np.concatenate([function(check_matrix(X[i : i + length])) for i in range(0, X.shape[0], length)])


def row_blocks(X: Any, *vectors: Any) -> "RowBlocks":
    """A prepared X and its per-row vectors in pieces `(X, *vectors)`, each read when it is asked for.

    A piece is a chunk of a Dask array, or a block of other rows. It is in memory, validated and not empty.
    The vectors may be NumPy or Dask arrays with any chunks, or None.
    """
    source = stored(X)
    ends = np.cumsum(chunk_lengths(source) if is_dask(source) else X.shape[:1]).tolist()
    length = X.shape[0] if is_dask(X) else block_length(max(row_size(X), row_size(source)))
    spans = [
        slice(start, min(start + length, end))
        for first, end in zip([0, *ends], ends, strict=False)
        for start in range(first, end, length)
    ]
    return RowBlocks(X, vectors, spans)


@dataclass(frozen=True, eq=False)
class RowBlocks(Sequence[tuple[Any, ...]]):
    """What `row_blocks` returns. `spans` are the pieces' places among the rows."""

    X: Any
    vectors: tuple[Any, ...]
    spans: list[slice]

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, number: Any) -> Any:
        parts = [v if v is None else v[self.spans[number]] for v in (stored(self.X), *self.vectors)]
        if any(map(is_dask, parts)):
            import dask

            lazy = iter(dask.compute(*filter(is_dask, parts)))
            parts = [next(lazy) if is_dask(part) else part for part in parts]
        rows = check_matrix(parts[0])
        return self.X.function(rows) if isinstance(self.X, Mapped) else rows, *parts[1:]
