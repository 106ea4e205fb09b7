"""A compiled solver for the C-SVM and the ν-SVM on up to some thousands of rows.

Both are  min ½ uᵀKu − tᵀu  over signed weights uᵢ = yᵢαᵢ in a box, with the sums of groups of rows held.
The C-SVM has t = y and one group, whose sum is 0. The ν-SVM has t = 0 and its classes as groups, with sums
±1. The gradient g = t − Ku is the gain from raising uᵢ, and at the optimum a group's free rows share one
value of it, the group's level.
"""

from dataclasses import replace

import numpy as np

from dualsets._certificate import figures as places
from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import MEETING
from dualsets._certificate.solution import Solution
from dualsets._kernels.gram import LARGEST_BLOCK, Gram, Product
from dualsets._kernels.held import HELD_ROWS
from dualsets._kernels.source import Source
from dualsets._losses.piecewise import Hinge, NuHinge
from dualsets._model.regularizers import Penalty
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers import working_set
from dualsets._solvers.driver import Driver
from dualsets._solvers.hinge.machines import Machines
from dualsets._solvers.settings import Settings
from dualsets._utils.reuse import starts
from dualsets._utils.validation import LARGEST


def require(spec: Spec) -> None:
    """A single linear problem is left to Newton's method, which needs nothing compiled."""
    soft_margin = type(spec.loss) is Hinge and isinstance(spec.regularizer, Penalty)
    svm = type(spec.loss) is NuHinge if spec.offsets.fit_margin else soft_margin
    if not (svm and spec.plain and spec.offsets.fit_intercept and isinstance(spec.space, KernelSpace)):
        raise ValueError("This is not a C-SVM or a nu-SVM with a kernel.")
    # A user's kernel is never asked for more than a block at a time.
    limit = HELD_ROWS if spec.space.gram.kernel._definite else LARGEST_BLOCK
    if len(spec.space.gram) > limit or spec.space.indefinite:
        raise ValueError(f"The kernel matrix must be positive semidefinite, with at most {limit} rows.")


def run(driver: Driver) -> None:
    """The general kernel solver goes on from wherever this one gives up."""
    driver.follow(_candidates(driver.spec, driver.settings))
    if not driver.over:
        working_set.run(driver)


def _candidates(spec: Spec[KernelSpace], settings: Settings) -> list[Candidate]:
    space, machines = spec.space, _machines(spec, settings.start)
    unit = spec.loss.conjugate_domain[1] if machines.fit_margin else 1 / spec.regularizer.penalty
    if not machines.takes(units := np.array([unit])):
        return []
    near = max(settings.near, MEETING * space.spread)
    _, (signed,), _, (figures,) = machines.solve(units, replace(settings, near=near))
    length, factor, slopes = 1.0, 1.0, np.abs(signed) / space.block.p
    if machines.fit_margin:
        length = spec.regularizer.length(figures[places.DISTANCE])
        factor = length / max(figures[places.DISTANCE], 1 / LARGEST)
    else:
        slopes /= unit
    intercept, margin = length * figures[[places.INTERCEPT, places.MARGIN]]
    product, n_iter = Product(space.gram, signed, machines.scores()), max(int(figures[places.N_ITER]), 1)
    return [Candidate(factor * signed, intercept, margin, space.rows.split(slopes), n_iter, product)]


def _machines(spec: Spec[KernelSpace], start: Solution | None) -> Machines:
    """The last ones on this path, if they had the same problem but for its caps."""
    gram, block, fit_margin, known = spec.space.gram, spec.space.block, spec.offsets.fit_margin, starts()
    last_gram, last_data, machines = known.pop("machines", (None, None, None))
    if not (start and last_gram is gram and last_data is spec.data and machines.fit_margin == fit_margin):
        order, bounds = np.argsort(block.y, kind="stable"), np.array([0, np.sum(block.y < 0), len(gram)])
        machines = Machines(_source(gram), fit_margin, np.array([[0, 1]]), order, bounds, np.array(block.p))
        if start is not None:
            scale = 1.0 if fit_margin else spec.regularizer.penalty
            machines.start_from(block.y * start.alpha[gram.numbers].clip(0) / scale)
    known["machines"] = gram, spec.data, machines
    return machines


def _source(gram: Gram) -> Source:
    own = Source.of(gram.kernel, gram.X) if type(gram) is Gram and gram.kernel._definite else None
    return own or Source.table(gram.block(slice(None), slice(None)))
