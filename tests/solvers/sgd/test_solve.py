import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from dualsets._api.solve import solve_quietly
from dualsets._solvers.sgd import spaces
from tests.cases import BUILT_IN, LOSSES, REFERENCES, blobs, cancer, independent_bounds

REQUIRED = [row for row in REFERENCES if row.radius == 0.5 or not row.fit_margin or row.gamma]


def sgd(problem, **options):
    return solve_quietly(problem._spec, solver="sgd", **{"random_state": 0} | options)


@pytest.mark.parametrize("row", REQUIRED, ids=str)
def test_both_bounds_reach_the_conic_optimum(row):
    solution = sgd(row.problem(), epochs=1000, tol=1e-3)
    row.assert_met(solution, 1e-3 if row.loss._smooth else 3e-3)


@given(
    loss=st.sampled_from(LOSSES),
    form=st.sampled_from([{"radius": 0.5}, {"radius": 50}, {"penalty": 1e-3}, {"penalty": 10}]),
    fitted=st.tuples(st.booleans(), st.booleans()),
    kernel=st.sampled_from([None, ds.RBF(0.5), ds.Polynomial(2, 0.3, 1)]),
    steps=st.sampled_from([1, 17, 3000]),
    seed=st.integers(0, 99),
)
def test_the_certificate_is_true_however_short_the_run(loss, form, fitted, kernel, steps, seed):
    X, y = blobs(15, d=3, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.7, 1.3, 30) * (np.arange(30) % 7 > 0)
    problem = ds.Problem(
        X + 3,
        y,
        loss,
        fit_margin=fitted[0],
        fit_intercept=fitted[1],
        kernel=kernel,
        sample_weight=weights,
        **form,
    )
    solution, exact = sgd(problem, max_iter=steps), solve_quietly(problem._spec)
    bounds = solution.dual_value, solution.primal_value
    assert solution.n_iter <= steps
    assert independent_bounds(problem, solution) == pytest.approx(bounds, rel=1e-6, abs=1e-8)
    assert bounds[0] <= exact.primal_value + 1e-8 and exact.dual_value <= bounds[1] + 1e-8


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_defaults_converge_with_weights_and_a_large_ball(loss):
    # The smooth losses' balls do not bind. The hinges need classes far enough apart for their hulls to part.
    X, y = blobs(shift=0.7 if loss._smooth else 2)
    problem = ds.Problem(X, y, loss, radius=100, sample_weight=np.random.default_rng(0).integers(0, 4, 200))
    optimum = ds.solve(problem).primal_value
    assert sgd(problem, epochs=300).primal_value - optimum < 3e-3 * max(1, abs(optimum))


@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
@pytest.mark.parametrize("scale, shift", [(1e-6, 0), (1e6, 0), (1, 1e5)])
def test_units_do_not_matter(loss, scale, shift):
    X, y = blobs(shift=1.5)
    for plain, moved in (
        ({"radius": 2}, {"radius": 2 / scale}),
        ({"penalty": 0.1}, {"penalty": 0.1 * scale**2}),
    ):
        expected = sgd(ds.Problem(X, y, loss, **plain), epochs=3).decision_function(X)
        solution = sgd(ds.Problem(X * scale + shift, y, loss, **moved), epochs=3)
        np.testing.assert_allclose(solution.decision_function(X * scale + shift), expected, atol=1e-6)


def test_wide_sparse_rows():
    X = sparse.random_array((200, 50_000), density=1e-3, format="csr", rng=np.random.default_rng(0))
    problem = ds.Problem(X, np.arange(200) % 2, ds.TruncatedQuadratic(), penalty=0.1)
    assert ds.solve(problem, solver="sgd", tol=1e-3, random_state=0).status == "optimal"


def test_a_kernel_by_tiles_equals_one_held_whole(monkeypatch):
    problem = ds.Problem(*cancer(), ds.Exponential(), radius=0.3, kernel=ds.RBF(0.03))
    whole = sgd(problem, epochs=2)
    monkeypatch.setattr(spaces, "LARGEST_BLOCK", 10)
    assert sgd(problem, epochs=2).primal_value == pytest.approx(whole.primal_value, abs=1e-10)


