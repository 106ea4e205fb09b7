"""Many rows for each column, where the first Hessians come from a sample and a path can be predicted."""

import numpy as np
import pytest

import dualsets as ds
from dualsets._solvers.newton import solver, start
from dualsets._solvers.newton.curvature import Detail
from tests.cases import blobs

X, Y = blobs(600, d=3)
RADII = 0.2 * np.random.default_rng(0).random(X.shape)


def test_a_sample_keeps_the_heavy_rows_and_the_weight_of_the_light_ones():
    values = np.random.default_rng(0).random(20_000)
    values[::1000] = 1000.0
    p = np.full(len(values), 1 / len(values))
    sampled = Detail(0.0, 2000).sampled(p, values)
    assert np.count_nonzero(sampled) < 2000
    np.testing.assert_array_equal(sampled[::1000], (p * values)[::1000])
    assert sampled[values < 1].sum() == pytest.approx(p[0] * values[values < 1].sum(), rel=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"perturbation": RADII},
        {"perturbation": RADII, "perturbation_norm": np.inf},
        {"reweighting": ds.KL(0.02)},
        {"reweighting": ds.WorstGroup(), "subgroups": Y},
    ],
    ids=["plain", "ellipsoids", "boxes", "rows", "groups"],
)
def test_sampled_hessians_lead_to_the_same_optimum_about_as_soon(settings, monkeypatch):
    problem = ds.Problem(X, Y, ds.Hinge(), norm=1, norm_penalty=0.01, fit_margin=False, **settings)
    whole = ds.solve(problem)
    monkeypatch.setattr(solver, "_DEAR_HESSIAN", 0)
    sampled = ds.solve(problem)
    assert sampled.primal_value == pytest.approx(whole.primal_value, rel=2e-6)
    assert sampled.n_iter <= 1.5 * whole.n_iter + 3


def test_predicting_a_hinge_along_its_path_saves_steps(monkeypatch):
    problem = ds.Problem(*blobs(3000, d=3), ds.NuHinge(0.9))
    problems = [problem.replace(loss=ds.NuHinge(nu)) for nu in np.linspace(0.9, 0.7, 8)]
    predicted = ds.solve_path(problems)
    monkeypatch.setattr(start, "_TALL", np.inf)
    plain = ds.solve_path(problems)
    np.testing.assert_allclose(*([s.primal_value for s in path] for path in (predicted, plain)), rtol=2e-6)
    assert sum(s.n_iter for s in predicted) < sum(s.n_iter for s in plain)


@pytest.mark.parametrize("loss", [ds.Exponential(), ds.TruncatedQuadratic()], ids=repr)
def test_boxes_with_very_uneven_weights(loss):
    """Under a steep loss the light rows get a sharper envelope, and the boxes' columns must not."""
    weights, some = np.exp(2 * np.random.default_rng(0).normal(size=60)), slice(None, None, 20)
    bars = {"perturbation": RADII[some], "perturbation_norm": np.inf}
    problem = ds.Problem(X[some], Y[some], loss, penalty=0.01, sample_weight=weights, **bars)
    assert ds.solve(problem).primal_value == pytest.approx(
        ds.solve(problem, solver="primal").primal_value, rel=2e-6
    )
