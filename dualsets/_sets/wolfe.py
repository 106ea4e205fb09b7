"""The shortest sum of one point from each of several hulls: the inner step of Wolfe's method."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, qr, qr_delete, qr_insert, solve_triangular

from dualsets._utils.types import Array, Index

# A column is dependent on the others if no more than this is left of it.
_INDEPENDENT = 1e-15

# An affine map of points, given each one's hull, to the coordinates of about unit size that lengths are in.
Frame = Callable[[Index, Array], Array]


class Hulls:
    """Affinely independent points of some hulls, with the positive weights that make their sum shortest.

    It starts from one point of each hull. The column of a point z of hull k is (eₖ, frame(z)), and the
    columns' QR factors are updated as points come and go.
    """

    def __init__(self, points: Array, frame: Frame) -> None:
        self.count, self.points = len(points), points
        self.owners, self.weights = np.arange(self.count), np.ones(self.count)
        self.reframe(frame)

    def open(self, point: Array) -> None:
        """Start one more hull. `reframe` must follow."""
        self._append(self.count, point, 1.0)
        self.count += 1

    def reframe(self, frame: Frame) -> None:
        """Measure lengths in other coordinates, in which the points are still independent."""
        self.frame = frame
        self.q, self.r = qr(self._columns(self.owners, self.points).T, mode="economic", check_finite=False)
        self._settle()

    def closest(self) -> tuple[Array, Array]:
        """The point of each hull, and their sum in the frame, made orthogonal to the hulls' faces.

        The plain sum of points that nearly cancel has too few digits to serve as a normal.
        """
        points = (np.eye(self.count)[:, self.owners] * self.weights) @ self.points
        residual = np.zeros(len(self.q))
        if len(self.weights) < len(self.q):
            residual[: self.count] = self._multipliers()
            for _ in range(2):
                residual -= self.q @ (residual @ self.q)
        return points, -residual[self.count :]

    def extend(self, found: Array, gains: Array) -> bool:
        """Add each hull's point that lies beyond it by a positive gain. Returns whether any was added."""
        added = False
        for owner in np.argsort(-gains):
            if gains[owner] > 0 and len(self.weights) < len(self.q):
                added |= self._add(int(owner), found[owner])
        return added

    def _columns(self, owners: Index, points: Array) -> Array:
        return np.hstack([np.eye(self.count)[owners], self.frame(owners, points)])

    def _multipliers(self) -> Array:
        top = self.q[: self.count]
        return np.linalg.solve(top @ top.T, np.ones(self.count))

    def _add(self, owner: int, point: Array) -> bool:
        column = self._columns(np.array([owner]), point[None])[0]
        try:
            q, r = qr_insert(self.q, self.r, column, len(self.r), "col", _INDEPENDENT, check_finite=False)
        except LinAlgError:
            return False
        if not abs(r[-1, -1]) > _INDEPENDENT:
            return False
        self.q, self.r = q, r
        self._append(owner, point, 0.0)
        self._settle()
        return True

    def _append(self, owner: int, point: Array, weight: float) -> None:
        self.points, self.owners = np.vstack([self.points, point]), np.append(self.owners, owner)
        self.weights = np.append(self.weights, weight)

    def _settle(self) -> None:
        """Move towards the shortest sum over the affine hulls, dropping each point whose weight runs out."""
        for _ in range(len(self.weights)):
            target = solve_triangular(self.r, self._multipliers() @ self.q[: self.count], check_finite=False)
            blocking = np.flatnonzero(target <= 0)
            if not len(blocking):
                self.weights = target / np.bincount(self.owners, target)[self.owners]
                return
            shares = self.weights[blocking] / np.maximum(self.weights[blocking] - target[blocking], 1e-300)
            self.weights = np.maximum(self.weights + shares.min() * (target - self.weights), 0.0)
            self._drop(int(blocking[shares.argmin()]))

    def _drop(self, index: int) -> None:
        kept = np.arange(len(self.weights)) != index
        self.points, self.owners, self.weights = self.points[kept], self.owners[kept], self.weights[kept]
        q, r = qr_delete(self.q, self.r, index, which="col", check_finite=False)
        self.q, self.r = q[:, : len(self.weights)], r[: len(self.weights)]
