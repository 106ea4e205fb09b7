"""A linear SVM along a path, by the compiled solver on the band of rows that lie near the margin.

The last solutions tell on which side the other rows will be. Those of one class and side are merged into one
row at their mean, with their total weight. That changes nothing so long as they do stay on one side.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._kernels.held import HELD_ROWS
from dualsets._kernels.source import LINEAR, Source
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.matrix import dense, squared_norms
from dualsets._solvers.driver import Driver
from dualsets._solvers.hinge import is_svm, newton_work, solve_point, two_classes, unit_of
from dualsets._solvers.hinge.machines import Machines
from dualsets._solvers.settings import Settings
from dualsets._solvers.trail import extrapolate
from dualsets._utils.reuse import starts
from dualsets._utils.types import Array, Index
from dualsets._utils.validation import read_only

_MAX_COLUMNS = 512
# A band has this many times the root of the rows, and this many rows for each column.
_BY_ROOT, _BY_COLUMN = 6, 8
_MAX_BANDS = 8
# A slope within this share of its cap is at it.
_AT_CAP = 1e-9


def require(spec: Spec) -> None:
    narrow = isinstance(spec.space, ColumnSpace) and spec.space.rows.n_columns <= _MAX_COLUMNS
    if not (is_svm(spec) and narrow and spec.data.rows.in_memory):
        raise ValueError("Bands need a C-SVM or a nu-SVM on narrow rows in memory.")


def run(driver: Driver) -> None:
    """It gives up where the hulls meet or the band keeps growing, and leaves that to the next solver."""
    spec, settings, known = driver.spec, driver.settings, starts()
    path = known.pop("band", None)
    if path is None or path.first.data is not spec.data or path.first.offsets != spec.offsets:
        path = _Path(spec)
    if point := path.solve(spec, settings):
        driver.follow([replace(point, slopes=spec.space.rows.split(point.slopes))])
    known["band"] = path


@dataclass(eq=False)
class _Band:
    """`places` has, for every row, its own place in the band or that of the row it is merged into."""

    X: Array
    origin: Array
    places: Index
    machines: Machines

    @classmethod
    def of(cls, spec: Spec, inside: np.ndarray, beyond: np.ndarray) -> "_Band":
        """Of the rows not `inside`, those `beyond` the margin have a loss."""
        block, rows = spec.space.block, np.flatnonzero(inside)
        groups = np.where(inside, 4, 2 * (block.y > 0) + beyond)
        totals = np.bincount(groups, block.p, 5)[:4]
        used = np.flatnonzero(totals)
        means = (groups == used[:, None]) * block.p @ block.load() / totals[used, None]
        X = np.vstack([dense(block.load()[rows]), means])
        y, p = np.append(block.y[rows], np.where(used > 1, 1.0, -1.0)), np.append(block.p[rows], totals[used])
        places = (len(rows) + np.searchsorted(used, np.arange(5)))[groups]
        places[rows] = np.arange(len(rows))
        X -= (origin := p @ X)
        source = Source(LINEAR, read_only(X), float(squared_norms(X).max()))
        machines = two_classes(source, spec.offsets.fit_margin, y, p)
        machines.patience = newton_work(block.load()) * len(places) / len(y)
        return cls(X, origin, places, machines)

    def solve(self, spec: Spec, settings: Settings) -> Candidate | None:
        """With one array of slopes for all the rows. None if the solver gave up."""
        point = solve_point(spec, self.machines, replace(settings, tol=settings.tol / 2))
        if point is None or not point.settled:
            return None
        w = point.factor * point.signed @ self.X
        intercept = point.intercept - float(w @ self.origin)
        return Candidate(w, intercept, point.margin, point.slopes[self.places], point.n_iter)


@dataclass(eq=False)
class _Path:
    """Rows that the solver can take all at once are one `whole` band, which lasts for the path.

    Otherwise `known` has the last (w, b), by the logarithm of their caps.
    """

    first: Spec
    whole: _Band | None = None
    known: dict[float, Array] = field(default_factory=dict)

    def solve(self, spec: Spec, settings: Settings) -> Candidate | None:
        if len(everyone := spec.space.block.p > 0) <= HELD_ROWS:
            self.whole = self.whole or _Band.of(spec, everyone, everyone)
            return self.whole.solve(spec, settings)
        here = float(np.log(unit_of(spec)))
        if self.known:
            w, (intercept,) = np.split(extrapolate(self.known, here), [-1])
        elif settings.start and (found := spec.space.locate(settings.start._function)) and found[0].any():
            w, intercept = found
        else:
            return None
        if point := _by_bands(spec, settings, w, intercept):
            self.known = dict([*self.known.items()][-1:]) | {here: np.append(point.coef, point.intercept)}
        return point


def _by_bands(spec: Spec, settings: Settings, w: Array, intercept: float) -> Candidate | None:
    """From a guess, widen the band until no merged row is on the other side of the margin."""
    block, top, kink = spec.space.block, spec.loss.conjugate_domain[1], spec.loss._saturation[1]
    X, y, p, margin, n_iter = block.load(), block.y, block.p, 0.0, 0
    scores = y * (X @ w)
    if spec.offsets.fit_margin:
        intercept, margin = spec.offsets.best(spec.loss, scores, y, p)
    excess = margin - kink - y * intercept - scores
    slopes, inside = top * (excess > 0), np.zeros(len(y), dtype=bool)
    size = min(int(_BY_ROOT * len(y) ** 0.5 + _BY_COLUMN * len(w)), HELD_ROWS // 2)
    for _ in range(_MAX_BANDS):
        inside[np.argpartition(np.abs(excess), size)[:size]] = True
        if np.count_nonzero(inside) > HELD_ROWS:
            break
        band = _Band.of(spec, inside, slopes > 0)
        band.machines.start_from(np.bincount(band.places, y * p * slopes) * (unit_of(spec) / top))
        if (point := band.solve(spec, settings)) is None:
            break
        slopes, n_iter = point.slopes, n_iter + point.n_iter
        excess = point.margin - kink - y * (X @ point.coef + point.intercept)
        astray = np.flatnonzero(~inside & np.where(excess > 0, slopes < top * (1 - _AT_CAP), slopes > 0))
        if not len(astray):
            return replace(point, n_iter=n_iter)
        inside[astray[:: len(astray) // size + 1]] = True
    return None
