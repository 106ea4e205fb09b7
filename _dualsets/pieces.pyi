from dualsets._utils.types import Array, Index

def descend(
    matrix: Array,
    g: Array,
    a: Array,
    p: Array,
    signs: Array,
    groups: Index,
    paired: bool,
    table: tuple[Array, ...],
    shrink: float,
    max_steps: int,
) -> int: ...
