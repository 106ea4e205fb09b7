"""The rows' part of the objective when their losses are combined by the worst reweighting.

The ratios r = q/p are multipliers too. Around them, the maximum over the set is smoothed to

    max over r of  Σ pᵢ(rᵢLᵢ − (rᵢ − r̄ᵢ)²/2τ),    which is attained at the projection of r̄ + τL on the set,

where L is the rows' own envelope. So each evaluation first collects L, and then weighs the rows by r.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from dualsets._certificate.bounds import Candidate
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, PerBlock, Summary
from dualsets._rows.matrix import weighted_sums
from dualsets._sets.projection import Projection
from dualsets._solvers.newton.curvature import Curvature, OuterProducts, total
from dualsets._solvers.newton.envelope import Derivatives, Envelope, Move, RowSums, State, Stops
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array, Matrix

# τ is this many times σ, for a loss of slope 1. It grows as this power of the rows in a group, whose mean
# is smoother than they are.
_SHARPNESS, _POOLING = 3.0, 1 / 6
# A line search needs fewer of a projection's digits.
_PROBE_SLACK = 1e4
# Up to so many groups, their means are quicker as a dense product.
_FEW_GROUPS = 8


class ReweightedSums(RowSums):
    def __init__(self, spec: Spec[ColumnSpace], warm: WarmStart) -> None:
        super().__init__(spec, warm)
        assert spec.worst_mean is not None
        self._worst, self._units = spec.worst_mean, spec.worst_mean.units
        units, slope = self._units, float(np.abs(spec.trivial.slopes).max()) or 1.0
        self._sharpness = _SHARPNESS * (np.count_nonzero(units.weights) / len(units.p)) ** _POOLING / slope**2
        self._ratios = self._worst.ratios_of(None if warm.solution is None else warm.solution.worst_weights)
        # The projection that gave them.
        self._last: Projection | None = None
        # The last projection's multipliers over τ.
        self._multipliers: Array = np.zeros(2)
        self._codes = (
            None if units.codes is None else self.rows.scatter(units.by_row(np.arange(len(units.p))))
        )

    def slopes_of(self, alpha: Array) -> PerBlock:
        return self.rows.scatter(self._worst.unweighted(alpha, self._ratios))

    def completed(self, point: Candidate) -> Candidate:
        return replace(point, ratios=self._ratios)

    def _project(self, losses: Array, sigma: float, slack: float = 1.0) -> Projection:
        tau, means = sigma * self._sharpness, self._units.means(losses)
        found, self._multipliers = self._worst.ascended(self._ratios, means, tau, self._multipliers, slack)
        return found

    def linearize(self, state: PerBlock, move: Move, in_pieces: bool) -> tuple[PerBlock, Summary]:
        rows, units, sigma, measures = self.rows, self._units, move.now.sigma, np.zeros(2)
        state, (losses, squares) = rows.sweep(_advance, state, reads_rows=move.theta is not None, move=move)
        now, *before = np.hstack(losses)
        if move.before is not None:
            self._last = self._project(before[0], move.before.sigma)
            self._ratios = self._last.ratios
            reweighted = self._worst.reweighted(rows, self._ratios)
            _, ((mean, gap),) = reweighted.sweep(_measure, state, reads_rows=False, envelope=move.before)
            worst = self._worst.of([before[1]], *self._multipliers)
            measures = np.array([worst, worst - mean + gap])
            # A deflation lowers σ along with the losses, and τ times a loss must stay as it was.
            self._sharpness /= move.deflation**2

        found, tau = self._project(now, sigma), sigma * self._sharpness
        sampled = move.detail.sampled if self._codes is None else np.multiply
        weights, vectors = found.jacobian(self._last, move.detail.secant, sampled)
        weights, normals = tau * weights, np.reshape(vectors, (-1, len(weights))) / np.sqrt(tau)
        ratios = rows.scatter(units.by_row(found.ratios))
        if self._codes is None:
            lines = [rows.scatter(units.by_row(line)) for line in (weights, *(weights * normals))]
            state, sums = rows.sweep(_by_rows, state, ratios, *lines, move=move, in_pieces=in_pieces)
            gradient, hessian, dual_step, bend, pulls = sums
            pieces = [_outer(pulls, rows.n_columns, np.ones(len(pulls)), -1.0)]
        else:
            state, sums = rows.sweep(
                _by_groups, state, ratios, self._codes, move=move, in_pieces=in_pieces, p=units.p
            )
            gradient, hessian, dual_step, bend, X, border = sums
            # Under a smooth loss only the groups have kinks, so σ must not grow with the number of rows.
            bend *= not move.now.loss._smooth
            pulls = _pulls(weights * normals, X, border)
            pieces = [
                OuterProducts(X, np.flatnonzero(weights), weights[weights > 0], border[:, weights > 0]),
                _outer(pulls, rows.n_columns, np.ones(len(pulls)), -1.0),
            ]
        dual_step += units.p @ np.square(found.ratios - self._ratios) / self._sharpness
        return state, (gradient, hessian + _summed(pieces, in_pieces), dual_step, bend, measures, squares)

    def probe_first(self, state: PerBlock, step: Array, stops: Stops) -> tuple[PerBlock, Array]:
        state, (lines,) = self.rows.sweep(_probe_first, state, step=step, stops=stops)
        return state, self._slopes(lines, stops)

    def probe(self, state: PerBlock, step: Array, stops: Stops) -> Array:
        _, (lines,) = self.rows.sweep(_probe, state, reads_rows=False, step=step, stops=stops)
        return self._slopes(lines, stops)

    def _slopes(self, lines: list[Array], stops: Stops) -> Array:
        units = self._units
        return np.array(
            [
                units.p * self._project(losses, at.sigma, _PROBE_SLACK).ratios @ units.means(rates)
                for (losses, rates), (_, at) in zip(np.concatenate(lines, axis=2), stops, strict=True)
            ]
        )


def _outer(lines: Array, d: int, weights: Array, sign: float) -> OuterProducts:
    return OuterProducts(lines[:, :d], np.arange(len(lines)), weights, lines[:, d:].T, sign)


def _pulls(lines: Array, X: Matrix, border: Array) -> Array:
    """Each line's weighted sum of the rows, with their borders."""
    return np.hstack([weighted_sums(lines, X), lines @ border.T])


