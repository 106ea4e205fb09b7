"""Dask arrays: checking them, and working on them a chunk at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dualsets._utils.validation import is_dask


def check_dask(X: Any, name: str = "X", *, sized: bool = True) -> None:
    """X must be a Dask array that knows its number of columns, and if `sized` its chunks' lengths too."""
    import dask.array as da

    if not isinstance(X, da.Array):
        raise ValueError(
            f"{name} is a lazy {type(X).__name__}, not a Dask array. Convert it: a Dask DataFrame or Series "
            f"with {name}.to_dask_array(lengths=True), and a DataArray with {name}.data."
        )
    if np.isnan(X.shape if sized else X.shape[1:]).any():
        raise ValueError(f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes() first.")


def check_dask_matrix(X: Any, *, sized: bool = True) -> None:
    """The checks of a Dask X that read none of it. It must be `sized` for a fit."""
    import dask.array as da

    check_dask(X, sized=sized)
    if sized and getattr(da, "array_expr_enabled", bool)():
        raise ValueError(
            "A fit cannot read a Dask array while Dask's experimental setting array.query-planning is on. "
            'Call dask.config.set({"array.query-planning": False}) before dask.array is first imported.'
        )
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be a 2D array with at least one row and one column, got shape {X.shape}.")


def whole_rows(X: Any) -> Any:
    """X with one chunk across its columns."""
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1}, method="tasks")


def chunk_lengths(X: Any) -> tuple[int, ...]:
    """The numbers of rows in the chunks that have any."""
    return tuple(length for length in X.chunks[0] if length)


def align(vector: Any, X: Any, name: str) -> Any:
    """One value for each row of X, as a Dask array with the chunks `chunk_lengths(X)`."""
    import dask.array as da

    if is_dask(vector):
        check_dask(vector, name)
    else:
        vector = np.asarray(vector)
    if vector.shape != X.shape[:1]:
        raise ValueError(
            f"{name} must hold one value for each of the {X.shape[0]} rows of X, got shape {vector.shape}."
        )
    if is_dask(vector):
        return vector.rechunk((chunk_lengths(X),), method="tasks")
    return da.from_array(vector, chunks=(chunk_lengths(X),), name=False)


def rowwise(function: Callable[..., np.ndarray], *vectors: Any, dtype: DTypeLike) -> Any:
    """`function(*vectors)`, which treats each row alone. It is lazy if they are aligned Dask arrays."""
    if not is_dask(vectors[0]):
        return function(*vectors)
    return vectors[0].map_blocks(function, *vectors[1:], meta=np.empty(0, dtype))


def by_chunk(function: Callable[..., Any], *vectors: Any) -> list[Any]:
    """`function` of each chunk of aligned vectors, or of None for one that is None. NumPy has one chunk."""
    if not is_dask(vectors[0]):
        return [function(*vectors)]
    results = vectors[0].map_blocks(
        partial(_boxed, function), *vectors[1:], chunks=(1,), meta=np.empty(0, object)
    )
    return list(results.compute())


def _boxed(function: Callable[..., Any], *chunks: Any) -> np.ndarray:
    box = np.empty(1, object)
    box[0] = function(*chunks)
    return box


def map_chunks(function: Callable[[Any], np.ndarray], X: Any) -> Any:
    """The lazy array of `function` of each chunk of rows. It gives a value or a row for each row."""
    check_dask_matrix(X, sized=False)
    X, empty = whole_rows(X), function(np.ones((1, X.shape[1])))[:0]
    return X.map_blocks(
        partial(_unless_empty, function, empty),
        chunks=(X.chunks[0], *empty.shape[1:]),
        drop_axis=[1] if empty.ndim == 1 else [],
        meta=empty,
    )


def _unless_empty(function: Callable[[Any], np.ndarray], empty: np.ndarray, X: Any) -> np.ndarray:
    return function(X) if X.shape[0] else empty
