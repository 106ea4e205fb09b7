"""The random-feature transformer."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from dualsets._estimators.conventions import Estimator
from dualsets._estimators.kernels import kernel_of
from dualsets._estimators.training import check_rows, fresh_fit
from dualsets._estimators.width import suited_kernel
from dualsets._kernels.features import FourierMap, require_spectrum
from dualsets._kernels.functions import RBF, Kernel
from dualsets._rows.columns import Columns
from dualsets._rows.source import map_rows, prepare
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import check_weights, is_dask


class RandomFourierFeatures(Stored, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """M features whose inner product estimates a kernel without bias: E[φ(x)·φ(x′)] = k(x, x′).

    φ(x) = √(2/M)·(cos θ, sin θ), with θⱼ = ωⱼ·x + uⱼ for M/2 frequencies ωⱼ and uniform phases uⱼ. An odd M
    drops the last sine. For exp(−γ‖x − x′‖²), ω ~ N(0, 2γI). For exp(−γ‖x − x′‖₁), each entry of ω is Cauchy
    with scale γ. The error of an entry of the kernel matrix is about 1/√M.

    Parameters
    ----------
    kernel : "rbf" or "laplacian"
    gamma : float, "scale" or "auto"
        As in scikit-learn's SVC. For "laplacian", "scale" is 1 / (columns · standard deviation). Where
        columns of unequal means or a few far rows make that width far too great, "scale" ignores them.
    n_components : int
        M, at most 2²⁰. The frequencies, M/2 for each column that X uses, may take up to 2 GB.
    orthogonal : bool
        For "rbf": make the frequencies orthogonal, in groups as large as X has columns. Each keeps its
        distribution, and the estimate's variance falls.
    random_state : int, RandomState or None

    Attributes
    ----------
    gamma_ : float
    frequencies_ : array, with a column for each ωⱼ
    phases_ : array of the uⱼ
    """

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        gamma: float | str = "scale",
        n_components: int = 1024,
        orthogonal: bool = False,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_components = n_components
        self.orthogonal = orthogonal
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Draw the frequencies. The values of X and the weights matter only to gamma="scale"."""
        with fresh_fit(self):
            require_spectrum(self.kernel in ("rbf", "laplacian") or callable(self.kernel))
            rows, weights = prepare(check_rows(self, X, reset=True)), sample_weight
            if not (weights is None or is_dask(weights)):
                weights = check_weights(weights, rows.shape[0])
            self._draw(suited_kernel(self, kernel_of(self, rows, weights), rows, weights), rows)
        return self

    def _draw(self, kernel: Kernel | None, X: Matrix) -> None:
        random = check_random_state(self.random_state)
        self._map = FourierMap.draw(kernel, Columns.of(X), self.n_components, self.orthogonal, random)
        self.gamma_, self._n_features_out = self._map.kernel.gamma, self._map.n_components

    def transform(self, X: ArrayLike) -> Array:
        """φ(x) for each row, in float32 if X is, and otherwise in float64. On a Dask array it is lazy."""
        check_is_fitted(self)
        rows = check_rows(self, X, reset=False)
        # A DataFrame has a type for each column.
        single = all(dtype == np.float32 for dtype in getattr(X, "dtypes", [getattr(X, "dtype", None)]))
        return map_rows(partial(self._map, dtype=np.float32 if single else np.float64), rows)

    @property
    def frequencies_(self) -> Array:
        """The ωⱼ, as columns."""
        check_is_fitted(self)
        return 2 * np.pi * self._map.all_frequencies()

    @property
    def phases_(self) -> Array:
        """The uⱼ."""
        check_is_fitted(self)
        return 2 * np.pi * self._map.phases

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        assert tags.transformer_tags is not None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def features_for(
    classifier: Any, kernel: Kernel | None, X: Matrix, weights: Any = None
) -> RandomFourierFeatures:
    """The `features_` of a classifier that is being fitted. One seed gives every estimator the same."""
    features = RandomFourierFeatures(
        n_components=classifier.n_components, random_state=classifier.random_state
    )
    features.__dict__.update(
        {name: value for name, value in vars(classifier).items() if name.endswith("_in_")}
    )
    features._draw(suited_kernel(classifier, kernel, X, weights), X)
    return features.set_params(
        kernel="rbf" if isinstance(kernel, RBF) else "laplacian", gamma=features.gamma_
    )
