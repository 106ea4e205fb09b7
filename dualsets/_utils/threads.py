"""Spreading independent spans of rows over the cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import local

from threadpoolctl import ThreadpoolController

_current = local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def thread_pool() -> Iterator[ThreadPoolExecutor | None]:
    """Take over BLAS's threads: as many workers as it may use, while it runs on one. None means one.

    So the usual limits (OMP_NUM_THREADS, threadpoolctl, joblib's workers) hold here too. An inner call
    shares the outer one's pool.
    """
    if hasattr(_current, "pool"):
        yield _current.pool
        return
    count = max((library.num_threads for library in _blas().lib_controllers), default=1)
    if count == 1:
        yield None
        return
    with _blas().limit(limits=1):
        _current.pool = ThreadPoolExecutor(count)
        try:
            yield _current.pool
        finally:
            vars(_current).pop("pool").shutdown(cancel_futures=True)


def run_spans(task: Callable[[slice], None], count: int, length: int, *, threaded: bool = True) -> None:
    """Call `task` on slices of `length` that cover range(count). Short spans keep Ctrl-C prompt."""
    spans = [slice(start, min(start + length, count)) for start in range(0, count, length)]
    if not threaded or len(spans) < 2:
        for span in spans:
            task(span)
        return
    with thread_pool() as pool:
        list(pool.map(task, spans) if pool else map(task, spans))
