"""Error bars with zeros among them, where the objective is all but flat beyond a kink, or fades to 0."""

import numpy as np
import pytest
from scipy import sparse

import dualsets as ds
from dualsets._norms import L1
from dualsets._norms.prox import Price
from dualsets._solvers.newton.curvature import OuterProducts, total
from dualsets._solvers.newton.line_search import line_search
from dualsets._solvers.newton.terms import NormTerm
from dualsets._solvers.newton.wide import WideHessian
from tests.robust_cases import assert_robustly_certified


def test_separable_integer_rows_with_a_light_group_penalty_and_boxes():
    r = np.random.default_rng(7)
    r.choice(4), r.choice(4)
    y = np.r_[1, -1, np.where(r.random(118) < r.choice([0.5, 0.15]), 1, -1)]
    X = np.round(r.normal(size=(120, 6)) + r.choice([0, 0.5, 2]) * y[:, None] * r.normal(size=6))
    r.choice(8), r.random(3)
    weights = np.r_[1, 1, r.integers(0, 4, 120)[2:]]
    r.random(), r.choice(5)
    norm = ds.GroupNorm(r.integers(0, 3, 6))
    r.integers(4), r.choice(4)
    light, _ = 10 ** r.uniform(-5, 0), r.integers(5)
    bars = r.random((120, 6)) * r.choice([0.01, 0.3, 1]) * (r.random((120, 6)) > 0.3)
    options = {"norm": norm, "norm_penalty": light, "fit_margin": False, "sample_weight": weights}
    problem = ds.Problem(X, y, ds.Hinge(), perturbation=bars, perturbation_norm=np.inf, **options)
    assert_robustly_certified(problem, solution := ds.solve(problem))
    assert solution.primal_value == pytest.approx(7.64e-5, rel=1e-3)


@pytest.mark.parametrize("norm", [2, np.inf])
@pytest.mark.parametrize("seed", [0, 6, 8])
def test_hulls_that_error_bars_make_meet_are_found_to(seed, norm):
    r, y = np.random.default_rng(seed), np.repeat([1, -1], 20)
    X = r.normal(size=(40, 3)) + 0.75 * y[:, None]
    bars = 2 * r.random(X.shape) * (r.random(X.shape) > 0.3)
    problem = ds.Problem(X, y, ds.NuHinge(0.2), perturbation=bars, perturbation_norm=norm)
    with pytest.warns(ds.OverlapWarning):
        solution = ds.solve(problem)
    assert_robustly_certified(problem, solution)
    assert solution.overlap


@pytest.mark.parametrize("probes", [1, 4])
@pytest.mark.parametrize("kink", [1e-9, 1e-3, 0.3])
def test_the_line_search_does_not_climb_a_gentle_slope_beyond_a_kink(kink, probes):
    length = line_search(lambda lengths: [-1.0 if t < kink else 0.01 for t in lengths], 1.0, probes, 0.0)
    assert length > 0
    assert max(-length, 0.01 * (length - kink) - kink) < 0


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("grouped", [False, True])
def test_woodbury_inverts_the_rows_and_a_norms_blocks(form, grouped):
    r, d = np.random.default_rng(0), 12
    X = form(r.normal(size=(9, d)) * (r.random((9, d)) < 0.5))
    rows = [OuterProducts(X, np.arange(k, 9, 3), r.random(3), r.normal(size=(2, 3))) for k in (0, 1)]
    norm = ds.GroupNorm(np.arange(d) % 4) if grouped else L1()
    term = NormTerm.of(norm, Price(0.5), np.ones(d + 2), d)
    pieces = rows + term.curvature(term.at(r.normal(size=d + 2), 1.0), 1.0)
    free, shift, s = np.r_[np.ones(d + 1), 0], np.full(d + 2, 0.01), np.r_[r.normal(size=d + 1), 0]
    inverse = WideHessian(pieces, free, shift).woodbury(shift)
    np.testing.assert_allclose(inverse(total(pieces) @ s + shift * s), s, atol=1e-5)


def test_sigma_falls_again_if_it_grew_on_a_false_gap():
    """The columns are all but equal, so w has far to go along the cone while the rows' gaps are small."""
    random = np.random.default_rng(6)
    y = np.where(random.random(1500) < 0.5, 1, -1)
    X = random.normal(size=(1500, 40)) + y[:, None] / np.sqrt(40)
    X = X @ (np.eye(40) + 10 * random.normal(size=(40, 1)))
    assert ds.solve(ds.WassersteinProblem(X, y, ds.Hinge(), epsilon=0.003, label_cost=0.5)).n_iter < 300
