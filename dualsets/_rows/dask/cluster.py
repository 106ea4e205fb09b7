"""The rows of a Dask array. This module imports Dask, so it is itself imported only when one arrives.

A sweep is one graph, with a task for each chunk that runs `LocalRows` on it. On a cluster, the states stay
on the workers as futures. The scheduler remembers how each was made, and makes a lost one again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import DataNode, TaskRef

from dualsets._rows.base import PerBlock, RowMap, Rows, Summary, add_summaries
from dualsets._rows.dask.graphs import Graph, Scheduler, add_tasks, chunk_readers, each
from dualsets._rows.dask.lazy import align, chunk_lengths, whole_rows
from dualsets._rows.local import LocalRows
from dualsets._utils.types import Array
from dualsets._utils.validation import is_dask


class _Result(NamedTuple):
    """What a task leaves with its chunk, and what it sends on."""

    state: Any
    summary: Summary = ()


class _Placement:
    """The chunks as one scheduler has them: how to read each, and its labels and weights, held.

    `used` numbers the chunks that have any weight. The others are never read.
    """

    def __init__(self, X: da.Array, signs: Any, p: Any, scheduler: Scheduler) -> None:
        self.scheduler, self.X = scheduler, whole_rows(scheduler.sent(X))
        self.graph, readers = chunk_readers(self.X)
        graph: Graph = {}
        columns = []
        for vector in (signs, p):
            if np.ndim(vector):
                needed, column = chunk_readers(align(vector, X, "y"))
                graph |= needed
            columns.append(column if np.ndim(vector) else [vector] * len(readers))
        keys = add_tasks(graph, "labels", _labels, zip(*columns, chunk_lengths(X), strict=True))
        labels, weighted = scheduler.run(graph, keys, add_tasks(graph, "sums", _total, each(keys)))
        self.used = [number for number, (count,) in enumerate(weighted) if count]
        self.readers, self.labels = [readers[i] for i in self.used], [labels[i] for i in self.used]


@dataclass(eq=False)
class _Source:
    """X with its signs and weights, each a vector or one number for all, and where they are now."""

    X: da.Array
    signs: Any
    p: Any
    placement: _Placement | None = None

    def placed(self) -> _Placement:
        """A problem can outlive a client, so its labels follow the scheduler of the moment."""
        scheduler = Scheduler()
        if self.placement is None or self.placement.scheduler.client is not scheduler.client:
            self.placement = _Placement(self.X, self.signs, self.p, scheduler)
        # What one local scheduler holds serves any other.
        self.placement.scheduler = scheduler
        return self.placement

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"placement": None}


@dataclass(eq=False)
class DaskRows(Rows):
    """The rows of a Dask array after `maps`. The first sweep that reads them checks their values."""

    source: _Source = field(repr=False)
    n_columns: int
    maps: tuple[RowMap, ...]
    checked: bool = False

    def __post_init__(self) -> None:
        # A length costs some nanoseconds a row, and a round trip some tens of milliseconds.
        self.probes = 8 if self.source.X.shape[0] <= 10**6 else 4

    @classmethod
    def of(cls, X: da.Array, signs: Any, p: Any, n_columns: int, maps: tuple[RowMap, ...]) -> "DaskRows":
        """`signs` and `p` are Dask or NumPy vectors, or one number for all the rows."""
        return cls(_Source(X, signs.astype(np.int8) if np.ndim(signs) else signs, p), n_columns, maps)

    def sweep(
        self,
        task: Callable[..., tuple[Any, Summary]],
        *states: PerBlock,
        reads_rows: bool = True,
        **constants: Any,
    ) -> tuple[PerBlock, Summary]:
        place = self.source.placed()
        graph, nothing = dict(place.graph) if reads_rows else {}, [None] * len(place.used)
        layout = _Layout(place.X.shape[1], self.n_columns, self.maps, self.checked)
        columns = [place.readers if reads_rows else nothing, place.labels, *[s or nothing for s in states]]
        function = partial(_sweep, layout, task, constants)
        keys = add_tasks(graph, getattr(task, "__name__", "sweep"), function, zip(*columns, strict=True))
        sums = add_tasks(graph, "sums", _total, each(keys))
        # A summary may hold a columns × columns matrix. Large ones are added a few at a time, and not kept.
        fan_in = min(max(2**22 // self.n_columns**2, 2), 64)
        if self.n_columns > 256:
            keys = add_tasks(graph, "state", _state_alone, each(keys))
        while len(sums) > fan_in:
            groups = [map(TaskRef, sums[i : i + fan_in]) for i in range(0, len(sums), fan_in)]
            sums = add_tasks(graph, "add", _add, groups)
        held, summaries = place.scheduler.run(graph, keys, sums)
        self.checked |= reads_rows
        return held, _add(*summaries)

    def mapped(self, function: RowMap) -> "DaskRows":
        return replace(self, maps=(*self.maps, function))

    def gather(self, vectors: PerBlock) -> da.Array:
        """A Dask array that refers to nothing but its own chunks."""
        place, graph = self.source.placed(), Graph()
        found = dict(zip(place.used, zip(place.labels, vectors, strict=True), strict=True))
        lengths = chunk_lengths(place.X)
        arguments = [(length, *found.get(number, ())) for number, length in enumerate(lengths)]
        keys = add_tasks(graph, "alpha", _gather, arguments)
        # Fetching their lengths waits for the chunks, so that a finished fit leaves no work running.
        held = place.scheduler.run(graph, keys, add_tasks(graph, "length", len, each(keys)))[0]
        chunks = [chunk.value if isinstance(chunk, DataNode) else chunk for chunk in held]
        return da.Array(dict(zip(keys, chunks, strict=True)), keys[0][0], (lengths,), dtype=float)

    def scatter(self, values: Any) -> PerBlock:
        place = self.source.placed()
        values = align(values if is_dask(values) else np.asarray(values, dtype=float), place.X, "alpha")
        graph, readers = chunk_readers(values)
        function = partial(_scatter, _Layout(place.X.shape[1], self.n_columns))
        arguments = zip(place.labels, [readers[number] for number in place.used], strict=True)
        return place.scheduler.run(graph, add_tasks(graph, "scatter", function, arguments))[0]


# What runs on the workers.


@dataclass(frozen=True)
class _Layout:
    """How a chunk becomes blocks."""

    n_stored: int
    n_columns: int
    maps: tuple[RowMap, ...] = ()
    checked: bool = False

    def rows(self, X: Any, labels: _Result) -> LocalRows:
        signs, p = labels.state
        X = np.broadcast_to(np.nan, (len(signs), self.n_stored)) if X is None else X
        p = np.broadcast_to(p, len(signs))
        return LocalRows(X, signs.astype(float), p, self.n_columns, self.maps, False, self.checked)


def _labels(signs: Any, p: Any, length: int) -> _Result:
    """Signs take a byte a row, and equal weights nothing."""
    p = p.flat[0] if np.ndim(p) and p.min() == p.max() else p
    return _Result((np.full(length, signs, np.int8), p), (np.count_nonzero(p),))


def _sweep(
    layout: _Layout,
    task: Callable[..., Any],
    constants: dict[str, Any],
    X: Any,
    labels: _Result,
    *states: _Result | None,
) -> _Result:
    rows, held = layout.rows(X, labels), [None if result is None else result.state for result in states]
    return _Result(*rows.sweep(task, *held, **constants))


def _total(result: _Result) -> Summary:
    return result.summary


def _state_alone(result: _Result) -> _Result:
    return _Result(result.state)


def _add(*summaries: Summary) -> Summary:
    return reduce(add_summaries, summaries)


def _gather(length: int, labels: _Result | None = None, vectors: _Result | None = None) -> Array:
    values = np.zeros(length)
    if labels is not None and vectors is not None:
        values[np.broadcast_to(labels.state[1] > 0, length)] = np.concatenate(vectors.state)
    return values


def _scatter(layout: _Layout, labels: _Result, values: Array) -> _Result:
    return _Result(layout.rows(None, labels).scatter(values))
