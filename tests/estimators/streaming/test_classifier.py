import pickle

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from dualsets._rows import source
from dualsets._solvers.sgd import spaces, stream
from tests.cases import LOSSES, blobs, peak_bytes

X, Y = blobs()
SPACES = [{"n_components": 64}, {"n_components": None}, {"kernel": "linear"}]
REPEATS = "A row of weight 2 takes one long step, and two copies of it take two short ones."


def model(loss="logistic", **options):
    return ds.KernelSGDClassifier(loss, **{"random_state": 0} | options)


def three_classes(n=300):
    return make_blobs(n, centers=[[0, 3], [3, -2], [-3, -2]], random_state=0)


@parametrize_with_checks(
    [ds.KernelSGDClassifier(**space) for space in SPACES],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": REPEATS,
        "check_sample_weight_equivalence_on_sparse_data": REPEATS,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("loss, fit_margin", [("logistic", False), ("exponential", True)])
def test_it_lands_on_the_exact_solution(space, loss, fit_margin):
    options = {"kernel": "rbf", "penalty": 0.01, "fit_margin": fit_margin, "random_state": 0} | space
    options["calibrate"] = False
    weights = np.arange(200) % 4
    exact = ds.UncertaintySetClassifier(loss, class_weight={1: 2}, **options).fit(X, Y, weights)
    fitted = model(loss, epochs=300, class_weight={1: 2}, **options).fit(X, Y, weights)
    np.testing.assert_allclose(fitted.predict_proba(X), exact.predict_proba(X), atol=0.01)
    assert fitted.t_ == 300 * 150


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("scale, shift", [(1, 0), (1e3, 0), (1, 1e5)])
def test_defaults_learn_with_every_loss_and_scale(loss, kernel, scale, shift):
    nu = isinstance(loss, ds.NuHinge)
    fitted = model(ds.NuHinge(0.6) if nu else loss, kernel=kernel, fit_margin=nu).fit(X * scale + shift, Y)
    rows, y = blobs(500, seed=1)
    assert fitted.score(rows * scale + shift, y) > 0.78


@pytest.mark.parametrize("scale, shift", [(1e3, 0), (1e-3, 0), (1, 1e5)])
def test_the_default_width_removes_units(scale, shift):
    moved = model().fit(X * scale + shift, Y).decision_function(X * scale + shift)
    np.testing.assert_allclose(moved, model().fit(X, Y).decision_function(X), atol=1e-6)


def test_defaults_match_the_exact_kernel_in_30_dimensions():
    train, test = blobs(500, d=30, shift=1.5), blobs(1000, d=30, shift=1.5, seed=1)
    exact = ds.UncertaintySetClassifier(kernel="rbf").fit(*train).score(*test)
    assert model().fit(*train).score(*test) > exact - 0.03


def test_four_squares_excess_error():
    centres = np.linspace(0.1, 1, 41)[1::2]
    grid = np.reshape(np.meshgrid(*2 * [np.r_[-centres, centres]]), (2, -1)).T
    excess = []
    for seed in range(60):
        generator = np.random.default_rng(seed)
        rows = generator.uniform(0.1, 1, (8000, 2)) * generator.choice([-1, 1], (8000, 2))
        y = generator.random(8000) < np.where(rows.prod(axis=1) > 0, 0.8, 0.2)
        fitted = model(
            penalty=1e-3, gamma=2, n_components=1000, step_offset=500, epochs=1, fit_intercept=False,
            shuffle=False, calibrate=False, random_state=seed,
        ).fit(rows, y)  # fmt: skip
        excess.append(0.6 * np.mean(fitted.predict(grid) != (grid.prod(axis=1) > 0)))
    assert np.mean(excess) < 2e-4


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("loss", ["logistic", "hinge", "exponential", "quadratic"])
@pytest.mark.parametrize("weighted", [False, True])
def test_chunks_change_nothing(space, loss, weighted):
    rows, y = three_classes()
    weights = np.arange(1, 301) % 5 * 7.0 if weighted else None
    whole = model(loss, gamma=0.5, step_offset=100, penalty=0.01, epochs=1, shuffle=False, **space)
    whole.set_params(class_weight={0: 3} if weighted else None)
    streamed, continued = clone(whole), clone(whole)
    continued.fit(rows[:90], y[:90], None if weights is None else weights[:90])
    for part in np.split(np.arange(300), [1, 2, 90, 217]):
        chunk = {"y": y[part], "sample_weight": None if weights is None else weights[part]}
        streamed = pickle.loads(pickle.dumps(streamed.partial_fit(rows[part], classes=[2, 1, 0], **chunk)))
        if part[0] >= 90:
            continued.partial_fit(sparse.csr_array(rows[part]), **chunk)
    expected = whole.fit(rows, y, weights).decision_function(rows)
    for other in streamed, continued:
        np.testing.assert_allclose(other.decision_function(rows), expected, rtol=1e-8, atol=1e-8)
        assert other.t_ == whole.t_


@pytest.mark.parametrize("space", SPACES)
def test_one_seed_gives_one_result(space):
    first, same, other = (
        model(random_state=seed, **space).fit(X, Y).decision_function(X) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, same) and not np.array_equal(first, other)


@pytest.mark.parametrize("space", SPACES)
def test_zero_weights_delete_rows(space):
    kept = np.arange(200) % 3 > 0
    weighted, deleted = model(**space).fit(X, Y, kept), model(**space).fit(X[kept], Y[kept])
    np.testing.assert_allclose(weighted.decision_function(X), deleted.decision_function(X), atol=1e-8)


@pytest.mark.parametrize("loss", ["logistic", "truncated_quadratic", "quadratic", "exponential"])
@pytest.mark.parametrize("data", [blobs(20, shift=0.3, negatives=180), three_classes()])
def test_predict_agrees_with_predict_proba(loss, data):
    fitted = model(loss, kernel="linear", fit_margin=loss != "logistic").fit(data[0], data[1].astype(str))
    rows = np.random.default_rng(0).standard_cauchy((2000, 2))
    chances = fitted.predict_proba(rows)
    assert np.array_equal(fitted.classes_[chances.argmax(axis=1)], fitted.predict(rows))
    assert chances.min() >= 0 and np.allclose(chances.sum(axis=1), 1)
    assert not hasattr(model("hinge"), "predict_proba")


def test_other_kernels_in_their_own_space():
    direct = model(kernel="poly", gamma=1, coef0=1, degree=2, n_components=None).fit(X, Y)
    K = (X @ X.T + 1) ** 2
    precomputed = model(kernel="precomputed", n_components=None).fit(K, Y)
    np.testing.assert_allclose(precomputed.decision_function(K), direct.decision_function(X), atol=1e-8)
    assert not hasattr(precomputed, "partial_fit") and not hasattr(direct, "coef_")
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        model(kernel="sigmoid", coef0=-1, n_components=None).fit(X, Y)


def mapped(rows, folder):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", mmap_mode="r")


@pytest.fixture(params=["memmap", "dask"])
def blocked(request, monkeypatch, tmp_path):
    """Turns (X, y) into data that is read in many pieces."""
    monkeypatch.setattr(source, "SMALL_BYTES", 0)
    monkeypatch.setattr(stream, "BUFFER", 2**15)
    if request.param == "memmap":
        return lambda rows, y: (mapped(rows, tmp_path), y)
    return lambda rows, y: (da.from_array(rows, ((7, 0, 993, len(y) - 1000), 1)), da.from_array(y, 3000))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_sorted_blocked_rows_train_as_well_as_shuffled_ones(blocked, method):
    rows, y = blobs(4000, negatives=16_000)
    exact = ds.UncertaintySetClassifier("logistic", penalty=1e-4).fit(rows, y).solution_.primal_value
    problem = ds.Problem(rows, y, ds.Logistic(), penalty=1e-4, fit_margin=False)
    for data in (rows, y), blocked(rows, y):
        fitted = model(kernel="linear", epochs=1)
        fitted.fit(*data) if method == "fit" else fitted.partial_fit(*data, classes=[-1, 1])
        assert fitted.t_ == 20_000
        assert problem.objective(fitted.coef_[0], fitted.intercept_[0]) < exact + 1e-3


def test_blocked_rows_in_order_give_the_in_memory_model(blocked):
    rows, y = three_classes(2000)
    weights = np.arange(2000) % 3
    expected = model(shuffle=False, n_components=32, epochs=2).fit(rows, y, weights)
    lazy_rows, lazy_y = blocked(rows, y)
    fitted = clone(expected).fit(lazy_rows, lazy_y, weights)
    chances = fitted.predict_proba(lazy_rows)
    assert isinstance(chances, da.Array) == isinstance(lazy_rows, da.Array)
    np.testing.assert_allclose(chances, expected.predict_proba(rows), atol=1e-8)
    assert fitted.score(lazy_rows, lazy_y) == pytest.approx(expected.score(rows, y))
    with pytest.raises(ValueError, match="n_components"):
        model(n_components=None).fit(lazy_rows, lazy_y)


def test_a_shuffled_pass_reads_every_row_once(blocked):
    numbers = np.arange(10_007)
    parts = list(
        stream.pieces(*blocked(np.c_[numbers, numbers], numbers), None, generator=stream.generator_of(0))
    )
    assert len(parts) > 2 and all(np.array_equal(rows[:, 0], y) for rows, y, _ in parts)
    assert np.array_equal(np.sort(np.concatenate([y for _, y, _ in parts])), numbers)


def test_memory_does_not_grow_with_rows_times_features():
    rows, y = blobs(25_000)
    fitted = model(epochs=1).fit(X, Y)
    peak = peak_bytes(lambda: fitted.fit(rows, y).predict_proba(rows))
    assert peak < 0.05 * 50_000 * 1024 * 8


def interrupt(t):
    if t > 16_900:
        raise KeyboardInterrupt
    return 0.1


@pytest.mark.parametrize("space", SPACES)
def test_a_failed_call_changes_nothing(space):
    fitted = model("quadratic", **space).partial_fit(X, Y, classes=[-1, 1])
    untouched = pickle.loads(pickle.dumps(fitted))
    failures = [
        ((X * np.nan, Y), {}, ValueError, "NaN"),
        ((X, Y + 1), {}, ValueError, r"labels \[0, 2\]"),
        ((X, Y, [0, 1]), {}, ValueError, "not the same"),
        ((X[:, :1], Y), {}, ValueError, "features"),
        ((X, Y), {"class_weight": "balanced"}, ValueError, "Pass a dict"),
        ((X, Y), {"step_size": lambda t: 50}, FloatingPointError, "diverged"),
    ]
    if space.get("n_components", 1):
        failures.append((blobs(9000), {"averaging": interrupt}, KeyboardInterrupt, None))
    for arguments, changes, error, message in failures:
        with pytest.raises(error, match=message):
            fitted.set_params(**changes).partial_fit(*arguments)
        fitted.set_params(**untouched.get_params())
    expected = untouched.partial_fit(X, Y).decision_function(X)
    np.testing.assert_allclose(fitted.partial_fit(X, Y).decision_function(X), expected, atol=1e-12)


def test_a_failed_first_call_leaves_it_unfitted():
    fresh = model()
    with pytest.raises(ValueError, match="classes must be passed"):
        fresh.partial_fit(X, Y)
    with pytest.raises(ValueError, match="not among"):
        fresh.partial_fit(X, Y, classes=["a", "b"])
    with pytest.raises(NotFittedError):
        fresh.predict(X)


def test_meaningless_problems_are_named():
    with pytest.raises(ds.UnboundedProblemError, match="Scale the loss"):
        model(fit_margin=True).partial_fit(X, Y, classes=[-1, 1])
    with pytest.raises(ds.UnboundedProblemError, match=r"nu_max = 0\.2"):
        model(ds.NuHinge(0.5), fit_margin=True).fit(*blobs(10, negatives=90))
    with pytest.warns(ds.OverlapWarning, match="fit_margin=True"):
        model(ds.NuHinge(0.5)).fit(X, Y)
    with pytest.warns(ds.OverlapWarning, match="raise nu"):
        model(ds.NuHinge(0.1), kernel="linear", fit_margin=True).fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="overshoot"):
        # Each step multiplies the residual by −1.3.
        overshooting = model("quadratic", kernel="linear", fit_intercept=False, step_size=lambda t: 1.15)
        overshooting.set_params(averaging=lambda t: 1).fit([[1], [-1]], [1, -1])


def test_the_kernels_own_space_has_a_limit(monkeypatch):
    monkeypatch.setattr(spaces, "MAX_KERNEL_ROWS", 300)
    fitted = model(n_components=None).fit(X, Y)
    with pytest.raises(ValueError, match="at most 300 rows"):
        fitted.partial_fit(X, Y)


@pytest.mark.parametrize(
    "bad", [{"penalty": 0}, {"epochs": 1.5}, {"step_offset": "fast"}, {"shuffle": "no"}, {"averaging": True}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        model(**bad).fit(X, Y)


def test_the_progress_bar_counts_rows(capsys):
    model(verbose=True, epochs=2).fit(X, Y, np.arange(200) % 2)
    assert "400/400" in capsys.readouterr().err