def _summed(pieces: Sequence[Curvature], in_pieces: bool) -> list[Curvature] | Array:
    return [*pieces] if in_pieces else total(pieces)


def _smoothed(envelope: Envelope, state: State) -> tuple[Array, Array]:
    """Each row's envelope, and its slope."""
    a = envelope.respond(state)
    change = (a - state.a) / envelope.sigma
    return envelope.loss(envelope.whole(state).z - change) + change * (a + state.a) / 2, a


# The tasks.


def _advance(block: Block, state: State, move: Move) -> tuple[State, Summary]:
    """Make the move. Report each row's envelope; with an update, also the earlier one and the loss itself."""
    state, lines = move.made(block, state), []
    if move.before is not None:
        before, a = _smoothed(move.before.on(block), state)
        state, lines = state._replace(a=a), [before, move.before.loss(move.before.whole(state).z)]
    now, a = _smoothed(move.now.on(block), state)
    return state._replace(response=a), ([np.array([now, *lines])], (block.p * state.z) @ state.z)


def _measure(block: Block, state: State, envelope: Envelope) -> tuple[None, Summary]:
    return None, (envelope.measure(block, state),)


def _at_ratios(
    block: Block, state: State, ratios: Array, move: Move
) -> tuple[Derivatives, Array, Matrix, Array]:
    """The derivatives at fixed ratios, with the rows' slopes and their `jacobian`."""
    block, envelope, a = (
        Block(block.load(single=True), block.y, block.p * ratios),
        move.now.on(block),
        state.response,
    )
    assert a is not None
    return envelope.derivatives(block, state, a, move.detail), a, *envelope.jacobian(block, state)


def _by_rows(
    block: Block, state: State, ratios: Array, weights: Array, *normals: Array, move: Move, in_pieces: bool
) -> tuple[State, Summary]:
    """Those derivatives, with what each row's own ratio adds, and the normals' Σ kᵢ·∇Lᵢ."""
    (gradient, pieces, own, dual_step, pull), a, X, border = _at_ratios(block, state, ratios, move)
    moving = ((weights := own + weights * a * a) > 0).nonzero()[0]
    pieces[0] = OuterProducts(X, moving, weights[moving], border.take(moving, axis=1))
    pulls = _pulls(np.reshape(normals, (-1, len(a))) * (a * block.y), X, border)
    return state._replace(pull=pull), (gradient, _summed(pieces, in_pieces), dual_step, own.sum(), pulls)


def _by_groups(
    block: Block, state: State, ratios: Array, codes: Array, move: Move, in_pieces: bool, p: Array
) -> tuple[State, Summary]:
    """Those derivatives, and the gradients of the groups' mean losses, but for their sign."""
    (gradient, pieces, own, dual_step, pull), a, X, border = _at_ratios(block, state, ratios, move)
    numbers = codes.astype(np.intp)
    shares = block.p / p.take(numbers) * block.y * a
    if len(p) <= _FEW_GROUPS and not sparse.issparse(X):
        means = (numbers == np.arange(len(p))[:, None]) * shares
    else:
        means = sparse.csr_array((shares, numbers, np.arange(len(a) + 1)), shape=(len(a), len(p))).T.tocsr()
    sums = dual_step, own.sum(), means @ X, (means @ border.T).T
    return state._replace(pull=pull), (gradient, _summed(pieces, in_pieces), *sums)


def _probe_first(block: Block, state: State, step: Array, stops: Stops) -> tuple[State, Summary]:
    state = state._replace(dz=stops[0][1].violations(block, state.radii, step))
    return state, _probe(block, state, step, stops)[1]


def _probe(block: Block, state: State, step: Array, stops: Stops) -> tuple[None, Summary]:
    """At each length, each row's envelope and its derivative along the step."""
    lines = []
    for length, at in stops:
        there, at = state._replace(z=state.z + length * state.dz), at.on(block)
        losses, a = _smoothed(at, there)
        lines.append([losses, a * at.whole(there, step).dz])
    return None, ([np.array(lines)],)
