import numpy as np

from dualsets._utils.types import Array, Index

def sweep_matrix(hessian: Array, weight: float, count: int, x: Array, gradient: Array) -> None: ...
def sweep_columns(
    starts: np.ndarray,
    rows: np.ndarray,
    values: Array,
    coupling: Array,
    diagonal: Array,
    gradient: Array,
    penalty: float,
    weight: float,
    image: Array,
    path: Array,
) -> float: ...
def gather_columns(
    starts: np.ndarray,
    rows: np.ndarray,
    values: Array,
    chosen: Index,
    factors: Array,
    new_starts: np.ndarray,
    new_rows: np.ndarray,
    new_values: Array,
) -> Array: ...
def combine_columns(starts: np.ndarray, rows: np.ndarray, values: Array, x: Array, n_rows: int) -> Array: ...
def column_products(starts: np.ndarray, rows: np.ndarray, values: Array, image: Array) -> Array: ...
