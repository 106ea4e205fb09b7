"""The limits that a warning of w = 0 gives."""

import re

import numpy as np
import pytest

import dualsets as ds
from dualsets._api.overwhelmed import rounded_down
from tests.cases import blobs

X, Y = blobs(30)
# With the logistic loss and even classes, w = 0 is optimal once balls around the two means touch.
TOUCHING = np.linalg.norm(X[Y > 0].mean(axis=0) - X[Y < 0].mean(axis=0)) / 2


def limit_of(fit):
    with pytest.warns(ds.OverlapWarning, match="Lower the perturbation") as caught:
        fit()
    return float(re.search(r"below about (\S*\d)", str(caught[0].message))[1])


@pytest.mark.parametrize(("radii", "unit"), [(9.0, 1), (np.full(len(Y), 9.0), 9)])
def test_a_problem_gets_the_perturbation_at_which_the_means_touch(radii, unit):
    problem = ds.Problem(X, Y, ds.Logistic(), fit_margin=False, perturbation=radii)
    assert 0.98 * TOUCHING < unit * limit_of(lambda: ds.solve(problem)) < TOUCHING


@pytest.mark.parametrize(
    ("limit", "shown"), [(0.99999, "0.999"), (1239.0, "1.23e+03"), (2.5678e-7, "2.56e-07")]
)
def test_the_number_shown_is_within_the_limit(limit, shown):
    assert rounded_down(limit) == shown
