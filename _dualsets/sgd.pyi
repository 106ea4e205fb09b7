import numpy as np

from dualsets._utils.types import Array, Index

def take_steps(
    layout: int,
    values: Array,
    places: Index,
    starts: Index,
    order: Index,
    plan: Array,
    rules: np.ndarray,
    polyline: Array,
    states: np.ndarray,
    direction: Array,
    base: Array,
    scores: Array,
    slopes: Array,
) -> bool: ...
