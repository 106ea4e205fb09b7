"""Dask arrays on the local scheduler, with no client."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris

import dualsets as ds
from dualsets._rows.base import Mapped
from dualsets._rows.source import row_blocks
from tests.cases import BUILT_IN, LINEAR_REFERENCES, blobs, cancer, independent_bounds
from tests.rows.chunks import UNEVEN, assert_same_optimum, uneven_data

LINEAR = [ds.NuSVC(0.6, kernel="linear"), ds.UncertaintySetClassifier(), ds.MPMClassifier()]


def counted(X, length):
    """X as a lazy array, and a list that grows with each chunk that is read."""
    reads = []

    def read(block_id):
        reads.append(block_id[0])
        return X[block_id[0] * length :][:length]

    chunks = da.core.normalize_chunks((length, -1), X.shape)
    return da.map_blocks(read, chunks=chunks, meta=np.empty((0, 0))), reads


def cuts(total):
    """Chunk lengths that add up to `total`, some of them 0."""
    return st.lists(st.integers(0, total), max_size=4).map(
        lambda ends: tuple(np.diff([0, *sorted(ends), total]).tolist())
    )


@pytest.mark.parametrize("reference", LINEAR_REFERENCES[::3], ids=str)
def test_reference_optima(reference):
    lazy = reference.problem().replace(X=da.from_array(cancer()[0], chunks=(300, 16)))
    reference.assert_met(ds.solve(lazy))


@settings(max_examples=20)
@given(cuts(60), cuts(3), cuts(60), cuts(60), st.sampled_from(BUILT_IN), st.integers(0, 99))
def test_any_chunks_give_a_true_certificate(rows, columns, label_rows, weight_rows, loss, seed):
    X, y = blobs(30, 3, shift=2, seed=seed)
    X[:, 1] += 1e6
    weights = np.random.default_rng(seed).integers(0, 4, 60)
    solution = ds.solve(
        ds.Problem(
            da.from_array(X, chunks=(rows, columns)),
            da.from_array(y, chunks=(label_rows,)),
            loss,
            sample_weight=da.from_array(weights, chunks=(weight_rows,)),
        )
    )
    assert_same_optimum(solution, ds.Problem(X, y, loss, sample_weight=weights))


@pytest.mark.parametrize("lazy_labels", [False, True])
@pytest.mark.parametrize("lazy_weights", [False, True])
def test_labels_and_weights_may_each_be_numpy_or_dask(lazy_labels, lazy_weights):
    X, y, weights = uneven_data()
    weights *= 1e307
    lazy = (
        da.from_array(X, chunks=UNEVEN),
        da.from_array(y, chunks=77) if lazy_labels else list(y),
        da.from_array(weights, chunks=250) if lazy_weights else weights,
    )
    problem = ds.Problem(*lazy[:2], ds.NuHinge(0.6), sample_weight=lazy[2])
    expected = ds.Problem(X, y, ds.NuHinge(0.6), sample_weight=weights / 1e307)
    assert_same_optimum(ds.solve(problem), expected)
    assert_same_optimum(ds.NuSVC(0.6, kernel="linear").fit(*lazy).solution_, expected)
    assert problem.objective([0.5, 0, 0], 0.1, 0.2) == pytest.approx(
        expected.objective([0.5, 0, 0], 0.1, 0.2)
    )


@pytest.mark.parametrize("estimator", LINEAR, ids=lambda e: type(e).__name__)
@pytest.mark.parametrize("names", [["b", "a", "ccc"], np.array(["b", "a", "ccc"], object), [7.0, -1.0, 3.0]])
def test_many_classes_of_any_kind(estimator, names):
    X, codes = load_iris(return_X_y=True)
    y, weights = np.asarray(names)[codes], 1 + np.arange(150) % 3
    estimator = type(estimator)(**estimator.get_params())
    if "class_weight" in estimator.get_params():
        estimator.set_params(class_weight={names[0]: 1.5}, tol=1e-10)
    expected = estimator.fit(X, y, weights).decision_function(X), estimator.predict(X), estimator.coef_
    lazy = da.from_array(X, chunks=(40, 3))
    estimator.fit(lazy, da.from_array(y, chunks=64), weights)
    assert_allclose(estimator.coef_, expected[2], atol=1e-3)
    assert_allclose(estimator.decision_function(lazy).compute(), expected[0], atol=1e-3)
    assert_array_equal(estimator.predict(lazy).compute(), expected[1])
    right = np.average(expected[1] == y, weights=weights)
    assert estimator.score(lazy, y, weights) == pytest.approx(right)
    assert estimator.score(lazy, da.from_array(y, chunks=9), da.from_array(weights)) == pytest.approx(right)


def test_balanced_weights_and_a_class_without_weight():
    X, y = blobs(40, negatives=160, shift=2)
    y[-20:], weights = 5, np.r_[np.ones(180), np.zeros(20)]
    model = ds.NuSVC(0.9, kernel="linear", class_weight="balanced")
    expected = model.fit(X, y, weights).solution_.primal_value
    model.fit(da.from_array(X, chunks=(30, 2)), da.from_array(y, chunks=50), weights)
    assert model.classes_.tolist() == [-1, 1]
    assert model.solution_.primal_value == pytest.approx(expected, rel=2e-6)


def test_ranges_and_overlap():
    X, y = blobs()
    lazy = da.from_array(X, chunks=(70, 2)), da.from_array(y, chunks=70)
    assert_allclose(ds.nu_range(*lazy), ds.nu_range(X, y), rtol=1e-7)
    assert ds.kappa_max(*lazy) == pytest.approx(ds.kappa_max(X, y), rel=1e-9)
    with pytest.warns(ds.OverlapWarning, match="nu_min"):
        fits = [ds.NuSVC(0.1, kernel="linear").fit(*data) for data in (lazy, (X, y))]
    assert fits[0].nu_ == pytest.approx(fits[1].nu_)


@pytest.mark.parametrize("convert", [np.float32, np.int16, sparse.csr_array])
def test_other_kinds_of_chunk(convert):
    X, y = blobs(d=3)
    X = np.round(3 * X)
    lazy = da.from_array(X, chunks=(70, 3)).map_blocks(convert, meta=convert(X[:0]))
    problem = ds.Problem(X, y, ds.TruncatedQuadratic())
    assert_same_optimum(ds.solve(problem.replace(X=lazy)), problem)


def test_wide_rows_in_many_chunks_are_added_in_a_tree():
    X, y = blobs(20, 1200)
    problem = ds.Problem(X, y, ds.Quadratic(), penalty=100.0)
    assert_same_optimum(ds.solve(problem.replace(X=da.from_array(X, chunks=(14, -1))), tol=1e-6), problem)


def test_warm_starts_cross_between_lazy_and_numpy():
    X, y, weights = uneven_data()
    problem = ds.Problem(X, y, ds.NuHinge(0.6), sample_weight=weights)
    lazy = problem.replace(X=da.from_array(X, chunks=UNEVEN))
    cold, *warm = ds.solve_path([lazy, lazy, problem, lazy])
    for solution in warm:
        assert_same_optimum(solution, problem)
        assert solution.n_iter < cold.n_iter / 2


def test_passes_are_counted_and_weightless_chunks_never_read():
    X, y, weights = uneven_data()
    lazy, reads = counted(X, 100)
    solution = ds.solve(ds.Problem(lazy, y, ds.NuHinge(0.6), sample_weight=weights))
    solution.alpha.compute()
    assert 0 not in reads
    # Two passes a step and six besides. A certificate that falls short costs two more.
    assert 2 * solution.n_iter + 6 <= reads.count(1) <= 2 * solution.n_iter + 10


def test_mapped_rows_are_made_in_short_blocks():
    X, y = blobs(1500, 2)
    lengths = []

    def features(rows):
        lengths.append(len(rows))
        return np.tile(rows, 2**10)

    pieces = row_blocks(Mapped(da.from_array(X, chunks=(2500, 2)), features, 2**11), y)
    assert_array_equal(np.concatenate([piece[0][:, :2] for piece in pieces]), X)
    problem = ds.Problem(Mapped(da.from_array(X, chunks=(2500, 2)), features, 2**11), y, ds.Quadratic())
    assert problem._spec.space.spread == pytest.approx(np.sqrt(2**10 * X.var(axis=0).sum()))
    assert max(lengths) * 2**11 <= 2**21


def test_random_features():
    X, y = blobs(150)
    model = ds.UncertaintySetClassifier(kernel="rbf", n_components=40, random_state=0, tol=1e-9)
    expected = model.fit(X, y).decision_function(X)
    lazy = da.from_array(X, chunks=(110, 1))
    assert_allclose(model.fit(lazy, da.from_array(y)).decision_function(lazy).compute(), expected, atol=1e-3)


def test_sgd_streams_over_chunks_sorted_by_label():
    X, y = blobs(2000)
    lazy = da.from_array(X, chunks=(500, 2))
    model = ds.KernelSGDClassifier(n_components=64, random_state=0)
    expected = model.fit(X, y).score(X, y)
    assert model.fit(lazy, da.from_array(y, chunks=700)).score(lazy, y) > expected - 0.02
    assert isinstance(model.predict(lazy), da.Array)


def test_row_blocks():
    X, y, weights = uneven_data()
    pieces = row_blocks(da.from_array(X, chunks=UNEVEN), da.from_array(y, chunks=41), weights, None)
    assert [len(piece[0]) for piece in pieces] == [n for n in UNEVEN[0] if n]
    for number in (2, 0, -1):
        span = pieces.spans[number]
        for part, whole in zip(pieces[number], (X[span], y[span], weights[span], None), strict=True):
            assert_array_equal(part, whole)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_prediction_is_lazy(kernel):
    X, y = blobs()
    model = ds.UncertaintySetClassifier(kernel=kernel).fit(X, np.where(y > 0, "yes", "no"))
    lazy, reads = counted(X, 64)
    methods = [model.predict, model.predict_proba, model.decision_function, model.solution_.decision_function]
    results = [method(lazy) for method in methods]
    assert not reads
    keep = (np.arange(200) < 30) | (np.arange(200) > 150)
    unknown_lengths = lazy.rechunk({1: 1})[da.from_array(keep, chunks=64)]
    for method, result in zip(methods, results, strict=True):
        expected = method(X)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        compare = assert_array_equal if expected.dtype.kind == "U" else assert_allclose
        compare(result.compute(), expected)
        compare(method(unknown_lengths).compute(), expected[keep])
        with pytest.raises(ValueError, match=r"X has 1 (features|columns)"):
            method(lazy[:, :1])


@pytest.mark.parametrize("estimator", LINEAR, ids=lambda e: type(e).__name__)
def test_a_fitted_estimator_does_not_hold_the_rows(estimator):
    X, y = blobs(2000, 20)
    fitted = type(estimator)(**estimator.get_params()).fit(da.from_array(X, chunks=(1500, 20)), y)
    stored = pickle.dumps(fitted)
    assert len(stored) < X.nbytes / 10
    assert_array_equal(pickle.loads(stored).predict(X), fitted.predict(X))


def test_a_problem_pickles():
    X, y = blobs()
    problem = ds.Problem(X, y, ds.Exponential())
    lazy = pickle.loads(pickle.dumps(problem.replace(X=da.from_array(X, chunks=(64, 2)))))
    solution = pickle.loads(pickle.dumps(ds.solve(lazy)))
    assert independent_bounds(problem, solution)[0] == pytest.approx(solution.dual_value)


@pytest.mark.parametrize(
    ("fit", "route"),
    [
        (ds.NuSVC().fit, "n_components"),
        (ds.NuSVC(kernel=ds.RBF(1.0)).fit, "n_components"),
        (ds.MPMClassifier(kernel="poly").fit, "n_components"),
        (ds.UncertaintySetClassifier(kernel="precomputed").fit, "n_components"),
        (ds.UncertaintySetClassifier(solver="dual").fit, 'solver="auto"'),
        (ds.UncertaintySetClassifier(solver="sgd").fit, "KernelSGDClassifier"),
        (ds.NuSVC(kernel="linear", probability=True).fit, "UncertaintySetClassifier has predict_proba"),
        (ds.NuSVC(kernel="linear", on_overlap="extend").fit, "adjust"),
        (lambda X, y: ds.RobustNuSVC(kernel="linear").fit(X, y), "np.array"),
        (lambda X, y: ds.Problem(X, y > 0, ds.Quadratic(), kernel=ds.RBF(1.0)), "n_components"),
        (lambda X, y: ds.UncertaintySet(ds.Quadratic(), X, y > 0, label=True), "np.array"),
        (lambda X, y: ds.ConvexHull(X), "np.array"),
    ],
)
def test_what_needs_memory_is_refused_before_any_pass(fit, route):
    X, y = load_iris(return_X_y=True)
    lazy, reads = counted(X, 50)
    with pytest.raises(ValueError, match=f"in memory.*{route}"):
        fit(lazy, y)
    assert not reads


@pytest.mark.parametrize(
    "call",
    [
        lambda problem: ds.solve(problem, solver="primal"),
        lambda problem: ds.solve(problem, solver="dual"),
        ds.primal_program,
        ds.dual_program,
        lambda problem: problem.replace(kernel=ds.RBF(1.0)),
    ],
)
def test_a_lazy_problem_refuses_cvxpy_and_kernels(call):
    X, y = blobs()
    lazy, reads = counted(X, 50)
    problem = ds.Problem(lazy, y, ds.Quadratic())
    reads.clear()
    with pytest.raises(ValueError, match='solver="auto"'):
        call(problem)
    assert not reads
    assert problem.sets is None


def spoiled(array, value):
    array = array.compute().astype(object if value is None else float)
    array[-1] = value
    return da.from_array(array, chunks=64)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (spoiled(X, np.nan), y, None), "X contains NaN"),
        (lambda X, y: (spoiled(X, np.inf), y, None), "X contains infinity"),
        (lambda X, y: (spoiled(X, 1e200), y, None), "overflow"),
        (lambda X, y: (X * 1j, y, None), "Complex data"),
        (lambda X, y: (X[:0], y[:0], None), "at least one row"),
        (lambda X, y: (X[:, 0], y, None), "2D"),
        (lambda X, y: (X[y > -5], y, None), "X.compute_chunk_sizes"),
        (lambda X, y: (X, y[y > -5], None), "y.compute_chunk_sizes"),
        (lambda X, y: (dask.delayed(X), y, None), "not a Dask array"),
        (lambda X, y: (X, y[1:], None), "each of the 200 rows"),
        (lambda X, y: (X, spoiled(y, np.nan), None), "y contains NaN"),
        (lambda X, y: (X, spoiled(y, None), None), "missing labels"),
        (lambda X, y: (X, X[:, 0], None), "two classes|continuous"),
        (lambda X, y: (X, abs(y), None), "one class"),
        (lambda X, y: (X, y, y > 0), "one class"),
        (lambda X, y: (X, y, y), "not negative"),
        (lambda X, y: (X, y, -1), "not negative"),
        (lambda X, y: (X, y, 0 * y), "weight is zero"),
        (lambda X, y: (X, y, np.ones(3)), "each of the 200 rows"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    X, y, weights = change(*(da.from_array(array, chunks=64) for array in blobs()))
    with pytest.raises(ValueError, match=message):
        ds.Problem(X, y, ds.Quadratic(), sample_weight=weights)
    for model in (ds.UncertaintySetClassifier(), ds.MPMClassifier()):
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, weights)
        assert not hasattr(model, "n_features_in_")


def test_dask_is_not_imported_for_other_data():
    script = """
import sys, dualsets
dualsets.UncertaintySetClassifier().fit([[0], [1], [3]], [0, 0, 1]).score([[2]], [1])
sys.exit("dask" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
