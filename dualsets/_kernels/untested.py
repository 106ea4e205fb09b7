"""A precomputed matrix whose test of definiteness waits, since that takes far longer than a fit."""

from functools import cached_property
from zlib import crc32

import numpy as np

from dualsets._kernels.functions import Precomputed
from dualsets._kernels.gram import Gram
from dualsets._utils.types import Array

# Two entries that should be equal may differ by this share through rounding.
_ASYMMETRY = 1e-13
# The rows that are tested at once. Most matrices that fail, fail on these.
SCREENED_ROWS = 96


def is_definite(matrix: Array) -> bool:
    """Whether it is symmetric and positive semidefinite as it stands."""
    gram = Gram(Precomputed(), matrix, np.full(len(matrix), 1 / len(matrix)), np.arange(len(matrix)))
    return not (gram.asymmetry > _ASYMMETRY or gram.indefinite)


class Untested:
    """A large matrix may still be the caller's. One that is seen to have changed counts as indefinite."""

    def __init__(self, matrix: Array) -> None:
        self._matrix: Array | None = matrix
        sample = _sample(matrix)
        self._digest, self.screened = crc32(sample.tobytes()), is_definite(sample)

    @cached_property
    def definite(self) -> bool:
        matrix, self._matrix = self._matrix, None
        assert matrix is not None
        return crc32(_sample(matrix).tobytes()) == self._digest and is_definite(matrix)


def _sample(matrix: Array) -> Array:
    rows = np.linspace(0, len(matrix) - 1, SCREENED_ROWS).astype(np.intp)
    return matrix[np.ix_(rows, rows)]