def test_a_precomputed_kernel():
    X, y = blobs(30)
    K, weights = ds.RBF(1)(X), np.arange(60) % 4
    direct = sgd(ds.Problem(X, y, ds.Exponential(), kernel=ds.RBF(1), sample_weight=weights), epochs=2)
    problem = ds.Problem(K, y, ds.Exponential(), kernel="precomputed", sample_weight=weights)
    (last,) = sgd(problem, epochs=2, checkpoints=[90]).history
    assert last.coef is None
    np.testing.assert_allclose(last.decision_function(K), direct.decision_function(X), atol=1e-10)


def test_checkpoints_are_the_shorter_runs_and_change_nothing():
    X, y = blobs()
    problem = ds.Problem(X + 50, y, ds.TruncatedQuadratic())
    solution = pickle.loads(pickle.dumps(sgd(problem, epochs=3, checkpoints=np.array([450, 7, 450]))))
    assert [point.t for point in solution.history] == [7, 450] and solution.n_iter == 600
    np.testing.assert_allclose(solution.coef, sgd(problem, epochs=3).coef, atol=1e-12)
    for point in solution.history:
        short = sgd(problem, max_iter=point.t)
        assert [*point.coef, point.intercept, point.margin] == pytest.approx(
            [*short.coef, short.intercept, short.margin]
        )


def test_it_stops_at_the_tolerance_and_warns_short_of_it(capsys):
    problem = ds.Problem(*blobs(), ds.TruncatedQuadratic())
    assert ds.solve(problem, solver="sgd", tol=1e-2, epochs=1000, random_state=0).n_iter < 20_000
    with pytest.warns(ConvergenceWarning, match="epochs"):
        assert ds.solve(problem, solver="sgd", epochs=1, random_state=0, verbose=True).status == "inaccurate"
    assert "gap=" in capsys.readouterr().err


def test_one_seed_gives_one_result():
    problem = ds.Problem(*blobs(), ds.Exponential())
    first, same, other = (sgd(problem, epochs=2, random_state=seed).coef for seed in (1, 1, 2))
    assert np.array_equal(first, same) and not np.array_equal(first, other)


@pytest.mark.parametrize("kernel", [None, ds.RBF(0.5)])
def test_a_start_is_used(kernel):
    X, y = blobs()
    problem = ds.Problem(X + 50, y, ds.TruncatedQuadratic(), radius=2, kernel=kernel)
    exact = ds.solve(problem, tol=1e-9)
    assert ds.solve(problem, solver="sgd", start=exact).n_iter == 0
    nearby, short = problem.replace(radius=1.9), {"epochs": 1, "step_size": lambda t: 1e-7}
    assert sgd(nearby, start=exact, **short).gap < 0.02 * sgd(nearby, **short).gap
    other_space = problem.replace(kernel=None if kernel else ds.RBF(1))
    assert sgd(other_space, start=exact, epochs=50).relative_gap < 0.1


@pytest.mark.parametrize("loss", [ds.Quadratic(), ds.TruncatedQuadratic(), ds.Exponential()], ids=repr)
def test_divergence_is_reported(loss):
    with pytest.raises(FloatingPointError, match="diverged at step"):
        sgd(ds.Problem(*blobs(), loss, penalty=1e-3), epochs=1, step_size=lambda t: 30 / np.sqrt(t))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"epochs": 0}, "epochs"),
        ({"step_size": 0.1}, "function of the step"),
        ({"step_size": lambda t: 2 - t}, r"step_size\(3\) is -1"),
        ({"step_size": lambda t: np.nan}, r"step_size\(1\) is nan"),
        ({"averaging": lambda t: t}, r"averaging\(2\) is 2"),
        ({"checkpoints": 5}, "list of steps"),
        ({"checkpoints": [1.5]}, "integer"),
        ({"checkpoints": [201], "epochs": 1}, "beyond the run's 200 steps"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sgd(ds.Problem(*blobs(), ds.Exponential()), **options)
