from dualsets._utils.types import Array

def waves(
    X: Array,
    frequencies: Array,
    phases: Array,
    turns: Array,
    amplitude: float,
    cosine: Array,
    sine: Array,
    out: Array,
) -> None: ...
