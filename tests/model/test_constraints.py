"""Problems with linear constraints on w."""

import pickle

import cvxpy as cp
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import dualsets as ds
from tests.cases import blobs, cancer
from tests.constrained_cases import assert_met, covariance, random_problem, rising

CANCER, TARGET = cancer()
KINDS = {
    "signs": Bounds(-np.inf, 0),
    "box": Bounds(-0.2, 0.2),
    "order": rising(10, 30),
    "covariance": covariance(CANCER, CANCER[:, 1] > 0, 0.1),
}
# At penalty 0.01, from programs written apart from this library.
OPTIMA = {
    "hinge": [0.07896920, 0.09269681, 0.06907026, 0.25694638],
    "logistic": [0.10690859, 0.16363469, 0.10119242, 0.29764337],
}
X, y = blobs(60, 4, 1.0, 0)


def on_cancer(constraints, loss="hinge", rows=CANCER):
    return ds.Problem(rows, TARGET, loss, penalty=0.01, fit_margin=False, constraints=constraints)


@pytest.mark.parametrize("loss", OPTIMA)
@pytest.mark.parametrize(("number", "kind"), list(enumerate(KINDS)))
def test_reference_optima_on_each_route(loss, number, kind):
    report = ds.verify_duality(on_cancer(KINDS[kind], loss))
    assert report.ok and len(report.solutions) == 3
    for s in report.solutions.values():
        assert s.primal_value == pytest.approx(OPTIMA[loss][number], rel=1.2e-6)
        assert_met(KINDS[kind], s.coef)


@pytest.mark.parametrize("solver", ["auto", "primal", "dual"])
@pytest.mark.parametrize("loss", OPTIMA)
@pytest.mark.parametrize(("kind", "bound"), [("signs", 0.0), ("box", 0.2)])
def test_a_coefficient_at_its_bound_is_exactly_there(solver, loss, kind, bound):
    off = abs(abs(ds.solve(on_cancer(KINDS[kind], loss), solver=solver).coef) - bound)
    assert (off == 0).sum() >= 5
    assert off[off > 0].min() > 1e-4


@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning")
@pytest.mark.parametrize("seed", [*range(30), 1524])  # In the last, b's curvature rounds to below 0.
def test_an_outsider_confirms_the_certificate(seed):
    """The optimum of the unconstrained program, with the constraints added by hand, is between the bounds."""
    s = ds.solve(problem := random_problem(seed))
    assert_met(problem.constraints, s.coef)
    assert problem.objective(s.coef, s.intercept, s.margin) == pytest.approx(
        s.primal_value, rel=1e-8, abs=1e-12
    )
    program, rules = ds.primal_program(problem.replace(constraints=None)), []
    for each in problem.constraints:
        A = np.eye(len(s.coef)) if isinstance(each, Bounds) else sparse.csr_array(each.A).toarray()
        sizes = np.linalg.norm(A, axis=1) + 1e-300
        for sign, limits in (1, each.ub), (-1, each.lb):
            if (finite := np.isfinite(limits)).any():
                rules.append(
                    sign * (A / sizes[:, None])[finite] @ program.coef <= (sign * limits / sizes)[finite]
                )
    assert program.solve(constraints=rules).primal_value == pytest.approx(s.primal_value, rel=2e-5, abs=1e-6)


def test_with_signs_the_distance_counts_only_the_allowed_directions():
    rows = X + np.outer(y, [0, -1, 0.5, 0])
    s = ds.solve(ds.Problem(rows, y, ds.NuHinge(0.7), constraints=Bounds(0, np.inf)), tol=1e-10)
    difference = np.maximum(np.subtract(*s.closest_points), 0)
    assert s.distance == pytest.approx(np.linalg.norm(difference), rel=1e-6)
    assert_allclose(s.coef, difference / s.distance, atol=1e-4)
    assert s.coef[1] == 0


def test_an_equality_is_a_merged_column():
    tied = ds.solve(ds.Problem(X, y, "quadratic", constraints=LinearConstraint([1, -1, 0, 0], 0, 0)))
    merged = ds.solve(ds.Problem(np.c_[X[:, :2].sum(axis=1) / 2**0.5, X[:, 2:]], y, "quadratic"))
    assert tied.primal_value == pytest.approx(merged.primal_value, rel=2e-6)
    assert tied.coef[0] == pytest.approx(tied.coef[1], rel=1e-9)


