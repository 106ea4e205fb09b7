"""Support vectors and their weights in libsvm's layout."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn import get_config

from dualsets._estimators.svm.trainer import Fit
from dualsets._estimators.training import Training
from dualsets._estimators.votes import pairing
from dualsets._kernels.functions import Kernel, Precomputed
from dualsets._rows.matrix import rows_at
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import read_only


@dataclass(frozen=True, eq=False)
class Support(Stored):
    """`rows` go class by class. `weights` has a line for each other class, and is signed as `Scores` is."""

    rows: np.ndarray
    counts: np.ndarray
    weights: Array
    vectors: Matrix

    @classmethod
    def of(cls, training: Training, kernel: Kernel | None, rows: Index, weights: Array) -> "Support":
        counts = np.bincount(training.codes.take(rows), minlength=len(training.classes)).astype(np.int32)
        vectors = np.empty((0, 0)) if isinstance(kernel, Precomputed) else rows_at(training.X, rows)
        return cls(rows.astype(np.int32), counts, weights, vectors)

    @classmethod
    def of_fits(cls, training: Training, kernel: Kernel | None, fits: Sequence[Fit]) -> "Support":
        """From each pair's dual weights."""
        codes, n_classes = training.codes, len(training.classes)
        expansions = [fit.expansion() for fit in fits]
        used = np.zeros(len(codes), dtype=bool)
        for numbers, _ in expansions:
            used[numbers] = True
        rows = np.concatenate([np.flatnonzero(used & (codes == code)) for code in range(n_classes)])
        places = np.empty(len(codes), dtype=np.intp)
        places[rows] = np.arange(len(rows))
        weights = np.zeros((n_classes - 1, len(rows)))
        for (first, second), (numbers, values) in zip(pairing(n_classes).pairs, expansions, strict=True):
            negative = codes[numbers] == first
            weights[np.where(negative, second - 1, first), places[numbers]] = np.where(
                negative, -values, values
            )
        return cls.of(training, kernel, rows, weights)

    def points(self, kernel: Kernel, places: Index | slice) -> Matrix:
        """What stands for some of the vectors as the kernel's second argument."""
        return self.rows[places].astype(np.intp) if isinstance(kernel, Precomputed) else self.vectors[places]


def shown(matrix: Matrix, as_sparse: bool) -> Matrix:
    """A fitted attribute as scikit-learn gives it, but read-only: a write could not reach the model."""
    if not as_sparse:
        return read_only(matrix)
    arrays = get_config().get("sparse_interface") == "sparray"
    matrix = sparse.csr_array(matrix) if arrays else sparse.csr_matrix(matrix)
    matrix.data = read_only(matrix.data)
    return matrix
