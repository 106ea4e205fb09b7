"""The compiled sums over many sparse entries, against the same rows made dense."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from dualsets._rows.matrix import column_deviations, gram_with_border, squared_distances, weighted_sums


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


@pytest.mark.parametrize("width", [1, 9, 20])
def test_so_do_weighted_sums_and_products(width):
    generator = np.random.default_rng(width)
    X = generator.standard_normal((40, width)) * (generator.random((40, width)) < 0.4)
    lines, index = np.maximum(generator.standard_normal((2, 40)), 0), np.arange(0, 40, 3)
    assert_allclose(weighted_sums(lines, sparse.csr_array(X)), lines @ X, atol=1e-13)
    weights, border = generator.random(len(index)), generator.standard_normal((2, len(index)))
    whole = np.c_[X[index], border.T]
    gram = gram_with_border(sparse.csr_array(X), index, weights, border)
    assert_allclose(gram, whole.T * weights @ whole, atol=1e-13)
