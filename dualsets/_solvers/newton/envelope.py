"""The Newton solver's tasks, which run on each block of rows: sums over the loss's Moreau envelope."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dualsets._losses.base import Loss
from dualsets._rows.base import Block, Summary
from dualsets._rows.matrix import bordered_gram
from dualsets._utils.types import Array


class State(NamedTuple):
    """For each row: the violation z, the multiplier a, and the change of z along the step."""

    z: Array
    a: Array
    dz: Array | None = None


@dataclass(frozen=True)
class Move:
    """Go `length` along the step. If `new_sigma` is given, update the multipliers and take that as σ.

    If `theta` is given, compute z afresh from it, which sheds the rounding of earlier, far larger scores.
    """

    length: float
    sigma: float
    new_sigma: float | None = None
    theta: Array | None = None


def _violations(block: Block, theta: Array) -> Array:
    """z = ρ − y·(w·x + b), which is linear in θ."""
    z = block.load() @ theta[:-2]
    z += theta[-2]
    z *= block.y
    return np.subtract(theta[-1], z, out=z)


def begin(
    block: Block, alpha: Array | None, theta: Array, slopes: Array, domain: tuple[float, float]
) -> tuple[State, Summary]:
    a = np.where(block.y > 0, slopes[0], slopes[1]) if alpha is None else np.clip(alpha / block.p, *domain)
    return State(_violations(block, theta), a), ()


def linearize(block: Block, state: State, loss: Loss, move: Move, wide: bool) -> tuple[State, Summary]:
    """Make the move. Then sum the envelope's gradient and Hessian in θ, and the measures of progress."""
    z, a, p, sigma = state.z, state.a, block.p, move.sigma
    if move.theta is not None:
        z = _violations(block, move.theta)
    elif state.dz is not None:
        z = z + move.length * state.dz
    mean_loss: Any = 0.0
    fenchel_gap: Any = 0.0
    if move.new_sigma:
        a, sigma = loss._envelope_slope(z, a, sigma), move.new_sigma
        mean_loss = p @ loss(z)
        fenchel_gap = mean_loss + p @ (loss.conjugate(a) - a * z)
    X, response = block.load(), loss._envelope_slope(z, a, sigma)
    alpha = p * response
    signed = alpha * block.y
    gradient = np.concatenate([-(signed @ X), [-signed.sum(), alpha.sum()]])
    hessian: Any = 0.0
    if not wide:
        bend = loss._envelope_curvature(response, sigma)
        active = (bend > 0).nonzero()[0]
        hessian = bordered_gram(X, active, p[active] * bend[active], -block.y[active])
    response -= a
    return State(z, a), (gradient, hessian, (p * response) @ response, mean_loss, fenchel_gap, (p * z) @ z)


def aim(block: Block, state: State, step: Array, **line: Any) -> tuple[State, Summary]:
    state = State(state.z, state.a, _violations(block, step))
    return state, probe(block, state, **line)[1]


def probe(block: Block, state: State, loss: Loss, sigma: float, lengths: list[float]) -> tuple[None, Summary]:
    """The slope of the envelope's sum along the step, at each length."""
    z, a, dz = state
    assert dz is not None
    weighted = block.p * dz
    return None, (
        np.array([weighted @ loss._envelope_slope(z + length * dz, a, sigma) for length in lengths]),
    )


def curvature(block: Block, state: State, loss: Loss, sigma: float) -> tuple[Array, Summary]:
    return block.p * loss._envelope_curvature(loss._envelope_slope(state.z, state.a, sigma), sigma), ()


def multipliers(block: Block, state: State) -> tuple[Array, Summary]:
    return state.a, ()
