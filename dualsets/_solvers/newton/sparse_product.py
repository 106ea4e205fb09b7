"""The compiled product of a sparse Hessian with a vector."""

import numpy as np

from _dualsets.sparse import add_hessian_product
from dualsets._utils.types import Array


def add_product(indptr: np.ndarray, indices: np.ndarray, data: Array, *vectors: Array) -> None:
    """`add_hessian_product` on 32-bit indices of either sign."""
    add_hessian_product(indptr.astype(np.int32), indices.view(np.int32), np.ascontiguousarray(data), *vectors)