@pytest.mark.parametrize("solver", ["auto", "primal", "dual"])
def test_redundant_and_badly_scaled_rows_change_nothing(solver):
    A = KINDS["order"].A
    rows = np.r_[A * 1e-200, A * 1e200, A[:-1] + A[1:], np.zeros((1, 30))]
    s = ds.solve(on_cancer(LinearConstraint(rows, 0, np.inf)), solver=solver)
    assert s.primal_value == pytest.approx(OPTIMA["hinge"][2], rel=1.2e-6)


@pytest.mark.parametrize("solver", ["auto", "primal", "dual"])
def test_an_empty_column_that_a_constraint_names_stays(solver):
    """w₀ ≤ w₅₀₀₀ makes the empty column pay half the penalty of the first."""
    rows = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 6000))], format="csr")
    A = sparse.csr_array(([1.0, -1.0], ([0, 0], [0, 5000])), shape=(1, 6004))
    stated = {"loss": "hinge", "penalty": 0.1, "fit_margin": False}
    s = ds.solve(ds.Problem(rows, y, constraints=LinearConstraint(A, -np.inf, 0), **stated), solver=solver)
    same = ds.solve(ds.Problem(X / [2**0.5, 1, 1, 1], y, **stated))
    assert s.primal_value == pytest.approx(same.primal_value, rel=2e-6)
    assert s.coef[5000] == pytest.approx(s.coef[0]) and s.coef[0] > 0.1


@pytest.mark.parametrize(("number", "kind"), list(enumerate(KINDS)))
def test_rows_in_blocks(number, kind):
    s = ds.solve(on_cancer(KINDS[kind], rows=da.from_array(CANCER, chunks=(300, -1))))
    assert s.primal_value == pytest.approx(OPTIMA["hinge"][number], rel=1.2e-6)


def test_a_path_and_a_pickle_keep_the_constraints():
    problem = pickle.loads(pickle.dumps(on_cancer(KINDS["box"])))
    problems = [
        *(problem.replace(penalty=p) for p in (1, 0.1, 0.01)),
        problem.replace(constraints=KINDS["signs"]),
    ]
    values = [s.primal_value for s in ds.solve_path(problems)]
    assert values[2:] == pytest.approx(OPTIMA["hinge"][1::-1], rel=1.2e-6)


def test_a_users_addition_joins_the_constraints():
    program = ds.primal_program(on_cancer(KINDS["signs"]))
    s = program.solve(constraints=[cp.norm(program.coef, 1) <= 1])
    assert s.status == "uncertified" and s.coef.max() <= 0 and abs(s.coef).sum() <= 1 + 1e-6


def test_the_objective_is_infinite_outside():
    problem = on_cancer([KINDS["signs"], KINDS["order"]])
    w = np.full(30, -0.1)
    assert problem.objective(w) == problem.replace(constraints=None).objective(w)
    assert (
        problem.objective(w + 0.2 * np.eye(30)[20]) == problem.objective(w - 1e-6 * np.eye(30)[5]) == np.inf
    )


def test_the_callers_constraints_are_copied():
    bounds = Bounds(np.zeros(4), np.full(4, 0.1))
    problem = ds.Problem(X, y, "quadratic", constraints=bounds)
    bounds.ub[:] = 5
    assert ds.solve(problem.replace(radius=3)).coef.max() == 0.1


@pytest.mark.parametrize(
    ("constraints", "error", "message"),
    [
        (Bounds(np.zeros(5), np.inf), ValueError, r"shape \(5,\) for 4 columns"),
        (LinearConstraint(np.ones((2, 3)), 0, 1), ValueError, "3 entries, and X has 4"),
        (
            LinearConstraint([[1, 1, 0, 0], [1, np.nan, 0, 0]], 0, 1),
            ValueError,
            "Row 1 of constraints has nan",
        ),
        ([Bounds(), Bounds([0, 0, np.nan, 0])], ValueError, r"column 2 of constraints\[1\] is NaN"),
        (LinearConstraint(np.ones((2, 4)), [0, 1], 2), ValueError, "row 1 of constraints exclude w = 0"),
        (Bounds(-2, -1), ValueError, "column 0 of constraints exclude w = 0"),
        ({"type": "ineq"}, TypeError, "Bounds or LinearConstraint"),
    ],
)
def test_bad_constraints_are_named(constraints, error, message):
    with pytest.raises(error, match=message):
        ds.Problem(X, y, "quadratic", constraints=constraints)


def test_what_cannot_combine_is_refused():
    with pytest.raises(ValueError, match="linear kernel"):
        ds.Problem(X, y, "quadratic", kernel="rbf", constraints=Bounds(0))
    with pytest.raises(ValueError, match="constraints"):
        ds.solve(ds.Problem(X, y, "quadratic", constraints=Bounds(0)), solver="sgd")
