"""Smooth losses under a smooth kernel, which the subspace solver takes from the dual one."""

import numpy as np
import pytest

import dualsets as ds
from dualsets._api.solve import solve_quietly
from dualsets._solvers import dual, subspace, table
from dualsets._solvers.dual import reweighted
from tests.cases import assert_certified, blobs

X, Y = blobs(600, d=3)


@pytest.fixture
def chosen(monkeypatch):
    runs, choose = [], table.choose
    monkeypatch.setattr(table, "choose", lambda *args: runs.append(choose(*args)) or runs[-1])
    return runs


@pytest.mark.parametrize("settings", [{"radius": 5.0}, {"penalty": 1e-3, "fit_margin": False}], ids=str)
@pytest.mark.parametrize("loss", [3 * ds.Logistic(), ds.Exponential(), ds.TruncatedQuadratic()], ids=repr)
@pytest.mark.parametrize(("gamma", "run"), [(0.1, subspace.run), (10.0, dual.run)], ids=["smooth", "rough"])
def test_the_kernel_decides_the_solver_and_either_is_certified(gamma, run, loss, settings, chosen):
    problem = ds.Problem(X, Y, loss, kernel=ds.RBF(gamma), **settings)
    assert_certified(problem, ds.solve(problem))
    assert chosen[0].run is run


def test_the_dual_solver_finishes_what_it_leaves(monkeypatch):
    monkeypatch.setattr(subspace, "_MAX_ROUNDS", 1)
    problem = ds.Problem(X, Y, ds.Exponential(), kernel=ds.RBF(0.1), radius=5.0)
    assert_certified(problem, ds.solve(problem))


def test_one_row_among_ten_thousand_equal_ones_is_told_apart():
    """A sample of them has no spread at all."""
    rows = np.zeros((10_000, 1))
    rows[5] = 1
    problem = ds.Problem(rows, rows[:, 0], ds.Logistic(), penalty=1e-6, fit_margin=False, kernel=ds.RBF(1.0))
    assert (solution := ds.solve(problem)).status == "optimal"
    assert solution.predict(rows[4:6]).tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(4))
def test_a_reweighted_hinge_on_noise_is_certified_in_a_few_rounds(seed, monkeypatch):
    """The optimum is barely better than w = 0, so a rough round leaves much of v outside the subspace."""
    monkeypatch.setattr(subspace, "_MAX_ROUNDS", 15)
    monkeypatch.setattr(reweighted, "_MAX_TRIALS", 0)
    rows, y = blobs(750, shift=0, seed=seed)
    settings = {"radius": 8.0, "fit_margin": False, "reweighting": ds.CVaR(0.9)}
    assert ds.solve(ds.Problem(rows, y, ds.Hinge(), kernel=ds.RBF(0.27), **settings)).status == "optimal"


def test_a_set_that_leaves_no_classifier_is_found_in_a_few_rounds(monkeypatch):
    """The kernel's last directions are rounding, so that the gap stops falling before v is seen to be 0."""
    rounds, extend = [], subspace.Basis.extend
    monkeypatch.setattr(subspace.Basis, "extend", lambda *args: rounds.append(1) or extend(*args))
    rows, y = blobs(200, shift=0.2)
    problem = ds.Problem(
        rows, y, "hinge", kernel=ds.RBF(0.1), penalty=0.03, fit_margin=False, reweighting=ds.KL(0.9)
    )
    solution = solve_quietly(problem._spec)
    assert solution.status == "optimal"
    assert solution.primal_value == pytest.approx(1, abs=1e-8)
    assert len(rounds) < 30
