"""How a kernel MPM does on rows that it has not seen, without fitting it again."""

import numpy as np
from scipy.linalg import solve_triangular

from dualsets._solvers.mpm.boundary import Boundary
from dualsets._solvers.mpm.coordinates import KernelCoordinates
from dualsets._solvers.mpm.moments import pivoted_root
from dualsets._utils.types import Array

# At most so many rows of a class are tried, evenly spaced.
_TRIED = 500


def left_out_rates(coordinates: KernelCoordinates, boundary: Boundary) -> Array:
    """Two rows: each class's leave-one-out accuracy, and the effective number of rows that it comes from.

    Every kind of MPM has Mw = δ, with M = Σ κ±Σ±/‖F±w‖ + distance·I. With those multipliers held, and the
    boundary at the same share of the way between the means, leaving out a row is an update of rank one.
    The radii are finite, and neither class is flat along w.
    """
    moments, coef, apart = coordinates.moments, boundary.coef, boundary.margins.sum()
    multipliers = boundary.radii / boundary.spreads
    distance = max(apart - boundary.radii @ boundary.spreads, 0) / (coef @ coef)
    matrix = np.tensordot(multipliers, moments.covariances, 1)
    root, free = pivoted_root(matrix + (multipliers.sum() * coordinates.ridge + distance) * np.eye(len(coef)))
    results = []
    for side, sign in enumerate((1, -1)):
        mean, shares, a = moments.means[side], coordinates.shares[side], multipliers[side]
        members = np.flatnonzero(shares)
        members = members[:: -(-len(members) // _TRIED)]
        shares, offsets = shares[members], coordinates.low_rank.features[members] - (mean + moments.origin)
        leverages = np.square(solve_triangular(root[:, free], offsets[:, free].T, trans="T")).sum(axis=0)
        scores, odds = sign * (offsets @ coef), shares / np.maximum(1 - shares, 1e-9)
        # With eᵢ the row less its class's mean, δ loses odds·eᵢ and M loses a·odds·eᵢeᵢᵀ.
        along, kept = scores - odds * leverages, np.maximum(1 - a * odds * leverages, 1e-12)
        apart_without = apart - odds * (scores + along) + a * odds * along**2 / kept
        right = (1 + odds) * along / kept + boundary.margins[side] / apart * apart_without > 0
        results.append((shares @ right / shares.sum(), shares.sum() ** 2 / (shares @ shares)))
    return np.transpose(results)
