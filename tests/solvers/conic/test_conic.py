import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from tests.cases import BUILT_IN, LINEAR_REFERENCES, REFERENCES, Cubic, blobs, independent_bounds

X, y = blobs(25, 3)
WEIGHTS = np.random.default_rng(0).integers(0, 4, 50)
SOLVERS = [name for name in ("CLARABEL", "ECOS", "SCS") if name in cp.installed_solvers()]
both_sides = pytest.mark.parametrize("side", ["primal", "dual"])


def assert_optimal(problem, side, **options):
    solution, native = ds.solve(problem, solver=side, **options), ds.solve(problem)
    assert solution.status == "optimal"
    assert_allclose(independent_bounds(problem, solution), native.primal_value, rtol=3e-6)
    return solution


@both_sides
@pytest.mark.parametrize("row", LINEAR_REFERENCES, ids=str)
def test_references(row, side, monkeypatch):
    monkeypatch.setattr("dualsets._solvers.newton.newton_points", None)
    row.assert_met(ds.solve(row.problem(), solver=side))


def test_a_kernel_reference():
    row = next(row for row in REFERENCES if row.gamma and row.loss == ds.Quadratic())
    row.assert_met(ds.solve(row.problem(), solver="primal"))


@both_sides
@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
def test_kernels(loss, side):
    assert_optimal(ds.Problem(X, y, loss, radius=3, kernel=ds.RBF(0.4), sample_weight=WEIGHTS), side)


@both_sides
@pytest.mark.parametrize("name", SOLVERS)
def test_each_solver_and_its_limit_on_steps(name, side):
    for loss in (ds.NuHinge(0.6), ds.TruncatedQuadratic(), ds.Exponential()):
        problem = ds.Problem(X, y, loss, radius=0.5)
        assert_optimal(problem, side, conic_solver=name)
    with pytest.warns(ConvergenceWarning):
        early = ds.solve(problem, solver=side, conic_solver=name, max_iter=5)
    assert early.n_iter <= 5
    assert early.dual_value < ds.solve(problem).primal_value < early.primal_value


@both_sides
@pytest.mark.parametrize("loss", [ds.NuHinge(0.6), ds.Exponential()], ids=repr)
def test_awkward_data(loss, side):
    for rows in (X * 1e-6, X * 1e4, X + 1e6, sparse.csr_array(X * (X > 0))):
        assert_optimal(ds.Problem(rows, y, loss, sample_weight=WEIGHTS), side)
    rows, labels = load_breast_cancer(return_X_y=True)
    assert_optimal(ds.Problem(rows[::5], labels[::5], loss), side)


@both_sides
def test_the_classifier_survives_when_the_closest_points_coincide(side):
    problem = ds.Problem(X, y, ds.Exponential(), radius=100)
    solution = assert_optimal(problem, side)
    assert solution.distance < 1e-7 and not solution.overlap
    assert_allclose(solution.coef, ds.solve(problem, tol=1e-12).coef, atol=1e-3)


@both_sides
def test_overlap(side):
    solution = ds.solve(ds.Problem(*blobs(40, shift=0.2), ds.NuHinge(0.1)), solver=side)
    assert solution.overlap and solution.status == "optimal" and not solution.coef.any()


@both_sides
def test_an_indefinite_kernel_is_uncertified(side):
    problem = ds.Problem(np.tanh(X @ X.T + 1), y, ds.NuHinge(0.6), kernel="precomputed")
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        assert ds.solve(problem, solver=side).status == "uncertified"


def test_a_changed_primal_is_the_program_written_by_hand():
    rows, p = 10 * X + 500, WEIGHTS / WEIGHTS.sum()
    program = ds.primal_program(ds.Problem(rows, y, ds.NuHinge(0.6), radius=0.2, sample_weight=WEIGHTS))
    solution = program.solve([program.coef[1] >= 0.05, program.margin <= 1], 0.5 * cp.norm1(program.coef))
    w, b, rho = cp.Variable(3), cp.Variable(), cp.Variable()
    objective = p @ cp.pos(rho - cp.multiply(y, 10 * X @ w + b)) / 0.3 - 2 * rho + 0.5 * cp.norm1(w)
    cp.Problem(cp.Minimize(objective), [cp.norm(w) <= 0.2, w[1] >= 0.05, rho <= 1]).solve("CLARABEL")
    assert solution.status == "uncertified"
    assert_allclose(solution.coef, w.value, atol=1e-5)
    assert_allclose(program.scores.value, solution.decision_function(rows), atol=1e-7)
    assert program.intercept.value == pytest.approx(solution.intercept)
    assert program.solve().status == "optimal"


