"""Warm starts along a path, against cold fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import dualsets as ds
from dualsets._solvers.warm_start import extrapolate
from tests.cases import assert_certified

generator = np.random.default_rng(0)
y = generator.choice([-1, 1], 160, p=[0.6, 0.4])
X = generator.standard_normal((160, 4)) + 0.6 * y[:, None] + [0, 0, 0, 50]
WEIGHTS = generator.integers(0, 4, len(y))


def assert_matches_cold_fits(problems):
    cold = [ds.solve(problem) for problem in problems[::3]]
    solutions = ds.solve_path(problems)
    for problem, solution in zip(problems, solutions, strict=True):
        assert_certified(problem, solution)
    for warm, alone in zip(solutions[::3], cold, strict=True):
        assert warm.primal_value == pytest.approx(alone.primal_value, rel=3e-6)
    return solutions


@pytest.mark.parametrize("kernel", [None, ds.RBF(0.3)], ids=["linear", "rbf"])
@pytest.mark.parametrize(
    ("loss", "name", "settings"),
    [
        (ds.TruncatedQuadratic(), "radius", {"sample_weight": WEIGHTS}),
        (ds.Exponential(), "penalty", {"fit_intercept": False}),
        (ds.Logistic(), "penalty", {"fit_margin": False}),
        (ds.Quadratic(), "radius", {"fit_margin": False, "fit_intercept": False}),
    ],
)
def test_a_smooth_path_is_continued(loss, name, settings, kernel, monkeypatch):
    if kernel is None:
        # Newton's method itself must do, without the augmented Lagrangian.
        monkeypatch.setattr("dualsets._solvers.newton.objective.Envelope", None)
    values = np.geomspace(0.3, 10, 10) if name == "radius" else np.geomspace(1, 1e-3, 10)
    problems = [ds.Problem(X - X.mean(0), y, loss, kernel=kernel, **settings, **{name: v}) for v in values]
    assert_matches_cold_fits(problems)


@pytest.mark.parametrize("rows", [X, sparse.csr_array(X)], ids=["dense", "sparse"])
@pytest.mark.parametrize("fit_margin", [False, True])
def test_a_linear_svm_path_matches_cold_fits(rows, fit_margin):
    problem = ds.Problem(rows, y, ds.Hinge(), penalty=1, fit_margin=False, sample_weight=WEIGHTS)
    problems = [problem.replace(penalty=penalty) for penalty in np.geomspace(3, 0.01, 7)]
    if fit_margin:
        problems = [problem.replace(loss=ds.NuHinge(nu), fit_margin=True) for nu in np.linspace(0.7, 0.4, 7)]
    assert_matches_cold_fits(problems)


def test_a_path_may_wander_and_change_its_problem():
    base = ds.Problem(X, y, ds.TruncatedQuadratic())
    changes = [
        {"radius": 1e4},
        {"radius": 1e-3},
        {"radius": 1e-3},
        {"penalty": 1e-6},
        {"y": -y},
        {"sample_weight": WEIGHTS},
        {"loss": ds.NuHinge(0.05)},
        {"loss": ds.NuHinge(0.6)},
        {"loss": ds.NuHinge(0.6), "X": X[::-1] * 2, "y": y[::-1]},
        {"kernel": ds.RBF(1e-3), "radius": 300},
        {"kernel": ds.RBF(1.0)},
        {"kernel": ds.RBF(1.0), "X": X[:, ::-1] / 2},
    ]
    problems = [base.replace(**change) for change in changes]
    for problem, solution in zip(problems, ds.solve_path(problems), strict=True):
        assert_certified(problem, solution)


def test_problems_made_apart_keep_their_own_column_names_and_labels():
    tables = [pd.DataFrame(X, columns=list(names)) for names in ("abcd", "abcd", "wxyz", "wxyz")]
    labels = [y, y, y, np.where(y > 0, "yes", "no")]
    solutions = ds.solve_path(map(ds.Problem, tables, labels, [ds.Exponential()] * 4))
    for table, given, solution in zip(tables, labels, solutions, strict=True):
        assert np.mean(solution.predict(table) == given) > 0.8


def test_the_augmented_lagrangian_finishes_what_unsmoothed_steps_leave(monkeypatch):
    monkeypatch.setattr("dualsets._solvers.newton.solver._UNSMOOTHED_STEPS", 1)
    problems = [ds.Problem(X, y, ds.Exponential(), radius=radius) for radius in (1, 3)]
    assert [solution.status for solution in ds.solve_path(problems)] == ["optimal"] * 2


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        (ds.Problem(X, y, ds.Logistic(), norm=1, norm_penalty=1, fit_margin=False), "norm_penalty"),
        (ds.Problem(X, y, ds.Exponential(), perturbation=WEIGHTS / 20, penalty=1), "penalty"),
        (ds.WassersteinProblem(X, y, ds.Logistic()), "epsilon"),
    ],
)
def test_paths_with_norms_and_adversaries_save_half_the_steps(problem, name):
    problems = [problem.replace(**{name: value}) for value in np.geomspace(0.05, 0.005, 10)]
    warm = sum(solution.n_iter for solution in ds.solve_path(problems))
    assert warm < 0.5 * sum(ds.solve(each).n_iter for each in problems)


def test_extrapolation_is_exact_for_a_cubic_and_ignores_points_off_the_way():
    known = {t: np.array([t**3, 1.0]) for t in (9.0, 0.0, 1.0, 2.5, 3.0)}
    np.testing.assert_allclose(extrapolate(known, 4.0), [64, 1])
    for here in (3.0, 2.0, 40.0):
        np.testing.assert_array_equal(extrapolate(known, here), known[3.0])
