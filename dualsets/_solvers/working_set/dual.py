"""A dual point of a kernel problem, with its scores, and the steps that improve it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from _dualsets.pieces import descend
from dualsets._certificate.certify import objective_size
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.working_set.pieces import Pieces
from dualsets._utils.types import Array, Index

# A working set has this many newly chosen rows, and up to as many kept from the last one.
_NEW = 512
# Up to this many rows are one working set.
WHOLE = 2 * _NEW


@dataclass
class Dual:
    """The multipliers a = α/p of some rows, and their scores K @ (α·y).

    The primal point is w = v/λ, where λ is the penalty, or ‖v‖/radius.
    """

    spec: Spec[KernelSpace]
    pieces: Pieces
    rows: Index
    y: Array
    p: Array
    a: Array
    scores: Array
    steps: int = 0
    # How far each row is thought to be from moving, if that is known better than the scores tell.
    clearance_hint: Array | None = None

    def __post_init__(self) -> None:
        # Each of the offsets' sums is a group. With b alone, to raise a negative row lowers α.
        self.gram, self.n_sums = self.spec.space.gram, len(self.spec.offsets.sums)
        self.group, self.signs = self.spec.offsets.groups(self.y)
        self.diagonal = np.maximum(np.abs(self.gram.diagonal[self.rows]), 1e-300)
        self.left, self.right = self.pieces.slopes(self.a)
        self.recent = np.empty(0, dtype=np.intp)
        self.squared_distance = float((self.y * self.p * self.a) @ self.scores)
        # A row's z is signs·shifts[its group] − y·w·x.
        self.shifts = np.zeros(2)

    @property
    def multiplier(self) -> float:
        """λ."""
        distance = max(np.sqrt(abs(self.squared_distance)), 1e-9 * self.spec.space.spread, 1e-100)
        return self.spec.regularizer.penalty or distance / self.spec.regularizer.radius

    @property
    def signed_scores(self) -> Array:
        return self.y * self.scores / self.multiplier

    @property
    def offsets(self) -> tuple[float, float]:
        """(b, ρ), as `shifts` has them."""
        return self.spec.offsets.from_shifts(self.shifts[: self.n_sums])

    def fit_offsets(self) -> None:
        offsets = self.spec.offsets
        best = offsets.best(self.spec.loss, self.signed_scores, self.y, self.p)
        self.shifts = np.append(offsets.to_shifts(*best), 0.0)

    def violations(self) -> Array:
        """z = ρ − y·f(x)."""
        return self.shifts[self.group] * self.signs - self.signed_scores

    def gap(self, z: Array) -> float:
        """These rows' share of the duality gap."""
        loss = self.spec.loss
        with np.errstate(over="ignore"):
            return float(self.p @ (loss(z) + loss.conjugate(self.a) - self.a * z))

    def size(self) -> float:
        """What the gap is measured against. It needs all the rows."""
        conjugate = float(self.p @ self.spec.loss.conjugate(self.a))
        return objective_size(
            self.spec, self.spec.dual_value(conjugate, Vector(np.sqrt(abs(self.squared_distance))))
        )

    def subset(self, chosen: Index) -> "Dual":
        vectors = self.y[chosen], self.p[chosen], self.a[chosen], self.scores[chosen]
        part = Dual(self.spec, self.pieces, self.rows[chosen], *vectors)
        part.squared_distance, part.shifts, part.steps = self.squared_distance, self.shifts, self.steps
        return part

    def absorb(self, part: "Dual", chosen: Index) -> None:
        """Take over an improved subset, and bring the other rows' scores up to date."""
        changed = np.flatnonzero(part.a != self.a[chosen])
        change = (part.y * part.p * (part.a - self.a[chosen]))[changed]
        others = np.delete(np.arange(len(self.a)), chosen)
        self.scores[others] += self.gram.columns_dot(part.rows[changed], change, self.rows[others])
        self.scores[chosen], self.a[chosen] = part.scores, part.a
        self.left[chosen], self.right[chosen] = part.left, part.right
        self.squared_distance = float((self.y * self.p * self.a) @ self.scores)
        self.shifts, self.steps = part.shifts, part.steps

    def choose(self, z: Array) -> Index:
        """A working set: the rows that gain most by going up and by going down, and recently moved ones."""
        if len(z) <= WHOLE:
            return np.argsort(self.group, kind="stable")
        with np.errstate(over="ignore"):
            wanted = np.abs(self.spec.loss.derivative(z) - self.a) * self.p
        reach = self.multiplier / self.diagonal
        # Rows are drawn in proportion to their worth. The very best would all lie in one region.
        worth, luck = [], 1 / np.random.default_rng(self.steps).standard_exponential(len(z))
        for excess in (z - self.right, self.left - z):
            # A violator is worth the gain of moving it alone. Any other is worth more the nearer it is.
            positive = np.maximum(excess, 0)
            worth.append(np.where(excess > 0, luck * positive * np.minimum(wanted, positive * reach), excess))
        if self.signs.min() < 0:
            worth = [np.where(self.y > 0, *worth), np.where(self.y < 0, *worth)]
        n_groups = max(self.n_sums, 1)
        chosen = [self.recent]
        for members in (np.flatnonzero(self.group == g) for g in range(n_groups)):
            count = min(_NEW // (2 * n_groups), len(members))
            if count:
                chosen += [members[np.argpartition(values[members], -count)[-count:]] for values in worth]
        rows = np.unique(np.concatenate(chosen))
        return rows[np.argsort(self.group[rows], kind="stable")]

    @cached_property
    def _whole(self) -> Array:
        """K, where one working set is all the rows, in that set's order."""
        rows = self.rows[np.argsort(self.group, kind="stable")]
        return self.gram.block(rows, rows)

    def _descend(self, chosen: Index, gradient: Array, a: Array) -> None:
        """Update the working set's multipliers `a` in place, until its violations have shrunk."""
        rows, signs = self.rows[chosen], self.signs[chosen]
        matrix = self._whole.copy() if len(a) == len(self.a) else self.gram.block(rows, rows)
        matrix, turned = np.ascontiguousarray(matrix), signs * self.y[chosen]
        matrix *= turned / self.multiplier
        matrix *= turned[:, None]
        groups = np.unique([0, np.searchsorted(self.group[chosen], 1), len(chosen)])
        shrink, limit = 0.003 if len(a) == len(self.a) else 0.1, 30 * len(a) + 1000
        self.steps += descend(
            matrix, -gradient, a, self.p[chosen], signs, groups, self.n_sums > 0, self.pieces, shrink, limit
        )

    def improve(self, chosen: Index) -> bool:
        """Solve on a working set, roughly, and update all the scores. Says whether anything moved."""
        rows, y, p, a = self.rows[chosen], self.y[chosen], self.p[chosen], self.a[chosen]
        self._descend(chosen, self.signs[chosen] * y * self.scores[chosen] / self.multiplier, a)
        moved = np.flatnonzero(a != self.a[chosen])
        change, places = (y * p * (a - self.a[chosen]))[moved], chosen[moved]
        before = self.scores[places]
        if len(a) == len(self.a):
            self.scores[chosen] += change @ self._whole[moved]
        else:
            self.scores += self.gram.columns_dot(rows[moved], change, self.rows)
        self.squared_distance += float(change @ (before + self.scores[places]))
        self.a[places] = a[moved]
        self.left[places], self.right[places] = self.pieces.slopes(a[moved])
        if self.n_sums:
            self._estimate_shifts(chosen)
        if len(self.a) > WHOLE:
            self._remember(chosen)
        return len(moved) > 0

    def _estimate_shifts(self, chosen: Index) -> None:
        """Midway between the cheapest row to raise and the dearest to lower."""
        signed_scores = (self.y * self.scores)[chosen] / self.multiplier
        signs, left, right = (
            self.signs[chosen],
            self.left[chosen] + signed_scores,
            self.right[chosen] + signed_scores,
        )
        raising, lowering = np.where(signs > 0, right, -left), np.where(signs > 0, left, -right)
        self.shifts = self.shifts.copy()
        for g in np.unique(self.group[chosen]):
            members = self.group[chosen] == g
            ends = [end for end in (raising[members].min(), lowering[members].max()) if np.isfinite(end)]
            self.shifts[g] = sum(ends) / len(ends) if ends else self.shifts[g]

    def _remember(self, chosen: Index) -> None:
        """Keep for the next working set the newest free rows that K couples more than ℓ* holds."""
        k = (np.searchsorted(self.pieces.edges, self.a[chosen]) - 1).clip(0, len(self.pieces.z) - 1)
        stiff = self.pieces.bend[k] * self.multiplier < self.p[chosen] * self.diagonal[chosen]
        free = chosen[stiff & np.isfinite(self.left[chosen] - self.right[chosen])]
        old = self.recent[np.isin(self.recent, free)]
        self.recent = np.concatenate([np.setdiff1d(free, old), old])[:_NEW]
