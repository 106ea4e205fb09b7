"""Running the compiled solver on a batch: its memory, its threads, and its pauses for Ctrl-C."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from _dualsets.dual import Workspace
from dualsets._certificate.batch import Measures, Points
from dualsets._certificate.verdict import CLEAR, FLOORS
from dualsets._kernels.gram import LARGEST_BLOCK
from dualsets._kernels.held import HELD_ROWS
from dualsets._kernels.source import LINEAR, OUTSIDE, SQUARED_DISTANCES, TABLE, Source
from dualsets._model.batch import Batch
from dualsets._solvers.dual.pieces import is_box, table_of
from dualsets._solvers.settings import Settings, silently
from dualsets._utils.reuse import reused
from dualsets._utils.threads import interruptibly, thread_pool
from dualsets._utils.types import Array, Index

# The solver's own limit on a problem's rounds, beyond one for each row.
_MAX_ROUNDS = 10_000
# Its limit on the pair updates for each row, before other ways are tried.
FIRST_STEPS = 20
# Problems share the cores if their matrices have this many entries in all. A set-up counts as some more.
_THREADED_ENTRIES, _SET_UP_ENTRIES = 2**18, 2000
# With this many multiplications in its matrix, a problem's start alone may keep Ctrl-C waiting for a second.
_SLOW_START = 4e9
# Fresh memory costs as much as making the entries of rows with this many columns. So a lone fit on more than
# so many rows, of up to a quarter of that width, makes most entries again rather than keep them.
_MEMORY_COLUMNS, _KEPT_ROWS = 96, 3000


def kept_rows(source: Source) -> int:
    """The most rows of which a lone fit keeps every line that it makes."""
    narrow = source.kind == SQUARED_DISTANCES and source.values.shape[1] <= _MEMORY_COLUMNS / 4
    return _KEPT_ROWS if narrow else HELD_ROWS


class Start(NamedTuple):
    """Each member's aᵢ = αᵢ/pᵢ, feasible or not, and its score K(yα) if that is known."""

    slopes: Array
    scores: Array | None = None


class Task(NamedTuple):
    """A batch as the compiled solver takes it. It writes its `Points` to the last four fields.

    If it has `started`, `slopes` is the start, and if that is `scored`, `scores` goes with it. To `resume` is
    to find the kernel's lines of the one problem in the workspace. A problem is given up after `max_work`
    multiplications or `max_steps` pair updates for each row, or once its sets are within `near` of each
    other, or within `near_share` of a bound on its rows' spread. A line of the kernel matrix is kept once
    `patience` products have done without it.
    """

    starts: Index
    n_positive: Index
    rows: Index
    p: Array
    pieces: Array
    fit_margin: bool
    fit_intercept: bool
    strengths: Array
    ball: bool
    started: bool
    scored: bool
    resume: bool
    patience: int
    tol: float
    floor: float
    clear: float
    near: float
    near_share: float
    max_iter: int
    max_work: float
    max_steps: float
    slopes: Array
    scores: Array
    coef: Array
    measures: Array


@dataclass(eq=False)
class Workers:
    """A workspace for each thread, of one `shape`. The first `holds` a single problem's lines."""

    shape: tuple[int, int, int, int]
    workspaces: list[Workspace] = field(default_factory=list)
    holds: Batch | None = None

    @classmethod
    def of(cls, batch: Batch, last: "Workers | None" = None) -> "Workers":
        """A search keeps them for its next kernel, since fresh pages cost as much as their entries."""
        size, source = batch.members.largest, batch.source
        width = 0 if source.kind in (TABLE, OUTSIDE) else source.values.shape[1]
        shape = size, width, min(HELD_ROWS**2 // size, size), size if size <= HELD_ROWS else LARGEST_BLOCK
        if source.kind == OUTSIDE:
            shape = size, 0, 0, min(size, LARGEST_BLOCK)
        return last if last and last.shape == shape else reused("workers", partial(cls, shape), *shape)

    def solve(
        self,
        batch: Batch,
        settings: Settings,
        start: Start | None = None,
        near_share: float = 0.0,
        max_steps: float | None = None,
    ) -> Points:
        source, members, offsets, held = batch.source, batch.members, batch.offsets, self.holds
        (size, width, _, _), count, total = self.shape, len(members), len(members.rows)
        table, patience = table_of(batch.loss), 0
        if size > (HELD_ROWS if settings.warm.on_path else kept_rows(source)):
            # Of a box, only the few free rows' lines are needed again and again.
            patience = max(_MEMORY_COLUMNS // max(width, 8), 1) * (1 if is_box(table) else 2)
        if max_steps is None:
            # The active-set method ends a hinge's problem surely, where it has the room.
            sure = is_box(table) and source.definite and offsets.sums and size <= HELD_ROWS
            max_steps = np.inf if sure else FIRST_STEPS
        task = Task(
            members.starts,
            members.n_positive,
            members.rows,
            members.p,
            table,
            offsets.fit_margin,
            offsets.fit_intercept,
            batch.strengths,
            batch.ball,
            started=start is not None,
            scored=start is not None and start.scores is not None,
            resume=held is not None
            and held.source is source
            and held.members.rows is members.rows
            and held.offsets == offsets,
            patience=patience,
            tol=settings.tol,
            floor=FLOORS[offsets.fit_margin],
            clear=CLEAR,
            near=settings.near,
            near_share=near_share,
            max_iter=min(settings.max_iter or _MAX_ROUNDS + size, _MAX_ROUNDS + size),
            # A linear problem that has cost as much as Newton's method would is left to that.
            max_work=2e4 + 400.0 * source.X.size / len(source) if source.linear else np.inf,
            max_steps=max_steps,
            slopes=np.zeros(total) if start is None else np.array(start.slopes),
            scores=np.zeros(total) if start is None or start.scores is None else np.array(start.scores),
            coef=np.zeros((count, width if source.kind == LINEAR else 0)),
            measures=np.zeros((count, len(Measures._fields))),
        )
        self.holds, points = None, Points(task.slopes, task.scores, task.coef, Measures(*task.measures.T))
        # Large problems go one at a time, and spread their products over the cores.
        large = size > HELD_ROWS or source.kind == OUTSIDE
        shared = count > 1 and members.sizes @ members.sizes + _SET_UP_ENTRIES * count >= _THREADED_ENTRIES
        with thread_pool() if large or shared or (patience and source.gram) else nullcontext() as pool:
            n_threads = min(pool._max_workers, count) if pool and not large else 1
            self.workspaces += [Workspace(*self.shape) for _ in range(len(self.workspaces), n_threads)]
            workspaces, step = self.workspaces[:n_threads], Workspace.advance
            for first, workspace in enumerate(workspaces):
                workspace.take(source, task, first, n_threads)
            if not (large or patience) and source.kind != LINEAR and size**2 * width > _SLOW_START:
                step = partial(interruptibly, step)
            apply: Callable[..., Iterable[bool]] = pool.map if pool and n_threads > 1 else map
            # Each call takes a round or ends a problem, and a problem's rounds are limited.
            done = False
            while not done:
                done = all(list(apply(step, workspaces)))
                if settings.report is not silently:
                    n_iter = points.measures.n_iter.sum() + sum(workspace.rounds for workspace in workspaces)
                    settings.report(int(n_iter), workspaces[0].relative_gap)
        self.holds = batch if count == 1 else None
        return points
