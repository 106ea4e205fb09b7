"""One spec as a batch."""

from dataclasses import dataclass

import numpy as np

from dualsets._kernels.source import Source
from dualsets._model.batch import Batch, Members
from dualsets._model.spaces import ColumnSpace, KernelSpace, Space
from dualsets._model.spec import Spec
from dualsets._solvers.warm_start import WarmStart


@dataclass(frozen=True, eq=False)
class _Stated:
    """A spec's rows as those of a batch, which a path keeps."""

    space: Space
    source: Source
    members: Members


def _rows_of(space: Space) -> tuple[object, object, bool]:
    """All that a batch's rows depend on."""
    return id(space.data), id(getattr(space, "gram", None)), space.centred and isinstance(space, ColumnSpace)


def as_batch(spec: Spec, warm: WarmStart) -> Batch:
    """The spec as a batch of one, without any reweighting."""
    space, block, known = spec.space, spec.space.block, warm.take(_Stated)
    if known is None or _rows_of(known.space) != _rows_of(space):
        members = Members.of([(np.flatnonzero(block.y > 0), np.flatnonzero(block.y < 0))], block.p)
        if isinstance(space, KernelSpace):
            source = Source.of_gram(space.gram)
        else:
            source = Source.of_rows(block.load(), members.rows if space.centred else None)
        known = _Stated(space, source, members)
    warm.keep(known)
    penalty = spec.regularizer.penalty
    strengths = np.array([penalty or spec.regularizer.radius])
    return Batch(known.source, known.members, spec.loss, spec.offsets, strengths, ball=not penalty)
