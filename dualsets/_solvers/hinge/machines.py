"""The SVMs between all pairs of classes on one kernel, solved and certified with no Python for each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from _dualsets.dual import Workspace
from dualsets._certificate.figures import N_FIGURES, N_ITER
from dualsets._kernels.source import LINEAR, TABLE, Source
from dualsets._solvers.settings import Settings
from dualsets._utils.reuse import reused
from dualsets._utils.threads import interruptibly, thread_pool
from dualsets._utils.types import Array, Index

# The solver's own limit on a pair's rounds.
_MAX_ROUNDS = 10_000
# Pairs share the cores if their matrices have this many entries in all. A pair's set-up counts as some more.
_THREADED_ENTRIES, _SET_UP_ENTRIES = 2**18, 2000
# With this many multiplications in its matrix, a pair's start alone may keep Ctrl-C waiting for a second.
_SLOW_START = 4e9
# The compiled loops assume finite numbers. Caps and squared norms within this factor of 1 ensure them.
_RANGE = 1e30


class Batch(NamedTuple):
    """A C-SVM, or with `fit_margin` a ν-SVM, for each of the `pairs` (negative class, positive class).

    Class c has the rows order[bounds[c] : bounds[c + 1]], and a row's cap is its weight times units[0, pair].
    `dual` receives the signed weights as libsvm lays them out: those of a row against another class go in
    that class's line, with the row's own class left out of the count. `coef` receives a linear kernel's w.

    If units[1, pair] is not 0, `dual` comes with a start that had that unit. With `resume`, the cache and the
    state still hold it. A problem is given up after `patience` work for each row, or once its hulls are
    within `near` of each other, or within `near_share` of a bound on its rows' spread.
    """

    fit_margin: bool
    pairs: Index
    order: Index
    bounds: Index
    weights: Array
    units: Array
    resume: bool
    tol: float
    max_iter: int
    patience: float
    near: float
    near_share: float
    dual: Array
    coef: Array
    figures: Array


class Answers(NamedTuple):
    """`dual`, `coef` and `figures` as `Batch` has them, for caps of `units` times the rows' weights."""

    units: Array
    dual: Array
    coef: Array
    figures: Array


@dataclass(eq=False)
class _Memory:
    """A workspace for each thread, and the answers that they were left at.

    A search passes it from one kernel to the next, since fresh pages cost as much as the entries on them.
    """

    workspaces: list[Workspace] = field(default_factory=list)
    holds: Answers | None = None


@dataclass(eq=False)
class Machines:
    """C-SVMs, or with `fit_margin` ν-SVMs. Each solve starts from the `last`. See `Batch` for the fields."""

    source: Source
    fit_margin: bool
    pairs: Index
    order: Index
    bounds: Index
    weights: Array
    patience: float = np.inf
    last: Answers | None = None

    def __post_init__(self) -> None:
        self._sizes = (self.bounds[1:] - self.bounds[:-1])[self.pairs].sum(axis=1)
        self._shape = int(self._sizes.max()), 0 if self.source.kind == TABLE else self.source.values.shape[1]
        self._memory = reused("solver memory", _Memory, *self._shape)
        self._weight_range = float(self.weights[self.order].min()), float(self.weights.max())
        # For each pair, the total weights of its two classes.
        self.totals = np.add.reduceat(self.weights[self.order], self.bounds[:-1])[self.pairs]

    def takes(self, units: Array) -> bool:
        """Whether all the numbers are of a size that the solver can work with."""
        (least, largest), size = self._weight_range, self.source.largest
        return (
            min(float(units.min()) * least, size) > 1 / _RANGE
            and max(float(units.max()) * largest, size) < _RANGE
        )

    def start_from(self, signed: Array) -> None:
        """Start a single pair from signed weights, feasible or not. The largest counts as at its cap."""
        units = np.abs(signed / self.weights).max(keepdims=True)
        self.last = Answers(units, signed[None], np.empty(0), np.empty(0))

    def scores(self) -> Array:
        """K @ dual, as the certificate of a single pair computed it."""
        result = np.zeros(len(self.weights))
        self._memory.workspaces[0].copy_scores(result)
        return result

    def solve(self, units: Array, settings: Settings, near_share: float = 0.0) -> Answers:
        """Unless a pair's figures say that it is settled, it was given up. They hold either way."""
        n_pairs, (n_rows, width), last = len(self.pairs), self.source.values.shape, self.last
        both = np.zeros((2, n_pairs))
        both[0], both[1] = units, 0.0 if last is None else last.units
        batch = Batch(
            self.fit_margin,
            *map(np.ascontiguousarray, (self.pairs, self.order, self.bounds, self.weights)),
            both,
            n_pairs == 1 and last is not None and self._memory.holds is last,
            settings.tol,
            min(settings.max_iter or _MAX_ROUNDS, _MAX_ROUNDS),
            self.patience,
            float(settings.near),
            near_share,
            np.zeros((len(self.bounds) - 2, n_rows)) if last is None else last.dual.copy(),
            np.zeros((n_pairs, width if self.source.kind == LINEAR else 0)),
            np.zeros((n_pairs, N_FIGURES)),
        )
        self._memory.holds = None
        if n_pairs == 1 or self._sizes @ self._sizes + _SET_UP_ENTRIES * n_pairs < _THREADED_ENTRIES:
            self._run(batch, settings, 1, map)
        else:
            with thread_pool() as pool:
                self._run(
                    batch, settings, min(pool._max_workers, n_pairs) if pool else 1, pool.map if pool else map
                )
        self.last = self._memory.holds = Answers(both[0], batch.dual, batch.coef, batch.figures)
        return self.last

    def _run(self, batch: Batch, settings: Settings, n_threads: int, apply: Callable) -> None:
        """Each thread has its own workspace, and takes every `n_threads`th pair."""
        (size, width), known = self._shape, self._memory.workspaces
        known += [Workspace(size, width) for _ in range(len(known), n_threads)]
        workspaces, step = known[:n_threads], Workspace.advance
        for first, workspace in enumerate(workspaces):
            workspace.take(self.source, batch, first, n_threads)
        if self.source.kind != LINEAR and size**2 * width > _SLOW_START:
            step = partial(interruptibly, step)

        # Each call takes a round or ends a pair, and a pair's rounds are limited.
        done = False
        while not done:
            done = all(list(apply(step, workspaces)))
            under_way = sum(workspace.rounds for workspace in workspaces)
            settings.report(int(batch.figures[:, N_ITER].sum() + under_way), workspaces[0].relative_gap)
