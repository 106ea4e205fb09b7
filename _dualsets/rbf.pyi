from dualsets._rows.matrix import Compressed
from dualsets._utils.types import Array, Index

TILE: int

def tile_product(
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
