"""One far row, one huge column or one light row decides nothing for the others."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from tests.cases import assert_certified, blobs
from tests.hard_inputs.routes import make
from tests.robust_cases import assert_robustly_certified

X, Y = blobs(60, d=5, shift=3)


def with_cell(value, row=3, rows=X):
    rows = rows.copy()
    rows[row, 0] = value
    return rows


@pytest.mark.parametrize(("value", "row"), [(300, 3), (1e4, 3), (1e4, 70)])
def test_a_far_row_does_not_make_polynomial_hulls_meet(value, row):
    model = ds.NuSVC(0.1, kernel="poly").fit(rows := with_cell(value, row), Y)
    assert model.nu_ == 0.1 and model.score(rows, Y) > 0.98


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("route", ["linear", "primal", "nu-linear", "precomputed"])
def test_a_far_row_on_its_own_side_changes_nothing(route, container):
    """Once it is beyond the margin, its loss is 0 however far it goes."""
    scores = []
    for value in 1e3, 1e9:
        rows = with_cell(value)
        if route == "precomputed":
            rows = rows @ rows.T
        model = ds.NuSVC(kernel=route) if route == "precomputed" else make(route)
        scores.append(np.delete(model.fit(container(rows), Y).decision_function(rows), 3))
    assert_allclose(*scores, atol=1e-2 * np.abs(scores[0]).max())


def test_a_far_row_does_not_stiffen_a_norm():
    rows = X * np.r_[1e8, np.ones(119)][:, None]
    lasso = ds.Problem(rows, Y, ds.TruncatedQuadratic(), norm=1, norm_penalty=0.02, fit_margin=False)
    without = ds.solve(lasso.replace(X=X * np.r_[100, np.ones(119)][:, None]))
    assert ds.solve(lasso, max_iter=150).primal_value == pytest.approx(without.primal_value, rel=2e-6)


@pytest.mark.parametrize("settings", [{"norm_penalty": 0.05}, {"radius": 1}], ids=str)
@pytest.mark.parametrize("value", [1e8, -1e8])
def test_an_l1_norm_keeps_the_tiny_weight_that_holds_a_far_cell(value, settings):
    rows, y = blobs(100, d=5, shift=1.5)
    rows[3], rows[3, 4] = -rows[3], value
    problem = ds.Problem(rows, y, ds.Hinge(), norm=1, fit_margin=False, **settings)
    assert_robustly_certified(problem, solution := ds.solve(problem))
    assert solution.coef[4] * value > 1
    # A weight of 100/value costs under 1e-6 of the objective, so only a finer tolerance bounds it above.
    assert 1 < ds.solve(problem, tol=3e-8).coef[4] * value < 10


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", [None, ds.RBF(0.1)])
@pytest.mark.parametrize("loss", [ds.Hinge(), ds.Logistic(), ds.TruncatedQuadratic()], ids=repr)
def test_a_tiny_loss_does_not_make_the_sets_meet(loss, kernel):
    problem = ds.Problem(X, Y, loss, fit_margin=False, kernel=kernel)
    optimum, tiny = ds.solve(problem).primal_value, ds.solve(problem.replace(loss=1e-30 * loss))
    assert not tiny.overlap
    assert tiny.status == "inaccurate" or 1e30 * tiny.primal_value == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_a_scale_beyond_the_limit_is_refused(scale):
    with pytest.raises(ValueError, match=r"from 1e-100 to 1e\+100"):
        scale * ds.Hinge()


def test_the_spread_leaves_out_far_rows_and_no_others():
    def radius(rows, **options):
        """That of a hinge with ρ fitted is 3/spread."""
        return ds.UncertaintySetClassifier(ds.NuHinge(0.8), **options).fit(rows, Y).radius_

    far = with_cell(1e4, 5, with_cell(1e8))
    for options in {}, {"kernel": lambda A, B: A @ B.T}:
        assert radius(far, **options) == pytest.approx(radius(X, **options), rel=0.02)
    chosen = (ds.UncertaintySetClassifier().fit(rows, Y).radius_ for rows in (far, X))
    assert np.divide(*chosen) == pytest.approx(1, rel=0.1)
    skewed = X * np.exp(np.random.default_rng(0).normal(0, 0.7, (120, 1)))
    ratio = np.sqrt(X.var(axis=0).sum() / skewed.var(axis=0).sum())
    assert radius(skewed) / radius(X) == pytest.approx(ratio)


@pytest.mark.parametrize("value", [99999, 1e7])
@pytest.mark.parametrize("loss", ["truncated_quadratic", "logistic"])
def test_a_far_row_that_flattens_the_rbf_kernel_leaves_a_certificate(loss, value):
    """Such a kernel is all but linear, so that the linear classifier is an independent reference."""
    rows, y = blobs(150, d=5)
    model = ds.UncertaintySetClassifier(loss, kernel="rbf").fit(with_cell(value, rows=rows), y)
    linear = ds.UncertaintySetClassifier(loss).fit(rows, y)
    assert model.solution_.status == "optimal"
    assert np.mean(model.predict(rows) == linear.predict(rows)) > 0.97


def test_a_flat_kernels_bounds_hold_in_extended_precision():
    rows, y = blobs(40, d=3)
    problem = ds.Problem(rows, y, ds.Exponential(), radius=3e4, kernel=ds.RBF(1e-7))
    solution = ds.solve(problem)
    signed = (solution.alpha * y).astype(np.longdouble)
    less_one = np.expm1(-1e-7 * np.square(rows[:, None] - rows.astype(np.longdouble)).sum(axis=2))
    dual = -problem.loss.conjugate(80 * solution.alpha).mean() - 3e4 * np.sqrt(signed @ less_one @ signed)
    primal = np.exp(solution.margin - y * solution.decision_function(rows)).mean() - 2 * solution.margin
    assert solution.status == "optimal"
    assert_allclose([dual, primal], [solution.dual_value, solution.primal_value], rtol=1e-7)


def test_classes_for_which_the_kernel_is_flat_vote_with_the_others():
    rows, y = np.r_[1e-3 * X, X[:60] + 1], np.r_[Y, np.full(60, 2)]
    rows[:60:2, 1] += 1e-9
    model = ds.UncertaintySetClassifier(kernel="rbf", gamma=0.1).fit(np.r_[rows, X[:70]], np.r_[y, [3] * 70])
    pairs = np.stack([solution.decision_function(rows) for solution in model.solution_], axis=1)
    assert_allclose(model._scores(rows), pairs, atol=1e-6 * np.abs(pairs).max())
    assert model.score(rows[:120], Y) > 0.98


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_few_wide_rows_that_are_badly_conditioned(container):
    random = np.random.default_rng(0)
    y, twice = random.permutation(30) % 2, np.tile(random.standard_normal((15, 1001)), (2, 1))
    uneven = random.standard_normal((30, 1200)) * 10 ** random.uniform(-6, 6, 1200)
    for problem in (
        ds.Problem(container(twice), y, ds.Hinge(), penalty=1e-5, fit_margin=False),
        ds.Problem(container(uneven), y, ds.Quadratic(), penalty=1e-3),
    ):
        assert_certified(problem, solution := ds.solve(problem))
        nearby = problem.replace(penalty=2 * problem.penalty)
        assert_certified(nearby, ds.solve(nearby, start=solution))


@pytest.mark.parametrize("seed", range(3))
def test_weights_from_tiny_to_huge_under_a_steep_loss(seed):
    random = np.random.default_rng(seed)
    rows, weights = random.standard_normal((100, 60)), 10 ** random.uniform(-8, 8, 100)
    problem = ds.Problem(rows, np.arange(100) % 2, ds.Exponential(), penalty=1e-3, sample_weight=weights)
    assert_certified(problem, ds.solve(problem))


@pytest.mark.parametrize("kernel", [None, ds.RBF(0.02)], ids=str)
@pytest.mark.parametrize("solver", ["auto", "primal", "dual", "sgd"])
def test_an_unfinished_solver_is_never_worse_than_w_0(solver, kernel):
    rows, y = blobs(40, d=30, shift=0.3)
    problem = ds.Problem(rows, y, ds.Exponential(), penalty=1e-5, kernel=kernel)
    with pytest.warns(ConvergenceWarning):
        solution = ds.solve(problem, solver=solver, max_iter=1 if solver == "auto" else 3)
    risk = np.exp(solution.margin - y * solution.decision_function(rows)).mean() - 2 * solution.margin
    assert risk <= solution.primal_value + 1e-9 <= 2 - 2 * np.log(2) + 2e-9
