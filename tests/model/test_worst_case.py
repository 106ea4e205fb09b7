"""The worst distribution in a Wasserstein ball, against a transport problem that is written out here."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import optimize, sparse
from scipy.spatial.distance import cdist

import dualsets as ds
from tests.cases import blobs
from tests.model.test_wasserstein import random_ball, worst_case_risk


class Tilted(ds.Loss):
    """It falls faster than it rises, so the adversary does best to make a row too right."""

    def value(self, z):
        return np.maximum(1 + z, -3 * (1 + z))

    def derivative(self, z):
        return np.where(z > -1, 1.0, -3.0)


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def transport_cost(problem, rows, labels, weights):
    """The Wasserstein distance from the sample, by a linear program over the plan."""
    p = np.ones(len(problem.y)) if problem.sample_weight is None else problem.sample_weight
    costs = cdist(dense(problem.X), dense(rows), "minkowski", p=problem.transport_norm)
    costs = (costs + np.where(problem.y[:, None] == labels, 0, problem.label_cost)) / problem.epsilon
    # The unknowns are the shares of each new atom, since an atom that was carried far is very light.
    sources, targets = np.nonzero(np.isfinite(costs))
    routes = np.arange(len(sources))
    sent = sparse.coo_array((weights[targets] * p.sum(), (sources, routes)))
    received = sparse.coo_array((np.ones(len(routes)), (targets, routes)))
    plan = optimize.linprog(
        costs[sources, targets] * weights[targets],
        A_eq=sparse.vstack([sent, received]),
        b_eq=np.append(p, np.ones(len(weights))),
    )
    assert plan.success
    return plan.fun * problem.epsilon


def assert_worst(problem, solution, supremum):
    rows, labels, weights = problem.worst_case(solution)
    assert sparse.issparse(rows) == sparse.issparse(problem.X) and set(labels) <= set(problem.y)
    assert weights.min() > 0 and weights.sum() == pytest.approx(1, abs=1e-12)
    assert transport_cost(problem, rows, labels, weights) <= problem.epsilon * (1 + 1e-7)
    signs = np.where(labels == problem.classes[1], 1, -1)
    risk = weights @ problem.loss(-signs * solution.decision_function(rows))
    assert -1e-9 <= supremum - risk <= 1e-4 * min(supremum, 1)
    return rows, labels, weights


@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning")
@pytest.mark.parametrize("seed", range(8))
def test_it_is_in_the_ball_and_has_the_risk_that_was_reported(seed):
    problem = random_ball(seed + 4)
    problem = problem.replace(y=np.where(problem.y > 0, "yes", "no"))
    solution = ds.solve(problem, tol=1e-3)
    assert_worst(problem, solution, solution.primal_value)


@pytest.mark.parametrize("label_cost", [0.2, 3.0, np.inf])
@pytest.mark.parametrize("loss", [ds.Hinge(), ds.Logistic()])
def test_any_linear_solution_can_be_attacked(loss, label_cost):
    X, y = blobs(15, 3, 4.0)
    other = ds.solve(ds.Problem(X, y, ds.NuHinge(0.5), radius=3))
    problem = ds.WassersteinProblem(X, y, loss, epsilon=0.07, label_cost=label_cost, transport_norm=np.inf)
    rows, labels, _ = assert_worst(problem, other, worst_case_risk(problem, other))
    assert len(rows) <= len(X) + 1 and (label_cost > 1 or (labels[: len(y)] != y).any())
    assert_array_equal(problem.X, X)


@pytest.mark.parametrize("label_cost", [1.0, np.inf])
def test_a_loss_that_is_steepest_where_it_falls(label_cost):
    problem = ds.WassersteinProblem(*blobs(15, 2, 3.0), Tilted(), epsilon=0.02, label_cost=label_cost)
    solution = ds.solve(problem)
    assert solution.coef.any()
    assert_worst(problem, solution, solution.primal_value)


@pytest.mark.parametrize(("epsilon", "label_cost"), [(3.0, np.inf), (1.5, 20.0), (3.0, 1.0)])
def test_against_w_0_no_row_moves(epsilon, label_cost):
    X, y = blobs(20, negatives=8)
    problem = ds.WassersteinProblem(X, y, ds.Logistic(), epsilon=epsilon, label_cost=label_cost)
    constant = ds.solve(ds.Problem(X, y, ds.Logistic(), norm_penalty=3, fit_margin=False))
    assert constant.intercept and not constant.coef.any()
    rows, _, _ = assert_worst(problem, constant, worst_case_risk(problem, constant))
    assert not cdist(rows, X).min(axis=1).any()


def test_empty_columns_stay_empty():
    X, y = blobs(10)
    wide = sparse.hstack([sparse.csr_array((20, 2000)), X], format="csr")
    problem = ds.WassersteinProblem(wide, y, ds.Logistic(), epsilon=0.1)
    solution = ds.solve(problem)
    rows, _, _ = assert_worst(problem, solution, solution.primal_value)
    assert rows.nnz == 2 * rows.shape[0]


def test_refusals_say_why():
    X, y = blobs(10)
    linear = ds.WassersteinProblem(X, y, ds.Hinge())
    kernel, solution = linear.replace(kernel=ds.RBF(1.0)), ds.solve(linear)
    table = pd.DataFrame(X, columns=["a", "b"])
    for problem, given, error, message in [
        (kernel, solution, ValueError, "needs the linear kernel"),
        (linear, ds.solve(kernel), ValueError, "solution has a kernel"),
        (linear.replace(X=X[:, :1]), solution, ValueError, "fitted on 2 columns, and the problem has 1"),
        (linear.replace(X=table[["b", "a"]]), ds.solve(linear.replace(X=table)), ValueError, "another order"),
        (linear.replace(X=da.from_array(X, chunks=(10, -1))), solution, ValueError, "rows in memory"),
        (linear, ds.NuSVC(kernel="linear"), TypeError, "solution_, got NuSVC"),
    ]:
        with pytest.raises(error, match=message):
            problem.worst_case(given)
