"""The choice behind radius="scale". docs/defaults.md explains it, and benchmarks/radius.py judges it."""

import numpy as np

from dualsets._api.solve import solve_quietly
from dualsets._estimators.pilot import Fit, Pilot
from dualsets._losses.base import Loss
from dualsets._losses.piecewise import TruncatedQuadratic
from dualsets._model.offsets import Offsets
from dualsets._model.regularizers import Penalty
from dualsets._model.spaces import ColumnSpace, KernelSpace, Space
from dualsets._model.spec import Spec
from dualsets._norms import L2, Norm
from dualsets._rows.columns import Columns
from dualsets._rows.sample import MOST_SAMPLED, Sketch
from dualsets._rows.source import Data
from dualsets._utils.threads import serial_blas
from dualsets._utils.types import Array

# The sample has at least the first number of rows. With a kernel or many columns, at most the second.
_FEW_ROWS, _MANY_ROWS = 400, 1024
# Beyond that it is as large as makes a step of the pilot cost this many products, or this share of the rows.
_PRODUCTS, _SHARE = 2**25, 1 / 16
# The pilot's strongest regularization.
_LEAST_C = 2.0**-6
# The least radius, times the spread and in the pilot's unit, for classes whose means coincide.
_LEAST_LENGTH = 1e-3
# On separable rows a hinge's length is where the loss reaches 0. Only below that is the optimum unique.
_SHORT_OF_KINK = 0.95


def choose_radius(spec: Spec, unevenness: float | None = None) -> float | None:
    """The length of w at the regularization that a pilot on a sample of the rows found best.

    The problem's own radius and adversary play no part. None if any radius will do. `unevenness` is for one
    of many problems that share the choice, as in `Pilot.best`.
    """
    space, loss, offsets, norm = spec.space, spec.loss, spec.offsets, spec.regularizer.norm
    if not (curvature := _curvature(loss, offsets)):
        return None
    sketch = Sketch(spec.data.rows, spec.data.masses)
    sample, matrix = sketch.sample(_sample_size(space, sketch.counts.sum())), None
    if isinstance(space, KernelSpace):
        assert sample.places is not None
        matrix = space.gram.block(sample.places, sample.places)
    # How many times as much all the rows tell of the difference between the classes.
    sampled = np.array([np.count_nonzero(sample.y == sign) for sign in (1, -1)])
    ratio = np.sum(1 / sampled) / np.sum(1 / sketch.counts)
    with serial_blas(len(sample.y) if matrix is not None else min(sample.X.shape)):
        pilot = Pilot.of(sample, space.centred, matrix)
        # A small sample may see only noise where all the rows show something.
        fit = pilot.best(min(_LEAST_C * ratio**2, 1.0), unevenness)
    if fit is None:
        return None
    length = _own_length(pilot, fit, loss, offsets, curvature) if fit.length > 1e-9 else 0.0
    if norm != L2() and length:
        length *= _in_norm(norm._narrowed(Columns.of(sample.X)), pilot, fit)
    # At a fixed c, ‖w‖² grows at most as the rows do.
    return float(np.sqrt(ratio) * (length or _LEAST_LENGTH) / pilot.spread)


def _sample_size(space: Space, count: float) -> int:
    size = np.clip(_SHARE * count, _FEW_ROWS, _MANY_ROWS)
    if isinstance(space, ColumnSpace) and (width := space.narrow.rows.n_columns) < _MANY_ROWS:
        size = max(size, _PRODUCTS / width**2, _SHARE * count)
    return int(min(size, MOST_SAMPLED))


def _curvature(loss: Loss, offsets: Offsets) -> float:
    """That of the parabola with the loss's value and slope where w = 0.

    It is 0 for a hinge with ρ fitted, whose radius scales f and changes nothing else.
    """
    if offsets.fit_margin and loss._saturation[0] == loss._saturation[1]:
        return 0.0
    z = loss._point(np.array([2.0])) if offsets.fit_margin else np.zeros(1)
    slope, value = 2.0 if offsets.fit_margin else loss.derivative(z)[0], loss(z)[0] + loss.conjugate(0.0)
    return float(slope**2 / (2 * value)) if value > 0 else 0.0


def _own_length(pilot: Pilot, fit: Fit, loss: Loss, offsets: Offsets, curvature: float) -> float:
    """‖w‖ for this loss along the pilot's direction, under a penalty that is as strong for its curvature."""
    if loss == TruncatedQuadratic():
        # With ρ fitted, f is the pilot divided by its mean violation.
        violation = pilot.p @ np.maximum(1 - fit.margins, 0) if offsets.fit_margin else 1.0
        return fit.length / max(violation, 1e-12)
    line = Data.of((pilot.y * fit.margins / fit.length)[:, None], pilot.y, pilot.p)
    penalty = Penalty(curvature / (2 * fit.c * len(pilot.y)))
    coef = solve_quietly(
        Spec(ColumnSpace(line, offsets.fit_intercept), loss, offsets, penalty), tol=1e-10
    ).coef
    assert coef is not None
    return abs(float(coef[0])) * (1.0 if loss._smooth else _SHORT_OF_KINK)


def _in_norm(norm: Norm, pilot: Pilot, fit: Fit) -> float:
    """The radius in another norm that stands for a Euclidean radius of 1.

    Where the rows determine every column, the ball must hold the pilot's w. Where they determine few, it
    should allow no greater w·v than that has. The share that they determine is the degrees of freedom's.
    """
    w: Array = pilot.coordinates(fit) / fit.length
    determined = min(float(np.sum(1 - fit.slack) / np.count_nonzero(w)), 1.0)
    return float(norm(w) ** determined / norm._dual(w) ** (1 - determined))


def flat_point(loss: Loss) -> float:
    """The greatest z at which ℓ′ is 0, or −inf if the slope only tends to 0."""
    return float(loss._point(np.zeros(1))[0]) if loss.conjugate_domain[0] < 0 else loss._saturation[0]
