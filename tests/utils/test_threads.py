"""Sharing the cores with BLAS, whichever kind it is."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from dualsets._utils import threads
from dualsets._utils.threads import run_spans, thread_pool


class Blas:
    """A stand-in for threadpoolctl's controller of one library, which keeps its limit in `place`."""

    def __init__(self, place):
        self.place, self.lib_controllers = place, [self]

    @property
    def num_threads(self):
        return getattr(self.place, "limit", 3)

    def limit(self, limits):
        undo = ExitStack()
        undo.callback(setattr, self.place, "limit", self.num_threads)
        self.place.limit = limits
        return undo


def install(monkeypatch, **libraries):
    nothing = SimpleNamespace(lib_controllers=[], limit=lambda limits: ExitStack())
    monkeypatch.setattr(threads, "_libraries", lambda api: libraries.get(api, nothing))


@pytest.mark.parametrize("place", [SimpleNamespace, threading.local], ids=["by process", "by thread"])
def test_each_worker_has_one_blas_thread_and_the_limit_is_restored(monkeypatch, place):
    blas, together, seen = Blas(place()), threading.Barrier(3, timeout=30), []
    install(monkeypatch, blas=blas)
    run_spans(lambda span: (together.wait(), seen.append(blas.num_threads)), 6, 1)
    assert seen == [1] * 6
    assert blas.num_threads == 3


def test_a_fit_that_starts_with_another_and_ends_after_it_leaves_the_limit_as_it_was(monkeypatch):
    blas, steps = Blas(SimpleNamespace()), threading.Barrier(2, timeout=30)
    install(monkeypatch, blas=blas)
    limit = blas.limit

    def second():
        steps.wait()
        with thread_pool():
            steps.wait()
            steps.wait()

    def limit_late(limits):
        """The other thread comes between this one's reading the limit and its setting it."""
        blas.limit = limit
        undo = ExitStack()
        undo.callback(setattr, blas.place, "limit", blas.num_threads)
        steps.wait()
        steps.wait()
        assert blas.num_threads == 3, "The second thread has taken over too."
        blas.place.limit = limits
        return undo

    blas.limit = limit_late
    with ThreadPoolExecutor(1) as other:
        job = other.submit(second)
        with thread_pool() as pool:
            assert pool is not None
        steps.wait()
        job.result()
    assert blas.num_threads == 3


def test_many_threads_leave_the_real_limits_as_they_were():
    with threadpool_limits(2, "blas"):
        before, done = threadpool_info(), []
        with ThreadPoolExecutor(4) as outer:
            list(outer.map(lambda _: run_spans(done.append, 4, 1), range(40)))
        assert len(done) == 160
        assert threadpool_info() == before


@pytest.mark.parametrize(
    ("environment", "openmp", "expected"),
    [({}, None, 6), ({}, 4, 4), ({"OMP_NUM_THREADS": "2"}, None, 2), ({"VECLIB_MAXIMUM_THREADS": "1"}, 4, 1)],
)
def test_with_an_unseen_blas_all_the_allowed_cores_work(monkeypatch, environment, openmp, expected):
    install(monkeypatch, **{"openmp": Blas(SimpleNamespace(limit=openmp))} if openmp else {})
    monkeypatch.setattr(threads, "cpu_count", lambda: 6)
    monkeypatch.setattr(threads.os, "environ", environment)
    together, workers = threading.Barrier(expected, timeout=30), set()
    run_spans(lambda span: (together.wait(), workers.add(threading.get_ident())), 24, 1)
    assert len(workers) == expected


def test_an_error_frees_the_cores(monkeypatch):
    install(monkeypatch, blas=Blas(SimpleNamespace()))
    with pytest.raises(ZeroDivisionError):
        run_spans(lambda span: 1 / 0, 4, 1)
    with thread_pool() as pool:
        assert pool is not None
