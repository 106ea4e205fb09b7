import numpy as np

from dualsets._utils.types import Array, Index

def chosen_gram(
    indptr: np.ndarray, indices: np.ndarray, data: Array, weights: Array, places: Index, size: int
) -> Array: ...
def column_powers(
    indptr: np.ndarray, indices: np.ndarray, data: Array, p: Array, n_columns: int
) -> Array: ...
def sums_of_sparse_rows(
    indptr: np.ndarray, indices: np.ndarray, data: Array, weights: Array, n_columns: int
) -> Array: ...
def distance_terms(indptr: np.ndarray, indices: np.ndarray, data: Array, center: Array) -> Array: ...
def add_hessian_product(
    indptr: np.ndarray, indices: np.ndarray, data: Array, weights: Array, change: Array, s: Array, out: Array
) -> None: ...
def add_row_products(
    indptr: np.ndarray, indices: np.ndarray, data: Array, weights: Array, out: Array
) -> None: ...
