"""The options of `solve`, and paths."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from tests.cases import assert_certified, blobs, cancer, independent_bounds

KERNELS = [None, ds.RBF(0.03)]


@pytest.mark.parametrize("kernel", KERNELS)
def test_an_unfinished_solve_warns_and_still_brackets_the_optimum(kernel):
    problem = ds.Problem(*cancer(), ds.NuHinge(0.3), kernel=kernel)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        rough = ds.solve(problem, max_iter=1)
    assert (rough.status, rough.n_iter) == ("inaccurate", 1)
    assert rough.dual_value < ds.solve(problem).primal_value < rough.primal_value


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_tight_tolerance_is_met(kernel):
    assert ds.solve(ds.Problem(*cancer(), ds.NuHinge(0.3), kernel=kernel), tol=1e-11).relative_gap <= 1e-11


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_progress_bar_shows_the_gap(kernel, capsys):
    problem = ds.Problem(*cancer(), ds.Exponential(), kernel=kernel)
    ds.solve(problem)
    assert capsys.readouterr() == ("", "")
    solution = ds.solve(problem, verbose=True)
    assert f"gap={solution.relative_gap:.1e}" in capsys.readouterr().err


@pytest.mark.parametrize("kernel", [None, ds.RBF(0.1)])
@pytest.mark.parametrize("loss", [ds.NuHinge(0.5), ds.TruncatedQuadratic(), 4 * ds.Logistic()], ids=repr)
def test_a_path_is_certified_in_fewer_steps(kernel, loss):
    base = ds.Problem(*blobs(550, d=8), loss, kernel=kernel)
    problems = [base.replace(radius=radius) for radius in np.geomspace(0.5, 2, 7)]
    path = ds.solve_path(problems)
    for problem, solution in zip(problems, path, strict=True):
        assert_certified(problem, solution)
    assert sum(s.n_iter for s in path[3:]) < 0.7 * sum(ds.solve(problem).n_iter for problem in problems[3:])


@pytest.mark.parametrize("kernel", KERNELS)
def test_any_solution_on_as_many_rows_is_a_safe_start(kernel):
    X, y = cancer()
    base = ds.Problem(X, y, ds.NuHinge(0.3), kernel=kernel)
    problems = [
        base,
        base.replace(loss=ds.NuHinge(0.2)),
        base.replace(loss=ds.NuHinge(0.6)),
        base.replace(X=X[::-1] + 1, y=y[::-1]),
        base.replace(loss=ds.Quadratic(), penalty=0.1, fit_margin=False),
        base.replace(loss=ds.Exponential(), fit_intercept=False, sample_weight=np.arange(len(y)) % 3),
        base.replace(kernel=ds.RBF(0.1)),
        base.replace(y=1 - y),
    ]
    for problem, solution in zip(problems, ds.solve_path(problems), strict=True):
        assert_certified(problem, solution)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"solver": "newton"}, ValueError, "'auto', 'primal', 'dual', 'sgd'"),
        ({"epochs": 3}, TypeError, "no option 'epochs'"),
        ({"solver": "primal", "max_iters": 3}, TypeError, "max_iter,"),
        ({"near": 1.0}, TypeError, "no option 'near'"),
        ({"tol": -1}, ValueError, "tol must be"),
        ({"max_iter": -1}, ValueError, "max_iter must be"),
        ({"start": np.zeros(2)}, TypeError, "earlier Solution"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        ds.solve(ds.Problem(*blobs(10), ds.Exponential()), **options)


def test_a_start_of_another_shape_is_refused():
    start = ds.solve(ds.Problem(*blobs(9), ds.Exponential()))
    with pytest.raises(ValueError, match="shape"):
        ds.solve(ds.Problem(*blobs(10), ds.Exponential()), start=start)


def test_a_long_kernel_path_keeps_true_bounds():
    """Each solution's scores are extrapolated from the last ones', which compounds their rounding."""
    base = ds.Problem(*blobs(60, d=3), ds.TruncatedQuadratic(), kernel=ds.RBF(0.5))
    problems = [base.replace(radius=radius) for radius in np.geomspace(0.1, 100, 200)]
    for problem, solution in zip(problems, ds.solve_path(problems), strict=True):
        expected = independent_bounds(problem, solution)
        assert (solution.dual_value, solution.primal_value) == pytest.approx(expected, rel=0, abs=2e-10)


def test_a_path_may_change_its_rows():
    problems = [ds.Problem(*blobs(n), ds.Exponential()) for n in (10, 20)]
    assert [len(solution.alpha) for solution in ds.solve_path(problems)] == [20, 40]
