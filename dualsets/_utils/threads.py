"""Spreading independent spans of rows over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock, Thread, current_thread, local, main_thread
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# BLAS leaves smaller matrices to one thread by itself.
_THREADED_ORDER = 48
# From this order on, a factorization gains more from threads than their spinning costs afterwards.
_LARGE_ORDER = 700

_current = local()
# Held by the one thread that has taken over. Most BLAS limits are the whole process's, so a second thread
# would find them at 1, and might be the last to restore what it found.
_takeover = Lock()


@cache
def _libraries(api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=api)


def _limits(api: str) -> list[int]:
    return [library.num_threads or 1 for library in _libraries(api).lib_controllers]


def _allowed_threads() -> int:
    """As many as BLAS may use. Apple's does not say, so there it is the cores, within the usual limits."""
    if blas := _limits("blas"):
        return max(blas)
    stated = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    return max(min([cpu_count(), *_limits("openmp"), *map(int, filter(str.isdecimal, stated))]), 1)


def _limit_worker() -> None:
    """MKL's limit, and that of a BLAS on OpenMP, holds only in the thread that sets it."""
    if max(_limits("blas"), default=1) > 1:
        _libraries("blas").limit(limits=1)


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor | None]:
    """Take over BLAS's threads: as many workers as it may use, while it runs on one. None means one.

    So the usual limits (OMP_NUM_THREADS, threadpoolctl, joblib's workers) hold here too. An inner call
    shares the outer one's pool. While one thread has the cores, the others get None.
    """
    if hasattr(_current, "pool") or not _takeover.acquire(blocking=False):
        yield getattr(_current, "pool", None)
        return
    try:
        if (count := _allowed_threads()) == 1:
            yield None
            return
        with _libraries("blas").limit(limits=1):
            _current.pool, wait = ThreadPoolExecutor(count, initializer=_limit_worker), True
            try:
                yield _current.pool
            except KeyboardInterrupt:
                # A worker may be in a call that takes seconds.
                wait = False
                raise
            finally:
                vars(_current).pop("pool").shutdown(wait, cancel_futures=True)
    finally:
        _takeover.release()


def serial_blas(order: int) -> AbstractContextManager[object]:
    """For factoring matrices of this order. NumPy and SciPy each bring a BLAS, whose idle threads spin.

    Those then slow each other, and whatever runs next, by more than a few short calls gain from them.
    """
    return thread_pool() if order >= _THREADED_ORDER else nullcontext()


def threaded_blas(order: int) -> AbstractContextManager[object]:
    """Within `thread_pool`, lend the cores back to BLAS for factoring one matrix of this order."""
    pool = getattr(_current, "pool", None)
    return (
        _libraries("blas").limit(limits=pool._max_workers)
        if pool and order >= _LARGE_ORDER
        else nullcontext()
    )


def is_serial(order: int) -> bool:
    """Whether BLAS is sure to factor a matrix of this order on one thread."""
    return order < _THREADED_ORDER or hasattr(_current, "pool")


def run_spans(task: Callable[[slice], None], count: int, length: int, *, threaded: bool = True) -> None:
    """Call `task` on slices of `length` that cover range(count). Short spans keep Ctrl-C prompt."""
    spans = deque(slice(start, min(start + length, count)) for start in range(0, count, length))

    def work() -> None:
        try:
            for _ in range(len(spans)):
                try:
                    span = spans.popleft()
                except IndexError:
                    return
                task(span)
        finally:
            spans.clear()

    with thread_pool() if threaded and len(spans) > 1 else nullcontext() as pool:
        # The caller works too, since waking a thread can take as long as a span.
        helpers = [pool.submit(work) for _ in range(min(pool._max_workers, len(spans)) - 1)] if pool else []
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def interruptibly(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function that ignores Ctrl-C where the caller can stop waiting for it. It then runs on."""
    if current_thread() is not main_thread():
        return function(*arguments)
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future.result()