def test_a_kernel_programs_scores_cover_rows_without_weight():
    problem = ds.Problem(X, y, ds.TruncatedQuadratic(), kernel=ds.RBF(0.4), sample_weight=WEIGHTS)
    program, row = ds.primal_program(problem), int(np.flatnonzero(WEIGHTS == 0)[0])
    solution = program.solve([program.scores[row] == -2])
    assert program.coef is None
    assert solution.decision_function(X)[row] == pytest.approx(-2, abs=1e-6)


def test_capping_the_duals_weights_raises_nu():
    rows = 10 * X + 500
    program = ds.dual_program(ds.Problem(rows, y, ds.NuHinge(0.2), sample_weight=WEIGHTS))
    solution = program.solve([program.alpha <= 2 / 0.61 * WEIGHTS / WEIGHTS.sum()])
    expected = ds.solve(ds.Problem(rows, y, ds.NuHinge(0.61), sample_weight=WEIGHTS), tol=1e-10)
    assert_allclose(solution.decision_function(rows), expected.decision_function(rows), atol=1e-3)
    assert_allclose([z.value for z in program.points], expected.closest_points, atol=1e-3)


def test_fixing_the_duals_levels_gives_the_classical_distance():
    problem = ds.Problem(X, y, 4 * ds.Logistic())
    program, sets = ds.dual_program(problem), [U[U.min_level + 0.1] for U in problem.sets]
    solution = program.solve(
        [c == U.min_level + 0.1 for c, U in zip(program.levels, problem.sets, strict=True)]
    )
    assert solution.distance == pytest.approx(ds.minimum_distance(*sets).distance, rel=1e-6)
    assert ds.dual_program(problem.replace(fit_margin=False)).points is None


def test_bad_changes_are_named():
    program = ds.primal_program(ds.Problem(X, y, ds.NuHinge(0.6)))
    with pytest.raises(ValueError, match="No point meets"):
        program.solve([program.coef[0] >= 2])
    with pytest.raises(ValueError, match="unbounded"):
        program.solve(extra_objective=10 * program.margin)
    with pytest.raises(ValueError, match="convex"):
        program.solve([cp.norm(program.coef) >= 1])
    with pytest.raises(TypeError, match="CVXPY constraints"):
        program.solve([True])
    with pytest.raises(ValueError, match="same program"):
        ds.primal_program(ds.Problem(X, y, ds.NuHinge(0.6))).solve([program.coef >= 0])


@both_sides
def test_refusals(side, monkeypatch, tmp_path):
    problem = ds.Problem(X, y, ds.Exponential())
    with pytest.raises(
        NotImplementedError, match=" expression" if side == "primal" else "conjugate_expression"
    ):
        ds.solve(problem.replace(loss=Cubic()), solver=side)
    with pytest.raises(ValueError, match="'CLARABEL', 'ECOS', 'SCS'"):
        ds.solve(problem, solver=side, conic_solver="OSQP")
    with pytest.raises(ValueError, match=r'GB.*solver="auto"'):
        ds.solve(ds.Problem(*blobs(3000), ds.Exponential(), kernel=ds.RBF(1)), solver=side)
    monkeypatch.setattr(cp, "installed_solvers", lambda: ["CLARABEL"])
    with pytest.raises(ValueError, match="pip install ecos"):
        ds.solve(problem, solver=side, conic_solver="ECOS")
    monkeypatch.setattr("dualsets._rows.source.SMALL_BYTES", 0)
    np.save(tmp_path / "X.npy", X)
    with pytest.raises(ValueError, match="needs all the rows in memory"):
        ds.solve(problem.replace(X=np.load(tmp_path / "X.npy", mmap_mode="r")), solver=side)


def test_a_changed_program_whose_optimum_is_zero_warns():
    program = ds.dual_program(ds.Problem(X, y, ds.TruncatedQuadratic()))
    with pytest.warns(ds.OverlapWarning, match="w = 0"):
        program.solve([program.levels[0] == 5, program.levels[1] == 5])
