"""Type aliases."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating[Any]]
Index: TypeAlias = NDArray[np.intp]
# A dense array or a SciPy CSR array.
Matrix: TypeAlias = Any
# A CVXPY expression. CVXPY is imported only by the functions that need it.
Expression: TypeAlias = Any
