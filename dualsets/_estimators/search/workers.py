"""Where the folds run: one after another, on this library's threads, or on joblib's workers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from threading import Event, Lock, Semaphore

from joblib import effective_n_jobs
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from dualsets._estimators.search.fold import Fold, Outcome, Task
from dualsets._kernels.held import HELD_ROWS
from dualsets._utils.threads import thread_pool

# With fewer rows a fit is mostly Python, which threads cannot share.
_THREADED_ROWS = 1200


def run_tasks(
    tasks: list[Task], n_jobs: int | None, pre_dispatch: int | str, advance: Callable[[int], object]
) -> Iterator[Outcome]:
    """The outcomes, task by task. `advance` hears how many more fits are done."""
    if effective_n_jobs(n_jobs) > 1:
        for outcomes in Parallel(n_jobs, pre_dispatch=pre_dispatch, return_as="generator")(
            delayed(_run)(task) for task in tasks
        ):
            advance(len(outcomes))
            yield from outcomes
    elif (at_once := min(map(_concurrency, tasks))) > 1:
        yield from _on_threads(tasks, at_once, advance)
    else:
        for task in tasks:
            for outcome in Fold(task).outcomes():
                advance(1)
                yield outcome


def _run(task: Task) -> list[Outcome]:
    return list(Fold(task).outcomes())


def _concurrency(task: Task) -> int:
    """How many such tasks may run at once: as many as take the memory of one at the limit."""
    compiled = all(path.compiled for path in task.paths) and len(task.train) >= _THREADED_ROWS
    return HELD_ROWS**2 // len(task.train) ** 2 if compiled else 1


def _on_threads(tasks: list[Task], at_once: int, advance: Callable[[int], object]) -> list[Outcome]:
    """Only the last steps' fits overlap. A user's transformers and scorers take turns."""
    room, turn, stop, config = Semaphore(at_once), Lock(), Event(), get_config()

    def run(task: Task) -> list[Outcome]:
        outcomes = []
        with room, config_context(**config):
            for outcome in () if stop.is_set() else Fold(task, turn).outcomes():
                if stop.is_set():
                    break
                outcomes.append(outcome)
                with turn:
                    advance(1)
        return outcomes

    with thread_pool() as pool:
        tasks = _evened(tasks, min(at_once, pool._max_workers)) if pool else tasks
        try:
            return list(chain.from_iterable(pool.map(run, tasks) if pool else map(run, tasks)))
        finally:
            stop.set()


def _evened(tasks: list[Task], threads: int) -> list[Task]:
    """With the paths of the last round shared among threads that would be idle.

    A pipeline's are not, since its earlier steps are fitted once a fold.
    """
    left = len(tasks) % threads
    if not left or any(task.paths[0].whole is not task.paths[0].last for task in tasks):
        return tasks
    count = threads // left
    return tasks[:-left] + [
        replace(task, paths=paths)
        for task in tasks[-left:]
        for first in range(count)
        if (paths := task.paths[first::count])
    ]
