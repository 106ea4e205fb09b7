"""The compiled Gram matrix of sparse rows, which is several times quicker than a sparse product."""

import numpy as np

from dualsets._utils.compiled import compiled
from dualsets._utils.types import Array, Index


@compiled(fastmath={"contract"})
def add_half_gram(
    indptr: np.ndarray, indices: np.ndarray, data: Array, index: Index, weights: Array, out: Array
) -> None:
    """Add to `out` a matrix H such that H + Hᵀ = Σ weightsᵢ·xᵢxᵢᵀ over the rows at `index`."""
    for place in range(len(index)):
        start, end = np.uint64(indptr[index[place]]), np.uint64(indptr[index[place] + 1])
        for k in range(start, end):
            line, scaled = out[np.uint64(indices[k])], weights[place] * data[k]
            line[np.uint64(indices[k])] += scaled * data[k] / 2
            for other in range(start, k):
                line[np.uint64(indices[other])] += scaled * data[other]
