"""The kernel matrix of a training set, seen through blocks and products."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from dualsets._kernels.functions import RBF, Kernel, Laplacian, Linear, Polynomial, Precomputed
from dualsets._kernels.products import KernelRows, kernel_rows
from dualsets._rows.base import Rows
from dualsets._rows.far import ROUNDS, far_limit, histogram
from dualsets._rows.local import LocalRows
from dualsets._rows.matrix import squared_norms
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index, Matrix

# An exact kernel's cost grows with the square of the rows. This many take hours.
MAX_KERNEL_ROWS = 2_000_000
# The largest block that is ever held whole.
LARGEST_BLOCK = 2048
# A claimed product is computed again on this many rows, and must agree to this share of its largest value.
_CHECKED_ROWS, _AGREEMENT = 128, 3e-11
# A squared distance below this share of the squared norms is rounding.
_RESOLVED = 1e-14
# The rows' size comes from a sample of so many, where it only sets units and thresholds.
_ROUGH_ROWS = 512
# A kernel is smooth on its rows if a factor of this rank holds a sample of this size to this accuracy.
_SMOOTH_RANK, _SMOOTH_SAMPLE, _SMOOTH_ERROR = 88, 128, 1e-4


@dataclass(frozen=True)
class Factor:
    """K ≈ features·featuresᵀ, exactly so in the rows and columns at `pivots`.

    `residual` is the diagonal of what is left, which is positive semidefinite if K is. `error` is its
    largest entry, as a share of that row's size.
    """

    features: Array
    pivots: Index
    residual: Array
    error: float

    def expansion(self, coef: Array) -> Array:
        """Weights β over the rows such that Σ βⱼ k(xⱼ, ·) is the function features·coef, of norm ‖coef‖."""
        weights = np.zeros((len(self.features), *coef.shape[1:]))
        if len(self.pivots):
            weights[self.pivots] = solve_triangular(self.features[self.pivots], coef, lower=True, trans="T")
        return weights


class Product(NamedTuple):
    """The claim that values = K @ weights for the matrix `gram`."""

    gram: "Gram"
    weights: Array
    values: Array


class Near(NamedTuple):
    """Of the rows that are not far: their RMS norm as they are and about their mean, and the most central."""

    length: float
    spread: float
    central_row: int


class Gram(Stored):
    """K = k(X, X) over rows with weights p. `numbers` are their places among the caller's rows."""

    _shared, _transient = ("X", "points"), ("_last",)
    _last: dict[str, tuple[Array, Array]] | None = None

    def __init__(self, kernel: Kernel, X: Matrix, p: Array, numbers: Index) -> None:
        self.kernel, self.X, self.p, self.numbers = kernel, X, p, numbers
        # What stands for a training row as the kernel's second argument.
        self.points = numbers if isinstance(kernel, Precomputed) else X

    @classmethod
    def of(cls, kernel: Kernel, rows: Rows) -> "Gram":
        block = rows.whole("An exact kernel fit")
        assert isinstance(rows, LocalRows)
        return cls(kernel, block.load(), block.p, np.arange(len(block.p)) if rows.kept is None else rows.kept)

    def __len__(self) -> int:
        return len(self.p)

    @property
    def stated(self) -> "Gram":
        """The kernel's own matrix, if this one is derived from it."""
        return self

    def restate(self, weights: Array) -> tuple[Array, Array | float]:
        """Weights on the kernel's own values, and a constant, that give the function of these weights."""
        return weights, 0.0

    @cached_property
    def _rows(self) -> KernelRows:
        return kernel_rows(self.kernel, self.X)

    @property
    def _columns(self) -> Matrix:
        """`points`, in the form that `_rows` is quickest with."""
        return self.points if isinstance(self.kernel, Precomputed) else self._rows.A

    def block(self, rows: Index | slice, columns: Index | slice) -> Array:
        """K[rows, columns], whole."""
        return self._rows.block(self._columns[rows], np.arange(len(self))[columns])

    def dot(self, weights: Array, known: Product | None = None) -> Array:
        """K @ weights, for a vector or a matrix. Columns whose weight is 0 cost nothing.

        Nor do those where a vector is, to rounding, one multiple of the weights of a `known` product.
        """
        if known is not None and (shared := (known.weights != 0) & (weights != 0)).any():
            ratios = weights[shared] / known.weights[shared]
            ratio = np.partition(ratios, len(ratios) // 2)[len(ratios) // 2]
            rest = weights - ratio * known.weights
            rest[np.abs(rest) <= 1e-13 * np.abs(weights)] = 0
            if np.count_nonzero(rest) < np.count_nonzero(weights):
                return ratio * known.values + self.dot(rest)
        used = np.flatnonzero(weights.reshape(len(self), -1).any(axis=1))
        return self.columns_dot(used, weights[used])

    def product(self, weights: Array, claim: Product | None = None) -> Product:
        """K @ weights, with the help of a `claim` only if that passes `confirms`."""
        return self.kept_product("w", weights, claim if claim and self.confirms(claim) else None)

    def kept_product(self, name: str, weights: Array, known: Product | None) -> Product:
        """`dot`, kept as the `last_product` of this name for whoever needs the same again."""
        values = self.dot(weights, known)
        self._last = (self._last or {}) | {name: (weights.copy(), values)}
        return Product(self, weights, values)

    def last_product(self, name: str) -> Product | None:
        return Product(self, *self._last[name]) if self._last and name in self._last else None

    def confirms(self, claim: Product) -> bool:
        """Whether a product was made for this very matrix, and is right on a sample of the rows.

        A whole pass would cost half as much as a fit. The sample is drawn from the claim's own bytes, so
        that no fault can keep missing it, and has the rows with the largest weight and value.
        """
        if claim.gram is not self or len(self) <= _CHECKED_ROWS:
            return False
        weights, values, used = claim.weights, claim.values, np.flatnonzero(claim.weights)
        rows = np.random.default_rng(crc32(values.tobytes())).integers(len(self), size=_CHECKED_ROWS)
        rows[:2] = np.abs(weights).argmax(), np.abs(values).argmax()
        errors = self.columns_dot(used, weights[used], rows) - values[rows]
        return bool(np.abs(errors).max() <= _AGREEMENT * np.abs(values).max())

    def columns_dot(self, columns: Index, weights: Array, rows: Index | None = None) -> Array:
        """K[rows, columns] @ weights."""
        return self._rows.dot(self._columns[columns], weights, rows)

    @cached_property
    def fingerprint(self) -> str | None:
        """Equal for equal matrices. None where the entries are a user's, or cheaper to use than to hash."""
        if not isinstance(self.kernel, RBF | Laplacian | Polynomial):
            return None
        X = self.X
        parts = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
        digest = sha256(repr((self.kernel, X.shape)).encode())
        for part in parts:
            digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()

    @cached_property
    def diagonal(self) -> Array:
        if isinstance(self.kernel, RBF | Laplacian):
            return np.ones(len(self))
        if isinstance(self.kernel, Linear):
            return squared_norms(self.X)
        spans = [slice(start, start + 128) for start in range(0, len(self), 128)]
        return np.concatenate([self.block(span, span).diagonal() for span in spans])

    @cached_property
    def typical_entry(self) -> float:
        """The median |k(x, x′)| over a few of the rows."""
        rows = np.arange(0, len(self), len(self) // 32 + 1)
        entries = np.abs(self.block(rows, rows)).ravel()
        return float(np.partition(entries, middle := (len(entries) - 1) // 2)[middle])

    @cached_property
    def sizes(self) -> Array:
        """What each row's entries are rounded against: k(x, x), or a typical row's if that is larger.

        The entry (i, j) is of the size √(sizesᵢ·sizesⱼ), so a far row coarsens only its own.
        """
        diagonal = np.abs(self.diagonal)
        typical = np.partition(diagonal, rank := int(0.9 * (len(self) - 1)))[rank]
        if not self.kernel._definite:
            # A diagonal of zeros says nothing of the other entries.
            typical = max(typical, self.typical_entry)
        return np.maximum(diagonal, typical or diagonal.max() or 1.0)

    @cached_property
    def _near(self) -> Near:
        return self._near_sample(_ROUGH_ROWS)

    @cached_property
    def fine_near(self) -> Near:
        """From a larger sample, unless the rough one already has all the rows."""
        return self._near if len(self) <= 2 * _ROUGH_ROWS else self._near_sample(LARGEST_BLOCK)

    def _near_sample(self, size: int) -> Near:
        """From an even sample of this `size`, if the rows are more than twice as many."""
        if len(self) <= 2 * size:
            return self._near_among(np.arange(len(self)), self.p)
        picks = np.searchsorted(np.cumsum(self.p), (np.arange(size) + 0.5) / size)
        rows, counts = np.unique(picks, return_counts=True)
        if (found := self._near_among(rows, counts / size)).spread:
            return found
        # The sample is all one point, so that it and the rows which differ from it stand for the whole.
        squares = np.abs(self.diagonal - 2 * self.block(rows[:1], slice(None))[0] + self.diagonal[rows[0]])
        others = np.argsort(-self.p * squares)[:size]
        return self._near_among(
            np.r_[rows[0], others], np.r_[max(1 - self.p[others].sum(), 0), self.p[others]]
        )

    def _near_among(self, rows: Index, p: Array) -> Near:
        found = None
        for _ in range(ROUNDS):
            diagonal, means = self.diagonal[rows], self.columns_dot(rows, p, rows)
            own, cross = float(p @ diagonal), float(p @ means)
            size, variance = max(abs(own), abs(cross)), abs(own - cross)
            squares = np.abs(diagonal - 2 * means + cross)
            if variance <= _RESOLVED * size:
                return found or Near(float(np.sqrt(size)), 0.0, 0)
            found = Near(
                float(np.sqrt(max(size, variance))), float(np.sqrt(variance)), int(rows[squares.argmin()])
            )
            if (near := squares < far_limit(histogram(squares, p))).all():
                break
            rows, p = rows[near], p[near] / p[near].sum()
        assert found is not None
        return found

    @property
    def spread(self) -> float:
        """About the RMS norm of the centred rows in the kernel's space, far ones left out."""
        return self._near.spread

    @property
    def length(self) -> float:
        """Their RMS norm as they are."""
        return self._near.length

    @property
    def central_row(self) -> int:
        return self._near.central_row

    def _diagonal_blocks(self) -> Iterator[tuple[Array, bool]]:
        """Blocks along the diagonal in units of `sizes`, and whether each was stored in single precision."""
        for start in range(0, len(self), LARGEST_BLOCK):
            span = slice(start, start + LARGEST_BLOCK)
            block, units = self.block(span, span), np.sqrt(self.sizes[span])
            entries = self.stated.block(corner := slice(start, start + 64), corner)
            with np.errstate(over="ignore"):
                single = np.allclose(entries.astype(np.float32), entries, rtol=1e-15, atol=0)
            yield block / units / units[:, None], single

    @cached_property
    def asymmetry(self) -> float:
        """The largest |k(x, x′) − k(x′, x)| in the diagonal blocks, as a share of the entries' size."""
        return max(
            float(np.abs(block - block.T).max() / max(np.abs(block).max(), 1e-300))
            for block, _ in self._diagonal_blocks()
        )

    @cached_property
    def indefinite(self) -> bool:
        """Whether K has an eigenvalue below 0 by more than the rounding of its entries explains.

        Up to LARGEST_BLOCK rows this is decided by a Cholesky factorization. Beyond, each diagonal block
        is factored and a block Krylov space is searched, which can miss a slight defect.
        """
        if self.kernel._definite:
            return False
        m, allowance = len(self), 0.0
        for block, single in self._diagonal_blocks():
            allowance = (1e-6 if single else 1e-9) * np.sqrt(m)
            if lapack.dpotrf(block + allowance * np.eye(len(block)), overwrite_a=True)[1]:
                return True
        return m > LARGEST_BLOCK and self._least_ritz_value() < -allowance

    @cached_property
    def singular(self) -> bool:
        """Whether a sample of up to 1,024 rows has, to rounding, a rank well below their number."""
        return self._sample_rank(1024, 1e-13) < 0.7 * min(len(self), 1024)

    @cached_property
    def smooth(self) -> bool:
        """Whether K's eigenvalues fall so fast that a hundred or so directions hold nearly all of it."""
        return self._sample_rank(_SMOOTH_SAMPLE, _SMOOTH_ERROR) <= _SMOOTH_RANK

    def _sample_rank(self, size: int, error: float) -> int:
        rows = np.unique(np.linspace(0, len(self) - 1, size).astype(np.intp))
        units = np.sqrt(self.sizes[rows])
        return int(lapack.dpstrf(self.block(rows, rows) / units / units[:, None], tol=error)[2])

    def _least_ritz_value(self) -> float:
        basis, images = np.empty((len(self), 0)), np.empty((len(self), 0))
        vectors: Array = np.random.default_rng(0).standard_normal((len(self), 48))
        units = np.sqrt(self.sizes)[:, None]
        for _ in range(4):
            vectors = np.linalg.qr(np.hstack([basis, vectors]))[0][:, basis.shape[1] :]
            basis, vectors = np.hstack([basis, vectors]), self.dot(vectors / units) / units
            images = np.hstack([images, vectors])
        return float(np.linalg.eigvalsh(basis.T @ images)[0])

    def factor(self, max_rank: int) -> Factor:
        """A pivoted Cholesky factor, ended at `max_rank` or once the residual is at rounding level."""
        m, max_rank = len(self), min(max_rank, len(self))
        # K is factored in units of `sizes`, with a slight edge to far rows. As the first pivots they are
        # large in few columns, which a solver can scale.
        sizes = self.sizes / (1 + 1e-3 * np.log(self.sizes / self.sizes.min()))
        residual, units, floor = self.diagonal / sizes, np.sqrt(sizes), _RESOLVED
        columns, pivots = np.empty((max_rank, m)), np.empty(0, dtype=np.intp)
        generator = np.random.default_rng(0)
        for _ in range(max_rank):
            rank = len(pivots)
            if rank == max_rank or residual.max() <= floor:
                break
            # Candidates are the worst row and a draw in proportion to the residual. Pivots far smaller
            # than the worst wait for a later round, which keeps the factor well conditioned.
            chances = np.maximum(residual, 0)
            trial = np.union1d(generator.choice(m, 256, p=chances / chances.sum()), [residual.argmax()])
            block = self.block(trial, trial) / units[trial] / units[trial, None]
            block -= columns[:rank, trial].T @ columns[:rank, trial]
            residual[trial] = block.diagonal()
            cutoff = max(floor, 1e-2 * residual.max())
            if block.diagonal().max() <= cutoff:
                continue
            root, order, count, _ = lapack.dpstrf(block, tol=cutoff, lower=True)
            count = min(count, max_rank - rank)
            chosen = trial[order[:count] - 1]
            new = self.block(chosen, slice(None)) / units / units[chosen, None]
            new -= columns[:rank, chosen].T @ columns[:rank]
            new = columns[rank : rank + count] = solve_triangular(root[:count, :count], new, lower=True)
            residual -= np.einsum("ij,ij->j", new, new)
            pivots = np.r_[pivots, chosen]
            residual[pivots] = 0
        columns[: len(pivots)] *= units
        residual = np.maximum(residual, 0)
        return Factor(columns[: len(pivots)].T, pivots, residual * sizes, float(residual.max()))


def check_kernel_rows(kernel: Kernel, X: Matrix, count: int) -> None:
    """Refuse X, of which `count` rows have weight, if an exact kernel cannot be fitted on it."""
    if isinstance(kernel, Precomputed) and X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed kernel must be a square matrix, got shape {X.shape}.")
    if count > MAX_KERNEL_ROWS:
        raise ValueError(
            f"An exact kernel fit takes at most {MAX_KERNEL_ROWS:,} rows, and got {count:,}. Use random "
            "features: UncertaintySetClassifier(n_components=...) or KernelSGDClassifier."
        )
