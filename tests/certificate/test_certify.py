"""The certificate: true bounds from any points at all, and the geometry that goes with them."""

import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dualsets as ds
from dualsets._api.solve import solve_quietly
from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import certify
from tests.cases import LOSSES, blobs, cancer, independent_bounds


@given(
    st.sampled_from(LOSSES), st.booleans(), st.booleans(), st.booleans(), st.booleans(), st.integers(0, 999)
)
def test_weak_duality_holds_at_arbitrary_points(loss, ball, fit_margin, fit_intercept, kernel, seed):
    generator = np.random.default_rng(seed)
    X, y = blobs(12, d=3, seed=seed, negatives=15)
    problem = ds.Problem(
        X + 30 * fit_intercept,
        y,
        loss,
        **{"radius" if ball else "penalty": 0.7},
        fit_margin=fit_margin,
        fit_intercept=fit_intercept,
        kernel=ds.RBF(0.3) if kernel else None,
        sample_weight=generator.uniform(0.7, 1.4, 27),
    )
    coef, offsets = generator.standard_normal(27 if kernel else 3), generator.standard_normal(2)
    slopes = generator.standard_normal(27) * 10.0 ** generator.integers(-2, 3)
    guess = certify(problem._spec, Candidate(coef, *offsets, [slopes], 0), 1e-6)
    best = ds.solve(problem)
    assert independent_bounds(problem, guess) == pytest.approx((guess.dual_value, guess.primal_value))
    assert guess.dual_value <= best.primal_value + 1e-12
    assert best.dual_value <= guess.primal_value + 1e-12


@pytest.mark.parametrize("rows", [30, 200])
@pytest.mark.parametrize("relabelled", [False, True])
def test_a_foreign_product_is_not_believed(rows, relabelled):
    X, y = blobs(rows)
    own, other = (ds.Problem(X, y, ds.NuHinge(0.6), kernel=ds.RBF(gamma))._spec for gamma in (0.5, 0.6))
    solved = solve_quietly(other)
    coef, intercept = other.space.locate(solved._function)
    product = other.space.gram.product(coef)
    product = product._replace(gram=own.space.gram) if relabelled else product
    point = coef, intercept, solved.margin, [solved.alpha * len(y)], 0
    claimed, bare = (certify(own, Candidate(*point, given), 1e-6) for given in (product, None))
    assert claimed.status == "inaccurate"
    assert (claimed.primal_value, claimed.dual_value) == (bare.primal_value, bare.dual_value)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
def test_other_units_change_nothing(loss, factor):
    X, y = blobs(shift=1.5)
    for name, value in (("radius", 1 / factor), ("penalty", factor**2)):
        plain = ds.solve(ds.Problem(X, y, loss, **{name: 1}))
        scaled = ds.solve(ds.Problem(X * factor, y, loss, **{name: value}))
        assert scaled.relative_gap == pytest.approx(plain.relative_gap, abs=1e-10)
        np.testing.assert_allclose(scaled.coef * factor, plain.coef, rtol=1e-8)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_the_geometry_is_the_minimum_distance_problem(loss):
    X, y = cancer()
    solution = ds.solve(ds.Problem(X + 100, y, loss, radius=0.5))
    positive, negative = solution.closest_points
    assert solution.dual_value == pytest.approx(-sum(solution.levels) - 0.5 * solution.distance)
    np.testing.assert_allclose(positive, solution.alpha[y == 1] @ (X + 100)[y == 1])
    np.testing.assert_allclose(solution.coef, 0.5 * (positive - negative) / solution.distance, atol=1e-3)


def test_there_is_no_geometry_with_an_offset_held():
    solution = ds.solve(ds.Problem(*blobs(), ds.Exponential(), fit_margin=False))
    assert solution.closest_points is solution.levels is solution.distance is solution.sets is None


@pytest.mark.parametrize(
    ("loss", "form"),
    [
        (ds.NuHinge(0.05), {}),
        (ds.NuHinge(0.05), {"penalty": 1e-3}),
        (ds.Hinge(), {"penalty": 0.1, "fit_margin": False}),
    ],
)
def test_overlap_is_reported_with_a_zero_w(loss, form):
    solution = ds.solve(ds.Problem(*blobs(20, shift=0.2, negatives=180), loss, **form))
    assert solution.overlap
    assert solution.status == "optimal"
    assert not solution.coef.any()


def test_hulls_apart_only_along_a_tiny_column_do_not_overlap():
    X, y = blobs(shift=3)
    solution = ds.solve(ds.Problem(X * [1e-4, 1e4], y, ds.NuHinge(0.2)))
    assert np.mean(np.sign(solution.decision_function(X * [1e-4, 1e4])) == y) > 0.98


def test_a_solution_is_immutable_and_pickles():
    X, y = blobs()
    solution = ds.solve(ds.Problem(X, y, ds.TruncatedQuadratic()))
    with pytest.raises(dataclasses.FrozenInstanceError):
        solution.margin = 0
    with pytest.raises(ValueError, match="read-only"):
        solution.coef[0] = 0
    copy = pickle.loads(pickle.dumps(solution))
    np.testing.assert_array_equal(copy.decision_function(X), solution.decision_function(X))
    assert copy.sets[0].support([1, 0]) == solution.sets[0].support([1, 0])
    with pytest.raises(ValueError, match="3 columns"):
        solution.decision_function(np.ones((4, 3)))
