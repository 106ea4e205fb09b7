"""The SVMs between all pairs of classes on one kernel, solved and certified with no Python for each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dualsets._certificate.figures import N_FIGURES, N_ITER
from dualsets._kernels.source import LINEAR, TABLE, Source
from dualsets._solvers.hinge.state import RATIO, ROUNDS, Batch, State
from dualsets._solvers.settings import Settings
from dualsets._utils.reuse import reused
from dualsets._utils.threads import interruptibly, thread_pool
from dualsets._utils.types import Array, Index

if TYPE_CHECKING:
    from dualsets._kernels.cached import Cache

# The solver's own limit on a pair's rounds.
_MAX_ROUNDS = 10_000
# Pairs share the cores if their matrices have this many entries in all. A pair's set-up counts as some more.
_THREADED_ENTRIES, _SET_UP_ENTRIES = 2**18, 2000
# With this many multiplications in its matrix, a pair's start alone may keep Ctrl-C waiting for a second.
_SLOW_START = 4e9
# The compiled loops assume finite numbers. Caps and squared norms within this factor of 1 ensure them.
_RANGE = 1e30


class Answers(NamedTuple):
    """`dual`, `coef` and `figures` as `Batch` has them, for caps of `units` times the rows' weights."""

    units: Array
    dual: Array
    coef: Array
    figures: Array


@dataclass(eq=False)
class _Memory:
    """A cache and a state for each thread, and the answers that they were left at.

    A search passes it from one kernel to the next, since fresh pages cost as much as the entries on them.
    """

    lanes: list[tuple["Cache", State]] = field(default_factory=list)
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
        shape = int(self._sizes.max()), 0 if self.source.kind == TABLE else self.source.values.shape[1]
        self._memory = reused("solver memory", _Memory, *shape)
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
        (cache, state), result = self._memory.lanes[0], np.zeros(len(self.weights))
        result[cache.members[: len(self.order)]] = state.part.g[: len(self.order)]
        return result

    def solve(self, units: Array, settings: Settings, near_share: float = 0.0) -> Answers:
        """Unless a pair's figures say that it is settled, it was given up. They hold either way."""
        n_pairs, (n_rows, width), last = len(self.pairs), self.source.values.shape, self.last
        both = np.zeros((2, n_pairs))
        both[0], both[1] = units, 0.0 if last is None else last.units
        batch = Batch(
            self.fit_margin,
            self.pairs,
            self.order,
            self.bounds,
            self.weights,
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

    def _run(self, batch: Batch, settings: Settings, n_lanes: int, apply: Callable) -> None:
        """Each lane has its own memory, and takes every `n_lanes`th pair."""
        from dualsets._kernels.cached import Cache
        from dualsets._solvers.hinge.batch import advance

        size, lanes = int(self._sizes.max()), self._memory.lanes
        lanes += [(Cache.empty(self.source, size), State.empty(size)) for _ in range(len(lanes), n_lanes)]
        cursors = [np.array([lane, -1], dtype=np.intp) for lane in range(n_lanes)]

        slow = self.source.kind not in (TABLE, LINEAR) and size**2 * self.source.values.shape[1] > _SLOW_START
        call = partial(interruptibly, advance) if slow else advance

        def step(lane: int) -> bool:
            return call(self.source, batch, *lanes[lane], cursors[lane], n_lanes)

        # Each call takes a round or ends a pair, and a pair's rounds are limited.
        done = False
        while not done:
            done = all(list(apply(step, range(n_lanes))))
            under_way = sum(max(cursor[ROUNDS], 0) for cursor in cursors)
            settings.report(int(batch.figures[:, N_ITER].sum() + under_way), lanes[0][1].notes[RATIO])
