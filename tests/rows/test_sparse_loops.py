"""The compiled sums over many sparse entries, against the same rows made dense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from dualsets._rows.matrix import column_deviations, squared_distances


@pytest.mark.parametrize("offset", [0, 1e6])
def test_they_agree_with_dense_rows(offset):
    generator = np.random.default_rng(0)
    X = generator.standard_normal((40, 9)) * (generator.random((40, 9)) < 0.2)
    X[:, 0] += offset
    p = generator.dirichlet(np.ones(40))
    center, rows = p @ X, sparse.csr_array(X)
    assert_allclose(column_deviations(rows, p, center), column_deviations(X, p, center), atol=1e-9)
    rounding = 1e-14 * (1 + offset**2)
    assert_allclose(squared_distances(rows, center), squared_distances(X, center), atol=rounding)
