from dualsets._rows.matrix import Compressed
from dualsets._utils.types import Array, Index

TILE: int

def decayed(distances: Array, gamma: float) -> Array: ...
def from_products(products: Array, left: Array, right: Array, gamma: float) -> Array: ...
def dense_product(
    gamma: float, A: Array, rows: Index, B: Array, weights: Array, out: Array, offset: int
) -> None: ...
def sparse_product(
    left: Compressed,
    left_shift: Array,
    rows: Index,
    right: Compressed,
    right_shift: Array,
    n_columns: int,
    weights: Array,
    out: Array,
    offset: int,
) -> None: ...
