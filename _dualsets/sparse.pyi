import numpy as np

from dualsets._utils.types import Array, Index

def add_half_gram(
    indptr: np.ndarray, indices: np.ndarray, data: Array, index: Index, weights: Array, out: Array
) -> None: ...
def column_powers(
    indptr: np.ndarray, indices: np.ndarray, data: Array, p: Array, n_columns: int
) -> Array: ...
def distance_terms(indptr: np.ndarray, indices: np.ndarray, data: Array, center: Array) -> Array: ...
def add_hessian_product(
    indptr: np.ndarray, indices: np.ndarray, data: Array, weights: Array, change: Array, s: Array, out: Array
) -> None: ...
def add_row_products(
    indptr: np.ndarray, indices: np.ndarray, data: Array, weights: Array, out: Array
) -> None: ...
