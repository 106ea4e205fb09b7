"""The interface through which solvers see data: run a task on each block, and add up what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import numpy as np

from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import is_single

# Something held for each block, wherever the block is. Only `Rows` looks inside it.
PerBlock: TypeAlias = Any
# What a task reports of a block: things that can be added.
Summary: TypeAlias = tuple[Any, ...]
# Maps some rows to as many new rows.
RowMap: TypeAlias = Callable[[Matrix], Matrix]


@dataclass(frozen=True)
class Block:
    """Some rows, their signs y = ±1, and their weights p > 0, which sum to 1 over all the blocks."""

    stored: Matrix
    y: Array
    p: Array
    maps: tuple[RowMap, ...] = ()

    def load(self, *, single: bool = False) -> Matrix:
        """The rows, dense or CSR. It may read a disk or compute features, so a task calls it once.

        Rows that are held in float32 stay so for a caller that takes `single` precision.
        """
        X = self.stored
        for function in self.maps:
            X = function(X)
        return X.astype(np.float64) if not (single or self.maps) and is_single(X) else X


@dataclass(frozen=True)
class Largest:
    """A summary that combines across blocks by its elementwise maximum."""

    value: Array

    def __add__(self, other: "Largest") -> "Largest":
        return Largest(np.maximum(self.value, other.value))


@dataclass(frozen=True)
class Mapped:
    """The rows `function(X)`, which are made a block at a time and never held whole."""

    X: Any
    function: RowMap
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.n_columns


def add_summaries(left: Summary, right: Summary) -> Summary:
    return tuple(a + b for a, b in zip(left, right, strict=True))


class Rows(ABC):
    """The rows that have a positive weight, in blocks, none of which is empty."""

    n_columns: int
    # How many step lengths a line search should try in one sweep: more where a sweep is a round trip.
    probes = 1

    @abstractmethod
    def sweep(
        self,
        task: Callable[..., tuple[Any, Summary]],
        *states: PerBlock,
        reads_rows: bool = True,
        **constants: Any,
    ) -> tuple[PerBlock, Summary]:
        """Run `task(block, *its_states, **constants) -> (state, summary)` on every block.

        Returns the new states, which stay with their blocks, and the summaries added entry by entry.
        A state that is None is None for every block. A task must not change its arguments, since lost
        work is run again, and may call `block.load()` only if `reads_rows`.
        """

    @abstractmethod
    def mapped(self, function: RowMap) -> "Rows":
        """The same blocks, with `function` applied to their rows. It keeps the number of columns."""

    @abstractmethod
    def gather(self, vectors: PerBlock) -> Any:
        """One number a row as an array over the caller's rows, with 0 where the weight is 0."""

    @abstractmethod
    def scatter(self, values: Any) -> PerBlock:
        """The inverse of `gather`."""

    def split(self, values: Array) -> PerBlock:
        """Cut a vector over the rows of `whole` into blocks."""
        refuse_blocked("This solver")

    @property
    def in_memory(self) -> bool:
        """Whether `whole` works."""
        return False

    def whole(self, purpose: str) -> Block:
        """All the rows as one block in memory, or a refusal that names the `purpose`."""
        refuse_blocked(purpose)


def refuse_blocked(purpose: str, remedy: str = "") -> NoReturn:
    """Say that `purpose` cannot work on blocked data, and what can."""
    remedy = remedy or (
        'The native solver (solver="auto") works by blocks with kernel="linear", or with random features '
        "as in UncertaintySetClassifier(n_components=1024), and so does KernelSGDClassifier."
    )
    raise ValueError(
        f"{purpose} needs all the rows in memory, and these are read a block at a time. {remedy} "
        "If X does fit in memory, pass np.array(X)."
    )
