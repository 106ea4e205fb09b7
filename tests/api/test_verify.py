from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualsets as ds
from dualsets._api import verify
from dualsets._api.solve import solve_quietly
from tests.cases import BUILT_IN, Cubic, blobs

X, y = blobs(25, 3)


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows, labels = blobs(rng.integers(4, 20), rng.integers(1, 6), rng.uniform(0, 2), rng.integers(10**6))
    weights = rng.uniform(0.7, 1.4, len(labels))
    weights[[0, -1]] *= draw(st.booleans())
    return ds.Problem(
        rows,
        labels,
        draw(st.sampled_from(BUILT_IN)),
        fit_margin=draw(st.booleans()),
        fit_intercept=draw(st.booleans()),
        kernel=draw(st.sampled_from([None, None, ds.RBF(0.5)])),
        sample_weight=weights,
        **{draw(st.sampled_from(["radius", "penalty"])): 10 ** rng.uniform(-1.5, 1)},
    )


@given(problems())
def test_strong_duality(problem):
    report = ds.verify_duality(problem)
    assert report.ok and len(report.solutions) == 3, report
    values = [v for s in report.solutions.values() for v in (s.dual_value, s.primal_value)]
    assert values == pytest.approx([values[0]] * 6, rel=3e-6, abs=1e-7)


@given(problems(), st.integers(0, 10**6))
def test_weak_duality(problem, seed):
    """Any classifier costs at least minus the distance objective of any two points at their levels."""
    problem, rng = (
        problem.replace(fit_margin=True, fit_intercept=True, kernel=None),
        np.random.default_rng(seed),
    )
    best = ds.solve(problem)
    w = best.coef + 0.01 * rng.standard_normal(problem.X.shape[1])
    w *= min(1, (problem.radius or np.inf) / np.linalg.norm(w))
    levels = np.add(best.levels, rng.uniform(0, 0.01, 2))
    positive, negative = (
        U[c].support_point(s * w) for U, c, s in zip(problem.sets, levels, (-1, 1), strict=True)
    )
    distance = np.linalg.norm(positive - negative)
    price = problem.radius * distance if problem.radius else distance**2 / (2 * problem.penalty)
    assert problem.objective(w, best.intercept, best.margin) >= -(levels.sum() + price) - 1e-12


def test_the_report_is_a_table():
    report = ds.verify_duality(ds.Problem(X, y, ds.Exponential()), tol=1e-7, conic_solver="SCS")
    assert str(report) == repr(report)
    assert [line.split()[0] for line in str(report).splitlines()] == [
        "route",
        "primal",
        "dual",
        "auto",
        "ok:",
    ]


def test_one_route_is_not_enough_and_sgd_can_be_the_second():
    problem = ds.Problem(X, y, Cubic())
    report = ds.verify_duality(problem)
    assert not report and list(report.skipped) == ["primal", "dual"]
    assert "conjugate_expression" in str(report) and "primal and dual were skipped" in str(report)
    assert "The gap proves the optimum" in str(report) and "NOT verified" not in str(report)
    report = ds.verify_duality(problem.replace(loss=ds.TruncatedQuadratic()), solvers=("dual", "sgd"))
    assert report.ok and list(report.solutions) == ["dual", "sgd"], report


def test_a_wrong_cvxpy_form_is_caught():
    class Mistaken(Cubic):
        def expression(self, z):
            return ds.TruncatedQuadratic().expression(z)

    report = ds.verify_duality(ds.Problem(X, y, Mistaken()))
    assert not report.ok and "primal stopped" in str(report)


def test_brackets_that_miss_each_other_are_caught(monkeypatch):
    def shifted(spec, solver, **options):
        s, shift = solve_quietly(spec), 1e-3 * (solver == "dual")
        return replace(s, primal_value=s.primal_value + shift, dual_value=s.dual_value + shift)

    monkeypatch.setattr(verify, "solve_quietly", shifted)
    assert "above another's upper bound" in ds.verify_duality(ds.Problem(X, y, ds.Exponential())).failures[0]


def test_an_indefinite_kernel_is_not_verified():
    problem = ds.Problem(np.tanh(X @ X.T + 1), y, ds.Exponential(), kernel="precomputed")
    report = ds.verify_duality(problem, solvers=("primal", "dual"))
    assert not report.ok and "indefinite" in str(report)


@pytest.mark.parametrize("solvers", ["auto", ("auto", "auto"), ("auto", "newton")])
def test_solvers_must_be_two_known_routes(solvers):
    with pytest.raises(ValueError, match="solvers"):
        ds.verify_duality(ds.Problem(X, y, ds.Exponential()), solvers=solvers)
