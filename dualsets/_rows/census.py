"""Which labels there are and what they weigh, counted where the labels are."""

from typing import Any, NamedTuple

import numpy as np

from dualsets._rows.dask.lazy import align, by_chunk
from dualsets._utils.types import Array
from dualsets._utils.validation import check_weights, distinct_labels, is_dask


def lazy_targets(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any] | None:
    """y and the weights, lazy and in X's chunks, if X and one of them are Dask arrays. Otherwise None."""
    if y is None or not (is_dask(X) and (is_dask(y) or is_dask(sample_weight))):
        return None
    if sample_weight is None:
        return align(y, X, "y"), None
    if not is_dask(sample_weight) and np.ndim(sample_weight) == 0:
        check_weights(sample_weight, 1)
        return align(y, X, "y"), None
    return align(y, X, "y"), align(sample_weight, X, "sample_weight").astype(float)


class Census(NamedTuple):
    """The labels in order, each one's total weight in units of the `largest` weight, and the `least`."""

    labels: np.ndarray
    totals: Array
    largest: float
    least: float

    @classmethod
    def of(cls, y: Any, weights: Any) -> "Census":
        """It also checks the labels and the weights. No weights means 1 each."""
        parts = by_chunk(_count, y, weights)
        largest = max(part.largest for part in parts)
        if not largest:
            check_weights(largest, 1)
        if len(parts) == 1:
            return parts[0]
        labels = distinct_labels(np.concatenate([part.labels for part in parts]))
        totals = np.zeros(len(labels))
        for part in parts:
            totals[np.searchsorted(labels, part.labels)] += part.totals * (part.largest / largest)
        return cls(labels, totals, largest, min(part.least for part in parts))


def _count(y: np.ndarray, weights: Array | None) -> Census:
    labels = distinct_labels(y)
    codes = np.searchsorted(labels, y)
    if weights is None:
        return Census(labels, np.bincount(codes).astype(float), 1.0, 1.0)
    if not weights.any():
        return Census(labels, np.zeros(len(labels)), 0.0, 0.0)
    largest = check_weights(weights, len(y)).max()
    return Census(labels, np.bincount(codes, weights / largest).astype(float), largest, weights.min())
