"""The distance between two sets in any norm, by inflating the dual norm's ball until it touches.

With D the first set minus the second, and B the dual norm's unit ball, the distance is

    max over w of  (min over D of w·z) / ‖w‖  =  the least t at which t·B meets D.

For t the best ratio so far, the shortest vector of D − t·B is a w with a better one: Dinkelbach's step. That
vector vanishes as t converges, and Wolfe's method would then converge slowly. So D is first pulled along the
best w, which makes it the proximal step of a bundle method.
"""

from collections.abc import Iterator

import numpy as np

from dualsets._sets.nearest import MAX_ENTRIES, MAX_STEPS, PATIENCE, Approach
from dualsets._sets.wolfe import Frame, Hulls
from dualsets._utils.types import Array, Index

# A step is taken once it gains this share of what the hulls promise.
_SUFFICIENT = 0.3
# The pull is relaxed after a step that took at most the first many tries, and stiffened after the second.
_FEW_TRIES, _MANY_TRIES = 2, 15
_LEAST_PULL = 1e-13
# More coordinates are taken in when those in use hold less than this share of the gap.
_SHARE_OF_GAP = 0.3
_FIRST_COORDINATES = 8
# w is 0 but for error where z₊ − z₋ is this share below its norm, or w has this share of its largest effect.
_SLACK, _NEGLIGIBLE = 1e-4, 1e-9


def inflation_steps(approach: Approach) -> Iterator[None]:
    """Tighten the bounds once a step, until rounding or a limit ends the progress.

    w is 0 outside a growing set of coordinates, so that a norm that removes most of them costs little.
    """
    norm, terms = approach.norm, len(approach.start)
    if not approach.upper:
        return
    used = _widened(approach, np.zeros(len(approach.extent), bool), approach.start.sum(axis=0))
    radius, pull, tries = 0.0, 0.0, 0
    frame, units = _frame(approach, used, radius, pull)
    hulls = Hulls(approach.start, frame)
    for _ in range(MAX_STEPS):
        parts, residual = hulls.closest()
        approach.offer(parts[:terms])
        z, w = parts[:terms].sum(axis=0), np.zeros(len(used))
        w[used] = residual / units
        tries, stuck, advanced = tries + 1, True, False
        if w.any():
            w /= norm(w)
            found, gains = approach.probe(w, parts[:terms])
            promised = float(w @ z)
            if radius:
                found = np.vstack([found, -norm._subgradient(w)])
                gains = np.append(gains, radius * (parts[terms] - found[terms]) @ w)
                promised += radius * float(w @ parts[terms])
            advanced = approach.parted and approach.lower - radius > max(_SUFFICIENT * promised, 0.0)
            stuck = not hulls.extend(found, gains)
        yield
        if hulls.points.size > MAX_ENTRIES:
            return
        stuck = stuck or approach.stalled > PATIENCE + 2 * used.sum()
        inside, outside = norm._dual(z * used) - radius, norm._dual(z) - radius
        if inside < outside and (stuck or inside < _SHARE_OF_GAP * outside):
            used = _widened(approach, used, z)
        elif advanced:
            if not radius:
                hulls.open(-norm._subgradient(approach.normal))
                pull = float(np.linalg.norm(residual))
            pull *= 0.7 if tries <= _FEW_TRIES and pull > _LEAST_PULL else 1.5 if tries > _MANY_TRIES else 1.0
        elif not stuck:
            continue
        elif (pull := pull / 10) < _LEAST_PULL:
            return
        radius, tries, approach.stalled = approach.lower if hulls.count > terms else 0.0, 0, 0
        frame, units = _frame(approach, used, radius, pull)
        hulls.reframe(frame)


def sparsify(approach: Approach, allowance: float) -> None:
    """Put exact zeros in the normal where the norm removes a coordinate, if that costs next to nothing."""
    norm, z = approach.norm, approach.points[0] - approach.points[1]
    effects, tight = np.abs(approach.normal) * approach.extent, np.zeros(len(z), bool)
    while norm._dual(z * ~tight) > (1 - _SLACK) * approach.upper:
        tight |= norm._support_point(z * ~tight) != 0
    w = np.where(tight & (effects > _NEGLIGIBLE * effects.max()), approach.normal, 0.0)
    if w.any():
        approach.probe(w / norm(w), approach.start, allowance)


def _widened(approach: Approach, used: np.ndarray, z: Array) -> np.ndarray:
    """Half as many coordinates again: those that add most to the dual norm of z."""
    used, wanted = used.copy(), 1.5 * used.sum() + _FIRST_COORDINATES
    while used.sum() < wanted and (more := approach.norm._support_point(z * ~used) != 0).any():
        used |= more
    return used


def _frame(approach: Approach, used: np.ndarray, radius: float, pull: float) -> tuple[Frame, Array]:
    """The coordinates in use, each in its own unit, with the last hull made the ball's. Also those units."""
    terms, extent = len(approach.start), approach.extent[used]
    units = np.maximum(extent + radius, 1e-15 * approach.extent.max())
    center = approach.normal[used] * units
    center *= pull / (np.linalg.norm(center) or 1.0)

    def frame(owners: Index, points: Array) -> Array:
        scaled = points[:, used] / units
        return np.where(owners[:, None] < terms, scaled, radius * scaled + center)

    return frame, units
