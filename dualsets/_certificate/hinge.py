"""`certify` for the C-SVM and the ν-SVM, compiled, so that thousands of small problems cost no Python.

It takes a solver's signed weights uᵢ = yᵢαᵢ, positive rows first, and its b and ρ. Everything else it
computes from the kernel. The tests hold it against `certify`.
"""

import numpy as np

from dualsets._certificate.figures import DISTANCE, DUAL, INTERCEPT, MARGIN, PRIMAL, RELATIVE_GAP
from dualsets._kernels.cached import SIZE, Cache, add_product
from dualsets._kernels.source import LINEAR, Source
from dualsets._utils.loops import inner
from dualsets._utils.numerics import EPS, MASS_ROUNDING
from dualsets._utils.types import Array, Index

# A weight below this share of its cap and of the largest weight is left over from rounding.
_DUST = 1e-13
# An error of this share in a sum is not worth moving rows off their bounds for.
_SUM_ROUNDING = 1e-14


@inner
def _repair(alpha: Array, caps: Array, total: float, target: float) -> None:
    """Bring one class's α from this total to the target. Free rows take up the error if they can."""
    missing, room, capacity = target - total, 0.0, 0.0
    for i in range(len(alpha)):
        room += min(alpha[i], caps[i] - alpha[i])
        capacity += caps[i]
    if room < abs(missing) <= _SUM_ROUNDING * target:
        return
    for i in range(len(alpha) if missing else 0):
        if abs(missing) <= room:
            alpha[i] += missing / room * min(alpha[i], caps[i] - alpha[i])
        elif missing <= MASS_ROUNDING * target or capacity <= total:
            alpha[i] = min(alpha[i] * target / total, caps[i])
        else:
            alpha[i] += missing / (capacity - total) * (caps[i] - alpha[i])


@inner
def _middle(low: float, high: float, imbalance: float, current: float) -> float:
    """The middle of an interval of optimal offsets, or its finite end. `current` if there is none."""
    if abs(imbalance) > 2 * MASS_ROUNDING or low > high or (low == -np.inf and high == np.inf):
        return current
    return high if low == -np.inf else low if high == np.inf else (low + high) / 2


@inner
def _edges(alpha: Array, caps: Array, margins: Array) -> tuple[float, float, float, float]:
    """The greatest margin of the rows at their caps and the least of the rest; those caps' sum, and all."""
    low, high, pull, capacity = -np.inf, np.inf, 0.0, 0.0
    for i in range(len(alpha)):
        capacity += caps[i]
        if alpha[i] > caps[i] / 2:
            low, pull = max(low, margins[i]), pull + caps[i]
        else:
            high = min(high, margins[i])
    return low, high, pull, capacity


@inner
def certify_hinge(
    source: Source,
    cache: Cache,
    fit_margin: bool,
    caps: Array,
    split: int,
    u: Array,
    tol: float,
    figures: Array,
    scores: Array,
    scratch: Array,
    rows: Index,
) -> bool:
    """Repair u in place, set `scores` to Ku, and fill in `figures`. Returns whether the point is settled.

    αᵢ ≤ capsᵢ, and the negative rows begin at `split`. The figures come with b and ρ for w = Σ uᵢk(xᵢ, ·).
    They leave as those of Hinge with the penalty 1/Σ caps, or with `fit_margin` of NuHinge at radius 1.
    """
    size, alpha, margins = cache.counts[SIZE], scratch[0], scratch[1]
    largest = positive = negative = 0.0
    for i in range(size):
        alpha[i] = min(max(u[i] if i < split else -u[i], 0.0), caps[i])
        largest = max(largest, alpha[i])
    for i in range(size):
        alpha[i] *= alpha[i] > _DUST * min(caps[i], largest)
        positive += alpha[i] * (i < split)
        negative += alpha[i] * (i >= split)
    target = 1.0 if fit_margin else min(positive, negative)
    _repair(alpha[:split], caps, positive, target)
    _repair(alpha[split:size], caps[split:], negative, target)

    count, rounding = 0, 0.0
    for i in range(size):
        u[i], scores[i] = alpha[i] if i < split else -alpha[i], 0.0
        rows[count], margins[count] = i, u[i]
        count += alpha[i] != 0
        rounding += 4 * EPS * u[i] * u[i] * abs(cache.diagonal[i])
    add_product(source, cache, rows[:count], margins, scores[:size])
    square = 0.0
    for i in range(size):
        margins[i] = scores[i] if i < split else -scores[i]
        square += u[i] * scores[i]
    square = abs(square) + (0.0 if source.kind == LINEAR else rounding)

    # The margins below which each class's rows have a loss, with ties broken as in `repair.break_ties`.
    low, high, pull, capacity = _edges(alpha[:split], caps, margins)
    other = _edges(alpha[split:size], caps[split:], margins[split:])
    intercept, lighter, total = figures[INTERCEPT], min(capacity, other[3]), capacity + other[3]
    if fit_margin:
        at_limit = lighter <= 1 + MASS_ROUNDING
        ends = (
            np.inf if at_limit and low <= high else high,
            np.inf if at_limit and other[0] <= other[1] else other[1],
        )
        first = _middle(low, ends[0], pull - 1, figures[MARGIN] - intercept)
        second = _middle(other[0], ends[1], other[2] - 1, figures[MARGIN] + intercept)
    else:
        imbalance = (pull - other[2]) / max(max(pull, other[2]), 1e-300)
        intercept = _middle(max(other[0] - 1, 1 - high), min(other[1] - 1, 1 - low), imbalance, intercept)
        first, second = 1 - intercept, 1 + intercept
    loss = 0.0
    for i in range(size):
        loss += caps[i] * max((first if i < split else second) - margins[i], 0.0)

    if fit_margin:
        distance = np.sqrt(square)
        unit, trivial = 1 / max(distance, 1e-300), 0.0
        primal, dual = (loss - first - second) * unit, -distance
        figures[INTERCEPT], figures[MARGIN] = (second - first) / 2 * unit, (second + first) / 2 * unit
    else:
        distance, trivial = np.sqrt(square) / total, 2 * lighter / total
        primal, dual = (loss + square / 2) / total, (2 * target - square / 2) / total
        figures[INTERCEPT], figures[MARGIN] = intercept, 0.0
    ratio = abs(primal - dual) / max(max(abs(primal), abs(dual)), max(1e-6 * trivial, 1e-300))
    dual = min(dual, primal) if ratio <= tol else dual
    figures[PRIMAL], figures[DUAL], figures[RELATIVE_GAP], figures[DISTANCE] = primal, dual, ratio, distance
    # As in the driver, it must be clearly better than w = 0. Whether that is optimal is for `certify` to say.
    gain = trivial - primal
    return (ratio <= tol) & (primal - dual <= 0.01 * gain) & (gain > _SUM_ROUNDING * trivial)
