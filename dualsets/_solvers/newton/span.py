"""Few rows in many columns, solved in coordinates on their span, where a Euclidean problem's w lies."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr

from dualsets._certificate.bounds import Candidate
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.matrix import dense
from dualsets._solvers.newton.restated import restated_points
from dualsets._solvers.settings import Settings
from dualsets._utils.reuse import reused
from dualsets._utils.types import Array

# A basis has at most this many vectors, and 256 MB.
_MAX_ROWS, _MAX_ENTRIES = 2048, 2**25
# Making it costs less than conjugate gradients if that is this many passes over the rows' entries, or fewer.
_PASSES = 400


def has_span(spec: Spec[ColumnSpace]) -> bool:
    """Whether `span_points` takes this problem, whose rows are in memory."""
    m, d = spec.space.block.stored.shape
    return spec.plain and m < d and m <= _MAX_ROWS and m * d <= _MAX_ENTRIES


def span_is_cheap(spec: Spec[ColumnSpace]) -> bool:
    X = spec.space.block.load()
    return bool(X.shape[0] ** 2 * X.shape[1] <= max(_PASSES * X.size, 1e7))


def span_points(spec: Spec[ColumnSpace], settings: Settings) -> Iterator[Candidate]:
    """Newton's points on the span, as points of the problem."""
    basis, space = reused("span", lambda: _span(spec.space), spec.data, spec.space.centred)
    yield from restated_points(spec, space, settings, basis, lambda coef: basis @ coef)


def _span(space: ColumnSpace) -> tuple[Array, ColumnSpace]:
    """An orthonormal basis, and the rows' coordinates in it.

    With X's columns in falling order of scale, a pivoted QR keeps the digits of even the smallest.
    """
    order = np.argsort(-space.scales)
    Q, R, pivots = qr(dense(space.block.load()).T[order], mode="economic", pivoting=True, check_finite=False)
    return Q[np.argsort(order)], ColumnSpace(space.data.restated(R.T[np.argsort(pivots)]), space.centred)
