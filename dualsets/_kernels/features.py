"""Random Fourier features: a map φ to M columns with E[φ(x)·φ(x′)] = k(x, x′)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import sparse

from _dualsets.waves import waves
from dualsets._kernels.functions import RBF, Laplacian
from dualsets._rows.columns import Columns
from dualsets._rows.matrix import dense
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import check_count, check_flag

# The most entries that the frequencies may have, which is 2 GB.
MAX_FREQUENCIES = 2**28
# Beyond this many, they are held only for the columns that sparse rows use.
_FEW_FREQUENCIES = 2**23
# This many estimate a kernel's entries to 1e-3, and take 8 MB for each row.
MAX_COMPONENTS = 2**20
# Up to this many columns, rows are projected without BLAS.
_NARROW = 24


@dataclass(frozen=True, eq=False)
class FourierMap:
    """φ(x) = √(2/M)·(cos θ, sin θ), with θ = 2π·(x·frequencies + phases). An odd M drops the last sine.

    A cosine and a sine share each frequency, so φ(x)·φ(x′) depends only on x − x′, as the kernel does.
    """

    kernel: RBF | Laplacian
    frequencies: Array
    phases: Array
    n_components: int

    @classmethod
    def draw(
        cls, kernel: Any, columns: Columns, n_components: int, orthogonal: bool, random: np.random.RandomState
    ) -> "FourierMap":
        """A map for any rows, which is quickest on those `columns`."""
        require_spectrum(isinstance(kernel, RBF | Laplacian))
        _require_room(check_count("n_components", n_components), len(columns))
        remedy = "Use fewer, or a classifier with n_components=None, which has the exact kernel."
        n_components = check_count("n_components", n_components, high=MAX_COMPONENTS, remedy=remedy)
        if check_flag("orthogonal", orthogonal) and not isinstance(kernel, RBF):
            raise ValueError(
                'orthogonal=True needs kernel="rbf", whose spectrum is the same in all directions.'
            )
        count = (n_components + 1) // 2
        if columns.used is not None and columns.width * count > _FEW_FREQUENCIES and not orthogonal:
            seed, phases = int(random.randint(2**31 - 1)), random.uniform(size=count)
            frequencies = _seeded_frequencies(kernel, seed, columns.used, count)
            return _SeededMap(kernel, frequencies, phases, n_components, columns, seed)
        _require_room(n_components, columns.width)
        frequencies = _frequencies(kernel, random, (columns.width, count), orthogonal)
        return cls(kernel, aligned(frequencies), random.uniform(size=count), n_components)

    def all_frequencies(self) -> Array:
        """A line for each of X's columns."""
        return self.frequencies

    def _project(self, X: Matrix) -> Array:
        return X @ self.frequencies

    def __call__(self, X: Matrix, dtype: type = np.float64) -> Array:
        """The features of validated rows."""
        features, end = np.empty((X.shape[0], self.n_components), dtype), 0
        for tile in self.tiles(X, dtype):
            features[end : end + len(tile)] = tile
            end += len(tile)
        return features

    def tiles(self, X: Matrix, dtype: type = np.float64) -> Iterator[Array]:
        """The features of a few rows at a time. Each tile overwrites the one before."""
        # As many rows as stay in cache, or more where reading the frequencies is the greater cost.
        fitting = 2**20 // np.dtype(dtype).itemsize // self.n_components
        length = min(max(fitting, min(X.shape[1], 256, 2**24 // self.n_components)), X.shape[0])
        narrow = X.shape[1] <= _NARROW
        X = np.array(dense(X), order="C") if narrow else X
        constants = (
            np.ascontiguousarray(self.frequencies if narrow else self.frequencies[:0]),
            aligned(self.phases),
            _empty((4, len(self.phases))),
            np.sqrt(2 / self.n_components),
            *_polynomials(dtype),
        )
        out = _empty((length, 2 * len(self.phases)), dtype)
        for start in range(0, X.shape[0], length):
            rows = X[start : start + length]
            rows = rows if narrow else np.ascontiguousarray(self._project(rows))
            waves(rows, *constants, out[: len(rows)])
            yield out[: len(rows), : self.n_components]


@dataclass(frozen=True, eq=False)
class _SeededMap(FourierMap):
    """Each column's frequencies follow from the `seed` and its number. Only those of `columns` are held."""

    columns: Columns
    seed: int

    def all_frequencies(self) -> Array:
        _require_room(self.n_components, self.columns.width)
        return _seeded_frequencies(self.kernel, self.seed, np.arange(self.columns.width), len(self.phases))

    def _project(self, X: Matrix) -> Array:
        X, count = sparse.csr_array(X), len(self.phases)
        angles = self.columns.select(X) @ self.frequencies
        unseen, length = self.columns.lacks(X), _FEW_FREQUENCIES // count
        for start in range(0, len(unseen), length):
            some = unseen[start : start + length]
            angles += Columns(X.shape[1], some).select(X) @ _seeded_frequencies(
                self.kernel, self.seed, some, count
            )
        return angles


@cache
def _polynomials(dtype: type) -> tuple[Array, Array]:
    """cos(πr) and sin(πr)/r on |r| ≤ ½ in powers of r², highest first: to 1e-14, or to 1e-7 in float32."""
    degree = 4 if dtype is np.float32 else 7

    def terms(function: Callable[[Array], Array]) -> Array:
        fitted = Chebyshev.interpolate(lambda square: function(np.sqrt(square)), degree, [0, 0.25])
        return np.array(fitted.convert(kind=Polynomial).coef[::-1], dtype)

    return terms(lambda r: np.cos(np.pi * r)), terms(lambda r: np.pi * np.sinc(r))


def _frequencies(
    kernel: RBF | Laplacian,
    random: np.random.RandomState | np.random.Generator,
    shape: tuple[int, int],
    orthogonal: bool = False,
) -> Array:
    """Draws from the kernel's spectrum, in turns."""
    if isinstance(kernel, Laplacian):
        return kernel.gamma / (2 * np.pi) * random.standard_cauchy(shape)
    frequencies = _orthogonal_normals(random, shape) if orthogonal else random.standard_normal(shape)
    frequencies *= np.sqrt(2 * kernel.gamma) / (2 * np.pi)
    return frequencies


def _seeded_frequencies(kernel: RBF | Laplacian, seed: int, columns: Index, count: int) -> Array:
    frequencies = _empty((len(columns), count))
    for place, column in enumerate(columns.tolist()):
        frequencies[place] = _frequencies(kernel, np.random.default_rng([seed, column]), (1, count))
    return frequencies


def _require_room(n_components: int, n_columns: int) -> None:
    if (size := n_columns * ((n_components + 1) // 2)) > MAX_FREQUENCIES:
        raise ValueError(
            f"{n_components:,} random features of {n_columns:,} columns need {size / 2**27:,.1f} GB, and the "
            "limit is 2 GB. Lower n_components, or use the linear kernel, which suits wide data."
        )


def require_spectrum(has_one: bool) -> None:
    if not has_one:
        raise ValueError(
            "Random features are drawn from the spectrum of a kernel of x − x′, so they exist only for "
            'kernel="rbf" and "laplacian", not for a precomputed, linear, polynomial or custom one. Use one '
            "of those two, or a classifier with n_components=None."
        )


def aligned(values: Array) -> Array:
    """A copy that starts on a cache line, which makes vector loops over it a fifth faster."""
    copy = _empty(values.shape)
    copy[...] = values
    return copy


def _empty(shape: tuple[int, ...], dtype: type = np.float64) -> Array:
    memory = np.empty(prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def _orthogonal_normals(
    random: np.random.RandomState | np.random.Generator, shape: tuple[int, int]
) -> np.ndarray:
    """Columns that are each N(0, I), and orthogonal in groups as large as the dimension allows."""
    dimension, count = shape
    group = min(dimension, count)
    bases, triangles = np.linalg.qr(random.standard_normal((-(-count // group), dimension, group)))
    bases *= np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, None]
    return np.hstack(list(bases))[:, :count] * np.sqrt(random.chisquare(dimension, count))
