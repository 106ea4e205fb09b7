"""What may change the data to hurt the classifier, beyond the weights on the rows."""

from abc import ABC, abstractmethod
from typing import Any, Self

from dualsets._losses.base import Loss
from dualsets._model.spaces import Space
from dualsets._rows.columns import Columns
from dualsets._rows.source import Data
from dualsets._sets.family import UncertaintySet
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array


class Adversary(Stored, ABC):
    """Each kind also registers its bounds with the certificate, and its forms with Newton and with CVXPY."""

    def require(self, space: Space, loss: Loss) -> None:
        """Refuse a space or a loss that it does not go with."""

    @abstractmethod
    def rescaled(self, spread: float) -> Self:
        """The same adversary for the rows divided by `spread`."""

    def narrowed(self, columns: Columns) -> Self:
        """The same adversary for the rows on these columns alone."""
        return self

    def masses(self, masses: Array) -> Array:
        """The classes' masses that it sets against the best constant f."""
        return masses

    def family(self, loss: Loss, data: Data, label: Any) -> UncertaintySet:
        """One class's sets, where the problem has any."""
        raise NotImplementedError
