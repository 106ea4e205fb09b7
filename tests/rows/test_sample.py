import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from dualsets._rows.sample import Sketch
from dualsets._rows.source import Data


def sketch(X, y, weights=None):
    data = Data.of(X, y, weights)
    return Sketch(data.rows, data.masses)


def test_a_sample_is_the_same_in_any_order_unit_or_form(tmp_path):
    random = np.random.default_rng(0)
    X, y, copies = (
        random.normal(size=(12_000, 100)),
        random.random(12_000) < 0.02,
        random.integers(1, 4, 12_000),
    )
    expected = (whole := sketch(X, y, copies)).sample(600)
    assert_allclose(whole.counts, [y.sum(), (~y).sum()], rtol=0.05)
    assert np.count_nonzero(expected.y > 0) == y.sum()
    assert expected.p @ (expected.y > 0) == pytest.approx(copies @ y / copies.sum())
    assert_allclose(X[expected.places], expected.X)
    order = random.permutation(np.arange(12_000).repeat(copies))
    np.save(tmp_path / "rows.npy", X[order])
    for found, back in [
        (sketch(np.load(tmp_path / "rows.npy", mmap_mode="r"), y[order]), np.asarray),
        (sketch(1e3 * X + 7, y, copies / 9), lambda rows: (rows - 7) / 1e3),
        (sketch(sparse.csr_array(X), y, copies), sparse.csr_array.toarray),
    ]:
        sample = found.sample(600)
        assert_allclose(back(sample.X), expected.X, atol=1e-12)
        assert_allclose(sample.p, expected.p)


@pytest.mark.parametrize("far", [0, 1e7])
def test_a_sample_favours_no_part_of_the_rows(far):
    X = np.arange(20_000.0)[:, None]
    X[0] = far
    values = sketch(X, np.arange(20_000) % 2).sample(2000).X
    assert_allclose(np.quantile(values, [0.1, 0.5, 0.9]), [2000, 10_000, 18_000], atol=700)
