"""Support vectors and their weights in libsvm's layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dualsets._estimators.svm.nu_pair import NuFit
from dualsets._estimators.training import Training
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index, Matrix


@dataclass(frozen=True, eq=False)
class Support(Stored):
    """`rows` go class by class. `weights` has a row for each other class, and is signed as `Scores` is.

    The vectors are `source[picks]`. A linear fit points into X, which spares it a copy.
    """

    rows: np.ndarray
    counts: np.ndarray
    weights: Array
    source: Matrix
    picks: Index | slice
    _shared = ("source",)

    @classmethod
    def of(cls, training: Training, fits: Sequence[NuFit], kernel: object) -> "Support":
        """From each pair's dual weights."""
        codes, n_classes = training.codes, len(training.classes)
        expansions = [_expansion(fit, codes) for fit in fits]
        used = np.zeros(len(codes), dtype=bool)
        for numbers, _ in expansions:
            used[numbers] = True
        by_class = [np.flatnonzero(used & (codes == code)) for code in range(n_classes)]
        rows = np.concatenate(by_class)
        places = np.empty(len(codes), dtype=np.intp)
        places[rows] = np.arange(len(rows))
        weights = np.zeros((n_classes - 1, len(rows)))
        for (first, second), (numbers, values) in zip(
            combinations(range(n_classes), 2), expansions, strict=True
        ):
            weights[np.where(codes[numbers] == first, second - 1, first), places[numbers]] = values
        counts = np.array([len(part) for part in by_class], dtype=np.int32)
        if kernel == "linear":
            return cls(rows.astype(np.int32), counts, weights, training.X, rows)
        vectors = np.empty((0, 0)) if kernel == "precomputed" else training.X[rows]
        return cls(rows.astype(np.int32), counts, weights, vectors, slice(None))

    def vectors(self) -> Matrix:
        return self.source[self.picks]


def _expansion(fit: NuFit, codes: Index) -> tuple[Index, Array]:
    """A pair's support rows, and their weights in its decision function."""
    alpha = fit.alpha if fit.solution is None else fit.solution.alpha
    assert alpha is not None
    numbers = np.flatnonzero(alpha)
    signs = np.where(codes[numbers] == codes[numbers].max(), 1.0, -1.0)
    return numbers, fit.factor * signs * alpha[numbers]
