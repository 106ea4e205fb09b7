"""Dask's own settings: each works, or is named in the refusal."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import pytest

import dualsets as ds
from tests.cases import blobs


def test_under_an_executor_the_labels_are_read_no_more_often():
    X, y = blobs()
    reads, counts = [], []
    labels = da.from_array(y, 50).map_blocks(lambda chunk: reads.append(1) or chunk, meta=y[:0])
    with ThreadPoolExecutor(1) as executor:
        for scheduler in ("synchronous", executor):
            reads.clear()
            with dask.config.set(scheduler=scheduler):
                solution = ds.solve(ds.Problem(da.from_array(X, 50), labels, ds.Exponential()))
            assert solution.status == "optimal"
            counts.append(len(reads))
    assert counts[1] == counts[0] <= 2 * 4


PLANNING = """
import dask, numpy as np, pytest
dask.config.set({"array.query-planning": True})
import dask.array as da
import dualsets as ds

X = np.arange(8.0)[:, None]
y, lazy = X[:, 0] > 3, da.from_array(X, 4)
for fit in ds.MPMClassifier().fit, ds.KernelSGDClassifier().fit, ds.nu_range:
    with pytest.raises(ValueError, match="array.query-planning"):
        fit(lazy, da.from_array(y, 4))
assert ds.SVC().fit(X, y).score(lazy, y) == 1
"""


@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="This Dask has no query planning.")
def test_query_planning_is_named_by_fits_and_does_not_hinder_predictions():
    result = subprocess.run([sys.executable, "-c", PLANNING], capture_output=True, text=True, timeout=100)
    assert result.returncode == 0, result.stderr
