"""The certificate of a batch whose problems have a norm's penalty, from that of their plain problems."""

from dataclasses import replace

import numpy as np

from dualsets._certificate.batch import Certified, Points, beats_zero, certify_batch
from dualsets._certificate.verdict import size_of
from dualsets._losses.flipped import flip_gains
from dualsets._model.batch import Batch
from dualsets._utils.types import Array


def certify_norm_batch(batch: Batch, points: Points, budgets: Array, tol: float) -> Certified:
    """With R(w) = budget·‖w‖ in place of the batch's own, and ρ held. The dual is shrunk to ‖v‖ ≤ budget."""
    members, measures = batch.members, points.measures
    with np.errstate(all="ignore"):
        factors = np.minimum(budgets / np.sqrt(measures.square), 1.0)
        # The multiplier shrinks too, and so w stays as it is.
        measures = measures._replace(
            multiplier=factors * measures.multiplier, square=factors**2 * measures.square
        )
        each = members.each(factors)
        points = Points(each * points.slopes, each * points.scores, factors[:, None] * points.v, measures)
        plain = certify_batch(replace(batch, strengths=measures.multiplier), points, tol)
        figures, price = plain.figures, measures.square / measures.multiplier / 2
        primal = figures.primal_value - price + budgets * figures.distance / measures.multiplier
        dual = -figures.positive_level - figures.negative_level
        ratio = abs(primal - dual) / size_of(primal, dual, measures.trivial_size, False)
        settled = plain.settled & (ratio <= tol) & beats_zero(batch, measures, primal, dual)
    figures = figures._replace(primal_value=primal, dual_value=dual, relative_gap=ratio)
    return replace(plain, figures=figures, settled=settled)


def flip_pays(batch: Batch, points: Points, rate: float) -> np.ndarray:
    """For each problem, whether flipping some label at the charge rate·‖w‖ adds to the loss.

    If none does, the worst-case risk is the same as if no label could be flipped.
    """
    members, measures = batch.members, points.measures
    with np.errstate(all="ignore"):
        z = members.by_class(points.shifts) - members.y * points.scores / members.each(measures.multiplier)
        gains = np.maximum.reduceat(flip_gains(batch.loss, z), members.starts[:-1])
        return gains > rate * np.sqrt(measures.square) / measures.multiplier
