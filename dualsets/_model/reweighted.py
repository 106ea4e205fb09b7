"""How the rows' losses are combined, when it is not by their mean: max over q in Q of Σ qᵢ ℓ(zᵢ)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dualsets._losses.base import Loss
from dualsets._losses.piecewise import NuHinge
from dualsets._model.offsets import Offsets
from dualsets._rows.base import Block, PerBlock, RowMap, Rows, Summary
from dualsets._rows.source import Data
from dualsets._sets.projection import Projection, project
from dualsets._sets.reweighting import Reweighting, Units
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array


@dataclass(frozen=True, eq=False)
class WorstMean(Stored):
    """A set of weights on some rows' `units`. `positive` is each unit's share of positive rows."""

    weights: Reweighting
    units: Units
    positive: Array

    def require(self, loss: Loss, offsets: Offsets) -> None:
        if isinstance(loss, NuHinge):
            raise ValueError(
                f"A reweighting does not go with {loss!r}, which is the hinge under a reweighting already. "
                "Use Hinge() with fit_margin=False."
            )
        if offsets.fit_margin:
            raise ValueError("A reweighting needs the margin ρ held at 0. Pass fit_margin=False.")

    def of(self, losses: list[Array], *multipliers: float) -> float:
        """The worst mean of the rows' losses, given block by block. With `multipliers`, perhaps a bound."""
        values, p = self.units.means(np.concatenate(losses)), self.units.p
        return self.weights._worst_mean(values, p, *multipliers) if np.isfinite(values).all() else np.inf

    @cached_property
    def masses(self) -> Array:
        """The classes' masses that the set holds against the best constant f: the most nearly equal."""
        # Units of equal shares get equal ratios, so they count as one.
        positive, kinds = np.unique(self.positive, return_inverse=True)
        p, shares = np.bincount(kinds, self.units.p).astype(float), np.array([positive, 1 - positive])
        lighter = int((shares @ p).argmin())
        mass = min(p * self.weights._worst(shares[lighter], p) @ shares[lighter], 0.5)
        return np.array([1 - mass, mass] if lighter else [mass, 1 - mass])

    def ratios_of(self, q: Array | None) -> Array:
        """Each unit's ratio, from any weights q on the caller's rows."""
        units = self.units
        return np.ones(len(units.p)) if q is None else units.means(q[units.kept] / units.weights[units.kept])

    def unweighted(self, alpha: Array, ratios: Array) -> Array:
        """What the dual weights α would be with the same slopes, and every ratio 1."""
        by_row = self.units.by_row(ratios)
        return np.asarray(alpha) / np.where(by_row > 0, by_row, np.inf)

    def ascended(
        self, ratios: Array, losses: Array, length: float, multipliers: Array, slack: float = 1.0
    ) -> tuple[Projection, Array]:
        """The projection of ratios + length·losses, by units, and its multipliers over the length.

        Those change little from one projection to the next, and the `multipliers` given are a guess at them.
        """
        shift, step = length * multipliers
        found = project(self.weights, ratios + length * losses, self.units.p, shift, step, slack)
        return found, np.array([found.shift, found.step]) / length

    def class_masses(self, ratios: Array) -> Array:
        return np.array([self.positive, 1 - self.positive]) @ (self.units.p * ratios)

    def reweighted(self, rows: Rows, ratios: Array) -> Rows:
        """The rows with the weights q = p·ratios."""
        return _Reweighted(rows, rows.scatter(self.units.by_row(ratios)))

    def without_weightless(self) -> "WorstMean":
        """For the same data without its rows of weight 0."""
        return self if self.units.weights.all() else replace(self, units=self.units.without_weightless())


def as_worst_mean(reweighting: object, subgroups: object, data: Data) -> WorstMean | None:
    """From a user's `reweighting` and `subgroups`, which mean nothing without one."""
    if check_reweighting(reweighting) is None:
        return None
    assert isinstance(reweighting, Reweighting)
    p, (signs,) = data.rows.sweep(_weights_and_signs, reads_rows=False)
    units = reweighting._units(np.asarray(data.rows.gather(p)), subgroups)
    return WorstMean(reweighting, units, units.means(1.0 * (np.concatenate(signs) > 0)).clip(0, 1))


def check_reweighting(reweighting: object) -> Reweighting | None:
    if reweighting is None or isinstance(reweighting, Reweighting):
        return reweighting
    raise TypeError(
        "reweighting must be a set of weights, such as CVaR(0.5), ChiSquare(0.1) or WorstGroup(), got "
        f"{reweighting!r:.80}."
    )


def _weights_and_signs(block: Block) -> tuple[Array, Summary]:
    return block.p, ([block.y],)


@dataclass(frozen=True, eq=False)
class _Reweighted(Rows):
    """The same blocks, whose tasks see each weight multiplied by its ratio."""

    rows: Rows
    ratios: PerBlock

    def sweep(
        self,
        task: Callable[..., tuple[Any, Summary]],
        *states: PerBlock,
        reads_rows: bool = True,
        **constants: Any,
    ) -> tuple[PerBlock, Summary]:
        return self.rows.sweep(
            partial(_with_ratios, task), self.ratios, *states, reads_rows=reads_rows, **constants
        )

    def mapped(self, function: RowMap) -> Rows:
        return replace(self, rows=self.rows.mapped(function))

    def gather(self, vectors: PerBlock) -> Any:
        return self.rows.gather(vectors)

    def scatter(self, values: Any) -> PerBlock:
        return self.rows.scatter(values)


def _with_ratios(
    task: Callable[..., tuple[Any, Summary]], block: Block, ratios: Array, *states: Any, **constants: Any
) -> tuple[Any, Summary]:
    return task(replace(block, p=block.p * ratios), *states, **constants)
