"""The prox of a norm that is priced or limited: min Σ τⱼ(wⱼ − qⱼ)²/2 + φ(‖w‖), and its Jacobian."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from _dualsets.prox import threshold
from dualsets._utils.numerics import secant_share
from dualsets._utils.types import Array, Index


class Price(NamedTuple):
    """φ, by how ‖w‖ and the slope θ of φ there go together.

    With a `weight` it is a penalty: θ = weight. If not, it is a limit: ‖w‖ ≤ bound + compliance·θ.
    """

    weight: float = 0.0
    bound: float = 0.0
    compliance: float = 0.0


@dataclass(frozen=True, eq=False)
class Prox:
    """The minimizer `point`, φ's `slope` θ, and the gradient τ·(q − point) of the minimum in q.

    The minimum's Hessian in (q, bound) is diag(diagonal) + coupling·normal·normalᵀ, less radial·radialᵀ
    within each of the `groups`. Those three vectors have one more entry, the last, for the bound.
    """

    point: Array
    slope: float
    gradient: Array
    diagonal: Array
    normal: Array
    coupling: float
    radial: Array | None = None
    groups: Index | None = None


def prox_of_sum(q: Array, tau: Array, price: Price, groups: Index | None, old: Array | None) -> Prox:
    """For the sum of the groups' Euclidean norms. τ has one value a group. No groups means one a column."""
    lengths = np.abs(q) if groups is None else np.sqrt(np.bincount(groups, q * q))
    slope = price.weight or threshold(tau * lengths, 1 / tau, price.bound, price.compliance)
    kept = tau * lengths > slope
    coupling = 0.0 if price.weight or not slope else 1 / float((1 / tau) @ kept + price.compliance)
    if groups is not None:
        lengths, tau, kept = lengths[groups], tau[groups], kept[groups]
    lengths = np.where(kept, lengths, np.inf)
    unit, turning = q / lengths, slope / lengths
    gradient = np.where(kept, slope * unit, tau * q)
    point, normal = np.where(kept, q - gradient / tau, 0.0), np.append(unit, -1.0)
    stiff = tau * ~kept * (slope > 0)
    if old is not None:
        sizes, along = (
            (np.abs(old), unit * old)
            if groups is None
            else (np.sqrt(np.bincount(groups, old * old)), np.bincount(groups, unit * old)[groups])
        )
        stiff += tau * secant_share(sizes.max() - along, tau * lengths - slope)
    if groups is None:
        return Prox(point, slope, gradient, np.append(stiff, 0.0), normal, coupling)
    radial, groups = np.append(np.sqrt(turning) * unit, 0.0), np.append(groups, 0)
    return Prox(point, slope, gradient, np.append(stiff + turning, 0.0), normal, coupling, radial, groups)


def prox_of_maximum(q: Array, tau: Array, price: Price, old: Array | None) -> Prox:
    """For max |wⱼ|."""
    rate, level = 1 / price.compliance if price.compliance else 0.0, price.bound
    if price.weight or rate:
        level = threshold(np.abs(q), tau, price.weight - rate * price.bound, rate)
    point, stiff = q.clip(-level, level), tau * (np.abs(q) >= level)
    gradient = tau * (q - point)
    slope = price.weight or (np.abs(gradient).sum() if level else -rate * price.bound)
    signs = np.sign(q)
    if old is not None:
        signs = np.where(stiff > 0, signs, np.sign(old))
        stiff = np.maximum(stiff, tau * secant_share(np.abs(old), tau * (level - signs * point)))
    # A level that is free to move takes one direction out of the curvature.
    coupling = -1 / total if level and (price.weight or rate) and (total := stiff.sum() + rate) else 0.0
    normal = np.append(stiff * signs, rate)
    return Prox(point, float(slope), gradient, np.append(stiff, rate), normal, coupling)
