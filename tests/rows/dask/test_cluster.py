"""A real cluster of two worker processes on loopback."""

import pickle
import time

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, futures_of, wait
from numpy.testing import assert_allclose, assert_array_equal

import dualsets as ds
from dualsets._rows.dask.cluster import DaskRows
from tests.cases import blobs
from tests.rows.chunks import UNEVEN, assert_same_optimum, uneven_data


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def after_each_sweep(monkeypatch, action):
    """Call `action(the sweep's number, its states)` after every sweep."""
    sweep, numbers = DaskRows.sweep, iter(range(10**6))

    def watched(*arguments, **options):
        states, summary = sweep(*arguments, **options)
        action(next(numbers), states)
        return states, summary

    monkeypatch.setattr(DaskRows, "sweep", watched)


def held_bytes(cluster):
    return sum(worker.nbytes for worker in cluster.scheduler.workers.values())


def test_uneven_empty_and_one_class_chunks_with_weights(client):
    X, y, weights = uneven_data()
    lazy = da.from_array(X, chunks=UNEVEN), da.from_array(y, chunks=170), da.from_array(weights, chunks=250)
    model = ds.NuSVC(0.6, kernel="linear").fit(*lazy)
    assert_same_optimum(model.solution_, ds.Problem(X, y, ds.NuHinge(0.6), sample_weight=weights))
    assert len(futures_of(model.solution_.alpha)) == 4
    assert_array_equal(model.predict(lazy[0]).compute(), model.predict(X))
    assert model.score(*lazy) == pytest.approx(model.score(X, y, weights))


def test_mpm_on_persisted_rows(client):
    X, y, weights = uneven_data()
    model = ds.MPMClassifier().fit(da.from_array(X, chunks=UNEVEN).persist(), y, weights)
    assert_allclose(model.coef_, ds.MPMClassifier().fit(X, y, weights).coef_, rtol=1e-7)


def test_only_sums_travel_and_lazy_rows_are_not_kept(cluster, client, monkeypatch):
    def chunk(seed):
        return blobs(10_000, 40, seed=seed)[0]

    def sent():
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    X = da.concatenate([da.from_delayed(dask.delayed(chunk)(seed), (20_000, 40), float) for seed in range(4)])
    y, held, before = np.tile(blobs(10_000)[1], 4), [], sent()
    after_each_sweep(monkeypatch, lambda number, states: held.append(held_bytes(cluster)))
    solution = ds.solve(ds.Problem(X, y, ds.TruncatedQuadratic()))
    assert solution.status == "optimal"
    assert len(held) <= 3 * solution.n_iter + 10
    # A few vectors, where X has 40. The scheduler may move a chunk's states to even out the load.
    assert max(held) < 15 * y.nbytes
    assert sent() - before < X.nbytes
    del solution
    deadline = time.monotonic() + 20
    while held_bytes(cluster):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_fit_and_a_problem_outlive_their_client(cluster):
    X, y = blobs()
    lazy = da.from_array(X, chunks=(120, 2))
    with Client(cluster):
        model = ds.UncertaintySetClassifier("quadratic", tol=1e-3).fit(lazy, y)
        problem = ds.Problem(lazy, y, ds.Quadratic())
        expected = model.predict_proba(X)
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(restored.predict_proba(lazy).compute(), expected)
    assert restored.solution_.gap == model.solution_.gap
    assert_same_optimum(ds.solve(problem), ds.Problem(X, y, ds.Quadratic()))


def test_an_error_on_a_worker_reaches_the_caller(client):
    X, y = blobs()
    X[-1, 1] = np.nan
    with pytest.raises(ValueError, match="X contains NaN"):
        ds.NuSVC(kernel="linear").fit(da.from_array(X, chunks=(64, 2)), y)


# Some versions of Dask warn when the local scheduler is used beside a client, as it is here on purpose.
@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_a_killed_worker_does_not_change_the_answer(client, monkeypatch):
    X, y, weights = uneven_data()
    problem = ds.Problem(X, y, ds.NuHinge(0.6), sample_weight=weights)
    lazy = da.from_array(X, chunks=UNEVEN)
    with dask.config.set(scheduler="synchronous"):
        undisturbed = ds.solve(problem.replace(X=lazy))
    lazy, killed = lazy.persist(), []
    wait(lazy)

    def kill_a_holder_of_states(number, states):
        if number == 12:
            address = client.who_has(states[:1])[states[0].key][0]
            killed.append(psutil.Process(client.run(lambda: psutil.Process().pid)[address]))
            killed[0].kill()

    after_each_sweep(monkeypatch, kill_a_holder_of_states)
    solution = ds.solve(problem.replace(X=lazy))
    assert not killed[0].is_running()
    assert_same_optimum(solution, problem)
    assert solution.n_iter == undisturbed.n_iter
    assert_allclose(solution.coef, undisturbed.coef, rtol=1e-12)
    assert_allclose(solution.alpha.compute(), undisturbed.alpha.compute(scheduler="synchronous"), atol=1e-12)
