"""A compiled solver for the C-SVM and the ν-SVM on up to some thousands of rows.

Both are  min ½ uᵀKu − tᵀu  over signed weights uᵢ = yᵢαᵢ in a box, with the sums of groups of rows held.
The C-SVM has t = y and one group, whose sum is 0. The ν-SVM has t = 0 and its classes as groups, with sums
±1. The gradient g = t − Ku is the gain from raising uᵢ, and at the optimum a group's free rows share one
value of it, the group's level.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualsets._certificate import figures as places
from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import MEETING
from dualsets._kernels.gram import LARGEST_BLOCK, Gram, Product
from dualsets._kernels.held import HELD_ROWS, HeldGram
from dualsets._kernels.source import Source
from dualsets._losses.piecewise import Hinge, NuHinge
from dualsets._model.regularizers import Penalty
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._rows.source import Data
from dualsets._solvers.driver import Driver
from dualsets._solvers.hinge.machines import Machines
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import LARGEST


def is_svm(spec: Spec) -> bool:
    """Whether it is a C-SVM or a ν-SVM."""
    soft_margin = type(spec.loss) is Hinge and isinstance(spec.regularizer, Penalty)
    svm = type(spec.loss) is NuHinge if spec.offsets.fit_margin else soft_margin
    return svm and spec.plain and spec.offsets.fit_intercept


def require(spec: Spec) -> None:
    """A single linear problem is left to Newton's method, which needs nothing compiled."""
    if not (is_svm(spec) and isinstance(spec.space, KernelSpace)):
        raise ValueError("This is not a C-SVM or a nu-SVM with a kernel.")
    # A user's kernel is never asked for more than a block at a time.
    limit = HELD_ROWS if spec.space.gram.kernel._definite else LARGEST_BLOCK
    if len(spec.space.gram) > limit or spec.space.indefinite:
        raise ValueError(f"The kernel matrix must be positive semidefinite, with at most {limit} rows.")


def run(driver: Driver) -> None:
    driver.follow(_candidates(driver.spec, driver.settings))


def _candidates(spec: Spec[KernelSpace], settings: Settings) -> list[Candidate]:
    space, machines = spec.space, _machines(spec, settings.warm)
    if (point := solve_point(spec, machines, settings)) is None:
        return []
    slopes, product = space.rows.split(point.slopes), Product(space.gram, point.signed, machines.scores())
    return [
        Candidate(point.factor * point.signed, point.intercept, point.margin, slopes, point.n_iter, product)
    ]


class Point(NamedTuple):
    """A spec's w = factor·Σ signedᵢ·xᵢ, b, ρ and αᵢ/pᵢ. Unless it is `settled`, the solver gave up."""

    signed: Array
    factor: float
    intercept: float
    margin: float
    slopes: Array
    n_iter: int
    settled: bool


def unit_of(spec: Spec) -> float:
    """The cap on a signed weight, as a multiple of pᵢ."""
    return spec.loss.conjugate_domain[1] if spec.offsets.fit_margin else 1 / spec.regularizer.penalty


def solve_point(spec: Spec, machines: Machines, settings: Settings) -> Point | None:
    """The spec's SVM on the machines' rows. None if its numbers are out of their range."""
    if not machines.takes(units := np.array([unit_of(spec)])):
        return None
    near = max(settings.near, MEETING * spec.space.spread)
    _, (signed,), _, (figures,) = machines.solve(units, replace(settings, near=near))
    length, factor, slopes = 1.0, 1.0, np.abs(signed) / machines.weights
    if machines.fit_margin:
        length = spec.regularizer.length(figures[places.DISTANCE])
        factor = length / max(figures[places.DISTANCE], 1 / LARGEST)
    else:
        slopes /= units
    intercept, margin = length * figures[[places.INTERCEPT, places.MARGIN]]
    n_iter = max(int(figures[places.N_ITER]), 1)
    return Point(signed, factor, intercept, margin, slopes, n_iter, figures[places.SETTLED] > 0)


def newton_work(X: Matrix) -> float:
    """About what Newton's method works for each row. A linear problem that has cost as much is left to it."""
    return 2e4 + 400.0 * X.size / X.shape[0]


def two_classes(source: Source, fit_margin: bool, y: Array, p: Array) -> Machines:
    order, bounds = np.argsort(y, kind="stable"), np.array([0, np.sum(y < 0), len(y)])
    return Machines(source, fit_margin, np.array([[0, 1]]), order, bounds, np.array(p))


class _Kept(NamedTuple):
    gram: Gram
    data: Data
    machines: Machines


def _machines(spec: Spec[KernelSpace], warm: WarmStart) -> Machines:
    """The last ones on this path, if they had the same problem but for its caps."""
    gram, block, fit_margin = spec.space.gram, spec.space.block, spec.offsets.fit_margin
    start, last = warm.solution, warm.take(_Kept)
    if (
        start
        and last
        and last.gram is gram
        and last.data is spec.data
        and last.machines.fit_margin == fit_margin
    ):
        machines = last.machines
    else:
        machines = two_classes(_source(gram), fit_margin, block.y, block.p)
        if start is not None:
            scale = 1.0 if fit_margin else spec.regularizer.penalty
            machines.start_from(block.y * start.alpha[gram.numbers].clip(0) / scale)
    warm.keep(_Kept(gram, spec.data, machines))
    return machines


def _source(gram: Gram) -> Source:
    if isinstance(gram, HeldGram):
        return Source.table(gram.matrix)
    own = Source.of(gram.kernel, gram.X) if type(gram) is Gram and gram.kernel._definite else None
    return own or Source.table(gram.block(slice(None), slice(None)))
