"""Small compiled loops over vectors, for other compiled code to call."""

from dualsets._utils.compiled import bits_of, float_of, subroutine
from dualsets._utils.types import Array, Index

# For code that allocates nothing. Without reference counts a slice is free, and compiling is twice as quick.
BARE = {"_nrt": False, "no_cfunc_wrapper": True}
# For a function that only compiled code calls.
inner = subroutine(**BARE)
# The same, with sums taken in any order so that they vectorize. It must never meet NaN or infinity.
vectorized = subroutine(fastmath={"reassoc", "contract", "nnan", "ninf", "nsz"}, **BARE)
# Stands for infinity there.
HUGE = 1e300
# All the bits of a float but its sign. As an ordinal it is above every number, and its negative is below.
HIGHEST = 2**63 - 1


@vectorized
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@vectorized
def add_lines(out: Array, store: Array, starts: Index, weights: Array) -> None:
    """out += Σ weightsⱼ·(the line of `store` that begins at startsⱼ). Four go at once, to spare writes."""
    last = len(starts) - 1
    for j in range(0, last + 1, 4):
        a, b = store[starts[j] :], store[starts[min(j + 1, last)] :]
        c, d = store[starts[min(j + 2, last)] :], store[starts[min(j + 3, last)] :]
        wa, wb = weights[j], weights[j + 1] if j + 1 <= last else 0.0
        wc, wd = weights[j + 2] if j + 2 <= last else 0.0, weights[j + 3] if j + 3 <= last else 0.0
        for k in range(len(out)):
            out[k] += wa * a[k] + wb * b[k] + wc * c[k] + wd * d[k]


@vectorized
def cutoff(values: Array, weights: Array, total: float, spare: float) -> tuple[float, float]:
    """(low, high) such that the values above `high` weigh at most `total`, and those above `low` at least.

    The values between the two are equal, or weigh at most `spare`. Each pass splits them at their mean.
    """
    low, high, above = -HUGE, HUGE, 0.0
    for _ in range(64):
        mass = moment = 0.0
        for k in range(len(values)):
            weight = weights[k] * ((values[k] > low) & (values[k] <= high))
            mass += weight
            moment += weight * values[k]
        if mass <= spare or above + mass <= total:
            break
        middle, upper = moment / mass, 0.0
        for k in range(len(values)):
            upper += weights[k] * ((values[k] > middle) & (values[k] <= high))
        if upper == 0 or upper >= mass * (1 - 1e-12):
            break
        if above + upper > total:
            low = middle
        else:
            high, above = middle, above + upper
    return low, high


@inner
def ordinal(value: float) -> int:
    """An integer that is in the same order as the floats. A maximum of floats would not be vectorized."""
    bits = bits_of(value)
    return bits ^ ((bits >> 63) & HIGHEST)


@inner
def value_of(key: int) -> float:
    """The inverse of `ordinal`. A tag costs it 16 bits."""
    return float_of(key ^ ((key >> 63) & HIGHEST))


@inner
def tagged(key: int, place: int) -> int:
    """An ordinal with a place below 2¹⁶ in its last bits. A maximum then also says where it is."""
    return (key & -65536) | place


@inner
def tag_of(key: int) -> int:
    return key & 65535
