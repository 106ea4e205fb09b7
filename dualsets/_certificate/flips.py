"""The bounds of a Wasserstein ball with label flips.

A candidate's slopes have three lines: each row's slope a as it is labelled, its slope b once flipped, and
the share q of it that is flipped. Then αᵢ = pᵢ((1 − qᵢ)aᵢ − qᵢbᵢ).
"""

from collections.abc import Callable

import numpy as np

from dualsets._certificate.bounds import Bounds, Candidate
from dualsets._losses.base import Loss
from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, Summary
from dualsets._rows.moments import class_totals
from dualsets._utils.types import Array


def bound_flips(flips: LabelFlips, spec: Spec, candidate: Candidate, ties: bool) -> Bounds:
    """The primal is the classifier's own worst-case risk. The dual is shrunk to within the budget."""
    space, rows, loss, slope = spec.space, spec.space.rows, spec.loss, largest_slope(spec.loss)
    w, product = space.weigh(candidate.coef, candidate.product)
    intercept, rate = spec.offsets.held(candidate.intercept, 0.0)[0], slope * spec.regularizer.size(w)
    state, (risk, paying, pulls) = rows.sweep(
        _survey,
        candidate.slopes,
        space.scores(product),
        loss=loss,
        coef=candidate.coef,
        intercept=intercept,
        least_gain=flips.cost * rate,
    )
    gains, p = np.hstack(paying)
    primal = risk + flips.harm(gains, p, rate)

    # Σ αᵢyᵢ = 0 is met by scaling down the slopes that pull b the way that more of them do.
    factors = pulls.min() / np.where(pulls > 0, pulls, 1.0) if spec.offsets.fit_intercept else np.ones(2)
    state, (flipped, class_sums) = rows.sweep(_balance, state, factors=factors, class_sums=space.class_sums)
    alpha = rows.gather(rows.sweep(_weights, state, reads_rows=False)[0])
    difference = space.difference(alpha, class_sums, product)
    spent = flips.cost * flipped + spec.regularizer.distance(difference.v) / slope
    factor = flips.epsilon / max(spent, flips.epsilon)
    _, (levels,) = rows.sweep(_levels, state, reads_rows=False, loss=loss, factor=factor)
    return Bounds(candidate.coef, intercept, 0.0, primal, factor * alpha, levels, difference.scaled(factor))


def _survey(
    block: Block,
    slopes: Array,
    scores: Array | None,
    loss: Loss,
    coef: Array,
    intercept: float,
    least_gain: float,
) -> tuple[Array, Summary]:
    """The multipliers in their domains; the risk; the flips that pay; and the pulls on b, up and down."""
    z = -block.y * ((block.load() @ coef if scores is None else scores) + intercept)
    kept, (a, b), q = loss(z), slopes[:2].clip(*loss.conjugate_domain), slopes[2].clip(0, 1)
    gains, pulls = loss(-z) - kept, block.p * block.y * np.array([(1 - q) * a, -q * b])
    paying = [np.array([gains, block.p])[:, gains > least_gain]]
    return np.array([a, b, q]), (
        block.p @ kept,
        paying,
        np.array([pulls[pulls > 0].sum(), -pulls[pulls < 0].sum()]),
    )


def _balance(
    block: Block, state: Array, factors: Array, class_sums: Callable[[Block, Array], Array | float]
) -> tuple[Array, Summary]:
    a, b, q = state
    a, b = (
        a * np.where(block.y * a > 0, factors[0], factors[1]),
        b * np.where(block.y * b < 0, factors[0], factors[1]),
    )
    state = np.array([a, b, q])
    return state, (block.p @ q, class_sums(block, _weights(block, state)[0]))


def _weights(block: Block, state: Array) -> tuple[Array, Summary]:
    a, b, q = state
    return block.p * ((1 - q) * a - q * b), ()


def _levels(block: Block, state: Array, loss: Loss, factor: float) -> tuple[None, Summary]:
    """Each class's part of the sum of conjugates, once q and both weights are multiplied by `factor`."""
    a, b, q = state
    rest = 1 - factor * q
    a = (factor * (1 - q) * a / np.where(rest > 0, rest, 1.0)).clip(*loss.conjugate_domain)
    costs = rest * loss.conjugate(a) + factor * q * loss.conjugate(b)
    return None, (class_totals(block, block.p * costs),)
