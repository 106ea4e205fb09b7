"""A solution's sets, closest points and distance describe one geometry, in every norm."""

import numpy as np
import pytest

import dualsets as ds
from tests.cases import blobs

X, y = blobs(8, d=3, shift=2.5)
LOSSES = [ds.NuHinge(0.6), ds.TruncatedQuadratic()]


@pytest.mark.parametrize(
    ("norm", "shape", "perturbation_norm", "loss"),
    [
        (1, (), np.inf, 0),
        (1, (16, 3), 2, 0),
        (2, (16,), 1, 1),
        (2, (16, 3), np.inf, 1),
        (np.inf, (1, 3), 2, 0),
        (ds.GroupNorm([0, 1, 0]), (16,), 2, 0),
    ],
    ids=str,
)
def test_the_closest_points_are_in_the_sets_and_none_are_closer(norm, shape, perturbation_norm, loss):
    radii = np.random.default_rng(0).uniform(0.05, 0.3, shape)
    moves = {
        "perturbation": radii,
        "perturbation_norm": perturbation_norm,
        "sample_weight": np.arange(16) % 3,
    }
    solution = ds.solve(ds.Problem(X + 10, y, LOSSES[loss], radius=0.5, norm=norm, **moves), tol=1e-8)
    points = [ds.Ball(z, 0) for z in solution.closest_points]
    for pair in (solution.sets, points):
        assert ds.minimum_distance(*pair, norm=norm).distance == pytest.approx(solution.distance, rel=1e-6)
    assert all(U.contains(z.center, tol=1e-5) for U, z in zip(solution.sets, points, strict=True))
